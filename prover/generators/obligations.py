"""The tactics for a goal that an invariant leaves: it holds at the start, is preserved, and gives the postcondition."""

from collections.abc import Iterator
from functools import partial

from prover.cancellation import CancellationToken
from prover.generators.context import GoalContext
from prover.generators.definitions import get_unfoldable
from prover.generators.programs import get_own_modules, is_folded
from prover.generators.restatements import (
    BY_SUBLIST,
    SHALLOW_GRIND,
    STEP_LEMMAS,
    Rewrites,
    format_then_grind,
    has_mirrored_index,
    is_indexed,
    mentions_constant,
    select_grind_lemmas,
    select_rewrites,
    state_facts,
)
from prover.lean.program_queries import get_unfolded_statements
from prover.proof.action import Action, DeferredExpansion, Proposal

#: These state a function of a list with one more element.
_APPEND_REWRITES: Rewrites = {
    "List.Pairwise": ("List.pairwise_append",),
    "List.take": ("List.take_add_one",),
    "List.replicate": ("List.replicate_succ'",),
    "List.eraseDups": ("List.eraseDups_append", "List.eraseDups_cons", "List.removeAll"),
}
_NONLINEAR_OPERATORS = ("HMul.hMul", "HDiv.hDiv", "HMod.hMod", "HPow.hPow", "Dvd.dvd")
_UPDATE_LEMMAS = ("Array.getElem!_set!_self", "Array.getElem!_set!_ne", "Array.size_set!")


def close_obligation(context: GoalContext) -> Iterator[Proposal]:
    """A folded postcondition is left to the generator that unfolds it."""
    if not is_folded(context):
        yield Action("conjectures.omega", "omega")
        yield DeferredExpansion("conjectures.expand_obligation", partial(_close_with_facts, context))


def _close_with_facts(context: GoalContext, cancellation: CancellationToken) -> Iterator[Action]:
    """`grind`, with the facts that it does not derive by itself."""
    statements = get_unfolded_statements(context.lean, context.goal, get_own_modules(context), cancellation)
    definitions = context.search.filter_lemmas("simp", (n for s in statements for n in s.nonrecursive), cancellation)
    facts = state_facts(context, statements)
    hints = select_grind_lemmas(context, statements, cancellation) + select_rewrites(STEP_LEMMAS, statements[:1])
    unfoldable = get_unfoldable(context, cancellation, 1, "grind")
    then_grind = format_then_grind([*(name for name in unfoldable if name not in definitions), *hints])
    is_divisible = context.facts.target.head == "And" or "ForInStep" in context.facts.target.constants
    create = partial(Action, has_optional_lemmas=True, preamble=facts, features={"is_divisible": is_divisible})
    # With a consumed prefix, `simp_all` must first substitute the whole list.
    features = {"has_prefix": bool(facts)}
    # Sortedness has an instance for each pair of elements, which slows down a proof that does not need it.
    sorted_hypotheses = [s for s in statements[1:] if "List.Pairwise" in s.library]
    sorted_location = " ".join(s.location for s in sorted_hypotheses)
    is_plain = sorted_hypotheses and "List.Pairwise" not in statements[0].library
    preamble = [*facts, f"try clear {sorted_location}"] if is_plain else facts
    helpers = context.search.filter_lemmas("grind", definitions if statements[0].nonrecursive else (), cancellation)
    yield Action("conjectures.grind", "grind", lemmas=[*helpers, *hints], preamble=preamble, features=features)
    if has_mirrored_index(context.facts.proofs):
        if "Array.set!" in statements[0].library:
            yield create("conjectures.shallow_update", f"{SHALLOW_GRIND} only", lemmas=_UPDATE_LEMMAS)
        yield create("conjectures.shallow_grind", SHALLOW_GRIND, lemmas=hints, features=features)
    if unfoldable:
        yield create("conjectures.obligation_grind", "grind", lemmas=[*unfoldable, *hints])
    if sorted_hypotheses and is_indexed(statements):
        lemmas = [name for s in sorted_hypotheses for name in s.nonrecursive if name in definitions]
        lemmas.append("List.pairwise_iff_getElem")
        yield create(
            "conjectures.obligation_sorted",
            "simp",
            lemmas=lemmas,
            location=sorted_location,
            suffix=then_grind,
            features={**features, "is_divisible": is_divisible},
        )
    rewrites = select_rewrites(_APPEND_REWRITES, statements)
    yield create("conjectures.obligation_simp_grind", "simp_all", lemmas=[*definitions, *rewrites], suffix=then_grind)
    if mentions_constant(statements[:1], *_NONLINEAR_OPERATORS) and context.facts.target.head == "∀":
        # `grind` does not find by itself that the new index is the only case that the hypothesis leaves.
        yield create("conjectures.last_index", "simp only", lemmas=["Nat.lt_add_one_iff_lt_or_eq"], suffix=then_grind)
    if sorted_hypotheses and not (is_plain or statements[0].recursive):
        yield create(
            "conjectures.obligation_sublist", "simp_all", lemmas=rewrites, suffix=f"<;> {BY_SUBLIST} {then_grind}"
        )
    has_polynomial = mentions_constant(statements[:1], "HMul.hMul", "HPow.hPow")
    if (has_polynomial and "HSub.hSub" in statements[0].library) or any(s.recursive for s in statements):
        yield from split_variables(context, Action("", "grind", lemmas=[*unfoldable, *hints]))


def split_variables(context: GoalContext, grind: Action) -> Iterator[Action]:
    """A function with nested patterns, or with a test for 0, needs to see one more constructor."""
    candidates = [v for v in context.facts.variables if v.is_recursive and v.is_in_target and not v.has_value]
    candidates.sort(key=lambda variable: variable.is_recursion_argument)
    for rank, variable in enumerate(reversed(candidates[-2:])):
        # The equations of a function that tests for 0 would unfold it without end.
        is_tested = variable.head == "Nat" and not variable.is_recursion_argument
        features = {"rank": rank, "is_arithmetic_case": variable.head == "Nat"}
        suffix = "<;> grind" if is_tested else f"<;> {grind.text}"
        yield Action("conjectures.cases_grind", "cases", variable.name, suffix=suffix, features=features)
