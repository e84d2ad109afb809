"""The files that a run has finished, kept in the cache until the run ends, so that it can be resumed."""

import hashlib
import os
import sqlite3
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path

from pydantic import TypeAdapter

from lsp_prover.cli.results import FileReport, Result
from lsp_prover.settings import Settings
from prover.cache import run_transaction
from prover.lean.project import get_modification_times

_FILE, _TABLE = "runs-1.sqlite", "files (path PRIMARY KEY, options, entry)"
#: The text that was searched, its results, their modification times, and whether they were written.
_ENTRY = TypeAdapter(tuple[str, list[Result], dict[Path, int | None], bool])


class RunCheckpoint:
    def __init__(self, options: object) -> None:
        """`options` are those of the command line that affect results, and are not settings."""
        self._options = repr((version("lsp-prover"), options))

    def load_report(self, path: Path, text: str, settings: Settings) -> FileReport | None:
        """The file's report, if its text, its imports and the options are unchanged."""

        def select_report(database: sqlite3.Connection) -> FileReport | None:
            query = "SELECT entry FROM files WHERE path = ? AND options = ?"
            if row := database.execute(query, (_get_key(path), self._hash_options(settings))).fetchone():
                before, results, times, written = _ENTRY.validate_json(row[0])
                report = FileReport(
                    path, before, results, modification_times=times, is_resumed=True, is_written=written
                )
                if text == (report.edited_text if written else before) and get_modification_times(times) == times:
                    return report
            return None

        return run_transaction(_FILE, _TABLE, select_report) if settings.store_proofs else None

    def save_report(self, report: FileReport, settings: Settings) -> None:
        def insert_report(database: sqlite3.Connection) -> None:
            entry = _ENTRY.dump_json(
                (report.text, list(report.results), dict(report.modification_times), report.is_written)
            )
            database.execute(
                "REPLACE INTO files VALUES (?, ?, ?)", (_get_key(report.path), self._hash_options(settings), entry)
            )

        if settings.store_proofs and not report.error:
            run_transaction(_FILE, _TABLE, insert_report)

    def delete_reports(self, paths: Iterable[Path]) -> None:
        rows = [(_get_key(path),) for path in paths]
        run_transaction(_FILE, _TABLE, lambda database: database.executemany("DELETE FROM files WHERE path = ?", rows))

    def _hash_options(self, settings: Settings) -> str:
        # A run may be resumed with other resources, as after it ran out of memory.
        values = settings.model_dump(exclude={"workers", "memory"})
        return hashlib.sha256(ascii((self._options, values)).encode()).hexdigest()


def _get_key(path: Path) -> bytes:
    return os.fsencode(path.resolve())
