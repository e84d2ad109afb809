"""`x : UInt32, h : x < 1000 ⊢ x >>> 3 < 125` gets `simp_all [UInt32.lt_iff_toNat_lt, …]`: as numbers, or bit by bit."""

from collections.abc import Iterator

from prover.generators.context import GoalContext
from prover.generators.shapes import UNSIGNED_TYPES
from prover.proof.action import Action, Proposal

_BITWISE_OPERATIONS = frozenset(
    {"HAnd.hAnd", "HOr.hOr", "HXor.hXor", "HShiftLeft.hShiftLeft", "HShiftRight.hShiftRight", "Complement.complement"}
)
_SHIFTS_AS_ARITHMETIC = ("Nat.shiftRight_eq_div_pow", "Nat.shiftLeft_eq")
_EACH_BIT = ("BitVec.eq_of_getLsbD_eq_iff", "Nat.forall_lt_succ_right")


def generate_actions(context: GoalContext) -> Iterator[Proposal]:
    facts = context.facts
    constants = frozenset[str]().union(*(statement.constants for statement in facts.statements))
    types = [name for name in UNSIGNED_TYPES if name in constants]
    is_bitwise = not _BITWISE_OPERATIONS.isdisjoint(constants)
    if types and not any(action.rule == "machine_integers.to_nat" for action in context.history):
        relations = (
            lemma for t in types for lemma in (f"← {t}.toNat_inj", f"{t}.le_iff_toNat_le", f"{t}.lt_iff_toNat_lt")
        )
        lemmas = [*relations, *_SHIFTS_AS_ARITHMETIC * is_bitwise]
        yield Action("machine_integers.to_nat", "simp_all", lemmas=lemmas, has_optional_lemmas=True)
    if "HAnd.hAnd" in constants and facts.target.carrier_head == "Nat":
        yield Action("machine_integers.mask_bound", "grind", lemmas=["Nat.and_le_left", "Nat.and_le_right"])
    carrier = facts.target.carrier_head
    if is_bitwise and facts.target.head == "Eq" and carrier in (*types, "BitVec"):
        lemmas = [*[f"← {carrier}.toBitVec_inj"] * (carrier in types), *_EACH_BIT]
        yield Action("machine_integers.each_bit", "simp", lemmas=lemmas)
    variables = [variable for variable in facts.variables if variable.is_in_target]
    if [variable.head for variable in variables] == ["UInt8"]:
        yield Action("machine_integers.each_byte", "cases", variables[0].name, suffix="<;> decide +revert +kernel")
    elif variables and all(variable.head in ("BitVec", "Fin", "Bool") for variable in variables):
        yield Action("machine_integers.each_value", "decide +revert +kernel")
