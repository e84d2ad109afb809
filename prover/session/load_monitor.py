"""Detects when Lean's own server needs the cores. Low priority is not enough, since cores share their caches."""

import contextlib
import math
import time

import psutil

from prover.lean.processes import count_usable_cores

_SAMPLE_INTERVAL_SECONDS, _SCAN_INTERVAL_SECONDS = 0.1, 1.0
#: A server that is busy for longer is assumed to loop, and no longer throttles searches.
_MAX_BUSY_SECONDS = 120.0
#: An edit is assumed to keep the server busy for this long, since most of its checks end between two samples.
_EDIT_SECONDS = 0.25
#: The cores that a search needs, and the most that answering hovers takes.
_SEARCH_CORES, _IDLE_CORES = 1.5, 0.5


class LeanServerLoadMonitor:
    def __init__(self) -> None:
        core_count = min(count_usable_cores(), psutil.cpu_count(logical=False) or math.inf)
        self._max_cores = max(_IDLE_CORES, core_count - _SEARCH_CORES)
        self._processes: dict[int, psutil.Process | None] = {}
        self._sample_time = self._scan_time = self._idle_time = self._edit_time = -math.inf

    @property
    def is_busy(self) -> bool:
        """Whether the server leaves too few cores for a search."""
        now = time.monotonic()
        is_recent = now - self._sample_time < _SCAN_INTERVAL_SECONDS
        is_editing = now - self._edit_time < _EDIT_SECONDS and self._max_cores < 1
        return is_editing or (is_recent and 0 < self._sample_time - self._idle_time < _MAX_BUSY_SECONDS)

    def record_edit(self) -> None:
        """The editor sends each edit to both servers."""
        self._edit_time = time.monotonic()

    def sample_load(self) -> None:
        now = time.monotonic()
        if now - self._scan_time > _SCAN_INTERVAL_SECONDS:
            known, self._scan_time = self._processes, now
            self._processes = {pid: known[pid] if pid in known else _get_lean_server(pid) for pid in psutil.pids()}
        if now - self._sample_time > _SAMPLE_INTERVAL_SECONDS:
            used_cores = sum(map(_measure_cores, filter(None, self._processes.values())))
            # An average over a long interval says nothing about the current load.
            if used_cores <= self._max_cores or now - self._sample_time > _SCAN_INTERVAL_SECONDS:
                self._idle_time = now
            self._sample_time = now


def _get_lean_server(pid: int) -> psutil.Process | None:
    """`lean --server` starts a `lean --worker` for each file."""
    with contextlib.suppress(psutil.Error):
        process = psutil.Process(pid)
        if process.name() in ("lean", "lean.exe") and {"--server", "--worker"}.intersection(process.cmdline()):
            return process
    return None


def _measure_cores(process: psutil.Process) -> float:
    """The mean since the last call."""
    try:
        return float(process.cpu_percent()) / 100
    except psutil.Error:
        return 0
