"""The commands of the Lean server for moving lemmas above the declaration of a hole."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from prover.cancellation import CancellationToken
from prover.lean.buffer import Buffer
from prover.lean.hole import Hole
from prover.lean.messages import LiveGoal, Message, parse_message
from prover.text import TextEdit


@dataclass(frozen=True, slots=True)
class Binder(Message):
    name: str
    type: str
    kind: Literal["type", "instance", "value", "proof"]
    dependencies: Sequence[str]


def get_binders(buffer: Buffer, goal: LiveGoal, cancellation: CancellationToken) -> list[Binder]:
    """The hypotheses of `goal`."""
    reply = buffer.lean.send_request("goal.binders", {"stateId": goal.state_id}, cancellation)
    return parse_message(list[Binder], reply["binders"])


def get_command_start(buffer: Buffer, hole: Hole, cancellation: CancellationToken) -> int:
    request = {"version": hole.version, "offset": hole.source.to_byte(hole.start)}
    return hole.source.from_byte(buffer.lean.send_request("buffer.commandStart", request, cancellation)["start"])


def check_lemmas(
    buffer: Buffer, hole: Hole, insertion: TextEdit, fill: TextEdit, cancellation: CancellationToken
) -> str | None:
    """Why Lean rejects the declarations of `insertion` or the command that `fill` edits, or `None` if it does not."""
    result = buffer.check_edits([(hole, fill)], cancellation, insertion)
    if result.unproved_dependencies:
        return f"the proof depends on {', '.join(result.unproved_dependencies)}"
    return result.rejected or ("the proof has a warning" if result.warning_count else None)
