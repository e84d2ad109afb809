"""A repair must hold whatever a `sorry` for data becomes, as the proof of a hole must."""

from prover.cancellation import CancellationToken
from prover.lean.inspection import Inspector
from prover.repair.declaration import inspect_change, inspect_declaration
from prover.text import SourceText, TextEdit
from tests.proving import load_file, open_solver

STUB = "def size (n : Nat) : Nat := sorry\n"


def test_a_proof_that_unfolds_a_stub_depends_on_it():
    with open_solver(STUB) as file:
        load_file(file)
        inspector, token = Inspector(file.buffer, lambda _: None), CancellationToken()

        def get_dependencies(statement, proof):
            broken = SourceText(f"{STUB}{statement} := missing")
            scope = inspector.find_failing_command(broken, 0, len(broken.text), token)
            original = inspect_declaration(inspector, broken, scope.start, token)
            repaired = inspect_change(inspector, original, [TextEdit(*original.errors[0].span, proof)], token, ["size"])
            assert not repaired.errors
            return repaired.unproved_dependencies

        for keyword in ("theorem claim", "example"):
            assert get_dependencies(f"{keyword} : size 1 ≤ size 1 + 1", "by omega") == set()
            assert get_dependencies(f"{keyword} : size 1 = size 2", "by unfold size; rfl") == {"size"}
