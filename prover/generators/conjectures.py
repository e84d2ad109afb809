"""`⊢ revAcc l [] = rev l` gets `have revAcc_eq (xs ys) : revAcc xs ys = rev xs ++ ys`, and then the steps for it.

Lean proposes the statements and tests them. The lemma and the rest of the proof are two subgoals of one action.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import permutations, takewhile

from prover.cancellation import CancellationToken
from prover.generators import induction
from prover.generators.context import GoalContext
from prover.generators.definitions import get_unfoldable
from prover.generators.induction_cases import close_case, close_unplanned_case
from prover.generators.invariant_steps import is_exit, use_invariant
from prover.generators.programs import NORMALIZING_RULES, get_own_modules, get_target_definitions, is_specification
from prover.lean.messages import TARGET
from prover.lean.program_queries import Conjecture, find_closed_form, find_conjectures, infer_invariant
from prover.proof.action import Action, DeferredExpansion, Proposal
from prover.proof.lemma import Lemma

#: On one path of the search: the lemmas that are stated, and those whose proofs are nested in each other.
_MAX_LEMMA_COUNT, _MAX_NESTING_DEPTH = 5, 3
_INDUCTION_KEYWORDS = ("induction", "fun_induction")
#: A loop under a `match` or an `if` may have an invariant only within its branch.
_BRANCHING_RULES = ("logic.split", "programs.split", "cases.recursive", "conjectures.function_cases")
_WEAK_FEATURES = ("is_library_function", "is_strong_induction", "can_generalize", "generalizes_one", "is_weak_major")
_RELATION_SUFFIXES = {"Perm": "perm", "Pairwise": "pairwise", " ↔ ": "iff", " = ": "eq", " ≤ ": "le", " < ": "lt"}


def _create_have(rule: str, lemma: Lemma, features: dict[str, float]) -> Action:
    return Action(rule, "have", lemma.have_arguments, features=features, lemma=lemma)


def generate_actions(context: GoalContext) -> Iterator[Proposal]:
    lemmas = [action.lemma for action in context.history if action.lemma]
    # The lemmas whose proofs contain this goal, and the steps since the last `have`.
    enclosing = [lemma for lemma in lemmas if lemma.name not in context.goal.names]
    recent = list(takewhile(lambda action: not action.lemma, reversed(context.history)))[::-1]
    steps = [action for action in recent if not action.tactic.startswith("intro")]
    if lemmas and lemmas[-1] in enclosing and not steps:
        yield from _start_lemma(context, lemmas[-1])
    elif lemmas and lemmas[-1].is_invariant:
        yield from use_invariant(context, lemmas[-1], recent)
        if steps and len(lemmas) < _MAX_LEMMA_COUNT:
            yield from _expand_inner_invariant(context, lemmas, steps[-1])
        is_obligation = bool(steps) and (steps[-1].rule == "conjectures.apply" or is_exit(context, steps[-1]))
        if is_obligation and any(d.is_recursive for d in context.own_definitions):
            # A helper function may occur only in the condition of a branch.
            has_call = any(d.is_recursive and not d.depth for d in context.own_definitions)
            features: dict[str, float] = {"is_planned": has_call or _has_recursive_call(context)}
            yield from _expand_lemmas(context, lemmas, len(enclosing), features)
    else:
        yield from _continue_proof(context, lemmas, len(enclosing), steps)


def _has_recursive_call(context: GoalContext) -> bool:
    """Whether the target mentions a fold or one of the goal's own recursive functions."""
    has_fold = any(name.endswith(".foldl") for name in context.facts.target.constants)
    return has_fold or any(d.is_recursive and not d.depth and TARGET in d.locations for d in context.own_definitions)


def _expand_inner_invariant(context: GoalContext, lemmas: Sequence[Lemma], step: Action) -> Iterator[Proposal]:
    """An obligation of the last lemma may be about an inner loop, or one that runs before or after its own."""
    is_application = step.rule == "conjectures.apply"
    if step.rule == "conjectures.loop_induction" and not is_exit(context, step):
        # The induction hypothesis does not apply to `inner i && outer (i + 1)`.
        has_operator = not context.facts.target.constants.isdisjoint(("Bool.and", "Bool.or"))
        has_loop = has_operator and sum(d.is_recursive for d in get_target_definitions(context)) > 1
    else:
        has_call = (is_application or is_exit(context, step)) and _has_recursive_call(context)
        has_loop = has_call or step.rule == "conjectures.revert"
    if has_loop:
        # A call in the invariant for the next iteration is more often a part of the specification.
        features = {"is_preservation": is_application and step.arguments.partition(" ")[0] != lemmas[-1].name}
        expand = partial(_conjecture_invariant, context, lemmas, {})
        yield DeferredExpansion("conjectures.expand_inner_invariant", expand, features)


def _continue_proof(
    context: GoalContext, lemmas: Sequence[Lemma], depth: int, steps: Sequence[Action]
) -> Iterator[Proposal]:
    is_case = bool(steps) and (steps[-1].tactic in _INDUCTION_KEYWORDS or steps[-1].rule == "conjectures.conjuncts")
    induction_count = context.count_steps(*_INDUCTION_KEYWORDS)
    is_unfolded = bool(steps) and all(action.rule.startswith(("programs.", "definitions.")) for action in steps)
    has_loop = is_unfolded and any(d.name.endswith(("foldl", "Id.run")) for d in context.facts.definitions)
    is_first = not (induction_count or induction.is_within_induction(context))
    if is_first and (has_loop or all(action.rule in NORMALIZING_RULES for action in steps)):
        is_ordinary = bool(steps) and not has_loop and steps[0].features.get("is_ordinary_goal", False)
        features: dict[str, float] = {"is_ordinary_goal": is_ordinary, "is_initial_goal": not (steps or lemmas)}
        features["is_specified"] = (
            bool(steps) and not has_loop and steps[0].features.get("is_verification_condition", False)
        )
        # A theorem with many assumptions, or a branch of its proof, usually follows from earlier lemmas.
        features["assumption_count"] = 0 if has_loop or lemmas else max(0, len(context.facts.proofs) - 1)
        features["is_branch"] = bool(context.search.root.tag)
        inductions = list(_select_inductions(context, "conjectures.main_induction", {}, has_loop=has_loop))
        features |= {"induction_count": len(inductions), **_describe_theory(context)}
        yield from (replace(action, features={**action.features, **features}) for action in inductions)
    if has_loop and any(definition.name.endswith("range'") for definition in context.facts.definitions):
        # A goal that relates a loop over `n + 1` elements to one over `n` needs no invariant.
        yield Action(
            "conjectures.last_iteration",
            "simp_all",
            lemmas=["List.range'_concat"],
            suffix="<;> grind",
            has_optional_lemmas=True,
        )
    is_planned_case = is_case and steps[-1].rule.startswith("conjectures.")
    if is_planned_case and context.facts.target.head == "And":
        # Each conjunct may need a lemma of its own.
        yield Action("conjectures.conjuncts", "and_intros")
    if is_planned_case or (lemmas and not steps):
        yield DeferredExpansion("conjectures.expand_closing", partial(close_case, context))
    elif is_case and induction_count == 1 and _has_recursive_call(context):
        yield DeferredExpansion("conjectures.expand_unplanned", partial(close_unplanned_case, context))
    has_recursion = any(definition.is_recursive for definition in context.own_definitions)
    loop_count = sum(action.rule == "conjectures.loop_induction" for action in context.history)
    if has_recursion and (is_case or not steps) and induction_count - loop_count <= 1:
        is_planned = bool(lemmas) or (is_planned_case and not _describe_theory(context)["known_lemma_count"])
        features = {"is_before_induction": not induction_count, "is_planned": is_planned}
        features["is_divisible"] = is_planned_case and context.facts.target.head == "And"
        yield from _expand_lemmas(context, lemmas, depth, features)
    if _is_conjunct(context) and _has_recursive_call(context) and not induction_count:
        if has_recursion:
            yield from _expand_lemmas(context, lemmas, depth, {"is_planned": True, "is_specified": True})
        if not depth and context.history[-1].rule == "programs.conjuncts":
            yield from _expand_invariant(context, lemmas)
    if not context.history and sum(d.is_recursive and not d.depth for d in context.own_definitions) > 1:
        yield DeferredExpansion("conjectures.expand_padding", partial(_append_nil, context))
    # The hole's own goal gets the same invariant, unless unfolding has turned another loop into a fold of a list.
    has_new_loop = has_loop and bool(lemmas or not _is_plain_unfolding(steps))
    is_branch = steps[-1].rule in _BRANCHING_RULES if steps else not lemmas
    if (has_new_loop or is_branch) and not (depth or induction_count):
        yield from _expand_invariant(context, lemmas)
    if not context.history and has_recursion and is_specification(context):
        if sum(d.is_recursive for d in context.own_definitions) + _has_fold(context) > 1:
            # A helper often reimplements a function of the library, about which the library has the lemmas.
            yield DeferredExpansion("conjectures.expand_closed_form", partial(_conjecture_closed_form, context))
        # A branch may bind the loop's arguments. The specification stays folded, which keeps the lemma short.
        for function in get_target_definitions(context)[1:]:
            if function.has_branches and not function.is_recursive:
                yield Action("conjectures.function_cases", "fun_cases", function.name)


def _is_conjunct(context: GoalContext) -> bool:
    """Whether the last step has unfolded or divided a specification, and has left one conjunct of it."""
    rules = ("programs.conjuncts", *["programs.unfold"] * (context.facts.target.head != "And"))
    return any(a.rule in rules and a.features["is_verification_condition"] for a in context.history[-1:])


def _describe_theory(context: GoalContext) -> dict[str, float]:
    """Where a function already has many lemmas, a proof is more likely to cite those than to need a new one."""
    is_specified = is_specification(context) or any(
        action.lemma or action.features.get("is_verification_condition") for action in context.history
    )
    return {"known_lemma_count": 0 if is_specified else context.known_lemma_count}


def _is_plain_unfolding(steps: Sequence[Action]) -> bool:
    """Whether `steps` have only unfolded a specification, and have converted no fold."""
    is_unfolding = [step.rule for step in steps] == ["programs.unfold"]
    is_stated = is_unfolding and bool(steps[0].features.get("is_verification_condition"))
    return is_stated and not any("foldl" in lemma for lemma in steps[0].lemmas)


def _append_nil(context: GoalContext, cancellation: CancellationToken) -> Iterator[Action]:
    """Uses a lemma about `f (g x ++ rest)`, which is the form that its induction needs, for a goal about `f (g x)`."""
    symbols = {d.name: d.symbol for d in context.own_definitions if d.is_recursive}
    terms = context.lean.get_terms(context.goal, cancellation).terms
    calls = [term for term in terms if term.function in symbols and term.location == TARGET]
    lemmas = context.lean.get_file_lemmas(context.goal, cancellation).lemmas
    definitions = get_unfoldable(context, cancellation)
    for outer, inner in permutations(calls, 2):
        if inner.type_head == "List" and inner.text in outer.text:
            required = {symbols[outer.function], symbols[inner.function]}
            for rank, name in enumerate(name for name, left, _, _ in lemmas if required.issubset(left)):
                rewrite = f"rw [← List.append_nil {inner.argument}, {name}]"
                yield Action(
                    "conjectures.padding",
                    "simp_all",
                    lemmas=definitions,
                    preamble=[rewrite],
                    features={"rank": rank},
                    has_optional_lemmas=True,
                )


def _expand_lemmas(
    context: GoalContext, lemmas: Sequence[Lemma], depth: int, features: dict[str, float]
) -> Iterator[Proposal]:
    """`depth` of the `lemmas` enclose the goal, and the others are its hypotheses."""
    if len(lemmas) < _MAX_LEMMA_COUNT and depth < _MAX_NESTING_DEPTH:
        features = features | {"lemma_count": len(lemmas) - depth, **_describe_theory(context)}
        expand = partial(_conjecture_lemmas, context, lemmas, features | {"is_planned": False})
        yield DeferredExpansion("conjectures.expand", expand, features)


def _has_fold(context: GoalContext) -> bool:
    return any(definition.name.endswith("foldl") for definition in context.facts.definitions)


def _expand_invariant(context: GoalContext, lemmas: Sequence[Lemma]) -> Iterator[Proposal]:
    has_fold = _has_fold(context)
    has_steps = any(not action.tactic.startswith("intro") for action in context.history)
    may_hide_fold = not has_steps and is_specification(context)
    has_loop = has_fold or may_hide_fold or any(d.is_recursive for d in context.own_definitions)
    if len(lemmas) < _MAX_LEMMA_COUNT and has_loop:
        is_planned = has_steps or is_specification(context)
        theory = _describe_theory(context)
        # `fun_cases` on the hole's goal reaches the same branch of a specification, and gets the same invariant.
        is_split = has_steps and _is_plain_unfolding(context.history[:-1]) and not has_fold
        expand = partial(_conjecture_invariant, context, lemmas, {"is_ordinary_goal": not is_planned} | theory)
        features: dict[str, float] = {
            "is_planned": is_planned,
            "has_function_cases": is_split,
            "is_specified": _is_conjunct(context),
        }
        features |= theory
        yield DeferredExpansion("conjectures.expand_invariant", expand, features)


def _choose_name(context: GoalContext, stem: str, earlier: Sequence[Lemma]) -> str:
    """The name differs from those of enclosing lemmas, which are not hypotheses."""
    names = (*context.goal.names, *(lemma.name for lemma in earlier))
    stem = "".join(character for character in stem if character.isascii() and (character.isalnum() or character == "_"))
    stem = stem if stem[0].isalpha() else f"aux{stem}"
    return replace(context, goal=replace(context.goal, names=names)).get_unused_name(stem)


def _get_name_stem(conjecture: Conjecture) -> str:
    conclusion = conjecture.statement.conclusion
    suffix = next((suffix for mark, suffix in _RELATION_SUFFIXES.items() if mark in conclusion), "spec")
    return "_".join([*conjecture.functions[:2], suffix])


def _conjecture_lemmas(
    context: GoalContext, earlier: Sequence[Lemma], features: dict[str, float], cancellation: CancellationToken
) -> Iterator[Action]:
    stated = {(lemma.binders, lemma.conclusion) for lemma in earlier}
    is_obligation = bool(context.history) and context.history[-1].rule == "conjectures.apply"
    found = find_conjectures(
        context.lean,
        context.goal,
        context.search.root,
        get_own_modules(context),
        cancellation,
        is_obligation=is_obligation,
        is_conjunct=_is_conjunct(context),
    )
    for rank, conjecture in enumerate(c for c in found if (c.statement.binders, c.statement.conclusion) not in stated):
        yield _create_have("conjectures.lemma", _create_lemma(context, conjecture, earlier), features | {"rank": rank})


def _create_lemma(context: GoalContext, conjecture: Conjecture, earlier: Sequence[Lemma]) -> Lemma:
    statement, name = conjecture.statement, _choose_name(context, _get_name_stem(conjecture), earlier)
    inductions = tuple((each.call, each.generalizing) for each in conjecture.inductions)
    return Lemma(name, statement.variables, statement.binders, statement.conclusion, conjecture.unrelated, inductions)


def _conjecture_closed_form(context: GoalContext, cancellation: CancellationToken) -> Iterator[Action]:
    conjecture = find_closed_form(context.lean, context.goal, get_own_modules(context), cancellation)
    if conjecture and _get_name_stem(conjecture) not in context.goal.names:
        lemma = replace(_create_lemma(context, conjecture, ()), is_preliminary=True)
        yield _create_have("conjectures.closed_form", lemma, {})


def _conjecture_invariant(
    context: GoalContext, earlier: Sequence[Lemma], features: dict[str, float], cancellation: CancellationToken
) -> Iterator[Action]:
    if invariant := infer_invariant(context.lean, context.goal, get_own_modules(context), cancellation):
        statement = invariant.statement
        lemma = Lemma(
            _choose_name(context, f"{invariant.function}_spec", earlier),
            statement.variables,
            statement.binders,
            statement.conclusion,
            inductions=[(invariant.call, [invariant.consumed] if invariant.consumed else [])],
            initial_arguments=(*invariant.arguments, *(["[]"] if invariant.consumed else [])),
            consumed=invariant.consumed or "",
        )
        yield _create_have("conjectures.invariant", lemma, features)


def _start_lemma(context: GoalContext, lemma: Lemma) -> Iterator[Action]:
    rule = "conjectures.loop_induction" if lemma.is_invariant else "conjectures.induction"
    for rank, (call, generalizing) in enumerate(lemma.inductions):
        yield Action(rule, "fun_induction", call, generalizing=generalizing, features={"induction_rank": rank})
        if lemma.is_invariant and "↑" in call:
            # The coercion may need a type that the printed call omits.
            yield Action(rule, "fun_induction", call.partition(" ")[0], generalizing=generalizing)
    if not lemma.is_invariant:
        yield from _select_inductions(context, rule, {"induction_rank": min(2, len(lemma.inductions))})


def _select_inductions(
    context: GoalContext, rule: str, features: dict[str, float], *, has_loop: bool = False
) -> Iterator[Action]:
    """The most general inductions that follow the recursion of the goal's own functions, or the range of its loop."""
    rules = ["induction.functional", "induction.recursion_argument"]
    if has_loop:
        rules += ["induction.natural", "induction.variable"]
    elif not any(definition.is_recursive and not definition.depth for definition in context.own_definitions):
        return
    for action in induction.generate_actions(context):
        if isinstance(action, Action) and action.rule in rules and not any(map(action.features.get, _WEAK_FEATURES)):
            # Functional induction is more precise, unless the other variables must vary.
            is_structural = action.tactic == "induction" and not action.generalizing
            yield replace(action, rule=rule, features=features | {"is_structural": is_structural})
