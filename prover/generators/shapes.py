"""Tests of a statement's shape, which the generators for mathematics share."""

from prover.generators.context import GoalContext
from prover.lean.messages import GoalFacts, TypeInfo

INEQUALITIES = frozenset({"LE.le", "LT.lt", "GE.ge", "GT.gt"})
RELATIONS = INEQUALITIES | {"Eq", "Ne"}
UNSIGNED_TYPES = ("UInt8", "UInt16", "UInt32", "UInt64", "USize")
INTEGRAL_TYPES = ("Nat", "Int")
ADDITIVE = frozenset({"HAdd.hAdd", "HSub.hSub", "Neg.neg"})
DIVISIONS = frozenset({"HDiv.hDiv", "Inv.inv"})
MULTIPLICATIVE = DIVISIONS | {"HMul.hMul", "HPow.hPow"}
MODULAR = frozenset({"HMod.hMod", "Dvd.dvd"})
OPERATIONS = ADDITIVE | MULTIPLICATIVE
CASTS = frozenset({"Nat.cast", "Int.cast", "Rat.cast", "NNRat.cast", "NNReal.toReal", "Complex.ofReal"})
BIG_OPERATORS = frozenset({"Finset.sum", "Finset.prod"})
NUMBER_TYPES = (*INTEGRAL_TYPES, "Rat", "Real", "Complex", "NNReal")
#: The steps whose arguments Python computes, by the start of their rules.
_COMPUTED_RULES = (
    "big_operators.successor",
    "casts.to_integers",
    "divisors.",
    "enumeration.",
    "function_facts.inverses",
    "instantiation.vertex",
    "residues.cycle",
    "roots.",
    "sequences.",
    "sets.",
    "truncation.",
    "witnesses.numeral",
)


def mentions_any(statement: TypeInfo, constants: frozenset[str]) -> bool:
    return not constants.isdisjoint(statement.constants)


def is_numeric(statement: TypeInfo) -> bool:
    """Whether it relates numbers, or elements of another type with arithmetic operations."""
    return statement.carrier_head in NUMBER_TYPES or bool(
        statement.carrier_head and mentions_any(statement, OPERATIONS)
    )


def has_arithmetic(facts: GoalFacts) -> bool:
    return is_numeric(facts.target) or any(mentions_any(statement, OPERATIONS) for statement in facts.statements)


def is_arithmetic_goal(context: GoalContext) -> bool:
    """Whether Mathlib's tactics for arithmetic are likelier to prove it than its lemmas are."""
    return "linarith" in context.keywords and context.facts.target.carrier_head in NUMBER_TYPES


def follows_computed_step(context: GoalContext) -> bool:
    """Whether the last step has stated facts or cases that were chosen for this goal, and likely lead on."""
    return bool(context.history) and context.history[-1].rule.startswith(_COMPUTED_RULES)
