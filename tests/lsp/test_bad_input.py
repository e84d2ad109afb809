"""Each fault gets one message with its cause and its remedy. The server stays up, and edits nothing."""

import subprocess

import pytest

from tests.lsp.lean import EASY, get_path_without, make_project
from tests.lsp.toolchains import add_toolchain, create_elan_environment
from tests.lsp.waiting import wait_until


def assert_fault_reported(client, text, *expected):
    file = client.open_file(text)
    wait_until(lambda: client.messages)
    (message,) = client.messages
    assert all(part in message for part in expected), message
    # Typing makes the server try again, and fail again.
    file.change_text("\n" + text)
    wait_until(
        lambda: [diagnostic["range"] for diagnostic in file.diagnostics] == [file.get_hole_range()],
        describe_failure=lambda: file.diagnostics,
    )
    assert expected[0] in file.diagnostics[0]["message"]
    file.wait_for_hover(expected[0])
    assert all("longer" in action["title"] for action in file.get_actions())
    assert all(lens["command"]["title"].startswith("Failed") for lens in file.get_lenses())
    assert client.messages == [message] and not client.get_received("workspace/applyEdit")
    return file


def test_no_lean(start_server, tmp_path):
    client = start_server(environment={"PATH": get_path_without("lean"), "ELAN_HOME": str(tmp_path / "none")})
    assert_fault_reported(client, EASY, "Lean was not found", "elan")


def test_a_server_build_that_fails(start_server, tmp_path):
    add_toolchain(tmp_path, tmp_path / "odd", lake="echo 'error: unknown constant'; exit 1")
    assert_fault_reported(
        start_server(environment=create_elan_environment(tmp_path)),
        EASY,
        "does not build",
        "Use Lean",
        "unknown constant",
    )


def test_imports_that_were_never_built(start_server, tmp_path):
    make_project(tmp_path, build=False)
    file = assert_fault_reported(start_server(), "import Base\n" + EASY, "cannot be loaded", "lake build")
    subprocess.run(["lake", "build"], cwd=tmp_path, check=True, capture_output=True)
    file.wait_for_action()


def test_a_broken_lakefile(start_server, tmp_path):
    (tmp_path / "lakefile.toml").write_text("name = [")
    file = assert_fault_reported(start_server(), EASY, "Lake cannot load the project", "Fix its lakefile")
    make_project(tmp_path)
    file.wait_for_action()


@pytest.mark.parametrize("name", ["prover:Missing", "missing.py:Mine", "pathlib:Path"])
def test_an_unknown_prover_class(start_server, name):
    client = start_server(prover=name)
    file = assert_fault_reported(client, EASY, "cannot be loaded", name, "module:Class")
    client.send_settings()
    file.wait_for_action()


def test_a_prover_that_raises(start_server):
    client = start_server(prover_class="RaisingProver")
    file = assert_fault_reported(client, EASY, "raised ValueError", "weights", "choose another prover")
    assert "](" not in client.messages[0] and r"\[weights\]" in file.wait_for_hover("weights")
    client.send_settings()
    file.wait_for_action()
