"""`⊢ p ↔ q` gets `constructor`: the steps that the form of the target calls for."""

from collections.abc import Iterator
from functools import partial

from prover.generators.context import GoalContext
from prover.lean.messages import is_core_module
from prover.proof.action import Action, Proposal

_CONSTRUCTOR_RULES = {"And": "logic.conjunction", "Iff": "logic.equivalence"}
_CORE_CONNECTIVES = ("And", "Iff", "Exists", "Nonempty", "Subsingleton")
_COMMUTATION_LEMMAS = ("and_assoc", "and_comm", "and_left_comm", "or_assoc", "or_comm", "or_left_comm", "eq_comm")
_SCALAR_TYPES = ("Nat", "Int", "Bool", "")


def generate_actions(context: GoalContext) -> Iterator[Proposal]:
    target = context.facts.target
    head = target.unfolded_head
    if head == "∀":
        yield Action("logic.intros", "intros") if target.head == "∀" else Action("logic.intro", "intro", "_")
    elif head == "Or":
        yield from (Action("logic.disjunct", "left"), Action("logic.disjunct", "right"))
    elif head == "Eq":
        yield from _generate_for_equation(context)
    elif target.constructors and (head in _CORE_CONNECTIVES or not is_core_module(target.module)):
        if target.head == "And" and target.component_count > 2:
            yield Action("logic.and_intros", "and_intros")
        if head != "Exists":
            default = "logic.sole_constructor" if len(target.constructors) == 1 else "logic.first_constructor"
            yield Action(_CONSTRUCTOR_RULES.get(target.head, default), "constructor")
        yield Action("logic.constructor_assumption", "constructor", suffix="<;> assumption")
    if target.has_branches:
        yield Action("logic.split", "split")
    if head != "False" and any(hypothesis.head in ("Not", "Ne") for hypothesis in context.facts.proofs):
        yield Action("logic.exfalso", "exfalso")
    if head in ("Exists", "Or") and not context.count_steps("false_or_by_contra"):
        yield Action("logic.by_contradiction", "false_or_by_contra")
    yield Action("logic.dsimp", "dsimp only")
    yield from _normalize_terms(context)


def _normalize_terms(context: GoalContext) -> Iterator[Action]:
    """`simp` eliminates an existential variable only by an equation that is a conjunct at the top."""
    constants = context.facts.target.constants
    create_action = partial(Action, tactic="simp_all", has_optional_lemmas=True)
    if {"Exists", "And"} <= constants:
        yield create_action("logic.associate", lemmas=["and_assoc"])
    if {"Iff", "And"} <= constants or {"Iff", "Or"} <= constants:
        yield create_action("logic.commute", lemmas=_COMMUTATION_LEMMAS)
    if "Function.comp" in constants:
        yield create_action("logic.composition", lemmas=["Function.comp_def"])


def _generate_for_equation(context: GoalContext) -> Iterator[Action]:
    target = context.facts.target
    if target.carrier_head == "∀":
        yield Action("logic.funext", "funext", "_")
    elif target.carrier_head == "Bool":
        yield Action("logic.bool_iff", "rw", lemmas=["Bool.eq_iff_iff"])
    elif target.carrier_head not in _SCALAR_TYPES:
        yield Action("logic.ext", "ext")
    if not context.count_steps("symm"):
        yield Action("logic.symm", "symm")
    if target.is_congruent:
        yield Action("logic.congr", "congr", "1")
