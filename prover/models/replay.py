"""Replays a failed whole proof step by step, so that the search can continue from the steps that succeed."""

import re
import textwrap
from collections.abc import Iterator, Sequence

from prover.cancellation import CancellationToken
from prover.lean.client import TacticRequest
from prover.lean.messages import LiveGoal
from prover.lean.model_queries import ByteSpan, OutlineBlock, OutlineStep, create_hole_sender, get_outline
from prover.lean.tactic_runner import TacticRunner
from prover.provers.validation import is_within_limits, validate_tactic

_STEP_HEARTBEATS, _MAX_STEP_COUNT = 10_000, 100
_PARSE_TIMEOUT_SECONDS = 1.0
#: Such as `exact?`. It must not remain in a proof, and the search would run its suggestion without validation.
_SEARCH_TACTIC = re.compile(r"^\S*\?( |\Z)|\b(exact|apply|try|rw|simp|simp_all|simpa|grind|aesop)\?")

#: Pairs of a goal's key and a tactic that succeeds on that goal.
type ReplayedSteps = Iterator[tuple[str, str]]


def is_allowed_tactic(runner: TacticRunner, goal: LiveGoal, text: str, cancellation: CancellationToken) -> bool:
    """Whether the model output `text` may become an action of the search."""
    if _SEARCH_TACTIC.search(text) or not runner.allows_tactic(text):
        return False
    with cancellation.suppress_timeout():
        return validate_tactic(create_hole_sender(runner, cancellation), goal.state_id, text) is None
    return False


class ProofReplayer:
    def __init__(self, runner: TacticRunner, cancellation: CancellationToken) -> None:
        self._runner, self._cancellation = runner, cancellation
        self._remaining_step_count = _MAX_STEP_COUNT
        self._proof_bytes = b""

    def replay_proof(self, goal: LiveGoal, proof: str) -> ReplayedSteps:
        """Each step of `proof` is validated separately."""
        if not is_within_limits(proof):
            return
        self._proof_bytes = proof.encode(errors="replace")
        steps = list[OutlineStep]()
        with self._cancellation.suppress_timeout(), self._cancellation.with_timeout(_PARSE_TIMEOUT_SECONDS) as token:
            steps = get_outline(self._runner.lean, goal, proof, token)
        yield from self._replay_block(steps, goal)

    def _replay_block(self, steps: Sequence[OutlineStep], goal: LiveGoal) -> ReplayedSteps:
        goals = [goal]
        for step in steps:
            if goals and step.is_focusing and step.branches:
                branch = step.branches[0]
                yield from self._replay_block(branch.steps, self._pop_goal(goals, step.span[0], branch))
                continue
            # After a failed step, the next step may belong to a later goal.
            for index, goal in enumerate(goals):
                if (subgoals := self._run_step(goal, tactic := self._get_text(step.span))) is not None:
                    yield goal.key, tactic
                    goals[index : index + 1] = subgoals
                    break
                if step.branches and (subgoals := self._run_step(goal, tactic := self._replace_branches(step))):
                    yield goal.key, tactic
                    # `have` puts the main goal before the goal of its statement.
                    main_count = max(0, len(subgoals) - len(step.branches))
                    goals[index : index + 1], branch_goals = subgoals[:main_count], subgoals[main_count:]
                    starts = [step.span[0], *(branch.span[1] for branch in step.branches)]
                    for start, branch in zip(starts, step.branches[: len(branch_goals)], strict=False):
                        yield from self._replay_block(branch.steps, self._pop_goal(branch_goals, start, branch))
                    break

    def _pop_goal(self, goals: list[LiveGoal], start: int, branch: OutlineBlock) -> LiveGoal:
        """Removes the goal whose tag appears between `start` and `branch`, or else the first goal."""
        tags = re.findall(r"(?:case|\|) +([\w']+)", self._proof_bytes[start : branch.span[0]].decode())[-1:]
        return goals.pop(next((index for index, goal in enumerate(goals) if goal.tag in tags), 0))

    def _run_step(self, goal: LiveGoal, tactic: str) -> list[LiveGoal] | None:
        self._remaining_step_count -= 1
        if self._remaining_step_count < 0 or not is_allowed_tactic(self._runner, goal, tactic, self._cancellation):
            return None
        result = self._runner.run_tactic(goal, TacticRequest(tactic, _STEP_HEARTBEATS), self._cancellation)
        return list(result.goals) if result.status == "ok" else None

    def _replace_branches(self, step: OutlineStep) -> str:
        """The text of `step` with `?_` for each branch."""
        text = self._get_text(step.span, [branch.span for branch in step.branches])
        return re.sub(r"\Aexact\b", "refine", re.sub(r"=>\s+\?_", "=> ?_", text))

    def _get_text(self, span: ByteSpan, placeholders: Sequence[ByteSpan] = ()) -> str:
        bounds = [span[0], *(bound for placeholder in placeholders for bound in placeholder), span[1]]
        text = b"?_".join(self._proof_bytes[start:end] for start, end in zip(bounds[::2], bounds[1::2], strict=True))
        column = len(self._proof_bytes[: span[0]].rpartition(b"\n")[2].decode())
        return textwrap.dedent(" " * column + text.decode()).strip()
