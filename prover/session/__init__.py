"""The API of the front ends: a `Session`, and the immutable values that it takes and returns."""

from prover.cancellation import CancellationToken
from prover.lean.buffer import Breakage, SorryUse
from prover.repair.file import Operation
from prover.repair.result import Repair, RepairStatus
from prover.session.document import Document, DocumentOptions
from prover.session.session import HoleChanged, Session
from prover.session.status import DocumentStatus, HoleState, HoleStatus, SearchProfile
from prover.solver.counterexample import Counterexample
from prover.solver.new_lemmas import count_new_lemmas
from prover.solver.options import SolverOptions
from prover.solver.suggestion import Suggestion

__all__ = [
    "Breakage",
    "CancellationToken",
    "Counterexample",
    "Document",
    "DocumentOptions",
    "DocumentStatus",
    "HoleChanged",
    "HoleState",
    "HoleStatus",
    "Operation",
    "Repair",
    "RepairStatus",
    "SearchProfile",
    "Session",
    "SolverOptions",
    "SorryUse",
    "Suggestion",
    "count_new_lemmas",
]
