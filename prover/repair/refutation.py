"""Ends the repair of a declaration whose statement has a counterexample."""

import math
import time

from prover.cancellation import CancellationToken
from prover.repair.declaration import Declaration
from prover.repair.hole_solver import HoleSolver
from prover.solver.counterexample import Counterexample
from prover.solver.refuter import Refuter

#: Most successful repairs take less time than this, and so never wait for the test.
_DELAY_SECONDS = 1.0


class FalseStatementError(Exception):
    def __init__(self, counterexample: Counterexample) -> None:
        values = counterexample.format_values()
        super().__init__("the statement is false" + (f". Counterexample: {values}" if values else ""))


def raise_if_refuted(counterexample: Counterexample | None) -> None:
    """A counterexample to one step's goal does not refute the statement."""
    if counterexample and counterexample.is_whole:
        raise FalseStatementError(counterexample)


class StatementRefuter:
    """Tests a statement at most once, as the solver does if its whole proof is `sorry`."""

    def __init__(self, original: Declaration, holes: HoleSolver, elaboration_seconds: float) -> None:
        self._original, self._holes, self._has_run = original, holes, False
        self._due_time = time.monotonic() + _DELAY_SECONDS + 3 * elaboration_seconds
        if original.sorry_count or original.unproved_dependencies:
            # An error may then have a repair although the statement is false, so an early test would be a race.
            self._due_time = math.inf

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._due_time

    def test_statement(self, cancellation: CancellationToken) -> None:
        """Raises `FalseStatementError` for a counterexample. Invalidates the jobs of any earlier `load_holes`."""
        if self._has_run:
            return
        self._has_run, original = True, self._original
        failing_proofs = (proof for proof in original.proofs if proof.contains_span(original.errors[0].span))
        proof = next(failing_proofs, original.proofs[0])
        if job := self._holes.load_proof_hole(original, proof, cancellation):
            refuter = Refuter(job.hole.goals)
            refuter.finish_rounds(self._holes.create_context(job), self._holes.options.timeout, cancellation)
            raise_if_refuted(refuter.counterexample)
