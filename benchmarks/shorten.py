"""Shortens real proofs of five lines or more, and counts those whose tokens are halved within 10 s."""

import contextlib
import json
import random
import re
import statistics
import sys
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

import suites
from judge import Judge, filter_errors
from referee import TOKEN

from lsp_prover.settings import Settings
from prover import BestFirstProver, ProverError
from prover.cancellation import CancellationToken
from prover.repair.file import Repairer
from prover.text import apply_edits
from prover.training.holes import Hole, find_candidate_holes

TIMEOUT_SECONDS, TARGET_RATE, MIN_LINE_COUNT = 10.0, 0.3, 5
COMMENT = re.compile(r"--.*|/-(?s:.*?)-/")
#: The `:=` of a `let` in a statement does not start the proof.
LET_BINDER = re.compile(r"\blet \S+ \Z")


@dataclass
class ShorteningResult:
    suite: str
    theorem: str
    old_token_count: int
    new_token_count: int
    seconds: float
    reason: str
    new_proof: str
    #: Whether Lean's own server rejects the edited file.
    is_invalid: bool = False

    @property
    def ratio(self) -> float:
        return 1 if self.is_invalid else self.new_token_count / self.old_token_count


def count_tokens(proof: str) -> int:
    return len(TOKEN.findall(COMMENT.sub("", proof)))


def sample_proofs(root: Path, suite: str, file_count: int, proof_count: int, seed: int) -> dict[str, list[Hole]]:
    """Up to `proof_count` proofs from each of `file_count` files. Few files keep the time for elaboration low."""
    rng, candidates = random.Random(seed), {}
    for entry in json.loads((suites.REFEREE / "suites" / f"{suite}.json").read_bytes())["files"]:
        text = (root / entry["path"]).read_text(encoding="utf-8")
        proofs = (hole for hole in find_candidate_holes(text) if hole.kind == "whole")
        proofs = (hole for hole in proofs if not LET_BINDER.search(text, max(0, hole.start - 100), hole.start))
        # The first line has the `:= by`.
        if long_proofs := [hole for hole in proofs if text.count("\n", hole.start, hole.stop) >= MIN_LINE_COUNT]:
            candidates[entry["path"]] = long_proofs
    paths = rng.sample(list(candidates), min(file_count, len(candidates)))
    return {path: rng.sample(candidates[path], min(proof_count, len(candidates[path]))) for path in paths}


def run_file(root: Path, suite: str, path: str, proofs: list[Hole]) -> Iterator[ShorteningResult]:
    """Lean's own server checks the file with all edits, up to the last sampled proof."""
    text = (root / path).read_text(encoding="utf-8")[: max(hole.stop for hole in proofs)] + "\n"
    options, rows, edits = Settings(timeout=TIMEOUT_SECONDS).get_options().solver, [], []
    with contextlib.closing(Repairer(root / path, options, BestFirstProver())) as repairer:
        for hole in sorted(proofs, key=lambda hole: hole.start):
            (result,) = repairer.run_operation("shorten", text, CancellationToken(), lambda _: None, hole.start)
            edited = apply_edits(text, filter(None, [result.edit]))
            new_proof = edited[hole.start : hole.stop + len(edited) - len(text)]
            counts = count_tokens(text[hole.start : hole.stop]), count_tokens(new_proof)
            shown = new_proof if result.edit else ""
            rows.append(ShorteningResult(suite, hole.theorem, *counts, round(result.seconds, 1), result.reason, shown))
            edits += filter(None, [result.edit])
    if edits:
        judge = Judge(root, root / path)
        error_count = len(filter_errors(judge.check(apply_edits(text, edits))))
        # A suite's file may have errors of its own with this version of Lean.
        is_invalid = error_count > 0 and error_count > len(filter_errors(judge.check(text)))
        judge.client.close()
        for row in rows:
            row.is_invalid = bool(row.new_proof) and (is_invalid or "sorry" in row.new_proof)
    yield from rows


def print_table(rows: list[ShorteningResult]) -> None:
    groups = {suite: [row for row in rows if row.suite == suite] for suite in dict.fromkeys(row.suite for row in rows)}
    print("| | proofs | shortened | by a quarter | halved | mean reduction | median s | wrong |\n" + "|---" * 8 + "|")
    for name, group in (groups | {"all": rows}).items():
        cells = [name, len(group), sum(row.ratio < 1 for row in group)]
        cells += [sum(row.ratio <= ratio for row in group) for ratio in (0.75, 0.5)]
        cells += [f"{1 - statistics.mean(row.ratio for row in group):.0%}"]
        cells += [round(statistics.median(row.seconds for row in group), 1), sum(row.is_invalid for row in group)]
        print("|", " | ".join(map(str, cells)), "|")
    print(f"{sum(row.ratio <= 0.5 for row in rows) / len(rows):.0%} halved; the target is {TARGET_RATE:.0%}")


def main() -> None:
    parser = suites.create_argument_parser(__doc__, list(suites.PROJECTS))
    parser.add_argument("--files", type=int, default=3, help="files sampled from each suite")
    parser.add_argument("--proofs", type=int, default=4, help="proofs sampled from each file")
    parser.add_argument("--seed", type=int, default=0)
    options, rows = parser.parse_args(), []
    for suite in options.suites:
        root = suites.get_project_root(options.projects, suite)
        for path, proofs in sample_proofs(root, suite, options.files, options.proofs, options.seed).items():
            try:
                for row in run_file(root, suite, path, proofs):
                    print(json.dumps(asdict(row), ensure_ascii=False), file=sys.stderr, flush=True)
                    rows.append(row)
            except ProverError as error:
                print(f"{path} is not counted: {error}", flush=True)
    print_table(rows)


if __name__ == "__main__":
    main()
