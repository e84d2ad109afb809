"""Attributes the crashes of a file's process to a command or a hole, so that every restart counts toward a limit."""

from collections.abc import Sequence
from dataclasses import dataclass

from prover.errors import ProverError
from prover.lean.buffer import CommandFailed
from prover.lean.connection import Connection
from prover.solver.job import HoleJob

_MAX_CRASHES = 6
#: After this many holes have each reached `_MAX_CRASHES`, the remaining holes of the file are not searched.
_MAX_CRASHED_HOLES = 3


@dataclass(frozen=True)
class _FailedCommand:
    """A command of the file that hung or killed Lean."""

    #: The text up to the command's end.
    text: str
    reason: str
    is_certain: bool


class CrashTracker:
    def __init__(self) -> None:
        #: Whether the process has been replaced since the last edit.
        self.was_restarted = False
        #: Whether it was running in a shared process that crashed. It then has its own, where a crash has one cause.
        self.is_isolated = False
        self.last_job: HoleJob | None = None
        #: Crashes since the last edit that no unfinished hole accounts for.
        self._crash_count = 0
        self._last_reason = ""
        self._failed_command: _FailedCommand | None = None

    @property
    def failing_command_end(self) -> int | None:
        """The end offset of the command before which a load must stop."""
        return len(failed.text) if (failed := self._failed_command) and failed.is_certain else None

    def describe_failing_command(self, file_name: str) -> str | None:
        if not ((failed := self._failed_command) and failed.is_certain):
            return None
        line = failed.text.rstrip().count("\n") + 1
        return (
            f"{failed.reason}. That was in the command of {file_name} that ends on line {line}. "
            "The holes from there on are not searched until it changes."
        )

    def record_edit(self, offset: int) -> None:
        self.was_restarted, self._crash_count = False, 0
        if self._failed_command and offset < len(self._failed_command.text):
            self._failed_command = None

    def record_start(self, *, has_new_imports: bool) -> None:
        """Raises `ProverError` if the limit allows no further process."""
        if self._crash_count >= _MAX_CRASHES:
            self._crash_count = 0
            raise ProverError(f"{self._last_reason}.")
        if has_new_imports:
            self._failed_command = None

    def record_command_failure(self, text: str, failure: CommandFailed) -> None:
        text = text[: failure.end]
        is_repeated = self._failed_command is not None and self._failed_command.text == text
        self._failed_command = _FailedCommand(text, str(failure), failure.is_certain or is_repeated)

    def isolate_if_suspect(self, lean: Connection) -> None:
        self.is_isolated |= lean.was_shared and lean.was_busy_at_crash

    def record_exit(self, lean: Connection | None, jobs: Sequence[HoleJob]) -> str | None:
        """Counts a crash, also one in background work. If that fails some of `jobs`, it returns their error."""
        self.was_restarted = True
        if not (lean and (crash := lean.crash)):
            return None
        if lean.was_shared:
            # Another file may be the cause, so no limit counts it, and interrupted holes get a new budget.
            self.isolate_if_suspect(lean)
            self.was_restarted = False
            return None
        job, self.last_job, self._last_reason = self.last_job, None, str(crash)
        if job is None or job.stage == "done":
            self._crash_count += 1
            return None
        job.crash_count += 1
        if job.crash_count < _MAX_CRASHES:
            return None
        is_systematic = sum(other.crash_count >= _MAX_CRASHES for other in jobs) >= _MAX_CRASHED_HOLES
        for other in [job, *(other for other in jobs if is_systematic and other.stage == "search")]:
            other.record_failure(f"{crash}.")
        return job.error
