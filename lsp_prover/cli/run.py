"""Runs `prove` on several files at a time."""

import functools
import time
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO

from lsp_prover.cli.checkpoint import RunCheckpoint
from lsp_prover.cli.deadline import Deadline
from lsp_prover.cli.display import Display
from lsp_prover.cli.explain import write_explanation
from lsp_prover.cli.file_run import Callbacks, FileRequest, FileRun
from lsp_prover.cli.files import read_text, replace_text
from lsp_prover.cli.formats import Formatter, format_json_lines
from lsp_prover.cli.options import ProveOptions
from lsp_prover.cli.output import OrderedOutput
from lsp_prover.cli.results import COMPLETE_STATUSES, FileReport
from lsp_prover.cli.selection import select_files, split_line_numbers
from lsp_prover.settings import Settings
from prover import ProverError
from prover.lean.build_log import find_complete_files
from prover.lean.hole import is_file_skipped
from prover.lean.project import find_lake_root
from prover.session import SearchProfile, Session
from prover.text import SourceText

EXIT_COMPLETE, EXIT_INCOMPLETE, EXIT_ERROR, EXIT_INTERRUPTED = 0, 1, 2, 130


@dataclass(frozen=True)
class _Task:
    request: FileRequest
    sorry_count: int

    @property
    def path(self) -> Path:
        return self.request.path

    @property
    def is_resumable(self) -> bool:
        return self.request.text is None and self.request.line is None


class ProveRun:
    def __init__(
        self,
        stream: BinaryIO,
        options: ProveOptions,
        formatter: Formatter,
        job_count: int = 0,
        deadline_seconds: float | None = None,
    ) -> None:
        """`job_count` files run at once. 0 means one for each worker."""
        self._stream, self._options, self._formatter, self._job_count = stream, options, formatter, job_count
        self._display, self._checkpoint, self._deadline = Display(), RunCheckpoint(options), Deadline(deadline_seconds)
        self._write_errors: set[str] = set()

    def prove_files(
        self, arguments: Sequence[Path], overrides: dict[str, Any], shard: str | None, stdin: BinaryIO | None
    ) -> int:
        """Returns the exit status. With `stdin`, the only argument is the path that its text is taken to have."""
        start_time = time.monotonic()
        try:
            settings, (paths, lines) = Settings.parse_values(overrides, "the options"), split_line_numbers(arguments)
            files, text = (paths, read_text(paths[0], stdin)) if stdin else (select_files(paths, shard), None)
            requests = (FileRequest(path, settings, text, lines.get(path.resolve()), self._deadline) for path in files)
            named = set(paths)
            plan = [step for r in requests if (step := self._plan_file(r, is_named=r.path in named))]
            is_rewriting = self._options.repair or self._options.shorten
            reports = self._run_plan(plan if is_rewriting else _drop_complete_files(plan), settings)
        except ProverError as error:
            self._display.print_error(str(error))
            return EXIT_ERROR
        except KeyboardInterrupt:
            self._display.print_lines(
                "Interrupted." + " Run the same command to resume." * overrides.get("storeProofs", True)
            )
            return EXIT_INTERRUPTED
        if settings.store_proofs:
            self._checkpoint.delete_reports(report.path for report in reports)
        elapsed_seconds = None if self._options.is_deterministic else time.monotonic() - start_time
        self._display.print_summary(reports, len(files), elapsed_seconds)
        is_complete = all(result.status in COMPLETE_STATUSES for report in reports for result in report.results)
        is_complete &= not any(report.timeout for report in reports)
        return (
            EXIT_ERROR if any(report.error for report in reports) else EXIT_COMPLETE if is_complete else EXIT_INCOMPLETE
        )

    def _plan_file(self, request: FileRequest, *, is_named: bool) -> _Task | FileReport | None:
        """The file's task, or its report if that is known without Lean."""
        path, base = request.path, request.settings
        try:
            settings = base.resolve_for_file(path.resolve()) if path.exists() or request.text is not None else base
            if settings is None or (
                path.is_symlink() and base.resolve_for_file(path.parent.resolve() / path.name) is None
            ):
                if is_named:
                    self._display.print_lines(f"{path}: excluded")
                return None
            source = SourceText(read_text(path) if request.text is None else request.text)
        except ProverError as error:
            return FileReport(path, error=str(error))
        task = _Task(replace(request, settings=settings), len(source.sorries))
        report = self._checkpoint.load_report(path, source.text, settings) if task.is_resumable else None
        return report or (None if is_file_skipped(source) else task)

    def _run_plan(self, plan: Sequence[_Task | FileReport], settings: Settings) -> list[FileReport]:
        reports, paths, is_ordered = {}, [step.path for step in plan], self._options.is_deterministic
        output = OrderedOutput(
            self._stream, self._formatter, paths, self._display.print_report if is_ordered else lambda _: None
        )
        with (
            self._display.show_file_count(len(plan)) as count_file,
            closing(self._run_tasks(plan, settings, output)) as finished,
        ):
            for report in finished:
                reports[report.path] = report
                if not is_ordered:
                    self._display.print_report(report)
                count_file()
                output.add_report(report)
        for report in map(reports.__getitem__, paths):
            if not (report.is_written or report.error in self._write_errors) and (error := self._write_file(report)):
                self._display.print_error(error)
                output.write_report(FileReport(report.path, error=error))
        return list(reports.values())

    def _run_tasks(
        self, plan: Sequence[_Task | FileReport], settings: Settings, output: OrderedOutput
    ) -> Generator[FileReport]:
        yield from (step for step in plan if isinstance(step, FileReport))
        # The longest start first, so that none is left to run alone at the end.
        tasks = sorted((step for step in plan if isinstance(step, _Task)), key=lambda task: -task.sorry_count)
        # All files share one instance of a prover, and only the default is known to be thread-safe.
        job_count = 1 if settings.prover else max(1, min(self._job_count or settings.worker_count, len(tasks)))
        session, executor = Session(max_concurrent_files=job_count), ThreadPoolExecutor(job_count)
        is_streamed = self._formatter is format_json_lines and not self._options.is_deterministic

        def run_task(task: _Task) -> FileReport:
            shared = task.request.settings.model_copy(update={"workers": max(1, settings.worker_count // job_count)})
            on_results = functools.partial(output.add_results, task.path) if is_streamed else None
            on_searched = (
                functools.partial(self._explain_search, task.path) if self._options.explain_directory else None
            )
            with self._display.show_file(task.path) as show_progress:
                callbacks = Callbacks(show_progress, on_results, on_searched)
                return FileRun(session, replace(task.request, settings=shared), self._options, callbacks).prove_file()

        try:
            futures = {executor.submit(run_task, task): task for task in tasks}
            for future in as_completed(futures):
                report = future.result()
                # Writing a module would make the files that import it out of date, so that waits for the end.
                if len(tasks) == 1 or find_lake_root(report.path.resolve().parent) is None:
                    self._write_file(report)
                if futures[future].is_resumable and time.monotonic() < self._deadline.search_end_time:
                    self._checkpoint.save_report(report, futures[future].request.settings)
                yield report
        finally:
            executor.shutdown(wait=False, cancel_futures=True)
            session.close()

    def _explain_search(self, path: Path, profile: SearchProfile) -> None:
        assert self._options.explain_directory
        self._display.print_lines(*write_explanation(profile, path, self._options.explain_directory))

    def _write_file(self, report: FileReport) -> str | None:
        """Returns the error, if any. It runs on the main thread, so that an interruption removes the temporary file."""
        try:
            if self._options.write and report.edited_text != report.text:
                replace_text(report.path, report.text, report.edited_text)
                report.is_written = True
        except ProverError as error:
            report.error = str(error)
            self._write_errors.add(report.error)
            return report.error
        return None


def _drop_complete_files(plan: Sequence[_Task | FileReport]) -> list[_Task | FileReport]:
    """A macro or a tactic can leave a `sorry` that the text does not show, so only Lean can rule one out."""
    tasks = (step for step in plan if isinstance(step, _Task) and step.is_resumable)
    candidates = {task.path: task.path.resolve() for task in tasks if not task.sorry_count}
    complete = find_complete_files(candidates.values())
    return [step for step in plan if candidates.get(step.path) not in complete]
