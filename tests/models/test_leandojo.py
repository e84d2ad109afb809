"""Code that was written for LeanDojo-v2, and the published models by name."""

from pathlib import Path
from types import SimpleNamespace

import pytest
from mocks import create_chat_reply, serve_replies

from prover import BaseProver, ExternalProver, Pos, ProverError, Server, Theorem
from prover.models import external
from prover.models.prompts import PROMPT_FORMATS, ModelInput, find_model_format
from tests.proving import assert_filled, assert_provable

STATEMENT = "theorem t : 1 = 1 := by"


class TheoremReadingProver(BaseProver):
    def __init__(self):
        super().__init__()
        self.theorem, self.records = None, []

    def next_tactic(self, state, goal_id):
        if self.theorem is None:
            return None
        self.records.append((str(self.theorem), self.theorem.file_path, self.theorem.start))
        return "decide"

    def generate_whole_proof(self, theorem):
        raise NotImplementedError


def test_search_sets_the_theorem():
    prover = TheoremReadingProver()
    theorem_with_path = Theorem("t", "A.lean", Pos(1, 1), Pos(1, 9), "url", "commit", STATEMENT)
    leandojo_theorem = SimpleNamespace(full_name="t", file_path=Path("B.lean"), start=(2, 1))
    with Server() as server:
        server.load_definitions(f"{STATEMENT} sorry")
        for arguments in (
            {"goal": "2 = 2"},
            {"theorem": Theorem("t")},
            {"theorem": theorem_with_path},
            {"theorem": leandojo_theorem},
        ):
            assert prover.search(server=server, verbose=False, **arguments)[1] == ["decide"]
    assert prover.records[:3] == [
        ("theorem goal : 2 = 2 := by", None, None),
        (STATEMENT, None, None),
        (STATEMENT, Path("A.lean"), Pos(1, 1)),
    ]
    assert prover.theorem is leandojo_theorem


def test_a_hole_sets_the_theorem_with_its_position():
    prover = TheoremReadingProver()
    assert_provable(f"-- é\n{STATEMENT}\n  sorry\n", prover)
    ((text, path, start),) = prover.records
    assert (text, path.name, start.line_nb, start.column_nb) == (STATEMENT, "Test.lean", 3, 3)


def test_external_prover_takes_leandojos_arguments(monkeypatch):
    with serve_replies(create_chat_reply("```lean4\nrfl\n```")) as (url, requests):
        monkeypatch.setattr(external, "HUGGING_FACE_URL", url)
        monkeypatch.delenv("HF_TOKEN", raising=False)
        with pytest.raises(ProverError, match="HF_TOKEN"):
            ExternalProver()
        monkeypatch.setenv("HF_TOKEN", "token")
        for prover in (
            ExternalProver(),
            ExternalProver("a/b:c"),
            ExternalProver(model_name="a/d"),
            ExternalProver(url),
        ):
            assert prover.generate_whole_proof(STATEMENT) == "rfl"
    assert [(request["model"], request["key"]) for request in requests] == [
        ("deepseek-ai/DeepSeek-Prover-V2-671B:novita", "Bearer token"),
        ("a/b:c", "Bearer token"),
        ("a/d", "Bearer token"),
        ("default", None),
    ]
    with pytest.raises(ProverError, match="base_url"):
        ExternalProver("localhost/v1")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("kaiyuy/leandojo-lean4-retriever-tacgen-byt5-small", "reprover"),
        ("wellecks/llmstep-mathlib4-pythia2.8b", "llmstep"),
        ("ByteDance-Seed/BFS-Prover-V2-7B", "bfs"),
        ("/models/outputs-deepseek/", "leandojo"),
        ("deepseek-ai/DeepSeek-Prover-V2-671B:novita", "deepseek-prover"),
        ("Goedel-LM/Goedel-Prover-V2-8B", "goedel"),
        ("C:\\models\\Kimina_Prover-Distill-8B.Q4.gguf", "kimina"),
        ("kimina-prover/other", None),
    ],
)
def test_a_name_selects_the_format(name, expected):
    assert find_model_format(name) is PROMPT_FORMATS.get(expected)


def test_reprover_gets_tagged_premises():
    model_input = ModelInput("⊢ p", "", ("lemma : p",))
    assert PROMPT_FORMATS["reprover"].render_text(model_input) == "theorem <a>lemma</a> : p\n\n⊢ p"


@pytest.mark.parametrize(
    ("model", "roles", "ending", "max_tokens"),
    [("Kimina-Prover-72B", ["system", "user"], "\n```", 8192), ("Goedel-Prover-V2-8B", ["user"], "\n  sorry", 32_768)],
)
def test_a_named_model_gets_its_messages_header_and_limit(model, roles, ending, max_tokens):
    reply = create_chat_reply(f"<think>```lean4\nsimp\n```</think>\n```lean4\nimport Mathlib\n{STATEMENT}\n  rfl\n```")
    with serve_replies(reply) as (url, requests):
        text = f"import Init.Omega\nopen Nat\nnamespace A.B\n{STATEMENT}\n  sorry\n"
        assert "rfl" in assert_filled(text, ExternalProver(url, model, alone=True))
    (request,) = requests
    assert [message["role"] for message in request["messages"]] == roles and request["max_tokens"] == max_tokens
    expected = f"```lean4\nimport Init.Omega\n\nopen Nat A A.B\n\ntheorem A.B.t : 1 = 1 := by{ending}"
    assert expected in request["messages"][-1]["content"]
