"""Runs one stage of a job: search, check or minimization, or else a partial proof and hints."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from prover.cancellation import CancellationToken
from prover.errors import RequestError
from prover.generators.context import HoleContext, is_mathlib_imported
from prover.lean.buffer import Buffer
from prover.proof.tree import ProofTree
from prover.script.minimize import ProofMinimizer
from prover.script.render import Script, render_alternatives, render_script
from prover.script.review import get_review_penalty
from prover.search.interface import HoleProver, Search
from prover.solver.breakage import find_breakage, mark_breakage_if_quick
from prover.solver.clock import Clock
from prover.solver.hints import Hints, collect_hints
from prover.solver.job import HoleJob
from prover.solver.late_reply import AwaitsReply
from prover.solver.options import SolverOptions
from prover.solver.partial_proof import check_partial_proof, find_partial_proof
from prover.solver.suggestion import (
    MAX_SUGGESTIONS,
    check_in_place,
    count_script_tokens,
    get_tactic_names,
    select_best,
)

#: Once a hole has a proof: the limit for minimizing, and for searching other proofs. That search gets a budget in
#: proportion to the first proof's tokens and to the cost of finding it.
_MINIMIZATION_HEARTBEATS = 30_000
_MAX_ALTERNATIVE_HEARTBEATS, _ALTERNATIVE_HEARTBEATS_PER_TOKEN, _ALTERNATIVE_COST_RATIO = 15_000, 200, 0.3
_ALTERNATIVE_HEARTBEATS_PER_PENALTY = 1000
#: The first suggestion may list this many lemmas for a `grind` in a branch, without a test that it needs them.
_MAX_UNMINIMIZED_LEMMA_COUNT = 4
#: The end of a slice cancels the running tactics, and the next one starts them again. During one-time work the
#: remaining time does not fall, so short slices would repeat until that work ends.
_MIN_SLICE_SECONDS, _MIN_UNCOUNTED_SLICE_SECONDS = 0.05, 1.0

logger = logging.getLogger(__name__)


class JobRunner:
    def __init__(
        self,
        job: HoleJob,
        buffer: Buffer,
        context: HoleContext,
        options: SolverOptions,
        cancellation: CancellationToken,
    ) -> None:
        self._job, self._buffer, self._context = job, buffer, context
        self._options, self._cancellation = options, cancellation

    def run_stage(self, prover: HoleProver) -> None:
        """Continues the current stage, until it ends or is cancelled."""
        job, lean = self._job, self._buffer.lean

        def get_uncounted_seconds() -> float:
            return self._context.environment.busy.seconds + prover.get_uncounted_seconds()

        with job.clock.measure_time(get_uncounted_seconds, lean.starvation if lean.is_background else None):
            if job.stage == "check":
                self._recheck_scripts()
            elif job.reply_search:
                self._await_reply(job.reply_search)
            elif job.stage == "search":
                job.searches = job.searches or [prover.search_hole(goal, self._context) for goal in job.hole.goals]
                job.proofs = job.proofs or [None] * len(job.searches)
                self._search_proofs()
            elif job.stage == "minimize":
                self._minimize_proofs()

    def _recheck_scripts(self) -> None:
        job = self._job
        if (old := job.unchecked_partial_proof) and old.cases:
            job.partial_proof = check_partial_proof(self._buffer, job.hole, old.script, old.cases, self._cancellation)
            job.unchecked_partial_proof = None
        had_proofs = bool(job.unchecked_scripts)
        while job.unchecked_scripts:
            self._suggest_script(job.unchecked_scripts[0])
            job.unchecked_scripts = job.unchecked_scripts[1:]
        if had_proofs and not job.suggestions:
            job.clock, job.has_given_up = Clock(), False
        job.stage = "done" if job.is_proved or job.has_given_up else "search"

    def _search_proofs(self) -> None:
        job = self._job
        while not self._cancellation.is_set():
            if job.unchecked_proofs:
                suggestions = job.suggestions
                if self._suggest_proofs(job.unchecked_proofs[0]):
                    self._end_search()
                if (
                    all(proof.is_unconditional for proof in job.unchecked_proofs.pop(0))
                    and job.suggestions != suggestions
                    and not job.is_proved
                ):
                    # The check found that a deferred proof is incomplete. A new search takes that into account.
                    job.release_searches()
                    return
                if job.stage != "search":
                    return
                continue
            # A goal with no proof comes before one whose proof is conditional.
            index = min(
                range(len(job.proofs)),
                key=lambda i: proof.is_unconditional + 1 if (proof := job.proofs[i]) else 0,
            )
            search, remaining_heartbeats = job.searches[index], self._options.max_heartbeats - job.heartbeats
            if (
                job.refuter.counterexample
                or job.remaining_seconds <= 0
                or remaining_heartbeats <= 0
                or search.is_exhausted
            ):
                self._give_up(index)
                if isinstance(search, AwaitsReply) and len(job.searches) == 1 and not job.refuter.counterexample:
                    job.reply_search = search.create_reply_search()
                if not job.reply_search:
                    self._end_search()
                return
            min_seconds = (
                _MIN_UNCOUNTED_SLICE_SECONDS if self._context.environment.busy.is_running else _MIN_SLICE_SECONDS
            )
            with self._cancellation.with_timeout(max(job.remaining_seconds, min_seconds)) as limited:
                job.refuter.start_rounds(self._context, job.elapsed_seconds, limited)
                found = search.find_next_proof(limited, search.heartbeats + remaining_heartbeats)
            if found:
                job.proofs[index] = found
                if all(job.proofs):
                    job.unchecked_proofs.append(list(filter(None, job.proofs)))

    def _await_reply(self, search: Search) -> None:
        job = self._job
        if not job.unchecked_scripts and (proof := search.find_next_proof(self._cancellation)):
            job.unchecked_scripts = [render_script(proof)]
        if job.unchecked_scripts:
            self._suggest_script(job.unchecked_scripts[0])
            job.unchecked_scripts = []
        if job.is_proved or search.is_exhausted:
            self._end_search()
            job.stage, job.reply_search = "done", None

    def _give_up(self, index: int) -> None:
        job = self._job
        job.refuter.finish_rounds(self._context, job.budget, self._cancellation)
        if job.refuter.counterexample:
            return
        if len(job.searches) == 1:
            job.partial_proof = (
                find_partial_proof(self._buffer, job.hole, job.searches[0], self._context, self._cancellation)
                or job.partial_proof
            )
        try:
            job.hints = collect_hints(job.hole.goals[index], job.searches[index], self._context, self._cancellation)
        except RequestError:
            logger.debug("This build of the Lean server cannot collect hints")

    def _end_search(self) -> None:
        job = self._job
        job.cancel_model_requests()
        if job.is_proved:
            job.partial_proof, job.hints = None, Hints()
        elif job.refuter.counterexample:
            job.counterexample, job.suggestions, job.partial_proof = job.refuter.counterexample, (), None
        is_minimizable = all(search.is_minimizable for search in job.searches)
        job.stage = "minimize" if is_minimizable and job.suggestions and all(job.proofs) else "done"

    def _suggest_proofs(self, proofs: list[ProofTree]) -> bool:
        """Suggests the first proof at once. It is minimized first only if Lean rejects it."""
        job = self._job
        minimizer = ProofMinimizer(self._context.runner, self._cancellation)
        drop_uncited = partial(minimizer.drop_uncited, max_kept_count=_MAX_UNMINIMIZED_LEMMA_COUNT)
        for improve in (drop_uncited, minimizer.split_suffixes, minimizer.minimize, minimizer.squeeze_simp):
            proofs = [improve(proof) for proof in proofs]
            if any(self._suggest_script(script) for script in _render_scripts(proofs, alternatives=False)):
                job.proofs = list(proofs)
                return job.is_proved
        for search, proof in zip(job.searches, job.proofs, strict=True):
            if proof:
                search.reject_proof(proof)
        job.proofs = [None] * len(proofs)
        return False

    def _minimize_proofs(self) -> None:
        job, max_count = self._job, MAX_SUGGESTIONS if self._options.finds_alternatives else 1

        def has_enough() -> bool:
            is_shortest = len(job.suggestions) >= max_count and job.suggestions[0].length == 1
            return job.is_proved and (is_shortest or not self._options.finds_shorter_proofs)

        with self._cancellation.with_timeout(max(job.remaining_seconds, 1)) as limited:
            is_reviewed = self._has_mathlib()
            minimizer = ProofMinimizer(self._context.runner, limited, _MINIMIZATION_HEARTBEATS, is_reviewed=is_reviewed)

            def suggest_minimized(proofs: list[ProofTree]) -> list[ProofTree]:
                proofs = [minimizer.minimize(proof) for proof in proofs]
                any(self._suggest_script(script) for script in _render_scripts(proofs, alternatives=True))
                return proofs

            job.proofs = list(suggest_minimized(list(filter(None, job.proofs))))
            budget = (
                _ALTERNATIVE_HEARTBEATS_PER_TOKEN * count_script_tokens(job.suggestions[0].script)
                + _ALTERNATIVE_HEARTBEATS_PER_PENALTY * job.suggestions[0].penalty
                + _ALTERNATIVE_COST_RATIO * job.heartbeats
            )
            search = job.searches[0]
            max_heartbeats = search.heartbeats + min(_MAX_ALTERNATIVE_HEARTBEATS, budget)
            while len(job.searches) == 1 and not (limited.is_set() or has_enough()):
                if (other := search.find_next_proof(limited, max_heartbeats)) is None:
                    break
                if other.is_unconditional and other.token_count <= 3 * job.suggestions[0].length + 8:
                    suggest_minimized([other])
        if not self._cancellation.is_set():
            job.stage = "done"

    def _suggest_script(self, script: Script) -> bool:
        """Whether the suggestions now include `script`, or a shorter unconditional one with the same tactics."""
        job = self._job
        penalty = get_review_penalty(script)
        penalty *= bool(penalty) and self._has_mathlib()
        if any(
            suggestion.script == script
            or (
                get_tactic_names(suggestion.script) == get_tactic_names(script)
                and suggestion.length < count_script_tokens(script) + penalty
            )
            for suggestion in job.suggestions
            if not suggestion.unproved_dependencies or suggestion.script == script
        ):
            return True
        if script in job.rejected_scripts:
            return False
        checked = check_in_place(self._buffer, job.hole, script, self._cancellation)
        if not isinstance(checked, str) and self._context.refuted.intersection(checked.unproved_dependencies):
            checked = "it depends on a false lemma"
        if isinstance(checked, str):
            logger.debug("Rejected, since %s:\n%s", checked, "\n".join(script))
            job.rejected_scripts.add(script)
            return False
        if not self._options.is_deterministic:
            checked = mark_breakage_if_quick(self._buffer, job.hole, checked, self._cancellation)
        suggestions = [*job.suggestions, replace(checked, penalty=penalty)]
        if any(suggestion.breakage for suggestion in job.suggestions):
            # An unchecked suggestion would rank above the one that is known to break a later command.
            suggestions = [
                replace(s, breakage=s.breakage or find_breakage(self._buffer, [(job.hole, s)], self._cancellation))
                for s in suggestions
            ]
        job.suggestions = select_best(suggestions)
        return True

    def _has_mathlib(self) -> bool:
        job = self._job
        if job.has_mathlib is None:
            try:
                keywords = self._context.runner.lean.get_keywords(job.hole.goals[0], self._cancellation)
            except RequestError:
                keywords = frozenset()
            job.has_mathlib = is_mathlib_imported(keywords)
        return job.has_mathlib


def _render_scripts(proofs: Sequence[ProofTree], *, alternatives: bool) -> Iterator[Script]:
    """With several goals, one goal's script may do for all."""
    for style in dict.fromkeys([alternatives, False]):
        scripts = [render_script(proof, alternatives=style) for proof in proofs]
        yield from sorted(dict.fromkeys(scripts), key=count_script_tokens)
        if len(set(scripts)) > 1:
            yield render_alternatives(scripts)
