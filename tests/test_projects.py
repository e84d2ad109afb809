"""`lsp-prover prove` on many files, and `lsp-prover doctor`."""

import json
import os
import signal
import subprocess
from pathlib import Path

import psutil
import pytest

from lsp_prover.cli.checkpoint import RunCheckpoint
from lsp_prover.cli.formats import format_annotations
from lsp_prover.cli.results import FileReport, Result
from lsp_prover.cli.selection import select_files
from lsp_prover.settings import Settings
from prover.lean.project import get_modification_times
from prover.session.proof_store import ProofStore
from prover.text import TextEdit, apply_edits
from tests.commands import BUDGET_OPTIONS, COMMAND, restore_sigint, run_cli, run_prove
from tests.lsp.client import PROVERS
from tests.lsp.lean import EASY, UNPROVABLE, assert_accepted, make_project
from tests.lsp.waiting import assert_terminated, wait_until


def parse_records(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def write_files(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(text.encode())


def test_a_whole_project_from_one_of_its_directories(tmp_path):
    make_project(tmp_path, "def base := 3\n")
    uses = "import Base\r\nexample : base = 3 := /- é -/ sorry\r\n"
    others = {".lake/Theirs.lean": EASY, "Old/Left.lean": EASY, "lsp-prover.toml": 'exclude = ["Old"]'}
    write_files(
        tmp_path, {"A/Uses.lean": uses, "B.lean": EASY + UNPROVABLE, "C.lean": "import Missing\n" + EASY, **others}
    )
    result = run_prove(tmp_path / "A", "--json", "--write", *BUDGET_OPTIONS, "--workers", 2, "--no-store")
    found = parse_records(result)
    assert [(r["file"], r.get("line"), r["status"]) for r in found] == [
        ("../A/Uses.lean", 2, "proved"),
        ("../B.lean", 2, "proved"),
        ("../B.lean", 5, "open"),
        ("../C.lean", None, "error"),
    ]
    assert result.returncode == 2 and "2 with holes, 1 with an error" in result.stderr
    assert "Proved 2 of 3 holes." in result.stderr
    written = (tmp_path / "A/Uses.lean").read_bytes().decode()
    assert written == apply_edits(uses, [TextEdit(**found[0]["edit"])])
    assert_accepted(written, tmp_path)
    assert all((tmp_path / name).read_text() == text for name, text in others.items())


@pytest.mark.parametrize("termination", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_resumes(tmp_path, termination):
    write_files(tmp_path, {"A.lean": "example : 1 = 1 := sorry\nexample : 2 = 2 := sorry\n", "B.lean": EASY})
    release_file = tmp_path / "released"
    arguments = ["prove", ".", "--write", "--timeout", "600", "--prover", f"{PROVERS}:BlockingProver"]
    environment = os.environ | {"RELEASE_FILE": str(release_file)}
    pipes = {"cwd": tmp_path, "env": environment, "stderr": subprocess.PIPE, "preexec_fn": restore_sigint}
    with psutil.Popen([*COMMAND, *arguments], **pipes) as first:
        assert any(b"A.lean:2" in line for line in first.stderr)
        children = wait_until(lambda: first.children(recursive=True))
        first.send_signal(termination)
        first.stderr.read()
    assert first.returncode == (130 if termination == signal.SIGINT else -termination)
    assert_terminated(children)
    assert (tmp_path / "B.lean").read_text() == EASY and len(list(tmp_path.iterdir())) == 2
    release_file.touch()
    second = run_cli(tmp_path, *arguments, RELEASE_FILE=str(release_file))
    assert second.returncode == 0 and "1 taken from an interrupted run" in second.stderr
    assert "Proved 3 of 3 holes." in second.stderr
    assert "interrupted" not in run_cli(tmp_path, *arguments).stderr


def test_a_run_does_not_finish_the_first_build_when_it_is_terminated(tmp_path):
    write_files(tmp_path, {"A.lean": EASY})
    environment = os.environ | {"LSP_PROVER_CACHE": str(tmp_path / "cache")}
    with psutil.Popen([*COMMAND, "prove", "."], cwd=tmp_path, env=environment) as run:
        wait_until(lambda: list(tmp_path.glob("cache/servers/*/tmp*/.lake")))
        processes = [run, *run.children(recursive=True)]
        run.terminate()
        assert_terminated(processes)
    assert not list(tmp_path.glob("cache/servers/*/pantograph-repl"))


def test_a_finished_file_is_reused_only_while_all_its_dependencies_are_unchanged(tmp_path, monkeypatch):
    monkeypatch.setenv("LSP_PROVER_CACHE", str(tmp_path))
    path, compiled = tmp_path / "A.lean", tmp_path / "Base.olean"
    results = [Result(2, 3, "easy", "proved", "omega", "omega", (), TextEdit(len(EASY) - 6, len(EASY) - 1, "omega"))]
    RunCheckpoint("options").save_report(
        FileReport(path, EASY, results, modification_times=get_modification_times([compiled])), Settings()
    )
    assert RunCheckpoint("options").load_report(path, EASY, Settings(workers=3)).results == results
    assert RunCheckpoint("others").load_report(path, EASY, Settings()) is None
    assert RunCheckpoint("options").load_report(path, EASY, Settings(timeout=20)) is None
    assert RunCheckpoint("options").load_report(path, "\n" + EASY, Settings()) is None
    compiled.touch()
    assert RunCheckpoint("options").load_report(path, EASY, Settings()) is None


def test_the_shards_cover_each_file_once(tmp_path):
    write_files(tmp_path, {f"{directory}/{name}.lean": "" for directory in "AB" for name in "abcde"})
    shards = [select_files([tmp_path], f"{number}/3") for number in (1, 2, 3)]
    assert sorted(file for shard in shards for file in shard) == select_files([tmp_path])
    assert list(map(len, shards)) == [4, 3, 3]
    assert select_files([tmp_path / "B", tmp_path / "A"], "2/3") == shards[1]
    assert run_prove(tmp_path, ".", "--shard", "11/11").returncode == 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [([], "not in a Lake project"), ([".."], "no .lean file"), (["A.lean", "--shard", "0/2"], "K/N")],
)
def test_a_selection_that_cannot_be_made(tmp_path, arguments, cause):
    (tmp_path / "empty").mkdir()
    result = run_prove(tmp_path / "empty", *arguments)
    assert result.returncode == 2 and cause in result.stderr


def test_annotations_start_at_the_repositorys_root(tmp_path):
    write_files(tmp_path, {"sub/a,b: 5%.lean": EASY + "theorem broken : 1 = := by\n  sorry\n"})
    result = run_prove(tmp_path / "sub", ".", "--github", GITHUB_WORKSPACE=str(tmp_path))
    proved, unreached = result.stdout.decode().splitlines()
    assert proved.startswith("::notice file=sub/a%2Cb%3A 5%25.lean,line=2,col=3,title=Proof found::")
    assert unreached.startswith("::warning file=sub/a%2Cb%3A 5%25.lean,line=4,col=3,") and result.returncode == 1


def test_a_proof_stays_text_in_an_annotation():
    proof = "have : 1 % 2 = 1 := rfl\n::error::no"
    report = FileReport(
        Path("A.lean"), "", [Result(1, 1, None, "proved", "", proof, (), TextEdit(0, 0, proof))], "a\r\nb"
    )
    assert format_annotations(report).decode().splitlines() == [
        "::notice file=A.lean,line=1,col=1,title=Proof found::have : 1 %25 2 = 1 := rfl%0A::error::no",
        "::error file=A.lean,title=lsp-prover::a%0D%0Ab",
    ]


def test_the_doctor(tmp_path):
    def output(*arguments, status, **environment):
        result = run_cli(tmp_path, "doctor", *arguments, **environment)
        assert result.returncode == status, result.stdout
        return result.stdout.decode()

    make_project(tmp_path, build=False)
    write_files(tmp_path, {"Uses.lean": "import Base\n"})
    unbuilt = output(status=0)
    assert "project: warning" in unbuilt and "lake build" in unbuilt and "search: ok" in unbuilt
    broken = output("Uses.lean", "--prover", "nowhere:Mine", status=1)
    assert "project: failed: The imports of Uses.lean" in broken and "prover: failed" in broken
    assert "toolchain: failed" in output(status=1, PATH="", ELAN_HOME=str(tmp_path))
    make_project(tmp_path)
    assert output(status=0).count(": ok: ") == 7


def test_every_proof_of_a_file_with_many_holes_is_kept(tmp_path):
    (tmp_path / "A.lean").write_text("".join(f"theorem t{n} : {n} < 99 := sorry\n" for n in range(20)))
    assert run_prove(tmp_path, "A.lean").returncode == 0
    assert len(ProofStore((tmp_path / "A.lean").resolve(), "")) == 20
