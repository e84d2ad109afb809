"""Measures the search time of a hole, and the parts of it that its timeout and the scheduler count."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from prover.lean.starvation import EXCLUDED_SHARE, Starvation


class Times(NamedTuple):
    elapsed_seconds: float = 0
    #: What the timeout counts: without one-time work, and most of the time in which other programs left Lean no core.
    charged_seconds: float = 0
    #: What a pass counts: without all the time in which Lean had no core.
    served_seconds: float = 0


class Clock:
    """One thread runs it, and any may read it."""

    def __init__(self) -> None:
        self.running = False
        self.read: Callable[[], Times] = Times

    def copy(self) -> Clock:
        """The copy is stopped at the current time."""
        clock = Clock()
        clock._stop_at(self.read())
        return clock

    @contextmanager
    def measure_time(self, get_uncounted_seconds: Callable[[], float], starvation: Starvation | None) -> Iterator[None]:
        """`get_uncounted_seconds` is a running total of one-time work. Without `starvation`, all other time counts."""

        def get_totals() -> tuple[float, float, float]:
            return time.monotonic(), get_uncounted_seconds(), starvation.seconds if starvation else 0

        past, initial = self.read(), get_totals()

        def read() -> Times:
            elapsed, *deductions = (now - then for now, then in zip(get_totals(), initial, strict=True))
            # A total can grow by more than `elapsed`: a sample's interval may begin before this run, and the totals of
            # concurrent work are summed.
            uncounted, starved = (min(deduction, elapsed) for deduction in deductions)
            return Times(
                past.elapsed_seconds + elapsed,
                past.charged_seconds + (elapsed - max(uncounted, EXCLUDED_SHARE * starved)),
                past.served_seconds + (elapsed - starved),
            )

        self.read, self.running = read, True
        try:
            yield
        finally:
            self._stop_at(read())

    def _stop_at(self, times: Times) -> None:
        self.read, self.running = lambda: times, False
