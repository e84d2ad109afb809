"""Trains the package's weights from the hand-set ones. Keep the files of every measured suite out of its arguments."""

import argparse
from pathlib import Path

from prover.provers.default import DEFAULT_WORKERS
from prover.solver.options import SolverOptions
from prover.training.learning import LearningOptions, LearningProgress, learn_weights
from prover.weights import DEFAULT_FILE, SearchWeights


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, help="Lean files of any number of built projects")
    parser.add_argument("--holes", type=int, default=4000)
    arguments = parser.parse_args()
    result = learn_weights(
        {file: file.read_text(encoding="utf-8") for file in arguments.files},
        SearchWeights(),
        LearningOptions(SolverOptions(workers=DEFAULT_WORKERS), arguments.holes, round_count=3, max_heartbeats=8000),
        LearningProgress(print, lambda: None, print),
    )
    result.weights.write(DEFAULT_FILE)
    before, after = (sum(pair[index].is_closed for pair in result.comparisons) for index in (0, 1))
    print(
        f"Of {len(result.comparisons)} held-out holes, the hand-set weights close {before}, and the new ones {after}."
    )


if __name__ == "__main__":
    main()
