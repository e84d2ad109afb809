"""The client of the load benchmarks: generates files and monitors the server's processes."""

import contextlib
import re
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import psutil
import suites  # noqa: F401  It puts the referee on the path.
from lsp import Client, offset_to_position
from sidecar import PROOF, Sidecar

#: Three lines each.
_FINISHED = [
    "theorem t{0} (l : List Nat) (a : Nat) : (l ++ [a + {0}]).length = l.length + 1 := by\n  induction l <;> grind\n\n",
    "theorem t{0} (a b : Nat) (h : a + {0} < b) : a < b + {0} := by\n  omega\n\n",
    "theorem t{0} (l : List Nat) : (l.map (· + {0})).reverse.length = l.length := by\n  simp\n\n",
]
HARD = "theorem hard (a b c n : Nat) (h : 2 < n) (k : 0 < a * b) : a ^ n + b ^ n ≠ c ^ n := by\n  sorry\n\n"


def generate_proved_text(lines: int, first: int = 0) -> str:
    return "".join(_FINISHED[number % 3].format(number) for number in range(first, first + lines // 3))


def generate_hole(number: int, name: str = "") -> str:
    return f"theorem h{name or number} (a b : Nat) (h : a + {number} < b) : a < b := by\n  sorry\n\n"


def measure_seconds(work: Callable[[], object]) -> float:
    start_time = time.perf_counter()
    work()
    return time.perf_counter() - start_time


def wait_until(condition: Callable[[], object], pause: float = 0.005, limit: float = 3600) -> None:
    """The pause grows to 3% of the elapsed time, since each poll takes CPU time from what is measured."""
    start_time = time.monotonic()
    while not condition():
        elapsed_seconds = time.monotonic() - start_time
        assert elapsed_seconds < limit, f"The condition is still false after {limit} s"
        time.sleep(min(max(pause, 0.03 * elapsed_seconds), max(pause, 0.1)))


class Editor(Sidecar):
    """An LSP client that records the peak count of Lean processes and their peak total memory in bytes."""

    def __init__(self, file: Path, root: Path | None = None, **settings: Any) -> None:
        self.client = Client(["lsp-prover", "serve"], root or file.parent, file, {"storeProofs": False, **settings})
        self.text = ""
        self.peak_process_count = self.peak_memory_bytes = 0
        threading.Thread(target=self._monitor_processes, daemon=True).start()

    def __enter__(self) -> Editor:
        return self

    def __exit__(self, *_: object) -> None:
        self.client.close()

    def show(self, text: str) -> None:
        self.text = text
        self.client.show(text)

    def open(self, file: Path, text: str) -> str:
        """Opens an additional file and returns its URI."""
        document = {"uri": file.as_uri(), "languageId": "lean4", "version": 1, "text": text}
        self.client.notify("textDocument/didOpen", {"textDocument": document})
        return file.as_uri()

    def send_request(self, method: str, uri: str = "", **params: Any) -> Any:
        return self.client.request(
            f"textDocument/{method}", {"textDocument": {"uri": uri or self.client.uri}, **params}, 60
        )

    def get_actions(self, offset: int) -> list[Any]:
        here = offset_to_position(self.text, offset)
        return self.send_request("codeAction", range={"start": here, "end": here}, context={"diagnostics": []})

    def get_hover(self, offset: int) -> str:
        result = self.send_request("hover", position=offset_to_position(self.text, offset))
        return result["contents"]["value"] if result else ""

    def count_proved_holes(self, uri: str = "") -> int:
        return sum(lens["command"]["title"].startswith(PROOF) for lens in self.send_request("codeLens", uri))

    def get_tactic_counts(self) -> list[str]:
        """Returns the number of tactics tried for each hole."""
        hovers = (self.get_hover(found.start()) for found in re.finditer("sorry", self.text))
        return [re.findall(r"([\d,]+) tactics tried", hover)[0] for hover in hovers]

    def measure_suggestion_latency(self, text: str) -> float:
        """Returns the seconds from sending `text` to a suggestion for its last hole."""
        offset = text.rindex("sorry")

        def has_suggestion() -> bool:
            return any(action["title"].startswith(PROOF) for action in self.get_actions(offset))

        return measure_seconds(lambda: (self.show(text), wait_until(has_suggestion, 0.01)))

    def wait_until_idle(self) -> None:
        self.wait_for_cpu_idle(time.monotonic() + 3600)

    def get_memory_usage(self) -> tuple[int, list[int]]:
        """Returns the resident bytes of the server and of each Lean process, excluding mapped files."""

        def get_private_bytes(process: psutil.Process) -> int:
            return (info := process.memory_info()).rss - info.shared

        lean_processes = []
        for process in self.client.process.children():
            with contextlib.suppress(psutil.Error):
                lean_processes += (
                    [get_private_bytes(process)]
                    if process.name().startswith("pantograph") and get_private_bytes(process)
                    else []
                )
        return get_private_bytes(self.client.process), lean_processes

    def _monitor_processes(self) -> None:
        with contextlib.suppress(psutil.Error):
            while True:
                lean_processes = self.get_memory_usage()[1]
                self.peak_process_count, self.peak_memory_bytes = (
                    max(self.peak_process_count, len(lean_processes)),
                    max(self.peak_memory_bytes, sum(lean_processes)),
                )
                time.sleep(0.1)
