"""`lsp-prover prove`, as a process."""

import functools
import json
import os
import re
import resource
import signal
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from lsp_prover.cli.display import Display
from lsp_prover.cli.results import FileReport, Result
from lsp_prover.describe import format_first_line
from prover.session import Suggestion
from prover.text import TextEdit
from tests.commands import BUDGET_OPTIONS, COMMAND, restore_sigint, run_cli, run_prove
from tests.proving import run_lean

EASY = "theorem easy (a b : Nat) : a + b = b + a := by\n  sorry\n"
FALSE = "theorem wrong : 1 = 2 := sorry\n"
PROVER = """
from pathlib import Path
from prover import BaseProver

class Mine(BaseProver):
    def next_tactic(self, state, goal_id):
        {body}

    def generate_whole_proof(self, theorem):
        return ""
"""


@pytest.fixture
def prove(tmp_path):
    return functools.partial(run_prove, tmp_path)


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "My [file].lean"
    path.write_text(EASY)
    return path


def test_the_example(prove):
    assert prove(Path(__file__).parent.parent / "examples" / "Exercises.lean").returncode == 0


@pytest.mark.parametrize("text", [EASY, EASY.rstrip(), "\ufeff" + EASY.replace("\n", "\r\n"), "-- \u2028é🙂\n" + EASY])
def test_the_diff_is_what_write_does(prove, file, tmp_path, text):
    file.write_bytes(text.encode())
    shown = prove(file.name)
    assert shown.returncode == 0 and f"{file.name}:" in shown.stderr
    assert file.read_bytes() == text.encode()
    subprocess.run(["patch", "-p0", "--binary"], input=shown.stdout, cwd=tmp_path, check=True)
    patched = file.read_bytes()
    file.write_bytes(text.encode())
    assert prove(file, "--write").returncode == 0
    assert file.read_bytes() == patched
    head, tail = text.encode().split(b"sorry")
    assert patched.startswith(head) and patched.endswith(tail)
    assert run_lean(patched.decode("utf-8-sig")) == ""


def test_write_keeps_the_mode_and_the_link(prove, file, tmp_path):
    file.chmod(0o640)
    (tmp_path / "Link.lean").symlink_to(file)
    assert prove("Link.lean", "--write").returncode == 0
    assert (tmp_path / "Link.lean").is_symlink() and file.stat().st_mode & 0o777 == 0o640
    assert "sorry" not in file.read_text()
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.skipif(os.geteuid() != 0, reason="Only root can write another user's file")
def test_write_keeps_the_owner(prove, file):
    os.chown(file, 1234, 5678)
    assert prove(file, "--write").returncode == 0
    assert (file.stat().st_uid, file.stat().st_gid) == (1234, 5678) and "sorry" not in file.read_text()


def test_write_keeps_a_hard_link(prove, file, tmp_path):
    (link := tmp_path / "Link.lean").hardlink_to(file)
    assert prove(file, "--write").returncode == 0
    assert link.samefile(file) and run_lean(link.read_text()) == ""


def test_an_exception_on_one_hole_keeps_the_other_proofs(prove, file, tmp_path):
    (tmp_path / "mine.py").write_text(PROVER.format(body="return {'a + b = b + a': 'omega'}[state.goals[0].target]"))
    file.write_text("theorem first : 1 < 2 := sorry\n" + EASY)
    result = prove(file, "--write", "--prover", "mine.py:Mine", "--no-store")
    assert result.returncode == 2 and "KeyError" in result.stderr
    assert file.read_text() == "theorem first : 1 < 2 := sorry\n" + EASY.replace("sorry", "omega")


def test_control_characters_reach_no_output(prove, tmp_path):
    name = "a\n::error::forged\x1b[2J.lean"
    text = "def «f\x1b\x07» (n : Nat) := n\n"
    text += "theorem t («\n::error::h\x1b» : Nat) : «f\x1b\x07» «\n::error::h\x1b» = 1 := sorry\n"
    (tmp_path / name).write_text(text + "example : «f\x1b\x07» 1 < 2 + 1 := sorry\n")
    (tmp_path / f"b{name}").write_bytes(b"\xff")
    result = prove(".", "--github", "--explain", "graphs")
    for output in (result.stderr, result.stdout.decode()):
        assert not re.search("[\x00-\x09\x0b-\x1f]", output) and not re.search(r"(?m)^\s*::error::", output)
    assert "Counterexample" in result.stderr and all(map(ElementTree.parse, (tmp_path / "graphs").iterdir()))
    subprocess.run(["patch", "-p0", "--binary"], input=prove(name).stdout, cwd=tmp_path, check=True)
    assert (tmp_path / name).read_text().count("sorry") == 1


@pytest.mark.parametrize("output", ["My [file].lean", "New.lean", "notes.txt"])
def test_trace_replaces_only_a_file_of_traces(file, tmp_path, output):
    file.write_text(text := EASY.replace("sorry", "omega"))
    (tmp_path / "notes.txt").write_text("notes")
    assert_rejected(run_cli(tmp_path, "trace", file, "-o", output), "not a file of traces")
    assert file.read_text() == text and (tmp_path / "notes.txt").read_text() == "notes"


def test_write_rejects_a_file_that_changed(prove, file, tmp_path):
    (tmp_path / "mine.py").write_text(PROVER.format(body=f"Path({str(file)!r}).write_text('-- mine'); return 'omega'"))
    result = prove(file, "--write", "--prover", "mine.py:Mine")
    assert result.returncode == 2 and "changed" in result.stderr
    assert file.read_text() == "-- mine"


def test_a_disk_that_fills_up_leaves_the_file_whole(prove, file, tmp_path):
    file.write_text(text := EASY + "-- a comment\n" * 1000)
    limit_file_size = functools.partial(resource.setrlimit, resource.RLIMIT_FSIZE, (4096, 4096))
    result = prove(file, "--write", is_forked=False, preexec_fn=limit_file_size)
    assert result.returncode == 2 and "is unchanged" in result.stderr
    assert file.read_text() == text and list(tmp_path.iterdir()) == [file]


def test_a_sorry_that_does_not_parse_is_a_hole_left(prove, file):
    corrupted = ["example : 1 = 1 := by\n  exact )\n  sorry\n", EASY, "theore t : True := sorry\n"]
    file.write_text("".join(corrupted) + "def quoted : Lean.MacroM Lean.Term := `(sorry)\ndef d := 1 ) admit")
    result = prove(file)
    assert result.returncode == 1 and "Proved 1 of 4" in result.stderr


def test_a_command_that_kills_lean_is_named_and_the_holes_above_it_are_proved(prove, file):
    file.write_text(f"import Lean\n{EASY}run_cmd (IO.Process.exit 3 : IO Unit)\n{FALSE}")
    result = prove(file)
    assert result.returncode == 2 and "ends on line 4" in result.stderr and "Proved 1 of 2" in result.stderr


def test_a_hole_left_is_status_1(prove, file):
    file.write_text(EASY + FALSE)
    result = prove(file, "--write")
    assert result.returncode == 1 and "Proved 1 of 2" in result.stderr
    assert file.read_text().endswith(FALSE) and file.read_text().count("sorry") == 1


@pytest.mark.parametrize("text", ["def data : Nat := sorry\n", FALSE.replace("\n", " -- lsp-prover: skip\n"), ""])
def test_an_intentional_sorry_is_status_0(prove, file, text):
    file.write_text(text)
    result = prove(file)
    assert (result.returncode, result.stdout) == (0, b"")


def test_what_a_prover_prints_stays_out_of_the_diff(prove, file, tmp_path):
    (tmp_path / "mine.py").write_text(PROVER.format(body="print('thinking'); return 'exact Nat.add_comm a b'"))
    result = prove(file, "--prover", "mine:Mine", is_forked=False, PYTHONPATH=str(tmp_path))
    assert result.stdout.startswith(b"---") and b"+  exact Nat.add_comm a b" in result.stdout
    assert "thinking" in result.stderr


def test_explain(prove, file, tmp_path):
    file.write_text("def d : Nat → Nat | 0 => 0 | n + 1 => d n + 2\nexample (n : Nat) : d n < 2 * n + 1 := sorry\n")
    result = prove(file, "--explain", "graphs")
    assert " heartbeats  terminal_tactics" in result.stderr
    (graph_text,) = (tmp_path / "graphs").iterdir()
    green = [text.text for text in ElementTree.parse(graph_text).findall("{*}text") if text.get("fill") != "#444"]
    assert green[0].startswith("the hole") and any("induction" in text for text in green)


def test_explain_distinguishes_files_of_one_name(prove, tmp_path):
    for directory in ("A", "B"):
        (tmp_path / directory).mkdir()
        (tmp_path / directory / "Basic.lean").write_text(EASY)
    prove("A", tmp_path / "B", "--explain", "graphs")
    assert {graph_text.name for graph_text in (tmp_path / "graphs").iterdir()} == {"A.Basic-2-3.svg", "B.Basic-2-3.svg"}


def assert_rejected(result, *words):
    assert result.returncode == 2 and result.stderr.count("error:") >= 1 and not result.stdout
    assert all(word in result.stderr for word in words), result.stderr


def test_bad_files_and_options(prove, file, tmp_path):
    assert_rejected(prove("Missing.lean"), "Missing.lean", "No such file")
    assert_rejected(prove(file, "--timeout", 0), "timeout")
    assert_rejected(prove(file, PATH="", ELAN_HOME=str(tmp_path)), "Lean was not found", "elan")
    file.write_bytes(f"-- a comment\n{EASY}".replace("\n", "\r").encode())
    assert_rejected(prove(file), "with CR", "LF or CRLF")
    file.write_bytes(EASY.encode("utf-16"))
    assert_rejected(prove(file), "UTF-8")
    file.write_text("-- " + "x" * 5_000_000 + "\n" + EASY)
    assert_rejected(prove(file), "limit")


def test_bad_provers(prove, file, tmp_path):
    for name in ("nowhere:Mine", "Mine", "missing.py:Mine", "pathlib:Path"):
        assert_rejected(prove(file, "--prover", name), name, "module:Class")
    (tmp_path / "mine.py").write_text(PROVER.format(body="raise KeyError('oops')"))
    assert_rejected(prove(file, "--prover", "mine.py:Mine", "--write"), "Mine raised KeyError", "oops")
    assert file.read_text() == EASY


def test_a_lake_project(prove, tmp_path):
    lakefile = 'name = "demo"\ndefaultTargets = ["Base"]\n[leanOptions]\nautoImplicit = false\n'
    (tmp_path / "lakefile.toml").write_text(lakefile + '[[lean_lib]]\nname = "Base"\n[[lean_lib]]\nname = "Use"\n')
    (tmp_path / "Base.lean").write_text("def base := 3\n")
    (tmp_path / "Use.lean").write_text("import Base\nexample : base = 3 := sorry\n")
    assert_rejected(prove("Use.lean"), "imports", "lake build")
    subprocess.run(["lake", "build"], cwd=tmp_path, check=True, timeout=300)
    assert prove("Use.lean").returncode == 0
    (tmp_path / "Base.lean").write_text("def base := 4\n")
    assert_rejected(prove("Use.lean", "--write"), "out of date", "lake build")
    assert_rejected(prove("Use.lean", "--write", "--repair"), "out of date", "lake build")
    assert "sorry" in (tmp_path / "Use.lean").read_text()
    (tmp_path / "Base.lean").write_text("def base := 3\n")
    # With the project's options, this statement has an error and so no goal.
    (tmp_path / "Use.lean").write_text("import Base\nexample : n + 0 = n := sorry\n")
    assert prove("Use.lean", "--timeout", 1).stdout == b""
    (tmp_path / "lakefile.toml").write_text("name = ")
    assert_rejected(prove("Use.lean"), "lakefile")


def test_missing_dependencies_are_not_downloaded(prove, file, tmp_path):
    (tmp_path / "lakefile.toml").write_text(f'name = "demo"\n[[require]]\nname = "other"\ngit = "{tmp_path}/other"\n')
    assert_rejected(prove(file), "dependencies", "lake build")
    assert not (tmp_path / ".lake").exists()


def test_a_counterexample_is_printed_and_partial_takes_a_partial_proof(tmp_path):
    file = tmp_path / "A.lean"
    cases = "opaque p : Prop\nexample (b : Bool) : if b then p else True := by\n  sorry\n"
    file.write_text("example (n : Nat) : 0 < n := sorry\n" + cases)
    result = run_prove(tmp_path, "A.lean", *BUDGET_OPTIONS)
    assert "A.lean:1:30: false: Counterexample: n = 0" in result.stderr
    assert "with --partial, 1 of 2 cases proved" in result.stderr and (result.returncode, result.stdout) == (1, b"")
    result = run_prove(tmp_path, "A.lean", *BUDGET_OPTIONS, "--partial", "--write")
    assert "A.lean:4:3: reduced: 1 of 2 cases proved" in result.stderr and result.returncode == 1
    assert not file.read_text().endswith(cases) and file.read_text().count("sorry") == 2


def test_repair_fixes_broken_proofs_and_then_fills_holes(tmp_path):
    file = tmp_path / "A.lean"
    broken = "theorem le (a b : Nat) (h : a < b) : a ≤ b := by\r\n  exact Nat.le_from_lt h -- é\r\n"
    file.write_bytes(f"\ufeff{broken}example (a b : Nat) (h : a < b) : a ≤ b := sorry".encode())
    result = run_prove(tmp_path, "A.lean", "--repair", "--write")
    assert "A.lean:2:9: repaired: " in result.stderr and "Repaired 1 of 1 declarations." in result.stderr
    text = file.read_bytes().decode()
    assert text.startswith("\ufeff" + broken.replace("from", "of")) and "sorry" not in text and result.returncode == 0
    file.write_text("theorem wrong : 1 = 2 := by omega\n")
    result = run_prove(tmp_path, "A.lean", "--repair", "--timeout", "1")
    assert "broken: " in result.stderr and (result.returncode, result.stdout) == (1, b"")


def test_a_huge_file_is_rejected_without_being_read(prove, file):
    os.truncate(file, 2**36)
    result = prove(file)
    assert result.returncode == 2 and "over the limit" in result.stderr


HARD = "opaque f : Nat → Nat\nexample (l : List Nat) : l.map f = l := sorry\n"


def test_json_has_a_hole_while_those_above_and_below_are_still_searched(file):
    file.write_text(HARD + "example : 1 < 2 := sorry\nexample (l : List Nat) : l.map f = l.reverse := sorry\n")
    command = [*COMMAND, "prove", file, "--json", "--no-store", "--timeout", "600"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, preexec_fn=restore_sigint) as process:
        record = json.loads(process.stdout.readline())
        process.send_signal(signal.SIGINT)
        assert (record["status"], process.stdout.read(), process.wait()) == ("proved", b"", 130)


def test_a_line_selects_holes_in_the_text_of_standard_input(prove, file):
    text = HARD + "example (a : Nat) : a ≤ a ∧ a < a + 1 := by\n  constructor\n  · sorry\n  · sorry\n" + FALSE
    for line, expected_lines in [(3, [5, 6]), (6, [6])]:
        command = [*COMMAND, "prove", f"{file}:{line}", "--stdin", "--json", "--no-store", "--timeout", "600"]
        result = subprocess.run(command, input=text.encode(), capture_output=True)
        records = map(json.loads, result.stdout.splitlines())
        assert result.returncode == 0 and [record["line"] for record in records] == expected_lines
    assert_rejected(prove(f"{file.name}:3"), "no `sorry` on line 3", "Try line 2")
    assert_rejected(prove(f"{file.name}:1", f"{file.name}:2"), "two lines")
    assert prove(file, "--stdin", "--write").returncode == prove(file, "--deadline", 0).returncode == 2


def test_a_deadline_ends_the_run_and_is_stated(prove, file):
    file.write_text(HARD)
    for deadline in (0.001, 2):
        result = prove(file, "--json", "--no-store", "--timeout", 600, "--deadline", deadline)
        # A slow machine may not have read the file in time.
        records = [json.loads(line) for line in result.stdout.splitlines()]
        assert result.returncode == 1 and (records[0]["status"] == "timeout" or records[0]["timed_out"])


def test_repairs_shortenings_and_proofs_are_written_together(prove, file):
    broken = "example (a b : Nat) : a * b = b * a := Nat.commute_mul a b\n"
    long = "example (a : Nat) : a < a + 2 := by\n  have h : a < a + 1 := by omega\n  omega\n"
    branches = "opaque p : Nat → Prop\nexample (h : p 0) (g : ∀ n, p n → p (n + 1)) (n : Nat) : p n := sorry\n"
    file.write_text(broken + long + branches)
    result = prove(file, "--repair", "--shorten", "--write", "--no-store")
    assert result.returncode == 0 and "Shortened 1 " in result.stderr and "replaced `Nat.commute_mul`" in result.stderr
    assert run_lean(file.read_text()) == "" and "have" not in file.read_text()


def test_a_proof_of_several_lines_is_shown_with_its_structure(capsys):
    suggestion = Suggestion(("induction n with", "| zero => rfl", "| succ n ih => omega"), TextEdit(0, 0, ""))
    result = Result(1, 1, None, "proved", format_first_line(suggestion), suggestion.text)
    Display().print_report(FileReport(Path("A.lean"), results=[result]))
    assert capsys.readouterr().err.splitlines() == [
        "A.lean:1:1: proved: induction n with … (3 lines)",
        *(f"  > {line}" for line in suggestion.script),
    ]
