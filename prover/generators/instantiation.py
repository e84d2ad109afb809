"""`h : ∀ n, f (n + 1) = 2 * f n ⊢ f 2 = 4` gets `have := h 1` and `have := h 0`: hypotheses at computed values."""

import itertools
from collections.abc import Iterator, Mapping
from fractions import Fraction
from functools import partial

from prover.cancellation import CancellationToken
from prover.certificates.expressions import evaluate_expression, evaluate_integer, parenthesize
from prover.generators.context import GoalContext
from prover.generators.shapes import OPERATIONS, mentions_any
from prover.lean.arithmetic import Arithmetic, Atom, Relation
from prover.lean.messages import TARGET
from prover.proof.action import Action, DeferredExpansion, Proposal
lazy from prover.certificates.equations import find_vertex

_MAX_INSTANCE_COUNT, _MAX_TERM_COUNT, _MAX_DENOMINATOR = 12, 3, 100


def generate_actions(context: GoalContext) -> Iterator[Proposal]:
    if "norm_num" in context.keywords and any(
        h.head == "∀" and mentions_any(h, OPERATIONS) for h in context.facts.proofs
    ):
        if not any(action.rule.startswith("instantiation.") for action in context.history):
            yield DeferredExpansion("instantiation.expand_numerals", partial(_instantiate_at_numerals, context))
        yield DeferredExpansion("instantiation.expand_terms", partial(_instantiate_at_terms, context))


def _instantiate_at_numerals(context: GoalContext, cancellation: CancellationToken) -> Iterator[Action]:
    arithmetic = context.get_arithmetic(cancellation)
    universals = [relation for relation in arithmetic.get_relations("universal") if relation.binders[0] is not None]
    matched = _match_applications(arithmetic, [r for r in universals if set(r.binders[1:]) <= {None}])
    yield from _instantiate_pairs(arithmetic, universals)
    yield from _instantiate_at_vertices(arithmetic, universals)
    small = [instance for relation in universals for instance in _use_small_values(arithmetic, relation)]
    for rank, instances in enumerate(filter(None, (matched, small[:_MAX_INSTANCE_COUNT]))):
        preamble, features = (
            [f"have := {instance}" for instance in dict.fromkeys(instances)],
            {"rank": rank, "case_count": len(instances)},
        )
        yield Action("instantiation.numerals", "norm_num", location="*", preamble=preamble, features=features)
        yield Action("instantiation.numerals_grind", "grind", preamble=preamble, features=features)


def _instantiate_pairs(arithmetic: Arithmetic, universals: list[Relation]) -> Iterator[Action]:
    """With one of its two variables at a constant of the hypotheses, an equation is a recurrence in the other."""
    applications = [atom for fact in arithmetic.get_relations("fact") for atom in _get_applications(arithmetic, fact)]
    constants = dict.fromkeys(evaluate_integer(arithmetic, atom.operands[-1]) for atom in applications)
    for relation in universals:
        if len(relation.binders) < 2 or relation.binders[1] is None or any(relation.binders[2:]):
            continue
        choices = itertools.product([value for value in constants if value is not None][:2], (1, 0))
        for rank, (value, position) in enumerate(choices):
            if instances := _match_applications(arithmetic, [relation], {position: value}):
                preamble = [f"have := {instance}" for instance in instances]
                yield Action("instantiation.pairs", "grind", preamble=preamble, features={"rank": rank})


def _instantiate_at_vertices(arithmetic: Arithmetic, universals: list[Relation]) -> Iterator[Action]:
    """A quadratic inequality says most at the vertex of its parabola."""
    for relation in universals:
        if relation.operator in "≤<" and len(relation.binders) == 1 and (vertex := find_vertex(arithmetic, relation)):
            yield Action("instantiation.vertex", "have", f":= {relation.proof} {parenthesize(vertex)}")


def _get_applications(arithmetic: Arithmetic, relation: Relation) -> list[Atom]:
    indices = arithmetic.get_atom_indices(relation.left) + arithmetic.get_atom_indices(relation.right)
    return [atom for index in indices if (atom := arithmetic.atoms[index]).operands]


def _match_applications(arithmetic: Arithmetic, universals: list[Relation], fixed: Mapping[int, int] = {}) -> list[str]:
    """The instances that mention a function at a constant of the goal, then at the constants that those mention.

    `fixed` has the value of one of two variables, by its position.
    """
    points: list[tuple[str, float]] = []

    def add_points(relation: Relation, values: Mapping[int, float]) -> None:
        for atom in _get_applications(arithmetic, relation):
            value = evaluate_expression(arithmetic, atom.operands[-1], values)
            if value is not None and abs(value) < 1e9 and (atom.head, float(value)) not in points:
                points.append((atom.head, float(value)))

    for relation in arithmetic.get_relations("target", "other", "fact"):
        add_points(relation, {})
    instances: dict[str, None] = {}
    # The loop visits the points that it adds, too.
    for head, point in points:
        for relation in universals:
            index, others = relation.binders[0 in fixed], {relation.binders[p] or 0: v for p, v in fixed.items()}
            assert index is not None
            for atom in (atom for atom in _get_applications(arithmetic, relation) if atom.head == head):
                ends = evaluate_expression(arithmetic, atom.operands[-1], others | {index: [100, 101]})
                if ends is None or ends.size < 2 or not 0 < abs(slope := ends[1] - ends[0]) < 1e9:
                    continue
                value = Fraction(100 + (point - ends[0]) / slope).limit_denominator(_MAX_DENOMINATOR)
                carrier = arithmetic.atoms[index].carrier
                is_valid = (carrier.has_division or value.is_integer()) and (carrier.has_subtraction or value >= 0)
                # Above the target's constant, a recurrence says nothing about it.
                values = others | {index: float(value)}
                if is_valid and not (
                    carrier.is_integral and _exceeds_bound(arithmetic, relation, values, points[0][1])
                ):
                    arguments = ({0 in fixed: value} | dict(fixed)).items()
                    texts = (parenthesize(str(argument).replace("/", " / ")) for _, argument in sorted(arguments))
                    instances[" ".join([relation.proof, *texts])] = None
                    add_points(relation, values)
                if len(instances) == _MAX_INSTANCE_COUNT:
                    return list(instances)
    return list(instances)


def _exceeds_bound(arithmetic: Arithmetic, relation: Relation, values: Mapping[int, float], limit: float) -> bool:
    arguments = (atom.operands[-1] for atom in _get_applications(arithmetic, relation))
    results = (evaluate_expression(arithmetic, argument, values) for argument in arguments)
    return any(result is not None and result > max(limit, _MAX_INSTANCE_COUNT / 2) for result in results)


def _use_small_values(arithmetic: Arithmetic, relation: Relation) -> Iterator[str]:
    indices = list(itertools.takewhile(lambda index: index is not None, relation.binders))
    carriers = [arithmetic.atoms[index].carrier for index in indices if index is not None]
    targets = arithmetic.get_relations("target")
    in_target = [
        arithmetic.atoms[i] for t in targets for side in (t.left, t.right) for i in arithmetic.get_atom_indices(side)
    ]
    choices = [
        ["0", *[atom.text for atom in in_target if atom.is_variable and atom.carrier == carrier][:1], "1"]
        + (["2", *["(-1)"] * carrier.has_subtraction] if len(carriers) == 1 else [])
        for carrier in carriers
    ]
    return (" ".join([relation.proof, *values]) for values in itertools.islice(itertools.product(*choices), 9))


def _instantiate_at_terms(context: GoalContext, cancellation: CancellationToken) -> Iterator[Action]:
    """`simp` changes an instance at a compound term into a fact that the hypothesis does not give directly."""
    terms, name = context.lean.get_terms(context.goal, cancellation).terms, context.get_unused_name("h")
    for hypothesis in (h for h in context.facts.proofs if h.head == "∀" and h.binder_type_key):
        arguments = [
            t for t in terms if t.type_key == hypothesis.binder_type_key and t.location == TARGET and " " in t.text
        ]
        for rank, term in enumerate(arguments[:_MAX_TERM_COUNT]):
            preamble = [f"have {name} := {hypothesis.name} {term.argument}"]
            yield Action("instantiation.term", "simp", location=name, preamble=preamble, features={"rank": rank})
