"""Text for the steps that carry a proof of their own."""

import textwrap
from collections.abc import Iterable

from prover.lean.messages import Hypothesis, TypeInfo


def format_block(opening: str, steps: Iterable[str]) -> str:
    return "\n".join([opening, *(textwrap.indent(step, "  ") for step in steps)])


def format_induction(variable: str, start: int, statement: str, base: str, step: str) -> str:
    """What follows a lemma's name, for a `statement` that holds from `start`. `step` may use `ih`."""
    binders, major, first, names = f"({variable} : ℕ)", variable, "zero", variable
    if start:
        binders += f" (h{variable} : {start} ≤ {variable})"
        major, first, names = f"{variable}, h{variable} using Nat.le_induction", "base", f"{variable} _"
    steps = [f"induction {major} with", f"| {first} => {base}", f"| succ {names} ih => {step}"]
    return format_block(f"{binders} : {statement} := by", steps)


def format_location(statements: Iterable[TypeInfo]) -> str:
    """For `at`. The `statements` are in the order of `GoalFacts.statements`."""
    return " ".join(s.name if isinstance(s, Hypothesis) else "⊢" for s in reversed(list(statements)))
