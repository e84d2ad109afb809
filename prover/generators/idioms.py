"""`⊢ a + c ≤ b + c` gets `gcongr`: the general tactics of Mathlib and Aesop, each where the goal's shape suits it."""

from collections.abc import Iterator
from functools import partial

from prover.cancellation import CancellationToken
from prover.generators.context import GoalContext
from prover.generators.shapes import INEQUALITIES, NUMBER_TYPES, is_numeric
from prover.lean.messages import TARGET
from prover.proof.action import Action, DeferredExpansion, Proposal

_CONNECTIVES = frozenset({"And", "Or", "Iff", "Not"})
_ORDERS = INEQUALITIES | {"HasSubset.Subset", "Nat.ModEq", "Int.ModEq"}
_FUNCTION_PROPERTIES = ("Continuous", "Differentiable", "Measurable", "AEMeasurable", "ContDiff", "Analytic")
_FILTER_PROPERTIES = ("Filter.Eventually", "Filter.EventuallyEq", "Filter.EventuallyLE")
_EXTREMA = ("IsLeast", "IsGreatest", "IsLUB", "IsGLB")
_MAX_HYPOTHESIS_COUNT = 3


def generate_actions(context: GoalContext) -> Iterator[Proposal]:
    yield from context.select_available(_generate_for_target(context))
    yield from context.select_available(_generate_for_hypotheses(context))
    if context.facts.has_local_instance:
        yield DeferredExpansion("idioms.expand_instances", partial(_unfold_instances, context))


def _generate_for_target(context: GoalContext) -> Iterator[Action]:
    target, is_mathlib = context.facts.target, "by_contra!" in context.keywords
    yield Action("idioms.aesop", "aesop", features={"is_numeric": is_numeric(target)})
    if any(statement.constants & _CONNECTIVES for statement in context.facts.statements) and not is_numeric(target):
        yield Action("idioms.tauto", "tauto")
    if target.head in _ORDERS:
        yield Action("idioms.gcongr", "gcongr")
    if target.head in INEQUALITIES | {"Eq", "False"} and any(h.head in INEQUALITIES for h in context.facts.proofs):
        yield Action("idioms.order", "order", features={"is_numeric": is_numeric(target)})
    if target.head.rpartition(".")[2].startswith(_FUNCTION_PROPERTIES):
        yield Action("idioms.fun_prop", "fun_prop")
    if target.head in _FILTER_PROPERTIES:
        names = [h.name for h in reversed(context.facts.proofs) if h.head in _FILTER_PROPERTIES]
        yield Action("idioms.filter_upwards", "filter_upwards", lemmas=names)
    if target.head in _EXTREMA:
        yield Action("idioms.extremum", "refine", "⟨?_, fun x hx ↦ ?_⟩")
    if target.head == "ExistsUnique":
        yield Action("idioms.unique_existence", "refine", "existsUnique_of_exists_of_unique ?_ ?_")
    if target.has_branches:
        yield Action("idioms.split_ifs", "split_ifs", location="*" * any(h.has_branches for h in context.facts.proofs))
    if is_mathlib and target.head == "Eq" and target.carrier_head not in ("", "∀", "Bool", *NUMBER_TYPES):
        yield Action(
            "idioms.ext",
            "ext",
            features={"is_extensional": target.carrier_head in ("Set", "Finset") or context.facts.has_local_instance},
        )
    if is_mathlib and target.is_structure and target.head not in _CONNECTIVES:
        yield Action("idioms.infer_instance", "infer_instance")
    if target.head not in ("False", "∀", "Iff", "And") and not context.count_steps("by_contra", "contrapose"):
        yield Action("idioms.by_contradiction", "by_contra!", context.get_unused_name("h"))


def _generate_for_hypotheses(context: GoalContext) -> Iterator[Action]:
    target, proofs = context.facts.target, context.facts.proofs[:_MAX_HYPOTHESIS_COUNT]
    for rank, hypothesis in enumerate(proofs):
        features = {"rank": rank}
        if target.head != "False" and not context.count_steps("by_contra", "contrapose"):
            yield Action("idioms.contrapose", "contrapose!", hypothesis.name, features=features)
        if hypothesis.head == target.head != "∀" and not context.count_steps("convert"):
            yield Action("idioms.convert", "convert", f"{hypothesis.name} using 1", features=features)
        if hypothesis.head == "Not" and "by_contra!" in context.keywords:
            tactic = "push Not" if "push" in context.keywords else "push_neg"
            yield Action("idioms.push_negation", tactic, location=hypothesis.name, features=features)
    for variable in context.facts.variables:
        features = {
            "prior_induction_count": context.count_steps("induction"),
            "is_variable_outside_target": not variable.is_in_target,
        }
        if variable.unfolded_head == "Quot":
            yield Action(
                "idioms.quotient",
                "rcases",
                f"{variable.name} with ⟨{variable.name}⟩",
                features=features | {"follows_quotient": any(a.rule == "idioms.quotient" for a in context.history)},
            )
        elif variable.head == "Subtype":
            yield Action("idioms.subtype", "obtain", f"⟨_, _⟩ := {variable.name}", features=features)
        if variable.has_eliminator and variable.head != "Nat":
            yield Action("idioms.eliminator", "induction", variable.name, features=features)


def _unfold_instances(context: GoalContext, cancellation: CancellationToken) -> Iterator[Action]:
    for location, statement in context.lean.unfold_instances(context.goal, cancellation):
        if location != TARGET:
            yield Action("idioms.unfold_instances_at", "change", statement, location=location)
        else:
            yield Action("idioms.unfold_instances", "change", statement)
