import pytest

from prover import Goal, ProverError, Variable
from prover.models.prompts import PROMPT_FORMATS, ModelInput, PromptFormat, extract_goal, render_goal
from prover.models.truncation import truncate_input

MODEL_INPUT = ModelInput("h : p\n⊢ p", "theorem t (h : p) : p := by")


@pytest.mark.parametrize(
    ("prompt", "text"),
    [
        ("goal", "h : p\n⊢ p"),
        ("llmstep", "[GOAL]h : p\n⊢ p[PROOFSTEP]"),
        ("bfs", "h : p\n⊢ p:::"),
        ("{x} {goal} }", "{x} h : p\n⊢ p }"),
    ],
)
def test_prompt_rendering(prompt, text):
    assert PromptFormat.from_prompt(prompt).render_text(MODEL_INPUT) == text


def test_a_goal_is_not_read_as_a_template():
    assert (
        PROMPT_FORMATS["bfs"].render_text(ModelInput("⊢ {theorem} = {goal}", "t", ("a", "b")))
        == "b\n\na\n\n⊢ {theorem} = {goal}:::"
    )


def test_an_unknown_format_is_rejected():
    with pytest.raises(ProverError, match="llmstep"):
        PromptFormat.from_prompt("lmstep")


@pytest.mark.parametrize(
    ("prompt", "reply", "is_complete", "expected"),
    [
        ("goal", "rw [<a>Nat.add_comm</a>]", True, ["rw [Nat.add_comm]"]),
        ("goal", " \n", True, []),
        ("llmstep", "simp [foo, ba", False, []),
        ("llmstep", "intro x\nsimp [foo, ba", False, ["intro x"]),
        (
            "chat",
            "```lean4\nsorry\n```\nSo:\n```lean4\n  intro x -- why\n  omega\n```\nDone.",
            True,
            ["intro x\nomega"],
        ),
        (
            "chat",
            "```lean\nimport Foo\ntheorem t (h : p := by simp) : p := by\n  skip\n  exact h\n```",
            True,
            ["skip\nexact h"],
        ),
        ("chat", "```lean4\ntheorem t : p := by simp\n```", True, ["simp"]),
        ("chat", "```lean4\ntheorem t : p :=\n  foo h\n```", True, ["exact foo h"]),
        ("chat", "```lean4\ntheorem t : p := by\n  intro x\n  simp [fo", False, ["intro x"]),
        ("chat", "<think>\n```lean4\nrfl\n```\nbut", False, []),
        ("chat", "Perhaps\n```lean4\nrfl\n```\nNo.</think>\nomega", True, ["omega"]),
        ("chat", "```lean4\n@[simp] private theorem t : p := by simp\n```", True, ["simp"]),
        ("chat", "by omega", True, ["omega"]),
        ("chat-tactics", "```lean4\nsimp\n\nomega\n```", True, ["simp", "omega"]),
        ("{theorem}", "\n  intro x\n  omega\n```\nmore", True, ["intro x\nomega"]),
    ],
)
def test_reply_parsing(prompt, reply, is_complete, expected):
    assert PromptFormat.from_prompt(prompt).parse_reply(reply, is_complete=is_complete) == expected


def test_a_goal_prints_as_in_lean():
    variables = [Variable("Prop", None, "p"), Variable("Prop", None, "q"), Variable("Nat", "1", "n")]
    assert render_goal(Goal("", variables, "p", name="left")) == "case left\np q : Prop\nn : Nat := 1\n⊢ p"


@pytest.mark.parametrize(
    ("start", "end"),
    [
        ("theorem t", ":= by"),
        ("@[simp, grind =] protected theorem t.{u, v}", ":= by\n  sorry"),
        ("lemma first : True := trivial\n/-- Note: the second. -/\nprivate lemma t", ":= sorry"),
    ],
)
def test_the_goal_is_extracted_from_a_statement(start, end):
    statement = f"{start} {{α}} [Inhabited α] (a b : List (α × α)) :\n    ∀ x : Nat, a = b {end}"
    assert extract_goal(statement) == "α : _\ninst✝ : Inhabited α\na b : List (α × α)\n⊢ ∀ x : Nat, a = b"


@pytest.mark.parametrize(
    ("max_length", "text"),
    [
        (62, "best\n\nn : Nat\nh : a long hypothesis\n  that goes on\n⊢ n = n"),
        (40, "n : Nat\n⊢ n = n"),
        (8, "⊢ n = n"),
        (5, "⊢ n ="),
    ],
)
def test_the_target_is_truncated_last(max_length, text):
    model_input = ModelInput("n : Nat\nh : a long hypothesis\n  that goes on\n⊢ n = n", "", ("best", "worst"))
    prompt_format = PROMPT_FORMATS["goal"]
    assert (
        prompt_format.render_text(
            truncate_input(model_input, lambda truncated: len(prompt_format.render_text(truncated)) <= max_length)
        )
        == text
    )
