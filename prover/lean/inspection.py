"""The requests that find a text's commands with errors, and elaborate another version of one command."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, NamedTuple

from pydantic import AfterValidator

from prover.cancellation import CancellationToken
from prover.lean.buffer import Breakage, Buffer, serialize_edits
from prover.lean.build import ActivityCallback
from prover.lean.connection import Json
from prover.lean.messages import Message, parse_message
from prover.text import SourceText, TextEdit, apply_edits

#: Lean counts bytes. Parsing converts them to characters of the `SourceText` that is the validation context.
type Offset = Annotated[int, AfterValidator(lambda byte, info: info.context.from_byte(byte))]


class Span(NamedTuple):
    start: Offset
    end: Offset

    def contains_span(self, inner: Span) -> bool:
        return self.start <= inner.start and inner.end <= self.end

    @property
    def length(self) -> int:
        return self.end - self.start


#: The steps of a tactic block.
type Block = tuple[Span, ...]


@dataclass(frozen=True, slots=True)
class Diagnostic(Message):
    span: Span
    text: str

    @property
    def first_line(self) -> str:
        return self.text.partition("\n")[0]

    @property
    def unsolved_goal_count(self) -> int:
        return self.text.count("\n⊢") if self.first_line == "unsolved goals" else 0


@dataclass(frozen=True, slots=True)
class CommandScope(Message):
    """The start of a command, and the names that are in scope there."""

    start: Offset
    #: The names that the file declares before `start`.
    declared_names: Sequence[str]
    #: The components of the current namespace.
    namespace: Sequence[str]
    open_namespaces: Sequence[str]


@dataclass(frozen=True)
class CommandOutline(Message):
    """An elaborated command: its diagnostics, and the syntax of its proofs."""

    #: The start of the next command.
    end: Offset
    #: Not qualified by the current namespace. Empty for an `example`, and for a command that declares nothing.
    name: str
    is_parsed: bool
    errors: tuple[Diagnostic, ...]
    warnings: tuple[Diagnostic, ...]
    #: The text that a repair may change. It contains all blocks, syntax nodes, arguments and identifiers.
    proofs: tuple[Span, ...]
    blocks: tuple[Block, ...]
    #: The terms and tactics that `sorry` might replace.
    syntax_nodes: tuple[Span, ...]
    #: The entries in the lists of `simp`, `rw` and `grind`.
    arguments: tuple[Span, ...]
    #: The identifiers that resolve to a declaration, and the others.
    global_identifiers: tuple[Span, ...]
    local_identifiers: tuple[Span, ...]
    comments: tuple[Span, ...]
    #: Unproved declarations and axioms.
    unproved_dependencies: frozenset[str]
    #: Whether the command's own terms contain `sorryAx`.
    has_sorry_term: bool
    #: What Lean compares an edited version with.
    baseline: Json


@dataclass(frozen=True, slots=True)
class Comparison(Message):
    """Of an edited command with its original. The check of a suggestion makes the same one."""

    has_same_end: bool
    #: Indices in the edited command's `errors`.
    new_errors: Sequence[int]
    #: In the inserted text.
    warning_count: int
    missing_names: Sequence[str]
    has_changed_signature: bool


class Inspector:
    def __init__(self, buffer: Buffer, on_activity: ActivityCallback) -> None:
        self._buffer, self._on_activity = buffer, on_activity

    def find_failing_command(
        self, source: SourceText, start: int, end: int, cancellation: CancellationToken
    ) -> CommandScope | None:
        """The first command that overlaps `start:end` and has an error. An unchanged prefix is not elaborated again."""
        arguments = {"from": source.to_byte(start), "until": source.to_byte(end)}
        reply = self._send_request("repair.scan", source, arguments, cancellation)
        return parse_message(CommandScope, reply, source) if reply else None

    def inspect_command(self, source: SourceText, start: int, cancellation: CancellationToken) -> CommandOutline:
        """The text before `start` must equal that of the last `find_failing_command`."""
        arguments = {"start": source.to_byte(start), "edits": [], "allowedNames": []}
        reply = self._send_request("repair.inspect", source, arguments, cancellation)
        return parse_message(CommandOutline, reply, source)

    def inspect_edits(
        self,
        source: SourceText,
        start: int,
        baseline: Json,
        edits: Sequence[TextEdit],
        cancellation: CancellationToken,
        allowed_names: Sequence[str],
    ) -> tuple[SourceText, CommandOutline, Comparison]:
        """Like `inspect_command`, for `source` with `edits`, which it also returns.

        `unproved_dependencies` omits those of a cited declaration whose last name component is in `allowed_names`.
        """
        edited = SourceText(apply_edits(source.text, edits))
        arguments = {
            "start": source.to_byte(start),
            "edits": serialize_edits(source, edits),
            "baseline": baseline,
            "allowedNames": allowed_names,
        }
        reply = self._send_request("repair.inspect", source, arguments, cancellation)
        return edited, parse_message(CommandOutline, reply, edited), parse_message(Comparison, reply["comparison"])

    def find_breakage(
        self, source: SourceText, edits: Sequence[TextEdit], cancellation: CancellationToken
    ) -> Breakage | None:
        """The first command that has an error with `edits`, and has none without them."""
        start = min(edit.start for edit in edits)
        self.find_failing_command(source, start, start, cancellation)
        reply = self._send_request(
            "repair.findBreakage", source, {"edits": serialize_edits(source, edits)}, cancellation
        )
        return Breakage(**reply) if reply else None

    def _send_request(self, command: str, source: SourceText, arguments: Json, cancellation: CancellationToken) -> Json:
        payload = {"text": source.for_lean, "fileName": str(self._buffer.path), **arguments}

        def report_progress(part: Json) -> None:
            if "at" in part:
                self._on_activity(f"Reading line {source.get_line_index(source.from_byte(part['at'])) + 1}")

        return self._buffer.send_streaming_request(command, payload, cancellation, report_progress)
