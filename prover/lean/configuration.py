"""Finds configuration files above a directory, except those that another user could have created."""

import os
import stat
from collections.abc import Iterable
from pathlib import Path

_SHARED_MODE = stat.S_ISVTX | stat.S_IWOTH


def get_search_directories(start: Path) -> list[Path]:
    """`start` and its ancestors, up to but not including a shared one such as `/tmp`."""
    directories = [start]
    while (parent := directories[-1].parent) != directories[-1] and not any(map(_is_shared, (directories[-1], parent))):
        directories.append(parent)
    return directories


def find_configuration(directories: list[Path], names: Iterable[str]) -> Path | None:
    """The first trusted file with one of `names`. The search starts in `directories[0]`."""
    files = (directory / name for directory in directories for name in names)
    return next((file for file in files if os.path.isfile(file) and _is_trusted(file, directories[0])), None)  # noqa: PTH113


def _is_shared(directory: Path) -> bool:
    try:
        return directory.stat().st_mode & _SHARED_MODE == _SHARED_MODE
    except OSError:
        return False


def _is_trusted(file: Path, start: Path) -> bool:
    """Whether its owner is this user or root, or could change the Lean files in `start` in any case."""
    owner, directory = file.lstat().st_uid, file.parent.stat()
    if owner == 0 or owner == os.geteuid() or (start.is_dir() and owner == start.stat().st_uid):
        return True
    return not directory.st_mode & stat.S_IWOTH and (
        owner == directory.st_uid or bool(directory.st_mode & stat.S_IWGRP)
    )
