"""One `prove_holes` call against a list of ten tactics through lean-lsp-mcp, on a file whose proofs are cut out."""

import argparse
import asyncio
import json
import os
import random
import statistics
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import suites  # noqa: F401
from mcp import Client, StdioServerParameters
from referee import TOKEN

from prover.lean.project import find_lake_root
from prover.text import TextEdit, apply_edits
from prover.training.holes import find_candidate_holes

TACTICS = ["rfl", "simp", "simp_all", "omega", "norm_num", "linarith", "positivity", "aesop", "grind", "exact?"]
#: These send a query to a web service, or build the project.
DISABLED_TOOLS = "lean_leansearch,lean_loogle,lean_leanfinder,lean_hammer_premise,lean_build"
EASY_HOLE = "\nexample (a b : Nat) (h : a + {} < b) : a < b := by\n  sorry\n"
REPEAT_COUNT = 5


@dataclass
class Measurement:
    closed_count: int = 0
    call_count: int = 0
    seconds: float = 0
    #: Of the arguments, together with the text content or with the structured content.
    text_token_count: int = 0
    structured_token_count: int = 0

    async def call_tool(self, client: Client, name: str, **arguments: Any) -> Any:
        start_time = time.monotonic()
        result = await client.call_tool(name, arguments)
        self.seconds += time.monotonic() - start_time
        text = "".join(block.text for block in result.content)
        assert not result.is_error, text
        self.call_count += 1
        self.text_token_count += count_tokens(arguments) + len(TOKEN.findall(text))
        self.structured_token_count += count_tokens(arguments) + count_tokens(result.structured_content)
        return result.structured_content


def count_tokens(value: object) -> int:
    return len(TOKEN.findall(json.dumps(value, ensure_ascii=False)))


def cut_proofs(text: str, count: int, seed: int) -> str:
    """The file up to the last of `count` sampled theorems, each with `sorry` as its proof."""
    proofs = [hole for hole in find_candidate_holes(text) if hole.kind == "whole"]
    sampled = random.Random(seed).sample(proofs, min(count, len(proofs)))
    edits = [TextEdit(hole.start, hole.end, ":= by\n  sorry") for hole in sampled]
    return apply_edits(text[: max(hole.stop for hole in sampled)] + "\n", edits)


def connect(root: Path, *command: str) -> Client:
    return Client(StdioServerParameters(command=command[0], args=list(command[1:]), cwd=root, env=dict(os.environ)))


async def measure_prover(root: Path, file: Path, timeout: float | None) -> tuple[Measurement, list[float]]:
    """Also returns the seconds of further calls, each for a new easy hole at the end of the file."""
    measurement, latencies, path = Measurement(), [], str(file.relative_to(root))
    async with connect(root, sys.executable, "-m", "lsp_prover", "mcp", "--no-store") as client:
        limits = {"timeout": timeout} if timeout else {}
        holes = (await measurement.call_tool(client, "prove_holes", path=path, **limits))["holes"]
        measurement.closed_count = sum(hole["status"] == "proved" for hole in holes)
        print([(hole["status"], hole["seconds"]) for hole in holes], file=sys.stderr)
        for index in range(REPEAT_COUNT):
            text, call = file.read_text(encoding="utf-8") + EASY_HOLE.format(index), Measurement()
            (hole,) = (await call.call_tool(client, "prove_holes", path=path, text=text, line=text.count("\n")))[
                "holes"
            ]
            assert hole["status"] == "proved"
            latencies.append(call.seconds)
    return measurement, latencies


async def measure_baseline(root: Path, file: Path, program: str) -> Measurement:
    """One call for each hole, with all tactics. A proof that cites another hole's theorem counts as closed."""
    measurement, lines = Measurement(), file.read_text(encoding="utf-8").split("\n")
    async with connect(root, program, "--lean-project-path", str(root), "--disable-tools", DISABLED_TOOLS) as client:
        for line in (number for number, text in enumerate(lines, 1) if text == "  sorry"):
            arguments = {"file_path": str(file.relative_to(root)), "line": line, "snippets": TACTICS}
            attempts = (await measurement.call_tool(client, "lean_multi_attempt", **arguments))["items"]
            closing = [attempt["snippet"] for attempt in attempts if is_closed(attempt)]
            print(line, closing, f"{measurement.seconds:.1f} s", file=sys.stderr)
            measurement.closed_count += bool(closing)
    return measurement


def is_closed(attempt: dict[str, Any]) -> bool:
    messages = attempt["diagnostics"]
    has_failed = any(m["severity"] == "error" or "sorry" in m["message"] for m in messages)
    return not (attempt["goals"] or attempt["timed_out"] or has_failed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="a finished Lean file")
    parser.add_argument("directory", type=Path, help="a directory of a Lake project with its imports, for the copy")
    parser.add_argument("--baseline", help="the lean-lsp-mcp program. Without it, only lsp-prover runs")
    parser.add_argument("--count", type=int, default=16, help="proofs to cut out")
    parser.add_argument("--timeout", type=float, help="seconds for each hole. Without it, the tool's default")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    file = options.directory.resolve() / "AgentsBenchmark.lean"
    root, text = find_lake_root(file.parent), cut_proofs(options.source.read_text("utf-8"), options.count, options.seed)
    assert root, f"{options.directory} is not in a Lake project"
    with file.open("x", encoding="utf-8") as stream:
        stream.write(text)
    try:
        measurement, latencies = asyncio.run(measure_prover(root, file, options.timeout))
        print(f"{text.count('  sorry')} holes\nprove_holes: {measurement}")
        print(
            f"a further call: median {statistics.median(latencies):.2f} s, at most {max(latencies):.2f} s", flush=True
        )
        if options.baseline:
            print(f"lean_multi_attempt: {asyncio.run(measure_baseline(root, file, options.baseline))}")
    finally:
        file.unlink()


if __name__ == "__main__":
    main()
