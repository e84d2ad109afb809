"""Finds the Lean toolchain of a directory."""

import os
import re
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from prover.errors import ProverError
from prover.lean.configuration import find_configuration, get_search_directories
from prover.lean.processes import run_process

TESTED_WITH = "4.33"
#: The Lean server uses declarations that earlier versions lack.
_MIN_VERSION = (4, 27)
_LAKE_TIMEOUT_SECONDS = 300.0
#: elan may have to download the toolchain first.
_ELAN_TIMEOUT_SECONDS = 1800.0


@dataclass(frozen=True)
class Toolchain:
    prefix: Path

    @property
    def prelude(self) -> Path:
        return self.prefix / "lib" / "lean" / "Init.olean"

    def read_identity(self) -> bytes:
        """Differs between builds of Lean: a compiled file starts with its compiler's version and commit."""
        with self.prelude.open("rb") as compiled:
            return os.fsencode(self.prefix) + compiled.read(80)

    def query_version(self) -> str:
        result = subprocess.run([self.prefix / "bin" / "lean", "--short-version"], capture_output=True, text=True)
        return result.stdout.strip()

    def require_supported_version(self) -> None:
        """Starts `lean` only if the header of a compiled file has no version, as in old toolchains."""
        with self.prelude.open("rb") as compiled:
            match = re.match(rb"olean..(\d+)\.(\d+)\.", compiled.read(40), re.DOTALL)
        match = match or re.match(rb"(\d+)\.(\d+)", self.query_version().encode())
        if match and (version := (int(match[1]), int(match[2]))) < _MIN_VERSION:
            raise ProverError(
                f"The toolchain in {self.prefix} is Lean {version[0]}.{version[1]}, and lsp-prover needs "
                f"{_MIN_VERSION[0]}.{_MIN_VERSION[1]} or newer. Use Lean {TESTED_WITH}, which it is tested with."
            )

    def create_environment(self) -> dict[str, str]:
        path = os.pathsep.join([str(self.prefix / "bin"), os.environ.get("PATH", os.defpath)])
        # A tactic that panics would take a tenth of a second to print a backtrace that is discarded.
        return {"LEAN_BACKTRACE": "0", **os.environ, "PATH": path, "LEAN_SYSROOT": str(self.prefix)}

    def run_lake(
        self,
        *arguments: str,
        cwd: Path,
        stdin: str = "",
        timeout_seconds: float = _LAKE_TIMEOUT_SECONDS,
        is_synchronous: bool = False,
    ) -> subprocess.CompletedProcess[str]:
        """With `is_synchronous`, Lake runs each job at once, and so skips the 0.1 s in which it polls its jobs."""
        command: list[str | Path] = [self.prefix / "bin" / "lake", *arguments]
        environment = self.create_environment() | ({"LEAN_NUM_THREADS": "0"} if is_synchronous else {})
        for _ in range(20):
            lake = run_process(command, timeout_seconds, stdin, cwd=cwd, env=environment)
            if lake.returncode < 0:
                raise ProverError(f"Lake was ended by signal {-lake.returncode}. Is there enough memory?")
            # Lake fails if another Lake process, such as the editor's, is compiling the same `lakefile.lean`.
            if "exclusive configuration lock" not in lake.stderr:
                break
            time.sleep(0.25)
        return lake


def find_toolchain(directory: Path) -> Toolchain:
    # An editor started from the desktop may lack elan's directory on its PATH.
    elan = Path(os.environ.get("ELAN_HOME") or Path.home() / ".elan") / "bin"
    lean = shutil.which("lean") or shutil.which("lean", path=elan)
    if lean is None:
        raise ProverError(
            "Lean was not found on the PATH or in ~/.elan/bin. Install it with elan: see https://lean-lang.org/install"
        )
    if (installed := Toolchain(Path(lean).resolve().parent.parent)).prelude.is_file():
        # This `lean` is no proxy, and would take 0.1 s to print the same prefix.
        return installed
    # elan's `lean` picks the toolchain by the nearest `lean-toolchain` above its working directory, whoever owns it.
    files = (directory / "lean-toolchain" for directory in (directory, *directory.parents))
    trusted = find_configuration(get_search_directories(directory), ["lean-toolchain"])
    is_safe = next(filter(Path.is_file, files), None) == trusted
    directory = directory if is_safe else trusted.parent if trusted else Path(directory.anchor)
    result = run_process([lean, "--print-prefix"], _ELAN_TIMEOUT_SECONDS, cwd=directory)
    if result.returncode:
        reason = result.stderr.strip()
        raise ProverError(
            f"`lean` does not run in {directory}. Check lean-toolchain, and run `lean --version` there.\n{reason}"
        )
    return Toolchain(Path(result.stdout.strip()))
