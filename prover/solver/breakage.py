"""Whether edits that compile in place break a command further down in the file."""

from collections.abc import Sequence
from dataclasses import replace

from prover.cancellation import CancellationToken
from prover.errors import Interrupted
from prover.lean.buffer import Breakage, Buffer
from prover.lean.hole import Hole
from prover.solver.suggestion import Suggestion
from prover.text import SourceText

#: With at most this many characters below the hole, the check precedes the suggestion. It always precedes an edit.
_EAGER_CHARACTERS = 4000
_EAGER_TIMEOUT_SECONDS = 2.0


def get_check_start(source: SourceText, suggestions: Sequence[Suggestion]) -> int | None:
    """The offset from which the file must be elaborated again, or `None` if no later command can notice the edits."""
    if any(suggestion.edit.start < source.last_observer_offset for suggestion in suggestions):
        # An observer also sees the deferred proofs above the edit.
        return 0
    return min((suggestion.edit.start for suggestion in suggestions if suggestion.affects_later_commands), default=None)


def find_breakage(
    buffer: Buffer, fills: Sequence[tuple[Hole, Suggestion]], cancellation: CancellationToken
) -> Breakage | None:
    start = get_check_start(fills[0][0].source, [suggestion for _, suggestion in fills])
    return (
        None
        if start is None
        else buffer.find_breakage([(hole, suggestion.edit) for hole, suggestion in fills], start, cancellation)
    )


def mark_breakage_if_quick(
    buffer: Buffer, hole: Hole, suggestion: Suggestion, cancellation: CancellationToken
) -> Suggestion:
    if not 0 < len(hole.source.text) - hole.command_end_offset <= _EAGER_CHARACTERS:
        return suggestion
    with cancellation.with_timeout(_EAGER_TIMEOUT_SECONDS) as limited:
        try:
            return replace(suggestion, breakage=find_breakage(buffer, [(hole, suggestion)], limited))
        except Interrupted:
            if cancellation.is_set():
                raise
            return suggestion
