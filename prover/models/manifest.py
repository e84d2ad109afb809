"""The file in which `lsp-prover train` records a checkpoint's training options and prompt format."""

import json
from pathlib import Path
from typing import Any

from prover.errors import ProverError

FILE_NAME = "lsp-prover.json"
FORMAT_VERSION = 1


def read_manifest(file: Path) -> dict[str, Any]:
    """Empty if `file` does not exist."""
    try:
        values = json.loads(file.read_bytes())
        version = values["format"]
    except FileNotFoundError, NotADirectoryError:
        return {}
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise ProverError(f"{file} is damaged ({error}). Train the model again.") from None
    if version != FORMAT_VERSION:
        raise ProverError(
            f"{file} has format {version}, and this lsp-prover reads {FORMAT_VERSION}. Upgrade lsp-prover."
        )
    return dict(values)


def write_manifest(directory: Path, values: dict[str, Any]) -> None:
    temporary_file = directory / f"{FILE_NAME}.part"
    temporary_file.write_text(json.dumps({**values, "format": FORMAT_VERSION}, indent=2) + "\n", encoding="utf-8")
    temporary_file.replace(directory / FILE_NAME)
