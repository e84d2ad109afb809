"""The state and the results of the work on one hole. `JobRunner` advances it."""

import copy
import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from prover.cancellation import CancellationToken
from prover.lean.buffer import Breakage
from prover.lean.crashes import CrashHistory
from prover.lean.hole import Hole
from prover.proof.tree import ProofTree
from prover.script.render import Script
from prover.search.interface import Search
from prover.solver.clock import Clock
from prover.solver.counterexample import Counterexample
from prover.solver.hints import Hints
from prover.solver.refuter import Refuter
from prover.solver.suggestion import (
    Suggestion,
)
from prover.text import SourceText

Stage = Literal["check", "search", "minimize", "done"]

_ids = itertools.count(1)


class HoleJob:
    """It belongs to one elaboration of its hole. After an edit, a successor inherits its results."""

    def __init__(self, hole: Hole, budget: float, scripts: Sequence[Script] = ()) -> None:
        self.id = next(_ids)
        self.hole = hole
        #: Where the hole is in the latest text.
        self.span = hole.start, hole.end
        #: Whether Lean holds the hole as it is in the latest text, so that work can continue.
        self.is_bound = True
        #: Whether the latest text is as it was up to `hole.command_end_offset`, so that the suggestions are valid.
        self.is_valid = True
        self.budget = budget
        self.clock = Clock()
        self.suggestions: tuple[Suggestion, ...] = ()
        #: The results for a hole without a proof.
        self.counterexample: Counterexample | None = None
        self.partial_proof: Suggestion | None = None
        self.hints = Hints()
        #: Earlier proofs that await a new check.
        self.unchecked_scripts = list(scripts)
        self.stage: Stage = "done" if not hole.goals else "check" if scripts else "search"
        self.crash_history = CrashHistory()
        self.crash_count = 0
        #: Why the search failed, if an exception or repeated crashes ended it.
        self.error: str | None = None
        #: Set, and replaced, when pending requests to a model are no longer needed.
        self.model_requests = CancellationToken()
        self.searches: list[Search] = []
        #: After the timeout, it waits for a model's reply and checks it.
        self.reply_search: Search | None = None
        self.refuter = Refuter(hole.goals)
        self.unchecked_partial_proof: Suggestion | None = None
        self.has_given_up = False
        self.proofs: list[ProofTree | None] = []
        self.unchecked_proofs: list[list[ProofTree]] = []
        self.rejected_scripts: set[Script] = set()
        #: Whether the hole's scope has Mathlib's tactics, once that is known.
        self.has_mathlib: bool | None = None
        self._tactic_count = 0
        self._heartbeats = 0.0
        self._best_path: list[str] = []

    @property
    def elapsed_seconds(self) -> float:
        return self.clock.read().elapsed_seconds

    @property
    def served_seconds(self) -> float:
        return self.clock.read().served_seconds

    @property
    def remaining_seconds(self) -> float:
        return self.budget - self.clock.read().charged_seconds

    @property
    def tactic_count(self) -> int:
        return self._tactic_count + sum(search.graph.step_count for search in self.searches)

    @property
    def heartbeats(self) -> float:
        return self._heartbeats + sum(search.heartbeats for search in self.searches)

    @property
    def is_proved(self) -> bool:
        return any(not suggestion.unproved_dependencies for suggestion in self.suggestions)

    @property
    def scripts(self) -> list[Script]:
        return list(dict.fromkeys([*(suggestion.script for suggestion in self.suggestions), *self.unchecked_scripts]))

    def get_best_path(self) -> list[str]:
        unsolved = (search for search, proof in zip(self.searches, self.proofs, strict=False) if proof is None)
        return next((search.get_best_path() for search in unsolved), self._best_path)

    def create_successor(self, hole: Hole, budget: float, *, crashed: bool) -> HoleJob:
        """Keeps the used budget if `environment_hash` is unchanged and the search ended or `crashed` is true."""
        successor = HoleJob(hole, budget, self.scripts)
        successor.id = self.id
        self.cancel_model_requests()
        if hole.environment_hash == self.hole.environment_hash:
            successor.crash_history = self.crash_history
        if self.is_proved or (
            hole.environment_hash == self.hole.environment_hash
            and (crashed or self.stage == "done" or self.has_given_up)
        ):
            successor.clock, successor._tactic_count, successor._best_path = (
                self.clock.copy(),
                self.tactic_count,
                self.get_best_path(),
            )
            successor._heartbeats = self.heartbeats
            successor.budget, successor.crash_count, successor.error = self.budget, self.crash_count, self.error
            if not self.is_proved and (self.stage == "done" or self.has_given_up):
                successor.counterexample, successor.hints, successor.has_given_up = (
                    self.counterexample,
                    self.hints,
                    True,
                )
                successor.unchecked_partial_proof = self.partial_proof or self.unchecked_partial_proof
                successor.stage = (
                    "check" if successor.unchecked_scripts or successor.unchecked_partial_proof else "done"
                )
        return successor

    def create_summary(self) -> HoleJob:
        """What a successor needs, without the graphs or the text: each keystroke in a statement retires a job."""
        kept = copy.copy(self)
        kept.reply_search = None
        kept.release_searches()
        kept.refuter = Refuter(())
        kept.hole, kept.clock = replace(self.hole, source=SourceText("")), self.clock.copy()
        return kept

    def extend_budget(self, seconds: float) -> None:
        self.budget = max(self.budget if self.stage != "done" else 0, self.clock.read().charged_seconds) + seconds
        self.has_given_up, self.error, self.crash_count, self.reply_search = False, None, 0, None
        if self.stage == "done" and self.hole.goals and not self.counterexample:
            self.stage = "minimize" if self.is_proved and self.proofs else "search"

    def record_failure(self, error: str) -> None:
        """Ends the work on this hole alone. Its suggestions stay."""
        self.reply_search = None
        self.release_searches()
        self.stage, self.unchecked_scripts, self.error = "done", [], error

    def cancel_model_requests(self) -> None:
        pending, self.model_requests = self.model_requests, CancellationToken()
        pending.set()

    def mark_breakage(self, suggestion: Suggestion, breakage: Breakage) -> None:
        marked = replace(suggestion, breakage=breakage)
        self.suggestions = tuple(marked if other == suggestion else other for other in self.suggestions)
        self.partial_proof = marked if self.partial_proof == suggestion else self.partial_proof

    def withdraw_dependents(self, refuted: set[str]) -> None:
        """Drops the suggestions that depend on a declaration in `refuted`."""
        self.suggestions = tuple(
            suggestion for suggestion in self.suggestions if refuted.isdisjoint(suggestion.unproved_dependencies)
        )
        if self.stage == "minimize" and not self.suggestions:
            self.stage = "done"

    def release_searches(self) -> None:
        """Drops the search graphs."""
        if not self.reply_search:
            self.cancel_model_requests()
        self._tactic_count, self._heartbeats, self._best_path = self.tactic_count, self.heartbeats, self.get_best_path()
        self.searches, self.proofs, self.unchecked_proofs = [], [], []
        if self.stage == "minimize":
            self.stage = "done"
