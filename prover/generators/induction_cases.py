"""The tactics for a case of an induction about a program."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from prover.cancellation import CancellationToken
from prover.generators.context import GoalContext
from prover.generators.definitions import get_unfoldable
from prover.generators.obligations import split_variables
from prover.generators.programs import get_own_modules
from prover.generators.restatements import STEP_LEMMAS, is_indexed, select_grind_lemmas, select_rewrites
from prover.lean.program_queries import get_unfolded_statements
from prover.proof.action import Action


def close_case(context: GoalContext, cancellation: CancellationToken) -> Iterator[Action]:
    statements = get_unfolded_statements(context.lean, context.goal, get_own_modules(context), cancellation)
    unguarded = {name for statement in statements for name in statement.unguarded}
    definitions = [name for name in get_unfoldable(context, cancellation) if name not in unguarded]
    yield Action("conjectures.simp_grind", "simp_all", lemmas=definitions, suffix="<;> grind", has_optional_lemmas=True)
    lemmas = get_unfoldable(context, cancellation, 0, "grind") + select_grind_lemmas(context, statements, cancellation)
    if is_indexed(statements[:1]) or "List.cons" not in context.facts.target.constants:
        lemmas += select_rewrites(STEP_LEMMAS, statements[:1])
    grind = Action("conjectures.grind_case", "grind", lemmas=lemmas)
    if is_indexed(statements[:1]) and "List.cons" in context.facts.target.constants:
        # Functional induction has already unfolded its function.
        inducted = {step.arguments.partition(" ")[0] for step in context.history if step.tactic == "fun_induction"}
        rewrites = [name for name in definitions if name not in inducted]
        rewrites += ["Nat.forall_lt_succ_left", "Nat.forall_lt_succ_left'"]
        create = partial(Action, "conjectures.first_index", lemmas=rewrites, has_optional_lemmas=True)
        yield create("simp_all", suffix="<;> grind")
        # `simp_all` may rewrite the bound with an equation between lengths before it splits off the first index.
        yield create("simp", suffix="<;> simp_all <;> grind", features={"rank": 1})
    if "Exists" in statements[0].library:
        # The witness for a case is 0, or the successor of that for the induction hypothesis.
        suffix = (
            f"<;> simp only [Nat.pow_succ] <;> {grind.text}"
            if "HPow.hPow" in statements[0].library
            else f"<;> {grind.text}"
        )
        yield Action("conjectures.successor_witness", "rw", lemmas=["← Nat.or_exists_add_one"], suffix=suffix)
    yield grind
    yield from split_variables(context, grind)


def close_unplanned_case(context: GoalContext, cancellation: CancellationToken) -> Iterator[Action]:
    """For a case of another generator's induction."""
    actions = close_case(context, cancellation)
    return (replace(action, features={**action.features, "is_unplanned": True}) for action in actions)
