"""`l acc ⊢ revAcc l acc = rev l ++ acc` gets `induction l generalizing acc`: on values, derivations and functions."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import chain

from prover.cancellation import CancellationToken
from prover.generators.context import GoalContext
from prover.lean.messages import TARGET, Hypothesis, is_core_module
from prover.proof.action import Action, DeferredExpansion, Proposal

#: Propositions whose inductive definition is an implementation detail.
OPAQUE_PROPOSITIONS = ("Eq", "HEq", "Nat.le", "Int.NonNeg", "True", "Iff")
#: The names that libraries give to an induction principle in a type's namespace, the most usual first.
_PRINCIPLE_NAMES = ("induction_on", "induction", "inductionOn", "cons_induction", "reverseRecOn")
_MAX_PRINCIPLE_COUNT = 2


def is_within_induction(context: GoalContext) -> bool:
    """Whether the hole has an induction hypothesis."""
    return any(name.lower().startswith("ih") or name.endswith("_ih") for name in context.search.root.names)


def get_history_features(context: GoalContext) -> dict[str, float]:
    """An induction usually comes early in a proof, and only once."""
    return {
        "prior_induction_count": context.count_steps("induction", "fun_induction"),
        "prior_step_count": context.count_steps(
            "cases", "split", "have", "refine", "rw", "simp", "unfold", "dsimp", "symm", "apply"
        ),
        "is_within_induction": is_within_induction(context),
    }


def generate_actions(context: GoalContext) -> Iterator[Proposal]:
    history = get_history_features(context)
    for major in context.facts.hypotheses:
        if (
            major.is_recursive
            and not major.has_value
            and not (major.is_proof and major.unfolded_head in OPAQUE_PROPOSITIONS)
        ):
            yield from _induct_on(context, major, history)
        elif _is_fuel_bound(context, major):
            yield Action("induction.bound", "induction", major.name, features=history)
    if variables := [v for v in context.facts.variables if v.is_in_target and v.head not in ("", "∀", "Nat")]:
        yield DeferredExpansion(
            "induction.expand_principles", partial(_use_principles, context, variables, history), history
        )
    for definition in context.facts.definitions:
        if definition.depth == 0 and (definition.is_recursive or definition.has_branches):
            features = {
                "is_library_function": definition not in context.own_definitions,
                "is_outside_target": TARGET not in definition.locations,
            }
            if definition.is_recursive:
                yield Action("induction.functional", "fun_induction", definition.name, features=history | features)
            features["is_recursive_function"] = definition.is_recursive
            yield Action("induction.function_cases", "fun_cases", definition.name, features=features)


def _is_fuel_bound(context: GoalContext, hypothesis: Hypothesis) -> bool:
    """Whether it is `m ≤ n`, and the goal states of a recursive function for `n` what a hypothesis does for `m`."""
    if (hypothesis.head, hypothesis.unfolded_head) != ("LE.le", "Nat.le") or hypothesis.has_rigid_indices:
        return False
    in_target = [v.is_in_target for v in context.facts.variables if v.name in hypothesis.dependencies]
    has_call = any(d.is_recursive and not d.depth and len(d.locations) > 1 for d in context.own_definitions)
    return has_call and sorted(in_target) == [False, True]


def _induct_on(context: GoalContext, major: Hypothesis, history: dict[str, float]) -> Iterator[Proposal]:
    if major.is_proof:
        rule = "induction.core_proof" if is_core_module(major.module) else "induction.own_proof"
    elif major.is_recursion_argument:
        rule = "induction.recursion_argument"
    else:
        rule = "induction.natural" if major.unfolded_head == "Nat" else "induction.variable"
    if major.has_rigid_indices and not is_core_module(major.module) and not context.count_steps("generalize"):
        yield DeferredExpansion(
            "induction.expand_indices", partial(_generalize_indices, context, major, history), history
        )
    features = history | {"is_weak_major": major.has_rigid_indices if major.is_proof else not major.is_in_target}
    others = _get_generalizable(context, major)
    yield Action(rule, "induction", major.name, features=features | {"can_generalize": bool(others)})
    if others:
        yield Action(rule, "induction", major.name, generalizing=others, features=features)
    for other in others if len(others) > 1 else ():
        yield Action(
            rule,
            "induction",
            major.name,
            generalizing=[other],
            features=features | {"generalizes_one": 1, "alternative_count": len(others)},
        )
    if major.unfolded_head == "Nat" and major.is_in_target:
        yield Action(
            rule, "induction", f"{major.name} using Nat.strongRecOn", features=features | {"is_strong_induction": 1}
        )


def _use_principles(
    context: GoalContext, variables: Sequence[Hypothesis], history: dict[str, float], cancellation: CancellationToken
) -> Iterator[Action]:
    """`s : Multiset α` gets `induction s using Multiset.induction_on`."""
    names = {v.head: [f"{v.head}.{name}" for name in _PRINCIPLE_NAMES] for v in variables}
    spellings = context.lean.get_spellings(context.goal, list(chain(*names.values())), cancellation)
    for variable in variables:
        principles = [spellings[name] for name in names[variable.head] if name in spellings]
        for rank, principle in enumerate(principles[:_MAX_PRINCIPLE_COUNT]):
            features = history | {"rank": rank, "is_covered_by_induction": variable.is_recursive}
            yield Action("induction.principle", "induction", f"{variable.name} using {principle}", features=features)


def _generalize_indices(
    context: GoalContext, major: Hypothesis, features: Mapping[str, float], cancellation: CancellationToken
) -> Iterator[Proposal]:
    """`h : Steps (loop c) s` gets `generalize e : loop c = x at h`, after which `induction h` works."""
    indices = context.lean.get_rigid_indices(context.goal, major.name, cancellation)
    equations = (
        f"{context.get_unused_name(equation)} : {index} = {context.get_unused_name(variable)}"
        for equation, variable, index in zip("efg", "xyz", indices, strict=False)
    )
    yield Action("induction.generalize", "generalize", ", ".join(equations), location=major.name, features=features)


def _get_generalizable(context: GoalContext, major: Hypothesis) -> list[str]:
    """The variables that may differ between a case and its induction hypothesis."""
    by_name = {hypothesis.name: hypothesis for hypothesis in context.facts.hypotheses}
    fixed, pending = set(), [major.name]
    while pending:
        fixed.add(name := pending.pop())
        pending += [used for used in by_name[name].dependencies if used in by_name and used not in fixed]
    return [
        variable.name
        for variable in context.facts.mentioned_variables
        if variable.name not in fixed
        and not (variable.has_value or variable.unfolded_head == "∀" or major.name in variable.dependencies)
    ]
