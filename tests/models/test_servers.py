"""ExternalProver against mocks with the error messages of OpenAI's API, vLLM, llama.cpp and Ollama."""

import pytest
from mocks import create_chat_reply, create_error_reply, serve_replies

from prover import ExternalProver, ProverError, Theorem
from tests.clocks import MockClock

RFL = create_chat_reply("```lean4\nrfl\n```")
LOADING = create_error_reply(503, "Loading model", type="unavailable_error")
HYPOTHESES = "".join(f" (h{n} : {n} < {n + 1})" for n in range(300))


def generate_proof(prover, target="1 = 1", hypotheses=""):
    return prover.generate_whole_proof(Theorem("t", f"theorem t{hypotheses} : {target} := by"))


def get_prompt(body):
    return body["messages"][0]["content"]


def reply_as_reasoning_model(handler):
    if "max_tokens" in handler.body:
        return create_error_reply(
            400, "Unsupported parameter: 'max_tokens' is not supported. Use 'max_completion_tokens' instead."
        )
    if handler.body.get("temperature", 1) != 1:
        return create_error_reply(400, "Unsupported value: 'temperature' does not support 0.7 with this model.")
    return RFL


def test_options_adapt_to_openai_reasoning_models():
    with serve_replies(reply_as_reasoning_model) as (url, requests):
        prover = ExternalProver(url, candidates=2)
        assert generate_proof(prover) == generate_proof(prover, "2 = 2") == "rfl"
    assert len(requests) == 4
    assert (requests[-1]["max_completion_tokens"], requests[-1]["n"]) == (4096, 2)


def test_adapted_requests_count_toward_max_requests_and_persist():
    with serve_replies(reply_as_reasoning_model) as (url, requests):
        prover = ExternalProver(url, max_requests=2)
        with pytest.raises(ProverError, match="temperature"):
            generate_proof(prover)
        assert generate_proof(prover) == "rfl"
    assert len(requests) == 3


def test_an_exhausted_quota_is_not_retried():
    quota_error = create_error_reply(
        429, "No credits are left", type="insufficient_quota", code="credit_balance_exhausted"
    )
    with serve_replies(quota_error) as (url, requests):
        prover = ExternalProver(url)
        for _ in range(2):
            with pytest.raises(ProverError, match="No credits"):
                generate_proof(prover)
    assert len(requests) == 1


def test_temperature_zero_requests_one_candidate():
    with serve_replies(RFL) as (url, requests):
        generate_proof(ExternalProver(url, candidates=4, temperature=0))
    assert "n" not in requests[0]


def test_candidates_are_limited_to_the_llama_cpp_slots():
    slot_error = create_error_reply(400, "n_cmpl cannot be greater than the number of slots")
    with serve_replies(lambda handler: slot_error if handler.body["n"] > 4 else RFL) as (url, requests):
        prover = ExternalProver(url, candidates=16)
        assert generate_proof(prover) == generate_proof(prover, "2 = 2") == "rfl"
    assert [request["n"] for request in requests] == [16, 8, 4, 4]


def test_an_unknown_error_keeps_the_options():
    with serve_replies(create_error_reply(400, "No"), create_error_reply(400, "No"), RFL) as (url, requests):
        prover = ExternalProver(url, candidates=4)
        with pytest.raises(ProverError, match="No"):
            generate_proof(prover)
        assert generate_proof(prover) == "rfl"
    assert [request.get("n") for request in requests] == [4, None, 4]


def test_llama_cpp_is_polled_while_it_loads(monkeypatch):
    MockClock(monkeypatch, "prover.models.endpoint", is_paused=True)
    with serve_replies(LOADING, LOADING, LOADING, RFL) as (url, _):
        assert generate_proof(ExternalProver(url, max_requests=1)) == "rfl"
    with serve_replies(LOADING) as (url, _), pytest.raises(ProverError, match="still loading"):
        generate_proof(ExternalProver(url, timeout=20))


@pytest.mark.parametrize(
    "message",
    [
        "This model's maximum context length is 4096 tokens. You requested 4136 tokens (4096 in the completion).",
        "'max_tokens' or 'max_completion_tokens' is too large: 4096. This model's maximum context length is 4096",
        "This model's maximum context length is 4096 tokens. However, you requested 4096 output tokens",
        "max_tokens=4096 cannot be greater than max_model_len=4000.",
    ],
)
def test_max_tokens_is_halved_if_it_exceeds_the_context(message):
    with serve_replies(create_error_reply(400, message), RFL) as (url, requests):
        assert generate_proof(ExternalProver(url)) == "rfl"
    assert [request["max_tokens"] for request in requests] == [4096, 2048]
    assert get_prompt(requests[0]) == get_prompt(requests[1])


@pytest.mark.parametrize(
    "message",
    [
        "request (3000 tokens) exceeds the available context size (1024 tokens)",
        "the prompt is longer than the context length currently available to the model",
        "This model's maximum context length is 1024 tokens. It exceeds this limit even without any output tokens.",
    ],
    ids=["llama.cpp", "Ollama", "vLLM"],
)
def test_a_prompt_that_overflows_the_context_is_truncated(message):
    with serve_replies(
        lambda handler: create_error_reply(400, message) if len(get_prompt(handler.body)) > 2000 else RFL
    ) as (url, requests):
        prover = ExternalProver(url, candidates=2)
        assert generate_proof(prover, "1 = 1", HYPOTHESES) == generate_proof(prover, "2 = 2", HYPOTHESES) == "rfl"
    assert [request.get("n") for request in requests] == [2, None, None, 2]
    assert ": 2 = 2 := by" in get_prompt(requests[-1]) and requests[-1]["max_tokens"] == 4096


def test_an_overflow_of_a_minimal_prompt_is_an_error():
    overflow_error = create_error_reply(400, "exceeds the available context size")
    with serve_replies(overflow_error) as (url, requests), pytest.raises(ProverError, match="context size"):
        generate_proof(ExternalProver(url))
    assert len(requests) == 1


def reply_if_model_matches(handler):
    return RFL if handler.body["model"] == "prover" else create_error_reply(404, "The model does not exist.")


def test_the_only_model_of_vllm_or_ollama_needs_no_name():
    with serve_replies(reply_if_model_matches, models=["prover"]) as (url, requests):
        prover = ExternalProver(url)
        assert generate_proof(prover) == generate_proof(prover, "2 = 2") == "rfl"
    assert [request["model"] for request in requests] == ["default", "prover", "prover"]


@pytest.mark.parametrize(("model", "served"), [("default", ["prover", "other"]), ("misspelt", ["prover"])])
def test_no_other_model_is_chosen_for_the_user(model, served):
    with (
        serve_replies(reply_if_model_matches, models=served) as (url, requests),
        pytest.raises(ProverError, match="such as 'prover'"),
    ):
        generate_proof(ExternalProver(url, model))
    assert len(requests) == 1


@pytest.mark.parametrize(
    "reply",
    [(404, {}, {"detail": "Not Found"}), (404, {}, b"404 page not found"), (200, {}, [{"content": "rfl"}])],
    ids=["vLLM", "Ollama", "llama.cpp"],
)
def test_a_missing_v1_is_reported(reply):
    with serve_replies(reply) as (url, _), pytest.raises(ProverError, match="ends in /v1"):
        generate_proof(ExternalProver(url.removesuffix("/v1"), prompt="bfs"))


@pytest.mark.parametrize("finish_reason", ["length", "content_filter", "abort", "repetition"])
def test_the_last_line_of_an_unfinished_reply_is_dropped(finish_reason):
    with serve_replies(create_chat_reply("```lean4\nintro h\nexact Nat.add_co", finish_reason)) as (url, _):
        assert generate_proof(ExternalProver(url)) == "intro h"


@pytest.mark.parametrize("field", ["reasoning", "reasoning_content"])
def test_reasoning_is_used_only_if_a_complete_reply_has_no_content(field, caplog):
    reasoning = {field: "Perhaps\n```lean4\nsimp\n```\n"}
    replies = (
        create_chat_reply("rfl", **reasoning),
        create_chat_reply(None, **reasoning),
        create_chat_reply(None, **{field: "Hm."}),
        create_chat_reply("", "length", **reasoning),
    )
    with serve_replies(*replies) as (url, _):
        prover = ExternalProver(url)
        assert [generate_proof(prover, f"{n} = {n}") for n in range(5)] == ["rfl", "simp", "", "", ""]
    assert caplog.text.count("Raise `max_new_tokens`") == 1
