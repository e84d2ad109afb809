"""Opens a buffer in a Lean process that has its file's imports: one that another file has loaded, or a new one."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from prover.errors import ProverError
from prover.lean.connection import Connection, Json
from prover.lean.process_registry import get_shared_imports
from prover.lean.project import Project, find_lake_root, get_modification_times
from prover.threads import run_in_background

_POLL_SECONDS = 0.1
#: The fields of Lean's `ModuleSetup` that a process takes from its first buffer.
_PROCESS_FIELDS = ("package", "isModule", "plugins", "dynlibs")
#: A command with a side effect at a greater depth of calls is skipped.
_BUFFER_LIMITS = {"maxEffectDepth": 16}

_import_locks: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()
_import_locks_lock = threading.Lock()


@dataclass(frozen=True)
class LoadedImports:
    #: Equal for the files that can share a process.
    key: str
    project: Project
    #: Whether an import is out of date, in which case its last build is used.
    is_stale: bool
    #: The imports that are in the file's own Lake package.
    own_modules: frozenset[str]
    #: Of the project's configuration files, and of the imports that can change, when they were read.
    modification_times: dict[Path, int | None]
    #: It changes with each build of an import.
    content_hash: int

    def is_current(self) -> bool:
        return get_modification_times(self.modification_times) == self.modification_times


def find_shared_project(directory: Path) -> Project | None:
    """The Lake project of `directory`, if a shared process has it unchanged. That saves running Lake and Git."""
    root = find_lake_root(directory) if directory.is_dir() else None
    candidates = (imports for imports in get_shared_imports() if isinstance(imports, LoadedImports))
    in_project = (imports for imports in candidates if imports.project.uses_lake and imports.project.directory == root)
    return next((imports.project for imports in in_project if imports.is_current()), None)


class ImportLoader:
    def __init__(
        self,
        lean: Connection,
        project: Project,
        path: Path,
        read_header: Callable[[], Json],
        timeout_seconds: float,
        on_import: Callable[[str], None],
    ) -> None:
        """`on_import` is called with `LoadedImports.key` while Lean imports, unless the buffer joins a process."""
        self._lean, self._project, self._path = lean, project, path
        self._timeout_seconds, self._on_import = timeout_seconds, on_import
        self._configuration_times = get_modification_times(project.configuration)
        # Without imports to verify, Lake gives the module's name and options in about the time that Lean starts in.
        own_setup = run_in_background(lambda: project.get_module_setup(path, {"imports": [], "isModule": False}))
        self.header = read_header()
        self._own_setup = own_setup.result()[0] | {"isModule": self.header["isModule"]}
        self._key = json.dumps([str(project.directory), self.header, *map(self._own_setup.get, _PROCESS_FIELDS)])

    def open_shared_buffer(self) -> LoadedImports:
        with self._lock_imports():
            imports = self._lean.join_process(LoadedImports, self._can_reuse)
            if imports is None:
                self._lean.leave_process()
                imports = self.open_buffer()
                self._lean.share_process(imports)
                return imports
        payload = {"setup": self._own_setup, **_BUFFER_LIMITS}
        self._require_success(self._lean.call("buffer.openShared", payload, timeout_seconds=self._timeout_seconds))
        return imports

    def open_buffer(self) -> LoadedImports:
        """Lean imports from `LEAN_PATH` while Lake verifies the imports, and again if Lake names other files."""
        first_import = run_in_background(lambda: self._import_header(self._own_setup))
        setup, is_stale = self._project.get_module_setup(self._path, self.header)
        # Lake has left a core free.
        self._on_import(self._key)
        artifacts = setup["importArts"]
        if {**setup, "importArts": {}} != self._own_setup or not _has_artifacts(
            reply := first_import.result(), artifacts
        ):
            self._lean.leave_process(replaces_own=True)
            reply = self._import_header(setup)
        self._require_success(reply)
        return self._describe_imports(reply, is_stale=is_stale)

    def _can_reuse(self, imports: LoadedImports) -> bool:
        if imports.key != self._key or not imports.is_current():
            return False
        # The stale import may be in a dependency, whose files are not watched.
        return not imports.is_stale or self._project.get_module_setup(self._path, self.header)[1]

    def _import_header(self, setup: Json) -> Json:
        payload = {"header": self.header, "setup": setup, **_BUFFER_LIMITS}
        return self._lean.call("buffer.open", payload, timeout_seconds=self._timeout_seconds)

    @contextmanager
    def _lock_imports(self) -> Iterator[None]:
        """Of the files that open at once with the same imports, one loads them and the others wait."""
        with _import_locks_lock:
            lock = _import_locks.setdefault(self._key, threading.Lock())
        while not lock.acquire(timeout=_POLL_SECONDS):
            self._lean.require_open()
        try:
            yield
        finally:
            lock.release()

    def _require_success(self, reply: Json) -> None:
        if "error" in reply:
            project, cause = self._project, reply["desc"].splitlines()[0]
            remedy = f"run `lake build` in {project.directory}" if project.uses_lake else "open it in its Lake project"
            raise ProverError(f"The imports of {self._path.name} cannot be loaded ({cause}). Check them, and {remedy}.")

    def _describe_imports(self, reply: Json, *, is_stale: bool) -> LoadedImports:
        project = self._project
        # Dependencies change only with the manifest, and Mathlib has thousands of files.
        immutable_prefixes = (
            str(project.toolchain.prefix / "lib" / "lean"),
            str(project.directory / ".lake" / "packages"),
        )
        mutable = {
            module: Path(file) for module, file in reply["files"].items() if not file.startswith(immutable_prefixes)
        }
        package = self._own_setup.get("package") or project.package_name
        own_modules = frozenset(module for module in mutable if package and reply["packages"][module] == package)
        # The bodies of a `module`'s definitions are in a file of their own.
        private_parts = (file.with_suffix(".olean.private") for file in mutable.values())
        times = self._configuration_times | get_modification_times([*mutable.values(), *private_parts])
        # A changed source makes its module stale, but does not change the environment until it is built.
        source_times = get_modification_times(map(project.find_source, mutable) if project.uses_lake else ())
        content_hash = hash((str(self.header), *times.values()))
        return LoadedImports(self._key, project, is_stale, own_modules, times | source_times, content_hash)


def _has_artifacts(reply: Json, artifacts: dict[str, Any]) -> bool:
    """Whether the import that sent `reply` read the `.olean` files that Lake names in `artifacts`."""

    def get_first_path(paths: Any) -> object:
        return get_first_path(paths[0]) if isinstance(paths, list) and paths else paths

    if "error" in reply:
        return not artifacts
    files = reply["files"]
    return all(files[module] == get_first_path(paths) for module, paths in artifacts.items() if module in files)
