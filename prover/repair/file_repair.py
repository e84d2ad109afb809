"""Repairs the commands of a file that have an error or a deprecated name."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from prover.errors import RequestError, ServerDied
from prover.lean.listing import Deprecation, ListedCommand
from prover.repair.declaration import Declaration
from prover.repair.deprecations import (
    find_rejection_reasons,
    force_replacements,
    has_deprecation_message,
    replace_deprecated_names,
    shift_use,
)
from prover.repair.edits import compute_edit
from prover.repair.error_repairer import RepairContext, repair_errors
from prover.repair.names import NameIndex
from prover.repair.reader import CommandReader
from prover.repair.refutation import FalseStatementError, StatementRefuter
from prover.repair.result import Repair, RepairStatus
from prover.repair.summary import summarize_edit
from prover.text import SourceText

#: The number of Lean crashes after which the repair of a declaration is abandoned.
_MAX_CRASHES = 2
_OUTSIDE_PROOF, _NOT_REPRODUCIBLE = "the error is not in a proof", "the error is not reproducible"


@dataclass(frozen=True)
class _Deprecations:
    commands: Sequence[ListedCommand]
    #: By deprecated name, why it is not replaced.
    rejection_reasons: Mapping[str, str]


def repair_commands(reader: CommandReader, source: SourceText, offset: int | None) -> Iterator[Repair]:
    """Each command with an error or a deprecated name, or the one at `offset`. Earlier edits apply to each."""
    return _FileRepair(reader, source, offset).repair_commands()


def refute_statement(reader: CommandReader, source: SourceText, offset: int | None) -> Iterator[Repair]:
    """Tests the statement of the command at `offset`, if its proof has an error."""
    if scope := reader.scan_command(source, offset or 0)[1]:
        start_time = time.monotonic()
        original, _ = reader.read_declaration(source, scope.start)
        status: RepairStatus = "broken"
        if not (reason := _get_rejection_reason(original)):
            try:
                StatementRefuter(original, reader.holes, 0).test_statement(reader.cancellation)
                status, reason = "open", "no counterexample was found"
            except FalseStatementError as refutation:
                status, reason = "refuted", str(refutation)
        yield replace(Repair.from_declaration(original, status, reason), seconds=time.monotonic() - start_time)


class _FileRepair:
    def __init__(self, reader: CommandReader, source: SourceText, offset: int | None) -> None:
        self._reader, self._cancellation, self._offset = reader, reader.cancellation, offset
        #: `_source` has the edits so far.
        self._initial_source = self._source = source

    def repair_commands(self) -> Iterator[Repair]:
        start = self._offset or 0
        while True:
            source, delta = self._source, self._delta
            # The list costs a pass over the text above, which most repairs of one command do not need.
            end = self._offset if self._offset is not None else self._find_deprecated_start(start)
            scope = self._reader.open_inspector(source).find_failing_command(
                source, start, len(source.text) if end is None else end, self._cancellation
            )
            if (command_start := scope.start if scope else self._find_deprecated_start(start)) is None:
                return
            repair, declaration = self._repair_command(command_start)
            yield repair.shift_offsets(-delta)
            if self._offset is not None or declaration.span.end >= len(declaration.source.text):
                return
            self._source, start = declaration.source, declaration.span.end

    @property
    def _delta(self) -> int:
        """Maps an offset below the edits so far from `_initial_source` to `_source`."""
        return len(self._source.text) - len(self._initial_source.text)

    @cached_property
    def _deprecations(self) -> _Deprecations:
        source = self._initial_source
        inspector = self._reader.open_inspector(source)
        try:
            commands = inspector.list_commands(source, self._offset, self._cancellation, finds_deprecations=True)
        except RequestError:
            # The feature does not compile with this toolchain. Errors can still be repaired.
            commands = []
        uses = [use for command in commands for use in command.deprecations]
        rejection_reasons = find_rejection_reasons(inspector, source, uses, self._cancellation)
        return _Deprecations([command for command in commands if command.deprecations], rejection_reasons)

    def _find_deprecated_start(self, offset: int) -> int | None:
        spans = (command.span for command in self._deprecations.commands)
        return next((span.start + self._delta for span in spans if span.end + self._delta > offset), None)

    def _repair_command(self, start: int) -> tuple[Repair, Declaration]:
        """Also returns the declaration with `Repair.edit` applied."""
        reader, source, delta = self._reader, self._source, self._delta
        original, seconds = reader.read_declaration(source, start)
        reader.on_declaration(original)
        repaired, elaboration_seconds = original, seconds
        uses, remaining, rejection_reasons = list[Deprecation](), list[Deprecation](), dict[str, str]()
        if has_deprecation_message(original):
            listed, rejection_reasons = self._deprecations.commands, dict(self._deprecations.rejection_reasons)
            uses = [shift_use(use, delta) for c in listed if c.span.start + delta == start for use in c.deprecations]
            inspector, _ = reader.scan_command(source, start)
            reader.on_activity(f"Repairing {original.name or 'the proof'}")
            replaceable, start_time = [use for use in uses if use.name not in rejection_reasons], time.monotonic()
            repaired, remaining = replace_deprecated_names(inspector, original, replaceable, self._cancellation)
            seconds += time.monotonic() - start_time
        # A replacement with another signature causes an error, which may have a repair.
        forced, reason = force_replacements(repaired, remaining), ""
        if forced != repaired.source:
            broken, _ = reader.read_declaration(forced, start)
            result, reason, repair_seconds = self._repair_errors(broken, elaboration_seconds)
            seconds += repair_seconds
            if not reason:
                repaired, remaining = result, [use for use in remaining if not repaired.is_in_proof(use.span)]
        if repaired.errors:
            repaired, reason, repair_seconds = self._repair_errors(repaired, elaboration_seconds)
            seconds += repair_seconds
        rejection_reasons |= {use.name: f"`{use.replacement}` does not compile here" for use in remaining}
        kept = [use for use in uses if use.name in rejection_reasons and has_deprecation_message(repaired)]
        notes = list(dict.fromkeys(f"`{use.name}` is deprecated, but {rejection_reasons[use.name]}" for use in kept))
        if repaired.errors:
            repair, repaired = Repair.from_declaration(original, "broken", reason), original
        elif repaired.source != source:
            edit = compute_edit(source.text, repaired.source.text)
            summary = "; ".join([summarize_edit(source.text, edit), *notes])
            repair = replace(Repair.from_declaration(original, "repaired", summary), edit=edit)
        elif uses:
            repair = Repair.from_declaration(original, "deprecated", "; ".join(notes))
        else:
            repair = Repair.from_declaration(original, "broken", _NOT_REPRODUCIBLE)
        offset = uses[0].span.start if uses and not original.errors else repair.offset
        return replace(repair, offset=offset, seconds=seconds), repaired

    def _repair_errors(self, original: Declaration, elaboration_seconds: float) -> tuple[Declaration, str, float]:
        """The last version of `original`, why it still has an error if it does, and the seconds that this took."""
        repaired, reason, seconds = original, _get_rejection_reason(original), 0.0
        for _ in range(0 if reason else _MAX_CRASHES):
            if not (context := self._create_context(original, elaboration_seconds)):
                return original, _NOT_REPRODUCIBLE, seconds
            self._reader.on_activity(f"Repairing {original.name or 'the proof'}")
            start_time = time.monotonic()
            try:
                repaired = repair_errors(context, self._cancellation)
                reason = _get_failure_reason(original, repaired)
                break
            except FalseStatementError as refutation:
                reason = str(refutation)
                break
            except ServerDied as crash:
                reason = str(crash)
            finally:
                seconds += time.monotonic() - start_time
        return repaired, reason, seconds

    def _create_context(self, original: Declaration, elaboration_seconds: float) -> RepairContext | None:
        """Loads the preceding commands and the premise index, outside the timeout. A crash requires a new context."""
        reader, start = self._reader, original.span.start
        inspector, scope = reader.scan_command(original.source, start)
        if not scope:
            return None
        reader.load_text(original.source.text[:start] + "example : True := sorry")
        names = NameIndex(scope, original, reader.get_imports().index.names)
        refuter = StatementRefuter(original, reader.holes, elaboration_seconds)
        return RepairContext(inspector, reader.holes, names, refuter, original, elaboration_seconds)


def _get_rejection_reason(original: Declaration) -> str:
    """Why no repair is attempted, or an empty string."""
    if not original.errors:
        return _NOT_REPRODUCIBLE
    if not original.is_parsed:
        return "it does not parse"
    if not original.proofs or not all(
        original.is_in_proof(error.span) or error.span.start < original.proofs[0].start for error in original.errors
    ):
        return _OUTSIDE_PROOF
    return ""


def _get_failure_reason(original: Declaration, repaired: Declaration) -> str:
    if not repaired.errors:
        return ""
    error = repaired.errors[0]
    if not repaired.is_in_proof(error.span):
        return _OUTSIDE_PROOF
    return "no repair was found" + ("" if repaired is original else f" for a later error: {error.first_line}")
