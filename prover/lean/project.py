"""Queries Lake for a file's options and the paths of its compiled imports."""

import contextlib
import json
import os
import re
import subprocess
import tempfile
import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from prover.errors import ProverError
from prover.lean.configuration import find_configuration, get_search_directories
from prover.lean.toolchain import Toolchain, find_toolchain

LAKEFILES = ("lakefile.lean", "lakefile.toml")
CONFIGURATION = (*LAKEFILES, "lake-manifest.json", "lean-toolchain")
_STALE_EXIT_CODE = 3  # The exit code of `lake setup-file --no-build` when an import needs building.
_SYNCHRONOUS_TIMEOUT_SECONDS = 5.0


def find_lake_root(directory: Path) -> Path | None:
    """A dependency belongs to the project that fetched it, whose toolchain and packages it is built with."""
    ancestors = get_search_directories(directory)
    dependents = [packages.parent.parent for packages in ancestors if packages.match(".lake/packages")]
    lakefile = find_configuration(dependents + ancestors, LAKEFILES)
    return lakefile.parent if lakefile else None


def find_lean_files(path: Path) -> Iterator[Path]:
    """`path` if it is a file, or else the Lean files under it, excluding lakefiles and hidden directories."""
    if not path.is_dir():
        yield path
        return
    for entry in sorted(path.iterdir()):
        if entry.name.startswith("."):
            continue
        if entry.is_dir() and not entry.is_symlink():
            yield from find_lean_files(entry)
        elif entry.suffix == ".lean" and entry.name != "lakefile.lean" and entry.is_file():
            yield entry


def get_modification_times(files: Iterable[Path]) -> dict[Path, int | None]:
    """The modification time of each file in nanoseconds, or `None` if it does not exist."""

    def get_modification_time(file: Path) -> int | None:
        try:
            return file.stat().st_mtime_ns
        except OSError:
            return None

    return {file: get_modification_time(file) for file in files}


@dataclass(frozen=True)
class Project:
    """A Lake project, or the directory of a standalone file."""

    directory: Path
    uses_lake: bool
    toolchain: Toolchain
    environment: dict[str, str]
    #: The options that `lake serve` and `lake build` set for every file.
    options: dict[str, str] = field(default_factory=dict[str, str])

    @staticmethod
    def find(directory: Path) -> Project:
        directory = next(parent for parent in [directory, *directory.parents] if parent.is_dir())
        root = find_lake_root(directory)
        toolchain = find_toolchain(root or directory)
        toolchain.require_supported_version()
        if root is None:
            return Project(directory, False, toolchain, toolchain.create_environment())
        _require_dependencies(root)
        result = toolchain.run_lake("env", cwd=root)
        if result.returncode:
            raise _create_load_error(root, result.stderr)
        variables = dict(re.findall(r"^(\w+)=(.+)$", result.stdout, re.MULTILINE))
        return Project(
            root, True, toolchain, toolchain.create_environment() | variables, _get_server_options(toolchain, root)
        )

    @property
    def configuration(self) -> list[Path]:
        """The files whose change, or creation, changes how the project's files are elaborated."""
        toolchain_files = (directory / "lean-toolchain" for directory in self.directory.parents)
        return [*(self.directory / name for name in CONFIGURATION), *toolchain_files, self.toolchain.prelude]

    @property
    def package_name(self) -> str | None:
        """The name of the root package, as Lean records it in the package's modules."""
        with contextlib.suppress(OSError, ValueError, KeyError):
            return re.sub("[«»]", "", json.loads((self.directory / "lake-manifest.json").read_bytes())["name"])
        return None

    def needs_building(self) -> bool:
        return self.toolchain.run_lake("build", "--no-build", "--no-cache", cwd=self.directory).returncode != 0

    def find_source(self, module: str) -> Path:
        relative = Path(*(part.strip("«»") for part in module.split("."))).with_suffix(".lean")
        directories = filter(None, self.environment.get("LEAN_SRC_PATH", "").split(os.pathsep))
        return next(
            filter(Path.exists, (self.directory / directory / relative for directory in directories)),
            self.directory / relative,
        )

    def get_module_setup(self, file: Path, header: dict[str, Any]) -> tuple[dict[str, Any], bool]:
        """Lean's `ModuleSetup` for a file with this header, and whether its imports need building."""
        setup, stale = self._run_setup_file(file, header)
        return {**setup, "options": self.options | setup["options"]}, stale

    def _run_setup_file(self, file: Path, header: dict[str, Any]) -> tuple[dict[str, Any], bool]:
        default_setup = {
            "name": "_stdin",
            "isModule": False,
            "importArts": {},
            "dynlibs": [],
            "plugins": [],
            "options": {},
        }
        if not self.uses_lake:
            return default_setup, False
        for imports in (header["imports"], list[Any]()):
            result = self._run_lake_setup(file, {**header, "imports": imports})
            if result.returncode == 0:
                # Without its imports, Lake still gives the options; Lean finds what is built by LEAN_PATH.
                return json.loads(result.stdout.splitlines()[-1]), imports != header["imports"]
        if result.returncode == _STALE_EXIT_CODE:
            return default_setup, True
        raise _create_load_error(self.directory, result.stderr)

    def _run_lake_setup(self, file: Path, header: dict[str, Any]) -> subprocess.CompletedProcess[str]:
        arguments = "setup-file", str(file), "-", "--no-build", "--no-cache"
        run_lake = partial(self.toolchain.run_lake, *arguments, cwd=self.directory, stdin=json.dumps(header))
        # Lean's runtime does not promise that a program works without threads, so a failure is not final.
        with contextlib.suppress(ProverError):
            if not header["imports"]:
                result = run_lake(timeout_seconds=_SYNCHRONOUS_TIMEOUT_SECONDS, is_synchronous=True)
                if result.returncode == 0:
                    return result
        return run_lake()


def _create_load_error(root: Path, output: str) -> ProverError:
    return ProverError(
        f"Lake cannot load the project in {root}. Fix its lakefile until `lake build` runs.\n{output.strip()}"
    )


def _lakefile_matches(root: Path, pattern: bytes) -> bool:
    lakefiles = filter(Path.exists, (root / name for name in LAKEFILES))
    return any(re.search(pattern, lakefile.read_bytes(), re.MULTILINE) for lakefile in lakefiles)


def _get_server_options(toolchain: Toolchain, root: Path) -> dict[str, str]:
    """The `-D` flags among the package's arguments for Lean, which Lake exposes only by translating the lakefile."""
    if not _lakefile_matches(root, rb"more(Global)?ServerArgs|(more|weak)LeanArgs"):
        return {}
    with tempfile.TemporaryDirectory() as output_directory:
        translation = Path(output_directory) / "lakefile.toml"
        result = toolchain.run_lake("translate-config", "toml", str(translation), cwd=root)
        if result.returncode:
            raise _create_load_error(root, result.stderr)
        package = tomllib.loads(translation.read_text(encoding="utf-8"))
    keys = "weakLeanArgs", "moreLeanArgs", "moreGlobalServerArgs"
    arguments = [argument for key in keys for argument in package.get(key, [])]
    return dict(re.findall(r"^-D\n?([^=\n]+)=(.*)$", "\n".join(arguments), re.MULTILINE))


def _require_dependencies(root: Path) -> None:
    """Any Lake command would fetch a dependency that is missing or at another commit, which is the user's to do."""
    file = root / "lake-manifest.json"
    try:
        manifest = json.loads(file.read_bytes())
        directory = root / (manifest.get("packagesDir") or ".lake/packages")
        packages = {package["name"]: package for package in manifest.get("packages", [])}
        if (overrides := root / ".lake" / "package-overrides.json").exists():
            file = overrides
            packages |= {package["name"]: package for package in json.loads(file.read_bytes()).get("packages", [])}
        is_ready = all(
            _get_head_commit(directory / re.sub("[«»]", "", name)) == package["rev"]
            for name, package in packages.items()
            if package["type"] == "git"
        )
    except FileNotFoundError:
        is_ready = not _lakefile_matches(root, rb"^\s*(\[\[)?require\b")
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise ProverError(f"{file.name} in {file.parent} is damaged ({error}). Run `lake update` in {root}.") from error
    if not is_ready:
        raise ProverError(
            f"The dependencies of the project in {root} are missing, or not those of its manifest. "
            "Run `lake build` there."
        )


def _get_head_commit(clone: Path) -> str | None:
    try:
        result = subprocess.run(["git", "rev-parse", "HEAD"], cwd=clone, stdin=subprocess.DEVNULL, capture_output=True)
    except OSError:
        return None
    return result.stdout.decode().strip()
