"""Runs `prove`, or one call of an MCP tool, on one file."""

import contextlib
import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from lsp_prover.cli.deadline import Deadline
from lsp_prover.cli.document_cache import DocumentCache
from lsp_prover.cli.files import read_text
from lsp_prover.cli.options import ProveOptions
from lsp_prover.cli.results import (
    FileReport,
    Result,
    create_hole_result,
    create_repair_result,
    create_unlisted_result,
    get_position,
)
from lsp_prover.cli.selection import get_line_offset, select_sorries
from lsp_prover.describe import format_counterexample
from lsp_prover.settings import Settings
from prover import ProverError
from prover.errors import Interrupted
from prover.lean.hole import SKIP_FILE, is_file_skipped
from prover.session import (
    CancellationToken,
    Document,
    HoleStatus,
    Operation,
    Repair,
    SearchProfile,
    Session,
    Suggestion,
)
from prover.text import SourceText

_POLL_SECONDS = 0.1
#: Between two reports of early results: the least time, and the least multiple of the last report's duration.
_STREAM_INTERVAL_SECONDS, _STREAM_PAUSE_FACTOR = 1.0, 20
#: The time after the deadline for checking the proofs that were found before it.
_CHECK_GRACE_SECONDS = 5.0
#: A hole's least share of `ProveOptions.shared_timeout`.
_MIN_SHARE_SECONDS = 2.0


@dataclass(frozen=True)
class FileRequest:
    path: Path
    settings: Settings
    #: Unsaved text, which is read instead of the file.
    text: str | None = None
    #: From 1. It selects holes as `select_sorries` does, and the declaration to repair or shorten.
    line: int | None = None
    deadline: Deadline = field(default_factory=Deadline)
    cancellation: CancellationToken = field(default_factory=CancellationToken)


@dataclass(frozen=True)
class Callbacks:
    #: It gets an activity, and optionally how many of how many holes are done.
    show_progress: Callable[..., None]
    #: It gets the results that are final, each time that there are more.
    on_results: Callable[[Sequence[Result]], None] | None = None
    on_searched: Callable[[SearchProfile], None] | None = None


class FileRun:
    def __init__(
        self,
        session: Session,
        request: FileRequest,
        options: ProveOptions,
        callbacks: Callbacks,
        cache: DocumentCache | None = None,
    ) -> None:
        """With `cache`, the file's Lean processes outlive the run."""
        self._session, self._request, self._options = session, request, options
        self._callbacks, self._cache = callbacks, cache
        self._report = FileReport(request.path)
        #: Where `request.line` is in the text that the edits so far leave.
        self._offset: int | None = None
        #: The holes that have a result in the report, and the suggestions that those results apply.
        self._reported_ids: set[int] = set()
        self._accepted: dict[int, Suggestion] = {}
        #: What is left undone if the deadline passes now.
        self._pending_work = "Lean had read the file"

    def prove_file(self) -> FileReport:
        selected: dict[Operation, bool] = {"repair": self._options.repair, "shorten": self._options.shorten}
        operations = [operation for operation, is_selected in selected.items() if is_selected]
        with self._record_failure():
            self._read_text()
            for operation in operations:
                self._rewrite_proofs(operation)
            source = SourceText(self._report.edited_text)
            if self._offset is None or select_sorries(source, self._offset) or not operations:
                self._prove_holes(source)
        return self._report

    def rewrite_file(self, operation: Operation) -> FileReport:
        """Repairs or shortens, and does not search the holes."""
        with self._record_failure():
            self._read_text()
            self._rewrite_proofs(operation)
        return self._report

    def find_counterexamples(self) -> FileReport:
        """Tests the goals of the holes, or else the statement of a declaration at `request.line` that has an error."""
        with self._record_failure():
            self._read_text()
            source = SourceText(self._report.text)
            if self._offset is not None and not select_sorries(source, self._offset):
                self._rewrite_proofs("refute")
                return self._report
            with self._open_document(source) as document:
                for hole in self._load_holes(document, source):
                    self._add_results([self._test_hole(document, source, hole)])
        return self._report

    @contextlib.contextmanager
    def _record_failure(self) -> Iterator[None]:
        try:
            yield
        except ProverError as error:
            self._report.error = str(error)
        except Interrupted:
            self._report.timeout = f"The deadline passed before {self._pending_work}."

    def _limit_time(self, grace_seconds: float = 0) -> contextlib.AbstractContextManager[CancellationToken]:
        return self._request.deadline.limit_token(self._request.cancellation, grace_seconds)

    def _read_text(self) -> None:
        request = self._request
        self._report.text = read_text(request.path) if request.text is None else request.text
        if is_file_skipped(source := SourceText(self._report.text)):
            raise ProverError(f"{request.path} is skipped, since it has the comment `{SKIP_FILE}`.")
        if request.line is not None:
            self._offset = get_line_offset(source, request.path, request.line)
        if request.deadline.has_passed:
            raise Interrupted

    def _add_results(self, results: Sequence[Result]) -> None:
        self._report.results = [*self._report.results, *results]
        if self._callbacks.on_results:
            self._callbacks.on_results(self._report.results)

    def _rewrite_proofs(self, operation: Operation) -> None:
        source, request = SourceText(self._report.edited_text), self._request

        def add_repair(repair: Repair) -> None:
            self._add_results([create_repair_result(source, repair)])
            if repair.edit and self._offset is not None:
                self._offset = min(self._offset, repair.edit.start)

        self._pending_work = "every declaration was read"
        with self._limit_time() as token:
            _, times = self._session.repair_file(
                request.path.resolve(),
                source.text,
                request.settings.get_options(requires_built_imports=True),
                self._callbacks.show_progress,
                operation=operation,
                offset=self._offset,
                cancellation=token,
                on_repair=add_repair,
                keeps_process=self._cache is not None,
            )
            if token.is_set():
                raise Interrupted
        self._report.modification_times = {**self._report.modification_times, **times}

    @property
    def _timeout_seconds(self) -> float:
        has_timeout = self._options.has_explicit_timeout or not self._options.is_deterministic
        return self._request.settings.timeout if has_timeout else math.inf

    def _divide_timeout(self, holes: Sequence[HoleStatus]) -> float:
        open_count = sum(bool(hole.goals) and hole.state not in ("proved", "refuted", "skipped") for hole in holes)
        return min(self._timeout_seconds, max(_MIN_SHARE_SECONDS, self._options.shared_timeout / max(1, open_count)))

    @contextlib.contextmanager
    def _open_document(self, source: SourceText, *, is_automatic: bool = False) -> Iterator[Document]:
        path, line = self._request.path, self._request.line
        if self._offset is not None and not select_sorries(source, self._offset):
            lines = ", ".join(dict.fromkeys(str(get_position(source, start)[0]) for start, _ in source.sorries[:20]))
            raise ProverError(f"{path} has no `sorry` on line {line}. " + (f"Try line {lines}." if lines else ""))
        options = self._request.settings.get_options(
            timeout=self._timeout_seconds,
            max_heartbeats=self._options.max_heartbeats,
            finds_alternatives=False,
            # An agent waits for each call.
            finds_shorter_proofs=self._cache is None,
            reads_to_end=line is None or self._cache is not None,
            # A file without a `sorry` gets no edit, so the last build of its imports suffices.
            requires_built_imports=bool(source.sorries) or self._cache is not None,
        )
        self._pending_work = "Lean had read the file"
        if self._cache:
            with self._cache.acquire_document(
                path.resolve(), source.text, options, self._request.cancellation
            ) as document:
                yield document
            return
        document = self._session.open_document(
            path.resolve(), source.text, options, is_automatic=is_automatic, on_searched=self._callbacks.on_searched
        )
        try:
            yield document
        finally:
            self._session.close_document(document)

    def _load_holes(self, document: Document, source: SourceText) -> list[HoleStatus]:
        """Blocks, and returns the selected holes."""
        self._callbacks.show_progress("Reading the file")
        with self._limit_time(_CHECK_GRACE_SECONDS * self._session.get_status(document).is_loaded) as token:
            self._session.wait_until_loaded(document, cancellation=token)
        self._pending_work = "every hole was checked"
        if self._offset is None:
            return self._session.get_holes(document)
        sorries = select_sorries(source, self._offset)
        if holes := [hole for hole in self._session.get_holes(document) if hole.span in sorries]:
            return holes
        raise ProverError(f"No `sorry` on line {self._request.line} of {self._request.path} stands for a proof.")

    def _test_hole(self, document: Document, source: SourceText, hole: HoleStatus) -> Result:
        if not hole.goals or hole.state == "skipped":
            return create_hole_result(source, hole, None, allow_unproved=False)
        self._callbacks.show_progress(f"Testing {hole.declaration}")
        start_time = time.monotonic()
        with self._limit_time() as token:
            counterexample = self._session.find_counterexample(document, hole.id, self._timeout_seconds, token)
        return Result(
            *get_position(source, hole.span[0]),
            hole.declaration,
            "refuted" if counterexample else "open",
            format_counterexample(counterexample) if counterexample else "No counterexample was found",
            seconds=round(time.monotonic() - start_time, 2),
        )

    def _prove_holes(self, source: SourceText) -> None:
        session, report, rewrite_count = self._session, self._report, len(self._report.results)
        # An automatic search starts while Lean still reads the rest of the file.
        is_automatic = self._offset is None and self._cache is None
        with self._open_document(source, is_automatic=is_automatic) as document:
            hole_ids = None
            if not is_automatic:
                holes = self._load_holes(document, source)
                hole_ids = {hole.id for hole in holes}
                session.search_holes(document, hole_ids, self._divide_timeout(holes))
            self._wait_for_searches(document, hole_ids)
            holes = self._load_holes(document, source)
            self._callbacks.show_progress("Checking")
            try:
                self._check_results(document, source, [hole for hole in holes if hole.id not in self._reported_ids])
                status = session.get_status(document)
                report.modification_times = {**report.modification_times, **status.modification_times}
                report.error = status.hole_error
                if self._offset is None and not report.error:
                    self._pending_work = "the finished proofs were checked for `sorry`"
                    with self._limit_time() as token:
                        uses = session.find_unlisted_sorries(document, token)
                    report.results = [*report.results, *(create_unlisted_result(source, use) for use in uses)]
            finally:
                hole_results = sorted(report.results[rewrite_count:], key=lambda result: (result.line, result.column))
                report.results = [*report.results[:rewrite_count], *hole_results]

    def _wait_for_searches(self, document: Document, hole_ids: set[int] | None) -> None:
        session, deadline, is_ending = self._session, self._request.deadline, False
        stream_time, poll_seconds = time.monotonic() + _STREAM_INTERVAL_SECONDS, _POLL_SECONDS
        while not session.wait_until_idle(document, poll_seconds):
            start_time = time.monotonic()
            if self._request.cancellation.is_set():
                raise Interrupted
            if start_time > deadline.hint_end_time:
                session.stop_search(document)
                return
            status = session.get_status(document)
            holes = [hole for hole in session.get_holes(document) if hole_ids is None or hole.id in hole_ids]
            if start_time > deadline.search_end_time and status.is_loaded and not is_ending:
                is_ending = True
                session.search_holes(document, {hole.id for hole in holes if hole.is_pending}, 0)
            self._callbacks.show_progress(status.activity, sum(not hole.is_pending for hole in holes), len(holes))
            poll_seconds = max(_POLL_SECONDS, _STREAM_PAUSE_FACTOR * (time.monotonic() - start_time))
            if self._callbacks.on_results and status.is_loaded and start_time > stream_time:
                final = [hole for hole in _select_final_holes(holes) if hole.id not in self._reported_ids]
                self._check_results(document, status.source, final)
                pause_seconds = _STREAM_PAUSE_FACTOR * (time.monotonic() - start_time)
                stream_time = time.monotonic() + max(_STREAM_INTERVAL_SECONDS, pause_seconds)

    def _check_results(self, document: Document, source: SourceText, holes: Sequence[HoleStatus]) -> None:
        """Adds the results of `holes`, whose edits are checked together with those that are already reported."""
        if not holes:
            return
        allow_unproved, hole_ids = self._options.allow_unproved, {hole.id for hole in holes}
        with self._limit_time(_CHECK_GRACE_SECONDS) as token:
            _, self._accepted = self._session.get_edits(
                document,
                allow_unproved=allow_unproved,
                allow_partial=self._options.allow_partial,
                hole_ids=hole_ids,
                accepted=self._accepted,
                cancellation=token,
            )
        self._reported_ids |= hole_ids
        checked = (hole for hole in self._session.get_holes(document) if hole.id in hole_ids)
        self._add_results(
            [create_hole_result(source, h, self._accepted.get(h.id), allow_unproved=allow_unproved) for h in checked]
        )


def _select_final_holes(holes: Sequence[HoleStatus]) -> list[HoleStatus]:
    """The holes of one command are checked together, and a conditional proof waits for the holes above it."""
    pending_ends = {hole.command_end_offset for hole in holes if hole.is_pending}
    first_end = min(pending_ends, default=math.inf)
    waiting_ends = pending_ends | {
        hole.command_end_offset
        for hole in holes
        if hole.command_end_offset > first_end and hole.suggestions and not hole.has_unconditional_proof
    }
    return [hole for hole in holes if hole.command_end_offset not in waiting_ends]
