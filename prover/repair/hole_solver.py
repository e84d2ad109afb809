"""Runs the solver on the holes of a template."""

import contextlib
import re
from collections.abc import Sequence
from dataclasses import replace

from prover.cancellation import CancellationToken
from prover.errors import Interrupted, ProverError
from prover.generators.context import HoleContext
from prover.lean.inspection import Span
from prover.repair.declaration import Declaration
from prover.repair.edits import get_inserted_spans
from prover.search.interface import HoleProver
from prover.solver.file import FileSolver
from prover.solver.job import HoleJob
from prover.solver.options import SolverOptions
from prover.text import TextEdit, apply_edits

#: The proof span of a theorem includes the token that starts its body.
_BODY_START = re.compile(r":=|\||where\b")


class HoleSolver:
    def __init__(self, solver: FileSolver, prover: HoleProver) -> None:
        self._solver, self.prover = solver, prover
        self.options: SolverOptions = replace(solver.options, finds_alternatives=False)

    def load_holes(
        self, declaration: Declaration, edit: TextEdit, extra_tactics: Sequence[str], cancellation: CancellationToken
    ) -> list[HoleJob]:
        """The holes that `edit` inserts. Empty unless each has goals, and all are free of metavariables."""
        self._solver.options = replace(self.options, extra_tactics=[*self.options.extra_tactics, *extra_tactics])
        self._solver.update_text(apply_edits(declaration.source.text[: declaration.span.end], [edit]))
        self._solver.load_holes(cancellation)
        (inserted_span,) = get_inserted_spans((edit,))
        jobs = [job for job in self._solver.jobs if inserted_span.contains_span(Span(*job.span))]
        is_usable = all(job.hole.goals and not any(goal.has_metavariables for goal in job.hole.goals) for job in jobs)
        return jobs if is_usable else []

    def load_proof_hole(self, declaration: Declaration, proof: Span, cancellation: CancellationToken) -> HoleJob | None:
        """The hole that replaces `proof`, one of `declaration.proofs`."""
        edit = TextEdit(*proof, "sorry")
        if body_start := _BODY_START.match(declaration.get_text(proof)):
            # Equations start on a line of their own.
            statement_end = len(declaration.source.text[: proof.start].rstrip())
            is_joined = body_start[0] == "|" and all(comment.end != statement_end for comment in declaration.comments)
            edit = TextEdit(statement_end, proof.end, " := sorry") if is_joined else TextEdit(*proof, ":= sorry")
        return next(iter(self.load_holes(declaration, edit, (), cancellation)), None)

    def create_context(self, job: HoleJob) -> HoleContext:
        return self._solver.create_context(job)

    def prove_holes(self, jobs: Sequence[HoleJob], cancellation: CancellationToken) -> bool:
        """Whether each job gets an unconditional proof before `cancellation` is set."""
        for job in jobs:
            self._run_stages(job, ("check", "search"), cancellation)
            if not job.is_proved:
                return False
        return True

    def minimize_proofs(self, jobs: Sequence[HoleJob], cancellation: CancellationToken) -> list[TextEdit]:
        """The edits of the proved `jobs`, minimized until `cancellation` is set."""
        for job in jobs:
            self._run_stages(job, ("minimize",), cancellation)
        return [job.suggestions[0].edit for job in jobs]

    def _run_stages(self, job: HoleJob, stages: Sequence[str], cancellation: CancellationToken) -> None:
        with contextlib.suppress(Interrupted):
            while job.stage in stages and not cancellation.is_set():
                self._solver.run_job(job, self.prover, cancellation)
        if job.error:
            raise ProverError(job.error)
