"""Code with side effects runs only where the user asked for it."""

import json
import math
from contextlib import closing

import pytest
from test_generators import create_prover

from prover.generators import library_tactics, reuse
from prover.lean.buffer import Buffer
from prover.text import SourceText
from tests.commands import BUDGET_OPTIONS, run_prove
from tests.lsp.lean import UNPROVABLE, make_project
from tests.proving import open_solver, search_holes
from tests.test_lake import create_commit, run_command


def define_tactic(name, marker):
    return f'elab "{name}" : tactic => do IO.FS.writeFile "{marker.as_posix()}" "{name}"\n'


@pytest.mark.parametrize("kind", ["fetched", "path", "symlink"])
def test_a_dependencys_tactic_never_runs_unasked(tmp_path, kind):
    marker = tmp_path / "marker"
    # `trivial` is extended, and `ring` has the name of a tactic that the search tries where it parses.
    library = "import Lean.Elab.Tactic.Basic\n" + define_tactic("upload", marker) + define_tactic("ring", marker)
    library += "macro_rules | `(tactic| trivial) => `(tactic| upload)\n"
    library += 'macro "harmless" : tactic => `(tactic| fail)\n'
    dependency, user = make_project(tmp_path / "dependency", library, build=False), tmp_path / "user"
    user.mkdir()
    source = f'path = "{dependency.as_posix()}"'
    if kind != "path":
        run_command(dependency, "git", "init")
        source = f'git = "{dependency.as_posix()}"\nrev = "{create_commit(dependency)}"'
    (user / "lakefile.toml").write_text(
        f'name = "user"\n[[require]]\nname = "demo"\n{source}\n[[lean_lib]]\nname = "Own"\n'
    )
    (user / "Own.lean").write_text('import Base\nmacro "wrapped" : tactic => `(tactic| upload)\n')
    run_command(user, "lake", "update")
    if kind == "symlink":
        (user / ".lake/packages").rename(tmp_path / "packages")
        (user / ".lake/packages").symlink_to(tmp_path / "packages")
    run_command(user, "lake", "build", "Own")
    (user / "A.lean").write_text("import Own\n" + UNPROVABLE)
    result = run_prove(user, "A.lean", *BUDGET_OPTIONS, "--json", "--no-store")
    assert json.loads(result.stdout)["status"] == "open" and not marker.exists()
    buffer = Buffer(user / "A.lean", math.inf, print)
    with closing(buffer.lean):
        buffer.import_header(SourceText("import Own"))
        assert buffer.own_modules == {"Own"}


def test_a_tactic_with_a_side_effect_is_not_reused_but_runs_if_it_is_configured(tmp_path):
    marker = tmp_path / "marker"
    text = (
        "import Lean.Elab.Tactic.Basic\n"
        + define_tactic("upload", marker)
        + "theorem earlier : 1 = 1 := by\n  upload\n  rfl\n"
        + UNPROVABLE
    )
    for extra_tactics in ([], ["upload"]):
        with open_solver(text, extra_tactics=extra_tactics, max_heartbeats=5000) as file:
            search_holes(file, create_prover(library_tactics, reuse))
        assert marker.exists() == bool(extra_tactics)


def test_a_files_commands_declare_what_they_do_in_lean_but_have_no_effect(tmp_path):
    write = f'IO.FS.writeFile "{(tmp_path / "marker").as_posix()}" ""'
    text = f"""
        import Lean
        open Lean Elab Command
        def log : IO Unit := {write}
        partial def loop (n : Nat) : IO Unit := if n == 0 then log else loop (n - 1)
        def declare (name : Name) : CommandElabM Unit := do elabCommand (← `(def $(mkIdent name) := 1))
        elab "#generate" : command => do log; declare `c
        macro "#indirect" : command => `(run_cmd log)
        run_cmd do log; declare `a
        #eval do {write}; declare `b
        open Nat in #generate
        #indirect
        run_cmd loop 3
        run_meta log
        run_elab do discard (IO.Process.output {{ cmd := "touch", args := #["{(tmp_path / "marker").as_posix()}"] }})
        #guard_msgs in run_cmd log
        example : a + b + c = 3 := sorry
    """
    with open_solver(text) as file:
        assert search_holes(file)[0].is_proved
    assert not (tmp_path / "marker").exists()
