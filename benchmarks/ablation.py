"""The contribution of each tactic generator: the holes whose proof uses it, and those that are lost without it."""

from collections import Counter
from dataclasses import replace

import suites

from prover import ServerError
from prover.cancellation import CancellationToken
from prover.generators import GENERATORS
from prover.generators.context import GoalContext
from prover.proof.action import Proposal
from prover.scoring.scorer import get_scorer
from prover.search.best_first import BestFirstSearch
from prover.solver.file import FileSolver
from prover.solver.job import HoleJob

#: Few holes close without terminal tactics, and tactics reused from sibling goals come from the search itself.
_ALWAYS_ON = {"terminal_tactics", "siblings"}


def find_proof_generators(file: FileSolver, job: HoleJob, without: str = "") -> set[str] | None:
    """Searches a hole's goals from scratch. Returns `None` if one has no unconditional proof at the timeout."""

    def generate_others(goal: GoalContext) -> list[Proposal]:
        proposals = (proposal for generator in GENERATORS for proposal in generator(goal))
        return [proposal for proposal in proposals if get_scorer().score(proposal).source != without]

    context, used = replace(file.create_context(job), solved={}), set()
    with CancellationToken().with_timeout(file.options.timeout) as stop:
        for goal in job.hole.goals:
            try:
                proof = BestFirstSearch(goal, context, [generate_others]).find_unconditional_proof(stop)
            except ServerError:
                return None
            if proof is None:
                return None
            used |= {step.source for step in proof.iterate_steps()}
    return used


def main() -> None:
    parser = suites.create_argument_parser(__doc__, ["textbook", *(f"tune-{project}" for project in suites.PROJECTS)])
    parser.add_argument("--budget", type=float, default=2)
    options = parser.parse_args()
    used, lost, holes, closed = Counter[str](), Counter[str](), 0, 0
    for file, source, cut in suites.open_files(options.projects, options.suites, options.budget):
        for hole in cut:
            text = hole.insert_tactic(source, "sorry")
            found = find_proof_generators(file, suites.load_hole(file, *text))
            holes, closed = holes + 1, closed + (found is not None)
            used.update(found or ())
            for without in (found or set()) - _ALWAYS_ON:
                lost[without] += find_proof_generators(file, suites.load_hole(file, *text), without) is None
    print(f"{closed} of {holes} holes closed\n| source | in a proof | lost without it |\n|---|---|---|")
    for source_name, count in used.most_common():
        print(f"| `{source_name}` | {count} | {lost.get(source_name, 'not run')} |")


if __name__ == "__main__":
    main()
