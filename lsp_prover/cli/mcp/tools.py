"""The tools, their arguments, and the project in which they run. Each call blocks."""

import os
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field

from lsp_prover.cli.deadline import Deadline
from lsp_prover.cli.document_cache import DocumentCache
from lsp_prover.cli.file_run import Callbacks, FileRequest, FileRun
from lsp_prover.cli.files import read_text, replace_text
from lsp_prover.cli.options import ProveOptions
from lsp_prover.cli.results import FileReport
from lsp_prover.settings import Settings
from prover import ProverError
from prover.lean.project import find_lake_root
from prover.session import CancellationToken, Session
from prover.text import MAX_CHARACTERS

#: Without a limit from the user, the holes of a call divide this. Clients commonly end a call after 60 s.
_SHARED_TIMEOUT_SECONDS = 20.0


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    path: str = Field(max_length=4096, pattern=r"^[^\x00]+\.lean$", description="A .lean file.")
    text: str | None = Field(None, max_length=MAX_CHARACTERS, description="Unsaved text to use instead of the file's.")
    line: int | None = Field(None, ge=1, description="Only the `sorry` or the declaration on this line, from 1.")
    timeout: float | None = Field(
        None, gt=0, le=86_400, description="Seconds for each hole or declaration. Default: 2 to 10."
    )
    deadline: float | None = Field(None, gt=0, description="Seconds for the whole call.")


class EditArguments(Arguments):
    write: bool = Field(False, description="Apply the edits to the file.")


@dataclass(frozen=True)
class Tool:
    description: str
    arguments: type[Arguments]
    #: The key of the records in its structured content.
    result_key: str
    run: Callable[[FileRun], FileReport]
    #: Its text content if there is no record.
    empty_text: str


TOOLS = {
    "prove_holes": Tool(
        "Search for a proof of each `sorry` in a Lean 4 file. Lean has checked every proof that it returns. "
        "A false goal gets a counterexample. An open one gets its goal, the stuck subgoal, a partial proof and lemmas. "
        "Use it before trying tactics one by one.",
        EditArguments,
        "holes",
        FileRun.prove_file,
        "No `sorry` stands for a proof.",
    ),
    "repair_proof": Tool(
        "Find a small, checked edit for each Lean 4 proof that has an error, and replace deprecated names.",
        EditArguments,
        "results",
        lambda run: run.rewrite_file("repair"),
        "Lean finds no error and no deprecated name.",
    ),
    "shorten_proof": Tool(
        "Replace finished Lean 4 proofs, or their branches, by shorter ones that are no slower to check. "
        "Comments are kept.",
        EditArguments,
        "results",
        lambda run: run.rewrite_file("shorten"),
        "No shorter proof was found.",
    ),
    "find_counterexample": Tool(
        "Test the goal of each `sorry`, or the statement of the failing proof at `line`, on small values. "
        "A counterexample is checked by Lean. Finding none does not show that the goal is true.",
        Arguments,
        "holes",
        FileRun.find_counterexamples,
        "There is no `sorry` to test, and no failing proof at `line`.",
    ),
}


class ToolRunner:
    """All clients share one, and so share its Lean processes and their memory limit."""

    def __init__(self, project: Path | None, settings: Settings) -> None:
        self._directory = (project or Path()).resolve()
        self._root = self._directory if project else (find_lake_root(self._directory) or self._directory).resolve()
        # A desktop client starts its servers in one of these, which is no project unless the user says so.
        self._has_root = bool(project) or self._root not in (Path.home().resolve(), Path(self._root.anchor))
        self._settings, self._session, self._write_lock = settings, Session(), threading.Lock()
        self._cache = DocumentCache(self._session)

    def close(self) -> None:
        """Waits for a write that is in progress."""
        with self._write_lock:
            self._session.close()

    def run_tool(
        self, tool: Tool, arguments: Arguments, cancellation: CancellationToken, show_progress: Callable[..., None]
    ) -> FileReport:
        deadline, is_writing = Deadline(arguments.deadline), isinstance(arguments, EditArguments) and arguments.write
        try:
            path = self._resolve_path(arguments.path)
            if is_writing:
                self._require_writable(path, arguments.text)
            if not (settings := self._settings.resolve_for_file(path)):
                raise ProverError(f"{arguments.path} is excluded by its project's settings.")
        except ProverError as error:
            return FileReport(Path(arguments.path), error=str(error))
        has_limit = arguments.timeout or arguments.deadline or "timeout" in settings.model_fields_set or settings.prover
        options = ProveOptions() if has_limit else ProveOptions(shared_timeout=_SHARED_TIMEOUT_SECONDS)
        settings = settings.model_copy(update={"timeout": arguments.timeout or settings.timeout})
        request = FileRequest(path, settings, arguments.text, arguments.line, deadline, cancellation)
        report = tool.run(FileRun(self._session, request, options, Callbacks(show_progress), self._cache))
        report.path = Path(arguments.path)
        with self._write_lock:
            try:
                if is_writing and not cancellation.is_set() and report.edited_text != report.text:
                    # A symbolic link may have been replaced meanwhile.
                    self._require_writable(self._resolve_path(str(path)), None)
                    replace_text(path, report.text, report.edited_text)
                    report.is_written = True
            except ProverError as error:
                report.error = str(error)
        return report

    def _resolve_path(self, name: str) -> Path:
        path = Path(os.path.realpath(self._directory / name))
        if path.suffix != ".lean":
            raise ProverError(f"{name} is a link to a file that is not a .lean file.")
        if os.path.lexists(path) and not path.is_file():
            raise ProverError(f"{name} is not a regular file.")
        return path

    def _require_writable(self, path: Path, text: str | None) -> None:
        if not self._has_root:
            raise ProverError(f"Nothing is written, as {self._root} is no project. Start `lsp-prover mcp DIRECTORY`.")
        if not path.is_relative_to(self._root):
            raise ProverError(f"{path} is outside the project {self._root}, and is not written. Omit `write`.")
        if ".lake" in path.relative_to(self._root).parts:
            raise ProverError(f"{path} belongs to a dependency or a build, and is not written. Omit `write`.")
        if text is not None and text != read_text(path):
            raise ProverError(f"`text` differs from {path}, which `write` would overwrite. Save it, or omit `write`.")
