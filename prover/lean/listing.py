"""The request that lists a text's commands, with the deprecated names that each uses."""

from collections.abc import Sequence
from dataclasses import dataclass

from prover.cancellation import CancellationToken
from prover.lean.inspection import Inspector, Span
from prover.lean.messages import Message, parse_message
from prover.text import SourceText

#: For testing whether a deprecated declaration and its replacement are definitionally equal.
_MAX_COMPARISON_HEARTBEATS = 1000


@dataclass(frozen=True, slots=True)
class Deprecation(Message):
    """An identifier that refers to a deprecated declaration."""

    span: Span
    #: The declaration's qualified name.
    name: str
    #: The name that its attribute gives, if any: in the shortest form that resolves at `span`, and qualified.
    replacement: str | None
    qualified_replacement: str | None
    is_proof: bool
    #: Whether both declarations are proofs, or they are definitionally equal.
    is_interchangeable: bool


@dataclass(frozen=True, slots=True)
class ListedCommand(Message):
    #: It ends at the start of the next command.
    span: Span
    deprecations: Sequence[Deprecation]


class CommandLister(Inspector):
    def list_commands(
        self, source: SourceText, offset: int | None, cancellation: CancellationToken, *, finds_deprecations: bool
    ) -> list[ListedCommand]:
        """Every command, or the one that contains `offset`."""
        arguments = {
            "from": source.to_byte(offset or 0),
            "until": source.to_byte(len(source.text) if offset is None else offset),
            "findsDeprecations": finds_deprecations,
            "maxComparisonHeartbeats": _MAX_COMPARISON_HEARTBEATS,
        }
        reply = self._send_request("commands.list", source, arguments, cancellation)
        return parse_message(list[ListedCommand], reply["commands"], source)
