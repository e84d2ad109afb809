"""Writes reports to standard output in the order of their files, whichever is finished first."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from lsp_prover.cli.formats import Formatter
from lsp_prover.cli.results import FileReport, Result
from prover import ProverError
from prover.escaping import escape_controls


class OrderedOutput:
    def __init__(
        self, stream: BinaryIO, formatter: Formatter, paths: Iterable[Path], on_written: Callable[[FileReport], None]
    ) -> None:
        self._stream, self._formatter, self._on_written = stream, formatter, on_written
        self._lock = threading.Lock()
        self._pending = deque(paths)
        self._reports: dict[Path, FileReport] = {}
        #: The results of the first pending file that are already written.
        self._written: set[Result] = set()

    def add_results(self, path: Path, results: Sequence[Result]) -> None:
        """For a format with a line for each result. `results` are all that are final so far."""
        with self._lock:
            if path == self._pending[0]:
                self._write_new(FileReport(path, results=results))

    def add_report(self, report: FileReport) -> None:
        with self._lock:
            self._reports[report.path] = report
            while self._pending and (first := self._reports.get(self._pending[0])):
                self._on_written(first)
                self._write_new(first)
                self._written.clear()
                self._pending.popleft()

    def write_report(self, report: FileReport) -> None:
        try:
            output = self._formatter(report)
            if self._stream.isatty():
                text = output.decode(errors="replace").replace("\r\n", "\n")
                output = escape_controls(text, keep="\n\t").encode()
            self._stream.write(output)
            self._stream.flush()
        except OSError as error:
            raise ProverError(f"Standard output cannot be written: {error.strerror}.") from None

    def _write_new(self, report: FileReport) -> None:
        self.write_report(replace(report, results=[result for result in report.results if result not in self._written]))
        self._written.update(report.results)
