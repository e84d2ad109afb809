"""Waiting times through the language server, the command line and the library, beside `lean` on the same file."""

import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from editing import HARD, measure_seconds
from lsp import offset_to_position
from sidecar import Sidecar

from prover import Server

HOLE = "theorem last (a b : Nat) : a + b = b + a := by\n  sorry\n"


def measure_opening(file: Path, text: str, runs: int) -> None:
    def measure_first_suggestion() -> float:
        sidecar = Sidecar(["lsp-prover", "serve"], file.parent, file, 10)
        elapsed_seconds = measure_seconds(
            lambda: (sidecar.client.show(text), sidecar.wait_for_suggestion(text, text.rindex("sorry"), 600))
        )
        sidecar.client.close()
        return elapsed_seconds

    def command(*words: str) -> float:
        return measure_seconds(lambda: subprocess.run([*words, file], check=True, capture_output=True))

    file.write_text(text, encoding="utf-8")
    rows = [
        (command("lean"), measure_first_suggestion(), command("lsp-prover", "prove", "--no-store")) for _ in range(runs)
    ]
    lean, editor, batch = map(statistics.median, zip(*rows, strict=True))
    lines = text.count("\n")
    print(f"{lines} lines: lean {lean:.2f} s, first offer {editor:.2f} s ({editor / lean:.1f}x), `prove` {batch:.2f} s")


def measure_requests(file: Path) -> None:
    sidecar = Sidecar(["lsp-prover", "serve"], file.parent, file, 60)
    sidecar.client.show(HARD)
    here = offset_to_position(HARD, HARD.index("sorry"))
    target = {"textDocument": {"uri": sidecar.client.uri}}
    calls = {
        "hover": {**target, "position": here},
        "codeAction": {**target, "range": {"start": here, "end": here}, "context": {"diagnostics": []}},
    }
    times: dict[str, list[float]] = {method: [] for method in calls}
    for _ in range(500):
        for method, params in calls.items():
            times[method].append(
                measure_seconds(lambda m=method, p=params: sidecar.client.request(f"textDocument/{m}", p, 10))
            )
            time.sleep(0.01)
    assert "searching" in sidecar.client.request("textDocument/hover", calls["hover"], 10)["contents"]["value"]
    sidecar.client.close()
    for method, taken in times.items():
        middle, high = np.percentile(taken, [50, 99]) * 1000
        print(f"{method} during a search: median {middle:.1f} ms, 99th percentile {high:.1f} ms")


def measure_round_trip() -> None:
    with Server() as server:
        state = server.goal_start("True")
        taken = [measure_seconds(lambda: server.goal_tactic(state, "exact True.intro")) for _ in range(1000)]
    print(f"a trivial tactic's round trip: median {statistics.median(taken) * 1000:.2f} ms")


def main() -> None:
    measure_round_trip()
    with tempfile.TemporaryDirectory() as directory:
        file = Path(directory) / "Sample.lean"
        measure_opening(file, HOLE, 7)
        measure_requests(file)


if __name__ == "__main__":
    main()
