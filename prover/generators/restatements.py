"""The library's lemmas that accompany a tactic about a program, by the constant that calls for them."""

from collections.abc import Mapping, Sequence

from prover.cancellation import CancellationToken
from prover.generators.context import GoalContext
from prover.generators.shapes import UNSIGNED_TYPES
from prover.lean.messages import TARGET, TypeInfo
from prover.lean.program_queries import UnfoldedStatement
from prover.proof.action import Action

type Rewrites = Mapping[str, Sequence[str]]

#: These accompany unfolding. `Array.all_eq_true` must precede the default simp set, which rewrites the hidden argument
#: `a.size` and so stops it from matching.
CONVERSIONS: Rewrites = {
    "Array.all": ("↓ Array.all_eq_true", "Array.all_eq_false", "Bool.ite_eq_true_distrib"),
    "Array.any": ("↓ Array.any_eq_true", "Array.any_eq_false", "Bool.ite_eq_true_distrib"),
    "List.all": ("↓ List.all_eq_true",),
    "List.any": ("↓ List.any_eq_true",),
    # It no longer matches once a definition is unfolded in the proposition but not in its instance.
    "Decidable.decide": ("↓ decide_eq_true_eq",),
    "List.range": ("List.mem_range",),
    "List.range'": ("List.mem_range'_1",),
    "List.isPerm": ("List.isPerm_iff",),
    "String.length": ("← String.length_toList",),
    "Array.foldl": ("← Array.foldl_toList",),
    "String.foldl": ("String.foldl_eq_foldl_toList",),
    "String.any": ("String.any", "String.contains_bool_eq"),
    # The library states its lemmas about these functions with their notation.
    **{
        f"{name}.{function}": (f"show ∀ a b : {name}, a.{function} b = a {operator} b from fun _ _ => rfl",)
        for name in ("Nat", *UNSIGNED_TYPES)
        for function, operator in (("xor", "^^^"), ("land", "&&&"), ("lor", "|||"))
    },
}
#: For a goal that also reads elements by index.
BY_INDEX: Rewrites = {
    "List.Pairwise": ("List.pairwise_iff_getElem",),
    "List.Nodup": ("List.nodup_iff_pairwise_ne", "List.pairwise_iff_getElem"),
    "List.take": ("List.mem_take_iff_getElem",),
    "List.drop": ("List.mem_drop_iff_getElem",),
    "List.reverse": ("List.ext_getElem_iff",),
    "List.zipIdx": ("List.mem_zipIdx_iff_getElem?",),
    "List.find?": ("List.find?_eq_some_iff_getElem",),
    "Array.find?": ("Array.find?_eq_some_iff_getElem",),
    "List.findIdx?": ("List.findIdx?_eq_some_iff_getElem",),
    "Array.findIdx?": ("Array.findIdx?_eq_some_iff_getElem",),
    "List.all": ("↓ List.forall_mem_iff_forall_getElem",),
    "Array.toList": ("Array.mem_iff_getElem",),
    "Membership.mem": ("Array.mem_iff_getElem", "↓ List.forall_mem_iff_forall_getElem"),
}
#: The facts that `grind` lacks, or whose patterns seldom fire, and those that it should not use.
_GRIND_LEMMAS: Rewrites = {
    # A hypothesis about `a[i]!` is otherwise never instantiated for a term `a[i]`.
    "GetElem?.getElem!": ("=_ getElem!_pos",),
    "List.Pairwise": ("List.pairwise_cons",),
    "List.mergeSort": ("List.pairwise_mergeSort", "List.mergeSort_perm"),
    "List.eraseDups": ("List.mem_eraseDups",),
    "List.drop": ("List.take_append_drop",),
    "HPow.hPow": ("!Nat.lt_two_pow_self",),
    "List.zipIdx": ("List.length_zipIdx",),
    "List.takeWhile": ("List.takeWhile_nil", "List.takeWhile_cons"),
    "List.dropWhile": ("List.dropWhile_nil", "List.dropWhile_cons"),
    "List.max?": ("List.max?_eq_some_iff",),
    "List.min?": ("List.min?_eq_some_iff",),
    "Array.ofFn": ("Array.size_ofFn", "Array.getElem_ofFn"),
    "Array.zip": ("Array.size_zip",),
    "Array.zipWith": ("Array.size_zipWith",),
    "String.ofList": ("String.toList_ofList",),
    "String.push": ("String.toList_push",),
    "String.map": ("String.toList_map",),
    # These have many instances, and the lemmas about elements and counts prove the same.
    "Array.set!": ("-Array.setIfInBounds_def",),
    "List.Perm": ("-List.Perm.append", "-List.Perm.filter"),
    "HMod.hMod": ("!Nat.mod_lt",),
    "List.take": ("List.take_of_length_le",),
}
#: Only for a step from one index to the next, since `grind` applies them to each further prefix or suffix.
STEP_LEMMAS: Rewrites = {
    "List.take": ("List.take_succ_eq_append_getElem",),
    "List.drop": ("List.drop_of_length_le", "=_ List.getElem_cons_drop"),
}
#: These relate membership to indices and to sortedness. They slow down a proof that does not need them.
MEMBERSHIP_LEMMAS: Rewrites = {
    "Membership.mem": ("→ List.getElem_of_mem", "→ Array.getElem_of_mem"),
    "List.Pairwise": ("← List.pairwise_of_forall_mem_list",),
}
#: Lean's core lacks this lemma.
_NODUP_ERASE_DUPS = """\
have nodup_eraseDups {α : Type} [BEq α] [LawfulBEq α] (l : List α) : l.eraseDups.Nodup := by
  induction l using (measure List.length).wf.induction with
  | _ l ih =>
    cases l
    · simp
    · simpa [List.eraseDups_cons] using ih _ (Nat.lt_succ_of_le (List.length_filter_le ..))"""
#: After this, `grind` can derive a list's sortedness by one relation from that by others.
BY_SUBLIST = "simp only [List.pairwise_iff_forall_sublist] at *"
#: It instantiates the hypotheses only at the terms of the goal.
SHALLOW_GRIND = "grind (genLocal := 1)"
_INDEXING_CONSTANTS = ("GetElem?.getElem!", "GetElem?.getElem?", "GetElem.getElem")


def mentions_constant(statements: Sequence[UnfoldedStatement], *constants: str) -> bool:
    return any(not statement.library.isdisjoint(constants) for statement in statements)


def is_indexed(statements: Sequence[UnfoldedStatement]) -> bool:
    return mentions_constant(statements, *_INDEXING_CONSTANTS)


def select_rewrites(table: Rewrites, statements: Sequence[UnfoldedStatement]) -> list[str]:
    return [lemma for constant, lemmas in table.items() for lemma in lemmas if mentions_constant(statements, constant)]


def select_conversions(statements: Sequence[UnfoldedStatement]) -> list[str]:
    """In a program without indices, a quantifier ranges over the members of an array."""
    lemmas = select_rewrites(CONVERSIONS, statements)
    if is_indexed(statements):
        return lemmas
    return [f"{lemma}'" if lemma.startswith("↓ Array.") else lemma for lemma in lemmas]


def format_location(statements: Sequence[UnfoldedStatement], table: Rewrites) -> str:
    """The statements that unfolding or `table` changes. `at *` would skip a precondition that the target mentions."""
    names = [s.location for s in statements if s.location != TARGET and (s.nonrecursive or select_rewrites(table, [s]))]
    return " ".join([*names, "⊢"]) if names else ""


def select_grind_lemmas(
    context: GoalContext, statements: Sequence[UnfoldedStatement], cancellation: CancellationToken
) -> list[str]:
    # Another version of Lean may lack one of them.
    lemmas = context.search.filter_lemmas("grind", select_rewrites(_GRIND_LEMMAS, statements), cancellation)
    # Most functions that panic, such as `List.head!`, have no lemmas.
    names = {name for s in statements for name in s.library if name.startswith(("List.", "Array.")) and name[-1] == "!"}
    lemmas += [f"{name}.eq_def" for name in sorted(names - {"Array.set!"})]
    # The case for a wildcard pattern states only that no earlier pattern matches.
    refuted = {name for statement in statements[1:] if "False" in statement.library for name in statement.library}
    return lemmas + [f"cases {name.partition('.')[0]}" for name in ("List.cons", "Option.some") if name in refuted]


def state_facts(context: GoalContext, statements: Sequence[UnfoldedStatement]) -> list[str]:
    """The `have` tactics that precede `grind`."""
    has_distinctness = mentions_constant(statements[:1], "List.Nodup", "List.Pairwise", "List.Perm")
    lacks_lemma = has_distinctness and mentions_constant(statements, "List.eraseDups")
    return [*[_NODUP_ERASE_DUPS] * lacks_lemma, *_state_current_elements(context, statements)]


def _state_current_elements(context: GoalContext, statements: Sequence[UnfoldedStatement]) -> list[str]:
    """For each hypothesis `list = pre ++ element :: rest`, a tactic that states the index of `element`."""
    if not (is_indexed(statements) or mentions_constant(statements, "List.range", "List.range'")):
        return []
    prefixes = {
        hypothesis.name: name
        for hypothesis in context.facts.proofs
        if hypothesis.head == "Eq" and {"HAppend.hAppend", "List.cons"} <= hypothesis.constants
        for name in hypothesis.dependencies[::-1]
        if name.startswith("pre")
    }
    return [f"have := congrArg (·[{consumed}.length]?) {name}" for name, consumed in prefixes.items()]


def format_then_grind(lemmas: Sequence[str]) -> str:
    return f"<;> {Action('', 'grind', lemmas=lemmas).text}"


def has_mirrored_index(statements: Sequence[TypeInfo]) -> bool:
    """Whether a universal statement may read both `a[k]!` and `a[n - k]!`. `grind` would instantiate it without end."""
    return any(s.head in ("∀", "Iff") and {"HSub.hSub", "GetElem?.getElem!"} <= s.constants for s in statements)
