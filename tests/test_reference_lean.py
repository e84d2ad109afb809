"""The frontend that checks the other tests' edits agrees with the `lean` command."""

import pytest

from tests.reference_lean import run_lean, run_lean_command

TEXTS = {
    "messages": "/-! é -/\r\ntheorem a : 1 = 2 := by omega\r\ntheorem b : 1 = 2 := sorry\r\ndef f (x : Nat) := 𝓝\r\n"
    'def g (x : Nat) := 1\r\n#eval IO.println "🙂"\r\n#print axioms b\r\nexample : True := by (trivial',
    "kernel and macros": 'macro "t" : tactic => `(tactic| decide +kernel)\ntheorem a : 1 = 2 := by t\n'
    "theorem b (l : List Nat) : l.reverse.length = l.length := by grind\nexample : 1 < 2 := by simp [Nat.mul_comm]",
}


@pytest.mark.parametrize("text", TEXTS.values(), ids=TEXTS)
def test_the_output_is_that_of_the_command_and_no_declaration_persists(text):
    expected = run_lean_command(text)
    assert run_lean(text) == run_lean(text) == expected and ": error" in expected and ": warning" in expected
