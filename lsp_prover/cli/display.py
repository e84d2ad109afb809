"""What a run shows on standard error: progress, a line for each hole, and a summary."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, ProgressColumn, TextColumn, TimeElapsedColumn
from rich.text import Text

from lsp_prover.cli.results import FileReport
from prover.escaping import escape_line, escape_message

_LABELS = {
    "proved": ("proved", "green"),
    "reduced": ("reduced", "yellow"),
    "refuted": ("false", "red"),
    "open": ("open", "yellow"),
    "skipped": ("open", "yellow"),
    "repaired": ("repaired", "green"),
    "deprecated": ("deprecated", "yellow"),
    "shortened": ("shortened", "green"),
    "unchanged": ("unchanged", "yellow"),
    "broken": ("broken", "red"),
}


def create_console(*, stderr: bool = True) -> Console:
    """It prints text literally."""
    return Console(stderr=stderr, soft_wrap=True, highlight=False, emoji=False, markup=False)


def create_progress(time_column: ProgressColumn) -> Progress:
    """Bars on standard error, if that is a terminal."""
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), time_column
    console = create_console()
    return Progress(*columns, console=console, transient=True, disable=not console.is_terminal)


class Display:
    def __init__(self) -> None:
        self._progress = create_progress(TimeElapsedColumn())
        self._console = self._progress.console
        self._printed: set[str] = set()

    def print_lines(self, *lines: str) -> None:
        self._console.print("\n".join(map(escape_line, lines)))

    def print_error(self, text: str) -> None:
        """One cause, such as a missing toolchain, may be every file's."""
        self._print_once(Text.assemble(("error:", "red"), f" {escape_message(text)}"))

    def print_report(self, report: FileReport) -> None:
        for result in report.results:
            location = escape_line(f"{report.path}:{result.line}:{result.column}: ")
            self._console.print(Text.assemble(location, _LABELS[result.status], f": {escape_line(result.message)}"))
            if result.proof and "\n" in result.proof:
                self.print_lines(*(f"  > {line}" for line in result.proof.split("\n")))
        if report.timeout:
            self.print_lines(f"{report.path}: {report.timeout}")
        if report.error:
            self.print_error(report.error)

    def print_summary(self, reports: Sequence[FileReport], file_count: int, seconds: float | None) -> None:
        if file_count > 1:
            counts = {
                "with holes": sum(bool(report.results) for report in reports),
                "taken from an interrupted run": sum(report.is_resumed for report in reports),
                "with an error": sum(bool(report.error) for report in reports),
            }
            parts = "".join(f", {count} {kind}" for kind, count in counts.items() if count)
            duration = "" if seconds is None else f" in {seconds:.0f} s"
            self.print_lines(f"Read {file_count} files{duration}{parts}.")
        statuses = Counter(result.status for report in reports for result in report.results)
        if broken_count := statuses["repaired"] + statuses["broken"]:
            self.print_lines(f"Repaired {statuses['repaired']} of {broken_count} declarations.")
        if statuses["shortened"]:
            self.print_lines(f"Shortened {statuses['shortened']} declarations.")
        hole_count = sum(statuses[status] for status in ("proved", "reduced", "refuted", "open"))
        if hole_count or not any(report.error for report in reports):
            has_edits = any(
                report.edited_text != report.text and not (report.is_written or report.error) for report in reports
            )
            hint = " Run with --write to apply the diff." if has_edits else ""
            self.print_lines(f"Proved {statuses['proved']} of {hole_count} holes.{hint}")

    @contextmanager
    def show_file_count(self, file_count: int) -> Iterator[Callable[[], None]]:
        """Shows the bars. Yields a function to call when a file is done."""
        with self._progress:
            task = self._progress.add_task("Files", total=file_count, visible=file_count > 1)
            yield lambda: self._progress.advance(task)

    @contextmanager
    def show_file(self, path: Path) -> Iterator[Callable[..., None]]:
        """Yields a function that shows a file's activity, and how many of how many holes are done."""
        task = self._progress.add_task(escape_line(path.name), total=None)

        def show_progress(activity: str, done_count: int = 0, hole_count: int = 0) -> None:
            description = f"{path.name}: {activity}" if activity else path.name
            self._progress.update(
                task, description=escape_line(description), completed=done_count, total=hole_count or None
            )
            if self._progress.disable and activity.startswith("Building"):
                self._print_once(Text(activity))

        try:
            yield show_progress
        finally:
            self._progress.remove_task(task)

    def _print_once(self, text: Text) -> None:
        if text.plain not in self._printed:
            self._printed.add(text.plain)
            self._console.print(text)
