"""A replacement for the `time` module in chosen modules of the product."""

import time


class MockClock:
    """It runs at the rate of the real clock unless it is paused. `sleep` advances it without blocking."""

    def __init__(self, monkeypatch, *modules, is_paused=False):
        self._offset_seconds = 0.0
        self._pause_time = time.monotonic() if is_paused else None
        for module in modules:
            monkeypatch.setattr(f"{module}.time", self)

    def __getattr__(self, name):
        return getattr(time, name)

    def monotonic(self):
        return (self._pause_time or time.monotonic()) + self._offset_seconds

    def sleep(self, seconds):
        self._offset_seconds += seconds

    def resume(self):
        if self._pause_time:
            self._offset_seconds, self._pause_time = self._offset_seconds + self._pause_time - time.monotonic(), None
