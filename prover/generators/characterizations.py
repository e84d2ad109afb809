"""`⊢ StrictMono (f : WithBot α → β)` gets `simp only [StrictMono, WithBot.forall]`: statements in terms of elements.

A library's predicates are unfolded, and its lemmas `T.ext_iff`, `T.forall` and `T.exists` take apart the equations and
the quantifiers of a type `T`. Automation can then work without the lemmas about those predicates.
"""

from collections.abc import Iterator
from functools import partial

from prover.cancellation import CancellationToken
from prover.generators.context import GoalContext
from prover.generators.definitions import get_library_predicates
from prover.proof.action import Action, DeferredExpansion, Proposal

_LEMMA_NAMES = ("ext_iff", "forall", "exists")
#: An equation of one of these types is simpler than what its `ext_iff` lemma gives.
_OPAQUE_TYPES = frozenset({"Rat", "Real", "String", "Char", "Array", "Option"})


def generate_actions(context: GoalContext) -> Iterator[Proposal]:
    if not any(action.rule.startswith("characterizations.") for action in context.history):
        features = {"is_subgoal": bool(context.history)}
        yield DeferredExpansion("characterizations.expand", partial(_restate_goal, context), features)


def _restate_goal(context: GoalContext, cancellation: CancellationToken) -> Iterator[Action]:
    predicates = get_library_predicates(context, cancellation)
    restatements = {"predicates": predicates, "elements": predicates + _find_lemmas(context, cancellation)}
    location = "*" * bool(context.facts.proofs)
    for name, lemmas in restatements.items():
        create_action = partial(Action, lemmas=lemmas, has_optional_lemmas=True)
        if lemmas:
            yield create_action(f"characterizations.{name}", "simp only", location=location)
            yield create_action(f"characterizations.{name}_simp_all", "simp_all")


def _find_lemmas(context: GoalContext, cancellation: CancellationToken) -> list[str]:
    """One about a predicate, such as `Function.Surjective.forall`, is applied to the hypothesis that states it."""
    facts = context.facts
    heads = {hypothesis.head: hypothesis.name for hypothesis in facts.proofs}
    constants = {constant for statement in facts.statements for constant in statement.constants}
    types = sorted(constants - heads.keys() - _OPAQUE_TYPES)
    names = [f"{name}.{suffix}" for name in types for suffix in _LEMMA_NAMES]
    spellings = context.lean.get_spellings(context.goal, [*names, *(f"{head}.forall" for head in heads)], cancellation)
    lemmas = [spellings[name] for name in names if name in spellings]
    lemmas += [f"{name}.forall" for head, name in heads.items() if f"{head}.forall" in spellings]
    has_function_equation = any(statement.carrier_head == "∀" for statement in facts.statements)
    return lemmas + ["funext_iff"] * (has_function_equation or "Function.comp" in constants)
