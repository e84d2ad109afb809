"""`n : ℕ ⊢ n ^ 2 % 4 ≠ 3` gets a case for each residue of `n`, and `2 ^ n % 7` the cycle of its values."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

from prover.cancellation import CancellationToken
from prover.certificates.bounds import find_obstruction
from prover.certificates.expressions import evaluate_integer, format_argument, format_expression
from prover.generators.blocks import format_induction
from prover.generators.context import GoalContext
from prover.generators.shapes import INTEGRAL_TYPES, MODULAR, MULTIPLICATIVE, mentions_any
from prover.lean.arithmetic import Arithmetic, Atom, Expression, Relation
from prover.proof.action import Action, DeferredExpansion, Proposal

_MAX_MODULUS, _MAX_RESIDUE_COUNT, _MAX_CYCLE_LENGTH = 30, 64, 24


def generate_actions(context: GoalContext) -> Iterator[Proposal]:
    facts, rules = context.facts, {action.rule for action in context.history}
    if "ring_nf" not in context.keywords or not any(v.head in INTEGRAL_TYPES for v in facts.variables):
        return
    is_modular = any(mentions_any(statement, MODULAR) for statement in facts.statements)
    if rules.isdisjoint(("residues.residue_cases", "residues.cycle")) and any(
        mentions_any(s, MULTIPLICATIVE) for s in facts.statements
    ):
        if is_modular:
            yield DeferredExpansion("residues.expand_moduli", partial(_split_stated_moduli, context))
        if facts.target.head in ("False", "Ne"):
            yield DeferredExpansion("residues.expand_obstruction", partial(_split_obstruction, context))
    if is_modular and "residues.cycle" not in rules and any("HPow.hPow" in s.constants for s in facts.statements):
        yield DeferredExpansion("residues.expand_powers", partial(_state_cycles, context))
    for name in ("Nat.ModEq", "Int.ModEq"):
        if any(name in statement.constants for statement in facts.statements):
            yield Action("residues.unfold_congruence", "simp only", lemmas=[name], location="*")


def _get_moduli(arithmetic: Arithmetic, relation: Relation) -> Iterator[tuple[Expression, int]]:
    """Each dividend with its constant modulus."""
    indices = (index for side in (relation.left, relation.right) for index in arithmetic.get_atom_indices(side))
    pairs = [atom.operands for index in indices if (atom := arithmetic.atoms[index]).head == "HMod.hMod"]
    for dividend, modulus in pairs + [(relation.right, relation.left)] * (relation.operator == "∣"):
        if modulus.operator == "numeral" and modulus.value > 1:
            yield dividend, modulus.value


def _split_stated_moduli(context: GoalContext, cancellation: CancellationToken) -> Iterator[Action]:
    arithmetic = context.get_arithmetic(cancellation)
    #: For each variable, its modulus and its possible residues.
    known: dict[str, tuple[int, Sequence[int]]] = {}
    unknown: dict[int, dict[str, tuple[int, Sequence[int]]]] = defaultdict(dict)
    for relation in arithmetic.get_relations("target", "other", "fact"):
        for dividend, modulus in _get_moduli(arithmetic, relation):
            atoms = list(arithmetic.get_atoms(dividend).values())
            if any(atom.head == "HPow.hPow" for atom in atoms):
                continue
            names = [atom.text for atom in atoms if atom.is_variable and atom.carrier.is_integral]
            if len(atoms) == 1 and dividend.operator == "atom" and relation.role == "fact":
                if relation.operator == "∣" or (relation.operator == "=" and relation.right.operator == "numeral"):
                    known |= dict.fromkeys(names, (modulus, [relation.right.value * (relation.operator == "=")]))
            elif modulus <= _MAX_MODULUS:
                unknown[modulus] |= dict.fromkeys(names, (modulus, range(modulus)))
    for splits in filter(None, [known, *(splits | known for splits in unknown.values())]):
        yield from _split_residues(context, splits)


def _split_obstruction(context: GoalContext, cancellation: CancellationToken) -> Iterator[Action]:
    """An equation has no solution if it has none modulo some number."""
    arithmetic = context.get_arithmetic(cancellation)
    for relation in arithmetic.get_relations("target", "fact"):
        is_assumed = relation.operator == ("≠" if relation.role == "target" else "=")
        if is_assumed and (obstruction := find_obstruction(arithmetic, relation, _MAX_RESIDUE_COUNT)):
            modulus, names = obstruction
            yield from _split_residues(context, dict.fromkeys(names, (modulus, range(modulus))), is_planned=True)


def _split_residues(
    context: GoalContext, splits: dict[str, tuple[int, Sequence[int]]], *, is_planned: bool = False
) -> Iterator[Action]:
    patterns = [_create_pattern(name, context.get_unused_name(f"{name}'"), *split) for name, split in splits.items()]
    if splits and (count := math.prod(len(residues) for _, residues in splits.values())) <= _MAX_RESIDUE_COUNT:
        arguments, features = " <;> obtain ".join(patterns), {"case_count": 2 * count, "is_planned": is_planned}
        for suffix in ("<;> ring_nf at * <;> omega", "<;> grind"):
            yield Action("residues.residue_terminal", "obtain", arguments, suffix=suffix, features=features)
        yield Action("residues.residue_cases", "obtain", arguments, features={"alternative_count": count})


def _create_pattern(name: str, quotient: str, modulus: int, residues: Sequence[int]) -> str:
    cases = " ∨ ".join(f"{name} = {modulus} * {quotient}{f' + {residue}' * bool(residue)}" for residue in residues)
    return (
        f"⟨{quotient}, {' | '.join(['rfl'] * len(residues))}⟩ : ∃ {quotient}, {cases} := ⟨{name} / {modulus}, by omega⟩"
    )


def _state_cycles(context: GoalContext, cancellation: CancellationToken) -> Iterator[Action]:
    arithmetic, name = context.get_arithmetic(cancellation), context.get_unused_name("hcycle")
    powers = dict.fromkeys(
        (atom, modulus)
        for relation in arithmetic.get_relations("target", "other", "fact")
        for dividend, modulus in _get_moduli(arithmetic, relation)
        for atom in arithmetic.get_atoms(dividend).values()
        if atom.head == "HPow.hPow" and atom.carrier.is_integral
    )
    steps = []
    for atom, modulus in powers:
        if lemma := _format_cycle(arithmetic, atom, modulus):
            steps += [f"have {name} {lemma}", f"have := {name} {format_argument(arithmetic, atom.operands[1])}"]
    if steps:
        *preamble, last = steps
        yield Action("residues.cycle", "have", last.removeprefix("have "), preamble=preamble)


def _format_cycle(arithmetic: Arithmetic, power: Atom, modulus: int) -> str:
    """A lemma with the residue of `power` for each residue of its exponent. Empty if its cycle is too long."""
    if (base := evaluate_integer(arithmetic, power.operands[0])) is None:
        return ""
    values = [pow(base, exponent, modulus) for exponent in range(_MAX_CYCLE_LENGTH + 1)]
    if not (end := next((index for index, value in enumerate(values) if value in values[:index]), 0)):
        return ""
    start, head = values.index(values[end]), power.carrier.head
    period, text = end - start, format_expression(arithmetic, power.operands[0], 4)
    residue = f"{text if head == 'Nat' else f'({text} : ℤ)'} ^ k % {modulus}"
    cases = [f"k % {period} = {k % period} ∧ " * (period > 1) + f"{residue} = {values[k]}" for k in range(start, end)]
    product = "Nat.mul_mod" if head == "Nat" else "Int.mul_emod"
    step = f"simp [{head}.pow_succ, {'Nat.add_mod, ' * (period > 1)}{product}, ih]"
    step = f"rcases ih with {' | '.join(['ih'] * period)} <;> {step}" if period > 1 else step
    return format_induction("k", start, " ∨ ".join(cases), "decide", step)
