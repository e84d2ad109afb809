"""A model as a tactic generator in the search of one goal of a hole. It never blocks a worker."""

import logging
import math
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from typing import Any

from prover.cancellation import CancellationToken
from prover.errors import Interrupted, RequestError, TacticFailure
from prover.generators.context import GoalContext
from prover.lean.model_queries import create_hole_sender, describe_source
from prover.models.inference import Candidate, RequestBudget
from prover.models.prompts import ModelInput, render_goal
from prover.models.replay import ProofReplayer, is_allowed_tactic
from prover.pantograph.client import fetch_goals
from prover.pantograph.goals import GoalState, Variable
from prover.proof.action import Action, DeferredExpansion, Proposal
from prover.provers.theorem import Theorem, get_proof_variants
from prover.provers.validation import ValidatingClient
lazy from prover.models.base import ModelProver

Continuation = Callable[[CancellationToken], Iterable[Proposal]]

logger = logging.getLogger(__name__)


class ModelTacticGenerator:
    def __init__(self, prover: ModelProver, budget: RequestBudget, deadline: float = math.inf) -> None:
        """After `deadline`, a time of `time.monotonic`, it uses only the replies that have arrived."""
        self._deadline = deadline
        #: Whether the model has not yet given its last reply for the hole's own goal.
        self._is_root_pending = True
        self._prover, self._client, self._budget = prover, prover.inference_client, budget
        self._load_future = self._client.start_loading()
        #: The successful steps of failed whole proofs, by the key of their goal.
        self._replayed_steps: defaultdict[str, list[str]] = defaultdict(list)
        #: Whether a whole proof may still arrive. The search can reach that proof's goals before it does.
        self._is_proof_pending = True
        self._variables: Sequence[Variable] = ()
        self._lock = threading.Lock()

    @property
    def is_awaiting_root_reply(self) -> bool:
        return self._is_root_pending and self._load_future.done() and not self._load_future.exception()

    def propose_root_actions(self, context: GoalContext) -> Iterable[Proposal]:
        return () if context.history else self.propose_actions(context)

    def propose_actions(self, context: GoalContext) -> Iterator[Proposal]:
        rule = "model.start_alone" if self._prover.alone else "model.start"
        yield DeferredExpansion(rule, partial(self._create_request, context), is_ready=self._load_future.done)
        if context.history and (self._is_proof_pending or context.goal.key in self._replayed_steps):
            yield self._await_steps(context.goal.key, 0)

    def _create_request(self, context: GoalContext, cancellation: CancellationToken) -> Iterable[Proposal]:
        generates_proofs = not self._handle_error(self._load_future) and self._load_future.result().generates_proofs
        if not generates_proofs:
            self._is_proof_pending = False
        # A pending request needs no budget.
        is_over_budget = self._budget.is_exhausted and self._deadline == math.inf
        if self._load_future.exception() or (generates_proofs and context.history) or is_over_budget:
            self._is_proof_pending &= bool(context.history)
            return ()
        send = partial(context.lean.send_request, cancellation=cancellation)
        goal = fetch_goals(send, context.goal.state_id)[0]
        if not context.history:
            self._variables = goal.variables
        theorem = Theorem.from_goal(context.search.hole.declaration, goal).theorem_statement
        source = describe_source(send, context.goal.state_id) if self._load_future.result().has_header else None
        model_input = ModelInput(render_goal(goal), theorem, header=source.header if source else "")
        return self._submit_request(context, self._prover.add_premises(model_input, context, cancellation))

    def _submit_request(self, context: GoalContext, model_input: ModelInput) -> list[Proposal]:
        future = self._client.submit_request(model_input, self._budget, context.search.hole.get_request_cancellation())
        if future is None:
            return self._defer_generation(
                lambda: self._client.has_capacity, lambda _: self._submit_request(context, model_input)
            )
        propose_candidates = (
            self._propose_proofs if self._load_future.result().generates_proofs else self._propose_tactics
        )

        def propose_or_resubmit(cancellation: CancellationToken) -> Iterable[Proposal]:
            if isinstance(future.exception(), Interrupted):
                return self._submit_request(context, model_input)
            proposals = list(propose_candidates(context, model_input, self._get_candidate_texts(future), cancellation))
            self._is_root_pending &= bool(context.history) or self._is_proof_pending
            return proposals

        return self._defer_generation(future.done, propose_or_resubmit)

    def _defer_generation(self, is_ready: Callable[[], bool], generate_proposals: Continuation) -> list[Proposal]:
        def resume_generation(cancellation: CancellationToken) -> Iterable[Proposal]:
            if time.monotonic() < self._deadline or is_ready():
                return generate_proposals(cancellation)
            logger.warning(
                "The model did not reply within %g s of the hole's timeout. Raise `late_timeout`.",
                self._prover.late_timeout,
            )
            return ()

        return [_defer_until(lambda: is_ready() or time.monotonic() >= self._deadline, resume_generation)]

    def _get_candidate_texts(self, future: Future[list[Candidate]]) -> list[str]:
        return [] if self._handle_error(future) else [candidate.text for candidate in future.result()]

    def _handle_error(self, future: Future[Any]) -> bool:
        """Returns whether `future` failed. Its error is raised if the prover is `alone`, and otherwise logged."""
        if error := future.exception():
            if self._prover.alone:
                raise error
            self._client.log_error(error)
        return error is not None

    def _propose_tactics(
        self, context: GoalContext, model_input: ModelInput, tactics: list[str], cancellation: CancellationToken
    ) -> Iterator[Proposal]:
        for rank, tactic in enumerate(tactics):
            is_repeated = any(action.text == tactic for action in context.history[-1:])
            if not is_repeated and is_allowed_tactic(context.search.hole.runner, context.goal, tactic, cancellation):
                yield Action.parse("model.tactic", tactic, {"soft_rank": rank})

    def _propose_proofs(
        self, context: GoalContext, model_input: ModelInput, proofs: list[str], cancellation: CancellationToken
    ) -> list[Proposal]:
        """Proposes each valid proof, and the successful steps of the others. Requests a repair if none is valid."""
        runner, proposals = context.search.hole.runner, list[Proposal]()
        failure = None
        for proof in proofs:
            for variant in get_proof_variants(proof, self._variables):
                error = _check_proof(context, variant, cancellation)
                if error is None and is_allowed_tactic(runner, context.goal, variant, cancellation):
                    proposals.append(Action.parse("model.proof", variant))
                    break
            else:
                failure = failure or (proof, error or "Search tactics must not be left in a proof")
                for key, tactic in ProofReplayer(runner, cancellation).replay_proof(context.goal, variant):
                    with self._lock:
                        self._replayed_steps[key].append(tactic)
        if failure and not proposals and len(model_input.failures) < self._prover.repairs:
            repair_input = replace(model_input, failures=(*model_input.failures, failure))
            # Deferred, so that the replayed steps run first.
            proposals.append(DeferredExpansion("model.start", lambda _: self._submit_request(context, repair_input)))
        else:
            self._is_proof_pending = False
        return [*proposals, *map(_create_step_action, self._replayed_steps[context.goal.key])]

    def _await_steps(self, key: str, proposed_count: int) -> DeferredExpansion:
        def generate_proposals(_: CancellationToken) -> Iterator[Proposal]:
            with self._lock:
                is_proof_pending, steps = self._is_proof_pending, self._replayed_steps[key][:]
            yield from map(_create_step_action, steps[proposed_count:])
            if is_proof_pending:
                yield self._await_steps(key, len(steps))

        return _defer_until(
            lambda: not self._is_proof_pending or len(self._replayed_steps.get(key, ())) > proposed_count,
            generate_proposals,
            "replay",
        )


def _defer_until(
    is_ready: Callable[[], bool], generate_proposals: Continuation, source: str = "model"
) -> DeferredExpansion:
    return DeferredExpansion("model.await_reply", generate_proposals, is_ready=is_ready, source=source)


def _create_step_action(tactic: str) -> Action:
    return Action.parse("model.replayed_step", tactic)


def _check_proof(context: GoalContext, proof: str, cancellation: CancellationToken) -> str | None:
    """Returns the error message for a repair request, or `None` if `proof` closes the goal."""
    client = ValidatingClient(create_hole_sender(context.search.hole.runner, cancellation))
    try:
        state = client.goal_tactic(GoalState(context.goal.state_id, []), proof)
    except (TacticFailure, RequestError) as failure:
        return str(failure)
    except Interrupted:
        if cancellation.is_set():
            raise
        return "The proof takes too long to check"
    return "unsolved goals\n" + "\n\n".join(map(render_goal, state.goals)) if state.goals else None
