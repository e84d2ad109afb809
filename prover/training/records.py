"""One step of a proof, as a line of JSON."""

from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel, ValidationError

from prover.errors import ProverError

FORMAT_VERSION = 1


class Record(BaseModel):
    format: int
    file: str
    declaration: str
    line: int
    goal: str
    tactic: str
    #: The theorems and definitions that the tactic names.
    premises: list[str]


class _RecordHeader(BaseModel):
    format: int


def read_records(path: Path) -> Iterator[Record]:
    try:
        with path.open("rb") as lines:
            for line_number, line in enumerate(lines, 1):
                if line.strip():
                    yield _parse_record(line, f"{path}:{line_number}")
    except OSError as error:
        raise ProverError(f"{path} cannot be read: {error.strerror}.") from None


def require_replaceable(path: Path) -> None:
    """Raises if `path` exists and is not a trace file, so that no other file is overwritten."""
    try:
        if path.suffix == ".lean":
            raise ProverError("It is a Lean file.")
        if path.exists():
            next(read_records(path), None)
    except ProverError:
        raise ProverError(
            f"{path} is not a file of traces, and was not replaced. Give --output another name."
        ) from None


def _parse_record(line: bytes, location: str) -> Record:
    try:
        if (version := _RecordHeader.model_validate_json(line).format) != FORMAT_VERSION:
            raise ProverError(
                f"{location} has format {version}, and this lsp-prover reads {FORMAT_VERSION}. Trace again."
            )
        return Record.model_validate_json(line)
    except ValidationError as error:
        first_error = error.errors()[0]
        description = " ".join([*map(str, first_error["loc"]), first_error["msg"]])
        raise ProverError(f"{location} is not a record of `lsp-prover trace` ({description}).") from None
