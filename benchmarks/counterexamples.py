"""Mutates the textbook's statements, and counts the false ones that are refuted within a second."""

import argparse
import json
import random
import re
import statistics
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import suites

from prover import BestFirstProver
from prover.cancellation import CancellationToken
from prover.lean.client import TacticRequest
from prover.lean.tactic_runner import TacticRunner
from prover.solver.file import FileSolver

PEERS = ("try?", "decide")
_SWAPS = {"+": "*", "*": "+", "≤": "<", "<": "=", "=": "≠", "∨": "∧", "↔": "∧", "∃": "∀", "∀": "∃", "^": "*"}
_HYPOTHESIS = re.compile(r" \(\w+ : (?:[^()]|\([^()]*\))*\)")
#: Mutated statements that are still true, and that the prover may not prove. They are model-labelled.
_TRUE = Path(__file__).with_name("still-true.json")


def generate_mutations(statement: str) -> Iterator[str]:
    """An operator or its operands swapped, a hypothesis dropped, or a number off by one."""

    def put(match: re.Match[str], text: str) -> str:
        return statement[: match.start()] + text + statement[match.end() :]

    for match in re.finditer(rf"(?<=[ (])[{re.escape(''.join(_SWAPS))}](?= )", statement):
        yield put(match, _SWAPS[match[0]])
    for match in re.finditer(r"([\w.]+) (\+\+|<|≤) ([\w.]+)|\b(\w) (\w)(?= *[):]| *$)", statement):
        yield put(match, f"{match[3]} {match[2]} {match[1]}" if match[1] else f"{match[5]} {match[4]}")
    for match in _HYPOTHESIS.finditer(statement):
        yield put(match, "")
    for match in re.finditer(r"\b\d+\b", statement):
        yield put(match, str(int(match[0]) + 1))
    for match in re.finditer(r"\b[mnk](?=\)| *$)", statement):
        yield put(match, f"({match[0]} + 1)")


def measure_outcome(file: FileSolver, above: str, statement: str) -> tuple[str, float]:
    """Timing starts at the edit that adds the theorem."""
    suites.load_hole(file, f"{above}example : True := sorry", len(above) + 18)
    text = f"{above}set_option autoImplicit false in\nvariable {{α β γ : Type}} in\n{statement}:= by sorry"
    start_time = time.monotonic()
    job = suites.load_hole(file, text, len(text) - 5)
    while job.stage == "search":
        file.run_job(job, BestFirstProver(), CancellationToken())
    result = "refuted" if job.counterexample else "true" if job.is_proved else "open"
    return result if job.hole.goals else "ill-formed", time.monotonic() - start_time


def find_refuting_peers(file: FileSolver, above: str, statement: str) -> list[str]:
    """A peer refutes a statement by proving its negation, with `Nat` for each type variable."""
    colon = next(at for at, c in enumerate(statement) if c == ":" and _is_balanced(statement[:at]))
    binders, claim = statement[:colon].split(maxsplit=2)[2:], statement[colon + 1 :]
    quantified = "".join(f"∀ {part}, " for part in binders)
    text = above + re.sub(r"\b[αβγ]\b", "Nat", f"example : ¬ ({quantified}{claim}) := by sorry")
    goals = suites.load_hole(file, text, len(text) - 5).hole.goals
    assert file.buffer and file.environment and goals, statement
    while not file.environment.build_exact_index()():
        time.sleep(0.02)
    runner = TacticRunner(file.buffer.lean)
    return [
        peer
        for peer in PEERS
        if runner.run_tactic(goals[0], TacticRequest(peer, 10_000, must_close=True), CancellationToken()).status == "ok"
    ]


def _is_balanced(text: str) -> bool:
    return sum(map(text.count, "({[")) == sum(map(text.count, ")}]"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuning", action="store_true", help="the half of the changes that was used for tuning")
    tuning = parser.parse_args().tuning
    still_true, counts, times = json.loads(_TRUE.read_bytes()), Counter[str](), []
    for file, source, holes in suites.open_files(Path(), ["textbook"], 3):
        for hole in holes:
            above, original = source[: hole.declaration], source[hole.declaration : hole.start]
            for statement in dict.fromkeys(generate_mutations(original)):
                line = " ".join(statement.split())
                if (random.Random(line).random() < 0.5) != tuning or line in still_true:
                    continue
                result, seconds = measure_outcome(file, above, statement)
                if result in ("refuted", "open"):
                    counts.update(["false", *([] if tuning else find_refuting_peers(file, above, statement))])
                    times += [seconds] * (result == "refuted")
                    print(f"{result:8}{seconds:5.2f} s  {line}", flush=True)
    quick = sum(seconds <= 1 for seconds in times)
    print(f"of {counts['false']} false statements, {len(times)} are refuted, {quick} within 1 s")
    print(f"median {statistics.median(times):.2f} s; " + ", ".join(f"{peer}: {counts[peer]}" for peer in PEERS))


if __name__ == "__main__":
    main()
