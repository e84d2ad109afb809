"""What the solver needs of a prover and of its search in a hole."""

import math
from collections.abc import Callable
from typing import Protocol

from prover.cancellation import CancellationToken
from prover.generators.context import HoleContext
from prover.lean.messages import LiveGoal
from prover.proof.tree import ProofTree
from prover.search.graph import SearchGraph


class Search(Protocol):
    """A search that can be paused and resumed."""

    graph: SearchGraph
    #: False for a researcher's prover, whose proof minimization could replace by `omega`.
    is_minimizable: bool
    #: The cost so far.
    heartbeats: float

    @property
    def is_exhausted(self) -> bool: ...

    def find_next_proof(self, cancellation: CancellationToken, max_heartbeats: float = math.inf) -> ProofTree | None:
        """A proof that it has not yet returned; `None` if it is cancelled, exhausted or at `max_heartbeats`."""

    def reject_proof(self, proof: ProofTree) -> None:
        """Lean did not accept `proof` in place."""

    def get_best_path(self) -> list[str]:
        """The tactics of the path that has made the most progress."""

    def get_stuck_goal(self, is_false: Callable[[LiveGoal], bool]) -> LiveGoal | None:
        """The goal at the end of that path. A path that ends in a false goal took a wrong step, and is dropped."""

    def extract_partial_proofs(self) -> list[ProofTree]:
        """Case splits with some branches left open, the best first."""


class HoleProver(Protocol):
    def search_hole(self, goal: LiveGoal, context: HoleContext) -> Search: ...

    def get_uncounted_seconds(self) -> float: ...
