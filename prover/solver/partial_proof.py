"""`Reduce this sorry`: a case split whose closed branches are written out, with `sorry` in the rest."""

from dataclasses import replace

from prover.cancellation import CancellationToken
from prover.generators.context import HoleContext
from prover.lean.buffer import Buffer
from prover.lean.hole import Hole
from prover.proof.tree import OPEN, ProofTree
from prover.script.minimize import ProofMinimizer
from prover.script.render import Script, render_script
from prover.search.interface import Search
from prover.solver.refuter import ROUNDS, Refuter
from prover.solver.suggestion import Suggestion, check_in_place

_MAX_CANDIDATE_COUNT = 4
_MINIMIZATION_HEARTBEATS = 3000


def find_partial_proof(
    buffer: Buffer, hole: Hole, search: Search, context: HoleContext, cancellation: CancellationToken
) -> Suggestion | None:
    for proof in search.extract_partial_proofs()[:_MAX_CANDIDATE_COUNT]:
        open_goals = [step.goal for step in proof.iterate_steps() if step.action is OPEN]
        refuter = Refuter(open_goals)
        refuter.finish_rounds(context, ROUNDS[1][0], cancellation)
        if refuter.counterexample:
            continue
        case_count = next(len(step.branches) for step in proof.iterate_steps() if len(step.branches) > 1)
        minimized = _minimize_closed(proof, ProofMinimizer(context.runner, cancellation, _MINIMIZATION_HEARTBEATS))
        for script in dict.fromkeys(render_script(minimized, alternatives=style) for style in (True, False)):
            if suggestion := check_partial_proof(
                buffer, hole, script, (case_count - len(open_goals), case_count), cancellation
            ):
                return suggestion
    return None


def check_partial_proof(
    buffer: Buffer, hole: Hole, script: Script, cases: tuple[int, int], cancellation: CancellationToken
) -> Suggestion | None:
    result = check_in_place(buffer, hole, script, cancellation, cases)
    return None if isinstance(result, str) or result.unproved_dependencies else result


def _minimize_closed(proof: ProofTree, minimizer: ProofMinimizer) -> ProofTree:
    if OPEN.text not in proof.tactics:
        return minimizer.minimize(proof)
    return replace(proof, branches=tuple(_minimize_closed(branch, minimizer) for branch in proof.branches))
