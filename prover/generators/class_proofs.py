"""`[IsTrans α r] ⊢ r a c` gets `have ⟨h⟩ := ‹IsTrans α r›`: the fields of an instance become hypotheses.

Automation uses an instance only through the lemmas that require it, and those may be missing or too general to rank.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice

from prover.cancellation import CancellationToken
from prover.generators.context import GoalContext
from prover.generators.shapes import is_arithmetic_goal
from prover.proof.action import Action, DeferredExpansion, Proposal

_MAX_INSTANCE_COUNT = 4


def generate_actions(context: GoalContext) -> Iterator[Proposal]:
    if context.facts.has_class_proof:
        features = {"is_subgoal": bool(context.history), "is_arithmetic_goal": is_arithmetic_goal(context)}
        yield DeferredExpansion("class_proofs.expand", partial(_open_instances, context), features)


def _open_instances(context: GoalContext, cancellation: CancellationToken) -> Iterator[Action]:
    earlier_steps = "\n".join(action.text for action in context.history)
    proofs = context.lean.get_class_proofs(context.goal, cancellation)
    # The fields of `LawfulBEq` are simp lemmas already, and most goals about lists assume it.
    proofs = [proof for proof in proofs if not proof[0].startswith("LawfulBEq ")]
    proofs = [proof for proof in proofs if f"‹{proof[0]}›" not in earlier_steps][-_MAX_INSTANCE_COUNT:]
    if proofs:
        yield _create_have("class_proofs.all", context, proofs)
    for proof in proofs if len(proofs) > 1 else ():
        yield _create_have("class_proofs.one", context, [proof])


def _create_have(rule: str, context: GoalContext, proofs: Sequence[tuple[str, int]]) -> Action:
    names = context.iterate_unused_names("h")
    *others, last = (f"⟨{', '.join(islice(names, field_count))}⟩ := ‹{text}›" for text, field_count in proofs)
    return Action(rule, "have", last, preamble=[f"have {other}" for other in others])
