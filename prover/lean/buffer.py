"""One file's text in a Lean process, whose buffers all have the same imports."""

import itertools
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from prover.cancellation import CancellationToken
from prover.errors import Interrupted, ProverError, ServerDied
from prover.lean.build import ActivityCallback, get_disabled_features, get_server_executable
from prover.lean.client import MAX_HEARTBEAT_PERCENT, LeanClient
from prover.lean.connection import Json
from prover.lean.hole import Hole
from prover.lean.imports import ImportLoader, find_shared_project
from prover.lean.messages import LiveGoal, Message, parse_message
from prover.lean.project import Project, get_modification_times
from prover.text import SourceText, TextEdit, count_bytes

#: The timeout for checking one edit.
CHECK_TIMEOUT_SECONDS = 120.0
#: The timeout for the imports, and for each command of the file.
COMMAND_TIMEOUT_SECONDS = 300.0
#: Milliseconds after which `elaborate_deferred_proofs` starts no further proof.
_DEFERRED_BATCH_MILLISECONDS = 100


class CommandFailed(ServerDied):
    """Lean crashed or timed out in a command of the file."""

    def __init__(self, message: str, end: int, *, is_certain: bool) -> None:
        super().__init__(message, is_suspect=True, is_certain=is_certain)
        #: The end offset of the command.
        self.end = end


@dataclass(frozen=True)
class CheckResult(Message):
    #: Why the edits do not compile, if they don't.
    rejected: str | None = None
    #: The unproved declarations, axioms and section variables that their proofs depend on.
    unproved_dependencies: tuple[str, ...] = ()
    warning_count: int = 0
    #: Whether the edits change more than the proofs of theorems, so that a later command can break.
    affects_later_commands: bool = False


@dataclass(frozen=True)
class Breakage:
    """A later command that gets a new error from an edit."""

    #: The declaration's name, or else the command's keyword.
    command: str
    line: int
    message: str


@dataclass(frozen=True)
class SorryUse:
    """A `sorry` for a proof in a declaration that Lean warns about."""

    start: int
    end: int
    declaration: str


class Buffer:
    _versions = itertools.count()

    def __init__(
        self,
        path: Path,
        memory: float,
        report: ActivityCallback,
        *,
        is_background: bool = False,
        shares_process: bool = False,
    ) -> None:
        """With `shares_process`, one process serves all such buffers with the same project and imports."""
        self.path = path
        shared_project = find_shared_project(path.parent) if shares_process else None
        self.project = project = shared_project or Project.find(path.parent)
        executable = get_server_executable(project.toolchain, report)
        self._shares_process = shares_process and "Feature.Sharing" not in get_disabled_features(executable)
        self.lean = LeanClient(
            [executable],
            project.directory,
            project.environment,
            memory=memory,
            background=is_background,
            shares_process=self._shares_process,
        )
        #: These three are as in `LoadedImports`.
        self.has_stale_imports = False
        self.own_modules = frozenset[str]()
        self.modification_times = get_modification_times(project.configuration)
        self._header: Json | None = None
        self._imports_hash = self._version = 0

    def can_serve(self, source: SourceText, cancellation: CancellationToken) -> bool:
        """Whether this process has the text's imports, as they are now built."""
        return self.lean.is_alive and not self.is_outdated() and self._header == self._read_header(source, cancellation)

    def is_outdated(self) -> bool:
        return get_modification_times(self.modification_times) != self.modification_times

    def import_header(self, source: SourceText, on_import: Callable[[str], None] = lambda _: None) -> None:
        """Lean cannot interrupt an import. `on_import` is as in `ImportLoader`."""
        read_header = partial(self._read_header, source, CancellationToken())
        loader = ImportLoader(self.lean, self.project, self.path, read_header, COMMAND_TIMEOUT_SECONDS, on_import)
        imports = loader.open_shared_buffer() if self._shares_process else loader.open_buffer()
        self._header, self._imports_hash = loader.header, imports.content_hash
        self.has_stale_imports, self.own_modules = imports.is_stale, imports.own_modules
        self.modification_times = imports.modification_times | self.modification_times

    def load_text(
        self,
        source: SourceText,
        cancellation: CancellationToken,
        on_holes: Callable[[list[Hole]], None],
        *,
        defers_proofs: bool = True,
        failing_command_end: int | None = None,
        to_end: bool = False,
    ) -> None:
        """Elaborates from the first changed command to the last hole, or `to_end`, and reports holes incrementally.

        With `defers_proofs`, complete proofs are deferred until `elaborate_deferred_proofs` or a check needs them. The
        load stops before the command that ends at `failing_command_end`.
        """
        version = self._version = next(self._versions)
        running_command_end: int | None = None
        last_message_time = time.monotonic()

        def create_unreached_hole(span: tuple[int, int], command_end: int, error: str | None = None) -> Hole:
            return Hole(source, *span, "unreached", (), None, command_end, "", self.lean.buffer_id, version, error)

        def parse_holes(command: Json) -> list[Hole]:
            command_end_offset = source.from_byte(command["end"])
            environment_hash = f"{self._imports_hash}:{command['environmentHash']}"
            holes = {}
            for hole in command["holes"]:
                start, end = source.from_byte(hole["start"]), source.from_byte(hole["end"])
                goals = parse_message(tuple[LiveGoal, ...], hole["goals"])
                fields = hole["kind"], goals, hole["declaration"], command_end_offset, environment_hash
                holes[start, end] = Hole(source, start, end, *fields, self.lean.buffer_id, version, command["error"])
            if command["unparsedEnd"]:
                start, end = source.from_byte(command["start"]), source.from_byte(command["unparsedEnd"])
                for span in source.find_sorries_between(start, end):
                    holes.setdefault(span, create_unreached_hole(span, command_end_offset, command["error"]))
            return list(holes.values())

        def receive_part(part: Json) -> None:
            nonlocal running_command_end, last_message_time
            running_command_end, last_message_time = part["next"], time.monotonic()
            if holes := [hole for command in part["commands"] for hole in parse_holes(command)]:
                on_holes(holes)

        request = {
            "text": source.for_lean,
            "version": version,
            "until": source.to_byte(len(source.text) if to_end else source.sorries[-1][1] if source.sorries else 0),
            "fileName": str(self.path),
            "defersProofs": defers_proofs,
            "maxEnd": None if failing_command_end is None else source.to_byte(failing_command_end) - 1,
        }
        try:
            reply = self.lean.send_request(
                "buffer.load", request, cancellation, on_part=receive_part, timeout_seconds=COMMAND_TIMEOUT_SECONDS
            )
        except (Interrupted, ServerDied) as error:
            has_timed_out = time.monotonic() - last_message_time > COMMAND_TIMEOUT_SECONDS
            if (
                running_command_end is None
                or cancellation.is_set()
                or not (has_timed_out or (isinstance(error, ServerDied) and error.is_suspect))
            ):
                raise
            message = f"Lean took more than {COMMAND_TIMEOUT_SECONDS:g} s" if has_timed_out else str(error)
            raise CommandFailed(message, source.from_byte(running_command_end), is_certain=has_timed_out) from None
        if failing_command_end is not None:
            rest = source.find_sorries_between(source.from_byte(reply["end"]), len(source.text))
            on_holes([create_unreached_hole(span, len(source.text)) for span in rest])

    def elaborate_deferred_proofs(self) -> bool:
        """Elaborates one batch of deferred proofs, and returns whether none remains."""
        request = {"timeoutMilliseconds": _DEFERRED_BATCH_MILLISECONDS}
        reply = self.lean.send_request("buffer.elaborateDeferred", request, timeout_seconds=CHECK_TIMEOUT_SECONDS)
        return bool(reply["done"])

    def check_edits(
        self, fills: Sequence[tuple[Hole, TextEdit]], cancellation: CancellationToken, insertion: TextEdit | None = None
    ) -> CheckResult:
        """Elaborates the edited commands again, and those between them.

        `insertion` adds declarations directly above the first of those commands.
        """
        request = _create_edit_request(fills) | {"maxHeartbeatPercent": MAX_HEARTBEAT_PERCENT}
        if insertion:
            request["insertion"] = serialize_edits(fills[0][0].source, [insertion])[0]
        with cancellation.with_timeout(CHECK_TIMEOUT_SECONDS * len(fills)) as timeout_token:
            try:
                return parse_message(CheckResult, self.lean.send_request("buffer.check", request, timeout_token))
            except Interrupted:
                if cancellation.is_set() or not timeout_token.is_set():
                    raise
                return CheckResult("Lean takes too long to check it")

    def find_breakage(
        self, fills: Sequence[tuple[Hole, TextEdit]], start: int, cancellation: CancellationToken
    ) -> Breakage | None:
        """Elaborates the edited text in full, from the command at the offset `start` to the end of the file."""
        request = _create_edit_request(fills) | {"from": fills[0][0].source.to_byte(start)}
        reply = self.send_streaming_request("buffer.findBreakage", request, cancellation, lambda _: None)
        return Breakage(**reply) if reply else None

    def find_sorries(self, source: SourceText, thread_count: int, cancellation: CancellationToken) -> list[SorryUse]:
        """Elaborates every deferred proof. `source` must be the text of the last load."""
        uses: list[Json] = []
        request = {"version": self._version, "threadCount": thread_count}
        self.send_streaming_request("buffer.audit", request, cancellation, lambda part: uses.extend(part["sorries"]))
        return [SorryUse(source.from_byte(u["start"]), source.from_byte(u["end"]), u["declaration"]) for u in uses]

    def send_streaming_request(
        self, command: str, request: Json, cancellation: CancellationToken, on_part: Callable[[Json], None]
    ) -> Json:
        """For a request that sends a partial response for each command of the file."""
        try:
            return self.lean.send_request(
                command, request, cancellation, on_part=on_part, timeout_seconds=COMMAND_TIMEOUT_SECONDS
            )
        except (Interrupted, ServerDied) as error:
            if cancellation.is_set() or (isinstance(error, ServerDied) and not error.is_certain):
                raise
            raise ProverError(
                f"Lean took more than {COMMAND_TIMEOUT_SECONDS:g} s for a command of {self.path.name}. "
                "Check that `lean` runs it."
            ) from None

    def _read_header(self, source: SourceText, cancellation: CancellationToken) -> Json:
        header: Json = self.lean.send_request(
            "buffer.header", {"text": source.for_lean}, cancellation, timeout_seconds=COMMAND_TIMEOUT_SECONDS
        )["header"]
        return header


def _create_edit_request(fills: Sequence[tuple[Hole, TextEdit]]) -> Json:
    hole = fills[0][0]
    return {"version": hole.version, "edits": serialize_edits(hole.source, [edit for _, edit in fills])}


def serialize_edits(source: SourceText, edits: Iterable[TextEdit]) -> list[Json]:
    serialized = []
    for edit in sorted(edits, key=lambda edit: edit.start):
        text = edit.text.replace("\r\n", "\n")
        serialized.append(
            {
                "start": source.to_byte(edit.start),
                "end": source.to_byte(edit.end),
                "text": text,
                "leadingBytes": count_bytes(text) - count_bytes(text.lstrip()),
                "trailingBytes": count_bytes(text) - count_bytes(text.rstrip()),
                "unfinished": edit.unfinished,
            }
        )
    return serialized
