"""Runs torch in a child process, so that it cannot hold the GIL, take priority over Lean or delay an exit."""

import os
import pickle
import site
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

import psutil

import prover
from prover.errors import ProverError
from prover.lean.processes import set_priority, spawn_supervised_process
from prover.models.inference import ModelError


class ModelProcess:
    _process: subprocess.Popen[bytes]

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self.close: Callable[[], object] = lambda: None

    def start_worker(self, *, is_background: bool) -> None:
        # With -P, a file named `torch.py` in the user's project is not imported.
        command = [sys.executable, "-P", "-m", "prover.models.worker"]
        package_root = os.fspath(Path(prover.__file__).parent.parent)
        paths = [package_root] * (package_root not in site.getsitepackages()) + [os.environ.get("PYTHONPATH", "")]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths))}
        pipe = subprocess.PIPE
        self._process = spawn_supervised_process(command, stdin=pipe, stdout=pipe, env=environment)
        if is_background:
            set_priority(psutil.Process(self._process.pid), is_background=True)
        self.close = weakref.finalize(self, _kill_process, self._process)

    def call_method(self, method: str, **arguments: Any) -> Any:
        """`method` is a dotted path in `prover.models.worker.service.Service`."""
        assert self._process.stdin and self._process.stdout
        with self._lock:
            try:
                pickle.dump((method, arguments), self._process.stdin)
                self._process.stdin.flush()
                result = pickle.load(self._process.stdout)
            except OSError, ValueError, EOFError, pickle.UnpicklingError:
                status = self._process.wait()
                raise ModelError(f"The model's process ended with status {status}. Is there enough memory?") from None
        if isinstance(result, ProverError):
            raise ModelError(str(result))
        return result


def _kill_process(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    process.wait()
