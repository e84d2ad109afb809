"""Background searches pause while Lean's language server is busy. Its process is real, and its CPU use is mocked."""

import re
import signal
import subprocess

import pytest

from tests.lsp.lean import EASY, UNPROVABLE
from tests.lsp.waiting import wait_until


@pytest.fixture
def lean_server(tmp_path):
    with subprocess.Popen(["lean", "--server"], cwd=tmp_path, stdin=subprocess.PIPE) as server:
        # It would spend several seconds on loading the toolchain's references.
        server.send_signal(signal.SIGSTOP)
        yield
        server.kill()


def test_long_searches_wait_for_leans_own_server_but_first_passes_and_requests_do_not(
    lean_server, start_server, release_file, tmp_path
):
    release_file.touch()
    busy_file = tmp_path / "busy"
    file = start_server(prover_class="MockLoadProver", timeout=600, environment={"BUSY": str(busy_file)}).open_file(
        UNPROVABLE
    )
    file.wait_for_states("searching")
    busy_file.touch()
    file.wait_for_lens("Queued behind Lean's own server")
    file.change_text(UNPROVABLE + EASY)
    wait_until(lambda: re.search(r"proved|· (?!0\.0)\d+\.\d s", file.get_hover(1)))
    wait_until(lambda: file.states[:1] == ["queued"])
    busy_file.unlink()
    file.wait_for_states("searching", "proved")
    busy_file.touch()
    file.execute_action(file.wait_for_lens("Queued behind Lean's own server"))
    tactic_count = file.get_tactic_count()
    wait_until(lambda: file.get_tactic_count() > tactic_count + 1)
