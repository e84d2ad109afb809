"""Mutates real proofs by deleting one step or renaming one lemma, and counts those repaired within 10 s."""

import contextlib
import difflib
import itertools
import json
import random
import re
import statistics
import sys
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

import suites
from judge import Judge
from referee import TOKEN

from prover import BestFirstProver, ServerError
from prover.cancellation import CancellationToken
from prover.provers.default import DEFAULT_WORKERS
from prover.repair.declaration import Declaration, inspect_declaration
from prover.repair.edits import delete_steps
from prover.repair.file import Repairer
from prover.repair.names import parse_unknown_name
from prover.solver.options import SolverOptions
from prover.text import SourceText, TextEdit, apply_edits
from prover.training.holes import Hole, find_candidate_holes

TIMEOUT_SECONDS, TARGET_RATE = 10.0, 0.6
#: For each kind of mutation, the pattern that a sampled theorem must match.
MUTATION_PATTERNS = {
    "step": re.compile(r"[^<];[^>]|(?:by|=>)\n( +)\w.*\n(?:\1[ |].*\n)*\1[^ |]|\n( +)· .*[^y>]\n\2  [^ |]"),
    "lemma": re.compile(r"[\[ .(](?!simp_all|rename_i|by_cases|fun_\w+|\w+_goals)\w+_\w+"),
}
RENAMING_STYLES = ("reordered", "shortened", "reworded", "unrelated")
#: A mutation that still compiles is discarded, and another is sampled.
MAX_MUTATION_ATTEMPTS = 4


@dataclass
class RepairResult:
    suite: str
    file: str
    theorem: str
    kind: str
    mutation: str
    seconds: float
    #: The text that the edit inserts, and the text that it replaces.
    new_text: str | None
    old_text: str = ""
    is_invalid: bool = False
    reason: str = ""

    @property
    def is_repaired(self) -> bool:
        return self.new_text is not None and not self.is_invalid and self.seconds <= TIMEOUT_SECONDS

    def count_tokens(self, sign: str) -> int:
        """The number of tokens that the edit adds (`sign` is `+`) or removes (`-`)."""
        return sum(
            line[0] == sign for line in difflib.ndiff(TOKEN.findall(self.old_text), TOKEN.findall(self.new_text or ""))
        )


def generate_deletions(theorem: Declaration, rng: random.Random) -> Iterator[tuple[str, list[TextEdit]]]:
    """Deletes one step, possibly a whole branch, from a block that has several."""
    steps = [(block, index) for block in theorem.blocks if len(block) > 1 for index in range(len(block))]
    for block, index in rng.sample(steps, len(steps)):
        yield theorem.get_text(block[index]), [delete_steps(theorem, block, index, index)]


def generate_renamings(theorem: Declaration, rng: random.Random) -> Iterator[tuple[str, list[TextEdit]]]:
    """Replaces every reference to one lemma with an unknown name. A name with `_` is assumed to be a lemma."""
    uses: dict[str, list[tuple[int, int]]] = {}
    statement = theorem.source.text[theorem.span.start : theorem.proofs[0].start]
    for span in sorted([*theorem.global_identifiers, *theorem.local_identifiers]):
        for part in re.finditer(r"[^.]+_[^.]+", theorem.get_text(span)):
            if part[0] not in statement and part[0] != "_root_":
                uses.setdefault(part[0], []).append((span.start + part.start(), span.start + part.end()))
    vocabulary = sorted(set(re.findall(r"(?<=_)[a-z][A-Za-z]+", theorem.source.text)) | {"aux", "of", "eq"})
    for name in rng.sample(sorted(uses), len(uses)):
        words, style = name.split("_"), rng.choice(RENAMING_STYLES)
        index = rng.randrange(len(words))
        if style == "reordered":
            words = [*words[1:], words[0]]
        elif style == "shortened" and len(words) > 2:
            del words[index]
        elif style == "unrelated":
            words = rng.sample([word for word in vocabulary if word not in words] + ["old", "name"], 2)
        else:
            style, words[index] = "reworded", rng.choice(vocabulary)
        unknown_name = "_".join(words)
        if unknown_name not in theorem.source.text:
            yield f"{style}: {name} as {unknown_name}", [TextEdit(*span, unknown_name) for span in uses[name]]


def mutate_theorem(repairer: Repairer, text: str, start: int, kind: str, rng: random.Random) -> tuple[str, str] | None:
    """The description of a mutation of the theorem at `start`, and the text in which it parses but has an error."""
    source, cancellation = SourceText(text), CancellationToken()
    inspector = repairer.open_inspector(source, cancellation, lambda _: None)
    try:
        if inspector.find_failing_command(source, start, start, cancellation):
            return None
        original = inspect_declaration(inspector, source, start, cancellation)
    except ServerError:
        return None
    if not original.proofs or original.sorry_count:
        return None
    generate_mutations = generate_deletions if kind == "step" else generate_renamings
    for mutation, edits in itertools.islice(generate_mutations(original, rng), MAX_MUTATION_ATTEMPTS):
        mutated = inspect_declaration(inspector, SourceText(apply_edits(text, edits)), start, cancellation)
        # A name with `_` may also be a case tag or a named argument.
        is_lemma = any(map(parse_unknown_name, mutated.errors)) or any(
            s.end == edits[0].end for s in original.global_identifiers
        )
        if mutated.is_parsed and mutated.errors and (kind == "step" or is_lemma):
            return mutation, mutated.source.text
    return None


def sample_theorems(root: Path, suite: str, count: int, seed: int) -> dict[str, list[tuple[Hole, str]]]:
    """`count` theorems by file path, half for each kind of mutation."""
    paths = [entry["path"] for entry in json.loads((suites.REFEREE / "suites" / f"{suite}.json").read_bytes())["files"]]
    texts = {path: (root / path).read_text(encoding="utf-8") for path in paths}
    pool = [(path, hole) for path in paths for hole in find_candidate_holes(texts[path]) if hole.kind == "whole"]
    random.Random(seed).shuffle(pool)
    samples: dict[str, list[tuple[Hole, str]]] = {}
    for kind, pattern in MUTATION_PATTERNS.items():
        for path, hole in [(p, h) for p, h in pool if pattern.search(texts[p][h.start : h.stop])][: count // 2]:
            pool.remove((path, hole))
            samples.setdefault(path, []).append((hole, kind))
    return samples


def run_file(root: Path, suite: str, path: str, theorems: list[tuple[Hole, str]], seed: int) -> Iterator[RepairResult]:
    file_text, results = (root / path).read_text(encoding="utf-8"), []
    with contextlib.closing(
        Repairer(root / path, SolverOptions(TIMEOUT_SECONDS, DEFAULT_WORKERS), BestFirstProver())
    ) as repairer:
        for hole, kind in sorted(theorems, key=lambda theorem: theorem[0].start):
            text = file_text[: hole.stop] + "\n"
            if case := mutate_theorem(
                repairer, text, hole.declaration, kind, random.Random(f"{seed} {path} {hole.start}")
            ):
                mutation, mutated = case
                (repair,) = repairer.run_operation(
                    "repair", mutated, CancellationToken(), lambda _: None, hole.declaration
                )
                row = RepairResult(
                    suite, path, hole.theorem, kind, mutation, round(repair.seconds, 2), None, reason=repair.reason
                )
                if edit := repair.edit:
                    row.old_text, row.new_text = mutated[edit.start : edit.end], edit.text
                    row.is_invalid = edit.start < hole.start
                results.append((row, text, edit and apply_edits(mutated, [edit])))
    checker = Judge(root, root / path)
    for row, text, repaired in results:
        if repaired and repaired != text and not checker.proves(repaired, row.theorem):
            # The original proof may depend on a `sorry` or an axiom.
            row.is_invalid |= (
                "sorry" in str(row.new_text) or not checker.compiles(repaired) or checker.proves(text, row.theorem)
            )
        yield row
    checker.client.close()


def print_table(rows: list[RepairResult]) -> None:
    groups = {suite: [row for row in rows if row.suite == suite] for suite in dict.fromkeys(row.suite for row in rows)}
    groups |= {style: [row for row in rows if row.mutation.startswith(f"{style}: ")] for style in RENAMING_STYLES}
    groups |= {kind: [row for row in rows if row.kind == kind] for kind in MUTATION_PATTERNS} | {"all": rows}
    print(
        "| | broken | repaired | within 1 s | median s | median tokens removed | added | wrong |\n" + "|---" * 8 + "|"
    )
    for name, group in groups.items():
        repaired = [row for row in group if row.is_repaired]
        columns = ([row.seconds for row in repaired], *([row.count_tokens(sign) for row in repaired] for sign in "-+"))
        cells = [name, len(group), len(repaired), sum(row.seconds <= 1 for row in repaired)]
        cells += [
            *(f"{statistics.median(column or [0]):.2g}" for column in columns),
            sum(row.is_invalid for row in group),
        ]
        print("|", " | ".join(map(str, cells)), "|")
    print(f"{sum(row.is_repaired for row in rows) / max(1, len(rows)):.0%} repaired; the target is {TARGET_RATE:.0%}")


def main() -> None:
    parser = suites.create_argument_parser(__doc__, list(suites.PROJECTS))
    parser.add_argument("--count", type=int, default=14, help="theorems sampled from each suite's files")
    parser.add_argument("--seed", type=int, default=0)
    options, rows = parser.parse_args(), []
    for suite in options.suites:
        root = suites.get_project_root(options.projects, suite)
        for path, theorems in sample_theorems(root, suite, options.count, options.seed).items():
            for row in run_file(root, suite, path, theorems, options.seed):
                print(json.dumps(asdict(row), ensure_ascii=False), file=sys.stderr, flush=True)
                rows.append(row)
    print_table(rows)


if __name__ == "__main__":
    main()
