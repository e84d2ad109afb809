"""What the searches in one file share. The indexes belong to the Lean process, and so to every file in it.

One-time work runs in the background, outside any hole's budget.
"""

import contextlib
import threading
from collections.abc import Callable, Sequence
from functools import partial

from prover.cancellation import CancellationToken
from prover.errors import Interrupted, RequestError, ServerError
from prover.lean.client import LeanClient, TacticRequest
from prover.lean.crashes import CrashHistory
from prover.lean.messages import LiveGoal
from prover.lean.tactic_runner import TacticRunner
from prover.premises.imports import Imports
from prover.premises.prefetch import IndexPrefetch
from prover.premises.proof_examples import ProofExample
from prover.stopwatch import Stopwatch
from prover.threads import start_thread

_FIRST_CALL_HEARTBEATS = 600_000
#: Indexing fails if a compiled file is replaced meanwhile.
_INDEX_TRY_COUNT = 3
_POLL_SECONDS = 0.05
#: With more imported constants than this, as from Mathlib, the index of `exact?` is not built. It would take up to
#: 2 GB, and fill the thread pool on which `grind` waits. `Init` and `Std` together have 117,000.
_MAX_EXACT_INDEX_CONSTANTS = 160_000
_EXACT = "exact?"


class EnvironmentCache:
    def __init__(
        self,
        lean: LeanClient,
        own_modules: frozenset[str] = frozenset(),
        crashes: CrashHistory | None = None,
        *,
        is_deterministic: bool = False,
        prefetch: IndexPrefetch | None = None,
    ) -> None:
        """If `is_deterministic`, a test for the end of one-time work blocks, so that its result is always true."""
        #: The imported modules of the file's own package.
        self.own_modules = own_modules
        #: The time that one-time work has taken.
        self.busy = Stopwatch()
        self._lean, self.is_deterministic = lean, is_deterministic
        self._crashes, self._prefetch = crashes or CrashHistory(), prefetch or IndexPrefetch()
        self._imports = Imports([], [], [])
        #: The theorem of each command of the buffer, by the command's id, as of the last search.
        self._proofs: dict[int, ProofExample | None] = {}
        self._lock = threading.Lock()
        self._finished: dict[str, threading.Event] = {}
        self._is_indexed = self._start_once("the premise index", self._index_imports)

    def get_imports(self, cancellation: CancellationToken) -> Imports:
        """Waits for the premise index. It is empty if it cannot be built."""
        while not self._is_indexed.wait(_POLL_SECONDS):
            if cancellation.is_set():
                raise Interrupted
        return self._imports

    def get_proofs_above(self, offset: int, cancellation: CancellationToken) -> list[ProofExample]:
        known = self._proofs
        self._proofs = proofs = {
            command_id: ProofExample.parse(proof) if proof else known.get(command_id)
            for command_id, proof in self._lean.get_proofs(offset, known, cancellation)
        }
        return list(filter(None, proofs.values()))

    def build_exact_index(self) -> Callable[[], bool]:
        """Returns a test for the end of the build."""
        build = partial(self._lean.process.compute_once, _EXACT, self._lean.build_exact_index)
        return self._create_test(self._start_once(_EXACT, build))

    def warm_up(self, tactic: str, scratch: LiveGoal, requested: Sequence[str]) -> Callable[[], bool]:
        """Makes the first call of `tactic`. Returns a test for its end."""
        runner, request = TacticRunner(self._lean, requested=requested), TacticRequest(tactic, _FIRST_CALL_HEARTBEATS)
        return self._create_test(
            self._start_once(tactic, lambda: runner.run_tactic(scratch, request, CancellationToken()))
        )

    def allows_tactic(self, tactic: str) -> bool:
        return self._crashes.allows_tactic(tactic) and not (tactic == _EXACT and self.has_large_imports())

    def has_large_imports(self) -> bool:
        """Whether the imports are too large for `exact?`."""
        try:
            count = self._lean.process.compute_once("constant count", self._lean.count_imported_constants)
        except RequestError:
            # Without the feature that counts them, the index cannot be built outside a tactic either.
            return True
        return count > _MAX_EXACT_INDEX_CONSTANTS

    def _create_test(self, finished: threading.Event) -> Callable[[], bool]:
        return finished.wait if self.is_deterministic else finished.is_set

    def _start_once(self, name: str, work: Callable[[], object]) -> threading.Event:
        def run() -> None:
            try:
                with (
                    self.busy,
                    contextlib.suppress(ServerError, Interrupted),
                    self._crashes.record_crashes(self._lean, lambda: name),
                ):
                    if self.allows_tactic(name):
                        work()
            finally:
                self._finished[name].set()

        with self._lock:
            if name not in self._finished:
                self._finished[name] = threading.Event()
                start_thread(run)
            return self._finished[name]

    def _index_imports(self) -> None:
        for _ in range(_INDEX_TRY_COUNT):
            with contextlib.suppress(OSError):
                load_imports = partial(self._prefetch.load_imports, self._lean)
                self._imports = self._lean.process.compute_once("premise index", load_imports)
                return
