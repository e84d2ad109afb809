"""Which operations must not run again because they kill Lean."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from prover.errors import ServerDied
from prover.lean.connection import Connection

#: Several operations run at once, so one crash does not identify the cause.
_MAX_CRASHES = 2


class CrashHistory:
    """It outlives the Lean process."""

    def __init__(self) -> None:
        self._crash_counts: Counter[str] = Counter()

    def allows_tactic(self, operation: str) -> bool:
        return self._crash_counts[operation] < _MAX_CRASHES

    @contextmanager
    def record_crashes(self, lean: Connection, get_operation: Callable[[], str]) -> Iterator[None]:
        """Counts a crash against the running operation, if Lean dies within the block and not before it."""
        was_alive = lean.is_alive
        try:
            yield
        except ServerDied as death:
            if was_alive and death.is_suspect:
                self._crash_counts[get_operation()] += _MAX_CRASHES if death.is_certain else 1
            raise
