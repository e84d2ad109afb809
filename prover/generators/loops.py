"""`⊢ P (forIn xs init body).run` gets `refine list_rule (fun pre s => invariant) ?_ ?_ ?_`, or `mvcgen invariants`.

Lean infers the invariant. An inner loop gets its own, in the goal for an iteration of the outer loop.
"""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from prover.cancellation import CancellationToken
from prover.generators.context import GoalContext
from prover.generators.loop_rules import LOOP_RULES
from prover.generators.obligations import close_obligation
from prover.generators.programs import DO_RULES, LOOP_FUNCTIONS, get_own_modules
from prover.generators.restatements import Rewrites, format_location, select_rewrites
from prover.lean.program_queries import DoInvariant, get_unfolded_statements, infer_do_invariant
from prover.proof.action import Action, DeferredExpansion, Proposal
from prover.text import split_words

_RANGE_PROOF = "by intros; apply List.ext_getElem <;> simp"
#: These make each loop of a `do` block iterate over a list, which for a range of numbers is `List.range'`.
_CONVERSIONS: Rewrites = {
    "Std.Legacy.Range.mk": (
        *(f"Std.Legacy.Range.{name}" for name in ("forIn_eq_forIn_range'", "forIn'_eq_forIn'_range'", "size")),
        *("Nat.sub_zero", "Nat.add_sub_cancel", "Nat.div_one"),
    ),
    "Std.Rco.mk": (
        *("forIn", "Std.Rco.forIn'_eq_forIn'_toList"),
        f"show ∀ a b : Nat, (a...b).toList = List.range' a (b - a) {_RANGE_PROOF}",
    ),
    "Std.Rcc.mk": (
        *("forIn", "Std.Rcc.forIn'_eq_forIn'_toList"),
        f"show ∀ a b : Nat, (a...=b).toList = List.range' a (b + 1 - a) {_RANGE_PROOF}",
    ),
    "List.range": ("List.range_eq_range'",),
    "String": ("String.forIn_eq_forIn_toList",),
    "Array": ("↓ ← Array.forIn_toList",),
}
#: The steps after which the hole's goal may still hide its loops behind definitions.
_OPENING_RULES = ("logic.intro", "loops.unfold_triple")
_COLLECTION_PATTERNS = {"range": "(List.range' _ _)", "list": "(_ : List _)", "while": "Lean.Loop.mk"}
#: The tags that `refine` gives to the premises of a rule for an iteration and for the exit.
_STEP_TAG, _EXIT_TAG = "refine_2", "refine_3"


@dataclass(slots=True, eq=False, kw_only=True)
class _RuleApplication(Action):
    loop: DoInvariant


def generate_actions(context: GoalContext) -> Iterator[Proposal]:
    last = context.history[-1] if context.history else None
    if isinstance(last, _RuleApplication) and context.goal.tag in (_STEP_TAG, _EXIT_TAG):
        yield _introduce_state(context, last.loop)
    elif not context.facts.target.constants.isdisjoint(LOOP_FUNCTIONS):
        if not context.count_steps("induction", "fun_induction"):
            is_planned = last is None or last.rule.startswith(DO_RULES)
            yield DeferredExpansion("loops.expand", partial(_apply_rule, context), {"is_planned": is_planned})
            yield DeferredExpansion("loops.expand_unfolding", partial(_expose_loops, context), {"is_planned": True})
            if last and last.rule.startswith(DO_RULES) and context.facts.target.has_branches:
                yield Action("loops.split", "split")
    elif last and last.rule.startswith(DO_RULES) and last.rule != "loops.unfold_triple":
        if stated := _get_stated_rules(context):
            yield Action("loops.clear", "clear", " ".join(stated))
        else:
            yield from close_obligation(context)
            if context.facts.target.head == "And":
                yield Action("loops.conjuncts", "and_intros")
            if "ForInStep" in context.facts.target.constants:
                yield Action(
                    "loops.split_paths",
                    "simp only",
                    lemmas=["apply_ite Id.run", "Id.run_pure"],
                    suffix="<;> repeat' split",
                    has_optional_lemmas=True,
                )
    elif context.own_definitions and all(action.rule.startswith(_OPENING_RULES) for action in context.history):
        yield DeferredExpansion("loops.expand_unfolding", partial(_expose_loops, context))


def _get_stated_rules(context: GoalContext) -> list[str]:
    """They stay in scope for as long as the goal has loops. They would slow down `grind` and `simp_all`."""
    return [rule for kind in LOOP_RULES if (rule := f"{kind}_rule") in context.goal.names]


def _expose_loops(context: GoalContext, cancellation: CancellationToken) -> Iterator[Action]:
    """Restates the outermost loops behind the target's definitions as `Id.run (forIn list …)`."""
    statements = get_unfolded_statements(context.lean, context.goal, get_own_modules(context), cancellation)
    if statements[0].library.isdisjoint(LOOP_FUNCTIONS):
        return
    if context.facts.target.head == "Std.Do.Triple":
        yield Action("loops.unfold_triple", "simp", lemmas=["Std.Do.Triple", "Std.Do.wp"], has_optional_lemmas=True)
        return
    definitions = context.search.filter_lemmas("simp", (n for s in statements for n in s.nonrecursive), cancellation)
    lemmas = [*definitions, *select_rewrites(_CONVERSIONS, statements[:1]), "Id.run_bind", "Id.run_pure"]
    yield Action(
        "programs.unfold_do",
        "simp only",
        lemmas=lemmas,
        location=format_location(statements, {}),
        has_optional_lemmas=True,
    )


def _format_pattern(names: Sequence[str], body: str) -> str:
    """A tuple of `names`, in which those that `body` does not use are `_`."""
    words = set(split_words(body))
    entries = [name if name in words else "_" for name in names]
    return f"({', '.join(entries)})" if len(entries) > 1 else entries[0]


def _format_function(loop: DoInvariant, body: str) -> str:
    patterns = [_format_pattern(names, body) for names in (loop.cursor[:1], loop.variables) if names]
    return f"(fun {' '.join(patterns)} => {body})"


def _apply_rule(context: GoalContext, cancellation: CancellationToken) -> Iterator[Action]:
    loop = infer_do_invariant(context.lean, context.goal, context.search.root, get_own_modules(context), cancellation)
    if loop is None:
        return
    name, result, equation = f"{loop.kind}_rule", context.get_unused_name("result"), context.get_unused_name("h")
    generalize = f"generalize {equation} : Id.run ({loop.function} {_COLLECTION_PATTERNS[loop.kind]} _ _) = {result}"
    stated = _get_stated_rules(context)
    last_arguments = _format_function(loop, loop.measure) if loop.measure else "?_"
    yield _RuleApplication(
        "loops.rule",
        "refine",
        f"{name} {_format_function(loop, loop.invariant)} {last_arguments} ?_ ?_",
        preamble=[*([] if name in stated else [LOOP_RULES[loop.kind]]), generalize, f"revert {result}"],
        suffix=f"<;> clear {' '.join(dict.fromkeys([*stated, name]))}" if loop.is_last else "",
        features={"is_mvcgen_imported": bool(loop.postcondition)},
        loop=loop,
    )
    if loop.postcondition:
        preamble = [generalize, f"apply Std.Do.Id.of_wp_run_eq {equation}", f"clear {equation} {result}"]
        mvcgen = "\n".join(["mvcgen invariants", *_format_mvcgen_invariants(context, loop, loop.postcondition)])
        # Where its notation is not open, or its warning about being experimental is on, the first form is rejected.
        scoped = f"open Std.Do in set_option mvcgen.warning false in\n{textwrap.indent(mvcgen, '  ')}"
        for rank, text in enumerate((mvcgen, scoped)):
            keyword, _, arguments = text.partition(" ")
            yield Action("loops.mvcgen", keyword, arguments, preamble=preamble, features={"rank": rank})


def _format_mvcgen_invariants(context: GoalContext, loop: DoInvariant, postcondition: str) -> list[str]:
    """Its lines. Unlike our rules, `mvcgen` requires the invariant to describe the state after an early exit too."""
    if loop.measure:
        return [
            f"| inv1 => {_format_function(loop, f'⟨{loop.measure}⟩')}",
            "| inv2 =>",
            "  ⇓state => match state with",
            f"  | .inl {_format_pattern(loop.variables, loop.invariant)} => ⌜{loop.invariant}⌝",
            f"  | .inr {_format_pattern(loop.variables, postcondition)} => ⌜{postcondition}⌝",
        ]
    cursor = context.get_unused_name("cursor")
    body = loop.invariant
    if loop.cursor[0] in split_words(body):
        index = f"{cursor}.prefix.length" + ("" if loop.start == "0" else f" + {loop.start}")
        body = f"let {loop.cursor[0]} := {index if loop.start else f'{cursor}.prefix'}; {body}"
    if loop.has_exit:
        body = f"({body}) ∨ {cursor}.suffix = [] ∧ ({postcondition})"
    return [f"| inv1 => ⇓{_format_pattern([cursor, *loop.variables], body)} => ⌜{body}⌝"]


def _introduce_state(context: GoalContext, loop: DoInvariant) -> Action:
    def format_tuple(names: Sequence[str]) -> str:
        return f"⟨{', '.join(names)}⟩" if len(names) > 1 else names[0] if names else "_"

    state, clauses = format_tuple(loop.variables), format_tuple(["_"] * loop.clause_count)
    patterns = [state, clauses]
    if context.goal.tag == _STEP_TAG and loop.kind == "range":
        patterns = [*loop.cursor, state, "_ _ _", clauses]
    elif context.goal.tag == _STEP_TAG and loop.kind == "list":
        scope = replace(context, goal=replace(context.goal, names=(*context.goal.names, *loop.variables)))
        consumed, rest = loop.cursor
        patterns = [consumed, scope.get_unused_name("x"), rest, state, "_", scope.get_unused_name("hpre"), clauses]
    # A tuple of variables leaves `match (a, b) with …` in a single clause, and in the goal for an iteration.
    has_match = len(loop.variables) > 1 and (loop.clause_count == 1 or context.goal.tag == _STEP_TAG)
    suffix = "<;> dsimp only at *" if has_match else ""
    return Action("loops.intro", "rintro", " ".join(patterns), suffix=suffix)
