"""The steps that apply a loop's invariant, and that prove it after the induction on the loop."""

import re
from collections.abc import Iterator, Sequence

from prover.generators.context import GoalContext
from prover.generators.obligations import close_obligation
from prover.lean.messages import TARGET
from prover.proof.action import Action, Proposal
from prover.proof.lemma import Lemma

#: A loop may continue in the second operand of one of these.
_SHORT_CIRCUITS = {"Bool.and": "(a && b) = if a then b else false", "Bool.or": "(a || b) = if a then true else b"}


def use_invariant(context: GoalContext, lemma: Lemma, steps: Sequence[Action]) -> Iterator[Proposal]:
    def create_apply(name: str, *arguments: str) -> Action:
        # `grind` would instantiate the quantified hypothesis in each premise, in vain.
        return Action("conjectures.apply", "apply", " ".join([name, *arguments]), suffix=f"<;> clear {name}")

    # The first such equation is `list = consumed ++ rest`.
    equations = [h for h in context.facts.proofs if h.head == "Eq" and lemma.consumed in h.dependencies]
    splitting = equations[-1] if equations else None
    hypotheses = _get_induction_hypotheses(context)
    if not steps:
        yield create_apply(lemma.name, *lemma.initial_arguments)
    elif steps[-1].rule == "conjectures.loop_induction" and hypotheses:
        arguments = [f"_ ({splitting.name}.trans (List.append_cons ..))"] if splitting else []
        yield (application := create_apply(hypotheses[0], *arguments))
        for operator, branches in _SHORT_CIRCUITS.items():
            if operator in context.facts.target.constants:
                suffix = f"<;> first | {application.text} | clear {hypotheses[0]}"
                preamble = [f"rw [show ∀ a b, {branches} by decide]"]
                yield Action("conjectures.apply", "split", preamble=preamble, suffix=suffix, features={"rank": 1})
    elif steps[-1].rule == "conjectures.loop_induction" and (pattern := _find_result_pattern(lemma)):
        yield Action("conjectures.result", "rintro", pattern)
    elif steps[-1].rule.startswith("conjectures.") and steps[-1].rule != "conjectures.revert":
        if splitting and "List.nil" in splitting.constants and steps[-1].rule != "conjectures.apply":
            preamble = [f"rw [List.append_nil] at {splitting.name}"]
            yield Action("conjectures.consumed", "subst", splitting.name, preamble=preamble)
        yield from close_obligation(context)
        yield from _revert_inner_loops(context, lemma)


def is_exit(context: GoalContext, step: Action) -> bool:
    """Whether `step` has left the goal for an exit of a loop."""
    return step.rule == "conjectures.loop_induction" and not _get_induction_hypotheses(context)


def _get_induction_hypotheses(context: GoalContext) -> list[str]:
    return [h.name for h in context.facts.proofs if h.name.startswith("ih") and h.name in context.goal.renamed]


def _find_result_pattern(lemma: Lemma) -> str:
    """If `lemma` assumes a constructor for its loop's result, the pattern that substitutes that at an exit."""
    call = re.escape(lemma.inductions[0][0])
    match = re.match(rf"(∀ \(.*?\), )?{call} = (some \S+|none|true|false) → ", lemma.conclusion)
    return "" if not match else "_ ⟨⟩" if match[1] else "⟨⟩"


def _revert_inner_loops(context: GoalContext, lemma: Lemma) -> Iterator[Action]:
    """A branch on the result of an inner loop leaves a hypothesis about it. In the target, it can get an invariant."""
    outer_function = lemma.inductions[0][0].partition(" ")[0]
    for definition in context.own_definitions:
        locations = [name for name in definition.locations if name != TARGET and not name.startswith(("ih", "inv"))]
        if locations and definition.is_recursive and not definition.depth and definition.name != outer_function:
            yield Action("conjectures.revert", "revert", " ".join(_get_pattern_variables(context, locations[-1])))


def _get_pattern_variables(context: GoalContext, name: str) -> list[str]:
    """The hypothesis `name`, after the new variables that no other hypothesis mentions. Tests must not draw those."""
    shared = {used for h in context.facts.proofs if h.name != name for used in h.dependencies}
    equation = next(h for h in context.facts.proofs if h.name == name)
    variables = equation.dependencies if "Option.some" in equation.constants else ()
    return [*(v for v in variables[-1:] if v not in shared and v not in context.search.root.names), name]
