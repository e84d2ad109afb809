"""Lean's messages and compilation units, with the names and fields of PyPantograph's."""

from dataclasses import dataclass
from enum import Enum
from typing import Any

Severity = Enum("Severity", ["INFORMATION", "WARNING", "ERROR"])


@dataclass(frozen=True)
class Position:
    line: int
    column: int


@dataclass(frozen=True)
class Message:
    data: str
    pos: Position
    pos_end: Position | None = None
    severity: Severity = Severity.ERROR
    kind: str | None = None

    @staticmethod
    def parse(payload: dict[str, Any]) -> Message:
        end = payload.get("endPos")
        return Message(
            payload["data"],
            Position(**payload["pos"]),
            Position(**end) if end else None,
            Severity[payload["severity"].upper()],
            None if payload["kind"] == "[anonymous]" else payload["kind"],
        )

    def __str__(self) -> str:
        return f"{self.pos.line}:{self.pos.column}: {self.severity.name.lower()}: {self.data}"


@dataclass(frozen=True)
class TacticInvocation:
    before: str
    after: str
    tactic: str
    used_constants: list[str]


@dataclass(frozen=True)
class CompilationUnit:
    """One command. `i_begin` and `i_end` are byte offsets."""

    i_begin: int
    i_end: int
    messages: list[Message]
    invocations: list[TacticInvocation] | None = None
    new_constants: list[str] | None = None

    @staticmethod
    def parse(payload: dict[str, Any]) -> CompilationUnit:
        begin, end = payload["boundary"]
        invocations = [
            TacticInvocation(step["goalBefore"], step["goalAfter"], step["tactic"], step["usedConstants"])
            for step in payload.get("invocations", [])
        ]
        messages = [Message.parse(message) for message in payload["messages"]]
        return CompilationUnit(begin, end, messages, invocations or None, payload.get("newConstants"))


@dataclass(frozen=True)
class CheckTrackResult:
    """Whether a solution `dst` fills the `sorry`s of a specification `src`, and changes nothing else."""

    src_messages: list[Message]
    dst_messages: list[Message]
    failure: str | None = None

    @property
    def hasSrcError(self) -> bool:
        return _has_error(self.src_messages)

    @property
    def hasDstError(self) -> bool:
        return _has_error(self.dst_messages)

    @property
    def succeeded(self) -> bool:
        return not (self.failure or self.hasSrcError or self.hasDstError)

    @property
    def feedback(self) -> list[str]:
        return [*map(str, self.dst_messages), *filter(None, [self.failure])]


def _has_error(messages: list[Message]) -> bool:
    return any(message.severity is Severity.ERROR for message in messages)
