"""Gives one operation on a file its commands, and starts Lean again whenever that is necessary."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from prover.cancellation import CancellationToken
from prover.lean.build import ActivityCallback
from prover.lean.inspection import CommandScope
from prover.lean.listing import CommandLister
from prover.premises.imports import Imports
from prover.repair.declaration import Declaration, inspect_declaration
from prover.repair.hole_solver import HoleSolver
from prover.solver.file import FileSolver
from prover.text import SourceText


@dataclass(frozen=True)
class CommandReader:
    solver: FileSolver
    holes: HoleSolver
    cancellation: CancellationToken
    on_activity: ActivityCallback
    #: Called with each declaration before the work on it starts.
    on_declaration: Callable[[Declaration], None]

    def open_inspector(self, source: SourceText) -> CommandLister:
        """Starts Lean with the imports of `source`, unless the running process has them."""
        if not (self.solver.buffer and self.solver.buffer.can_serve(source, self.cancellation)):
            self.load_text(source.text[: source.sorries[0][0]] if source.sorries else source.text)
        assert self.solver.buffer
        return CommandLister(self.solver.buffer, self.on_activity)

    def load_text(self, text: str) -> None:
        self.solver.update_text(text)
        self.solver.load_holes(self.cancellation, self.on_activity)

    def scan_command(self, source: SourceText, offset: int) -> tuple[CommandLister, CommandScope | None]:
        """An inspector for versions of the command at `offset`, and that command's scope if it has an error."""
        inspector = self.open_inspector(source)
        return inspector, inspector.find_failing_command(source, offset, offset, self.cancellation)

    def read_declaration(self, source: SourceText, start: int) -> tuple[Declaration, float]:
        """Also returns the seconds that Lean takes for the command."""
        inspector, _ = self.scan_command(source, start)
        start_time = time.monotonic()
        return inspect_declaration(inspector, source, start, self.cancellation), time.monotonic() - start_time

    def get_imports(self) -> Imports:
        """Waits for the premise index, which no timeout should count."""
        assert self.solver.environment
        return self.solver.environment.get_imports(self.cancellation)
