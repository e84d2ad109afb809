"""A proof is unconditional only if it holds for every definition of a `sorry` for data."""

import subprocess

from prover.cancellation import CancellationToken
from prover.solver.suggestion import check_in_place
from tests.commands import BUDGET_OPTIONS, run_prove
from tests.lsp.lean import make_project
from tests.proving import load_file, open_solver, run_lean, search_holes

BOUNDED = "theorem bound (n : Nat) : n < 3 := sorry\ndef f (n : Nat) : Fin 3 := ⟨n, bound n⟩"
#: Declarations with a stub, a statement, a script, and the unproved dependencies of that script.
CASES = [
    ("def f (a b : Nat) : Nat := sorry", "f 1 2 = f 2 1", "rfl", ("f",)),
    ("def f (a b : Nat) : Nat := by admit", "f 1 2 ≤ f 1 2 + 1", "omega", ()),
    ("def f : Nat := sorry", "f ≤ f + 1", "omega", ()),
    ("def P (n : Nat) : Prop := sorry", "P 0 → P 1", "exact id", ("P",)),
    ("def f (n : Nat) : Nat := sorry\ndef g (n : Nat) := f n + 1", "g 0 = g 1", "rfl", ("f",)),
    ("def f (n : Nat) : Nat := sorry\ndef g (n : Nat) := f n + 1", "0 < g 0", "simp [g]", ()),
    ("def f : Nat → Nat | 0 => 1 | n + 1 => sorry", "f 0 = 1", "rfl", ()),
    ("def f : Nat → Nat | 0 => 1 | n + 1 => sorry", "f 1 = f 2", "rfl", ("f",)),
    ("def f : Nat → Nat | 0 => 1 | n + 1 => f n + sorry", "f 2 = f 1 + (f 2 - f 1)", "simp only [f]; omega", None),
    ("def f (n : Nat) : Nat × Nat := (n, sorry)", "(f 3).1 = 3", "rfl", ()),
    ("def f (n : Nat) : {k : Nat // 0 < k} := ⟨sorry, sorry⟩", "(f 1).1 = (f 2).1", "rfl", ("f",)),
    ("def f (n : Nat) : {k : Nat // 0 < k} := sorry", "0 < (f 1).1", "exact (f 1).2", ()),
    ("def f (n : Nat) : Nat := unknown n", "f 1 = f 2", "rfl", ("f",)),
    ("def T (n : Nat) : Type := sorry\nstructure S where\n  x : T 0", "∀ s : S, s.x = s.x", "intro ⟨x⟩; rfl", ()),
    (
        "def Q (n : Nat) : Prop := sorry\ninductive P : Prop | mk : Q 0 → ¬Q 1 → P",
        "¬P",
        "exact fun h => h.2 h.1",
        ("Q",),
    ),
    (
        "def f (n : Nat) : Nat := sorry\ntheorem lemma : f 1 = f 2 := by rfl",
        "f 2 = f 1",
        "exact lemma.symm",
        ("lemma",),
    ),
    (BOUNDED, "(f 5).val < 3", "exact bound 5", ("bound",)),
    (BOUNDED, "f 5 = f (2 + 3)", "rfl", ()),
    ("def f (n : Nat) : Nat := sorry\ntheorem lemma : f 1 ≤ f 1 := by omega", "f 1 ≤ f 1", "exact lemma", ()),
    (
        "structure S where\n  n : Nat\ninstance i : Add S := ⟨fun a b => sorry⟩",
        "∀ a b : S, a + b = b + a",
        "intros; rfl",
        ("i",),
    ),
]


def test_a_proof_that_assumes_a_stub_to_be_constant_is_conditional():
    text = "".join(
        f"namespace N{index}\n{declarations}\ntheorem goal : {statement} := by sorry\nend N{index}\n"
        for index, (declarations, statement, *_) in enumerate(CASES)
    )
    with open_solver(text) as file:
        load_file(file)
        holes = [job.hole for job in file.jobs if (job.hole.declaration or "").endswith("goal")]
        for index, (hole, (*_, script, expected)) in enumerate(zip(holes, CASES, strict=True)):
            suggestion = check_in_place(file.buffer, hole, (script,), CancellationToken())
            actual = None if isinstance(suggestion, str) else suggestion.unproved_dependencies
            assert actual == (expected and tuple(f"N{index}.{name}" for name in expected)), CASES[index]


def test_a_stub_in_the_same_declaration():
    text = """
        example : ∃ f : Nat → Nat, f 1 = f 2 := ⟨fun n => sorry, by sorry⟩
        example : ∃ n : Nat, n ≤ n + 1 := ⟨sorry, by sorry⟩
    """
    with open_solver(text) as file:
        load_file(file)
        holes = [job.hole for job in file.jobs if job.hole.kind == "tactic"]
        suggestions = [
            check_in_place(file.buffer, hole, (script,), CancellationToken())
            for hole, script in zip(holes, ["rfl", "omega"], strict=True)
        ]
    assert [suggestion.unproved_dependencies for suggestion in suggestions] == [("sorry for data",), ()]


def test_the_search_finds_the_proof_that_holds_for_an_opaque_constant():
    statements = "example (h : ∀ a b, f a b = f b a) : f 1 2 = f 2 1 := sorry\nexample : f 1 2 < f 1 2 + 1 := sorry\n"
    with open_solver("def f (a b : Nat) : Nat := sorry\n" + statements) as file:
        proofs = [job.suggestions[0] for job in search_holes(file)[1:]]
    for proof in proofs:
        assert not proof.unproved_dependencies
        statements = statements.replace("sorry", f"by {proof.text}", 1)
    assert "error" not in run_lean("opaque f (a b : Nat) : Nat\n" + statements)


def test_an_imported_stub(tmp_path):
    make_project(tmp_path, "def f (a b : Nat) : Nat := sorry\n")
    (tmp_path / "A.lean").write_text(
        "import Base\nexample : f 1 2 = f 2 1 := sorry\nexample : f 1 2 ≤ f 1 2 := sorry\n"
    )
    result = run_prove(tmp_path, "A.lean", "--write", *BUDGET_OPTIONS, "--no-store")
    assert result.returncode == 1 and "uses f" in result.stderr and "Proved 1 of 2" in result.stderr
    (tmp_path / "Base.lean").write_text("opaque f (a b : Nat) : Nat\n")
    subprocess.run("lake build && lake env lean A.lean", shell=True, cwd=tmp_path, check=True, timeout=300)
