"""`h : x * y + x + y = 71` gets `have hx : x ≤ 71`, and then a case for each value of the bounded variables."""

import math
from collections.abc import Iterator, Mapping
from functools import partial

from prover.cancellation import CancellationToken
from prover.certificates.bounds import Range, find_values, get_stated_bounds, get_stated_range
from prover.generators.context import GoalContext
from prover.generators.shapes import INTEGRAL_TYPES, follows_computed_step
from prover.generators.variable_bounds import MAX_RANGE_SIZE, state_bounds
from prover.lean.arithmetic import Arithmetic, Expression
from prover.proof.action import Action, DeferredExpansion, Proposal

_MAX_CASE_COUNT, _MAX_SEPARATE_CASE_COUNT = 300, 20
#: The kernel takes about half a millisecond for a case, and a long run ends seconds after its cancellation.
_MAX_DECIDED_CASE_COUNT, _MAX_VARIABLE_COUNT = 6000, 5


def generate_actions(context: GoalContext) -> Iterator[Proposal]:
    if "interval_cases" in context.keywords and any(v.head in INTEGRAL_TYPES for v in context.facts.variables):
        features = {"follows_step": follows_computed_step(context)}
        yield DeferredExpansion("enumeration.expand", partial(_expand, context), features)


def _expand(context: GoalContext, cancellation: CancellationToken) -> Iterator[Proposal]:
    arithmetic = context.get_arithmetic(cancellation, has_formulas=True)
    names = {variable.name for variable in context.facts.variables}
    atoms = arithmetic.get_atoms(*(formula.body for formula in arithmetic.formulas))
    indices = [index for index, atom in atoms.items() if atom.is_integer_variable and atom.text in names]
    ranges = {index: get_stated_range(arithmetic, index) for index in indices[:_MAX_VARIABLE_COUNT]}
    ranges = dict(sorted(ranges.items(), key=lambda item: item[1].size))
    yield from _split_ranges(context, arithmetic, ranges)
    yield from _decide_ranges(context, arithmetic, ranges)
    unbounded = [index for index, stated in ranges.items() if stated.size > MAX_RANGE_SIZE]
    defined = [h.name for h in context.facts.proofs if h.is_substitutable and h.carrier_head in INTEGRAL_TYPES]
    if not defined:
        yield from state_bounds(context, arithmetic, unbounded)
    elif any(stated.size <= MAX_RANGE_SIZE for stated in ranges.values()):
        yield Action("enumeration.substitute", "subst_vars")
    for target in arithmetic.get_relations("target"):
        negation = Expression("¬", (target.body,))
        if target.operator in "≤<" and any(
            find_values(arithmetic, [negation], index)[1].size <= MAX_RANGE_SIZE for index in unbounded
        ):
            yield Action("enumeration.contradiction", "by_contra!", context.get_unused_name("h"))


def _split_ranges(context: GoalContext, arithmetic: Arithmetic, ranges: Mapping[int, Range]) -> Iterator[Action]:
    """Of the variable with the smallest range, of the next one, and of all."""
    for rank, indices in enumerate(dict.fromkeys([*zip(list(ranges)[:2]), tuple(ranges)])):
        if not indices or (count := math.prod(ranges[index].size for index in indices)) > _MAX_CASE_COUNT:
            continue
        names = [arithmetic.atoms[index].text for index in indices]
        bounds = [bound.proof for index in indices for bound in get_stated_bounds(arithmetic, index)]
        # `interval_cases` does not look into a conjunction.
        preamble = [f"have := {proof}" for proof in bounds if "." in proof]
        is_complete, arguments = len(indices) == len(ranges), " <;> interval_cases ".join(names)
        features = {"rank": 0 if is_complete else rank, "value_count": count}
        create_action = partial(Action, tactic="interval_cases", arguments=arguments, features=features)
        yield create_action("enumeration.omega", suffix="<;> omega", preamble=preamble)
        for tactic in ("simp_all +decide", "grind"):
            slow = features | {"case_count": 2 * count}
            yield create_action("enumeration.automation", suffix=f"<;> {tactic}", preamble=preamble, features=slow)
        dependents = [h.name for h in context.facts.proofs if set(h.dependencies) & set(names) and h.name not in bounds]
        reverting = preamble + [f"revert {' '.join(reversed(dependents))}"] * bool(dependents)
        for tactic in ("decide +kernel", "norm_num") if is_complete else ():
            yield create_action("enumeration.evaluate", suffix=f"<;> {tactic}", preamble=reverting)
        if count <= _MAX_SEPARATE_CASE_COUNT:
            yield create_action("enumeration.cases", preamble=preamble, features={"rank": rank, "peer_count": count})


def _decide_ranges(context: GoalContext, arithmetic: Arithmetic, ranges: Mapping[int, Range]) -> Iterator[Action]:
    """Each hypothesis directly follows its last variable, so that it prunes the cases of the later ones."""
    names, case_count, solution_count = [arithmetic.atoms[index].text for index in ranges], 0, 1
    for index, stated in ranges.items():
        if stated.high is None or stated.high > MAX_RANGE_SIZE or arithmetic.atoms[index].carrier.head != "Nat":
            return
        formulas = (conjunct.body for conjunct in arithmetic.conjuncts)
        conditions = [
            f for f in formulas if [i for i, a in arithmetic.get_atoms(f).items() if a.is_variable] == [index]
        ]
        case_count += solution_count * (stated.high + 1)
        solution_count *= len(find_values(arithmetic, conditions, index)[0])
    if not ranges or case_count > _MAX_DECIDED_CASE_COUNT:
        return
    preamble, bounds = [], []
    for index, name in zip(ranges, names, strict=True):
        facts = get_stated_bounds(arithmetic, index).items()
        proof = min((value.high, fact.proof) for fact, value in facts if value.high is not None)[1]
        bounds.append(context.get_unused_name(f"h{name}") if "." in proof else proof)
        preamble += [f"have {bounds[-1]} := {proof}"] * ("." in proof)
    remaining = [h for h in reversed(context.facts.proofs) if h.name not in bounds and h.dependencies]
    if undecidable := [
        h.name
        for h in remaining
        if h.head in ("∀", "Exists") or "Real" in h.constants or not set(h.dependencies) <= set(names)
    ]:
        preamble.append(f"clear {' '.join(undecidable)}")
    for position in reversed(range(len(names))):
        name, later = names[position], set(names[position + 1 :])
        own = (h for h in remaining if name in h.dependencies and later.isdisjoint(h.dependencies))
        if reverted := [h.name for h in own if h.name not in undecidable]:
            preamble.append(f"revert {' '.join(reverted)}")
        preamble.append(f"revert {name}")
    features = {"value_count": case_count / 100}
    yield Action("enumeration.decide", "decide +kernel", preamble=preamble, features=features)
    arguments = "synthInstance.maxSize 1000 in decide +kernel"
    yield Action("enumeration.decide", "set_option", arguments, preamble=preamble, features=features | {"rank": 0.2})
