"""`⊢ (⌊x⌋ : ℝ) < x + 1` gets `have := Int.floor_le x`: the facts that tie a function's value to its arguments."""

from collections.abc import Iterator
from functools import partial

from prover.cancellation import CancellationToken
from prover.certificates.expressions import format_argument, format_expression
from prover.generators.context import GoalContext
from prover.proof.action import Action, DeferredExpansion, Proposal

_TRIGONOMETRIC_FACTS = ("Real.sin_sq_add_cos_sq {0}",)
#: By function, with its arguments as fields. `{proof}` proves a side condition.
_FACTS = {
    "abs": ("abs_nonneg {0}", "le_abs_self {0}", "neg_abs_le {0}", "sq_abs {0}"),
    "Nat.gcd": ("Nat.gcd_dvd_left {0} {1}", "Nat.gcd_dvd_right {0} {1}"),
    "Nat.lcm": ("Nat.gcd_mul_lcm {0} {1}",),
    "Nat.factorial": ("Nat.factorial_pos {0}",),
    "Int.floor": ("Int.floor_le {0}", "Int.lt_floor_add_one {0}"),
    "Int.ceil": ("Int.le_ceil {0}", "Int.ceil_lt_add_one {0}"),
    "Real.sqrt": ("Real.sqrt_nonneg {0}", "@Real.sq_sqrt {0} {proof}"),
    "Real.exp": ("Real.exp_pos {0}", "Real.add_one_le_exp {0}"),
    "Real.sin": _TRIGONOMETRIC_FACTS,
    "Real.cos": _TRIGONOMETRIC_FACTS,
}
_MAX_FACT_COUNT, _MAX_DIVISOR_COUNT = 12, 3


def generate_actions(context: GoalContext) -> Iterator[Proposal]:
    if not context.has_mathlib or any(action.rule.startswith("function_facts.") for action in context.history):
        return
    if any(statement.constants & _FACTS.keys() for statement in context.facts.statements):
        yield DeferredExpansion("function_facts.expand", partial(_state_facts, context))
    if any(statement.constants & {"Equiv.invFun", "Equiv.symm"} for statement in context.facts.statements):
        yield DeferredExpansion("function_facts.expand_inverses", partial(_state_inverses, context))
    if any(hypothesis.head == "Nat.Coprime" for hypothesis in context.facts.proofs):
        yield DeferredExpansion("function_facts.expand_coprime", partial(_use_common_divisors, context))


def _state_facts(context: GoalContext, cancellation: CancellationToken) -> Iterator[Action]:
    arithmetic = context.get_arithmetic(cancellation)
    atoms = arithmetic.get_goal_atoms().values()
    for rank, proof in enumerate(("(by positivity)", "(by linarith)")):
        facts = dict.fromkeys(
            template.format(*(format_argument(arithmetic, e) for e in atom.operands), proof=proof)
            for atom in atoms
            for template in _FACTS.get(atom.head, ())
            if f"{{{len(atom.operands)}}}" not in template
        )
        if facts:
            *earlier, last = list(facts)[:_MAX_FACT_COUNT]
            preamble = [f"have := {fact}" for fact in earlier]
            yield Action("function_facts.have", "have", f":= {last}", preamble=preamble, features={"rank": rank})


def _state_inverses(context: GoalContext, cancellation: CancellationToken) -> Iterator[Action]:
    """Each value of the inverse of an `Equiv` solves an equation, in which the definition of the `Equiv` unfolds."""
    arithmetic, facts = context.get_arithmetic(cancellation), dict[str, None]()
    for atom in (atom for atom in arithmetic.get_goal_atoms().values() if len(atom.operands) == 2):
        function, argument = (format_argument(arithmetic, operand) for operand in atom.operands)
        if atom.head in ("Equiv.toFun", "Equiv.invFun"):
            facts[f"{function}.{'left' if atom.head == 'Equiv.toFun' else 'right'}_inv {argument}"] = None
        elif inverse := arithmetic.get_atom(atom.operands[0], "Equiv.symm"):
            facts[f"{format_argument(arithmetic, inverse.operands[0])}.apply_symm_apply {argument}"] = None
    if not facts:
        return
    stated = {context.get_unused_name(f"hinv{number}"): fact for number, fact in enumerate(facts, 1)}
    preamble = [f"have {name} := {fact}" for name, fact in stated.items()]
    yield Action("function_facts.inverses_grind", "grind", preamble=preamble)
    if definitions := [h.name for h in context.facts.proofs if h.head == "∀" and "Eq" in h.constants]:
        location = " ".join(name for name, fact in stated.items() if "left_inv" not in fact)
        yield Action("function_facts.inverses", "simp only", lemmas=definitions, location=location, preamble=preamble)


def _use_common_divisors(context: GoalContext, cancellation: CancellationToken) -> Iterator[Action]:
    arithmetic = context.get_arithmetic(cancellation)
    divisors = (
        format_expression(arithmetic, fact.left) for fact in arithmetic.get_relations("fact") if fact.operator == "∣"
    )
    for divisor in list(dict.fromkeys(divisors))[:_MAX_DIVISOR_COUNT]:
        proof = "(by omega)" if divisor.isdigit() else "(by simp [*])"
        for hypothesis in (hypothesis for hypothesis in context.facts.proofs if hypothesis.head == "Nat.Coprime"):
            term = f"(Nat.dvd_gcd {proof} {proof}).trans {hypothesis.name}.gcd_eq_one.dvd"
            yield Action("function_facts.common_divisor", "have", f": {divisor} ∣ 1 := {term}")
