"""Runs inference on background threads, with a concurrency limit and a cache of results."""

import logging
import threading
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass

from prover.cancellation import CancellationToken
from prover.errors import ProverError
from prover.models.prompts import ModelInput, PromptFormat
from prover.stopwatch import Stopwatch
from prover.threads import run_in_background

_CACHE_SIZE = 2048

logger = logging.getLogger(__name__)


class ModelError(ProverError):
    """Loading a model, or a request to it, failed."""


@dataclass(frozen=True)
class Candidate:
    text: str
    #: Comparable among the candidates for one input. Higher is more likely.
    score: float = 0


class RequestBudget:
    """The number of requests that remain for one hole or one `search`."""

    def __init__(self, request_count: int) -> None:
        self._remaining_count = request_count
        self._lock = threading.Lock()

    @property
    def is_exhausted(self) -> bool:
        return self._remaining_count <= 0

    def try_consume(self) -> bool:
        with self._lock:
            self._remaining_count -= 1
            return self._remaining_count >= 0


@dataclass(frozen=True)
class RequestControl:
    """The budget and the cancellation of one inference."""

    #: Must be called, and return true, before each request except the first.
    try_consume: Callable[[], bool]
    cancellation: CancellationToken


class InferenceClient:
    """It has no queue, so that the search can submit its highest-priority goal when a slot becomes free."""

    def __init__(
        self,
        load_model: Callable[[], PromptFormat],
        generate: Callable[[ModelInput, RequestControl], list[Candidate]],
        concurrency: int,
    ) -> None:
        self._load_model, self._generate, self._concurrency = load_model, generate, concurrency
        self._load_future: Future[PromptFormat] | None = None
        self._cache: OrderedDict[ModelInput, Future[list[Candidate]]] = OrderedDict()
        self._running_count = 0
        self._condition = threading.Condition()
        self._last_error = ""
        self.loading_stopwatch, self.inference_stopwatch = Stopwatch(), Stopwatch()

    def start_loading(self) -> Future[PromptFormat]:
        """Idempotent, and does not block."""
        with self._condition:
            self._load_future = self._load_future or run_in_background(self.loading_stopwatch(self._load_model))
            return self._load_future

    @property
    def has_capacity(self) -> bool:
        return self._running_count < self._concurrency

    def submit_request(
        self, model_input: ModelInput, budget: RequestBudget, cancellation: CancellationToken
    ) -> Future[list[Candidate]] | None:
        """Returns `None` if `concurrency` requests are already running."""
        with self._condition:
            cached = self._cache.get(model_input)
            if cached and not (cached.done() and (cached.exception() or not cached.result())):
                self._cache.move_to_end(model_input)
                return cached
            if not self.has_capacity:
                return None
            if not budget.try_consume():
                empty_result: Future[list[Candidate]] = Future()
                empty_result.set_result([])
                return empty_result
            self._running_count += 1
            control = RequestControl(budget.try_consume, cancellation)
            future = self._cache[model_input] = run_in_background(lambda: self._run_inference(model_input, control))
            if len(self._cache) > _CACHE_SIZE:
                self._cache.popitem(last=False)
            return future

    def wait_for_candidates(self, model_input: ModelInput, budget: RequestBudget) -> list[Candidate]:
        self.start_loading().result()
        with self._condition:
            while (future := self.submit_request(model_input, budget, CancellationToken())) is None:
                self._condition.wait()
        return future.result()

    def log_error(self, error: BaseException) -> None:
        """Suppresses a repeated message, which would otherwise be logged for every goal."""
        if str(error) != self._last_error:
            self._last_error = str(error)
            logger.warning("The search continues without the model. %s", error)

    def _run_inference(self, model_input: ModelInput, control: RequestControl) -> list[Candidate]:
        try:
            with self.inference_stopwatch:
                candidates = self._generate(model_input, control)
            unique: dict[str, Candidate] = {}
            for candidate in sorted(candidates, key=lambda candidate: -candidate.score):
                unique.setdefault(candidate.text, candidate)
            return list(unique.values())
        finally:
            with self._condition:
                self._running_count -= 1
                self._condition.notify_all()
