"""The input of the learned scorer. No feature names a lemma or a definition, so the weights suit any project."""

import math

from prover.generators.context import GoalContext
from prover.generators.shapes import INEQUALITIES, INTEGRAL_TYPES, NUMBER_TYPES, has_arithmetic
from prover.lean.messages import TypeInfo
from prover.proof.action import Action, Proposal

_CONNECTIVES = {
    "Eq": "equation",
    "Iff": "equivalence",
    "And": "conjunction",
    "Or": "disjunction",
    "Exists": "existential",
    "∀": "universal",
    "Not": "negation",
    "Ne": "negation",
    "False": "false",
    "Membership.mem": "membership",
} | dict.fromkeys(INEQUALITIES, "inequality")
#: The tactics of a family do much the same work, so the failure of one says something about the others.
_FAMILIES = {
    keyword: family
    for family, keywords in {
        "simplify": ("simp", "simp_all", "simpa", "norm_num", "dsimp", "simp_rw"),
        "grind": ("grind",),
        "arithmetic": ("linarith", "nlinarith", "omega", "lia"),
        "rewrite": ("rw", "rwa", "unfold"),
        "exact": ("exact",),
        "backward": ("apply", "refine", "constructor"),
        "forward": ("have", "obtain"),
        "cases": ("cases", "rcases", "by_cases", "split", "fun_cases"),
        "induction": ("induction", "fun_induction"),
        "introduce": ("intro", "rintro", "ext", "funext"),
    }.items()
    for keyword in keywords
}
_TYPICAL_GOAL_SIZE, _TYPICAL_COST, _TYPICAL_PROBABILITY = 100, 50, 0.1


def get_family(proposal: Proposal) -> str:
    return _FAMILIES.get(proposal.keyword, "other") if isinstance(proposal, Action) else "expansion"


def describe_goal(context: GoalContext) -> dict[str, float]:
    facts, history, target = context.facts, context.history, context.facts.target
    proofs, carrier = facts.proofs, target.carrier_head
    definitions = [definition for definition in context.own_definitions if not definition.depth]
    counts = {
        "depth": len(history),
        "hypothesis_count": len(proofs),
        "variable_count": len(facts.variables),
        "recursive_variable_count": sum(v.is_recursive and v.is_in_target for v in facts.variables),
        "target_symbol_count": len(facts.target_symbols) / 10,
        "own_definition_count": len(definitions),
        "recursive_definition_count": sum(definition.is_recursive for definition in definitions),
        "branching_definition_count": sum(definition.has_branches for definition in definitions),
        "nested_definition_count": len(context.own_definitions) - len(definitions),
        "strengthening_count": sum(action.is_strengthening for action in history),
        "induction_hypothesis_count": sum(proof.name.startswith("ih") for proof in proofs),
    }
    flags = {
        "is_root": not history,
        "has_mathlib": context.has_mathlib,
        "is_closed": facts.is_closed,
        "has_metavariables": context.goal.has_metavariables,
        "has_arithmetic": has_arithmetic(facts),
        "is_integral": carrier in INTEGRAL_TYPES,
        "is_numeric": carrier in NUMBER_TYPES,
        "is_boolean": carrier == "Bool",
        "is_congruent": target.is_congruent,
        "is_inductive": target.constructors is not None,
        "has_branches": target.has_branches,
        "has_branching_hypothesis": any(proof.has_branches for proof in proofs),
        "has_substitution": any(proof.is_substitutable for proof in proofs),
        "is_in_lemma": any(action.lemma for action in history),
        f"target.{_get_connective(target)}": True,
        **{f"hypothesis.{_get_connective(proof)}": True for proof in proofs},
        **{f"within.{get_family(action)}": True for action in history},
        **{f"after.{get_family(action)}": True for action in history[-1:]},
    }
    features = {
        "size": math.log((context.goal.size + 1) / _TYPICAL_GOAL_SIZE),
        "growth": math.log((context.goal.size + 1) / (context.search.root.size + 1)),
        **{name: math.log1p(count) for name, count in counts.items() if count},
        **{name: 1.0 for name, is_set in flags.items() if is_set},
    }
    return {f"goal.{name}": value for name, value in features.items()}


def describe_proposal(proposal: Proposal, probability: float, cost: float, retry_count: int) -> dict[str, float]:
    """`probability` and `cost` are the hand-set values."""
    features = {name: math.log1p(value) for name, value in proposal.features.items() if value > 0}
    features["bias"] = features[get_rule_feature(proposal)] = features[f"family.{get_family(proposal)}"] = 1
    features["prior_probability"] = math.log(probability / _TYPICAL_PROBABILITY)
    features["prior_cost"] = math.log1p(cost) - math.log(_TYPICAL_COST)
    if retry_count:
        features["retry_count"] = retry_count
    if isinstance(proposal, Action) and proposal.lemmas:
        features["argument_count"] = math.log1p(len(proposal.lemmas))
    return features


def get_rule_feature(proposal: Proposal) -> str:
    return f"rule.{proposal.rule}"


def _get_connective(statement: TypeInfo) -> str:
    return _CONNECTIVES.get(statement.head, "other")
