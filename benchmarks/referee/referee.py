#!/usr/bin/env python3
"""Scores a prover on holes cut into real Lean files. docs/benchmarks.md gives the method."""

import argparse
import dataclasses
import hashlib
import itertools
import json
import random
import re
import shlex
import statistics
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from judge import TIMEOUT_SECONDS, Judge, filter_errors
from sidecar import PARTIAL_PROOF, Sidecar

from prover.training.holes import Hole, find_candidate_holes, replace_header

PEERS = {
    "try?": "try?",
    "list": "first | rfl | trivial | (simp; done) | (simp_all; done) | omega | grind | exact?",
    "aesop": "aesop",
    "hint": "hint",
    "mathlib-list": "",
}
#: The list for Mathlib. A file may import only some of these tactics, and gets those.
MATHLIB_TACTICS = (
    *("rfl", "trivial", "decide", "omega", "norm_num", "simp", "simp_all", "linarith", "positivity", "ring"),
    *("field_simp", "tauto", "gcongr", "grind", "nlinarith", "aesop", "abel", "group", "exact?", "grind +suggestions"),
)
PEER_WARM_UP = "".join(
    f"example (a b : Nat) : a * b = b * a := by {tactic}\n" for tactic in ("exact?", "grind +suggestions")
)
UNFINISHED = re.compile(r"(?<![\w.])(exact|apply|try|rw|simp|simp_all|grind|aesop)\?|maxHeartbeats")
TOKEN = re.compile(r"[\w.'?!]+|\S")
#: Seconds after the budget within which a partial proof counts.
PARTIAL_PROOF_TIMEOUT_SECONDS = 3
#: A hole with its name in the results, and the finished text of its file.
Case = tuple[str, str, Hole]
Outcome = tuple[str, Hole, dict[str, Any]]


def hash_source(source: str) -> str:
    return hashlib.sha256(source.encode()).hexdigest()[:16]


def sample_holes(args: argparse.Namespace) -> None:
    files = []
    for path in args.files:
        source = (args.root / path).read_text()
        judge = Judge(args.root, args.root / path)
        broken = [d["range"]["start"]["line"] for d in judge.check(source) if d.get("severity") == 1]
        pool = [h for h in find_candidate_holes(source) if source.count("\n", 0, h.stop) < min(broken, default=10**9)]
        random.Random(args.seed).shuffle(pool)
        kept: list[Hole] = []
        for kind in args.kinds:
            fresh = {h.theorem: h for h in pool if h.kind == kind}
            for hole in sorted(list(fresh.values())[: args.per_kind], key=lambda h: h.start):
                finished = judge.proves(source[: hole.stop] + "\n", hole.theorem)
                if finished and judge.compiles(hole.insert_tactic(source, "(skip; sorry)")[0]):
                    kept.append(hole)
        judge.client.close()
        if kept:
            holes = [dataclasses.astuple(h) for h in sorted(kept, key=lambda h: h.start)]
            files.append({"path": path, "sha256": hash_source(source), "holes": holes})
    print(json.dumps({"origin": args.origin, "files": files}, ensure_ascii=False))


def get_peer_tactic(name: str, judge: Judge, prefix: str) -> str:
    """`prefix` is the text above the hole's declaration."""
    if name != "mathlib-list":
        return PEERS[name]
    probes = "".join(f"example : True := by first | trivial | ({tactic}; done)\n" for tactic in MATHLIB_TACTICS)
    lines = {
        error["range"]["start"]["line"] - prefix.count("\n") for error in filter_errors(judge.check(prefix + probes))
    }
    return "first" + "".join(
        f" | ({tactic}; done)" for index, tactic in enumerate(MATHLIB_TACTICS) if index not in lines
    )


def run_peers(args: argparse.Namespace, file: Path, cases: list[Case]) -> Iterator[Outcome]:
    """The peers share one Lean server, so that each index is built once, and outside their time."""
    peers = args.prover.split(",")

    def add_imports(text: str) -> str:
        if "aesop" not in peers:
            return text
        first = re.search(r"^(public |meta )*import ", text, re.M) or re.search(r"^module\b.*\n", text, re.M)
        at = 0 if first is None else first.end() if first[0].startswith("module") else first.start()
        return f"{text[:at]}import Aesop\n{text[at:]}"

    judge = Judge(args.root, file)
    for (name, source, hole), peer in itertools.product(cases, peers):
        tactic = get_peer_tactic(peer, judge, source[: hole.declaration])
        waiting = add_imports(hole.insert_tactic(source, "sorry")[0])
        judge.check(add_imports(source[: hole.declaration]) + PEER_WARM_UP)
        judge.check(waiting)
        start_time = time.monotonic()
        try:
            proved = judge.proves(add_imports(hole.insert_tactic(source, tactic)[0]), hole.theorem, args.budget)
            yield name, hole, {"prover": peer, "proved": proved, "seconds": time.monotonic() - start_time}
        except TimeoutError:
            yield name, hole, {"prover": peer, "proved": False, "seconds": args.budget}
            judge.recover(waiting)
    judge.client.close()


def run_product(args: argparse.Namespace, file: Path, cases: list[Case]) -> Iterator[Outcome]:
    sidecar = Sidecar(shlex.split(args.command), args.root, file, args.budget)
    attempts = []
    for name, source, hole in cases:
        warm_up = source[: hole.declaration] + "example : True := by sorry\n"
        opened = time.monotonic()
        sidecar.client.show(warm_up)
        if sidecar.wait_for_suggestion(warm_up, len(warm_up) - 6, TIMEOUT_SECONDS) is None:
            raise SystemExit(f"{file.name}: no quick fix for `True` above {hole.theorem}")
        text, offset = hole.insert_tactic(source, "sorry")
        start_time = time.monotonic()
        sidecar.client.show(text)
        suggestions = [sidecar.wait_for_suggestion(text, offset, args.budget)]
        times = {"warm_up": round(start_time - opened, 2), "seconds": time.monotonic() - start_time}
        if args.settle and suggestions[0]:
            sidecar.wait_for_cpu_idle(start_time + args.budget)
            suggestions.append(sidecar.apply_suggestion(text, offset))
        partial_proof = None
        if not suggestions[0]:
            sidecar.wait_for_cpu_idle(start_time + args.budget + PARTIAL_PROOF_TIMEOUT_SECONDS)
            partial_proof = sidecar.apply_suggestion(text, offset, PARTIAL_PROOF)
        times["refuted"] = sidecar.has_counterexample()
        attempts.append(
            (name, source, hole, [suggestion for suggestion in suggestions if suggestion], partial_proof, times)
        )
    sidecar.client.close()

    judge = Judge(args.root, file)
    for name, source, hole, suggestions, partial_proof, times in attempts:
        proofs = [extract_proof(suggestion, hole, source) for suggestion in suggestions]
        sound = all(
            proof and not UNFINISHED.search(proof) and judge.proves(suggestion, hole.theorem)
            for suggestion, proof in zip(suggestions, proofs, strict=True)
        )
        result = {
            **times,
            "proved": bool(suggestions) and sound and times["seconds"] <= args.budget,
            "wrong": not sound,
        }
        if suggestions:
            length = len(TOKEN.findall(proofs[-1])) / len(TOKEN.findall(source[hole.start : hole.end]))
            result |= {"proof": proofs[-1], "length": round(length, 2)}
        if partial_proof:
            result["reduction"] = extract_proof(partial_proof, hole, source)
            result["wrong"] = not (result["reduction"] and judge.compiles(partial_proof))
        # Every hole was cut from a finished proof.
        result["wrong"] |= times["refuted"]
        yield name, hole, result
    judge.client.close()


def extract_proof(suggestion: str, hole: Hole, source: str) -> str:
    """The text that a suggestion inserts in the hole; empty if it also changes other text."""
    text, offset = hole.insert_tactic(source, "sorry")
    head, tail = text[:offset].rstrip(), text[offset + len("sorry") :]
    return (
        suggestion[len(head) : len(suggestion) - len(tail)].strip()
        if suggestion.startswith(head) and suggestion.endswith(tail)
        else ""
    )


def read_suite(suite_file: Path, root: Path, every: int = 1) -> list[tuple[Path, list[Case]]]:
    """The cases by the file that they are run in. A suite with a `header` has one statement in each file."""
    suite, groups = json.loads(suite_file.read_text()), []
    for entry in suite["files"]:
        source = (root / entry["path"]).read_text()
        if hash_source(source) != entry["sha256"]:
            raise SystemExit(f"{entry['path']} is not the version that {suite_file.name} was cut from")
        holes = [Hole(*fields) for fields in entry["holes"]][::every]
        groups.append((root / entry["path"], [(f"{entry['path']}@{hole.start}", source, hole) for hole in holes]))
    if "header" not in suite:
        return groups
    cases = [case for _, group in groups[::every] for case in group]
    return [(groups[0][0], [(name, *replace_header(source, hole, suite["header"])) for name, source, hole in cases])]


def run_suite(args: argparse.Namespace) -> None:
    run_cases = run_peers if PEERS.keys() >= set(args.prover.split(",")) else run_product
    for file, cases in read_suite(args.suite, args.root, args.every):
        for name, hole, result in run_cases(args, file, cases):
            result["seconds"] = round(result["seconds"], 2)
            names = {"suite": args.suite.stem, "prover": args.prover, "hole": name, "theorem": hole.theorem}
            print(json.dumps({**names, "kind": hole.kind, **result}, ensure_ascii=False), flush=True)


def print_report(args: argparse.Namespace) -> None:
    rows = [json.loads(line) for path in args.results for line in path.read_text().splitlines()]
    groups: dict[tuple[str, str], list[dict[str, Any]]] = defaultdict(list)
    for row in rows:
        for suite in (row["suite"], "~all"):
            groups[suite, row["prover"]].append(row)
            if row["prover"] in PEERS:
                groups[suite, "~any peer"].append(row)
    print(f"{'suite':<18}{'prover':<10} holes proved  rate in 1 s median s wrong length warm-up s")
    for (suite, prover), group in sorted(groups.items()):
        holes = {(r["suite"], r["hole"]) for r in group}
        best = {
            (r["suite"], r["hole"]): r["seconds"] for r in sorted(group, key=lambda r: -r["seconds"]) if r["proved"]
        }
        times = list(best.values())
        length, warm_up = (
            statistics.median([r[key] for r in group if key in r] or [0]) for key in ("length", "warm_up")
        )
        print(
            f"{suite.lstrip('~'):<18}{prover.lstrip('~'):<10}{len(holes):>6}{len(times):>7}"
            f"{len(times) / len(holes):>6.0%}{sum(t <= 1 for t in times):>7}"
            f"{statistics.median(times or [0]):>9.2f}{sum(r.get('wrong', 0) for r in group):>6}"
            + (f"{length:>7.2f}{warm_up:>10.2f}" if warm_up else "")
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)

    sub = commands.add_parser("pick", help="cut a suite of holes from finished files")
    sub.add_argument("root", type=Path)
    sub.add_argument("files", nargs="+")
    sub.add_argument("--origin", default="", help="where the files come from")
    sub.add_argument("--kinds", nargs="+", default=["whole", "branch"])
    sub.add_argument("--per-kind", type=int, default=4, help="holes of each kind in each file")
    sub.add_argument("--seed", type=int, default=0)
    sub.set_defaults(action=sample_holes)

    sub = commands.add_parser("run", help="try every hole; prints JSON lines")
    sub.add_argument("suite", type=Path)
    sub.add_argument("root", type=Path)
    sub.add_argument("--prover", default="product", help=f"any of {','.join(PEERS)}; or a label for --command")
    sub.add_argument("--command", default="lsp-prover serve")
    sub.add_argument("--budget", type=float, default=10.0, help="seconds for each hole")
    sub.add_argument("--every", type=int, default=1, help="try only every Nth hole of each file")
    sub.add_argument("--settle", action="store_true", help="also take the best offer at the end of the budget")
    sub.set_defaults(action=run_suite)

    sub = commands.add_parser("report", help="tabulate results")
    sub.add_argument("results", nargs="+", type=Path)
    sub.set_defaults(action=print_report)

    args = parser.parse_args()
    args.action(args)


if __name__ == "__main__":
    main()
