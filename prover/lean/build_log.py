"""Which files are known to have no `sorry`, from the logs that Lake keeps of their last build."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import batched
from pathlib import Path

from prover.errors import ProverError
from prover.lean.project import Project, find_lake_root

#: Keeps a command line within the limit of Windows.
_BATCH_SIZE = 150
_JOB_HEADER = re.compile(r"^\S+ \[\d+/\d+\] ", re.MULTILINE)


def find_complete_files(files: Iterable[Path]) -> set[Path]:
    """Those of the absolute `files` that are built and up to date, and for which Lean did not warn of a `sorry`."""
    files_by_root: defaultdict[Path | None, list[Path]] = defaultdict(list)
    for file in files:
        files_by_root[find_lake_root(file.parent)].append(file)
    complete: set[Path] = set()
    for root, members in files_by_root.items():
        try:
            if root:
                project = Project.find(root)
                for batch in batched(members, _BATCH_SIZE, strict=False):
                    complete |= _read_logs(project, list(batch))
        except ProverError:
            # Each file then goes to Lean, which reports the error.
            continue
    return complete


def _read_logs(project: Project, files: list[Path]) -> set[Path]:
    while files:
        arguments = "build", "--no-build", "--no-cache", "--no-ansi", "--verbose", *map(str, files)
        result = project.toolchain.run_lake(*arguments, cwd=project.directory)
        # Lake rejects the whole command if a file is in no library.
        if (targets := [file for file in files if f"`{file}`" not in result.stderr]) == files:
            # A module that came from an artifact cache has no log, and so no compiler command either.
            jobs = _JOB_HEADER.split(result.stdout)
            logs = "".join(job for job in jobs if job.startswith("Replayed") and "declaration uses" not in job)
            return {file for file in files if f" {file} -o " in logs}
        files = targets
    return set()
