"""The proof index, and proofs by analogy with the theorems in it."""

import random
import subprocess
from collections import Counter

import numpy as np
import pytest

from prover import BestFirstProver, Server
from prover.cancellation import CancellationToken
from prover.generators import reuse
from prover.premises.analogy import Analogy
from prover.premises.imports import Imports
from prover.premises.index import InvertedIndex, select_best
from prover.premises.names import NameSubstitution
from prover.premises.prefetch import IndexPrefetch
from prover.premises.proof_examples import ProofExample
from prover.premises.shard import Shard
from prover.solver.file import FileSolver
from prover.solver.options import SolverOptions
from tests.proving import open_last_goal, search_holes

LIBRARY = """\
namespace Left
opaque Small : Nat → Prop
opaque Large : Nat → Prop
opaque Even : Nat → Prop
structure Laws : Prop where
  small_succ : ∀ {n}, Small n → Even (n + 1)
  large_succ : ∀ {n}, Large n → Even (n + 2)
  small_of_even : ∀ {n}, Even (n + 1) → Small (2 * n)
  large_of_even : ∀ {n}, Even (n + 2) → Large (2 * n)
theorem small_succ (laws : Laws) {n} (h : Small n) : Even (n + 1) := laws.small_succ h
theorem large_succ (laws : Laws) {n} (h : Large n) : Even (n + 2) := laws.large_succ h
/-- 𝔸 is outside the basic plane. -/
theorem small_double (laws : Laws) {n : Nat} (hn : Small n) : Small (2 * n) :=
  laws.small_of_even
    (small_succ laws hn)
end Left
"""
USE = """\
import Library
theorem large_double (all : Left.Laws) {m : Nat} (hm : Left.Large m) : Left.Large (2 * m) := by sorry
"""


@pytest.mark.parametrize(
    ("old", "new", "cited", "expected"),
    [
        ("mul_left_cancel", "add_left_cancel", "mul_comm", "add_comm"),
        ("le_sup_left", "le_sup_right", "inf_le_right", "inf_le_left"),
        ("List.length_take", "Array.size_take", "List.length_drop", "Array.size_drop"),
        ("sup_mono", "inf_mono", "le_iSup", "le_iInf"),
        ("map_nil", "map_nil'", "List.simplify", "List.simplify"),
    ],
)
def test_a_name_is_translated_word_by_word(old, new, cited, expected):
    assert next(NameSubstitution(old, new).iterate_variants(cited)) == expected


def test_a_translation_keeps_a_lemma_whose_analogue_does_not_exist():
    text = " (a b : G) (h : a ≤ b) : a * b = b := by\n  rw [mul_comm, mul_magic h.le] -- why\n  exact foo a"
    example = ProofExample.parse_text("A.mul_law", text, ["mul_comm", "A.mul_magic", "LE.le"])
    known = {"mul_comm", "add_comm", "A.mul_magic"}
    statement = "(x y : G) (hxy : x ≤ y) : x + y = y"
    analogy = Analogy(example, "add_law", statement, lambda names: {name: name for name in names if name in known})
    assert example.tactics == ["rw [mul_comm, mul_magic h.le]", "exact foo a"]
    translated = analogy.adapt_text(example.tactics[0], ["x", "y", "hxy"], is_translated=True)
    assert translated == "rw [add_comm, A.mul_magic hxy.le]"
    assert analogy.adapt_text(example.tactics[1], ["y"], is_translated=False) == "exact foo _"


@pytest.mark.parametrize("seed", range(20))
def test_the_inverted_index_agrees_with_a_scan(seed):
    generator = random.Random(seed)
    row_count, part_count = generator.randrange(12), generator.randint(1, 3)
    cells = [generator.sample(range(9), generator.randrange(5)) for _ in range(row_count * part_count)]
    keys = [key for cell in cells for key in cell]
    index = InvertedIndex(np.array(list(map(len, cells)), np.uint32), np.array(keys, np.uint32), part_count, None)
    query = {key: generator.random() for key in generator.sample(range(11), 5)}
    rarity = {key: np.log1p((row_count + 100) / (count + 1)) for key, count in Counter(keys).items()}
    expected = [sum(query.get(key, 0) * rarity[key] for key in cell) for cell in cells]
    scores = index.match_keys(query)[0].T.ravel()
    assert scores.tolist() == pytest.approx(expected, rel=1e-4)
    assert scores[select_best(scores, 4)].tolist() == sorted(filter(None, scores.tolist()), reverse=True)[:4]
    rows = generator.sample(range(row_count), row_count // 2)
    expected_keys = [sorted(key for cell in cells[row * part_count :][:part_count] for key in cell) for row in rows]
    assert [row_keys.tolist() for row_keys in index.get_keys(rows)] == expected_keys


def test_a_lemma_that_applies_only_after_another_is_its_successor():
    text = """
        opaque Source : Nat → Prop
        opaque Middle : Nat → Prop
        opaque Target : Nat → Prop
        opaque Other : Nat → Prop
        theorem first : Source n → Middle n := sorry
        theorem second : Middle n → Target n := sorry
        theorem unrelated : Other n → Target n := sorry
        example (h : Source n) : Target n := by sorry
    """
    with open_last_goal(text) as context:
        facts, ranking = context.facts, context.search.get_ranking(CancellationToken())
        (successors,) = ranking.rank_successors(facts, np.array([ranking.get_file_names().index("first")]), 10)
    names = [premise.name for premise in successors]
    assert names[0] == "second" and "unrelated" not in names


def test_the_index_has_the_proofs_of_the_toolchain():
    with Server() as server:
        imports = Imports.load(server.connection)
    example = imports.get_example(imports.index.names.index("Nat.lt_irrefl"))
    assert "n" in example.statement and "Nat.not_succ_le_self" in example.cited
    assert example.proof.startswith(":=") and "not_succ_le_self" in example.proof


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_dependencys_term_proof_is_translated(tmp_path, line_end):
    (library := tmp_path / "a library" / "source").mkdir(parents=True)
    (library.parent / "lakefile.toml").write_text('name = "library"\nsrcDir = "source"\n[[lean_lib]]\nname = "Library"')
    (library / "Library.lean").write_text(LIBRARY, newline=line_end)
    (tmp_path / "lakefile.toml").write_text('name = "use"\n[[require]]\nname = "library"\npath = "a library"\n')
    subprocess.run(["lake", "build", "Library"], cwd=tmp_path, check=True, timeout=300)
    prover = BestFirstProver()
    prover.generators = [reuse.generate_actions]
    solver = FileSolver(tmp_path / "Use.lean", USE, SolverOptions(600, max_heartbeats=5000), {})
    try:
        search_holes(solver, prover)
        ((_, suggestion),) = solver.select_fills(CancellationToken())
    finally:
        solver.close()
    assert all(name in "\n".join(suggestion.script) for name in ("large_of_even", "Left.large_succ"))


def test_a_prefetched_index_is_used_only_for_the_same_modules(tmp_path, monkeypatch):
    with Server() as server:
        lean, key = server.connection, str(tmp_path)
        first, second, third = IndexPrefetch(), IndexPrefetch(), IndexPrefetch()
        assert first.read_index(key) == ()
        expected = first.load_imports(lean)
        guessed_modules = second.read_index(key)
        assert guessed_modules == expected.modules and second.load_imports(lean).modules is guessed_modules
        third.read_index(key)
        modules = lean.get_modules()[:5]
        monkeypatch.setattr(lean, "get_modules", lambda: modules)
        assert third.load_imports(lean).modules == expected.modules[:5]


@pytest.mark.parametrize(
    ("declaration", "own_modules", "is_visible"),
    [
        ("client_theorem", (), False),
        ("ParserTools.parse_ok", (), False),
        ("Parser.parse_ok", (), True),
        ("Parser.Internal.step_ok", (), True),
        ("client_theorem", ("Lexer",), True),
    ],
)
def test_an_internal_lemma_is_only_for_its_package_and_its_namespace(declaration, own_modules, is_visible):
    names = ["Parser.Internal.next_ok", "Parser.run_ok", "Real.cauchy_add"]
    imports = Imports(["Lexer"], [Shard.create([(name, [1], [], []) for name in names], {})], [""])
    assert (imports.get_locality(declaration, own_modules) > 0).tolist() == [is_visible, True, False]
