"""Runs Lean on a text without any of the product's code, as an independent check of its edits."""

import functools
import json
import re
import subprocess
import threading
from pathlib import Path

from tests.lsp.waiting import WAIT_TIMEOUT_SECONDS

_HEADER_KEYWORD = re.compile(r"\b(import|module|prelude)\b")
_lock = threading.Lock()


def run_lean(text, project=None):
    """Returns the output of `lean` for `text`, in the environment of the Lake project `project` if there is one."""
    if project or _HEADER_KEYWORD.search(text):
        return run_lean_command(text, project)
    with _lock:
        frontend = _start_frontend()
        try:
            frontend.stdin.write(json.dumps(text, ensure_ascii=False).encode() + b"\n")
            frontend.stdin.flush()
            return json.loads(frontend.stdout.readline())
        except BaseException:
            # After a crash or the test's timeout, the next reply would not be that of the next text.
            frontend.kill()
            _start_frontend.cache_clear()
            raise


def run_lean_command(text, project=None):
    command = [*(["lake", "env"] if project else []), "lean", "--stdin"]
    result = subprocess.run(
        command, input=text.encode(), cwd=project, capture_output=True, timeout=WAIT_TIMEOUT_SECONDS
    )
    output = (result.stdout + result.stderr).decode()
    assert result.returncode == 0 or "error" in output, f"Lean exited with status {result.returncode}.\n{output}"
    return output


@functools.cache
def _start_frontend():
    """Importing `Init` takes longer than most texts do. The process exits when this one closes its stdin."""
    command = ["lean", "--run", Path(__file__).with_name("ReferenceLean.lean")]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
