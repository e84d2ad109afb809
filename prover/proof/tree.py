"""A proof as a tree of actions."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from prover.lean.messages import LiveGoal
from prover.proof.action import Action

#: The action of a branch that a partial proof leaves to the user.
OPEN = Action("", "sorry")
_TOKEN = re.compile(r"[\w.'?!]+|\S")


def count_tokens(text: str) -> int:
    return len(_TOKEN.findall(text))


@dataclass(frozen=True)
class ProofTree:
    goal: LiveGoal
    action: Action
    #: A proof for each goal that the action leaves.
    branches: tuple[ProofTree, ...] = ()
    #: The unproved declarations, axioms and section variables that the action uses.
    unproved_dependencies: tuple[str, ...] = ()
    #: The declarations in the proof term of an action that closes its goal.
    cited: tuple[str, ...] = ()
    #: The generator that proposed the action.
    source: str = ""

    def iterate_steps(self) -> Iterator[ProofTree]:
        yield self
        for branch in self.branches:
            yield from branch.iterate_steps()

    @cached_property
    def is_unconditional(self) -> bool:
        return not self.unproved_dependencies and all(branch.is_unconditional for branch in self.branches)

    @cached_property
    def token_count(self) -> int:
        """An estimate for the rendered script, in which equal branches are written once."""
        distinct = {branch.tactics: branch.token_count for branch in self.branches}
        counts = list(distinct.values()) if len(distinct) == 1 else [branch.token_count for branch in self.branches]
        return count_tokens(self.action.text) + sum(counts) + len(counts)

    @cached_property
    def tactics(self) -> tuple[str, ...]:
        return tuple(step.action.text for step in self.iterate_steps())

    @property
    def rank(self) -> tuple[bool, int]:
        """Lower is better."""
        return not self.is_unconditional, self.token_count
