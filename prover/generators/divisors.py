"""`h : x * y + x = 35` gets `have : x ∣ 35`, and then a case for each divisor."""

from collections.abc import Iterator
from functools import partial

from prover.cancellation import CancellationToken
from prover.certificates.expressions import evaluate_integer, format_argument, format_expression
from prover.generators.blocks import format_block
from prover.generators.context import GoalContext
from prover.generators.shapes import INTEGRAL_TYPES, MODULAR, follows_computed_step, mentions_any
from prover.lean.arithmetic import Arithmetic, Relation
from prover.proof.action import Action, DeferredExpansion, Proposal
lazy from prover.certificates.divisibility import find_divisors, find_gcd_multiple

_GCD_HEADS = ("Nat.gcd", "Nat.Coprime")
_TRIGGERS = MODULAR | {"HMul.hMul", "HPow.hPow", "Nat.lcm", *_GCD_HEADS}
_MAX_FACT_COUNT, _MAX_SPLIT_COUNT, _MAX_CASE_COUNT = 3, 3, 32
#: The kernel's recursion depth limits the range in which `decide` looks for divisors.
_MAX_MULTIPLE = 2500


def generate_actions(context: GoalContext) -> Iterator[Proposal]:
    facts, rules = context.facts, [action.rule for action in context.history]
    if "interval_cases" not in context.keywords or rules.count("divisors.cases") >= _MAX_SPLIT_COUNT:
        return
    if any(v.head in INTEGRAL_TYPES for v in facts.variables) and any(
        mentions_any(s, _TRIGGERS) for s in facts.statements
    ):
        features = {"follows_step": follows_computed_step(context)}
        has_divisors = rules.count("divisors.have") > rules.count("divisors.cases")
        yield DeferredExpansion("divisors.expand", partial(_expand, context, has_divisors), features)


def _expand(context: GoalContext, has_divisors: bool, cancellation: CancellationToken) -> Iterator[Action]:
    arithmetic = context.get_arithmetic(cancellation, has_formulas=True)
    facts = [fact for fact in arithmetic.get_relations("fact") if fact.carrier.is_integral]
    for rank, fact in enumerate(f for f in facts if f.operator == "∣" and arithmetic.get_atoms(f.left)):
        if not arithmetic.get_atom(fact.left, "HPow.hPow"):
            yield from _split_divisors(context, arithmetic, fact, rank)
        elif context.facts.target.head == "LE.le":
            name = context.get_unused_name("h")
            proof = f"absurd ((pow_dvd_pow _ {name}).trans {fact.proof}) (by decide +kernel)"
            yield Action("divisors.exponent", "exact", proof, preamble=[f"by_contra! {name}"])
    if has_divisors:
        return
    atoms = arithmetic.get_atoms(*(f.body for f in arithmetic.formulas)).values()
    divisors = [
        find_gcd_multiple(arithmetic, *a.operands) for a in atoms if a.head in _GCD_HEADS and len(a.operands) == 2
    ]
    divisors += [divisor for fact in facts for divisor in find_divisors(arithmetic, fact)]
    if statements := list(dict.fromkeys(f": {d.text} ∣ {d.multiple} := {d.proof}" for d in divisors if d)):
        *earlier, last = statements[:_MAX_FACT_COUNT]
        yield Action("divisors.have", "have", last, preamble=[f"have {statement}" for statement in earlier])


def _split_divisors(context: GoalContext, arithmetic: Arithmetic, fact: Relation, rank: int) -> Iterator[Action]:
    multiple = evaluate_integer(arithmetic, fact.right) or 0
    if not 0 < multiple <= _MAX_MULTIPLE or any(
        r.operator == "=" and r.left == fact.left for r in arithmetic.get_relations("fact")
    ):
        return
    divisors = [divisor for divisor in range(1, multiple + 1) if multiple % divisor == 0]
    text, name = format_expression(arithmetic, fact.left), context.get_unused_name("hd")
    lemma = f"{name} : ∀ d ≤ {multiple}, d ∣ {multiple} → d ∈ {divisors} := by decide +kernel"
    dvd, divisor, rewrites = fact.proof, "_", ["List.mem_cons", "List.not_mem_nil", "or_false"]
    if fact.carrier.has_subtraction:
        rewrites += ["Int.natAbs_eq_iff", "Nat.cast_one", "Nat.cast_ofNat", "or_assoc"]
        divisors = [sign * divisor for divisor in divisors for sign in (1, -1)]
        dvd, divisor = f"(Int.natAbs_dvd_natAbs.2 {dvd})", f"(Int.natAbs {format_argument(arithmetic, fact.left)})"
    steps = [f"have {lemma}", f"have := {name} {divisor} (Nat.le_of_dvd (by decide) {dvd}) {dvd}"]
    proof = format_block("by", [*steps, f"simpa only [{', '.join(rewrites)}] using this"])
    proof = f"Nat.dvd_one.1 {dvd}" if divisors == [1] else proof
    if len(divisors) > _MAX_CASE_COUNT:
        return
    is_variable = (atom := arithmetic.get_atom(fact.left)) and atom.is_variable
    pattern = " | ".join(["rfl" if is_variable else context.get_unused_name("h")] * len(divisors))
    statement = " ∨ ".join(f"{text} = {divisor}" for divisor in divisors)
    arguments = f"{pattern} : {statement} := {proof}"
    # `grind` does not relate the ring operations on natural numbers to those on their casts.
    preamble = ["zify at *"] * any(a.head == "Nat.cast" for a in arithmetic.get_atoms(fact.left).values())
    features = {"subst_rank": rank, "peer_count": len(divisors)}
    yield Action("divisors.cases", "obtain", arguments, preamble=preamble, features=features)
    preamble, features = [*preamble, f"obtain {arguments}"], {"subst_rank": rank, "case_count": 2 * len(divisors)}
    yield Action("divisors.grind", "all_goals", "grind", preamble=preamble, features=features)
