"""What the proof index, the premise selector and the scorer each add: the search alone, interleaved, on one worker.

It prints a line of JSON for each hole, with the seconds of each variant that closed it.
"""

import contextlib
import json
import time
from dataclasses import replace

import suites
from referee import read_suite

from prover import ServerError
from prover.cancellation import CancellationToken
from prover.generators import GENERATORS
from prover.generators.context import GoalContext
from prover.proof.action import Proposal
from prover.search.best_first import BestFirstSearch
from prover.solver.options import SolverOptions
from prover.training.collection import iterate_goals
from prover.weights import SearchWeights, load_weights


def generate_without_index(context: GoalContext) -> list[Proposal]:
    proposals = (proposal for generator in GENERATORS for proposal in generator(context))
    return [proposal for proposal in proposals if proposal.rule != "reuse.expand_imports"]


def main() -> None:
    parser = suites.create_argument_parser(__doc__, ["held-mathlib"])
    parser.add_argument("--budget", type=float, default=3, help="seconds for each hole and variant")
    arguments, weights = parser.parse_args(), load_weights()
    variants = [
        ("all", weights, GENERATORS),
        ("without the index", weights, [generate_without_index]),
        ("without the selector", replace(weights, selector=None), GENERATORS),
        ("without the scorer", replace(weights, scorer=None), GENERATORS),
        ("without all three", SearchWeights(), [generate_without_index]),
    ]
    for suite in arguments.suites:
        root = suites.get_project_root(arguments.projects, suite)
        for path, cases in read_suite(suites.REFEREE / "suites" / f"{suite}.json", root):
            texts = (case[1:] for case in cases)
            for _, hole, goal, context in iterate_goals(path, texts, SolverOptions(), CancellationToken()):
                # The first search also pays for the equation lemmas that Lean generates, so the order rotates.
                variants, seconds = [*variants[1:], variants[0]], {}
                for name, variant, generators in variants:
                    search = BestFirstSearch(goal, replace(context, weights=variant, solved={}), generators)
                    start_time = time.monotonic()
                    with CancellationToken().with_timeout(arguments.budget) as token, contextlib.suppress(ServerError):
                        if search.find_unconditional_proof(token):
                            seconds[name] = round(time.monotonic() - start_time, 2)
                print(json.dumps({"suite": suite, "theorem": hole.theorem, "seconds": seconds}), flush=True)


if __name__ == "__main__":
    main()
