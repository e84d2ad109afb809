"""The files that the editor has open, under the current settings."""

import asyncio
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path
from typing import Any

from lsprotocol import types

from lsp_prover.lsp.positions import Positions
from lsp_prover.lsp.uris import get_file_key, get_path
from lsp_prover.settings import Settings, find_project_file
from prover import ProverError
from prover.session import Document, DocumentOptions, DocumentStatus, HoleStatus, Session


@dataclass(eq=False)
class OpenFile:
    session: Session
    uri: str
    version: int
    positions: Positions
    #: `None` for a file that is not searched.
    document: Document | None = None
    options: DocumentOptions | None = None
    shows_lenses: bool = False
    #: Why the project's settings cannot be used.
    settings_error: str | None = None
    #: Where the project's settings are looked for, and the path and content that were read.
    directory: Path | None = None
    project_settings: tuple[Path, bytes] | None = None
    edit_lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    #: Cleared from when an edit is sent until the editor reports a change or rejects the edit.
    is_current: asyncio.Event = field(default_factory=asyncio.Event)

    def __post_init__(self) -> None:
        self.is_current.set()

    def get_status(self) -> DocumentStatus | None:
        return self.session.get_status(self.document) if self.document else None

    def get_holes(self, span: tuple[int, int] | None = None) -> list[HoleStatus]:
        return self.session.get_holes(self.document, span) if self.document else []

    def get_error(self) -> str | None:
        status = self.get_status()
        return self.settings_error or (status.error if status else None)


class Workspace:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.files: dict[Path | str, OpenFile] = {}
        self.encoding = "utf-16"
        self._directories = [Path.cwd()]
        self._settings = Settings()

    def update_settings(self, values: Any) -> None:
        """Applies the valid entries of `values` before it raises an error for the others."""
        self._settings, error = Settings.parse_valid_values(values, "the editor's settings", self._settings)
        for file in self.files.values():
            self._apply_settings(file)
        if error:
            raise ProverError(error)

    def set_directories(self, uris: Sequence[str]) -> None:
        self._directories = [path for path in map(get_path, uris) if path] or self._directories

    def reload_project_settings(self) -> bool:
        """Returns whether any had changed."""
        directories = {file.directory for file in self.files.values()}
        current = {directory: _read_project_settings(directory) for directory in directories}
        stale = [file for file in self.files.values() if file.project_settings != current[file.directory]]
        for file in stale:
            self._apply_settings(file)
        return bool(stale)

    def get_file(self, uri: str) -> OpenFile | None:
        return self.files.get(get_file_key(uri))

    def open_file(self, uri: str, version: int, text: str) -> None:
        self.close_file(uri)
        file = self.files[get_file_key(uri)] = OpenFile(self.session, uri, version, Positions(text, self.encoding))
        self._apply_settings(file)

    def change_file(self, uri: str, version: int, changes: Sequence[types.TextDocumentContentChangeEvent]) -> None:
        if file := self.get_file(uri):
            file.version, file.positions = version, reduce(Positions.apply_change, changes, file.positions)
            file.is_current.set()
            if file.document:
                self.session.update_text(file.document, file.positions.text)

    def close_file(self, uri: str) -> None:
        if (file := self.files.pop(get_file_key(uri), None)) and file.document:
            self.session.close_document(file.document)

    def _apply_settings(self, file: OpenFile) -> None:
        """Opens the file in the session, and opens it again if an option of its search has changed."""
        # A URI of another scheme, such as the old side of a diff, has no path.
        path = self._directories[0] / "Untitled.lean" if file.uri.startswith("untitled:") else get_path(file.uri)
        file.directory = path.parent if path else None
        file.project_settings, file.settings_error = _read_project_settings(file.directory), None
        try:
            settings = self._settings.resolve_for_file(path) if path and not _is_dependency(path) else None
        except ProverError as error:
            settings, file.settings_error = None, str(error)
        options = settings.get_options(is_background=True) if settings else None
        if file.document and options != file.options:
            self.session.close_document(file.document)
            file.document = None
        file.options, file.shows_lenses = options, bool(settings and settings.lens)
        if file.document and settings:
            self.session.set_automatic(file.document, is_automatic=settings.automatic)
        elif path and settings and options:
            file.document = self.session.open_document(
                path, file.positions.text, options, is_automatic=settings.automatic
            )


def _is_dependency(path: Path) -> bool:
    """Go-to-definition opens files of dependencies and of the toolchain, whose holes are not the user's."""
    prefixes = (directory.parent.parent for directory in path.parents if directory.parts[-2:] == ("src", "lean"))
    return ".lake" in path.parts or any(os.access(prefix / "lib/lean/Init.olean", os.F_OK) for prefix in prefixes)


def _read_project_settings(directory: Path | None) -> tuple[Path, bytes] | None:
    try:
        file = find_project_file(directory) if directory else None
        return (file, file.read_bytes()) if file else None
    except OSError:
        return None
