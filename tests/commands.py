"""Runs the CLI in a subprocess."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from tests.forking import ForkedProcess
from tests.lsp.client import PROVERS
from tests.proving import SEARCH_TIMEOUT

COMMAND = [sys.executable, "-m", "lsp_prover"]
#: The options of `prove` for a file with a hole that stays open.
BUDGET_OPTIONS = ("--prover", f"{PROVERS}:BudgetedProver")
_TIMEOUT_SECONDS = 500


def run_cli(directory, *arguments, is_forked=True, preexec_fn=None, **environment):
    """`preexec_fn` and the variable `PYTHONPATH` need `is_forked=False`."""
    assert not (is_forked and (preexec_fn or "PYTHONPATH" in environment))
    arguments, environment = list(map(str, arguments)), os.environ | environment
    if is_forked:
        result = _run_forked(directory, arguments, environment)
    else:
        options = {"cwd": directory, "env": environment, "preexec_fn": preexec_fn}
        result = subprocess.run([*COMMAND, *arguments], capture_output=True, timeout=_TIMEOUT_SECONDS, **options)
    result.stderr = result.stderr.decode()
    assert "Traceback" not in result.stderr
    return result


def _run_forked(directory, arguments, environment):
    process = ForkedProcess(arguments, directory, environment, captures_stderr=True)
    process.stdin.close()
    with process.stdout, process.stderr, ThreadPoolExecutor() as pool:
        stdout, stderr = pool.submit(process.stdout.read), pool.submit(process.stderr.read)
        try:
            process.wait(_TIMEOUT_SECONDS)
        finally:
            process.kill()
        return subprocess.CompletedProcess(arguments, process.returncode, stdout.result(), stderr.result())


def run_prove(directory, *arguments, **options):
    """Its timeout is only a guard against a hang."""
    return run_cli(directory, "prove", "--timeout", SEARCH_TIMEOUT, *arguments, **options)


def restore_sigint():
    """A shell starts a background job, as these tests may be, with SIGINT ignored."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
