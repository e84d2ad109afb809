"""The three provers on tiny real models, which `lsp-prover train` overfits to one proof."""

import json
import os
import shutil
from dataclasses import replace
from importlib.util import find_spec

import pytest
from mocks import WITNESS_GOAL, WITNESS_PROOF
from typer.testing import CliRunner

from lsp_prover.cli import app
from prover import ExternalProver, HFProver, ProverError, RetrievalProver, Server, Theorem
from prover.cancellation import CancellationToken
from prover.models import embeddings
from prover.models.prompts import ModelInput, PromptFormat
from prover.premises.imports import Imports
from prover.training import records
from tests.commands import run_prove
from tests.proving import assert_provable, open_solver, run_lean, search_holes

pytestmark = pytest.mark.skipif(
    not (find_spec("torch") and find_spec("transformers")), reason="needs the extra `models`"
)

GOAL = f"∀ p : Prop, p → {WITNESS_GOAL}"
HOLE = f"example : {WITNESS_GOAL} := by\n  sorry\n"
PROOFS = f"example : {GOAL} := by\n  intro p hp\n  {WITNESS_PROOF}\nexample : {WITNESS_GOAL} := by\n  {WITNESS_PROOF}\n"
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


@pytest.fixture(scope="module", autouse=True)
def import_torch():
    """Every worker collects this module, which would resolve a lazy import, but only one runs it."""
    global torch, transformers, Generator, LoadOptions, TrainingConfig, train_model
    import torch
    import transformers

    from prover.models.worker.checkpoint import LoadOptions
    from prover.models.worker.generator import Generator
    from prover.training.train import TrainingConfig, train_model


def run_command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def train_checkpoint(base, traces, *options):
    output = base.with_name(f"{base.name}-trained")
    result = run_command(
        "train", traces, "--base", base, "-o", output, "--steps", 100, "--learning-rate", 0.005, *options
    )
    assert result.exit_code == 0 and "Step 100 of 100" in result.output, result.output
    return output


def save_checkpoint(model, tokenizer, directory):
    model.save_pretrained(directory)
    tokenizer.save_pretrained(directory)
    return directory


@pytest.fixture(scope="module")
def traces(tmp_path_factory):
    directory = tmp_path_factory.mktemp("models")
    (directory / "Proofs.lean").write_text(PROOFS)
    assert run_command("trace", directory, "-o", directory / "traces.jsonl").exit_code == 0
    return directory / "traces.jsonl"


@pytest.fixture(scope="module")
def untrained_checkpoint(traces):
    torch.manual_seed(0)
    # With GPT-2's 50,257 tokens, the output layer would take nearly all of the training time.
    tokenizer = transformers.AutoTokenizer.from_pretrained("distilbert/distilgpt2")
    tokenizer = tokenizer.train_new_from_iterator([f"[GOAL]⊢ [PROOFSTEP] {PROOFS}"], 400, show_progress=False)
    token_ids = dict.fromkeys(["bos_token_id", "eos_token_id"], tokenizer.eos_token_id)
    sizes = {"vocab_size": len(tokenizer), "n_embd": 64, "n_layer": 2, "n_head": 2, "n_positions": 256}
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(**sizes, **token_ids))
    return save_checkpoint(model, tokenizer, traces.parent / "gpt2")


@pytest.fixture(scope="module")
def causal_checkpoint(untrained_checkpoint, traces):
    return train_checkpoint(untrained_checkpoint, traces)


@pytest.fixture(scope="module")
def prover(causal_checkpoint):
    return HFProver(ckpt_path=causal_checkpoint, candidates=4)


def test_search_gives_a_chain_that_compiles(prover):
    with Server() as server:
        result, lines = prover.search(server=server, goal=GOAL)
    assert result.success
    assert "error" not in run_lean("\n  ".join([f"example : {GOAL} := by", *lines]))


def test_generate_whole_proof(prover):
    assert prover.generate_whole_proof(Theorem("t", f"theorem t : {WITNESS_GOAL} := by")) == WITNESS_PROOF


def test_the_command_line_combines_the_model_and_the_default_prover(causal_checkpoint):
    (causal_checkpoint.parent / "Holes.lean").write_text(HOLE + "example (a b : Nat) : a + b = b + a := sorry\n")
    prover_name = f'HFProver(ckpt_path="{causal_checkpoint.name}")'
    result = run_prove(causal_checkpoint.parent, "Holes.lean", "--no-store", "--prover", prover_name)
    assert result.returncode == 0 and WITNESS_PROOF in result.stdout.decode(), result.stderr


@pytest.mark.filterwarnings("error::FutureWarning")
def test_prefilling_the_cache_changes_no_candidate(causal_checkpoint, monkeypatch):
    generator = Generator(LoadOptions("cpu"), str(causal_checkpoint), candidates=4)
    model_input = ModelInput(f"⊢ {WITNESS_GOAL}", "")
    texts, scores = zip(*generator.generate_candidates(model_input), strict=True)
    assert texts[0] == WITNESS_PROOF and len(texts) > 1 and list(scores) == sorted(scores, reverse=True)
    assert generator._prefill_cache(torch.tensor([generator.encode_prompt(model_input)]))
    monkeypatch.setattr(generator, "_prefill_cache", lambda _: {})
    assert generator.generate_candidates(model_input) == [
        (t, pytest.approx(s, abs=1e-3)) for t, s in zip(texts, scores, strict=True)
    ]


def test_a_long_goal_keeps_its_target(causal_checkpoint):
    generator = Generator(LoadOptions("cpu"), str(causal_checkpoint), candidates=2)
    model_input = ModelInput("".join(f"h{n} : {n} < {n + 1}\n" for n in range(500)) + f"⊢ {WITNESS_GOAL}", "")
    prompt = generator.tokenizer.decode(generator.encode_prompt(model_input))
    assert prompt.startswith("[GOAL]h") and prompt.endswith(f"⊢ {WITNESS_GOAL}[PROOFSTEP]")
    assert len(generator.encode_prompt(model_input)) + generator.max_new_tokens <= 256


def test_a_chat_template_is_applied(causal_checkpoint, tmp_path):
    with pytest.raises(ProverError, match="no chat template"):
        Generator(LoadOptions("cpu"), str(causal_checkpoint), prompt_format=PromptFormat.from_prompt("chat"))
    directory = shutil.copytree(causal_checkpoint, tmp_path / "chat")
    (directory / "chat_template.jinja").write_text("[GOAL]{{ messages[0].content }}[PROOFSTEP]")
    generator = Generator(LoadOptions("cpu"), str(directory), prompt_format=PromptFormat("{goal}", chat=True))
    assert generator.generate_candidates(ModelInput(f"⊢ {WITNESS_GOAL}", "")) == [(WITNESS_PROOF, 0)]


def test_a_sequence_to_sequence_model_learns_leans_characters(traces):
    torch.manual_seed(0)
    config = transformers.T5Config(d_model=64, d_kv=16, d_ff=128, num_layers=1, num_heads=2, decoder_start_token_id=0)
    config.dropout_rate = 0.0
    tokenizer = transformers.AutoTokenizer.from_pretrained("google-t5/t5-small")
    base = save_checkpoint(transformers.T5ForConditionalGeneration(config), tokenizer, traces.parent / "t5")
    generator = Generator(LoadOptions("cpu"), str(train_checkpoint(base, traces)), candidates=4)
    tactic = generator.generate_candidates(ModelInput(f"⊢ {WITNESS_GOAL}", ""))[0][0]
    assert "⟨" in tactic and "error" not in run_lean(HOLE.replace("sorry", tactic))


def test_an_adapter_changes_the_output_of_its_base(causal_checkpoint, traces):
    swapped = traces.with_name("swapped.jsonl")
    swapped.write_text(traces.read_text().replace(WITNESS_PROOF, "intro hp"))
    adapter = train_checkpoint(causal_checkpoint, swapped, "--lora")
    assert not (adapter / "model.safetensors").exists()
    generator = Generator(LoadOptions("cpu"), str(adapter), use_lora=True, candidates=1)
    assert generator.generate_candidates(ModelInput(f"⊢ {WITNESS_GOAL}", ""))[0][0] == "intro hp"
    with pytest.raises(ProverError, match="use_lora"):
        Generator(LoadOptions("cpu"), str(causal_checkpoint), use_lora=True)


def test_a_resumed_run_equals_an_uninterrupted_one(untrained_checkpoint, traces, tmp_path):
    config, steps = TrainingConfig(str(untrained_checkpoint), "auto", 1, 6, 2, 0.01, 128, 64, False, False, 0), []

    def run_training(directory, interrupt_step=None, config=config):
        def record_step(step, total, loss):
            steps.append(step)
            if step == interrupt_step:
                raise InterruptedError

        train_model(list(records.read_records(traces)), tmp_path / directory, config, 2, print, record_step)

    with pytest.raises(InterruptedError):
        run_training("resumed", interrupt_step=5)
    with pytest.raises(ProverError, match="has not finished"):
        HFProver(tmp_path / "resumed")
    with pytest.raises(ProverError, match="new directory"):
        run_training("resumed", config=replace(config, seed=1))
    run_training("resumed")
    assert steps == [1, 2, 3, 4, 5, 5, 6]
    run_training("uninterrupted")
    resumed, uninterrupted = (
        transformers.GPT2LMHeadModel.from_pretrained(tmp_path / name) for name in ("resumed", "uninterrupted")
    )
    torch.testing.assert_close(resumed.state_dict(), uninterrupted.state_dict(), atol=1e-4, rtol=0)


def test_a_checkpoints_own_code_is_not_run(causal_checkpoint, tmp_path):
    directory = shutil.copytree(causal_checkpoint, tmp_path / "custom")
    (directory / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = {"model_type": "custom", "auto_map": {"AutoConfig": "custom.Config"}}
    (directory / "config.json").write_text(json.dumps(config))
    with pytest.raises(ProverError, match="trust_remote_code"):
        HFProver(directory).generate_whole_proof(Theorem("t", "theorem t : True := by"))
    assert not (tmp_path / "ran").exists()


def test_a_missing_or_newer_checkpoint_is_rejected(tmp_path):
    with pytest.raises(ProverError, match="neither a directory"):
        HFProver(str(tmp_path / "absent"))
    (tmp_path / "lsp-prover.json").write_text('{"format": 2}')
    with pytest.raises(ProverError, match="format 2"):
        HFProver(tmp_path)


def test_retrieval_uses_only_premises_in_scope(causal_checkpoint, monkeypatch):
    prover = RetrievalProver(
        causal_checkpoint, ENCODER, top_k=2, candidates=2, alone=True, max_requests=1, embed_imports=False
    )
    prompt_premises, generate = [], HFProver.generate_candidates
    monkeypatch.setattr(
        HFProver,
        "generate_candidates",
        lambda *arguments: prompt_premises.append(arguments[1].premises) or generate(*arguments),
    )
    text = """
        def mirror (l : List Nat) := l.reverse
        theorem sum_swap (a b : Nat) : a + b = b + a := by omega
        theorem mirror_length (l : List Nat) : (mirror l).length = l.length := by simp [mirror]
        theorem own (l : List Nat) : (mirror (mirror l)).length = l.length := sorry
        theorem later (l : List Nat) : (mirror (mirror l)).length = l.length := by simp [mirror]
    """
    with open_solver(text) as file:
        search_holes(file, prover)
    assert len(prompt_premises[0]) == 2
    assert prompt_premises[0][0] == "mirror_length : ∀ (l : List Nat), (mirror l).length = l.length"
    assert not any(premise.startswith(("own", "later")) for premise in prompt_premises[0])
    with Server() as server:
        prover.search(server, goal="∀ l : List Nat, l.reverse.reverse = l")
    assert len(prompt_premises[1]) == 2 and all("reverse" in premise for premise in prompt_premises[1])


def test_retrieval_covers_every_imported_lemma(causal_checkpoint, monkeypatch):
    prover, inputs = RetrievalProver(causal_checkpoint, ENCODER, top_k=3, pool=3, max_requests=1), []
    monkeypatch.setattr(HFProver, "generate_candidates", lambda *arguments: inputs.append(arguments[1]) or [])
    read_modules = Imports.read_modules

    def read_one_module(*arguments):
        imports = read_modules(*arguments)
        index = imports.modules.index("Init.Data.Sum.Lemmas")
        return Imports(*(values[index : index + 1] for values in (imports.modules, imports.shards, imports.versions)))

    # Embedding all of `Init` takes minutes.
    monkeypatch.setattr(Imports, "read_modules", read_one_module)
    goal = "∀ s : Sum Nat Nat, s.swap.swap = s"
    with Server() as server:
        prover.index_imports(server)
        prover.search(server, goal=goal)
        lean = server.connection
        statements = lean.get_statements(lean.create_import_goal(), Imports.load(lean).index.names, CancellationToken())
        expected = prover.retrieve_premises(inputs[0].goal, statements)
    assert len(statements) > 40 and set(inputs[0].premises) == set(expected)


def test_only_new_statements_are_embedded(tmp_path, monkeypatch):
    monkeypatch.setenv("LSP_PROVER_CACHE", str(tmp_path))
    embedded = []

    def embed_lengths(encoder, texts):
        def embed_texts(missing):
            embedded.extend(missing)
            return [torch.tensor([len(text)], dtype=torch.float32).numpy() for text in missing]

        return [vector[0] for vector in embeddings.get_embeddings(encoder, texts, embed_texts)]

    assert embed_lengths("one", ["a", "bb"]) == [1, 2] and embed_lengths("one", ["ccc", "a"]) == [3, 1]
    embed_lengths("other", ["a"])
    assert embedded == ["a", "bb", "ccc", "a"]
    (tmp_path / embeddings.CACHE_FILE).write_text("damaged" * 100)
    assert embed_lengths("one", ["bb"]) == embed_lengths("one", ["bb"]) == [2] and embedded[4:] == ["bb"]


def test_llama_cpp_serves_both_kinds_of_request(causal_checkpoint, tmp_path, monkeypatch):
    program = os.environ.get("LSP_PROVER_LLAMA_SERVER") or shutil.which("llama-server")
    if not program:
        pytest.skip("needs llama-server, on the PATH or in LSP_PROVER_LLAMA_SERVER")
    pytest.importorskip("gguf")
    from llama_cpp_server import serve_checkpoint

    (template := tmp_path / "template.jinja").write_text("[GOAL]{{ messages[-1].content }}[PROOFSTEP]")
    monkeypatch.setenv("LSP_PROVER_API_KEY", "only-for-this-test")
    with serve_checkpoint(
        program, causal_checkpoint, "--api-key", "only-for-this-test", "--chat-template-file", template
    ) as url:
        assert WITNESS_PROOF in assert_provable(HOLE, ExternalProver(url, prompt="llmstep", temperature=0))
        assert WITNESS_PROOF in assert_provable(
            HOLE, ExternalProver(url, prompt="{goal}", chat=True, temperature=0, max_new_tokens=32)
        )
        # More candidates than the server has slots; a prompt that is longer than the model's context.
        short_theorem = Theorem("t", f"theorem t : {WITNESS_GOAL} := by")
        long_theorem = Theorem("t", f"theorem t (h : 0 < {'1 + ' * 500}1) : {WITNESS_GOAL} := by")
        prover = ExternalProver(url, prompt="llmstep", candidates=8, temperature=0.01)
        assert prover.generate_whole_proof(short_theorem) == WITNESS_PROOF
        assert ExternalProver(url, prompt="llmstep", temperature=0).generate_whole_proof(long_theorem) == WITNESS_PROOF
        with pytest.raises(ProverError, match="ends in /v1"):
            ExternalProver(url.removesuffix("/v1"), prompt="llmstep", temperature=0).generate_whole_proof(short_theorem)
        monkeypatch.delenv("LSP_PROVER_API_KEY")
        with pytest.raises(ProverError, match="401"):
            ExternalProver(url).generate_whole_proof(Theorem("t", "theorem t : True := by"))


def test_leandojos_retrieval_prover_loads_lightning_checkpoints_with_reprovers_limits(tmp_path):
    config = transformers.T5Config(
        vocab_size=384, d_model=16, d_kv=8, d_ff=16, num_layers=1, num_heads=1, decoder_start_token_id=0
    )
    config.save_pretrained(tmp_path / "base")
    transformers.ByT5Tokenizer().save_pretrained(tmp_path / "base")
    models = {
        "generator": transformers.T5ForConditionalGeneration(config),
        "encoder": transformers.T5EncoderModel(config),
    }
    for attribute, model in models.items():
        weights = {f"{attribute}.{key}": value for key, value in model.state_dict().items()}
        checkpoint = {"state_dict": weights, "hyper_parameters": {"model_name": str(tmp_path / "base")}}
        torch.save(checkpoint, tmp_path / f"{attribute}.ckpt")
    generator = Generator(LoadOptions("cpu"), str(tmp_path / "generator.ckpt"))
    torch.testing.assert_close(generator.model.state_dict(), models["generator"].state_dict())
    prompt = generator.encode_prompt(ModelInput("h : 0 < 1\n" * 400 + "⊢ True", ""))
    assert 2280 < len(prompt) <= 2300 and generator.max_new_tokens == 512
    with pytest.raises(ProverError, match="Lightning checkpoint"):
        Generator(LoadOptions("cpu"), str(tmp_path / "encoder.ckpt"))
    paths = [tmp_path / "encoder.ckpt", tmp_path / "generator.ckpt", "corpus.jsonl"]
    by_keyword = RetrievalProver(ret_ckpt_path=paths[0], gen_ckpt_path=paths[1], indexed_corpus_path=paths[2])
    prover = RetrievalProver(*paths)
    assert (prover.ckpt_path, prover.retriever_path) == (by_keyword.ckpt_path, by_keyword.retriever_path)
    assert prover.retrieve_premises("a : b", ["other : c", "a : b"])[0] == "a : b"
