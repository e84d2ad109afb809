"""`⊢ ∑ i ∈ range n, f i = g n` gets `induction n`: sums, products, powers and recurrences, by induction."""

from collections.abc import Iterator
from functools import partial

from prover.cancellation import CancellationToken
from prover.generators.blocks import format_location
from prover.generators.context import GoalContext
from prover.generators.induction import get_history_features
from prover.generators.shapes import (
    BIG_OPERATORS,
    INEQUALITIES,
    MODULAR,
    follows_computed_step,
    is_arithmetic_goal,
    mentions_any,
)
from prover.lean.messages import TypeInfo
from prover.proof.action import Action, DeferredExpansion, Proposal

#: For each kind of range, the ending of the name of the lemma that splits off its last term.
_LAST_TERM_LEMMAS = {"Finset.range": "range_succ", "Finset.Icc": "Icc_succ_top", "Finset.Ico": "Ico_succ_top"}
_RECURSIVE_OPERATIONS = BIG_OPERATORS | {"HPow.hPow", "Nat.factorial"}


def generate_actions(context: GoalContext) -> Iterator[Proposal]:
    if "linarith" in context.keywords or mentions_any(context.facts.target, BIG_OPERATORS):
        yield from _generate_inductions(context)
        yield from _split_ranges(context)
        if "HPow.hPow" in context.facts.target.constants and context.count_steps("induction"):
            features = {"prior_step_count": context.count_steps("rw")}
            yield Action("big_operators.last_factor", "rw", lemmas=["pow_succ"], features=features)
    if "linarith" in context.keywords:
        yield from _unfold_successors(context)
        yield from _expand_hypotheses(context)


def _generate_inductions(context: GoalContext) -> Iterator[Proposal]:
    facts = context.facts
    has_recurrence = any(h.head == "∀" and "Nat" in h.constants for h in facts.proofs)
    if not (has_recurrence or mentions_any(facts.target, _RECURSIVE_OPERATIONS)):
        return
    features = get_history_features(context) | {"is_without_sum": not mentions_any(facts.target, BIG_OPERATORS)}
    is_arithmetic = is_arithmetic_goal(context) and not context.count_steps("induction")
    if is_arithmetic and any(variable.head == "Nat" and variable.is_in_target for variable in facts.variables):
        yield DeferredExpansion("big_operators.expand_arguments", partial(_induct_on_arguments, context))
    for variable in facts.variables:
        if variable.head == "Nat" and variable.is_in_target and not variable.has_value and not is_arithmetic:
            yield Action("big_operators.induction", "induction", variable.name, features=features)
            for bound in facts.proofs:
                if bound.head in INEQUALITIES and bound.carrier_head == "Nat" and variable.name in bound.dependencies:
                    arguments = f"{variable.name}, {bound.name} using Nat.le_induction"
                    yield Action("big_operators.induction_from_bound", "induction", arguments, features=features)
        elif variable.head == "Finset" and variable.is_in_target:
            yield Action(
                "big_operators.finset_induction",
                "induction",
                f"{variable.name} using Finset.cons_induction",
                features=features,
            )


def _induct_on_arguments(context: GoalContext, cancellation: CancellationToken) -> Iterator[Action]:
    """On the variables of the target's exponents, factorials, ranges and sequences."""
    arithmetic = context.get_arithmetic(cancellation)
    sequences = {
        atom.head
        for relation in arithmetic.get_relations("universal")
        for atom in arithmetic.get_atoms(relation.body).values()
        if atom.operands and atom.head in context.goal.names
    }
    atoms = arithmetic.get_atoms(*(target.body for target in arithmetic.get_relations("target"))).values()
    arguments = [a.operands[-1] for a in atoms if a.operands and a.head in _RECURSIVE_OPERATIONS | sequences]
    variables = [a for a in arithmetic.get_atoms(*arguments).values() if a.is_variable and a.carrier.head == "Nat"]
    for rank, variable in enumerate(variables):
        bounds = [
            f"{variable.text}, {fact.proof} using Nat.le_induction"
            for fact in arithmetic.get_relations("fact")
            if fact.operator in "≤<" and arithmetic.get_atom(fact.right) == variable and "." not in fact.proof
        ]
        yield Action("big_operators.argument", "induction", [*bounds, variable.text][0], features={"subst_rank": rank})


def _unfold_successors(context: GoalContext) -> Iterator[Action]:
    """For an inductive step."""
    target = context.facts.target
    if [action.rule for action in context.history[-1:]] == ["big_operators.successor"]:
        bounds = [h for h in context.facts.proofs if h.head in INEQUALITIES and mentions_any(h, BIG_OPERATORS)]
        yield from context.select_available(Action("big_operators.bound", "grw", lemmas=[h.name]) for h in bounds[:1])
    if not any(action.keyword == "induction" for action in context.history[-1:]):
        return
    if "HPow.hPow" in target.constants and mentions_any(target, MODULAR):
        yield Action("big_operators.modular_step", "omega", preamble=["ring_nf at *"])
    lemmas = ["mul_add", "mul_one", "pow_add", "pow_one"] * ("HPow.hPow" in target.constants)
    lemmas += ["Nat.factorial_succ"] * ("Nat.factorial" in target.constants)
    if lemmas := lemmas + _get_last_term_lemmas(target):
        lemmas += ["Nat.cast_succ"] * ("Nat.cast" in target.constants)
        tactic = "simp (disch := omega) only" if target.constants & {"Finset.Icc", "Finset.Ico"} else "simp only"
        features = {"is_equation": target.head == "Eq"}
        yield Action("big_operators.successor", tactic, lemmas=lemmas, location="*", features=features)


def _expand_hypotheses(context: GoalContext) -> Iterator[Action]:
    sums = [h for h in context.facts.proofs if h.head != "∀" and mentions_any(h, BIG_OPERATORS)]
    lemmas = [lemma for hypothesis in sums for lemma in _get_last_term_lemmas(hypothesis)]
    if lemmas and not context.count_steps("induction", "norm_num"):
        location, features = (
            format_location([context.facts.target, *sums]),
            {"follows_step": follows_computed_step(context)},
        )
        yield Action("big_operators.expand_hypotheses", "norm_num", lemmas=lemmas, location=location, features=features)


def _get_last_term_lemmas(statement: TypeInfo) -> list[str]:
    operators, constants = sorted(BIG_OPERATORS & statement.constants), statement.constants
    lemmas = [f"{op}_{name}" for op in operators for kind, name in _LAST_TERM_LEMMAS.items() if kind in constants]
    return lemmas + [f"Fin.{op.partition('.')[2]}_univ_succ" for op in operators if "Fin" in constants]


def _split_ranges(context: GoalContext) -> Iterator[Action]:
    target = context.facts.target
    operators, lemmas = sorted(BIG_OPERATORS & target.constants), _get_last_term_lemmas(target)
    equations = [h.name for h in context.facts.proofs if h.head == "Eq" and mentions_any(h, BIG_OPERATORS)][:1]
    has_hypothesis = any(mentions_any(hypothesis, BIG_OPERATORS) for hypothesis in context.facts.proofs)
    for lemma in lemmas:
        features = {"prior_step_count": context.count_steps("rw"), "is_without_hypothesis": not has_hypothesis}
        yield Action("big_operators.last_term", "rw", lemmas=[lemma], features=features | {"rank": len(equations)})
        yield from [Action("big_operators.last_term", "rw", lemmas=[lemma, *equations], features=features)] * len(
            equations
        )
        for steps in (["ring"], ["field_simp", "ring"], ["grind"]) if equations else ():
            preamble = [
                f"rw [{lemma}{' (by omega)' * lemma.endswith('_top')}, {equations[0]}]",
                "push_cast",
                *steps[:-1],
            ]
            yield Action("big_operators.inductive_step", steps[-1], preamble=preamble, features=features)
    if lemmas:
        yield Action("big_operators.expand_range", "simp", lemmas=lemmas)
        yield from context.select_available([Action("big_operators.expand_range", "norm_num", lemmas=[*lemmas, "*"])])
    for operator in operators if target.head in ("LE.le", "GE.ge") else ():
        # A bound on each term bounds the whole, which `simp` then evaluates.
        for bound in [h for h in context.facts.proofs if h.head == "∀" and mentions_any(h, INEQUALITIES)][:2]:
            lemma = f"{operator}_le_{operator.partition('.')[2]}"
            for premise in ("", " (by simpa using hi)"):
                term = f"{lemma} fun i hi ↦ {bound.name} i{premise}"
                yield Action("big_operators.termwise_bound", "refine", f"({term}).trans ?_")
                yield Action("big_operators.termwise_bound", "refine", f"le_trans ?_ ({term})")
