"""Runs every benchmark of the default prover, and the peers. It takes about two hours, and nothing else should run."""

import subprocess
import sys
from pathlib import Path

import suites

HERE = Path(__file__).parent
HELD_OUT = [f"held-{project}" for project in suites.PROJECTS]


def run_python(*words: object, output: Path | None = None) -> None:
    printed = subprocess.run([sys.executable, *map(str, words)], check=True, stdout=subprocess.PIPE if output else None)
    if output:
        output.write_bytes(printed.stdout)


def main() -> None:
    parser = suites.create_argument_parser(__doc__, ["textbook", *suites.PROJECTS, *HELD_OUT])
    parser.add_argument("--results", type=Path, default=Path("build/benchmarks"))
    options = parser.parse_args()
    options.results.mkdir(parents=True, exist_ok=True)
    referee = suites.REFEREE / "referee.py"
    run_python(suites.REFEREE / "cases.py")
    for suite in options.suites:
        cut = suites.REFEREE / "suites" / f"{suite}.json", suites.get_project_root(options.projects, suite)
        for prover in ("product", "try?", "list"):
            output = options.results / f"{prover.rstrip('?')}-{suite}.jsonl"
            run_python(referee, "run", *cut, "--prover", prover, "--settle", output=output)
    run_python(referee, "report", *options.results.glob("*.jsonl"))
    run_python(HERE / "strength.py", options.results)
    run_python(HERE / "ablation.py", options.projects)
    run_python(HERE / "premises.py", options.projects)
    run_python(HERE / "counterexamples.py")
    run_python(HERE / "repair.py", options.projects)
    run_python(HERE / "latency.py")


if __name__ == "__main__":
    main()
