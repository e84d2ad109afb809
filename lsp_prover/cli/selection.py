"""Which files and lines a run covers."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from prover import ProverError
from prover.lean.project import find_lake_root, find_lean_files
from prover.text import SourceText

_LOCATION = re.compile(r"(.+\.lean):([0-9]{1,9})(?::[0-9]+)?", re.DOTALL | re.IGNORECASE)
_LONE_CR = re.compile(r"\r(?!\n)")
_SCOPE_ENDS = (re.compile(r"\n"), re.compile(r"\n(?![\s|])"))


def split_line_numbers(arguments: Sequence[Path]) -> tuple[list[Path], dict[Path, int]]:
    """The paths without `:LINE` or `:LINE:COLUMN`, and the line of each resolved path that had one."""
    paths, lines = [], dict[Path, int]()
    for argument in arguments:
        if not os.path.lexists(argument) and (match := _LOCATION.fullmatch(str(argument))):
            argument, line = Path(match[1]), int(match[2])
            if lines.setdefault(argument.resolve(), line) != line:
                raise ProverError(f"{argument} is given with two lines. Give one line, or the whole file.")
        paths.append(argument)
    return paths, lines


def get_line_offset(source: SourceText, path: Path, line: int) -> int:
    """The offset after the indentation of `line`, which counts from 1."""
    lines = source.text.split("\n")
    if not 1 <= line <= len(lines):
        remedy = " Lean does not end a line at CR: save it with LF or CRLF." if _LONE_CR.search(source.text) else ""
        raise ProverError(f"{path} has no line {line}. Its lines are 1 to {len(lines)}.{remedy}")
    end = sum(map(len, lines[:line])) + line - 1
    return end - len(lines[line - 1].lstrip("\ufeff \t"))


def select_sorries(source: SourceText, offset: int) -> list[tuple[int, int]]:
    """Those on the line of `offset`, or else those on the indented lines below it, as for a theorem's first line."""
    start = offset - source.get_column_index(offset)
    ends = (match.start() if (match := end.search(source.text, offset)) else len(source.text) for end in _SCOPE_ENDS)
    return next(filter(None, (source.find_sorries_between(start, end) for end in ends)), [])


def select_files(paths: Sequence[Path], shard: str | None = None) -> list[Path]:
    """The files and the directories' files, each once; with no paths, those of the current Lake project."""
    if not paths:
        if (root := find_lake_root(Path.cwd())) is None:
            raise ProverError("This directory is not in a Lake project. Name the files or directories to prove.")
        paths = [Path(os.path.relpath(root))]
    try:
        files = list({os.path.realpath(file): file for path in paths for file in find_lean_files(path)}.values())
    except OSError as error:
        raise ProverError(f"{error.filename} cannot be read: {error.strerror}.") from None
    if not files:
        raise ProverError(f"There is no .lean file in {', '.join(map(str, paths))}.")
    return files if shard is None else _select_shard(files, shard)


def _select_shard(files: list[Path], shard: str) -> list[Path]:
    """By names alone: one shard may be writing proofs into its files while another starts."""
    parts = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", shard)
    if not (parts and 1 <= int(parts[1]) <= int(parts[2])):
        raise ProverError(f"Correct --shard {shard}: it must be K/N with K from 1 to N, such as 2/4.")
    return sorted(files, key=lambda file: file.parts)[int(parts[1]) - 1 :: int(parts[2])]
