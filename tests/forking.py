"""Runs `lsp-prover` in a fork of a process that has imported it. The imports are half of a typical test's CPU time.

A fork has the hash seed and `sys.path` of the test, and skips Python's finalization. A test that depends on one of
these needs a new interpreter.
"""

import gc
import multiprocessing
import os
import sys
from collections.abc import Mapping, Sequence
from multiprocessing.connection import Connection
from pathlib import Path
from typing import BinaryIO

from lsp_prover.cli import app

_CONTEXT = multiprocessing.get_context("forkserver")
_PRELOADED_MODULES = [
    __name__,
    "lsp_prover.cli.run",
    "lsp_prover.lsp.server",
    "networkx",
    "prover.provers.default",
    # Each fork imports the test's `__main__`.
    "pytest",
]
_CONTEXT.set_forkserver_preload(_PRELOADED_MODULES, on_error="fail")


class ForkedProcess:
    """The part of `subprocess.Popen` that the tests use. Without `captures_stderr`, stderr is that of the test."""

    def __init__(
        self, arguments: Sequence[str], directory: Path, environment: Mapping[str, str], *, captures_stderr: bool
    ) -> None:
        stdin, stdout = os.pipe(), os.pipe()
        self.stdin: BinaryIO = os.fdopen(stdin[1], "wb")
        self.stdout: BinaryIO = os.fdopen(stdout[0], "rb")
        if captures_stderr:
            read_end, stderr = os.pipe()
            self.stderr: BinaryIO = os.fdopen(read_end, "rb")
        else:
            stderr = os.dup(2)
        # A `Connection` is how multiprocessing passes a file descriptor.
        streams = [Connection(descriptor) for descriptor in (stdin[0], stdout[1], stderr)]
        self._process = _CONTEXT.Process(target=_run_app, args=(arguments, directory, dict(environment), streams))
        self._process.start()
        self.pid = self._process.pid
        for stream in streams:
            stream.close()

    @property
    def returncode(self) -> int | None:
        return self._process.exitcode

    def wait(self, timeout_seconds: float | None = None) -> int:
        self._process.join(timeout_seconds)
        assert self.returncode is not None, f"The process is still running after {timeout_seconds} s."
        return self.returncode

    def kill(self) -> None:
        if self.returncode is None:
            self._process.kill()


def _run_app(arguments: list[str], directory: Path, environment: dict[str, str], streams: list[Connection]) -> None:
    # A collection would copy every page of the parent's heap.
    gc.freeze()
    for descriptor, stream in enumerate(streams):
        os.dup2(stream.fileno(), descriptor)
        stream.close()
    sys.stdin = os.fdopen(0)
    os.chdir(directory)
    os.environ.clear()
    os.environ.update(environment)
    # As `python -m` does.
    sys.path.insert(0, os.fspath(directory))
    app(arguments, prog_name="lsp-prover")
