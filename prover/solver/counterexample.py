"""Values for which Lean has proved that a goal's hypotheses hold and that its target does not."""

from dataclasses import dataclass, replace

from prover.cancellation import CancellationToken
from prover.generators import GENERATORS
from prover.generators.context import HoleContext
from prover.lean.client import TacticRequest
from prover.lean.messages import LiveGoal, ValueTestResult
from prover.lean.tactic_runner import TacticRunner
from prover.script.render import render_script
from prover.search.best_first import BestFirstSearch

#: For a claim that evaluation leaves open: the search for its proof, and the kernel's check of that.
_SEARCH_HEARTBEATS, _CHECK_HEARTBEATS = 3000, 10_000
#: True goals often have a speculative candidate, and this search competes with the one for their proof.
_SPECULATIVE_SEARCH_HEARTBEATS = 500


@dataclass(frozen=True)
class Counterexample:
    #: Each variable, with its value.
    values: tuple[tuple[str, str], ...]
    #: Each side of the target, with its value.
    sides: tuple[tuple[str, str], ...]
    #: Whether the goal is its theorem's whole statement, and not a step of a proof.
    is_whole: bool

    def format_values(self) -> str:
        return ", ".join(f"{name} = {value}" for name, value in self.values)


def confirm_counterexample(
    result: ValueTestResult, context: HoleContext, cancellation: CancellationToken
) -> Counterexample | None:
    if not (candidate := result.candidate):
        return None
    max_heartbeats = _SPECULATIVE_SEARCH_HEARTBEATS if result.is_speculative else _SEARCH_HEARTBEATS
    # These proofs are never shown, so no tactic is banned from them.
    context = replace(context, runner=TacticRunner(context.runner.lean), workers=1, solved={})
    # The negation of the target is last, and is the most likely to fail.
    if all(_prove_claim(claim, context, max_heartbeats, cancellation) for claim in reversed(candidate.claims)):
        return Counterexample(candidate.values, candidate.sides, candidate.is_whole)
    return None


def _prove_claim(claim: LiveGoal, context: HoleContext, max_heartbeats: float, cancellation: CancellationToken) -> bool:
    proof = BestFirstSearch(claim, context, GENERATORS).find_unconditional_proof(cancellation, max_heartbeats)
    if proof is None:
        return False
    # An auxiliary lemma is checked by the kernel.
    tactic = "\n  ".join(["as_aux_lemma =>", *render_script(proof)])
    result = context.runner.run_tactic(claim, TacticRequest(tactic, _CHECK_HEARTBEATS, must_close=True), cancellation)
    return result.status == "ok" and not result.unproved_dependencies
