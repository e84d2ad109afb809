"""In the arm `| x :: xs => sorry` of a theorem `t`, the goal gets `have ih := t xs`. Lean checks termination."""

from collections.abc import Iterator
from functools import partial

from prover.cancellation import CancellationToken
from prover.generators.applications import apply_backward
from prover.generators.context import GoalContext
from prover.generators.induction import is_within_induction
from prover.lean.messages import TARGET
from prover.proof.action import Action, DeferredExpansion, Proposal


def generate_actions(context: GoalContext) -> Iterator[Proposal]:
    steps = [action for action in context.history if not action.tactic.startswith("intro")]
    if all(action.rule == "recursion.call" for action in steps):
        yield DeferredExpansion("recursion.expand", partial(_generate_calls, context))
    has_hypothesis = is_within_induction(context) or any(action.rule.startswith("recursion.") for action in steps)
    if (steps or context.search.root.tag) and not has_hypothesis:
        yield DeferredExpansion("recursion.expand_matches", partial(_match_theorem, context, has_steps=bool(steps)))


def _generate_calls(context: GoalContext, cancellation: CancellationToken) -> Iterator[Proposal]:
    current = context.search.get_examples(cancellation).current
    if current and current.has_match:
        used = {action.arguments.partition(" := ")[2] for action in context.history}
        calls = [call for call in context.lean.get_recursive_calls(context.goal, cancellation) if call not in used]
        for rank, call in enumerate(calls):
            yield Action(
                "recursion.call", "have", f"{context.get_unused_name('ih')} := {call}", features={"rank": rank}
            )


def _match_theorem(context: GoalContext, cancellation: CancellationToken, *, has_steps: bool) -> Iterator[Action]:
    """Uses a recursive theorem like a lemma. An arm's own goal would match it with the arguments of the same call."""
    current = context.search.get_examples(cancellation).current
    if current and current.is_recursive and (has_steps or not current.has_match):
        for match in context.lean.match_own_theorems(context.goal, cancellation):
            yield from (apply_backward("recursion", application, {}) for application in match.backward)
            if match.is_equation and TARGET in match.rewrite_locations:
                yield Action("recursion.rw", "rw", lemmas=[match.name])
