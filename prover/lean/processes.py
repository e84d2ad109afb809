"""Spawns child processes, sets their priority, and kills them when this process exits."""

import contextlib
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import psutil

from prover.errors import ProverError
from prover.lean.job_object import open_job_object
from prover.threads import start_thread

_IS_POSIX = os.name == "posix"
_LOW_PRIORITY = getattr(psutil, "IDLE_PRIORITY_CLASS", 19)  # Windows has classes, and others niceness.


def count_usable_cores() -> int:
    """A job on a cluster, or under `taskset`, may use only some of the machine's."""
    return os.process_cpu_count() or 1


def spawn_supervised_process(command: Sequence[str | Path], **options: Any) -> subprocess.Popen[Any]:
    """Spawns a process that is killed, with its descendants, when this process exits, even by SIGKILL.

    On POSIX it is a session leader, and a supervisor shell kills its process group when the shell's stdin closes.
    """
    process = subprocess.Popen(command, start_new_session=True, **options)
    supervision = contextlib.ExitStack()
    if _IS_POSIX:
        script = ["/bin/sh", "-c", 'read _; kill -s KILL -- "-$0"', str(process.pid)]
        devnull = subprocess.DEVNULL
        supervision.enter_context(
            subprocess.Popen(script, stdin=subprocess.PIPE, stdout=devnull, stderr=devnull, start_new_session=True)
        )
    else:
        supervision.enter_context(open_job_object(process.pid))

    def end_supervision() -> None:
        with supervision:
            process.wait()

    start_thread(end_supervision)
    return process


def set_priority(process: psutil.Process, *, is_background: bool) -> bool:
    """Returns whether that is permitted: on POSIX, only a privileged user can raise a priority again.

    The process must be a session leader. Linux shares the cores equally between sessions, whatever the niceness
    within each, and Lean's own server starts a session for each file. So the session's niceness is set as well.
    """
    priority = _LOW_PRIORITY if is_background else psutil.Process().nice()

    def set_session_priority() -> None:
        with contextlib.suppress(OSError):
            # The kernel accepts one such change in 100 ms.
            for _ in range(20):
                with contextlib.suppress(BlockingIOError):
                    Path(f"/proc/{process.pid}/autogroup").write_text(str(priority))
                    return
                time.sleep(0.1)

    try:
        if sys.platform == "linux":
            start_thread(set_session_priority)
            # Each thread has its own priority. SCHED_IDLE is avoided: under it the kernel treats the thread's core as
            # free, and runs Lake and Python there although another core is idle.
            for thread in process.threads():
                with contextlib.suppress(ProcessLookupError):
                    os.setpriority(os.PRIO_PROCESS, thread.id, priority)
        else:
            process.nice(priority)
    except OSError, psutil.Error:
        return False
    return True


def run_process(
    command: Sequence[str | Path], timeout_seconds: float, stdin: str = "", **options: Any
) -> subprocess.CompletedProcess[str]:
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    process = spawn_supervised_process(command, encoding="utf-8", errors="surrogateescape", **pipes, **options)
    try:
        output, errors = process.communicate(stdin, timeout_seconds)
    except subprocess.TimeoutExpired:
        raise ProverError(
            f"`{Path(command[0]).name} {command[1]}` did not finish within {timeout_seconds:g} s in {options['cwd']}. "
            "Run it there to find the cause."
        ) from None
    finally:
        process.kill()
    return subprocess.CompletedProcess(command, process.returncode, output, errors)


def kill_descendants(process: psutil.Process) -> None:
    """Lake starts compilers and `bv_decide` a solver, and neither ends with its parent."""
    with contextlib.suppress(psutil.Error):
        for descendant in process.children(recursive=True):
            with contextlib.suppress(psutil.Error):
                descendant.kill()
