"""Formatting of a script for the position of its hole."""

import random
import textwrap

import pytest

from prover.cancellation import CancellationToken
from prover.script.layout import wrap_lines
from prover.solver.suggestion import check_in_place
from prover.text import SourceText, apply_edits, measure_common_affixes
from tests.proving import load_file, open_solver, run_lean

SCRIPT = ("constructor", "· rfl", "· trivial")
GOAL = "1 = 1 ∧ True"


def format_in_hole(file, script=SCRIPT):
    load_file(file)
    suggestion = check_in_place(file.buffer, file.jobs[0].hole, script, CancellationToken())
    assert not isinstance(suggestion, str), f"{suggestion}\n{file.source.text}"
    return apply_edits(file.source.text, [suggestion.edit])


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (":= by sorry", ":= by\n  constructor\n  · rfl\n  · trivial"),
        (":= sorry", ":= by\n  constructor\n  · rfl\n  · trivial"),
        (":= by\n    sorry -- stays", ":= by\n    constructor\n    · rfl\n    · trivial -- stays"),
        (":= by\n  · sorry", ":= by\n  · constructor\n    · rfl\n    · trivial"),
        (":= id sorry", ":= id (by\n  constructor\n  · rfl\n  · trivial)"),
    ],
)
def test_layout(before, after):
    with open_solver(f"example : {GOAL} {before}\n") as file:
        assert format_in_hole(file) == f"example : {GOAL} {after}\n"


def test_a_term_hole_takes_the_term_of_exact():
    with open_solver("example (h : 1 = 2) : 2 = 1 := sorry") as file:
        assert format_in_hole(file, ("exact h.symm",)).endswith(":= h.symm")


def test_long_lines_are_wrapped():
    names = [f"a_hypothesis_with_a_long_name_{n}" for n in range(6)]
    binders = "".join(f"\n    ({name} : p {n})" for n, name in enumerate(names))
    with open_solver(f"example (p : Nat → Prop){binders} :\n    p 0 ∧ p 1 ∧ p 2 ∧ p 3 ∧ p 4 ∧ p 5 := by sorry") as file:
        result = format_in_hole(file, (f"exact ⟨{', '.join(names)}⟩",))
    assert max(map(len, result.splitlines())) <= 100
    assert run_lean(result) == ""


def test_a_comment_is_not_wrapped_into_code():
    line = "skip -- " + "word " * 30 + "fail"
    with open_solver("example : True := by\n  sorry") as file:
        assert format_in_hole(file, (line, "trivial")).count("\n") == 2


FRAMES = [
    "example : {goal} := by sorry",
    "example : {goal} :=\n  sorry",
    "example : ({goal}) ∧ True := ⟨sorry, trivial⟩",
    "example : ({goal}) ∧ True := ⟨by sorry, trivial⟩",
    "example (𝓝 : Nat) : {goal} := by\n  cases 𝓝 with\n  | zero => sorry\n  | succ => simp",
    "example : {goal} := by\n  have h : {goal} := by sorry\n  exact h",
    "example : {goal} := by\n  · have h : {goal} := sorry /- 🙂 -/\n    exact h",
    "example : {goal} := by skip; sorry",
    "example : {goal} := by skip <;> sorry",
    "example : {goal} := by\n  first | sorry | fail",
    "example : {goal} := by exact (sorry)",
    "example : {goal} := if 1 < 2 then sorry else by simp",
    "example : Nat → {goal}\n  | 0 => sorry\n  | _ + 1 => by simp",
]


def test_any_frame_as_it_may_be_saved():
    rng = random.Random(0)
    results = []
    with open_solver("") as file:
        for frame in FRAMES * 3:
            body = textwrap.indent(frame.format(goal=GOAL), " " * rng.choice([0, 0, 2]))
            text = rng.choice(["", "-- é🙂\u2028\n\n"]) + body + rng.choice(["", "\n", "\n\n-- end\n"])
            newline, mark = rng.choice(["\n", "\r\n"]), rng.choice(["", "\ufeff"])
            text = mark + text.replace("\n", newline)
            file.update_text(text)
            result = format_in_hole(file)
            head, tail = text.split("sorry")
            assert result.startswith(head.rstrip(" ")) and result.endswith(tail)
            assert "\n" not in text or "\n" not in result.replace(newline, "")
            results.append(result.removeprefix(mark))
    assert "error" not in run_lean("\nsection end\n".join(results))


def test_offsets_round_trip_through_lean():
    rng = random.Random(1)
    for _ in range(200):
        pieces = [rng.choice(["", "\ufeff"]), *rng.choices(["a", "é", "𝓝", "\n", "\r\n", "\f", "\u2028"], k=12)]
        source = SourceText("".join(pieces))
        for count in range(1, len(pieces) + 1):
            head = "".join(pieces[:count])
            byte = len(SourceText(head).for_lean.encode())
            assert source.to_byte(len(head)) == byte
            assert source.from_byte(byte) == len(head)


def test_difference_finds_the_smallest_change():
    rng = random.Random(2)
    for _ in range(500):
        old, new = ("".join(rng.choices("ab", k=rng.randrange(7))) for _ in range(2))
        head, tail = measure_common_affixes(old, new)
        assert old[:head] + new[head : len(new) - tail] + old[len(old) - tail :] == new
        assert head + tail <= min(len(old), len(new))
        assert head == min(len(old), len(new)) or old[head] != new[head]


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("'\"' sorry '\"'", 1),
        ('r#"a " sorry"# sorry', 1),
        ("/- /- -/ sorry -/", 0),
        ("h' sorry h'", 1),
        ("xs[0]'h' sorry 'h'", 1),
        ('for"\\" sorry"', 0),
        ("unsorry sorry_ readmit admits (admit)", 1),
        ('"\\" sorry"', 0),
    ],
)
def test_sorries_outside_comments_and_strings(text, count):
    assert len(SourceText(text).sorries) == count


def test_a_location_is_never_split_across_lines():
    for padding in range(60, 100):
        lines = wrap_lines([f"simp only [{'x' * padding}] at h₁ h' ⊢ <;> grind"], 2)
        assert any("at h₁ h' ⊢" in line for line in lines)


def test_a_line_with_inline_arms_is_not_wrapped():
    line = f"exact match {'x' * 80} with | 0 => rfl | _ + 1 => by simp"
    assert wrap_lines([line], 2) == [line]
