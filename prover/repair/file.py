"""Runs operations on the finished proofs of a file, each of which yields checked edits."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from prover.cancellation import CancellationToken
from prover.errors import ServerDied
from prover.lean.build import ActivityCallback
from prover.lean.listing import CommandLister
from prover.repair.declaration import Declaration
from prover.repair.file_repair import refute_statement, repair_commands
from prover.repair.file_shortening import shorten_commands
from prover.repair.hole_solver import HoleSolver
from prover.repair.reader import CommandReader
from prover.repair.result import Repair
from prover.search.interface import HoleProver
from prover.solver.file import FileSolver
from prover.solver.options import SolverOptions
from prover.text import SourceText

type Operation = Literal["repair", "shorten", "refute"]

_OPERATIONS = {"repair": repair_commands, "shorten": shorten_commands, "refute": refute_statement}


class Repairer:
    """Owns a Lean process, which caches elaborated commands until `close`. One operation may run at a time."""

    def __init__(self, path: Path, options: SolverOptions, prover: HoleProver) -> None:
        self.solver = FileSolver(path, "", options, {})
        self._holes = HoleSolver(self.solver, prover)
        #: `Repair.command_end_offset` of the current declaration, or 0 until it is known.
        self.command_end_offset = 0

    def set_options(self, options: SolverOptions, prover: HoleProver) -> None:
        """For the next operation. The running process keeps its memory limit."""
        self.solver.options, self.command_end_offset = options, 0
        self._holes = HoleSolver(self.solver, prover)

    def run_operation(
        self,
        operation: Operation,
        text: str,
        cancellation: CancellationToken,
        on_activity: ActivityCallback,
        offset: int | None = None,
    ) -> Iterator[Repair]:
        """A result for each command that `operation` applies to, or for the one at `offset`."""
        reader, has_result = self._create_reader(cancellation, on_activity), False
        try:
            for repair in _OPERATIONS[operation](reader, SourceText(text), offset):
                has_result = True
                yield repair
        except ServerDied as crash:
            # Another file may have killed a shared process. This file then gets one of its own.
            if has_result or crash.is_suspect or cancellation.is_set():
                raise
            yield from _OPERATIONS[operation](reader, SourceText(text), offset)

    def open_inspector(
        self, source: SourceText, cancellation: CancellationToken, on_activity: ActivityCallback
    ) -> CommandLister:
        return self._create_reader(cancellation, on_activity).open_inspector(source)

    def abort_import(self) -> None:
        if self.solver.buffer is None:
            self.close()

    def close(self) -> None:
        self.solver.close(wait=False)

    def _create_reader(self, cancellation: CancellationToken, on_activity: ActivityCallback) -> CommandReader:
        def record_end(declaration: Declaration) -> None:
            self.command_end_offset = declaration.span.end

        return CommandReader(self.solver, self._holes, cancellation, on_activity, record_end)
