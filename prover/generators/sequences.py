"""`⊢ ∑ k ∈ range 500, (2 * k + 1 : ℝ) = …` gets `have (n) : ∑ k ∈ range n, … = n ^ 2`: closed forms, by induction."""

from collections.abc import Iterator
from functools import partial

from prover.cancellation import CancellationToken
from prover.certificates.bounds import find_values
from prover.certificates.expressions import evaluate_integer, format_argument, format_expression, parenthesize
from prover.generators.blocks import format_block, format_induction, format_location
from prover.generators.context import GoalContext
from prover.generators.shapes import BIG_OPERATORS, OPERATIONS, mentions_any
from prover.lean.arithmetic import Arithmetic, Formula, Summand
from prover.proof.action import Action, DeferredExpansion, Proposal
lazy from prover.certificates.sequences import Recurrence, fit_closed_form, solve_recurrence

#: Any value at which no subtraction is truncated.
_PROBE_VALUE = 100


def generate_actions(context: GoalContext) -> Iterator[Proposal]:
    facts = context.facts
    if "linarith" not in context.keywords or context.count_steps("induction"):
        return
    if any(action.rule.startswith("sequences.") for action in context.history):
        return
    has_recurrence = any(
        h.head == "∀" and {"Nat", "Eq"} <= h.constants and mentions_any(h, OPERATIONS) for h in facts.proofs
    )
    if has_recurrence or any(mentions_any(statement, BIG_OPERATORS) for statement in facts.statements):
        yield DeferredExpansion("sequences.expand", partial(_expand, context))


def _expand(context: GoalContext, cancellation: CancellationToken) -> Iterator[Action]:
    arithmetic = context.get_arithmetic(cancellation, has_formulas=True)
    for summand in arithmetic.summands:
        if summand.atom_index in arithmetic.get_goal_atoms():
            yield from _state_closed_form(context, arithmetic, summand)
    for formula in arithmetic.conjuncts:
        if found := _read_recurrence(context, arithmetic, formula):
            yield from _state_solution(context, arithmetic, *found)


def _state_closed_form(context: GoalContext, arithmetic: Arithmetic, summand: Summand) -> Iterator[Action]:
    atom, binder = arithmetic.atoms[summand.atom_index], arithmetic.atoms[summand.binder.value]
    indices = arithmetic.get_atom(atom.operands[0], "Finset.range", "Finset.Icc")
    if not indices or binder.carrier.head != "Nat":
        return
    is_range, n = indices.head == "Finset.range", context.get_unused_name("m" if binder.text == "n" else "n")
    first = 0 if is_range else evaluate_integer(arithmetic, indices.operands[0])
    if first is None or not (fraction := fit_closed_form(arithmetic, summand, first, is_range, n)):
        return
    numerator, denominator = fraction
    if "-" in numerator and not atom.carrier.has_subtraction:
        return
    body = format_expression(arithmetic, summand.body)
    symbol, limits = "∑" if atom.head == "Finset.sum" else "∏", n if is_range else f"{first} {n}"
    total = f"{symbol} {binder.text} ∈ {indices.head} {limits}, ({body} : {atom.carrier.text})"
    step = f"rw [{atom.head}_range_succ" if is_range else f"rw [{atom.head}_Icc_succ_top (by omega)"
    if denominator == "1":
        statement = f"{total} = {numerator}"
    elif atom.carrier.has_division:
        statement = f"{total} = {parenthesize(numerator)} / {parenthesize(denominator)}"
    else:
        statement = f"{parenthesize(denominator)} * {total} = {numerator}"
    # Linters reject a tactic that may have no goal, so each ending is an action of its own.
    is_fraction = atom.carrier.has_division and "/" in statement
    endings = [f", ih]; push_cast; field_simp{rest}" for rest in ("; ring", "")] if is_fraction else ["]; grind"]
    name, start = context.get_unused_name("hclosed"), first if first > 1 else 0
    instance = f"{name} := {name} {format_argument(arithmetic, indices.operands[-1])}{' (by omega)' * bool(start)}"
    for ending in endings:
        lemma = f"have {name} {format_induction(n, start, statement, 'norm_num', step + ending)}"
        if statement.startswith(total):
            preamble = [lemma, f"replace {instance}"]
            yield Action("sequences.closed_form", "simp only", lemmas=[name], location="*", preamble=preamble)
        else:
            yield Action("sequences.closed_form", "replace", instance, preamble=[lemma])


def _read_recurrence(context: GoalContext, arithmetic: Arithmetic, formula: Formula) -> tuple[Recurrence, str] | None:
    """Also returns a template of its proof, with a field for its variable."""
    if not (parts := formula.split_universal()):
        return None
    variable, premises, equation = parts
    if equation.operator != "=" or arithmetic.atoms[variable.value].carrier.head != "Nat":
        return None
    shifts, names = {}, set()
    for node in equation.iterate_nodes():
        if (atom := arithmetic.get_atom(node, *context.goal.names)) and len(atom.operands) == 1:
            low, high = (
                evaluate_integer(arithmetic, atom.operands[0], {variable.value: _PROBE_VALUE + i}) for i in (0, 1)
            )
            if low is None or high != low + 1:
                return None
            shifts[node] = low - _PROBE_VALUE
            names.add(atom.head)
    first = find_values(arithmetic, premises, variable.value)[1].low
    if len(names) != 1 or first is None:
        return None
    return Recurrence(
        names.pop(), equation, variable, first, shifts
    ), f"{formula.proof} {{}}{' (by omega)' * len(premises)}"


def _state_solution(
    context: GoalContext, arithmetic: Arithmetic, recurrence: Recurrence, template: str
) -> Iterator[Action]:
    k, name = context.get_unused_name("k"), context.get_unused_name("hclosed")
    if not (solution := solve_recurrence(arithmetic, recurrence, k)):
        return
    start, stride, count = solution.start, solution.stride, len(solution.terms)

    def format_index(offset: int) -> str:
        return parenthesize((f"{stride} * {k}" if stride > 1 else k) + f" + {offset}" * bool(offset))

    # The value of the recurrence's variable at which its last term has the index `start`.
    base = start - max(recurrence.shifts.values())
    initial = [f"have := {template.format(base + i)}" for i in range(recurrence.order, count)]
    following = [f"have := {template.format(format_index(base + i))}" for i in range(count, count + stride)]
    equations = [f"{recurrence.name} {format_index(start + i)} = {term}" for i, term in enumerate(solution.terms)]
    # `grind` would instantiate the recurrence without end.
    hypothesis = template.partition(" ")[0].partition(".")[0]
    ending = [f"clear {hypothesis}", "grind"]
    branches = [
        format_block("| zero =>", [*initial, *ending]),
        format_block(f"| succ {k} ih =>", [*following, *ending]),
    ]
    lemma = format_block(f"have {name} ({k} : ℕ) : {' ∧ '.join(equations)} := by", [f"induction {k} with", *branches])
    applications = [a for a in arithmetic.get_goal_atoms().values() if a.head == recurrence.name and a.operands]
    points = [evaluate_integer(arithmetic, application.operands[0]) or 0 for application in applications]
    quotients = dict.fromkeys((point - start) // stride for point in points if point >= start + recurrence.order)
    preamble = [lemma, *(f"have := {name} {quotient}" for quotient in quotients)]
    sums = [s for s in context.facts.statements if s.head != "∀" and mentions_any(s, BIG_OPERATORS)]
    if sums and stride == 1:
        # One pass, since the right side may mention the sequence's first terms.
        rule = name if count == 1 else f"({name} _).1"
        preamble.append(f"simp +singlePass only [{rule}] at {format_location(sums)}")
    yield Action("sequences.solution", "clear", hypothesis, preamble=preamble)
