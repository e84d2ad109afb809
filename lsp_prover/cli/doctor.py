"""`lsp-prover doctor`: checks each prerequisite of a search, and reports the remedy for a failure."""

import math
import tempfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

from rich.text import Text

from lsp_prover.cli.display import create_console
from lsp_prover.cli.files import read_text
from lsp_prover.settings import Settings, find_project_file
from prover import ProverError, Theorem
from prover.cache import get_cache_directory
from prover.escaping import escape_message
from prover.lean.buffer import Buffer
from prover.lean.build import TESTED_WITH, get_disabled_features, get_server_executable
from prover.lean.project import Project
from prover.lean.toolchain import find_toolchain
from prover.models.base import ModelProver
from prover.session import Session
from prover.session.prover_loader import load_prover
from prover.text import SourceText

_SAMPLE_STATEMENT = "theorem trial : True := by"


class DoctorWarning(ProverError):
    """A condition that weakens searches, but does not prevent them."""


class Doctor:
    def __init__(self, path: Path, overrides: dict[str, Any]) -> None:
        path = path.resolve()
        self._directory = path if path.is_dir() else path.parent
        #: Never written. A project's settings and toolchain are found from a file's path.
        self._sample_path = self._directory / "Trial.lean"
        self._path, self._overrides = path, overrides
        self._console = create_console(stderr=False)

    def run_checks(self) -> bool:
        """Whether nothing failed. A check is skipped if one that it depends on has failed."""
        self._run_check("cache", self._check_cache)
        lean = self._run_check("toolchain", self._check_toolchain)
        server = lean and self._run_check("server", self._check_server)
        project = server and self._run_check("project", self._check_project)
        settings = self._run_check("settings", self._check_settings)
        prover = settings and self._run_check("prover", self._check_prover)
        return project and prover and self._run_check("search", self._check_search)

    def _run_check(self, name: str, check: Callable[[], str]) -> bool:
        try:
            label, text = ("ok", "green"), check()
        except DoctorWarning as warning:
            label, text = ("warning", "yellow"), str(warning)
        except ProverError as error:
            label, text = ("failed", "red"), str(error)
        self._console.print(Text.assemble(f"{name}: ", label, ": ", escape_message(text)))
        return label[0] != "failed"

    def _check_cache(self) -> str:
        try:
            get_cache_directory().mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=get_cache_directory()).close()
        except OSError as error:
            raise DoctorWarning(
                f"{get_cache_directory()} cannot be written ({error.strerror}). "
                "Set LSP_PROVER_CACHE to a writable directory."
            ) from None
        return str(get_cache_directory())

    def _check_toolchain(self) -> str:
        toolchain = find_toolchain(self._directory)
        version = toolchain.query_version()
        description = f"Lean {version} in {toolchain.prefix}"
        if not version.startswith(f"{TESTED_WITH}."):
            raise DoctorWarning(f"{description}. Only Lean {TESTED_WITH} is tested; use that if a check below fails.")
        return description

    def _check_server(self) -> str:
        executable = get_server_executable(find_toolchain(self._directory), create_console().print)
        if disabled := get_disabled_features(executable):
            raise DoctorWarning(
                f"{', '.join(disabled)} did not compile on this toolchain, so fewer holes will be proved. "
                f"Use Lean {TESTED_WITH}, or a newer lsp-prover."
            )
        return str(executable)

    def _check_project(self) -> str:
        project = Project.find(self._directory)
        if self._path.is_file():
            buffer = Buffer(self._path, math.inf, lambda _: None)
            with closing(buffer.lean):
                buffer.import_header(SourceText(read_text(self._path)))
            stale = buffer.has_stale_imports
        else:
            stale = project.uses_lake and project.needs_building()
        if not project.uses_lake:
            return "none, so files can import only the toolchain's libraries"
        if stale:
            raise DoctorWarning(
                f"Some modules are not built, or have changed since they were. Run `lake build` in {project.directory}."
            )
        return f"{project.directory}, with its imports built"

    def _check_settings(self) -> str:
        settings = self._get_settings()
        origin = find_project_file(self._directory) or "the defaults"
        memory = settings.memory_bytes // 2**20
        return f"{origin}: {settings.timeout:g} s a hole, {settings.worker_count} workers, {memory} MB"

    def _check_prover(self) -> str:
        prover = load_prover(self._get_settings().prover)
        # A search continues without a model that does not answer, so the sample search would not detect that.
        if isinstance(prover, ModelProver):
            prover.generate_whole_proof(Theorem("trial", _SAMPLE_STATEMENT))
        return type(prover).__name__

    def _check_search(self) -> str:
        settings = self._get_settings()
        with closing(Session()) as session:
            document = session.open_document(self._sample_path, f"{_SAMPLE_STATEMENT} sorry\n", settings.get_options())
            session.wait_until_idle(document)
            _, suggestions = session.get_edits(document)
            if error := session.get_status(document).hole_error:
                raise ProverError(error)
        for suggestion in suggestions.values():
            return f"proved `True` by `{suggestion.text}`"
        raise DoctorWarning("The prover found no proof of `True`. Check it, and the setting `bannedTactics`.")

    def _get_settings(self) -> Settings:
        overrides = Settings.parse_values({**self._overrides, "storeProofs": False}, "the options")
        if (settings := overrides.resolve_for_file(self._path if self._path.is_file() else self._sample_path)) is None:
            raise ProverError(f"{self._path} is excluded. Remove its pattern from the setting `exclude`.")
        return settings
