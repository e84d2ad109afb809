"""The commands of the Lean server that custom provers, models and tracing use."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from prover.cancellation import CancellationToken
from prover.errors import RequestError, TacticFailure
from prover.lean.client import MAX_EXPANSION_COUNT, LeanClient
from prover.lean.connection import Json
from prover.lean.messages import LiveGoal, Message, parse_message
from prover.lean.tactic_runner import TacticRunner
from prover.text import SourceText

_REQUEST_TIMEOUT_SECONDS = 5.0

#: Sends a command with its payload, and returns the reply. The `run` method of a Pantograph client has this type.
type RequestSender = Callable[[str, Json], Json]
#: A start and an end offset, in UTF-8 bytes.
type ByteSpan = tuple[int, int]


@dataclass(frozen=True, slots=True)
class OutlineBlock(Message):
    span: ByteSpan
    steps: Sequence[OutlineStep]


@dataclass(frozen=True, slots=True)
class OutlineStep(Message):
    span: ByteSpan
    #: Whether the tactic only selects a goal: `·`, `case` or `next`.
    is_focusing: bool
    #: The outermost nested blocks, each of which proves its own goal.
    branches: Sequence[OutlineBlock]


@dataclass(frozen=True, slots=True)
class TracedTactic(Message):
    declaration: str | None
    line: int
    column: int
    #: The goal before the tactic, in Pantograph's format.
    goal: Json
    tactic: str
    premises: list[str]


@dataclass(frozen=True, slots=True)
class GoalSource:
    path: Path
    line: int
    #: Zero-based, in code points.
    column: int
    #: The `import` and `open` commands in effect, each followed by a blank line.
    header: str


def describe_source(send: RequestSender, state_id: int, offset: int = 0) -> GoalSource | None:
    """The file of a state, at the byte `offset`. Returns `None` if the server lacks the command."""
    try:
        reply = send("goal.source", {"stateId": state_id, "offset": offset})
    except RequestError:
        return None
    if "error" in reply:
        return None
    imports = "\n".join(f"import {module}" for module in reply["imports"])
    opened = " ".join(["open", *reply["namespaces"]]) if reply["namespaces"] else ""
    header = "".join(f"{part}\n\n" for part in (imports, opened) if part)
    return GoalSource(Path(reply["fileName"]), reply["position"]["line"], reply["position"]["column"], header)


def create_hole_sender(runner: TacticRunner, cancellation: CancellationToken | None = None) -> RequestSender:
    """The sender records crashes, and raises `TacticFailure` for a tactic that `runner` does not allow."""

    def send(command: str, payload: Json) -> Json:
        tactic = payload.get("tactic") or payload.get("text", "")
        if not runner.allows_tactic(tactic):
            raise TacticFailure("The tactic is banned")
        with runner.record_crashes(lambda: tactic):
            return runner.lean.send_request(command, payload, cancellation, timeout_seconds=_REQUEST_TIMEOUT_SECONDS)

    return send


def validate_syntax(send: RequestSender, state_id: int, text: str, forbidden_words: Sequence[str]) -> str | None:
    """Returns the reason for rejecting `text`, or `None` if it is one tactic block that runs no code."""
    limits = {"forbiddenWords": forbidden_words, "maxExpansionCount": MAX_EXPANSION_COUNT}
    reply = send("text.validate", {"stateId": state_id, "text": text, **limits})
    if reply.get("accepted") is True:
        return None
    return str(reply.get("rejected") or f"Lean cannot validate it ({reply.get('desc')})")


def forbid_declaration(send: RequestSender, state_id: int, name: str) -> bool:
    """Makes every tactic fail whose proof depends on `name`. Returns false if the server lacks the command."""
    return "error" not in send("goal.forbid", {"stateId": state_id, "name": name})


def get_outline(lean: LeanClient, goal: LiveGoal, proof: str, cancellation: CancellationToken) -> list[OutlineStep]:
    """The top-level tactics of `proof`, or none if it does not parse in the scope of `goal`."""
    reply = lean.call("text.outline", {"stateId": goal.state_id, "text": proof}, cancellation)
    return parse_message(list[OutlineStep], reply.get("steps", ()))


def trace_tactics(lean: LeanClient, source: SourceText, path: Path) -> tuple[list[TracedTactic], int]:
    """Returns the tactics of the complete proofs in the open buffer, and the number of commands with errors."""
    parts: list[Json] = []
    reply = lean.send_request("buffer.trace", {"text": source.for_lean, "fileName": str(path)}, on_part=parts.append)
    records = [record for part in parts for record in part["records"]]
    return parse_message(list[TracedTactic], records), reply["failedCommandCount"]
