"""A `sorry`, and its goals."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from prover.lean.messages import LiveGoal
from prover.text import SourceText

SKIP = "lsp-prover: skip"
SKIP_FILE = "lsp-prover: skip-file"


@dataclass(frozen=True)
class Hole:
    source: SourceText
    start: int
    end: int
    #: `data` is not a proof; `unreached` has no goal, mostly because of an error before it.
    kind: Literal["tactic", "term", "data", "unreached"]
    goals: tuple[LiveGoal, ...]
    declaration: str | None
    #: Where the next command starts. Text after that cannot affect the hole.
    command_end_offset: int
    #: A hash of the declarations visible at the hole.
    environment_hash: str
    #: The ids of the buffer and of the load that found the hole.
    buffer_id: int
    version: int
    #: The first line of the first error in its command.
    error: str | None = None

    @cached_property
    def is_skipped(self) -> bool:
        return is_marked_skipped(self.source, self.start)

    @property
    def key(self) -> tuple[str | None, ...]:
        """Equal for the same hole in two versions of a file."""
        return (self.declaration, self.kind, *(goal.key for goal in self.goals))


def is_file_skipped(source: SourceText) -> bool:
    return SKIP_FILE in source.text and SKIP_FILE in source.comments.values()


def is_marked_skipped(source: SourceText, offset: int) -> bool:
    """Whether a comment on the line of `offset`, or alone on the line above, leaves a hole open on purpose."""
    line, comments = source.get_line_index(offset), source.comments
    return comments.get(line) == SKIP or (
        comments.get(line - 1) == SKIP and source.get_line(line - 1).lstrip().startswith("--")
    )
