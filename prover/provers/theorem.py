"""A statement to prove."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import dropwhile
from pathlib import Path
from typing import Any, NamedTuple

from prover.lean.model_queries import GoalSource
from prover.pantograph.goals import Goal, Variable


class Pos(NamedTuple):
    """A position in a file. As in LeanDojo, both numbers start at 1."""

    line_nb: int
    column_nb: int


@dataclass(frozen=True)
class Theorem:
    """It has the fields of LeanDojo-v2's, in that order. `Theorem(name, statement)` is also accepted."""

    full_name: str
    file_path: Path | str | None = field(default=None, compare=False)
    #: In a hole, both are the position of the `sorry`.
    start: Pos | None = field(default=None, compare=False)
    end: Pos | None = field(default=None, compare=False)
    url: str = ""
    commit: str = ""
    #: The text `theorem … := by`.
    theorem_statement: str = ""
    traced_tactics: Sequence[Any] = field(default=(), compare=False)
    difficulty_rating: float | None = None

    def __post_init__(self) -> None:
        if isinstance(text := self.file_path, str):
            is_path = text.endswith(".lean") or bool(self.theorem_statement or self.start)
            object.__setattr__(self, "file_path", Path(text) if is_path else None)
            object.__setattr__(self, "theorem_statement", self.theorem_statement if is_path else text)

    def __str__(self) -> str:
        return self.theorem_statement or self.full_name

    @staticmethod
    def from_goal(name: str, goal: Goal, source: GoalSource | None = None) -> Theorem:
        statement = render_theorem(name, [(str(v), v.v is not None) for v in goal.variables], goal.target)
        position = Pos(source.line, source.column + 1) if source else None
        return Theorem(name, source.path if source else None, position, position, theorem_statement=statement)


def render_theorem(name: str, hypotheses: Sequence[tuple[str, bool]], target: str) -> str:
    """Each hypothesis is its text and whether it has a value.

    A binder cannot have a value: `(k : Nat := 3)` is an optional argument. So the first hypothesis that has one, and
    all after it, go into the type.
    """
    count = next((index for index, (_, has_value) in enumerate(hypotheses) if has_value), len(hypotheses))
    binders = "".join(f" ({text})" for text, _ in hypotheses[:count])
    prefix = "".join(f"let {text}; " if has_value else f"∀ ({text}), " for text, has_value in hypotheses[count:])
    return f"theorem {name}{binders} : {prefix}{target} := by"


def get_proof_variants(proof: str, variables: Sequence[Variable]) -> list[str]:
    """The scripts to try in a hole for a `proof` of `render_theorem`, whose type binds some of the `variables`."""
    names = [variable.name for variable in dropwhile(lambda variable: variable.v is None, variables) if variable.name]
    return [proof, f"revert {' '.join(names)}\n{proof}"] if names else [proof]
