"""Mock toolchains that link to the installed one, and a `lean` proxy that selects one as elan does."""

import os
import shlex
from pathlib import Path

from prover.cache import get_cache_directory
from prover.lean.toolchain import find_toolchain


def write_script(file: Path, body: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(f"#!/bin/sh\n{body}\n")
    file.chmod(0o755)


def add_toolchain(project: Path, prefix: Path, lake: str | None = None) -> None:
    """Makes a toolchain in `prefix` and has the project use it. `lake` is a shell script in place of Lake."""
    real = find_toolchain(project).prefix
    (prefix / "bin").mkdir(parents=True)
    for entry in [*real.iterdir(), *(real / "bin").iterdir()]:
        if entry.name != "bin" and not (lake and entry.name == "lake"):
            (prefix / entry.relative_to(real)).symlink_to(entry)
    if lake:
        write_script(prefix / "bin" / "lake", lake)
    (project / "toolchain-prefix").write_text(str(prefix))


def create_elan_environment(directory: Path) -> dict[str, str]:
    """Returns environment variables for the proxy and for a separate cache that links to the built servers."""
    real = shlex.quote(str(find_toolchain(directory).prefix / "bin" / "lean"))
    write_script(directory / "elan" / "lean", f'cat toolchain-prefix 2> /dev/null || exec {real} "$@"')
    (servers := directory / "cache" / "servers").mkdir(parents=True)
    for server in (get_cache_directory() / "servers").iterdir():
        (servers / server.name).symlink_to(server)
    return {"PATH": f"{directory / 'elan'}{os.pathsep}{os.environ['PATH']}", "LSP_PROVER_CACHE": str(servers.parent)}
