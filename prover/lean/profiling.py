"""The requests that measure another version of a loaded command, and return the goals of its tactics."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from prover.cancellation import CancellationToken
from prover.lean.client import LeanClient
from prover.lean.hole import Hole
from prover.lean.inspection import Span
from prover.lean.messages import LiveGoal, Message, parse_message
from prover.text import SourceText


@dataclass(frozen=True, slots=True)
class StepProfile(Message):
    span: Span
    heartbeats: int
    goal_count_before: int
    goal_count_after: int
    #: The main goal before the step. Empty unless that is a proposition.
    goals: Sequence[LiveGoal]


@dataclass(frozen=True, slots=True)
class CommandProfile(Message):
    #: Of elaboration, the kernel and the linters, in the unit of Lean's `maxHeartbeats`.
    heartbeats: int
    has_errors: bool
    steps: Sequence[StepProfile]


class Profiler:
    def __init__(self, lean: LeanClient, hole: Hole, start: int) -> None:
        """`start` is the offset of the command that contains `hole`."""
        self._lean, self._version, self._start = lean, hole.version, start

    def profile_command(
        self, source: SourceText, cancellation: CancellationToken, steps: Iterable[Span] = ()
    ) -> CommandProfile:
        """`source` must equal the hole's up to `start`. Those of `steps` that do not run exactly once are omitted."""
        payload = {
            "version": self._version,
            "text": source.for_lean,
            "start": source.to_byte(self._start),
            "steps": [list(map(source.to_byte, step)) for step in steps],
        }
        return parse_message(CommandProfile, self._lean.send_request("profile.command", payload, cancellation), source)

    def release_profile(self, profile: CommandProfile) -> None:
        self._lean.release_goals((goal for step in profile.steps for goal in step.goals), includes_origins=True)
