"""The commands of the Lean server that evaluate a goal on small values: for counterexamples, and for witnesses."""

from collections.abc import Sequence
from dataclasses import dataclass

from prover.cancellation import CancellationToken
from prover.errors import Interrupted, RequestError
from prover.lean.client import LeanClient
from prover.lean.messages import LiveGoal, Message, ValueTestResult, parse_message
from prover.lean.tactic_runner import TacticRunner

_TEST_COMMAND = "goal.test"
_CLAIM_HEARTBEATS = 3000
#: The fields of `TestLimits` in the Lean server.
_TEST_LIMITS = {
    "unfoldingHeartbeats": 50,
    "elaborationHeartbeats": 100,
    "reductionHeartbeats": 200,
    "evaluationHeartbeats": 300,
    "verificationHeartbeats": 1000,
    "maxBitCount": 4096,
    "maxBound": 100_000,
    "maxElementCount": 64,
    "maxSequenceLength": 24,
    "maxAlphabetSize": 32,
    "maxValueCount": 300,
    "maxSampleCount": 24,
    "maxDefinitionCount": 30,
    "maxRewriteFailureCount": 3,
    "maxUnknownCount": 100,
    "maxSideLength": 200,
    "maxKernelDepth": 2000,
    "maxNumberDepth": 400,
    "maxEvaluationDepth": 24,
    "maxMarkingDepth": 12,
    "maxConditionDepth": 6,
    "maxBoundDepth": 5,
    "maxRewriteCount": 4,
    "maxRejectionCount": 4,
    "maxLiteralCount": 12,
    "maxCharacterCount": 8,
    "maxDenominator": 16,
    "maxSetSize": 9,
}
_COUNTEREXAMPLE_OPTIONS = {
    "maxSize": 200,
    "limits": _TEST_LIMITS,
    "claimHeartbeats": _CLAIM_HEARTBEATS,
    # These prove claims about reals. The server omits the lemmas that the file does not import.
    "normalizationTactics": ["norm_num", "grind"],
    "normalizationLemmas": [
        "Finset.sum_range_succ",
        "Finset.prod_range_succ",
        "Finset.sum_Icc_succ_top",
        "Finset.prod_Icc_succ_top",
        "Finset.sum_Ico_succ_top",
        "Finset.prod_Ico_succ_top",
        "Nat.forall_lt_succ_right",
    ],
}
_WITNESS_LIMITS = {
    "limits": _TEST_LIMITS,
    "maxCount": 3,
    "maxArity": 4,
    "maxSize": 200,
    "maxLevel": 4,
    "maxTermCount": 4000,
    # Large samples are first, since they reject the most terms.
    "sampleSizes": [5, 7, 3, 6, 2, 4, 1, 0],
    "numericSampleSizes": [12, 23, 41],
    "maxUnknownCount": 12,
    "maxUnknownSampleCount": 2,
    "maxAtomDepth": 16,
}


@dataclass(frozen=True, slots=True)
class WitnessResult(Message):
    #: Each has a term for each leading existential of the target.
    witnesses: Sequence[Sequence[str]] = ()
    is_timeout: bool = False


def find_candidate(
    runner: TacticRunner,
    goal: LiveGoal,
    max_heartbeats: float,
    cancellation: CancellationToken,
    *,
    size: int = 0,
    is_certain: bool = False,
    describes: bool = True,
) -> ValueTestResult:
    """Looks for a counterexample to `goal` from `size` on. With `is_certain`, only full evaluations count.

    Without `describes`, the result only says whether there is one.
    """
    if not runner.allows_tactic(_TEST_COMMAND):
        return ValueTestResult()
    limits = runner.lean.get_limits(max_heartbeats)
    payload = {
        "stateId": goal.state_id,
        "size": size,
        "isCertain": is_certain,
        "describe": describes,
        **_COUNTEREXAMPLE_OPTIONS,
        **limits,
    }
    # The derivation of the claims follows the tests, and has no watchdog of its own.
    timeout_seconds = runner.lean.get_limits(max_heartbeats + _CLAIM_HEARTBEATS)["watchdogMilliseconds"] / 1000 + 1
    try:
        with runner.record_crashes(lambda: _TEST_COMMAND):
            reply = runner.lean.send_request(_TEST_COMMAND, payload, cancellation, timeout_seconds=timeout_seconds)
    except RequestError, Interrupted:
        # The request's own timeout interrupts it too, and that must not end the hole's work.
        reply = {}
    if cancellation.is_set():
        raise Interrupted
    return parse_message(ValueTestResult, reply)


def find_tested_witnesses(
    lean: LeanClient, goal: LiveGoal, max_heartbeats: float, cancellation: CancellationToken
) -> WitnessResult:
    """The smallest terms for which the body of the existential target of `goal` passes tests."""
    reply = lean.measure_query(
        "goal.testWitnesses", goal, cancellation, **_WITNESS_LIMITS, **lean.get_limits(max_heartbeats)
    )
    return parse_message(WitnessResult, reply)
