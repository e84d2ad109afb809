"""Crashed, suspended and rebuilt Lean processes while the server runs."""

import contextlib
import signal
import subprocess

import psutil
import pytest

from prover.lean.toolchain import find_toolchain
from tests.lsp.lean import EASY, SPAWNING, SWAP, assert_accepted, make_project
from tests.lsp.waiting import assert_terminated, is_running, wait_until


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP])
def test_every_hole_is_filled_though_lean_is_signalled(start_server, release_file, fault):
    client = start_server(prover_class="BlockingProver", timeout=600)
    file = client.open_file("".join(EASY.replace("easy", f"easy{number}") for number in range(3)))
    # Two crashes while Lean loads the same command would be attributed to that command.
    wait_until(lambda: len(file.states) == 3 and file.get_tactic_count(2))
    faulted = []
    for _ in range(2):
        wait_until(lambda: "searching" in file.states)
        (lean,) = wait_until(lambda: [lean for lean in client.get_lean_processes() if lean not in faulted])
        tactic_count = file.get_tactic_count()
        wait_until(lambda before=tactic_count: file.get_tactic_count() > before)
        lean.send_signal(fault)
        faulted.append(lean)
    wait_until(lambda: not any(map(is_running, faulted)))
    # Until the server detects the crash, it could attribute it to the only tactic that succeeds.
    wait_until(lambda: [lean for lean in client.get_lean_processes() if lean not in faulted])
    release_file.touch()
    file.wait_for_states("proved", "proved", "proved")
    file.run_command("applyAll")
    assert_accepted(file.text)
    assert client.messages == []


@pytest.mark.parametrize("termination", ["stdin closed", signal.SIGKILL, signal.SIGTERM])
def test_nothing_is_left_when_the_server_ends_in_a_command_that_never_returns(start_server, termination):
    client = start_server(is_forked=False)
    file = client.open_file(EASY + "def slow : Nat := by sleep 1000000; exact 1\n" + SWAP)
    file.wait_for_action()
    processes = [psutil.Process(client.process.pid), *client.get_lean_processes()]
    # This waits for Lean.
    client.start_request("workspace/executeCommand", command="lspProver.applyAll", arguments=[{"uri": file.uri}])
    file.get_hover()
    client.process.stdin.close() if termination == "stdin closed" else client.process.send_signal(termination)
    assert_terminated(processes)
    assert file.text.count("sorry") == 2


def test_sigkill_leaves_no_stopped_lean_nor_what_it_started(start_server):
    client = start_server()
    client.open_file(SPAWNING + EASY).wait_for_action()
    processes = psutil.Process(client.process.pid).children(recursive=True)
    assert "sleep" in [process.name() for process in processes]
    client.get_lean_processes()[0].suspend()
    client.process.kill()
    assert_terminated(processes)


def test_sigkill_leaves_no_first_build(start_server, tmp_path):
    client = start_server(environment={"LSP_PROVER_CACHE": str(tmp_path / "cache")})
    client.open_file(EASY)
    server = psutil.Process(client.process.pid)

    def find_running_builds():
        with contextlib.suppress(psutil.Error):
            return [lake for lake in server.children() if "build" in lake.cmdline() and lake.children()]

    (lake,) = wait_until(find_running_builds)
    # A stopped process cannot exit by itself.
    lake.suspend()
    processes = server.children(recursive=True)
    client.process.kill()
    assert_terminated(processes)


def test_the_server_ends_with_an_editor_whose_pipe_stays_open(start_server):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as editor:
        client = start_server(editor_pid=editor.pid)
        client.open_file(EASY).wait_for_action()
        processes = [psutil.Process(client.process.pid), *client.get_lean_processes()]
    assert_terminated(processes)


def test_requests_after_shutdown_are_rejected_and_exit_without_it_is_status_1(start_server):
    shut_down_client, running_client = start_server(is_forked=False), start_server(is_forked=False)
    shut_down_client.send_request("shutdown")
    with pytest.raises(AssertionError, match="-32600"):
        shut_down_client.send_request("shutdown")
    for client in (shut_down_client, running_client):
        client.send_notification("exit")
    assert (shut_down_client.process.wait(), running_client.process.wait()) == (0, 1)


@pytest.mark.parametrize("change", ["import", "lakefile"])
def test_no_suggestion_is_applied_that_depends_on_what_has_changed(start_server, tmp_path, change):
    make_project(tmp_path, "def base := 3\n")
    (tmp_path / "Use.lean").write_text(text := "import Base\nexample : n + base = n + 3 := sorry\n")
    file = start_server().open_file(text, "Use.lean")
    action = file.wait_for_action()
    if change == "import":
        make_project(tmp_path, "def base := 4\n")
    else:
        lakefile = tmp_path / "lakefile.toml"
        lakefile.write_text("leanOptions = {autoImplicit = false}\n" + lakefile.read_text())
    file.execute_action(action)
    assert file.text == text and len(file.client.messages) == 1
    wait_until(lambda: file.states in (["refuted"], ["unreached"]), describe_failure=lambda: file.states)


def test_a_changed_toolchain_is_detected(start_server, tmp_path):
    client = start_server()
    (tmp_path / "directory").mkdir()
    file = client.open_file(EASY, "directory/Test.lean")
    action, before = file.wait_for_action(), client.get_lean_processes()
    (tmp_path / "lean-toolchain").write_text(f"leanprover/lean4:v{find_toolchain(tmp_path).query_version()}\n")
    file.execute_action(action)
    assert_accepted(file.text)
    assert_terminated(before)


def test_many_files_share_few_processes_and_one_with_no_hole_takes_none(start_server):
    client = start_server(workers=1)
    client.open_file("theorem done : True := trivial -- no sorry\n", "Done.lean").get_hover()
    modules = ["Init.Core", "Init.Omega", "Init.Data", "Init.Core"]
    files = [client.open_file(f"import {module}\n{EASY}", f"F{number}.lean") for number, module in enumerate(modules)]
    counts = set()
    wait_until(
        lambda: counts.add(len(client.get_lean_processes())) or all(file.states == ["proved"] for file in files),
        describe_failure=lambda: [f.states for f in files],
    )
    assert max(counts) == 2
    files[0].run_command("applyAll")
    assert_accepted(files[0].text)
