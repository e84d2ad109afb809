"""A reply that arrives after the hole's timeout."""

import asyncio
import threading
from contextlib import closing
from types import SimpleNamespace

import pytest
from mcp import Client
from mocks import WITNESS_GOAL, WITNESS_PROOF, ScriptedProver, create_chat_reply, serve_replies

from lsp_prover.cli.deadline import Deadline
from lsp_prover.cli.file_run import Callbacks, FileRequest, FileRun
from lsp_prover.cli.mcp.server import create_server
from lsp_prover.cli.mcp.tools import ToolRunner
from lsp_prover.cli.options import ProveOptions
from lsp_prover.settings import Settings
from prover.models.search import ModelSearch
from prover.session import DocumentOptions, Session, SolverOptions
from tests.lsp.waiting import WAIT_TIMEOUT_SECONDS, wait_until
from tests.proving import open_solver, search_holes

WITNESS_TEXT = f"example : {WITNESS_GOAL} := by\n  sorry\n"


def test_late_replies_are_checked_and_do_not_block_other_holes(tmp_path):
    may_reply = threading.Event()

    def reply_late(handler):
        assert may_reply.wait(WAIT_TIMEOUT_SECONDS)
        # The first proof of each hole is wrong, so that the repair is late too.
        return create_chat_reply(WITNESS_PROOF if len(handler.body["messages"]) > 1 else "exact ⟨1, rfl⟩")

    text = "".join(f"theorem t{index} : {WITNESS_GOAL} := by\n  sorry\n" for index in range(3))
    with serve_replies(reply_late) as (url, requests), closing(Session()) as session:
        options = DocumentOptions(SolverOptions(0.3, 2), f"ExternalProver({url!r}, alone=True, timeout=300)")
        document = session.open_document(tmp_path / "A.lean", text, options)
        wait_until(lambda: sum(job.reply_search is not None for job in document.solver.jobs) == 3)
        may_reply.set()
        session.wait_until_idle(document)
        assert [hole.suggestions[0].text for hole in session.get_holes(document)] == [WITNESS_PROOF] * 3
    assert len(requests) == 6


@pytest.mark.parametrize("prompt", ["chat", "llmstep"])
def test_a_reply_after_late_timeout_is_reported(prompt, caplog):
    may_reply = threading.Event()
    prover = ScriptedProver(lambda _: [WITNESS_PROOF] * may_reply.wait(WAIT_TIMEOUT_SECONDS), prompt, alone=True)
    prover.late_timeout = 0.1
    prover.inference_client.start_loading().result()
    with open_solver(WITNESS_TEXT, 0.2) as file:
        (job,) = search_holes(file, prover)
    may_reply.set()
    assert not job.suggestions and "Raise `late_timeout`" in caplog.text


@pytest.fixture
def late_model(monkeypatch):
    """Each search that starts to await the reply calls the next of `steps`. The model replies after `may_reply.set`."""
    model, create_reply_search = SimpleNamespace(may_reply=threading.Event(), steps=[]), ModelSearch.create_reply_search

    def await_reply(search):
        if (reply_search := create_reply_search(search)) and model.steps:
            model.steps.pop(0)()
        return reply_search

    monkeypatch.setattr(ModelSearch, "create_reply_search", await_reply)
    with serve_replies(lambda _: model.may_reply.wait(120) and create_chat_reply(WITNESS_PROOF)) as (url, _):
        prover = f"ExternalProver({url!r}, alone=True, timeout=300)"
        model.settings = Settings(prover=prover, timeout=0.3, storeProofs=False)
        yield model
        model.may_reply.set()


def test_prove_holes_returns_a_late_reply(tmp_path, late_model):
    async def call_tool(runner):
        async with Client(create_server(runner)) as client:
            return await client.call_tool("prove_holes", {"path": "A.lean", "text": WITNESS_TEXT})

    late_model.steps = [late_model.may_reply.set]
    with closing(ToolRunner(tmp_path, late_model.settings)) as runner:
        (hole,) = asyncio.run(call_tool(runner)).structured_content["holes"]
    assert (hole["status"], hole["proof"]) == ("proved", WITNESS_PROOF)


@pytest.mark.parametrize("is_reply_in_time", [True, False])
def test_a_reply_is_awaited_until_the_deadline(tmp_path, late_model, is_reply_in_time):
    deadline = Deadline()
    late_model.steps = [
        lambda: setattr(deadline, "search_end_time", 0),
        late_model.may_reply.set if is_reply_in_time else lambda: setattr(deadline, "hint_end_time", 0),
    ]
    request = FileRequest(tmp_path / "A.lean", late_model.settings, WITNESS_TEXT, deadline=deadline)
    with closing(Session()) as session:
        (result,) = FileRun(session, request, ProveOptions(), Callbacks(lambda *_: None)).prove_file().results
    assert result.proof == (WITNESS_PROOF if is_reply_in_time else None)
    assert is_reply_in_time or (result.open_hole.timed_out and "timed out" in result.message)
