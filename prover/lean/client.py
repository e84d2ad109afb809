"""A method for each command of the Lean server that a search uses. `Buffer` has those about a file's text."""

import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from prover.cancellation import CancellationToken
from prover.lean.arithmetic import PREDICATES, Arithmetic
from prover.lean.connection import Connection, Json
from prover.lean.messages import (
    Application,
    AuthoredProof,
    AvailableTactics,
    FileLemmas,
    GoalFacts,
    GoalTerms,
    LemmaSymbols,
    LiveGoal,
    Module,
    PremiseMatch,
    TacticResult,
    parse_message,
)

#: About a tenth of Lean's usual rate, so that only code that does not allocate reaches its watchdog.
_MIN_HEARTBEATS_PER_SECOND = 1000
_INDEX_TIMEOUT_SECONDS = 300.0
#: The share of `maxHeartbeats` that one tactic or edit may add to its command.
MAX_HEARTBEAT_PERCENT = 50
#: A failure after this share of a tactic's limit is a timeout: `exact?` fails a little before its limit, and `grind`
#: reports reaching it as an ordinary failure.
_TIMEOUT_PERCENT = 85
#: The macro expansions in which a tactic is searched for side effects. A tactic with more is rejected.
MAX_EXPANSION_COUNT = 2000
#: The size of a power of numerals that a tactic may evaluate. The kernel's limit on an exponent is the same.
_MAX_POWER_BIT_COUNT = 2**24

#: The limits of the queries. Each search repeats them, so a reply must not grow with the goal or the file.
_FACT_LIMITS = {"maxDefinitionDepth": 2, "maxDefinitionCount": 40, "maxUnfoldHeartbeats": 30}
_TERM_LIMITS = {"maxCount": 30, "maxSize": 120, "maxLength": 80, "maxSideSize": 200, "maxUnfoldHeartbeats": 30}
_MATCH_LIMITS = {
    "maxBackwardCount": 3,
    "maxForwardCount": 4,
    "maxProjectionDepth": 1,
    "maxRuleHeartbeats": 60,
    "maxUnfoldHeartbeats": 15,
}
_WITNESS_LIMITS = _MATCH_LIMITS | {"maxBackwardCount": 5, "maxRuleHeartbeats": 200}
_PROOF_LIMITS = {"maxCommandCount": 500, "maxExcerptBytes": 1200}
_INSTANCE_LIMITS = {"maxHeartbeats": 200, "maxLength": 400}
_ARITHMETIC_LIMITS = {"maxNodeCount": 1500, "maxStepHeartbeats": 50, "predicates": PREDICATES}
_MAX_FILE_LEMMA_COUNT = 2000


@dataclass(frozen=True, slots=True)
class TacticRequest:
    tactic: str
    #: In the unit of Lean's option `maxHeartbeats`.
    max_heartbeats: float
    must_close: bool = False


class _ThreadState(threading.local):
    heartbeats = 0
    cache_ids: list[int] | None = None


class LeanClient(Connection):
    #: The minimum watchdog timeout. A deterministic run raises it, so that a busy machine cannot change a result.
    min_watchdog_seconds = 1.0
    _thread_state = _ThreadState()

    def get_query_heartbeats(self) -> int:
        """A running total for the calling thread, of the queries about a goal whose answers are not cached."""
        return self._thread_state.heartbeats

    @contextmanager
    def use_caches(self, cache_ids: list[int] | None) -> Iterator[None]:
        """The calling thread's tactics and measured queries share Lean's instances, unless `cache_ids` is `None`.

        They must all be about one hole. Each replaces the contents of `cache_ids` by a cache that includes them.
        """
        previous, self._thread_state.cache_ids = self._thread_state.cache_ids, cache_ids
        try:
            yield
        finally:
            self._thread_state.cache_ids = previous

    def run_tactics(
        self,
        goal: LiveGoal,
        requests: Sequence[TacticRequest],
        cancellation: CancellationToken,
        on_result: Callable[[TacticResult], None],
        *,
        is_probe: bool,
        requested: Collection[str],
    ) -> None:
        """Reports results in order, up to the first unconditional proof unless `is_probe` is set.

        Only the `requested` tactics may have side effects. A probe tests which lemmas a tactic accepts. So it is the
        first to need a definition's equations, and Lean cannot interrupt their generation.
        """
        result_count = 0

        def receive(part: Json) -> None:
            nonlocal result_count
            # A process that exits while it writes may send its last line twice.
            if part["index"] == result_count and not (cancellation.is_set() and part["status"] == "timeout"):
                on_result(parse_message(TacticResult, part))
                result_count += 1

        tactics = [
            {
                "tactic": r.tactic,
                "mustClose": r.must_close,
                "isRequested": r.tactic in requested,
                "maxHeartbeatPercent": MAX_HEARTBEAT_PERCENT,
                "timeoutPercent": _TIMEOUT_PERCENT,
                "maxExpansionCount": MAX_EXPANSION_COUNT,
                "maxPowerBitCount": _MAX_POWER_BIT_COUNT,
                **self.get_limits(r.max_heartbeats),
            }
            for r in requests
        ]
        payload = {"stateId": goal.state_id, "tactics": tactics, "runsAll": is_probe}
        timeout_seconds = max(tactic["watchdogMilliseconds"] for tactic in tactics) / 1000 + 1
        options = {"on_part": receive, "timeout_seconds": timeout_seconds, "is_uninterruptible": is_probe}
        self._send_with_cache("goal.batch", payload, cancellation, **options)

    def focus_goals(self, state_id: int) -> list[LiveGoal]:
        return parse_message(list[LiveGoal], self.send_request("goal.focus", {"stateId": state_id})["goals"])

    def create_import_goal(self) -> LiveGoal:
        """The goal `True`, in the scope that follows the imports."""
        return self.focus_goals(self.send_request("goal.start", {"expr": "True"})["stateId"])[0]

    def create_scratch_goal(self, goal: LiveGoal, cancellation: CancellationToken) -> LiveGoal:
        """The goal `True`, without hypotheses, in the scope of `goal`."""
        return parse_message(LiveGoal, self._send_query("goal.scratch", goal, cancellation))

    def release_goals(self, goals: Iterable[LiveGoal], *, includes_origins: bool = False) -> None:
        """Frees the states that were derived from `goals`, and with `includes_origins` also `goals`."""
        state_ids = [goal.state_id for goal in goals]
        self.send_notification("goal.release", {"stateIds": state_ids, "includesOrigins": includes_origins})

    def get_facts(self, goal: LiveGoal, cancellation: CancellationToken) -> GoalFacts:
        return parse_message(GoalFacts, self.measure_query("goal.facts", goal, cancellation, **_FACT_LIMITS))

    def get_terms(self, goal: LiveGoal, cancellation: CancellationToken) -> GoalTerms:
        return parse_message(GoalTerms, self.measure_query("goal.terms", goal, cancellation, **_TERM_LIMITS))

    def get_rigid_indices(self, goal: LiveGoal, hypothesis: str, cancellation: CancellationToken) -> list[str]:
        return list(self.measure_query("goal.indices", goal, cancellation, name=hypothesis)["indices"])

    def match_premises(
        self,
        goal: LiveGoal,
        lemmas: Sequence[str] | None,
        cancellation: CancellationToken,
        *,
        is_backward_only: bool = False,
    ) -> list[PremiseMatch]:
        """Without `lemmas`, it matches the goal's own hypotheses."""
        reply = self.measure_query(
            "goal.matchPremises",
            goal,
            cancellation,
            lemmas=lemmas,
            isBackwardOnly=is_backward_only,
            limits=_MATCH_LIMITS,
        )
        return parse_message(list[PremiseMatch], reply["results"])

    def match_own_theorems(self, goal: LiveGoal, cancellation: CancellationToken) -> list[PremiseMatch]:
        """Matches the hole's theorem, and those that are mutually recursive with it."""
        reply = self.measure_query("goal.matchOwnTheorems", goal, cancellation, limits=_MATCH_LIMITS)
        return parse_message(list[PremiseMatch], reply["results"])

    def find_witnesses(self, goal: LiveGoal, cancellation: CancellationToken) -> list[Application]:
        reply = self.measure_query("goal.witnesses", goal, cancellation, limits=_WITNESS_LIMITS)
        return parse_message(list[Application], reply["backward"])

    def get_recursive_calls(self, goal: LiveGoal, cancellation: CancellationToken) -> list[str]:
        return list(self.measure_query("goal.recursion", goal, cancellation)["calls"])

    def get_tactics(
        self, goal: LiveGoal, candidates: Sequence[str], modules: Sequence[str], cancellation: CancellationToken
    ) -> AvailableTactics:
        reply = self._send_query("goal.tactics", goal, cancellation, candidates=candidates, modules=modules)
        return parse_message(AvailableTactics, reply)

    def get_keywords(self, goal: LiveGoal, cancellation: CancellationToken) -> frozenset[str]:
        """The leading token of every tactic in the scope of `goal`."""
        return frozenset(self._send_query("goal.keywords", goal, cancellation)["keywords"])

    def get_arithmetic(
        self, goal: LiveGoal, cancellation: CancellationToken, *, has_formulas: bool = False
    ) -> Arithmetic:
        reply = self.measure_query(
            "goal.arithmetic", goal, cancellation, hasFormulas=has_formulas, **_ARITHMETIC_LIMITS
        )
        return parse_message(Arithmetic, reply)

    def unfold_instances(self, goal: LiveGoal, cancellation: CancellationToken) -> list[tuple[str, str]]:
        """The location and the new text of each statement that changes."""
        reply = self.measure_query("goal.unfoldInstances", goal, cancellation, **_INSTANCE_LIMITS)
        return parse_message(list[tuple[str, str]], reply["statements"])

    def get_class_proofs(self, goal: LiveGoal, cancellation: CancellationToken) -> list[tuple[str, int]]:
        """The statement of each hypothesis that is an instance, and the number of its explicit fields."""
        reply = self.measure_query("goal.classProofs", goal, cancellation)
        return parse_message(list[tuple[str, int]], reply["proofs"])

    def get_file_lemmas(self, goal: LiveGoal, cancellation: CancellationToken) -> FileLemmas:
        return parse_message(
            FileLemmas, self._send_query("goal.lemmas", goal, cancellation, maxCount=_MAX_FILE_LEMMA_COUNT)
        )

    def get_statements(self, goal: LiveGoal, names: Sequence[str], cancellation: CancellationToken) -> list[str]:
        return list(self._send_query("goal.statements", goal, cancellation, names=names)["statements"])

    def get_spellings(self, goal: LiveGoal, names: Sequence[str], cancellation: CancellationToken) -> dict[str, str]:
        """The shortest spelling of each of the declarations `names` that `goal` can refer to."""
        return dict(self._send_query("goal.spellings", goal, cancellation, names=names)["spellings"])

    def print_goal(self, goal: LiveGoal, cancellation: CancellationToken) -> str:
        return str(self._send_query("goal.text", goal, cancellation)["text"])

    def get_proofs(
        self, offset: int, known_ids: Iterable[int], cancellation: CancellationToken
    ) -> list[tuple[int, AuthoredProof | None]]:
        """The id of each command up to the byte `offset`, with its theorem unless the id is known."""
        reply = self.call(
            "buffer.proofs", {"offset": offset, "knownIds": list(known_ids), **_PROOF_LIMITS}, cancellation
        )
        return parse_message(list[tuple[int, AuthoredProof | None]], reply.get("proofs", ()))

    def get_modules(self) -> list[Module]:
        return parse_message(list[Module], self.send_request("env.modules", {}, outlives_close=True)["modules"])

    def read_lemmas(
        self, module_indices: Sequence[int], on_module: Callable[[int, list[LemmaSymbols], Path | None], None]
    ) -> None:
        """`on_module` gets each module's index, its lemmas and its source file."""

        def receive(part: Json) -> None:
            on_module(part["module"], part["lemmas"], part["source"] and Path(part["source"]))

        self.send_request(
            "env.lemmas",
            {"modules": module_indices},
            on_part=receive,
            timeout_seconds=_INDEX_TIMEOUT_SECONDS,
            outlives_close=True,
        )

    def count_imported_constants(self) -> int:
        """Without those of the modules `Lean.*`."""
        return int(self.send_request("env.countConstants", {})["count"])

    def build_exact_index(self) -> None:
        """It fills Lean's thread pool, so a `grind` that waits for that cannot stop meanwhile."""
        self.send_request(
            "env.buildExactIndex",
            {},
            timeout_seconds=_INDEX_TIMEOUT_SECONDS,
            outlives_close=True,
            is_uninterruptible=True,
        )

    def get_limits(self, max_heartbeats: float) -> Json:
        watchdog_seconds = self.min_watchdog_seconds + max_heartbeats / _MIN_HEARTBEATS_PER_SECOND
        return {"maxHeartbeats": max(1, round(max_heartbeats)), "watchdogMilliseconds": round(1000 * watchdog_seconds)}

    def _send_query(self, command: str, goal: LiveGoal, cancellation: CancellationToken, **arguments: Any) -> Json:
        return self.send_request(command, {"stateId": goal.state_id, **arguments}, cancellation)

    def measure_query(self, command: str, goal: LiveGoal, cancellation: CancellationToken, **arguments: Any) -> Json:
        reply = self._send_with_cache(command, {"stateId": goal.state_id, **arguments}, cancellation)
        self._thread_state.heartbeats += reply["heartbeats"]
        return reply

    def _send_with_cache(self, command: str, payload: Json, cancellation: CancellationToken, **options: Any) -> Json:
        cache_ids = self._thread_state.cache_ids
        reply = self.send_request(command, {**payload, "cacheIds": cache_ids}, cancellation, **options)
        if cache_ids is not None and "cacheId" in reply:
            cache_ids[:] = [reply["cacheId"]]
        return reply
