"""Files with the same imports share one Lean process and its indexes, and nothing else."""

import gc
import subprocess
import weakref
from contextlib import closing

import psutil
import pytest

from prover.cancellation import CancellationToken
from prover.errors import Interrupted, ServerDied
from prover.lean.client import TacticRequest
from prover.lean.listing import CommandLister
from prover.session import DocumentOptions, Session, SolverOptions
from prover.solver.file import FileSolver
from prover.solver.suggestion import check_in_place
from tests.lsp.lean import EASY, make_project
from tests.lsp.waiting import assert_terminated, wait_until
from tests.proving import SEARCH_TIMEOUT, load_file, search_holes

BASE = "def classify : Nat → Nat → Nat\n  | 0, _ => 1\n  | _, 0 => 2\n  | _, _ => 3\n"
LAKEFILE = """
[[lean_lib]]
name = "Loose"
[[lean_lib]]
name = "Strict"
leanOptions = {autoImplicit = false}
"""


@pytest.fixture
def open_file(tmp_path):
    files = []

    def open_text(name, text, **options):
        (path := tmp_path / f"{name}.lean").write_text(text)
        files.append(
            file := FileSolver(path, text, SolverOptions(SEARCH_TIMEOUT, 2, shares_process=True, **options), {})
        )
        load_file(file)
        return file

    yield open_text
    for file in files:
        file.close()


def get_process(file):
    return file.buffer.lean.process


def compiles(file, tactic):
    return not isinstance(check_in_place(file.buffer, file.jobs[0].hole, (tactic,), CancellationToken()), str)


def test_each_file_has_its_own_declarations_options_and_module_name(tmp_path, open_file):
    lakefile = make_project(tmp_path, BASE, build=False) / "lakefile.toml"
    lakefile.write_text(lakefile.read_text() + LAKEFILE)
    subprocess.run(["lake", "build"], cwd=tmp_path, check=True, capture_output=True)
    text = """import Base
private theorem only{0} : 0 < classify 1 1 := by decide
theorem positive (a b : Nat) : 0 < classify a b := by sorry
example : n + 0 = n := sorry
"""
    files = {name: open_file(name, text.format(name)) for name in ("Loose", "Strict")}
    assert get_process(files["Loose"]) is get_process(files["Strict"])
    assert [file.jobs[1].hole.error is None for file in files.values()] == [True, False]
    for name, file in files.items():
        # `split` and the equation lemmas of an imported definition generate declarations that are private to a module.
        assert compiles(file, "unfold classify; split <;> decide") and compiles(
            file, "fun_cases classify a b <;> decide"
        )
        lemmas = file.buffer.lean.get_file_lemmas(file.jobs[0].hole.goals[0], CancellationToken()).lemmas
        assert [lemma[0] for lemma in lemmas] == [f"_private.{name}.0.only{name}"]
    make_project(tmp_path, BASE + "def added := 1\n")
    rebuilt = open_file("Later", "import Base\nexample : added = 1 := by sorry\n")
    assert get_process(rebuilt) is not get_process(files["Loose"]) and compiles(rebuilt, "rfl")


def test_closing_frees_the_buffer_and_then_the_process_and_its_index(open_file):
    first, second = open_file("A", EASY), open_file("B", "-- Another header text.\n" + EASY)
    others = [open_file("C", "import Std.Data.HashMap\n" + EASY), open_file("D", EASY, max_heartbeats=1000)]
    assert get_process(first) is get_process(second) and get_process(first) not in map(get_process, others)
    index = weakref.ref(first.environment.get_imports(CancellationToken()))
    assert second.environment.get_imports(CancellationToken()) is index()
    process, goal = psutil.Process(get_process(first).pid), first.jobs[0].hole.goals[0]

    def is_goal_freed():
        try:
            return not second.buffer.lean.print_goal(goal, CancellationToken())
        except Interrupted:
            return True

    first.close()
    wait_until(is_goal_freed)
    assert search_holes(second)[0].is_proved and get_process(second).pid == process.pid
    second.close()
    assert_terminated([process])
    wait_until(lambda: gc.collect() >= 0 and index() is None)


def test_a_crash_is_charged_only_in_a_process_of_its_own(open_file):
    header = "import Lean.Elab.Tactic.BuiltinTactic\n"
    unrelated_file = open_file("A", header + EASY)
    crashing_file = open_file("B", f'{header}elab "quit" : tactic => IO.Process.exit 3\n{EASY}', extra_tactics=["quit"])
    assert get_process(unrelated_file) is get_process(crashing_file)
    runner = crashing_file.create_context(crashing_file.jobs[0]).runner
    with pytest.raises(ServerDied, match="status 3") as crash:
        runner.run_tactic(crashing_file.jobs[0].hole.goals[0], TacticRequest("quit", 1000), CancellationToken())
    assert not crash.value.is_suspect
    (job,) = search_holes(unrelated_file)
    load_file(crashing_file)
    assert job.is_proved and job.crash_count == 0 and get_process(unrelated_file) is not get_process(crashing_file)


def test_a_repair_outlives_the_crash_of_a_shared_process(open_file, tmp_path, monkeypatch):
    process, find_command = get_process(open_file("A", EASY)), CommandLister.find_failing_command

    def kill_then_find(*arguments):
        process.close()
        return find_command(*arguments)

    monkeypatch.setattr(CommandLister, "find_failing_command", kill_then_find)
    text = "theorem broken (a b : Nat) : a + b = b + a := by rfl\n"
    with closing(Session()) as session:
        options = DocumentOptions(SolverOptions(SEARCH_TIMEOUT, 1))
        (repair,), _ = session.repair_file(tmp_path / "B.lean", text, options, lambda *_: None)
    assert repair.edit


def test_a_file_that_keeps_killing_lean_costs_another_no_proof(tmp_path):
    header = "import Lean.Elab.Tactic.BuiltinTactic\n"
    texts = {
        "A": header + "".join(EASY.replace("easy", f"easy{number}") for number in range(5)),
        "B": f'{header}elab "quit" : tactic => IO.Process.exit 3\ndef crash : Nat := by quit\n{EASY}',
    }
    with closing(Session(max_concurrent_files=2)) as session:
        options = DocumentOptions(SolverOptions(SEARCH_TIMEOUT, 1))
        documents = [session.open_document(tmp_path / f"{name}.lean", text, options) for name, text in texts.items()]
        for document in documents:
            session.wait_until_idle(document)
        assert len(session.get_edits(documents[0])[1]) == 5 and session.get_status(documents[0]).hole_error is None
        assert "status 3" in session.get_status(documents[1]).hole_error


@pytest.mark.parametrize("has_idle_core", [True, False])
def test_awaited_work_avoids_a_low_priority_process_on_a_saturated_machine(open_file, monkeypatch, has_idle_core):
    process = get_process(open_file("A", EASY, is_background=True))
    process.starvation.is_starving = False
    monkeypatch.setattr(process, "set_background", lambda is_background: is_background)
    monkeypatch.setattr(process.starvation, "sample", lambda: None)
    monkeypatch.setattr("prover.lean.connection.has_idle_core", lambda: has_idle_core)
    assert (get_process(open_file("B", EASY)) is process) == has_idle_core


def test_each_file_has_a_process_if_sharing_does_not_compile(open_file, monkeypatch):
    monkeypatch.setattr("prover.lean.buffer.get_disabled_features", lambda _: ["Feature.Sharing"])
    assert get_process(open_file("A", EASY)) is not get_process(open_file("B", EASY))


def test_the_index_of_exact_is_not_built_for_large_imports(open_file, monkeypatch):
    environment = open_file("A", EASY).environment
    assert environment.allows_tactic("exact?")
    monkeypatch.setattr("prover.premises.environment_cache._MAX_EXACT_INDEX_CONSTANTS", 1000)
    assert not environment.allows_tactic("exact?") and environment.allows_tactic("grind")
