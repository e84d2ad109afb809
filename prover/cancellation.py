"""A token that cancels work on other threads."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from prover.errors import Interrupted


class CancellationToken:
    def __init__(self) -> None:
        self._event = threading.Event()
        self._lock = threading.Lock()
        self._listeners: list[Callable[[], object]] = []

    def set(self) -> None:
        with self._lock:
            self._event.set()
            listeners, self._listeners = self._listeners, []
        for listener in listeners:
            listener()

    def is_set(self) -> bool:
        return self._event.is_set()

    def wait(self, seconds: float) -> bool:
        return self._event.wait(seconds)

    @contextmanager
    def on_cancel(self, listener: Callable[[], object]) -> Iterator[None]:
        """Within the block, `listener` is called once if the token is, or gets, set."""
        with self._lock:
            was_set = self._event.is_set()
            if not was_set:
                self._listeners.append(listener)
        if was_set:
            listener()
        try:
            yield
        finally:
            with self._lock:
                if listener in self._listeners:
                    self._listeners.remove(listener)

    @contextmanager
    def with_timeout(self, seconds: float | None = None) -> Iterator[CancellationToken]:
        """A token that is set with this one, after `seconds`, and at the end of the block."""
        inner = CancellationToken()
        timer = threading.Timer(seconds or 0, inner.set)
        timer.daemon = True
        if seconds is not None and seconds < threading.TIMEOUT_MAX:
            timer.start()
        try:
            with self.on_cancel(inner.set):
                yield inner
        finally:
            timer.cancel()
            inner.set()

    @contextmanager
    def suppress_timeout(self) -> Iterator[None]:
        """Suppresses an `Interrupted` of the block, unless this token is set."""
        try:
            yield
        except Interrupted:
            if self.is_set():
                raise
