"""Shared source texts and Lake projects, and an assertion that Lean accepts a text."""

import os
import subprocess
from pathlib import Path

from tests.reference_lean import run_lean

EASY = "theorem easy (a b : Nat) (h : a < b) : a ≤ b := by\n  sorry\n"
SWAP = "theorem swap (p q : Prop) (h : p ∧ q) : q ∧ p := by\n  sorry\n"
#: No terminal tactic finds the witnesses, so the three-line proof of `TwoMethods` cannot be minimized.
ROOTS = "theorem roots : (∃ n, n * n = 1522756) ∧ ∃ n, n * n = 603729 := by\n  sorry\n"
#: It has neither a proof nor a counterexample.
UNPROVABLE = "opaque secret : Nat\ntheorem unknown : secret = 1 := by\n  sorry\n"
#: A file prefix whose elaboration spawns a child process of Lean.
SPAWNING = """import Lean
def spawned : Nat := by
  run_tac discard (IO.Process.spawn { cmd := "sleep", args := #["600"] })
  exact 0
"""
#: The hole's column differs in all three of LSP's encodings, and so does its line if Python splits the lines.
WIDE = "-- \f \u2028\ntheorem wide (𝓝 é : Nat) (h : 𝓝 < é) : 𝓝 ≤ é := /- 🙂🙂 -/ by sorry -- 🙂\n"


def assert_accepted(text: str, project: Path | None = None) -> None:
    """Asserts that `text` compiles with no error and no `sorry`."""
    output = run_lean(text, project)
    assert "error" not in output and "sorry" not in output, f"{text}\n{output}"


def make_project(directory: Path, library: str = "", *, build: bool = True) -> Path:
    """A Lake project whose module `Base` is `library`."""
    directory.mkdir(parents=True, exist_ok=True)
    (directory / "lakefile.toml").write_text('name = "demo"\ndefaultTargets = ["Base"]\n[[lean_lib]]\nname = "Base"\n')
    (directory / "Base.lean").write_text(library, encoding="utf-8")
    if build:
        subprocess.run(["lake", "build"], cwd=directory, check=True, capture_output=True)
    return directory


def get_path_without(program: str, path: str | None = None) -> str:
    directories = (path or os.environ["PATH"]).split(os.pathsep)
    return os.pathsep.join(directory for directory in directories if not (Path(directory) / program).exists())
