"""`⊢ f (max a b) ∈ s` gets `rcases le_total a b with h | h`: cases on two variables, which `simp` never makes."""

from collections.abc import Iterator
from itertools import combinations

from prover.generators.context import GoalContext
from prover.generators.shapes import INTEGRAL_TYPES
from prover.proof.action import Action, Proposal

_MAX_PAIR_COUNT = 3
_MAX_SPLIT_COUNT = 2


def generate_actions(context: GoalContext) -> Iterator[Proposal]:
    split_count = sum(action.rule.startswith("comparisons.") for action in context.history)
    if split_count >= _MAX_SPLIT_COUNT:
        return
    variables = [v for v in reversed(context.facts.variables) if v.is_in_target and v.unfolded_head != "∀"]
    pairs = [(second, first) for first, second in combinations(variables, 2) if first.type_key == second.type_key]
    name = context.get_unused_name("h")
    for rank, (left, right) in enumerate(pairs[:_MAX_PAIR_COUNT]):
        features = {"soft_rank": rank, "is_repeated": split_count}
        yield Action("comparisons.equal", "by_cases", f"{name} : {left.name} = {right.name}", features=features)
        if context.has_mathlib or left.head in INTEGRAL_TYPES:
            lemma = "le_total" if context.has_mathlib else f"{left.head}.le_total"
            cases = f"{lemma} {left.name} {right.name} with {name} | {name}"
            yield Action("comparisons.total", "rcases", cases, features=features)
