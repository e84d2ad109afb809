"""The result of a repair, a shortening or a test of one command."""

from dataclasses import dataclass, replace
from typing import Literal

from prover.repair.declaration import Declaration
from prover.text import TextEdit

type RepairStatus = Literal["repaired", "broken", "deprecated", "shortened", "unchanged", "refuted", "open"]


@dataclass(frozen=True)
class Repair:
    """The result for one command. Its offsets refer to the `text` that the `Repairer` was given."""

    #: Empty for an `example`, and for a command that declares nothing.
    declaration: str
    status: RepairStatus
    #: The offset and the message of Lean's first error or deprecation warning, or else the offset of the command.
    offset: int
    error: str
    #: The start of the next command. Text after it cannot affect the repair.
    command_end_offset: int
    edit: TextEdit | None = None
    #: What `edit` does, or why it is `None`.
    reason: str = ""
    #: The time for this declaration, excluding the imports and the preceding commands.
    seconds: float = 0

    @staticmethod
    def from_declaration(original: Declaration, status: RepairStatus, reason: str) -> Repair:
        offset, error = next(((error.span.start, error.text) for error in original.errors), (original.span.start, ""))
        return Repair(original.name, status, offset, error, original.span.end, reason=reason)

    def shift_offsets(self, delta: int) -> Repair:
        edit = self.edit and TextEdit(self.edit.start + delta, self.edit.end + delta, self.edit.text)
        return replace(self, offset=self.offset + delta, command_end_offset=self.command_end_offset + delta, edit=edit)
