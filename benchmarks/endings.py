"""How long any of our processes outlives the server or a run, by how it ends and what it was doing. Target: 2 s.

`python benchmarks/endings.py`. It needs Linux.
"""

import contextlib
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from unittest import mock

import psutil
from editing import HARD, Editor, measure_seconds, wait_until

_CHILD = 'import Lean\nrun_cmd discard (IO.Process.spawn { cmd := "sleep", args := #["600"] })\n'
#: A text, and the process whose start shows that the work is under way.
STATES = {
    "searching": (HARD, "pantograph-repl"),
    "in a command that hangs, with a child": (f"{_CHILD}def slow : Nat := by sleep 1000000\n{HARD}", "sleep"),
    "stopped": (HARD, "pantograph-repl"),
    "building its server": (HARD, "lean"),
}
Started = tuple[psutil.Process, Callable[[], object]]


@contextlib.contextmanager
def start_editor(file: Path, ending: str) -> Iterator[Started]:
    def end() -> None:
        if ending == "shutdown":
            client.request("shutdown", None, 60)
            client.notify("exit", None)
        elif ending == "vanishes":
            client.process.stdin.close()
        else:
            client.process.send_signal(signal.Signals[ending])

    with Editor(file, timeout=3600) as opened:
        client = opened.client
        opened.show(file.read_text(encoding="utf-8"))
        yield client.process, end


@contextlib.contextmanager
def start_prove(file: Path, ending: str) -> Iterator[Started]:
    command = ["lsp-prover", "prove", "--no-store", "--write", "--timeout", "3600", file]
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
        try:
            yield run, lambda: run.send_signal(signal.Signals[ending])
        finally:
            with contextlib.suppress(psutil.NoSuchProcess):
                run.kill()


def is_running(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def find_children_by_name(parent: psutil.Process, name: str) -> list[psutil.Process]:
    with contextlib.suppress(psutil.NoSuchProcess):
        return [child for child in parent.children(recursive=True) if child.name() == name]
    return []


def measure_exit_delay(
    start: Callable[[Path, str], contextlib.AbstractContextManager[Started]], ending: str, state: str
) -> float:
    text, name = STATES[state]
    with tempfile.TemporaryDirectory() as directory:
        (file := Path(directory) / "Sample.lean").write_text(text, encoding="utf-8")
        cache = {"LSP_PROVER_CACHE": directory} if name == "lean" else {}
        with mock.patch.dict(os.environ, cache), start(file, ending) as (ours, end):
            wait_until(lambda: find_children_by_name(ours, name), 0.05)
            time.sleep(1.5)
            processes = [ours, *ours.children(recursive=True)]
            for lean in find_children_by_name(ours, name) if state == "stopped" else ():
                lean.suspend()
            return measure_seconds(lambda: (end(), wait_until(lambda: not any(map(is_running, processes)), limit=60)))


def main() -> None:
    # A background job ignores it, and so would its children.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    endings = {
        start_editor: ["shutdown", "vanishes", "SIGTERM", "SIGKILL"],
        start_prove: ["SIGINT", "SIGTERM", "SIGKILL"],
    }
    for start, ways in endings.items():
        for ending in ways:
            times = ", ".join(f"{state} {measure_exit_delay(start, ending, state):.2f} s" for state in STATES)
            print(f"{start.__name__}, {ending}: {times}", flush=True)


if __name__ == "__main__":
    main()
