"""`lsp-prover mcp`, driven by the SDK's own client."""

import asyncio
import contextlib
import json
import os
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil
import pytest
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.oauth import BearerAuth

from lsp_prover.cli.mcp.content import create_compact_records, format_report
from lsp_prover.cli.mcp.tools import TOOLS, Arguments, ToolRunner
from lsp_prover.cli.results import FileReport, OpenHole, Result, abbreviate_lemma
from lsp_prover.cli.selection import split_line_numbers
from lsp_prover.settings import Settings
from prover import BestFirstProver
from prover.session import CancellationToken, Session
from prover.text import TextEdit, apply_edits
from tests.commands import COMMAND, run_cli
from tests.lsp.waiting import assert_terminated, wait_until
from tests.proving import SEARCH_TIMEOUT, load_file, open_solver, run_lean, search_holes

EASY = "theorem easy (a b : Nat) : a + b = b + a := by\n  sorry\n"
FALSE = "theorem wrong (n : Nat) : 0 < n := sorry\n"
#: It has no proof and no counterexample, and its search does not run out of tactics.
HARD = "opaque f : Nat → Nat\ntheorem hard (l : List Nat) : l.map f = l := sorry\n"
BROKEN = "theorem broken (a b : Nat) : a * b = b * a := Nat.comm_mul a b\n"
LONG = "theorem long (a b : Nat) (h : a < b) : a < b + 1 := by\n  have g : b < b + 1 := by omega -- why\n  omega\n"
OPTIONS = ["--no-store", "--timeout", str(SEARCH_TIMEOUT)]


@dataclass
class HttpServer:
    process: psutil.Popen
    directory: Path
    url: str
    token: str

    def connect(self, **options):
        return Client(self.url, auth=BearerAuth(self.token), **options)

    def call_tool(self, name, **arguments):
        async def call():
            async with self.connect() as client:
                return await client.call_tool(name, arguments)

        return asyncio.run(call())


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    directory = tmp_path_factory.mktemp("mcp") / "my project"
    directory.mkdir()
    with psutil.Popen([*COMMAND, "mcp", "--http", "0", *OPTIONS], cwd=directory, stdout=subprocess.PIPE) as process:
        url, token = (process.stdout.readline().split()[1].decode() for _ in range(2))
        try:
            yield HttpServer(process, directory, url, token)
        finally:
            children = process.children(recursive=True)
            process.send_signal(signal.SIGTERM)
            assert_terminated([process, *children])


def get_text(result):
    return "".join(block.text for block in result.content)


def apply_records(text, records):
    return apply_edits(text, [TextEdit(**record["edit"]) for record in records if record["edit"]])


def test_prove_holes_returns_the_records_of_the_command_line_and_writes_only_on_request(server):
    text = "\ufeff" + (EASY + FALSE + "example : 1 = 1 := by stop rfl\n").replace("\n", "\r\n")
    (file := server.directory / "A é.lean").write_bytes(text.encode())
    holes = server.call_tool("prove_holes", path=file.name).structured_content["holes"]
    printed = run_cli(server.directory, "prove", file.name, "--json", "--no-store").stdout.splitlines()
    records = sorted(map(json.loads, printed), key=lambda record: record["line"])
    assert [(list(h), h["file"], h["line"], h["status"]) for h in holes] == [
        (list(r), r["file"], r["line"], r["status"]) for r in records
    ]
    assert [hole["status"] for hole in holes] == ["proved", "refuted", "open"] and file.read_bytes() == text.encode()
    result = server.call_tool("prove_holes", path=str(file), line=1, write=True)
    assert file.read_bytes().decode() == apply_records(text, result.structured_content["holes"]) != text
    assert get_text(result).startswith("2:3 proved: ") and get_text(result).endswith("Written.")


def test_an_open_hole_has_hints_and_states_its_timeout(server):
    # The hints get a share of a deadline, which may be too short on a busy machine.
    for name, limits in [("timeout", [0.5]), ("deadline", [2, 4, 8, 16, 16, 16])]:
        for seconds in limits:
            result = server.call_tool("prove_holes", path="Unsaved.lean", text=HARD, **{name: seconds})
            holes = result.structured_content["holes"]
            if holes and holes[0].get("lemmas"):
                break
        (hole,) = holes
        assert (hole["status"], hole["timed_out"], result.is_error) == ("open", True, False)
        assert hole["goal"].endswith("⊢ List.map f l = l") and "timed out" in get_text(result)
        assert any("map" in lemma for lemma in hole["lemmas"]) and {"stuck_goal", "partial_proof"} <= hole.keys()
    assert not (server.directory / "Unsaved.lean").exists()


def test_the_other_tools(server):
    text = BROKEN + LONG + FALSE + EASY + "theorem failing (n : Nat) : n < 2 * n := by omega\n"
    arguments = {"path": "B.lean", "text": text}
    (repaired,) = server.call_tool("repair_proof", **arguments, line=1).structured_content["results"]
    assert repaired["message"] == "replaced `Nat.comm_mul` with `Nat.mul_comm`"
    (shortened,) = server.call_tool("shorten_proof", **arguments, line=3).structured_content["results"]
    assert (shortened["status"], shortened["declaration"]) == ("shortened", "long")
    edited = apply_records(BROKEN + LONG, [repaired, shortened])
    assert "-- why" in edited and "have" not in edited and run_lean(edited) == ""
    holes = server.call_tool("find_counterexample", **arguments).structured_content["holes"]
    assert [hole["message"] for hole in holes] == ["Counterexample: n = 0", "No counterexample was found"]
    (failing,) = server.call_tool("find_counterexample", **arguments, line=8).structured_content["holes"]
    assert failing["status"] == "refuted" and "n = 0" in failing["message"]


def test_bad_arguments_get_an_error_that_names_the_cause(server):
    (outside := server.directory.parent / "Outside.lean").write_text(EASY)
    (inside := server.directory / "Inside.lean").write_text(EASY)
    (server.directory / "Link.lean").symlink_to(outside)
    (server.directory / "Directory.lean").mkdir()
    cases = [
        ({}, "path: Field required"),
        ({"path": "notes.txt"}, "path: String should match"),
        ({"path": "Missing.lean"}, "No such file"),
        ({"path": "Directory.lean"}, "not a regular file"),
        ({"path": inside.name, "line": 0}, "line: "),
        ({"path": inside.name, "line": 99}, "has no line 99"),
        ({"path": inside.name, "text": EASY.replace("\n", "\r"), "line": 2}, "LF or CRLF"),
        ({"path": inside.name, "timeout": -1}, "timeout: "),
        ({"path": inside.name, "text": 1}, "text: "),
        ({"path": inside.name, "text": "-- lsp-prover: skip-file\n" + EASY}, "skip-file"),
        ({"path": inside.name, "wirte": True}, "wirte: Extra inputs"),
    ]
    write_cases = [
        ({"path": "../Outside.lean"}, "outside the project"),
        ({"path": "Link.lean"}, "outside the project"),
        ({"path": ".lake/packages/A.lean"}, "dependency"),
        ({"path": inside.name, "text": "\n" + EASY}, "differs from"),
    ]

    async def call_tools():
        async with server.connect() as client:
            tools = (await client.list_tools()).tools
            assert [t.name for t in tools] == ["prove_holes", "repair_proof", "shorten_proof", "find_counterexample"]
            for tool in tools:
                writes = [({**arguments, "write": True}, cause) for arguments, cause in write_cases]
                for arguments, cause in cases + writes * ("write" in tool.input_schema["properties"]):
                    result = await client.call_tool(tool.name, arguments)
                    assert result.is_error and cause in get_text(result), (tool.name, arguments)
            assert "Try line 2" in get_text(await client.call_tool("prove_holes", {"path": inside.name, "line": 3}))
            with pytest.raises(MCPError, match="prove_holes"):
                await client.call_tool("prove", {})

    asyncio.run(call_tools())
    assert outside.read_text() == inside.read_text() == EASY


def test_http_needs_the_token_and_a_local_host_and_origin(server):
    def get_status_code(**headers):
        request = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
        return httpx.post(server.url, json=request, headers=headers, trust_env=False).status_code

    authorization = f"Bearer {server.token}"
    assert get_status_code() == get_status_code(Authorization=authorization + "x") == 401
    assert get_status_code(Authorization=authorization, Origin="http://page.invalid") == 403
    assert get_status_code(Authorization=authorization, Host="page.invalid") == 421
    assert {c.laddr.ip for c in server.process.net_connections() if c.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
    result = run_cli(server.directory, "mcp", "--http", 0, LSP_PROVER_TOKEN="short")
    assert result.returncode == 2 and "LSP_PROVER_TOKEN" in result.stderr


async def start_search(client, **arguments):
    """Starts a call, and returns its task once its progress shows a running search."""
    is_searching, numbers = asyncio.Event(), []

    async def record_progress(number, _, message):
        numbers.append(number)
        if message.startswith("Searched"):
            is_searching.set()

    task = asyncio.create_task(client.call_tool("prove_holes", arguments, progress_callback=record_progress))
    await is_searching.wait()
    assert numbers == sorted(set(numbers))
    return task


def is_idle(process):
    try:
        return all(child.cpu_percent(0.2) < 5 for child in process.children() if child.name() != "sh")
    except psutil.NoSuchProcess:
        return is_idle(process)


def wait_until_idle(process):
    wait_until(lambda: is_idle(process))


def test_two_clients_share_a_file_and_a_cancelled_call_writes_nothing(server):
    (file := server.directory / "Shared.lean").write_text(EASY + HARD)

    async def run_clients():
        async with server.connect() as first, server.connect(mode="legacy") as second:
            task = await start_search(first, path=file.name, timeout=600, write=True)
            text = EASY.replace("easy", "other")
            result = await second.call_tool("prove_holes", {"path": file.name, "text": text})
            assert [(h["declaration"], h["status"]) for h in result.structured_content["holes"]] == [
                ("other", "proved")
            ]
            assert not task.done()
            task.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await task
            await asyncio.to_thread(wait_until_idle, server.process)
            return await first.call_tool("prove_holes", {"path": file.name, "line": 2})

    assert [hole["status"] for hole in asyncio.run(run_clients()).structured_content["holes"]] == ["proved"]
    assert file.read_text() == EASY + HARD


@pytest.mark.parametrize("tool", ["repair_proof", "shorten_proof", "find_counterexample"])
def test_cancelling_another_tool_stops_lean(server, tool):
    endless = "set_option maxHeartbeats 0 in\ndef endless : Nat := by repeat' all_goals repeat' skip\n"

    async def cancel_call():
        async with server.connect() as client:
            task = asyncio.create_task(client.call_tool(tool, {"path": "Endless.lean", "text": endless + FALSE}))
            await asyncio.to_thread(wait_until, lambda: not is_idle(server.process))
            assert task.cancel()
            await asyncio.gather(task, return_exceptions=True)
            await asyncio.to_thread(wait_until_idle, server.process)
            return await client.call_tool(tool, {"path": "Endless.lean", "text": FALSE})

    assert not asyncio.run(cancel_call()).is_error


def test_stdio_cancels_a_call_and_no_process_outlives_the_client(tmp_path):
    parameters = StdioServerParameters(
        command=sys.executable, args=[*COMMAND[1:], "mcp", *OPTIONS], cwd=tmp_path, env=dict(os.environ)
    )

    async def run_client():
        async with Client(parameters) as client:
            (process,) = (child for child in psutil.Process().children() if child.cmdline()[-4:] == ["mcp", *OPTIONS])
            (await start_search(client, path="A.lean", text=HARD, timeout=600)).cancel()
            await asyncio.to_thread(wait_until_idle, process)
            result = await client.call_tool("prove_holes", {"path": "A.lean", "text": EASY})
            assert result.structured_content["holes"][0]["status"] == "proved"
            task = await start_search(client, path="A.lean", text=HARD, timeout=600)
            processes = [process, *process.children(recursive=True)]
        await asyncio.gather(task, return_exceptions=True)
        return processes

    assert_terminated(asyncio.run(run_client()))
    assert not list(tmp_path.iterdir())


def test_the_memory_limit_is_named(tmp_path):
    parameters = StdioServerParameters(
        command=sys.executable,
        args=[*COMMAND[1:], "mcp", "--memory", "1", *OPTIONS],
        cwd=tmp_path,
        env=dict(os.environ),
    )

    async def call():
        async with Client(parameters, mode="legacy") as client:
            return await client.call_tool("prove_holes", {"path": "A.lean", "text": HARD})

    result = asyncio.run(call())
    assert result.is_error and "memory limit of 1 MB" in get_text(result)


def test_importing_the_other_commands_loads_no_sdk_and_starts_no_thread():
    script = "import sys, threading, lsp_prover.cli.run, lsp_prover.lsp.server\n"
    script += "assert 'mcp' not in sys.modules and threading.active_count() == 1"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.parametrize(
    ("hole_count", "arguments", "settings", "expected"),
    [(1, {}, {}, 10), (4, {}, {}, 5), (11, {}, {}, 2), (4, {"timeout": 30}, {}, 30), (4, {}, {"timeout": 8}, 8)],
)
def test_holes_divide_the_default_timeout(tmp_path, monkeypatch, hole_count, arguments, settings, expected):
    timeouts, text = [], "example : True := sorry\n" * hole_count
    monkeypatch.setattr(Session, "search_holes", lambda *arguments: timeouts.append(arguments[-1]))
    with contextlib.closing(ToolRunner(tmp_path, Settings(storeProofs=False, **settings))) as runner:
        call = Arguments(path="A.lean", text=text, **arguments)
        runner.run_tool(TOOLS["prove_holes"], call, CancellationToken(), lambda *_: None)
    assert timeouts == [expected]


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("∀ {a b : ℕ}, a < b →\n  a ≠ b", "a < b → a ≠ b"),
        ("∀ {M : Type u} [inst : MulOneClass M] (a : M), a * 1 = a", "∀ [MulOneClass M] (a : M), a * 1 = a"),
        ("∀ {s : { n // 0 < n }}, ∀ {k : ℕ}, k < k + s", "∀ {s : { n // 0 < n }}, ∀ {k : ℕ}, k < k + s"),
    ],
)
def test_a_lemma_omits_its_leading_implicit_binders(statement, expected):
    assert abbreviate_lemma(f"name : {statement}") == f"name : {expected}"


def test_the_text_repeats_no_statement_and_no_hypothesis():
    hole = OpenHole(True, "a : A\nh :\n  P a\n⊢ Q", "a : A\nh :\n  R a\n⊢ Q", None, ("rule : P a → Q",))
    text = format_report(FileReport(Path(), results=[Result(1, 1, None, "open", "Gave up", open_hole=hole)] * 2))
    assert text.count("P a → Q") == 1 and text.endswith("[stuck at]\n…\nh :\n  R a\n⊢ Q\n[lemmas]\nrule")


@pytest.mark.parametrize(("hole_count", "lemma_count"), [(2, 5), (3, 3), (11, 1)])
def test_the_records_of_open_holes_divide_their_lemmas_and_keep_every_field(hole_count, lemma_count):
    hole = OpenHole(True, "a : A\n⊢ Q", "a : A\n⊢ P", None, tuple(f"rule{index} : P" for index in range(5)))
    report = FileReport(Path(), results=[Result(1, 1, None, "open", "Gave up", open_hole=hole)] * hole_count)
    hints = {"stuck_goal": "…\n⊢ P", "lemmas": hole.lemmas[:lemma_count]}
    assert create_compact_records(report) == [record | hints for record in report.create_records()]


def test_the_search_of_a_tool_ends_at_its_first_proof():
    text = "def double (n : Nat) := n + n\nexample (l : List Nat) : (l.map double).sum = 2 * l.sum := sorry"
    with open_solver(text, finds_alternatives=False, finds_shorter_proofs=False) as file:
        load_file(file)
        (job,) = file.jobs
        while job.stage == "search":
            file.run_job(job, BestFirstProver(), CancellationToken())
        first_proof_heartbeats = job.heartbeats
        search_holes(file)
        assert job.is_proved and job.heartbeats == first_proof_heartbeats


def test_a_location_may_have_an_uppercase_extension():
    assert split_line_numbers([Path("A.LEAN:9:3")]) == ([Path("A.LEAN")], {Path("A.LEAN").resolve(): 9})
