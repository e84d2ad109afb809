"""Matches a file against a pattern of the setting `exclude`."""

import os
import posixpath
from fnmatch import fnmatch
from pathlib import Path


def is_excluded(path: Path, pattern: str, root: Path | None) -> bool:
    """`path` is absolute. `root` is the directory of the project's settings file, if there is one.

    A pattern matches at any depth, unless it is absolute or starts with `/`, `./` or `../`, which anchor it at `root`.
    """
    pattern = pattern.replace("\\", "/")
    normalized = posixpath.normpath(pattern)
    if Path(pattern).is_absolute() and _matches_prefix(path.parts, normalized):
        return True
    if root and pattern.startswith(("/", "./", "../")):
        return _matches_prefix(
            Path(os.path.relpath(path, root)).parts, _get_relative_path(normalized.lstrip("/"), root)
        )
    parts = path.relative_to(root).parts if root else path.parts
    return any(_matches_prefix(parts[start:], normalized.lstrip("/")) for start in range(len(parts)))


def _get_relative_path(pattern: str, root: Path) -> str:
    """Resolves `..`, so that `../project/A.lean` becomes `A.lean`. The root itself becomes `*`."""
    relative = Path(os.path.relpath(root / pattern, root)).as_posix()
    return "*" if relative == "." else relative


def _matches_prefix(parts: tuple[str, ...], pattern: str) -> bool:
    """Whether the file or one of its directories matches. `**/` also matches zero directories."""
    prefixes = (Path(*parts[:count]).as_posix() for count in range(1, len(parts) + 1))
    # A name may contain `[`, which `fnmatch` reads as the start of a set.
    return any(
        prefix == pattern or fnmatch(prefix, pattern) or fnmatch(prefix, pattern.replace("**/", ""))
        for prefix in prefixes
    )
