"""A file's report as it goes to standard output."""

import json
import os
from collections.abc import Callable, Iterable
from pathlib import Path

from lsp_prover.cli.files import create_diff
from lsp_prover.cli.results import FileReport
from prover.escaping import escape_controls

type Formatter = Callable[[FileReport], bytes]

#: The level and the title of a status's annotation. A hole that is left open on purpose has none.
_ANNOTATIONS = {
    "proved": ("notice", "Proof found"),
    "reduced": ("warning", "Some cases proved"),
    "refuted": ("error", "False"),
    "open": ("warning", "No proof found"),
    "repaired": ("notice", "Repair found"),
    "deprecated": ("warning", "Deprecated"),
    "shortened": ("notice", "Shorter proof found"),
    "broken": ("error", "No repair found"),
}
_MESSAGE = {ord(character): f"%{ord(character):02X}" for character in "%\r\n"}
_PROPERTY = {ord(character): f"%{ord(character):02X}" for character in "%\r\n:,"}


def format_diff(report: FileReport) -> bytes:
    return create_diff(report.path, report.text, report.edited_text)


def format_json_lines(report: FileReport) -> bytes:
    return _encode_lines(map(json.dumps, report.create_records()))


def format_annotations(report: FileReport) -> bytes:
    """GitHub's workflow commands, whose paths start at the repository's root."""
    root, path = Path(os.environ.get("GITHUB_WORKSPACE", "")).resolve(), report.path.resolve()
    name = (path.relative_to(root) if path.is_relative_to(root) else path).as_posix().translate(_PROPERTY)
    lines = []
    for result in report.results:
        if result.status in _ANNOTATIONS:
            level, title = _ANNOTATIONS[result.status]
            message = (result.edit and result.proof) or result.message
            location = f"file={name},line={result.line},col={result.column}"
            lines.append(f"::{level} {location},title={title}::{message.translate(_MESSAGE)}")
    if report.timeout:
        lines.append(f"::warning file={name},title=lsp-prover::{report.timeout.translate(_MESSAGE)}")
    if report.error:
        lines.append(f"::error file={name},title=lsp-prover::{report.error.translate(_MESSAGE)}")
    return _encode_lines(escape_controls(line, keep="\t") for line in lines)


def _encode_lines(lines: Iterable[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode(errors="replace")
