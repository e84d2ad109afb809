"""Long files, many holes, many files and long sessions, beside Lean itself. It needs Linux.

`python benchmarks/load.py opening:500 opening:5000 typing:600,5000,10` runs the named benchmarks, each at a size N.
"""

import functools
import itertools
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from editing import HARD, Editor, generate_hole, generate_proved_text, measure_seconds, wait_until
from judge import Judge
from sidecar import apply_edits

from prover.lean.project import find_lake_root

MB = 2**20
BENCHMARKS: dict[str, Callable[[Path, str], str]] = {}


def register_benchmark(function: Callable[[Path, str], str]) -> Callable[[Path, str], str]:
    BENCHMARKS[function.__name__.removeprefix("measure_")] = function
    return function


@register_benchmark
def measure_opening(file: Path, size: str) -> str:
    """A file with one hole at its end: N generated lines, or a real file with a theorem added. Target: 0.5."""
    real = Path(size).resolve() if size.endswith(".lean") else None
    if real is None:
        file.write_text(generate_proved_text(int(size)), encoding="utf-8")
    file = real or file
    root = find_lake_root(file.parent)
    command = [*(["lake", "env"] if root else []), "lean", file]
    text = file.read_text(encoding="utf-8")

    def measure_round() -> tuple[float, float]:
        lean = measure_seconds(lambda: subprocess.run(command, cwd=root, check=True, capture_output=True))
        with Editor(file, root) as editor:
            return lean, editor.measure_suggestion_latency(f"{text}\n{generate_hole(1, 'Last')}")

    lean, suggestion = np.median([measure_round() for _ in range(3)], axis=0)
    return (
        f"{len(text.splitlines())} lines: lean {lean:.1f} s, first proof {suggestion:.1f} s ({suggestion / lean:.2f}x)"
    )


@register_benchmark
def measure_citing(file: Path, size: str) -> str:
    """Like `opening`, but the hole needs a lemma from the middle of N lines, which depends on one at the top."""
    top = "def total : Nat → Nat | 0 => 0 | n + 1 => total n + n + 1\n"
    top += "theorem closed (n : Nat) : 2 * total n = n * (n + 1) := by induction n <;> grind [total]\n"
    middle = "theorem gauss (n : Nat) : total n = n * (n + 1) / 2 := by have := closed n; omega\n"
    text = top + generate_proved_text(int(size) // 2) + middle + generate_proved_text(int(size) // 2, int(size))
    file.write_text(text, encoding="utf-8")
    lean = measure_seconds(lambda: subprocess.run(["lean", file], check=True, capture_output=True))
    with Editor(file) as editor:
        suggestion = editor.measure_suggestion_latency(
            f"{text}example (k : Nat) : k * (k + 1) / 2 = total k := sorry\n"
        )
        title = editor.get_actions(editor.text.rindex("sorry"))[0]["title"]
    return f"lean {lean:.1f} s, first suggestion {suggestion:.1f} s, ratio {suggestion / lean:.2f}; {title}"


@register_benchmark
def measure_editing(file: Path, size: str) -> str:
    """An edit in the last theorem of N lines. Target: 1.2 times Lean's check, plus the search."""

    def measure_suggestions(above: str) -> tuple[float, float]:
        with Editor(file) as editor:
            editor.measure_suggestion_latency(above + generate_hole(0, "Last"))
            editor.wait_until_idle()
            times = [
                (editor.measure_suggestion_latency(above + generate_hole(number, "Last")), editor.wait_until_idle())[0]
                for number in range(1, 10)
            ]
            return statistics.median(times), editor.peak_memory_bytes / MB

    above, judge = generate_proved_text(int(size)), Judge(file.parent, file)
    judge.check(above + generate_hole(0, "Last"), 3600)
    lean = statistics.median(
        measure_seconds(lambda n=number: judge.check(above + generate_hole(n, "Last"))) for number in range(1, 10)
    )
    judge.client.close()
    (suggestion, memory), (alone, _) = measure_suggestions(above), measure_suggestions("")
    return (
        f"Lean's server {lean:.3f} s, the suggestion {suggestion:.3f} s, with no line above {alone:.3f} s, "
        f"target {1.2 * lean + alone:.3f} s; {memory:.0f} MB"
    )


@register_benchmark
def measure_above(file: Path, size: str) -> str:
    """An edit in the first proof of N lines, with ten holes below. Target: no new search."""
    text = "".join(
        generate_proved_text(int(size) // 10, number * int(size)) + generate_hole(number) for number in range(10)
    )
    with Editor(file) as editor:
        editor.show(text)
        wait_until(lambda: editor.count_proved_holes() == 10, 0.1)
        editor.wait_until_idle()
        before = editor.get_tactic_counts()
        editor.show(text.replace("induction l <;> grind", "simp", 1))
        elapsed_seconds = measure_seconds(lambda: wait_until(lambda: editor.count_proved_holes() == 10, 0.02))
        searched = sum(old != new for old, new in zip(before, editor.get_tactic_counts(), strict=True))
    return f"all suggestions are back after {elapsed_seconds:.1f} s, {searched} holes were searched again"


@register_benchmark
def measure_holeless(file: Path, size: str) -> str:
    """Typing in N lines with no hole. Target: no Lean."""
    text = generate_proved_text(int(size))
    with Editor(file) as editor:
        for number in range(20):
            editor.show(f"{text}-- no sorry {number}\n")
            time.sleep(0.1)
        return f"{editor.peak_process_count} Lean processes, {editor.get_memory_usage()[0] / MB:.0f} MB for the server"


@register_benchmark
def measure_reopening(file: Path, size: str) -> str:
    """A file of N holes, in a second session. Target: no search."""
    text, times = "".join(map(generate_hole, range(int(size)))), []
    for _ in range(2):
        with Editor(file, storeProofs=True) as editor:
            editor.show(text)
            times.append(measure_seconds(lambda e=editor: wait_until(lambda: e.count_proved_holes() == int(size), 0.2)))
            editor.wait_until_idle()
            searched = sum(tried != "0" for tried in editor.get_tactic_counts())
    return f"all suggestions after {times[0]:.1f} s, and on reopening {times[1]:.1f} s with {searched} holes searched"


@register_benchmark
def measure_holes(file: Path, size: str) -> str:
    """N holes, below one that has no proof. Target: a first pass for each, in a time that does not grow with N."""
    with Editor(file, memory=2000) as editor:
        editor.show(HARD + "".join(map(generate_hole, range(int(size)))))
        elapsed_seconds = measure_seconds(lambda: wait_until(lambda: len(editor.client.diagnostics) == int(size), 0.2))
        server = editor.get_memory_usage()[0] / MB
    peak = editor.peak_memory_bytes / MB
    return (
        f"all suggestions after {elapsed_seconds:.0f} s, {1000 * elapsed_seconds / int(size):.0f} ms a hole; "
        f"Lean at most {peak:.0f} of 2000 MB, server {server:.0f} MB"
    )


@register_benchmark
def measure_files(file: Path, size: str) -> str:
    """N open files, each with a hard hole and an easy one. Target: 3 processes and 400 MB."""
    with Editor(file, workers=2, memory=400) as editor:
        uris = [editor.open(file.with_stem(f"F{number}"), HARD + generate_hole(number)) for number in range(int(size))]
        elapsed_seconds = measure_seconds(
            lambda: [wait_until(functools.partial(editor.count_proved_holes, uri), 0.2) for uri in uris]
        )
    process_count, peak = editor.peak_process_count, editor.peak_memory_bytes / MB
    return f"all suggestions after {elapsed_seconds:.0f} s; at most {process_count} processes and {peak:.0f} MB"


@register_benchmark
def measure_sharing(file: Path, size: str) -> str:
    """Ten files with the text of a real one, whose last hole is easy. Targets: 1.3 times `lean`, 0.5 s, 1.3 times."""
    file = Path(size).resolve()
    root, text = find_lake_root(file.parent), file.read_text(encoding="utf-8")
    command = [*(["lake", "env"] if root else []), "lean", file]

    def measure_round() -> tuple[float, ...]:
        lean = measure_seconds(lambda: subprocess.run(command, cwd=root, check=True, capture_output=True))
        with Editor(file, root) as editor:

            def measure_file(number: int) -> tuple[float, float]:
                """The seconds to its first suggestion, and then the megabytes of the server and Lean."""
                editor.client.uri, editor.client.version = file.with_stem(f"{file.stem}{number}").as_uri(), 0
                seconds = editor.measure_suggestion_latency(text)
                editor.wait_until_idle()
                server, lean_processes = editor.get_memory_usage()
                return seconds, (server + sum(lean_processes)) / MB

            first, second, *_, last = map(measure_file, range(10))
            return lean, first[0], second[0], first[1], last[1]

    lean, first, second, one, ten = np.median([measure_round() for _ in range(3)], axis=0)
    return (
        f"lean {lean:.2f} s, first suggestion {first:.2f} s ({first / lean:.2f}x), in a second file {second:.2f} s; "
        f"one file {one:.0f} MB, ten {ten:.0f} MB ({ten / one:.2f}x)"
    )


@register_benchmark
def measure_typing(file: Path, size: str) -> str:
    """SECONDS,LINES,RATE: RATE edits a second. Target: 20 ms, flat memory, no edit that is stale."""
    duration, lines, edit_rate = map(int, size.split(","))
    rng, above, ticks = random.Random(1), generate_proved_text(lines), duration * edit_rate
    latencies: list[float] = []
    memory: list[str] = []
    edited: list[str] = []
    with Editor(file) as editor:
        editor.measure_suggestion_latency(above + generate_hole(0))
        editor.wait_until_idle()
        start_time, typed, shown = time.monotonic(), "", []
        for tick in range(ticks):
            time.sleep(max(0, start_time + tick / edit_rate - time.monotonic()))
            # A new statement every thirty edits, a third of them false, and in between a comment above or below it.
            if tick % 30 == 0:
                statement, typed = (
                    generate_hole(tick, "Last").replace(": a < b", rng.choice([": a < b", ": a ≠ b", ": b < a"])),
                    "",
                )
                before = rng.random() < 0.5
            typed += rng.choice("abc é🙂")
            tail = f"-- {typed}\n{statement}" if before else f"{statement}def d := 1\ndef e := 2 -- {typed}\n"
            editor.show(above + tail)
            offset = editor.text.rindex("sorry")
            latencies.append(
                measure_seconds(lambda at=offset, actions=shown: actions.extend(editor.get_actions(at)[:1]))
            )
            latencies.append(measure_seconds(lambda at=offset: editor.get_hover(at)))
            if tick % 15 == 0 and (older := [a["command"] for a in shown[-30:] if a["title"].startswith("Prove")]):
                call = {key: value for key, value in rng.choice(older).items() if key != "title"}
                editor.client.request("workspace/executeCommand", call, 60)
                while not editor.client.edits.empty():
                    edited.append(apply_edits(editor.text, editor.client.edits.get()).removeprefix(above))
            if (tick + 1) % (ticks // 5) == 0:
                server, lean_processes = editor.get_memory_usage()
                memory.append(f"{server / MB:.0f}+{sum(lean_processes) / MB:.0f}")
        rate = ticks / (time.monotonic() - start_time)
    proofs = "".join(f"namespace N{number}\n{after}end N{number}\n" for number, after in enumerate(edited))
    output = subprocess.run(["lean", "--stdin"], input=proofs, capture_output=True, encoding="utf-8").stdout
    middle, high = np.percentile(latencies, [50, 99]) * 1000
    return (
        f"{rate:.1f} edits a second; requests: median {middle:.1f} ms, 99th percentile {high:.1f} ms; "
        f"MB of the server and Lean at each fifth: {', '.join(memory)}; "
        f"{len(edited)} earlier actions made an edit, with {output.count('error') + output.count('sorry')} faults"
    )


@register_benchmark
def measure_requests(file: Path, size: str) -> str:
    """Ten edits a second for 15 s at the end of a file with N holes. Target: 20 ms at the 99th percentile."""
    text, durations = "".join(map(generate_hole, range(int(size)))), []
    offset = text.rindex("sorry")
    with Editor(file) as editor:
        editor.show(text)
        wait_until(lambda: editor.client.diagnostics, 0.2)
        for count in range(150):
            editor.show(f"{text}-- {'x' * count}\n")
            durations.append(measure_seconds(lambda: editor.get_actions(offset)))
            durations.append(measure_seconds(lambda: editor.get_hover(offset)))
            time.sleep(0.1)
    return "median {:.1f} ms, 99th percentile {:.1f} ms".format(*np.percentile(durations, [50, 99]) * 1000)


@register_benchmark
def measure_beside(file: Path, size: str) -> str:
    """Lean's own server after an edit above N lines, alone and while we search another file. Target: 1.1."""
    text, judge, numbers = generate_proved_text(int(size)), Judge(file.parent, file), itertools.count()
    judge.check(text, 3600)

    def measure_checks(editor: Editor | None = None) -> list[float]:
        """Five seconds of them, each after a pause in which a search goes on. Both servers are sent the edit."""
        times, start_time = [], time.monotonic()
        while time.monotonic() - start_time < 5:
            time.sleep(0.5)
            edited = f"def first := {next(numbers)}\n{text}"
            times.append(measure_seconds(lambda new=edited: (editor and editor.show(new), judge.check(new, 3600))))
        return times

    alone, together = [], []
    for _ in range(5):
        with Editor(file, timeout=3600) as editor:
            # Our server is idle. Its client is there in both halves, since that takes CPU time from Lean's server.
            alone += measure_checks()
            editor.show(text)
            hard = editor.open(file.with_stem("Hard"), HARD)
            time.sleep(3)
            together += measure_checks(editor)
            wait_until(
                lambda e=editor, uri=hard: "Searching" in e.send_request("codeLens", uri)[0]["command"]["title"],
                0.1,
                10,
            )
    judge.client.close()
    first, second = statistics.median(alone), statistics.median(together)
    return f"alone {first:.3f} s, while we search {second:.3f} s, ratio {second / first:.2f}"


@register_benchmark
def measure_idle(file: Path, size: str) -> str:
    """N open files, all proved. Target: no CPU, and in the end no Lean."""
    with Editor(file) as editor:
        uris = [editor.open(file.with_stem(f"F{number}"), generate_hole(number)) for number in range(int(size))]
        for uri in uris:
            wait_until(functools.partial(editor.count_proved_holes, uri), 0.2)
        editor.wait_until_idle()
        time.sleep(10)
        before = editor.client.cpu_seconds()
        time.sleep(60)
        used = editor.client.cpu_seconds() - before
        ended = 70 + measure_seconds(lambda: wait_until(lambda: not editor.get_memory_usage()[1], 1))
    return f"{used:.2f} s of CPU in a minute; the last Lean exits after {ended:.0f} s"


@register_benchmark
def measure_cores(file: Path, size: str) -> str:
    """`lsp-prover prove` on N files of 300 lines and 20 holes that have proofs. Target: 1.8."""
    for number in range(int(size)):
        text = "".join(generate_proved_text(15, 5 * part) + generate_hole(100 * number + part) for part in range(20))
        file.with_stem(f"F{number}").write_text(text, encoding="utf-8")

    def prove(count: int) -> float:
        command = ["taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:count]))]
        command += ["lsp-prover", "prove", ".", "--no-store"]
        return measure_seconds(lambda: subprocess.run(command, cwd=file.parent, check=True, capture_output=True))

    rounds = [(prove(1), prove(2)) for _ in range(3)]
    return "; ".join(f"one core {one:.1f} s, two {two:.1f} s, ratio {one / two:.2f}" for one, two in rounds)


def main() -> None:
    for name, _, size in (argument.partition(":") for argument in sys.argv[1:]):
        with tempfile.TemporaryDirectory() as directory:
            print(f"{name}:{size}: {BENCHMARKS[name](Path(directory) / 'Sample.lean', size)}", flush=True)
    if len(sys.argv) == 1:
        print(__doc__, *(f"{name}: {function.__doc__}" for name, function in BENCHMARKS.items()), sep="\n")


if __name__ == "__main__":
    main()
