"""The settings of the editor, the command line and a project's `lsp-prover.toml`."""

import os
import tomllib
from dataclasses import replace
from pathlib import Path
from typing import Any

import psutil
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from lsp_prover.exclusion import is_excluded
from prover.errors import ProverError
from prover.lean.configuration import find_configuration, get_search_directories
from prover.lean.project import find_lake_root
from prover.provers.default import DEFAULT_WORKERS
from prover.session import DocumentOptions, SolverOptions

PROJECT_FILE = "lsp-prover.toml"
#: A cloned repository must not choose what code runs, or where goals are sent.
PROJECT_KEYS = ("timeout", "exclude", "bannedTactics", "extraTactics", "weights")
_DEFAULT_MEMORY = psutil.virtual_memory().total // 4


class Settings(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, frozen=True, extra="forbid", allow_inf_nan=False)

    timeout: float = Field(default=10, gt=0, le=86_400, description="Seconds of search for each hole.")
    workers: int = Field(
        default=0,
        ge=0,
        le=256,
        description="Tactics that run at once. 0: the number of cores, up to 4.",
    )
    memory: int = Field(default=0, ge=0, description="Megabytes for all Lean processes. 0: a quarter of the machine's.")
    automatic: bool = Field(default=True, description="Search every hole automatically. Otherwise, only on request.")
    extra_tactics: tuple[str, ...] = Field(
        default=(), description="Tactics to try on every goal, in addition to the default ones."
    )
    banned_tactics: tuple[str, ...] = Field(
        default=(), description="Words, such as tactics' names, that no proof may contain."
    )
    exclude: tuple[str, ...] = Field(
        default=(), description="Files and directories to skip, as patterns such as `Archive/*`."
    )
    prover: str = Field(
        default="",
        description="Your own `BaseProver`, as `module:Class` or `file.py:Class`, or a model: `HFProver('directory')`.",
    )
    weights: str = Field(
        default="", description="A file that `lsp-prover learn` wrote, to use in place of the package's weights."
    )
    store_proofs: bool = Field(default=True, description="Keep proofs in the cache, to suggest them at once next time.")
    lens: bool = Field(default=True, description="Show each hole's state in a code lens.")

    @staticmethod
    def parse_values(values: Any, origin: str) -> Settings:
        settings, error = Settings.parse_valid_values(values, origin)
        if error:
            raise ProverError(error)
        return settings

    @staticmethod
    def parse_valid_values(values: Any, origin: str, previous: Settings | None = None) -> tuple[Settings, str | None]:
        """An invalid entry keeps its `previous` value. Also returns a message that names those entries."""
        try:
            return Settings.model_validate(values or {}), None
        except ValidationError as error:
            settings = previous or Settings()
            if isinstance(values, dict):
                invalid = {entry["loc"][0] for entry in error.errors()}
                kept = {k: v for k, v in settings.model_dump(by_alias=True, exclude_unset=True).items() if k in invalid}
                settings = Settings.model_validate(kept | {k: v for k, v in values.items() if k not in invalid})
            return settings, format_validation_error(error, origin)

    @property
    def worker_count(self) -> int:
        return self.workers or DEFAULT_WORKERS

    @property
    def memory_bytes(self) -> int:
        return self.memory * 2**20 or _DEFAULT_MEMORY

    def get_options(self, **overrides: Any) -> DocumentOptions:
        """`overrides` are fields of `SolverOptions`."""
        solver = SolverOptions(
            self.timeout, self.worker_count, self.memory_bytes, self.extra_tactics, self.banned_tactics
        )
        solver = replace(solver, weights_file=Path(self.weights).expanduser() if self.weights else None)
        return DocumentOptions(replace(solver, **overrides), self.prover, self.store_proofs)

    def resolve_for_file(self, path: Path) -> Settings | None:
        """These settings over those of the file's project, with lists joined. `None` for an excluded file."""
        file = find_project_file(path.parent)
        merged = self.model_dump(by_alias=True, exclude_unset=True)
        for key, value in _read_project_settings(file).items() if file else ():
            merged[key] = (*value, *merged.get(key, ())) if isinstance(value, tuple) else merged.get(key, value)
        settings = Settings.model_validate(merged)
        root = file.parent if file else None
        return None if any(is_excluded(path, pattern, root) for pattern in settings.exclude) else settings


def format_validation_error(error: ValidationError, origin: str) -> str:
    details = "; ".join(f"{'.'.join(map(str, entry['loc']))}: {entry['msg']}" for entry in error.errors())
    return f"Correct {origin}. {details}"


def find_project_file(directory: Path) -> Path | None:
    """The nearest one in or above `directory`, within the Lake project or the git repository that contains it."""
    directories = get_search_directories(directory)
    repository = next((parent for parent in directories if os.path.lexists(parent / ".git")), None)
    depths = [directories.index(root) for root in (repository, find_lake_root(directory)) if root in directories]
    return find_configuration(directories[: max(depths, default=len(directories)) + 1], [PROJECT_FILE])


def _read_project_settings(file: Path) -> dict[str, Any]:
    try:
        values = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except (ValueError, OSError) as error:
        raise ProverError(f"Correct {file}. {error}") from None
    if forbidden_keys := [key for key in values if key not in PROJECT_KEYS]:
        raise ProverError(
            f"Remove `{forbidden_keys[0]}` from {file}: a project can set only {', '.join(PROJECT_KEYS)}."
        )
    settings = Settings.parse_values(values, os.fspath(file))
    weights = {"weights": os.fspath(file.parent / settings.weights)} if settings.weights else {}
    return settings.model_dump(by_alias=True, exclude_unset=True) | weights
