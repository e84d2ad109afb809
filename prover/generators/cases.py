"""`h : p ∨ q ⊢ r` gets `cases h`: case analysis of a hypothesis or a variable."""

from collections.abc import Iterator, Mapping

from prover.generators.applications import create_obtain
from prover.generators.context import GoalContext
from prover.generators.induction import OPAQUE_PROPOSITIONS, get_history_features
from prover.generators.shapes import mentions_any
from prover.lean.messages import Hypothesis, is_core_module
from prover.proof.action import Action, Proposal

_NUMERIC_TYPES = ("Int", "String", "Char", "BitVec", "UInt8", "UInt16", "UInt32", "UInt64", "Float", "Rat")
#: These are defined by cases on an integer's sign.
_SIGNED_OPERATIONS = frozenset({"Int.cast", "Int.natAbs", "Int.toNat", "Int.sign", "HSMul.hSMul", "HPow.hPow"})
_OBTAIN_RULES = {"Exists": "cases.obtain_exists", "And": "cases.obtain_and"}
#: With more constructors than this, searching each case separately is too slow.
_MAX_SEPARATE_CASES = 8
_SPLIT_ALL = "(repeat' split at *)"


def generate_actions(context: GoalContext) -> Iterator[Proposal]:
    proofs = context.facts.proofs
    # Destructuring `∃` or `∧` is invertible, so one order is enough. A definition's lemmas may need it intact.
    compound = sorted((h for h in proofs if h.component_count > 1), key=lambda h: (h.head != "Exists", h.head != "And"))
    for rank, hypothesis in enumerate(compound[:3]):
        rule = _OBTAIN_RULES.get(hypothesis.head, "cases.obtain_definition")
        yield create_obtain(rule, hypothesis.name, hypothesis.component_count, {"obtain_rank": rank})
    for rank, hypothesis in enumerate(h for h in proofs if h.is_substitutable):
        yield Action("cases.subst", "subst", hypothesis.name, features={"subst_rank": rank})
    for age, hypothesis in enumerate(proofs):
        features = {"hypothesis_age": age}
        if hypothesis.has_branches:
            yield Action("cases.split_at", "split", location=hypothesis.name, features=features)
        yield from _split_proof(hypothesis, features)
        if hypothesis.unfolded_head != "∀":
            yield Action("cases.simp_at", "simp", location=hypothesis.name, features=features)
    if any(hypothesis.has_branches for hypothesis in proofs) and not context.count_steps(_SPLIT_ALL):
        features = {"follows_monad": any(action.rule.startswith("methods.monad") for action in context.history[-1:])}
        for tactic in ("grind", "simp_all"):
            yield Action(f"cases.split_all_{tactic}", _SPLIT_ALL, suffix=f"<;> {tactic}", features=features)
    for variable in context.facts.variables:
        if variable.head == "Int" and variable.is_in_target and mentions_any(context.facts.target, _SIGNED_OPERATIONS):
            name = variable.name
            yield Action("cases.sign", "obtain", f"⟨{name}, rfl | rfl⟩ := Int.eq_nat_or_neg {name}")
            yield Action("cases.integer", "cases", name)
        elif (
            variable.constructors is not None
            and not variable.has_value
            and variable.name not in context.opaque_variables
            and variable.unfolded_head not in _NUMERIC_TYPES
        ):
            yield from _split_variable(context, variable, len(variable.constructors))


def _split_proof(hypothesis: Hypothesis, features: Mapping[str, float]) -> Iterator[Action]:
    if hypothesis.is_constructor_app or hypothesis.unfolded_head == "Or":
        rule = "cases.disjunction"
    elif hypothesis.constructors is None or hypothesis.component_count > 1:
        return
    elif hypothesis.unfolded_head in OPAQUE_PROPOSITIONS:
        rule = "cases.opaque_proof"
    else:
        rule = "cases.core_proof" if is_core_module(hypothesis.module) else "cases.own_proof"
        features = {
            **features,
            "has_rigid_indices": hypothesis.has_rigid_indices,
            "constructor_count": len(hypothesis.constructors),
        }
    yield Action(rule, "cases", hypothesis.name, features=features)


def _split_variable(context: GoalContext, variable: Hypothesis, constructor_count: int) -> Iterator[Action]:
    if constructor_count == 1:
        is_own = variable.unfolded_head == "Prod" or not is_core_module(variable.module)
        rule = "cases.structure" if is_own else "cases.core_structure"
    elif variable.unfolded_head == "Nat":
        rule = "cases.natural"
    else:
        rule = "cases.recursive" if variable.is_recursive else "cases.enumeration"
    features = {
        "is_projected": variable.is_projected and context.has_mathlib,
        "is_recursion_argument": variable.is_recursion_argument,
        "is_variable_outside_target": not variable.is_in_target,
        "prior_case_count": context.count_steps("cases", "induction"),
        "is_covered_by_induction": variable.is_recursive and not any(get_history_features(context).values()),
    }
    yield Action(rule, "cases", variable.name, features=features)
    if function := variable.blocked_function:
        features = {"constructor_count": constructor_count}
        yield Action(
            "cases.blocking_simp_all", "cases", f"{variable.name} <;> simp_all [{function}]", features=features
        )
        if any(definition.name == function for definition in context.own_definitions):
            yield Action("cases.blocking", "cases", variable.name, features=features)
    if constructor_count > _MAX_SEPARATE_CASES and variable.is_in_target and not variable.is_recursive:
        # It fails at the first case that is not decidable, and needs no equation lemmas, which are slow to generate.
        yield Action("cases.exhaustive_decide", "cases", variable.name, suffix="<;> decide")
        for rank, tactic in enumerate(("rfl", "simp_all!")):
            yield Action(
                "cases.exhaustive",
                "cases",
                variable.name,
                suffix=f"<;> {tactic}",
                features={"goal_count": constructor_count, "rank": rank},
            )
