"""Polling helpers for conditions in other processes."""

import os
import time
from collections.abc import Callable, Sequence

import psutil

#: Only a failing test waits this long. A Lean process at low priority gets no core while other tests fill them all.
WAIT_TIMEOUT_SECONDS = float(os.environ.get("LSP_PROVER_TEST_TIMEOUT", 300))
#: Below the idle timeouts of the server, which would also end a process.
_EXIT_TIMEOUT_SECONDS = 50


def wait_until[T](
    condition: Callable[[], T | None],
    seconds: float = WAIT_TIMEOUT_SECONDS,
    describe_failure: Callable[[], object] = str,
) -> T:
    """Polls `condition` and returns its first truthy value. `describe_failure` extends the timeout message."""
    deadline, poll_seconds = time.monotonic() + seconds, 0.005
    while not (value := condition()):
        assert time.monotonic() < deadline, f"The condition is still false after {seconds} s. {describe_failure()}"
        # A condition often sends a request, which takes CPU time from the work that is awaited.
        time.sleep(poll_seconds := min(1.1 * poll_seconds, 0.05))
    return value


def is_running(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def assert_terminated(processes: Sequence[psutil.Process]) -> None:
    assert processes
    wait_until(
        lambda: not any(map(is_running, processes)), _EXIT_TIMEOUT_SECONDS, lambda: list(filter(is_running, processes))
    )
