"""Measures the time during which at least one thread is in a block."""

import threading
import time
from contextlib import ContextDecorator


class Stopwatch(ContextDecorator):
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._user_count = 0
        self._total = self._since = 0.0

    @property
    def seconds(self) -> float:
        return self._change_user_count(0)

    @property
    def is_running(self) -> bool:
        return self._user_count > 0

    def __enter__(self) -> None:
        self._change_user_count(1)

    def __exit__(self, *_: object) -> None:
        self._change_user_count(-1)

    def _change_user_count(self, delta: int) -> float:
        with self._lock:
            now = time.monotonic()
            self._total += now - self._since if self._user_count else 0
            self._user_count, self._since = self._user_count + delta, now
            return self._total
