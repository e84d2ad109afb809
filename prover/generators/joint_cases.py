"""`a b c : Level ⊢ a ≤ b → b ≤ c → a ≤ c` gets `cases a <;> cases b <;> cases c <;> simp_all`: all splits at once."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

from prover.cancellation import CancellationToken
from prover.generators.context import GoalContext
from prover.generators.definitions import get_unfoldable
from prover.generators.shapes import NUMBER_TYPES
from prover.lean.messages import Hypothesis
from prover.proof.action import Action, DeferredExpansion, Proposal

_MAX_CASE_COUNT = 128


def generate_actions(context: GoalContext) -> Iterator[Proposal]:
    variables = [
        variable
        for variable in context.facts.mentioned_variables
        if len(variable.constructors or ()) > 1
        and not (variable.is_recursive or variable.has_value or variable.unfolded_head in NUMBER_TYPES)
    ]
    case_count = math.prod(len(variable.constructors or ()) for variable in variables)
    is_repeated = any(action.rule.startswith("joint_cases.") for action in context.history)
    is_relevant = any(variable.is_in_target for variable in variables) or context.facts.target.head == "False"
    if len(variables) > 1 and case_count <= _MAX_CASE_COUNT and is_relevant and not is_repeated:
        features = {"prior_case_count": context.count_steps("cases")}
        yield DeferredExpansion("joint_cases.expand", partial(_split_all, context, variables, case_count), features)


def _split_all(
    context: GoalContext, variables: Sequence[Hypothesis], case_count: int, cancellation: CancellationToken
) -> Iterator[Action]:
    splits = " <;> cases ".join(variable.name for variable in variables)
    features = {"split_case_count": case_count}
    for tactic in ("decide", "rfl"):
        yield Action("joint_cases.evaluate", "cases", splits, suffix=f"<;> {tactic}", features=features)
    methods = context.search.filter_lemmas("simp", context.facts.own_methods, cancellation)
    # `simp` removes `Id.run` only around `pure`, and a `do` block may return a value directly.
    runners = ["Id.run"] * ("Id" in context.facts.monads)
    for rank, lemmas in enumerate(
        (get_unfoldable(context, cancellation), [*runners, *methods, *get_unfoldable(context, cancellation, 1)])
    ):
        yield Action(
            "joint_cases.simp_all", "cases", f"{splits} <;> simp_all", lemmas=lemmas, features=features | {"rank": rank}
        )
