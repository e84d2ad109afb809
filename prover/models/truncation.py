"""Truncates a model input to a length limit."""

import re
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import replace

from prover.models.prompts import ModelInput
from prover.provers.theorem import render_theorem


def truncate_input(model_input: ModelInput, is_within_limit: Callable[[ModelInput], bool]) -> ModelInput:
    """Removes, in order: premises, worst first; failures, oldest first; hypotheses, longest first; the target's end."""
    if is_within_limit(model_input):
        return model_input

    def remove_fewest(max_count: int, remove_items: Callable[[int], ModelInput]) -> ModelInput:
        return remove_items(bisect_left(range(max_count), True, key=lambda count: is_within_limit(remove_items(count))))

    premises, failures = model_input.premises, model_input.failures
    model_input = remove_fewest(
        len(premises), lambda count: replace(model_input, premises=premises[: len(premises) - count])
    )
    model_input = remove_fewest(len(failures), lambda count: replace(model_input, failures=failures[count:]))
    if is_within_limit(model_input):
        return model_input
    entries = re.split(r"\n(?=\S)", model_input.goal)
    *hypotheses, target = entries
    indices_by_length = sorted(range(len(hypotheses)), key=lambda index: -len(hypotheses[index]))

    def restate_goal(removed_count: int, target: str) -> ModelInput:
        kept = [hypotheses[index] for index in sorted(indices_by_length[removed_count:])]
        binders = [(text, f"let {text}; " in model_input.theorem) for text in kept if not text.startswith("case ")]
        theorem = render_theorem("goal", binders, target.removeprefix("⊢ "))
        return replace(model_input, goal="\n".join([*kept, target]), theorem=theorem)

    truncated = remove_fewest(len(hypotheses), lambda count: restate_goal(count, target))
    if is_within_limit(truncated):
        return truncated
    return remove_fewest(len(target) - 1, lambda count: restate_goal(len(hypotheses), target[: len(target) - count]))
