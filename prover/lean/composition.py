"""The query `goal.compose`, a search inside Lean for proofs that only apply lemmas and rewrite with them."""

from collections.abc import Sequence

from prover.cancellation import CancellationToken
from prover.lean.client import LeanClient
from prover.lean.messages import LiveGoal

#: `Composition/Index.lean` describes each of these.
_PARAMETERS = {
    "maxRuleHeartbeats": 40,
    "maxTacticHeartbeats": 150,
    "maxUnfoldHeartbeats": 20,
    "maxProjectionDepth": 4,
    "unfoldingLemmaCount": 12,
    "forwardLemmaCount": 40,
    "maxForwardCount": 4,
    "hypothesisWeight": 5,
    "constructorWeight": 6,
    "projectionFactor": 0.7,
    "unfoldingFactor": 0.25,
    "rewriteFactor": 1.3,
    "reverseFactor": 0.5,
    "specificityExponent": 1.1,
    "stepCost": 0.3,
    "growthCost": 1.5,
    "metavariableCost": 0.7,
    "guessCost": 0.7,
    "failureHeartbeats": 3,
    "costIncrement": 1,
    "maxCost": 20,
    "tactics": [("omega", 1), ("simp", 1.5)],
}
#: A lemma's weight is `_LEMMA_WEIGHT` over its rank plus `_RANK_OFFSET`, to the power `_RANK_EXPONENT`.
_LEMMA_WEIGHT, _RANK_OFFSET, _RANK_EXPONENT = 8, 2, 1


def compose_lemmas(
    lean: LeanClient, goal: LiveGoal, lemmas: Sequence[str], max_heartbeats: int, cancellation: CancellationToken
) -> list[list[str]]:
    """The tactics of one proof from the hypotheses and from `lemmas`, the most relevant first; or nothing.

    A second script, if any, is the same proof with explicit arguments. Lean has not yet elaborated either.
    """
    weights = [(name, _LEMMA_WEIGHT / (rank + _RANK_OFFSET) ** _RANK_EXPONENT) for rank, name in enumerate(lemmas)]
    parameters = _PARAMETERS | {"maxHeartbeats": max_heartbeats}
    return list(
        lean.measure_query("goal.compose", goal, cancellation, lemmas=weights, parameters=parameters)["scripts"]
    )
