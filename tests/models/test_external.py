"""ExternalProver against a mock server with scripted replies and failures."""

import contextlib
import threading
import time
from email.utils import formatdate

import pytest
from mocks import WITNESS_GOAL, WITNESS_PROOF, create_chat_reply, serve_replies

from prover import ExternalProver, ProverError, Server, Theorem
from prover.cancellation import CancellationToken
from prover.errors import Interrupted
from tests.clocks import MockClock
from tests.commands import run_prove
from tests.lsp.waiting import WAIT_TIMEOUT_SECONDS
from tests.proving import assert_provable, load_file, open_solver, run_lean, search_holes

THEOREM = Theorem("t", "theorem t : 1 = 1 := by")
RFL = create_chat_reply("Easy.\n```lean4\ntheorem t : 1 = 1 := by\n  rfl\n```")
KEY = "sk-test-0123456789"


def test_a_whole_proof_is_cached(monkeypatch):
    monkeypatch.setenv("LSP_PROVER_API_KEY", KEY)
    with serve_replies(RFL) as (url, requests):
        prover = ExternalProver(url, "some-model")
        assert [prover.generate_whole_proof(THEOREM) for _ in range(2)] == ["rfl", "rfl"]
    (request,) = requests
    assert (request["path"], request["model"], request["key"]) == (
        "/v1/chat/completions",
        "some-model",
        f"Bearer {KEY}",
    )
    assert "```lean4\ntheorem t : 1 = 1 := by\n```" in request["messages"][0]["content"]


def test_tactics_are_ranked_by_frequency():
    choices = [{"text": text, "finish_reason": "stop"} for text in ("rfl", "omega", "omega")]
    with serve_replies((200, {}, {"choices": choices})) as (url, requests), Server() as server:
        assert ExternalProver(url, prompt="bfs").search(server, goal="1 = 1")[1] == ["omega"]
    assert (requests[0]["path"], requests[0]["prompt"], requests[0]["n"]) == ("/v1/completions", "⊢ 1 = 1:::", 4)


def test_n_is_dropped_if_the_server_rejects_it():
    with serve_replies((400, {}, {"error": "n must be 1"}), RFL) as (url, requests):
        assert ExternalProver(url, candidates=3).generate_whole_proof(THEOREM) == "rfl"
    assert [request.get("n") for request in requests] == [3, None]


def test_a_repair_request_contains_the_lean_error():
    with serve_replies(
        create_chat_reply("```lean4\nexact missing\n```"), create_chat_reply(f"```lean4\n{WITNESS_PROOF}\n```")
    ) as (url, requests):
        assert "123" in assert_provable(f"example : {WITNESS_GOAL} := by\n  sorry\n", ExternalProver(url))
    _, previous_reply, error_message = requests[1]["messages"]
    assert "exact missing" in previous_reply["content"] and "Unknown identifier" in error_message["content"]


@pytest.mark.parametrize(
    "headers",
    [
        {"Retry-After": "1"},
        {"retry-after-ms": "1000", "Retry-After": "60"},
        {"retry-after-ms": "?", "Retry-After": "1"},
    ],
)
def test_retry_after_is_obeyed(headers, monkeypatch):
    clock = MockClock(monkeypatch, "prover.models.endpoint", is_paused=True)
    monkeypatch.setattr(CancellationToken, "wait", lambda _, seconds: clock.sleep(seconds))
    request_times = []
    replies = [(429, headers, {}), RFL]
    with serve_replies(lambda _: request_times.append(clock.monotonic()) or replies.pop(0)) as (url, _):
        assert ExternalProver(url).generate_whole_proof(THEOREM) == "rfl"
    assert request_times[1] - request_times[0] == pytest.approx(1)


@pytest.mark.parametrize(
    "retry_after",
    ["3600", formatdate(time.time() + 7200, usegmt=True), time.asctime(time.gmtime(time.time() + 7200))],
    ids=["seconds", "date", "date without a zone"],
)
def test_no_request_is_sent_during_a_long_retry_delay(retry_after):
    with serve_replies((429, {"Retry-After": retry_after}, {})) as (url, requests):
        prover = ExternalProver(url)
        for _ in range(2):
            with pytest.raises(ProverError, match="paused"):
                prover.generate_whole_proof(THEOREM)
    assert len(requests) == 1


def test_retries_and_repairs_count_toward_max_requests():
    busy_reply, invalid_reply = (503, {"Retry-After": "0"}, {}), create_chat_reply("```lean4\nrfl\n```")
    with (
        serve_replies(busy_reply, invalid_reply, busy_reply) as (url, requests),
        open_solver("opaque n : Nat\nexample : n = 2 := by\n  sorry\n") as file,
    ):
        search_holes(file, ExternalProver(url, repairs=9, max_requests=4, alone=True))
    assert len(requests) == 4


def stream_forever(handler):
    handler.send_response(200)
    handler.end_headers()
    while True:
        handler.wfile.write(b" ")
        time.sleep(0.05)


@pytest.mark.parametrize("reply", [lambda handler: handler.rfile.read(1), stream_forever], ids=["silent", "streaming"])
def test_a_reply_that_never_ends_times_out_and_is_not_retried(reply):
    with serve_replies(reply) as (url, requests), pytest.raises(ProverError, match=r"did not answer in 0\.5 s"):
        ExternalProver(url, timeout=0.5).generate_whole_proof(THEOREM)
    assert len(requests) <= 1


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (lambda _: None, "cannot be reached"),
        ((200, {}, b"<html>"), "JSON"),
        ((200, {}, {"choices": [3]}), "format"),
        ((401, {}, {}), "LSP_PROVER_API_KEY"),
        ((404, {}, {"error": "no such model"}), "no such model"),
        ((403, {}, {}), "may use this model"),
        ((400, {}, {"error": {"message": "why", "code": 400}}), "400: 'why'$"),
        ((400, {}, {"object": "error", "message": "why"}), "400: 'why'$"),
        ((405, {}, {"detail": "why"}), "405: 'why'$"),
        ((200, {}, {"error": {"message": "why"}}), "200: 'why'$"),
        ((307, {"Location": "/elsewhere"}, {}), "307"),
    ],
)
def test_each_failure_has_a_specific_error_message(reply, message):
    with serve_replies(reply) as (url, requests), pytest.raises(ProverError, match=message):
        ExternalProver(url).generate_whole_proof(THEOREM)
    assert len(requests) == 1


@pytest.mark.parametrize(
    "reply",
    [
        create_chat_reply(""),
        create_chat_reply(None),
        (200, {}, {"choices": []}),
        create_chat_reply("<think>\nSo", "length"),
    ],
)
def test_an_empty_reply_is_not_cached(reply):
    with serve_replies(reply, RFL) as (url, _):
        prover = ExternalProver(url)
        assert [prover.generate_whole_proof(THEOREM) for _ in range(2)] == ["", "rfl"]


def test_the_search_completes_a_truncated_proof():
    reply = create_chat_reply(f"```lean4\nrefine ⟨?_, ?_⟩\n· {WITNESS_PROOF}\n· exact Nat.add_co", "length")
    with serve_replies(reply) as (url, _):
        text = f"example (a b : Nat) : ({WITNESS_GOAL}) ∧ a + b = b + a := by\n  sorry\n"
        assert "123" in assert_provable(text, ExternalProver(url, repairs=0))


@pytest.mark.parametrize("url", ["localhost:8080", "http://user:secret@localhost/v1", "http://localhost/v1?key=secret"])
def test_an_invalid_base_url_is_not_echoed(url):
    with pytest.raises(ProverError, match="base_url") as caught:
        ExternalProver(url)
    assert "secret" not in str(caught.value)


def test_a_redirect_is_not_followed(monkeypatch):
    monkeypatch.setenv("LSP_PROVER_API_KEY", KEY)
    with (
        serve_replies(RFL) as (other, received),
        serve_replies((308, {"Location": f"{other}/chat/completions"}, b"")) as (url, _),
        pytest.raises(ProverError, match="redirects are not followed"),
    ):
        ExternalProver(url).generate_whole_proof(THEOREM)
    assert not received


def test_loopback_bypasses_the_proxy(monkeypatch):
    with serve_replies(RFL) as (proxy, proxied), serve_replies(RFL) as (url, _):
        monkeypatch.setenv("http_proxy", proxy.removesuffix("/v1"))
        monkeypatch.setenv("no_proxy", "")
        assert ExternalProver(url).generate_whole_proof(THEOREM) == "rfl"
    assert not proxied


def test_loopback_hosts_are_local():
    hosts = ["localhost", "llm.localhost", "127.0.1.1", "0.0.0.0", "[::1]", "[::]"]
    assert all(ExternalProver(f"http://{host}:8000/v1").is_local for host in hosts)
    assert not ExternalProver("http://localhost.invalid/v1").is_local


def test_an_invalid_proxy_is_reported_without_its_password(monkeypatch):
    monkeypatch.setenv("https_proxy", "gopher://user:secret@proxy.invalid")
    monkeypatch.setenv("no_proxy", "")
    with pytest.raises(ProverError, match="HTTPS_PROXY") as caught:
        ExternalProver("https://model.invalid/v1")
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(
    "reply, expected",
    [
        (create_chat_reply(f'```lean4\nexact (fun _ => ⟨1234567, rfl⟩) "{KEY}"\n```'), '"[key]"'),
        ((404, {}, {"error": f"no model for {KEY}"}), "no model for [key]"),
    ],
    ids=["proof", "error"],
)
def test_an_echoed_key_is_redacted(tmp_path, reply, expected):
    (tmp_path / "A.lean").write_text(f"example : {WITNESS_GOAL} := by\n  sorry\n")
    with serve_replies(reply) as (url, _):
        prover = f"ExternalProver({url!r}, alone=True)"
        process = run_prove(tmp_path, "A.lean", "--no-store", "--prover", prover, LSP_PROVER_API_KEY=KEY)
    output = process.stdout.decode() + process.stderr
    assert expected in output and KEY not in output


@pytest.mark.parametrize("url", ["http://models.invalid/v1", "http://llm.localhost/v1"])
def test_a_key_is_not_sent_in_clear_text_to_another_host(monkeypatch, url):
    monkeypatch.setenv("LSP_PROVER_API_KEY", KEY)
    with pytest.raises(ProverError, match="clear text"):
        ExternalProver(url)
    assert not ExternalProver("https://models.invalid/v1").is_local


def test_an_edit_cancels_the_pending_request():
    is_closed, cancellation = threading.Event(), CancellationToken()

    def wait_for_close(handler):
        cancellation.set()
        handler.rfile.read(1)
        is_closed.set()

    with serve_replies(wait_for_close) as (url, requests), open_solver(f"example : {WITNESS_GOAL} := sorry") as file:
        load_file(file)
        with contextlib.suppress(Interrupted):
            file.run_job(file.jobs[0], ExternalProver(url, alone=True, timeout=600), cancellation)
        assert len(requests) == 1 and not is_closed.is_set()
        file.update_text(file.source.text.replace(" + n = ", " + 2 = "))
        load_file(file)
        assert is_closed.wait(WAIT_TIMEOUT_SECONDS)


@pytest.mark.parametrize(("is_in_editor", "limit", "expected"), [(True, None, 100), (False, None, 110), (False, 3, 3)])
def test_paid_requests_have_an_hourly_limit_in_an_editor(monkeypatch, is_in_editor, limit, expected):
    monkeypatch.setenv("LSP_PROVER_API_KEY", KEY)
    with serve_replies(RFL) as (url, requests):
        prover = ExternalProver(url, max_requests_per_hour=limit)
        prover.is_in_editor = is_in_editor
        for index in range(110):
            with contextlib.suppress(ProverError):
                prover.generate_whole_proof(Theorem("t", f"theorem t : {index} = {index} := by"))
    assert len(requests) == expected


@pytest.mark.parametrize("proof", ["intro k hk\n  exact hk ▸ rfl", "exact hk ▸ rfl"])
def test_the_theorem_in_a_prompt_keeps_a_local_definition(proof):
    text = (
        "example (n : Nat) : True := by\n  let k := 3\n  have : n = k → n = 3 := by\n    intro hk\n    sorry\n  trivial"
    )
    with serve_replies(create_chat_reply(f"```lean4\nby\n  {proof}\n```".replace("by\n", "theorem t : _ := by\n"))) as (
        url,
        requests,
    ):
        assert_provable(text, ExternalProver(url, alone=True))
    statement = requests[0]["messages"][0]["content"].split("```")[1].removeprefix("lean4\n")
    assert statement == "theorem _example (n : Nat) : let k : Nat := 3; ∀ (hk : n = k), n = 3 := by\n"
    assert "error" not in run_lean(f"{statement}  intro k hk\n  exact hk")
