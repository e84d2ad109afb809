"""Locates the editors' executables and builds their environment."""

import contextlib
import os
import shutil
import sys
from pathlib import Path

import psutil

from prover.cache import get_cache_directory
from prover.lean.toolchain import find_toolchain

ROOT = Path(__file__).parents[2]


def find_program(name: str) -> str | None:
    return shutil.which(name, path=ROOT / ".editors" / "bin") or shutil.which(name)


def build_environment(home: Path, changes: dict[str, str]) -> dict[str, str]:
    """Isolates an editor from the user's configuration, with this checkout's `lsp-prover` on its PATH."""
    directories = {f"XDG_{kind}_HOME": str(home / kind.lower()) for kind in ("CONFIG", "DATA", "STATE")}
    return {
        **os.environ,
        **directories,
        "PATH": get_search_path(),
        "LSP_PROVER_CACHE": str(get_cache_directory()),
        **changes,
    }


def get_search_path() -> str:
    return f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"


def create_path_without(directory: Path, *programs: str) -> str:
    """Returns a PATH that lacks `programs` but keeps the other executables of their directories."""
    parts = []
    for index, part in enumerate(map(Path, get_search_path().split(os.pathsep))):
        if any((part / program).exists() for program in programs):
            (copy := directory / f"path{index}").mkdir()
            for entry in part.iterdir():
                if entry.name not in programs:
                    (copy / entry.name).symlink_to(entry)
            part = copy
        parts.append(str(part))
    return os.pathsep.join(parts)


def install_lean(elan_directory: Path) -> None:
    """Puts the tests' `lean` where elan would."""
    (elan_directory / "bin").mkdir(parents=True)
    (elan_directory / "bin" / "lean").symlink_to(find_toolchain(elan_directory).prefix / "bin" / "lean")


def kill_tree(pid: int) -> None:
    with contextlib.suppress(psutil.NoSuchProcess):
        parent = psutil.Process(pid)
        for process in [parent, *parent.children(recursive=True)]:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
