"""Tactics and processes that hang, crash or exceed resource limits."""

import functools
import json
import random
import struct
import subprocess
import threading
from collections import namedtuple
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import psutil
import pytest

from prover import BestFirstProver, Server
from prover.cache import get_cache_directory
from prover.cancellation import CancellationToken
from prover.errors import Interrupted, ServerDied
from prover.lean.build import get_server_executable
from prover.lean.client import TacticRequest
from prover.lean.memory import get_private_bytes
from prover.lean.processes import spawn_supervised_process
from prover.lean.toolchain import find_toolchain
from prover.premises.imports import Imports
from tests import proving
from tests.clocks import MockClock
from tests.commands import run_prove
from tests.lsp.lean import SPAWNING, UNPROVABLE
from tests.lsp.provers import TwoMethods
from tests.lsp.waiting import assert_terminated, wait_until
from tests.proving import assert_provable, load_file, search_holes

#: The body of each faulty tactic.
TACTICS = {
    "hang": "IO.sleep 1000000",
    "overflow": 'Lean.logInfo s!"{recurse 0}"',
    "allocate": """
  let a ← IO.mkRef (Array.replicate (← IO.rand 120000000 120000001) 1)
  IO.sleep 1000000
  IO.println (← a.get).size""",
    "quit": "IO.Process.exit 3",
    "print": """
  IO.println "{\\"id\\": 0"
  discard (IO.Process.spawn { cmd := "printf", args := #["noise"] })
  throwError "no"
""",
}
HOLE = "example : True := sorry"

pytestmark = pytest.mark.usefixtures("short_watchdog")
open_solver = functools.partial(proving.open_solver, shares_process=False)


def define_tactic(name):
    return f"""import Lean.Elab.Tactic.Basic
partial def recurse (n : Nat) : Nat := recurse (n + 1) + 1
elab "{name}" : tactic => do {TACTICS[name]}
"""


@pytest.mark.parametrize("tactic", TACTICS)
def test_a_hole_is_proved_in_spite_of(tactic):
    text = define_tactic(tactic) + "def twice : Nat → Nat | 0 => 0 | n + 1 => twice n + 2\n"
    assert_provable(text + "example (n : Nat) : twice n = 2 * n := sorry", extra_tactics=[tactic], memory=800 * 2**20)


def test_a_cancelled_probe_may_finish_what_lean_cannot_interrupt(monkeypatch):
    text = f'import Lean.Elab.Tactic.Basic\nelab "generate" : tactic => IO.sleep 2000\n{HOLE}'
    with open_solver(text) as file:
        load_file(file)
        runner, goal = file.create_context(file.jobs[0]).runner, file.jobs[0].hole.goals[0]
        monkeypatch.setattr("prover.lean.server_process.CANCEL_TIMEOUT_SECONDS", 0.2)
        with CancellationToken().with_timeout(0.3) as cancellation, pytest.raises(Interrupted):
            runner.run_batch(goal, [TacticRequest("generate", 100_000)] * 2, cancellation, is_probe=True)
        assert runner.lean.is_alive


def test_the_files_own_commands_may_print_and_a_finished_proof_may_hang():
    printing_commands = (
        SPAWNING.replace('"sleep", args := #["600"]', '"echo", args := #["{}"]') + 'run_cmd IO.println "{}"\n'
    )
    with open_solver(f"{printing_commands}theorem slow : 2 < 3 := by sleep 1000000\n{HOLE}") as file:
        assert search_holes(file)[0].is_proved


def test_the_holes_above_a_command_that_hangs_are_proved(monkeypatch):
    with open_solver(HOLE) as file:
        load_file(file)
        monkeypatch.setattr("prover.lean.buffer.COMMAND_TIMEOUT_SECONDS", 1)
        # No time passes until Lean has finished the commands above the one that hangs.
        clock = MockClock(monkeypatch, "prover.lean.buffer", "prover.lean.server_process", is_paused=True)
        file.update_text(f"{HOLE}\ndef slow : Nat := by sleep 1000000\nexample : 1 = 1 := sorry\n")
        with pytest.raises(ServerDied, match="more than 1 s"):
            file.load_holes(CancellationToken(), lambda _: None, clock.resume)
        monkeypatch.undo()
        above, below = search_holes(file)
        assert above.is_proved and below.hole.kind == "unreached" and "line 2" in file.load_error
        file.update_text(file.source.text.replace("by sleep 1000000", "1"))
        assert search_holes(file)[1].is_proved and file.load_error is None


def test_what_a_tactic_started_ends_with_lean():
    with open_solver(SPAWNING + HOLE) as file:
        load_file(file)
        children = psutil.Process(file.buffer.lean.process.pid).children()
    assert_terminated(children)


def test_a_crash_is_detected_though_leans_child_holds_its_pipes():
    with open_solver(SPAWNING + HOLE) as file:
        load_file(file)
        children = psutil.Process(file.buffer.lean.process.pid).children()
        file.buffer.lean.process._process.kill()
        assert_terminated(children)
        wait_until(lambda: not file.is_alive)


def test_a_killed_process_is_replaced():
    with open_solver("example (a b : Nat) : a + b = b + a := sorry") as file:
        load_file(file)
        file.buffer.lean.process._process.kill()
        with pytest.raises(ServerDied):
            file.buffer.lean.send_request("options.set", {})
        assert search_holes(file)[0].is_proved


def test_a_process_over_its_memory_is_killed():
    text = """import Lean
run_cmd do
  let a ← IO.mkRef (Array.replicate (← IO.rand 60000000 60000001) 1)
  IO.sleep 1000000
  IO.println (← a.get).size
"""
    with (
        open_solver(text + "example : True := sorry", memory=400 * 2**20) as file,
        pytest.raises(ServerDied, match="memory"),
    ):
        load_file(file)


def test_the_server_exits_in_mid_tactic_when_its_input_closes(tmp_path):
    toolchain = find_toolchain(tmp_path)
    pipes, started = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}, tmp_path / "started"
    request = {"stateId": 0, "tactic": f'run_tac IO.FS.writeFile "{started.as_posix()}" "" *> IO.sleep 1000000'}
    with subprocess.Popen(
        [get_server_executable(toolchain), "Lean"], env=toolchain.create_environment(), **pipes
    ) as server:
        server.stdin.write(f'goal.start {{"expr": "True"}}\ngoal.tactic {json.dumps(request)}\n'.encode())
        server.stdin.flush()
        assert server.stdout.readline() == b"ready.\n"
        wait_until(started.exists)
        server.stdin.close()
        assert server.wait() == 0


def test_lean_runs_at_low_priority():
    with open_solver("example : True := sorry", is_background=True) as file:
        load_file(file)
        assert psutil.Process(file.buffer.lean.process.pid).nice() == 19
        if (session := Path(f"/proc/{file.buffer.lean.process.pid}/autogroup")).exists():
            wait_until(lambda: session.read_text().endswith("nice 19\n"))
            # The file is empty for a process in the first session, as on a CI machine.
            assert session.read_text().split()[0] not in Path("/proc/self/autogroup").read_text().split()


@pytest.mark.parametrize("is_background", [True, False])
def test_starved_time_is_excluded_only_at_low_priority(is_background):
    class StarvedProver(BestFirstProver):
        def search_hole(self, goal, context):
            context.runner.lean.starvation.seconds += 10**6
            return super().search_hole(goal, context)

    with open_solver(HOLE, is_background=is_background) as file:
        load_file(file)
        file.run_job(job := file.jobs[0], StarvedProver(), CancellationToken())
        assert job.served_seconds == (0 if is_background else job.elapsed_seconds)


def test_lean_runs_at_normal_priority_outside_an_editor_and_while_the_user_waits(monkeypatch):
    monkeypatch.setattr("prover.solver.file._FOREGROUND_SECONDS", 600)
    with open_solver(HOLE) as file:
        load_file(file)
        assert psutil.Process(file.buffer.lean.process.pid).nice() == psutil.Process().nice()
    with open_solver(HOLE, is_background=True) as file:
        file.update_priority(is_awaited=True)
        load_file(file)
        assert psutil.Process(file.buffer.lean.process.pid).nice() == psutil.Process().nice()


def test_a_starving_process_whose_priority_cannot_be_raised_is_replaced(monkeypatch):
    with open_solver(HOLE, is_background=True) as file:
        load_file(file)
        monkeypatch.setattr("prover.lean.server_process.set_priority", lambda *_, **__: False)
        monkeypatch.setattr("prover.solver.file._FOREGROUND_SECONDS", 600)
        file.buffer.lean.process.starvation = Mock(is_starving=True, seconds=0, excluded_seconds=0)
        file.update_priority(is_awaited=True)
        assert search_holes(file)[0].is_proved and not file.buffer.lean.is_background


@pytest.mark.parametrize("megabytes", [130, 220])
def test_a_run_ends_when_an_index_exceeds_the_memory_limit(tmp_path, megabytes):
    (tmp_path / "A.lean").write_text("import Lean\n" + UNPROVABLE)
    result = run_prove(tmp_path, "A.lean", "--memory", megabytes, "--timeout", 2, "--no-store")
    assert result.returncode == (2 if "error:" in result.stderr else 1)
    assert result.stderr.count("error:") <= 1 and ("Gave up" in result.stderr or "`memory` setting" in result.stderr)


def test_a_hole_that_keeps_killing_lean_fails_alone_with_the_cause():
    # On `True`, where the first call of a tactic is made, these do nothing.
    tactics = [f"first | exact True.intro | quit | rotate_left {count}" for count in range(8)]
    with open_solver(define_tactic("quit") + UNPROVABLE, extra_tactics=tactics) as file:
        (job,) = search_holes(file)
        assert "status 3" in job.error and "bannedTactics" in job.error and file.error == job.error


def test_a_prover_call_that_never_returns_fails_its_hole(monkeypatch):
    cancellation = CancellationToken()

    class HangingProver(TwoMethods):
        def generate_whole_proof(self, theorem):
            cancellation.set()
            threading.Event().wait()

    monkeypatch.setattr("prover.provers.in_hole.CALL_TIMEOUT_SECONDS", 0)
    with open_solver(HOLE) as file:
        load_file(file)
        file.run_job(file.jobs[0], HangingProver(), cancellation)
        assert "has not returned" in file.jobs[0].error


@pytest.mark.parametrize(("platform", "expected"), [("linux", 300), ("win32", 200), ("darwin", 150)])
def test_memory_excludes_mapped_files_on_every_platform(monkeypatch, platform, expected):
    def read_usage(pid, flavor, buffer):
        # `ri_resident_size` and `ri_phys_footprint` of `rusage_info_v0`.
        struct.pack_into("=QQ", buffer, 64, 1800, 150)
        return 0

    monkeypatch.setattr("prover.lean.memory._load_libproc", lambda: SimpleNamespace(proc_pid_rusage=read_usage))
    counters = namedtuple("Counters", "rss shared private")(1800, 1500, 200)
    assert get_private_bytes(SimpleNamespace(pid=1, memory_info=lambda: counters), platform) == expected


def test_on_windows_a_process_is_in_a_job_object_until_it_exits(monkeypatch):
    kernel32 = Mock(**{"CreateJobObjectW.return_value": 7, "OpenProcess.return_value": 8})
    monkeypatch.setattr("prover.lean.job_object._load_kernel32", lambda: kernel32)
    monkeypatch.setattr("prover.lean.processes._IS_POSIX", False)

    def get_closed_handles():
        return [call.args[0].value for call in kernel32.CloseHandle.call_args_list]

    with spawn_supervised_process(["cat"], stdin=subprocess.PIPE) as process:
        _, information_class, limits, size = kernel32.SetInformationJobObject.call_args.args
        assert (information_class, size, struct.unpack_from("I", limits, 16)) == (9, 144, (0x2000,))
        assert [handle.value for handle in kernel32.AssignProcessToJobObject.call_args.args] == [7, 8]
        assert kernel32.OpenProcess.call_args.args[2] == process.pid and get_closed_handles() == [8]
    wait_until(lambda: get_closed_handles() == [8, 7])


def test_a_damaged_cache_of_lemmas_is_rebuilt(tmp_path, monkeypatch):
    monkeypatch.setattr("prover.cache.get_cache_directory", lambda: tmp_path)
    with Server() as server:
        lean = server.connection
        # Indexing all of `Init` twice would take several seconds.
        read_imports = functools.partial(Imports.read_modules, lean.get_modules()[:30], lean.read_lemmas)
        first = read_imports()
        (cache,) = tmp_path.glob("*.sqlite")
        cache.write_bytes(b"not a database" * 1000)
        again = read_imports()
    assert first.index.names and (again.modules, again.index.names) == (first.modules, first.index.names)
    assert cache.read_bytes().startswith(b"SQLite")


@pytest.mark.parametrize("fault", ["damaged", "cannot be written"])
def test_a_run_does_without_a_cache_that_is(tmp_path, fault):
    (cache := tmp_path / "cache").mkdir()
    (cache / "servers").symlink_to(get_cache_directory() / "servers")
    (tmp_path / "A.lean").write_text(HOLE)
    assert run_prove(tmp_path, ".", LSP_PROVER_CACHE=str(cache)).returncode == 0
    files = [*cache.glob("*.sqlite"), *cache.glob("proofs/*")]
    for file in files:
        if fault == "damaged":
            file.write_bytes(random.Random(1).randbytes(5000))
        else:
            # Permissions would not stop a test that runs as root.
            file.unlink()
            file.mkdir()
    assert len(files) >= 2 and run_prove(tmp_path, ".", LSP_PROVER_CACHE=str(cache)).returncode == 0


def test_a_tactic_is_not_blamed_for_a_crash_before_it():
    with open_solver(HOLE) as file:
        load_file(file)
        runner = file.create_context(job := file.jobs[0]).runner
        runner.lean.process._process.kill()
        wait_until(lambda: not file.is_alive)
        with pytest.raises(ServerDied):
            runner.run_tactic(job.hole.goals[0], TacticRequest("trivial", 1000), CancellationToken())
        assert runner.allows_tactic("trivial")


@pytest.mark.parametrize("tactic", ["subst h", "subst h; omega", "subst h; first | omega | exact pow"])
def test_a_power_that_is_too_large_to_evaluate_does_not_end_lean(tactic):
    text = "example (k : Nat) (h : k = 2 ^ 2008) (pow : 2 ^ k % 10 = 6) : 2 ^ k % 10 = 6 := sorry"
    with open_solver(text) as file:
        load_file(file)
        runner, (goal,) = file.create_context(file.jobs[0]).runner, file.jobs[0].hole.goals
        assert runner.run_tactic(goal, TacticRequest(tactic, 20_000), CancellationToken()).status == "failed"
        assert runner.run_tactic(goal, TacticRequest("omega", 20_000), CancellationToken()).status == "ok"


@pytest.mark.parametrize("tactic", ["omega", "grind", "linarith"])
def test_a_stated_power_that_is_too_large_is_not_evaluated(tactic):
    text = f"""
        macro "linarith" : tactic => `(tactic| assumption)
        example (x : Rat) (h : x ≤ 2 ^ {10**24}) : x ≤ 2 ^ {10**24} := sorry
    """
    with open_solver(text) as file:
        load_file(file)
        runner, (goal,) = file.create_context(file.jobs[0]).runner, file.jobs[0].hole.goals
        assert runner.run_tactic(goal, TacticRequest(tactic, 20_000), CancellationToken()).status == "failed"
        assert runner.run_tactic(goal, TacticRequest("assumption", 20_000), CancellationToken()).status == "ok"
