"""Renders a chain of steps, applied to any goals in any order, as a tactic script."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from prover.pantograph.goals import GoalState, get_tactic_fields
from prover.script.render import render_bullet


@dataclass(frozen=True)
class ChainStep:
    before: GoalState
    goal_id: int
    tactic: str
    after: GoalState

    @property
    def goal(self) -> str:
        return self.before.goals[self.goal_id].id

    @property
    def new_goals(self) -> list[str]:
        siblings = {goal.id for goal in self.before.goals} - {self.goal}
        return [goal.id for goal in self.after.goals if goal.id not in siblings]


def render_tactic(tactic: Any) -> str:
    """Any of Pantograph's kinds of tactic, as Lean source."""
    match get_tactic_fields(tactic):
        case {"have": statement, "binderName": name}:
            return f"refine (have {name} : {statement} := ?_; ?_)"
        case {"let": statement, "binderName": name}:
            return f"refine (let {name} : {statement} := ?{name}; ?_)"
        case {"expr": term} | {"draft": term}:
            return "refine " + re.sub(r"\bsorry\b", "?_", term)
        case {"mode": _}:
            raise TypeError(f"A search cannot use {tactic}: return a whole `conv` or `calc` block as text")
    return str(tactic)


def render_scripts(chain: Sequence[ChainStep], *, prefers_bullets: bool) -> Iterator[list[str]]:
    """Candidate scripts for `chain`, the most readable first. The caller must check them with Lean."""
    for uses_bullets in (prefers_bullets, not prefers_bullets):
        yield _render_nested(chain, 0, uses_bullets)
    yield _render_rotated(chain)


def _render_nested(chain: Sequence[ChainStep], index: int, uses_bullets: bool) -> list[str]:
    """Groups the steps by goal. A goal that unification solved has no step."""
    step_indices = {step.goal: position for position, step in reversed(list(enumerate(chain))) if position > index}
    branches = [
        _render_nested(chain, step_indices[goal], uses_bullets)
        for goal in chain[index].new_goals
        if goal in step_indices
    ]
    blocks = map(render_bullet, branches) if uses_bullets and len(branches) > 1 else branches
    return [*chain[index].tactic.split("\n"), *(line for branch in blocks for line in branch)]


def _render_rotated(chain: Sequence[ChainStep]) -> list[str]:
    """Keeps the order of execution, which matters if goals share a metavariable."""
    lines, goals = [], [chain[0].goal]
    for step in chain:
        index = goals.index(step.goal)
        lines += [f"rotate_left {index}"] if index else []
        tactic = step.tactic.split("\n")
        lines += ["focus", *("  " + line for line in tactic)] if len(goals) > 1 else tactic
        open_goals = {goal.id for goal in step.after.goals}
        goals = step.new_goals + [goal for goal in goals[index + 1 :] + goals[:index] if goal in open_goals]
    return lines
