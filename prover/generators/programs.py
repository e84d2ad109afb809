"""`⊢ isSorted_spec a (isSorted a)` gets `simp only [isSorted_spec, isSorted, Array.all_eq_true]`.

It unfolds all non-recursive definitions at once, and restates the library's operations in the form that `grind` uses.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from prover.cancellation import CancellationToken
from prover.generators.context import GoalContext
from prover.generators.restatements import (
    BY_INDEX,
    BY_SUBLIST,
    CONVERSIONS,
    MEMBERSHIP_LEMMAS,
    SHALLOW_GRIND,
    Rewrites,
    format_location,
    format_then_grind,
    has_mirrored_index,
    is_indexed,
    mentions_constant,
    select_conversions,
    select_grind_lemmas,
    select_rewrites,
    state_facts,
)
from prover.lean.messages import TARGET, Definition, Hypothesis
from prover.lean.program_queries import UnfoldedStatement, get_unfolded_statements
from prover.proof.action import Action, DeferredExpansion, Proposal

#: The steps after which a goal is the hole's own goal with its program exposed.
NORMALIZING_RULES = ("programs.unfold", "programs.unfold_loop", "programs.rename")
#: The steps that divide such a goal into cases or conjuncts, each of which gets the same tactics.
_DIVIDING_RULES = ("programs.split", "programs.conjuncts", "programs.intros", "programs.directions", "programs.witness")
LOOP_FUNCTIONS = ("ForIn.forIn", "ForIn'.forIn'", "Lean.Loop.forIn")
#: The steps of a proof about a `do` block.
DO_RULES = ("programs.unfold_do", "loops.")
#: These turn a `for` loop without an early exit into a fold.
_LOOP_CONVERSIONS = ("← apply_ite pure", "← apply_ite ForInStep.yield")
#: Each of these is a further attempt, with `simp_all`.
_RESTATEMENTS: Sequence[Rewrites] = (
    {"List.range": ("List.range_succ",)},
    {"Int.toNat": ("Int.toNat_lt'", "Int.emod_lt_of_pos", "Nat.pos_iff_ne_zero")},
    {"ForIn.forIn": ("List.range'_concat", *_LOOP_CONVERSIONS)},
)
_ARRAY_TRAVERSALS = ("Array.filter", "Array.filterMap", "Array.map", "Array.count", "Array.countP", "Array.sum")
_BY_COUNT = ("List.perm_iff_count", "List.count_cons")
_COUNT_LEMMAS: Rewrites = {"List.filter": ("List.count_filter", "List.count_eq_zero")}
_SORTED_PARTS: Rewrites = {"HAppend.hAppend": ("List.pairwise_append",), "List.filter": ("List.pairwise_filter",)}
#: The steps that leave the obligations of a lemma or of an invariant.
_PLANNED_RULES = ("conjectures.", *DO_RULES)
_SPLITTING_KEYWORDS = (
    "induction",
    "fun_induction",
    "fun_cases",
    "split",
    "cases",
    "apply",
    "constructor",
    "and_intros",
)


def generate_actions(context: GoalContext) -> Iterator[Proposal]:
    last = context.history[-1] if context.history else None
    is_underway = any(action.rule.startswith(("programs.", *_PLANNED_RULES)) for action in context.history)
    is_normalized = bool(last and last.rule in (*NORMALIZING_RULES, *_DIVIDING_RULES))
    awaits_invariant = last and last.rule.startswith(DO_RULES) and context.facts.target.constants & set(LOOP_FUNCTIONS)
    awaits_state = last and last.rule == "loops.rule" and context.facts.target.head == "∀"
    if awaits_invariant or awaits_state or not (context.own_definitions or is_underway):
        return
    if (
        last is None
        or is_normalized
        or last.tactic.startswith(("intro", "rintro", *_SPLITTING_KEYWORDS))
        or last.rule.startswith(DO_RULES)
        or (last.lemma and not last.lemma.is_invariant and is_specification(context))
    ):
        # A goal that a definition states is rarely proved without unfolding. Other goals often have lemmas instead.
        is_stated, has_hypothesis = is_specification(context), _has_induction_hypothesis(context)
        rule = last.rule if last else ""
        is_obligation = rule.startswith(_PLANNED_RULES) and not has_hypothesis
        is_ordinary = last.features.get("is_ordinary_goal", False) if last and is_normalized else not is_underway
        # An iteration follows from the induction hypothesis, and its premises have tactics of their own.
        is_iteration = rule == "conjectures.loop_induction" and has_hypothesis
        features = {
            "is_verification_condition": is_stated or is_obligation or (is_normalized and not is_ordinary),
            "is_ordinary_goal": is_ordinary and not is_stated,
            "has_own_tactics": is_iteration or (rule == "conjectures.apply" and not is_stated),
        }
        yield DeferredExpansion("programs.expand", partial(_normalize_goal, context, features, is_normalized), features)


def get_own_modules(context: GoalContext) -> list[str]:
    """The current file, and the modules of the goal's own definitions."""
    return sorted({"", *(definition.module for definition in context.own_definitions)})


def get_target_definitions(context: GoalContext) -> list[Definition]:
    return [d for d in context.own_definitions if not (d.depth or d.module) and TARGET in d.locations]


def is_folded(context: GoalContext) -> bool:
    """Whether the target is the application of a non-recursive definition of this file."""
    head = context.facts.target.head
    return any(f".{head}".endswith(f".{d.name}") and not d.is_recursive for d in get_target_definitions(context))


def is_specification(context: GoalContext) -> bool:
    """Whether the target applies such a definition to a function's result."""
    return is_folded(context) and len(get_target_definitions(context)) > 1


def _has_induction_hypothesis(context: GoalContext) -> bool:
    return any(hypothesis.name.startswith("ih") for hypothesis in context.facts.proofs)


def _normalize_goal(
    context: GoalContext, features: Mapping[str, float], is_normalized: bool, cancellation: CancellationToken
) -> Iterator[Action]:
    statements = get_unfolded_statements(context.lean, context.goal, get_own_modules(context), cancellation)
    names = dict.fromkeys(name for statement in statements for name in statement.nonrecursive)
    definitions = [] if is_normalized else context.search.filter_lemmas("simp", names, cancellation)
    location = format_location(statements, CONVERSIONS)
    if mentions_constant(statements, "ForIn.forIn") and not is_normalized:
        has_array = any(variable.head == "Array" for variable in context.facts.variables)
        lemmas = [*definitions, *_LOOP_CONVERSIONS, *["← Array.foldl_toList", "← Array.forIn_toList"] * has_array]
        yield Action("programs.unfold_loop", "simp", lemmas=lemmas, location=location, has_optional_lemmas=True)
    if definitions:
        lemmas = [*definitions, *select_conversions(statements)]
        yield Action(
            "programs.unfold",
            "simp only",
            lemmas=lemmas,
            location=location,
            features={**features, "may_have_invariant": not context.history and bool(statements[0].recursive)},
            has_optional_lemmas=True,
        )
        return
    if statements[0].updated:
        # A deprecated constant has no lemmas, and mentioning it draws a warning. `erw` sees through it.
        if "String.mk" in statements[0].library:
            yield Action("programs.rename", "erw", lemmas=["String.toList_ofList"])
        yield Action("programs.rename", "change", statements[0].updated, features={"rank": 1})
        return
    divisions = list(_divide_goal(context, features)) if is_normalized else []
    yield from divisions
    if is_normalized and context.facts.target.head == "Exists" and features["is_verification_condition"]:
        yield from _choose_witnesses(context, features)
    features = {
        **features,
        "needs_induction": bool(statements[0].recursive) or mentions_constant(statements[:1], *LOOP_FUNCTIONS),
        "has_parts": any(action.rule != "programs.directions" for action in divisions),
    }
    yield from _close_goal(context, statements, features, is_normalized, cancellation)


def _divide_goal(context: GoalContext, features: Mapping[str, float]) -> Iterator[Action]:
    """These steps lose nothing and commute, so one order is enough unless `split` fails."""
    target = context.facts.target
    can_split = target.has_branches and target.head != "∀" and context.history[-1].rule != "programs.split"
    if can_split:
        yield Action("programs.split", "repeat'", "split", features=features)
    if target.head == "And":
        yield Action("programs.conjuncts", "and_intros", features={**features, "is_other_order": can_split})
    elif target.head == "∀":
        yield Action("programs.intros", "intros", features=features)
    elif target.head == "Iff" and not any(definition.is_recursive for definition in context.own_definitions):
        yield Action("programs.directions", "constructor", features=features)


def _choose_witnesses(context: GoalContext, features: Mapping[str, float]) -> Iterator[Action]:
    """A program has usually stored the witness in a variable, which its result then mentions."""
    used = {action.arguments for action in context.history}
    variables = [v for v in context.facts.variables if v.type_key == context.facts.target.binder_type_key]
    arguments = (f"⟨{variable.name}, ?_⟩" for variable in variables if variable.is_in_target)
    for rank, argument in enumerate(a for a in arguments if a not in used):
        yield Action("programs.witness", "refine", argument, features={**features, "rank": rank})


def _relates_neighbors(hypothesis: Hypothesis) -> bool:
    """Whether it may be `∀ i, a[i]! ≤ a[i + 1]!`, which gives a fact about distant elements only by induction."""
    return hypothesis.head == "∀" and {"HAdd.hAdd", "GetElem?.getElem!"} <= hypothesis.constants


def _close_goal(
    context: GoalContext,
    statements: Sequence[UnfoldedStatement],
    features: Mapping[str, float],
    is_normalized: bool,
    cancellation: CancellationToken,
) -> Iterator[Action]:
    hints = select_grind_lemmas(context, statements, cancellation)
    facts, then_grind = state_facts(context, statements), format_then_grind(hints)

    def create_restatement(
        rule: str, tactic: str, rewrites: Sequence[str], location: str = "", suffix: str = then_grind
    ) -> Action:
        return Action(
            f"programs.{rule}",
            tactic,
            lemmas=rewrites,
            location=location,
            suffix=suffix,
            preamble=facts,
            features=features,
            has_optional_lemmas=True,
        )

    if is_normalized:
        yield create_restatement("simp_grind", "simp_all", [])
        yield Action("programs.grind", "grind", lemmas=hints, preamble=facts, features=features)
        if has_mirrored_index(context.facts.statements):
            yield Action("programs.shallow_grind", SHALLOW_GRIND, lemmas=hints, features=features)
    if is_indexed(statements) and (rewrites := select_rewrites(BY_INDEX, statements)):
        # Sortedness by index has an instance for each pair of elements, so the target alone is restated first.
        if in_target := select_rewrites(BY_INDEX, statements[:1]):
            yield create_restatement("by_index", "simp +zetaDelta", in_target)
        if location := format_location(statements, BY_INDEX):
            yield create_restatement("hypotheses_by_index", "simp +zetaDelta", rewrites, location)
            yield create_restatement("restate", "simp_all +zetaDelta", [*rewrites, "List.mem_iff_getElem"])
    if is_indexed(statements[:1]) and any(map(_relates_neighbors, context.facts.proofs)):
        indices = [v.name for v in context.facts.variables if v.head == "Nat" and v.name in context.goal.renamed]
        for index in indices[-1:]:
            yield Action("programs.index_induction", "induction", index, suffix=then_grind, features=features)
    has_members = mentions_constant(statements, "Membership.mem", "List.all")
    if has_members and (is_indexed(statements) or "List.Pairwise" in statements[0].library):
        lemmas = [*hints, *select_rewrites(MEMBERSHIP_LEMMAS, statements)]
        yield Action("programs.membership", "grind", lemmas=lemmas, preamble=facts, features=features)
    if mentions_constant(statements, "List.Perm"):
        suffix = format_then_grind([*hints, *select_rewrites(_COUNT_LEMMAS, statements)])
        rule = "by_count" if context.facts.target.head == "List.Perm" else "restate"
        yield create_restatement(rule, "simp_all +zetaDelta", _BY_COUNT, suffix=suffix)
    if mentions_constant(statements[:1], *_ARRAY_TRAVERSALS):
        # As a list, the array meets the invariants, which are stated for lists.
        for array in [v.name for v in context.facts.variables if v.head == "Array" and v.is_in_target][:1]:
            suffix = f"<;> simp_all {then_grind}"
            yield Action("programs.array_as_list", "cases", array, suffix=suffix, features=features)
    if "List.Pairwise" in statements[0].library and not statements[0].recursive:
        suffix = f"<;> {BY_SUBLIST} {then_grind}"
        yield create_restatement("by_sublist", "simp_all", select_rewrites(_SORTED_PARTS, statements), suffix=suffix)
    for table in _RESTATEMENTS:
        if rewrites := select_rewrites(table, statements):
            yield create_restatement("restate", "simp_all +zetaDelta", rewrites)
