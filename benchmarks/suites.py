"""The referee's suites, opened through the library."""

import argparse
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from prover.cancellation import CancellationToken
from prover.provers.default import DEFAULT_WORKERS
from prover.solver.file import FileSolver
from prover.solver.job import HoleJob
from prover.solver.options import SolverOptions
from prover.training.holes import Hole

REFEREE = Path(__file__).parent / "referee"
sys.path.insert(0, str(REFEREE))


PROJECTS = ("batteries", "lean4lean", "human-eval", "std-sat")


def create_argument_parser(description: str | None, suites: list[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("projects", type=Path, help=f"a folder that holds {', '.join(PROJECTS)}")
    parser.add_argument("--suites", nargs="+", default=suites)
    return parser


def get_project_root(projects: Path, suite: str) -> Path:
    project = re.sub("^(tune|held|new)-", "", suite)
    return (REFEREE if project == "textbook" else projects.absolute()) / project


def open_files(projects: Path, suites: list[str], timeout: float) -> Iterator[tuple[FileSolver, str, list[Hole]]]:
    """Each file's prover, its finished text and its holes."""
    for suite in suites:
        for entry in json.loads((REFEREE / "suites" / f"{suite}.json").read_bytes())["files"]:
            path = get_project_root(projects, suite) / entry["path"]
            file = FileSolver(path, "", SolverOptions(timeout, DEFAULT_WORKERS), {})
            yield file, path.read_text(encoding="utf-8"), [Hole(*fields) for fields in entry["holes"]]
            file.close()


def load_hole(file: FileSolver, text: str, offset: int) -> HoleJob:
    """Loads a text, waits for the index of premises, and returns the hole at an offset."""
    file.update_text(text)
    file.load_holes(CancellationToken())
    assert file.environment
    file.environment.get_imports(CancellationToken())
    return next(job for job in file.jobs if job.span[0] == offset)
