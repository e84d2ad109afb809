"""The parts of a finished proof that can each be replaced: runs of steps that close exactly one goal."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from prover.lean.inspection import Block, Span
from prover.lean.messages import LiveGoal
from prover.lean.profiling import CommandProfile
from prover.proof.tree import count_tokens
from prover.repair.declaration import Declaration, join_spans

_SELECTS_GOAL = re.compile(r"[·.{]|(?:case'?|next|all_goals|any_goals|on_goal|pick_goal|rotate_\w+|swap)(?![\w'])")


@dataclass(frozen=True, eq=False)
class Segment:
    span: Span
    goal: LiveGoal
    heartbeats: int
    token_count: int
    #: Its block, and the indices of its steps there. Both are empty for a whole proof that is no `by` block.
    block: Block = ()
    indices: range = range(0)

    @property
    def steps_span(self) -> Span:
        """Unlike `span`, it excludes the `:= by` of a whole proof. It requires a `block`."""
        return join_spans(self.block[self.indices.start : self.indices.stop])


def selects_goal(step: str) -> bool:
    """Such a step need not act on the main goal, and its block has segments of its own."""
    return bool(_SELECTS_GOAL.match(step))


def count_code_tokens(declaration: Declaration, span: Span) -> int:
    """Excludes comments."""
    comments = filter(span.contains_span, declaration.comments)
    return count_tokens(declaration.get_text(span)) - sum(count_tokens(declaration.get_text(c)) for c in comments)


def count_proof_tokens(declaration: Declaration) -> int:
    return sum(count_code_tokens(declaration, proof) for proof in declaration.proofs)


def generate_segments(declaration: Declaration, profile: CommandProfile) -> Iterator[Segment]:
    """For each step, the steps from there to the one that closes its main goal."""
    profiles = {step.span: step for step in profile.steps}
    for block in declaration.blocks:
        if not all(span in profiles for span in block):
            continue
        steps = [profiles[span] for span in block]
        for first, step in enumerate(steps):
            if len(step.goals) != 1 or step.goals[0].has_metavariables:
                continue
            if selects_goal(declaration.get_text(step.span)):
                continue
            closing = (i for i in range(first, len(steps)) if steps[i].goal_count_after < step.goal_count_before)
            last = next(closing, None)
            if last is not None and steps[last].goal_count_after == step.goal_count_before - 1:
                span, indices = join_spans(block[first : last + 1]), range(first, last + 1)
                heartbeats = sum(steps[index].heartbeats for index in indices)
                yield Segment(span, step.goals[0], heartbeats, count_code_tokens(declaration, span), block, indices)
