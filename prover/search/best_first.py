"""The best-first search. Its sequence of decisions depends neither on timing nor on the number of workers.

One thread makes all decisions. It keeps a fixed number of tasks in flight, and commits their results in the order in
which they would finish if each took its expected cost. Workers only run the tasks, and a pause only cuts the sequence.
"""

import math
import time
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from prover.cancellation import CancellationToken
from prover.generators.context import GoalContext, HoleContext, SearchContext, TacticGenerator
from prover.lean.client import TacticRequest
from prover.lean.messages import LiveGoal, TacticResult, ValueTestResult
from prover.lean.value_queries import find_candidate
from prover.proof.action import Action, Proposal
from prover.proof.tree import ProofTree
from prover.scoring.features import describe_goal
from prover.scoring.scorer import Scored, get_scorer
from prover.search.action_log import ActionLog
from prover.search.and_or import GoalNode, Path, TacticApplication, charge_path, find_best_path, select_goal
from prover.search.frontier import Frontier
from prover.search.partial_proofs import extract_partial_proofs
from prover.search.tree import RUN_GENERATORS, TEST_VALUES, SearchTree
from prover.search.workers import Execution, WorkerPool

#: More workers than this have nothing to do. It is a constant, since it changes the sequence.
MAX_TASK_COUNT = 4
_VALUE_TEST_HEARTBEATS = 70
#: A proposal with a higher expected cost does not start while the facts of a new goal are pending.
_MAX_SPECULATIVE_HEARTBEATS = 500
#: Subgoals are no longer tested once this many more tests could evaluate nothing than have refuted a goal.
_MAX_USELESS_TEST_COUNT = 3
_MAX_STUCK_GOAL_COUNT = 8
_POLL_SECONDS = 0.02
#: In commits.
_BEST_PATH_INTERVAL = 16
#: Generating and scoring this many proposals takes about as long as the overhead of one request.
_PROPOSALS_PER_OVERHEAD = 10
#: About Lean's rate. The log has an expansion's time in this unit, since Lean counts neither Python's part
#: of it nor cached queries.
_HEARTBEATS_PER_SECOND = 5000

#: Applies a task's result to the search, and returns its cost.
type _Commit = Callable[[], float]


@dataclass(eq=False)
class _Task:
    node: GoalNode
    path: Path
    #: The proposals whose results are not yet committed.
    batch: list[Scored[Any]]
    expected_cost: float
    is_planned: bool
    #: On a virtual clock that counts expected costs.
    finish_time: float
    run: Callable[[CancellationToken], _Commit]
    execution: Execution[_Commit] | None = None


class BestFirstSearch:
    is_minimizable = True

    def __init__(
        self,
        goal: LiveGoal,
        hole: HoleContext,
        generators: Sequence[TacticGenerator],
        *,
        verbose: bool = False,
        log: ActionLog | None = None,
    ) -> None:
        self.context = SearchContext(goal, hole)
        self.heartbeats = 0.0
        #: Heartbeats by generator.
        self.profile: defaultdict[str, float] = defaultdict(float)
        self._hole, self._generators, self._verbose, self._log = hole, generators, verbose, log
        self._scorer = get_scorer(hole.weights.scorer)
        self._frontier = Frontier(self._scorer, hole.runner, is_deterministic=hole.environment.is_deterministic)
        self._tree = SearchTree(self.context, self._scorer, self._frontier, self._on_proof_found)
        self.graph, self._root, self._cost_model = self._tree.graph, self._tree.root, self._frontier.cost_model
        self._tasks: list[_Task] = []
        self._proofs: deque[ProofTree] = deque()
        #: Lean's caches that together include those of all committed tasks.
        self._cache_ids: tuple[int, ...] = ()
        self._virtual_time = 0.0
        self._commit_count = self._useless_test_count = 0
        self._is_exhausted = False
        #: Other threads read this while the search runs.
        self._best_path: list[str] = []

    @property
    def is_exhausted(self) -> bool:
        return self._is_exhausted and not self._proofs

    def find_next_proof(self, cancellation: CancellationToken, max_heartbeats: float = math.inf) -> ProofTree | None:
        if not self._proofs:
            try:
                with WorkerPool[_Commit].start(min(self._hole.workers, MAX_TASK_COUNT), cancellation) as pool:
                    for task in self._tasks:
                        if not (task.execution and task.execution.result):
                            task.execution = pool.submit(task.run)
                    while (
                        not (self._proofs or self._is_exhausted or cancellation.is_set())
                        and self.heartbeats < max_heartbeats
                    ):
                        self._commit_next_task(pool, cancellation)
            finally:
                self._describe_best_path()
        return self._proofs.popleft() if self._proofs else None

    def find_unconditional_proof(
        self, cancellation: CancellationToken, max_heartbeats: float = math.inf
    ) -> ProofTree | None:
        while (proof := self.find_next_proof(cancellation, max_heartbeats)) and not proof.is_unconditional:
            pass
        return proof

    def reject_proof(self, proof: ProofTree) -> None:
        self._proofs.clear()
        self._is_exhausted = False
        self._tree.reject_proof(proof)

    def get_best_path(self) -> list[str]:
        return self._best_path

    def get_stuck_goal(self, is_false: Callable[[LiveGoal], bool]) -> LiveGoal | None:
        for _ in range(_MAX_STUCK_GOAL_COUNT):
            if not (path := find_best_path(self._root)):
                break
            node = path[-1].open_children[0]
            node.is_refuted = is_false(node.goal)
            self._describe_best_path()
            if not node.is_refuted:
                return node.goal
        return None

    def extract_partial_proofs(self) -> list[ProofTree]:
        return extract_partial_proofs(self._root)

    def _commit_next_task(self, pool: WorkerPool[_Commit], cancellation: CancellationToken) -> None:
        """Starts tasks up to the limit, and commits one."""
        self._frontier.enqueue_ready()
        # The first tasks run alone, so that an easy proof waits for no other work.
        while len(self._tasks) < min(MAX_TASK_COUNT, max(1, self._commit_count)) and (task := self._create_task()):
            task.execution = pool.submit(task.run)
            self._tasks.append(task)
        if not self._tasks:
            self._is_exhausted = not self._frontier.waiting
            cancellation.wait(0 if self._is_exhausted else _POLL_SECONDS)
            return
        task = min(self._tasks, key=lambda task: task.finish_time)
        assert task.execution
        if commit := pool.wait_for(task.execution, cancellation):
            self._tasks.remove(task)
            self._virtual_time = task.finish_time
            self._commit_count += 1
            self._finish_task(task, commit())
            if self._commit_count % _BEST_PATH_INTERVAL == 0:
                self._describe_best_path()

    def _create_task(self) -> _Task | None:
        while selected := select_goal(self._root, self._scorer.costs, set()):
            node, path = selected
            if self._should_await_facts(node):
                break
            if batch := self._frontier.pop_batch(node):
                expected_cost = sum(map(self._cost_model.estimate_cost, batch))
                is_planned = self._scorer.is_planned(batch[0])
                charge_path(node, path, expected_cost, is_planned=is_planned)
                node.pending_count += 1
                # Cheap tasks all count the same, and so are committed in the order of submission.
                finish_time = self._virtual_time + max(expected_cost, self._scorer.costs.batch)
                run = partial(self._run_with_caches, self._prepare_run(node, path, batch), self._cache_ids)
                return _Task(node, path, batch, expected_cost, is_planned, finish_time, run)
        return None

    def _run_with_caches(
        self, run: Callable[[CancellationToken], _Commit], initial_ids: Sequence[int], cancellation: CancellationToken
    ) -> _Commit:
        with self._hole.runner.lean.use_caches(cache_ids := list(initial_ids)):
            commit = run(cancellation)

        def commit_with_caches() -> float:
            if cache_ids != list(initial_ids):
                self._cache_ids = (*cache_ids, *(other for other in self._cache_ids if other not in initial_ids))
            return commit()

        return commit_with_caches

    def _should_await_facts(self, node: GoalNode) -> bool:
        """A new goal has no proposals until its facts arrive, and they may outrank an expensive one of `node`."""
        is_expensive = self._cost_model.estimate_cost(node.queue[0][2]) > _MAX_SPECULATIVE_HEARTBEATS
        return is_expensive and any(task.batch[0].proposal is RUN_GENERATORS for task in self._tasks)

    def _finish_task(self, task: _Task, heartbeats: float) -> None:
        task.node.pending_count -= 1
        for scored in task.batch:
            self._frontier.enqueue(task.node, scored)
        self.heartbeats += heartbeats
        charge_path(task.node, task.path, heartbeats - task.expected_cost, is_planned=task.is_planned)

    def _prepare_run(
        self, node: GoalNode, path: Path, batch: list[Scored[Any]]
    ) -> Callable[[CancellationToken], _Commit]:
        """The returned function runs on a worker, so it must not read or change the state of the search."""
        runner, proposal = self._hole.runner, batch[0].proposal
        if isinstance(proposal, Action):
            requests = [
                TacticRequest(s.proposal.executed_text, self._cost_model.get_limit(s), not s.continuation)
                for s in batch
            ]
            return partial(self._run_actions, node, path, batch, requests)
        if proposal is TEST_VALUES:
            if self._useless_test_count >= _MAX_USELESS_TEST_COUNT:
                return lambda _: partial(self._commit_expansion, node, batch, (), 0)
            return lambda cancellation: partial(
                self._commit_test,
                node,
                batch,
                find_candidate(runner, node.goal, _VALUE_TEST_HEARTBEATS, cancellation, describes=False),
            )

        def expand(cancellation: CancellationToken) -> _Commit:
            initial, start_time = runner.lean.get_query_heartbeats(), time.monotonic()
            if proposal is RUN_GENERATORS:
                context = GoalContext.query(node.goal, node.history, self.context, cancellation)
                return partial(self._commit_facts, node, batch, context, runner.lean.get_query_heartbeats() - initial)
            proposals = proposal.expand(cancellation)
            heartbeats, seconds = runner.lean.get_query_heartbeats() - initial, time.monotonic() - start_time
            return partial(self._commit_expansion, node, batch, proposals, heartbeats, seconds)

        return expand

    def _run_actions(
        self,
        node: GoalNode,
        path: Path,
        batch: list[Scored[Action]],
        requests: Sequence[TacticRequest],
        cancellation: CancellationToken,
    ) -> _Commit:
        outcomes = []
        for scored, result in zip(batch, self._hole.runner.run_batch(node.goal, requests, cancellation), strict=False):
            action = scored.proposal
            if action.is_lax and result.status == "ok":
                # The lemmas that draw a warning are removed too.
                action, result = (
                    self.context.remove_rejected_lemmas(action, cancellation),
                    replace(result, has_warning=False),
                )
            outcomes.append((action, result))
        return partial(self._commit_results, node, path, batch, outcomes)

    def _commit_results(
        self, node: GoalNode, path: Path, batch: list[Scored[Action]], outcomes: Sequence[tuple[Action, TacticResult]]
    ) -> float:
        total, failures = 0.0, self._frontier.failures
        for action, result in outcomes:
            scored, is_timeout = batch.pop(0), result.status == "timeout"
            scored.proposal = action
            measured = result.heartbeats + self._scorer.costs.overhead
            heartbeats = self._cost_model.round_cost(scored, measured)
            total += heartbeats
            self.profile[scored.source] += heartbeats
            if self._verbose:
                position = f"step {self.graph.step_count + 1}, depth {len(path)}, node {node.id}"
                print(f"{position}: {scored.proposal.text}: {result.status}")
            self._cost_model.record_action(scored, heartbeats, is_timeout=is_timeout)
            application = self._tree.record_result(node, path, scored, result)
            if self._log:
                self._log.record_run(node, scored, failures.describe(node, scored.proposal), measured, application)
            if not application:
                failures.record_failure(node, scored.proposal, is_timeout=is_timeout)
            if is_timeout:
                self._frontier.add_retry(node, scored, heartbeats)
        return total

    def _commit_facts(self, node: GoalNode, batch: list[Scored[Any]], context: GoalContext, heartbeats: float) -> float:
        node.features = describe_goal(context)
        self._frontier.add_proposals(node, (p for generator in self._generators for p in generator(context)))
        return self._commit_expansion(node, batch, (), heartbeats)

    def _commit_test(self, node: GoalNode, batch: list[Scored[Any]], result: ValueTestResult) -> float:
        node.is_refuted = result.is_falsified
        self._useless_test_count += -1 if result.is_falsified else not result.test_count
        return self._commit_expansion(node, batch, (), result.heartbeats)

    def _commit_expansion(
        self,
        node: GoalNode,
        batch: list[Scored[Any]],
        proposals: Sequence[Proposal],
        heartbeats: float,
        seconds: float = 0,
    ) -> float:
        scored, failures = batch.pop(), self._frontier.failures
        heartbeats += self._scorer.costs.overhead * (1 + len(proposals) / _PROPOSALS_PER_OVERHEAD)
        if self._log and scored.proposal is not RUN_GENERATORS and scored.proposal is not TEST_VALUES:
            cost = self._scorer.costs.overhead + seconds * _HEARTBEATS_PER_SECOND
            self._log.record_run(node, scored, failures.describe(node, scored.proposal), cost)
        failures.record_failure(node, scored.proposal)
        heartbeats = self._cost_model.round_cost(scored, heartbeats)
        heartbeats = max(heartbeats, scored.estimate.cost if scored.estimate else 0)
        self.profile[f"{scored.source} (proposing)"] += heartbeats
        self._cost_model.record_expansion(scored, heartbeats)
        self._frontier.add_proposals(node, proposals, scored.source, scored)
        return heartbeats

    def _on_proof_found(self, application: TacticApplication) -> None:
        node, proof = application.source, application.proof
        assert proof
        if node is self._root:
            if proof.is_unconditional or proof is node.proof:
                self._proofs.append(proof)
                self._tree.record_success(proof)
        elif proof is node.proof and node.is_solved:
            self._tree.share_proof(node, proof)
            # Their results are dropped even if they have arrived, since that depends on timing.
            for task in [t for t in self._tasks if node is t.node or any(node is step.source for step in t.path)]:
                assert task.execution
                task.execution.cancellation.set()
                self._tasks.remove(task)
                self._finish_task(task, 0)

    def _describe_best_path(self) -> None:
        lines = []
        for application in find_best_path(self._root):
            total = len(application.children)
            closed = total - len(application.open_children)
            lines.append(application.step.action.text + (f"  -- {closed} of {total} goals closed" if closed else ""))
        self._best_path = lines
