"""Moves full garbage collections, which stop every thread for tens of milliseconds, into the editor's pauses."""

import gc
import time

#: Python's default is 10. This still bounds the garbage of a user who never pauses.
_YOUNG_COLLECTIONS_PER_FULL = 200
_MIN_IDLE_SECONDS = 1.0
#: The least interval between two collections, as a multiple of the last one's duration.
_INTERVAL_FACTOR = 100


class IdleCollector:
    def __init__(self) -> None:
        #: Whether there has been work since the last collection.
        self.is_due = False
        self._next_time = 0.0

    @staticmethod
    def configure_collections() -> None:
        # The libraries' objects are most of the heap.
        gc.freeze()
        gc.set_threshold(*gc.get_threshold()[:2], _YOUNG_COLLECTIONS_PER_FULL)

    def collect_if_idle(self, last_message_time: float) -> None:
        start_time = time.monotonic()
        if self.is_due and start_time > max(self._next_time, last_message_time + _MIN_IDLE_SECONDS):
            self.is_due = False
            gc.collect()
            self._next_time = start_time + _INTERVAL_FACTOR * (time.monotonic() - start_time)
