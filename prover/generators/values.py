"""`n : Nat ⊢ ∃ k, n ≤ k` gets `refine ⟨n, ?_⟩`: the goal's terms as witnesses, arguments and cases."""

from collections.abc import Iterator, Sequence
from functools import partial

from prover.cancellation import CancellationToken
from prover.generators.applications import apply_forward
from prover.generators.context import GoalContext
from prover.generators.induction import get_history_features
from prover.generators.shapes import DIVISIONS, MODULAR, mentions_any
from prover.lean.messages import TARGET, Application, Term
from prover.proof.action import Action, DeferredExpansion, Proposal


def generate_actions(context: GoalContext) -> Iterator[Proposal]:
    rule = "values.expand_existential" if context.facts.target.unfolded_head == "Exists" else "values.expand"
    yield DeferredExpansion(rule, partial(_use_terms, context))
    yield from _use_surjections(context)
    yield from _split_at_zero(context)


def get_witness_terms(context: GoalContext, cancellation: CancellationToken) -> list[Term]:
    """The goal's terms that have the type of the variable of its existential target."""
    return _select_witnesses(context, _list_terms(context, context.lean.get_terms(context.goal, cancellation).terms))


def _list_terms(context: GoalContext, compound: Sequence[Term]) -> list[Term]:
    variables = [Term(v.name, TARGET if v.is_in_target else "?", v.type_key, v.head) for v in context.facts.variables]
    return sorted([*reversed(variables), *compound], key=lambda term: term.location != TARGET)


def _select_witnesses(context: GoalContext, terms: Sequence[Term]) -> list[Term]:
    return [term for term in terms if term.type_key == context.facts.target.binder_type_key][:8]


def _use_terms(context: GoalContext, cancellation: CancellationToken) -> Iterator[Proposal]:
    facts, compound = context.facts, context.lean.get_terms(context.goal, cancellation).terms
    terms = _list_terms(context, compound)
    if facts.target.unfolded_head == "Exists":
        for rank, term in enumerate(_select_witnesses(context, terms)):
            yield Action("values.witness", "refine", f"⟨{term.text}, ?_⟩", features={"soft_rank": rank})
    for age, hypothesis in enumerate(h for h in facts.proofs if h.unfolded_head == "∀" and h.binder_type_key):
        arguments = [term.argument for term in terms if term.type_key == hypothesis.binder_type_key][:5]
        for rank, argument in enumerate(arguments or ["default"]):
            application = Application(f"{hypothesis.name} {argument}", component_count=hypothesis.body_component_count)
            yield from apply_forward("values", context, application, {"rank": rank, "instance_age": age})
    discriminants = [t for t in compound if t.type_head in ("Bool", "Option", "Ordering") and not t.is_constructor_app]
    for rank, term in enumerate(discriminants[:5]):
        yield Action(
            "values.cases", "cases", f"{context.get_unused_name('h')} : {term.text}", features={"soft_rank": rank}
        )
    recursive = {definition.name for definition in context.own_definitions if definition.is_recursive}
    calls = [term for term in compound if term.function in recursive]
    for term in calls:
        # Lean infers the call from the function's name only if there is exactly one.
        if sum(other.function == term.function for other in calls) > 1:
            yield Action("values.functional", "fun_induction", term.text, features=get_history_features(context))


def _use_surjections(context: GoalContext) -> Iterator[Action]:
    """`h : ∀ y, ∃ x, f x = y` replaces every variable of the type of `y` by a value of `f`."""
    for hypothesis in context.facts.proofs:
        if hypothesis.unfolded_head == "∀" and hypothesis.body_component_count == 2:
            variables = (v for v in context.facts.mentioned_variables if v.type_key == hypothesis.binder_type_key)
            if steps := [f"⟨{v.name}, rfl⟩ := {hypothesis.name} {v.name}" for v in variables]:
                yield Action("values.preimages", "obtain", steps[-1], preamble=[f"obtain {s}" for s in steps[:-1]])


def _split_at_zero(context: GoalContext) -> Iterator[Action]:
    """Most lemmas about a division require that its divisor is not 0."""
    if not mentions_any(context.facts.target, DIVISIONS | MODULAR) or context.count_steps("by_cases"):
        return
    variables = (v for v in reversed(context.facts.variables) if v.is_in_target and v.head != "∀")
    for rank, variable in enumerate(variables):
        statement = f"{context.get_unused_name('h')} : {variable.name} = 0"
        yield Action("values.zero", "by_cases", statement, features={"soft_rank": rank})
