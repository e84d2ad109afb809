"""Measures how long other programs have starved a low-priority process of CPU."""

import time

import psutil

#: The share of starved time that timeouts exclude. It is below 1, so that they still expire on a saturated machine.
EXCLUDED_SHARE = 0.9
#: The machine is saturated if fewer cores are idle.
_MIN_IDLE_CORES = 0.2
#: If this process uses more cores, the monitored one may only be waiting for it.
_MAX_OWN_CORES = 0.5
#: In a longer interval between samples, the monitored process may have been idle.
_MAX_INTERVAL_SECONDS = 0.5
_PROBE_SECONDS = 0.05


def has_idle_core() -> bool:
    """Blocks for `_PROBE_SECONDS`."""
    idle_seconds = psutil.cpu_times().idle
    time.sleep(_PROBE_SECONDS)
    return bool(psutil.cpu_times().idle - idle_seconds > _MIN_IDLE_CORES * _PROBE_SECONDS)


class Starvation:
    def __init__(self, process: psutil.Process) -> None:
        #: Each sample adds to it for the whole interval since the previous sample.
        self.seconds = 0.0
        #: Whether the process had no core for most of the last interval.
        self.is_starving = False
        self._process = process
        self._previous_clocks = -_MAX_INTERVAL_SECONDS, 0.0, 0.0, 0.0

    @property
    def excluded_seconds(self) -> float:
        return EXCLUDED_SHARE * self.seconds

    def sample(self) -> None:
        """Call this periodically while the process has a request in flight."""
        clocks = time.monotonic(), sum(self._process.cpu_times()[:2]), time.process_time(), psutil.cpu_times().idle
        last, self._previous_clocks = self._previous_clocks, clocks
        elapsed_seconds, cpu_seconds, own_cpu_seconds, idle_seconds = (
            now - then for now, then in zip(clocks, last, strict=True)
        )
        is_saturated = (
            elapsed_seconds < _MAX_INTERVAL_SECONDS
            and idle_seconds < _MIN_IDLE_CORES * elapsed_seconds
            and own_cpu_seconds < _MAX_OWN_CORES * elapsed_seconds
        )
        self.seconds += max(0, elapsed_seconds - cpu_seconds) if is_saturated else 0
        self.is_starving = is_saturated and cpu_seconds < elapsed_seconds / 4
