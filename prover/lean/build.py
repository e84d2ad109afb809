"""Builds the Lean server with the user's toolchain, once, into the user's cache."""

import contextlib
import hashlib
import logging
import math
import os
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

lazy from filelock import FileLock

from prover.cache import get_cache_directory
from prover.errors import ProverError
from prover.lean.toolchain import TESTED_WITH as TESTED_WITH
from prover.lean.toolchain import Toolchain

SOURCES = Path(__file__).parent / "server"
EXECUTABLE = "pantograph-repl" + (".exe" if os.name == "nt" else "")
ActivityCallback = Callable[[str], None]
_BUILD_TIMEOUT_SECONDS = 3600.0
#: Files next to the executable, with its size and its disabled features.
_SIZE_FILE, _DISABLED_FILE = "size", "features-off"

#: A build that has failed is not repeated within this time.
_RETRY_SECONDS = 600.0
#: Each build takes about 250 MB. The most recently used are kept, and so is any that was used within a day.
_MAX_SERVER_COUNT, _MIN_UNUSED_SECONDS = 3, 86_400

logger = logging.getLogger(__name__)
_failures: dict[Path, tuple[float, str]] = {}


class BuildError(ProverError):
    """The server's sources do not compile with a toolchain."""


def get_server_executable(
    toolchain: Toolchain, report: ActivityCallback = logger.info, sources: Path = SOURCES
) -> Path:
    digest = hashlib.sha256(toolchain.read_identity())
    for source in sorted([*sources.glob("LspProver/**/*.lean"), sources / "lakefile.toml"]):
        digest.update(source.read_bytes())
    executable = get_cache_directory() / "servers" / digest.hexdigest()[:16] / EXECUTABLE
    if _is_intact(executable):
        with contextlib.suppress(OSError):
            executable.parent.touch()
        return executable
    failure_time, message = _failures.get(executable, (-math.inf, ""))
    if time.monotonic() - failure_time < _RETRY_SECONDS:
        raise BuildError(message)
    toolchain.require_supported_version()

    try:
        executable.parent.mkdir(parents=True, exist_ok=True)
        report("Building the Lean server, once for this toolchain")
        with FileLock(executable.parent / "lock"):
            if executable in _failures and _failures[executable][0] > failure_time:
                raise BuildError(_failures[executable][1])
            if not _is_intact(executable):
                for stale_directory in executable.parent.glob("tmp*"):
                    shutil.rmtree(stale_directory, ignore_errors=True)
                with tempfile.TemporaryDirectory(dir=executable.parent) as build_directory:
                    shutil.copytree(sources, build_directory, dirs_exist_ok=True, copy_function=shutil.copyfile)
                    try:
                        _build_server(toolchain, Path(build_directory), report).replace(executable)
                    except BuildError as error:
                        _failures[executable] = time.monotonic(), str(error)
                        raise
                executable.with_name(_SIZE_FILE).write_text(str(executable.stat().st_size))
                _delete_unused_servers(executable.parent.parent)
    except OSError as error:
        raise ProverError(
            f"The Lean server cannot be built in {executable.parent}: {error}. "
            "Set LSP_PROVER_CACHE to a writable directory."
        ) from error
    return executable


def get_disabled_features(executable: Path) -> list[str]:
    file = executable.with_name(_DISABLED_FILE)
    return file.read_text().split() if file.exists() else []


def _delete_unused_servers(directory: Path) -> None:
    with contextlib.suppress(OSError):
        use_times = sorted((server.stat().st_mtime, server) for server in directory.iterdir())
        for use_time, server in use_times[:-_MAX_SERVER_COUNT]:
            if time.time() - use_time > _MIN_UNUSED_SECONDS:
                shutil.rmtree(server, ignore_errors=True)


def _is_intact(executable: Path) -> bool:
    """A full disk or a partly restored CI cache can leave `executable` truncated or not executable."""
    try:
        size = int(executable.with_name(_SIZE_FILE).read_bytes())
        return executable.stat().st_size == size and os.access(executable, os.X_OK)
    except OSError, ValueError:
        return False


def _build_server(toolchain: Toolchain, directory: Path, report: ActivityCallback) -> Path:
    def build_targets(step: str, *targets: str) -> str | None:
        """The build's first errors, if it fails."""
        report(f"Building the Lean server, once for this toolchain ({step})")
        result = toolchain.run_lake("build", *targets, cwd=directory, timeout_seconds=_BUILD_TIMEOUT_SECONDS)
        errors = [line for line in (result.stdout + result.stderr).splitlines() if "error" in line]
        return "\n".join(errors[:5]) if result.returncode else None

    features = [f"Feature.{file.stem}" for file in sorted(directory.glob("LspProver/Feature/*.lean"))]
    errors = build_targets("1 of 3: core", "LspProver.Core")
    if errors is None:
        if build_targets("2 of 3: features", "LspProver") is not None:
            disabled = []
            for feature in features:
                if (failure := build_targets(f"2 of 3: {feature}", f"LspProver.{feature}")) is not None:
                    logger.warning("%s does not compile on this toolchain, and is disabled:\n%s", feature, failure)
                    disabled.append(feature)
            features = [feature for feature in features if feature not in disabled]
            (directory.parent / _DISABLED_FILE).write_text("\n".join(disabled))
        imports = "".join(f"import LspProver.{module}\n" for module in ["Core", *features])
        commands = " ++ ".join([*(f"LspProver.{feature}.commands" for feature in features), "[]"])
        (directory / "Main.lean").write_text(f"{imports}def main := LspProver.run ({commands})\n", encoding="utf-8")
        errors = build_targets("3 of 3: linking")
    if errors is not None:
        raise BuildError(
            f"The Lean server does not build with the toolchain in {toolchain.prefix}. "
            f"Use Lean {TESTED_WITH}, which it is tested with, or a newer lsp-prover.\n{errors}"
        )
    return directory / ".lake" / "build" / "bin" / EXECUTABLE
