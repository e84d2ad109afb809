"""VS Code with the packaged extension. With `LSP_PROVER_PICTURES=docs/images`, the docs' screenshots are taken."""

import json
import os
import shutil
import subprocess
import sysconfig
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psutil
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.editors import vscode
from tests.editors.programs import ROOT, create_path_without, install_lean
from tests.lsp.client import PROVERS
from tests.lsp.lean import EASY, ROOTS, WIDE, assert_accepted, make_project
from tests.lsp.waiting import wait_until

WIDE_CRLF = f"import Base\n{WIDE}example : double 2 = 4 := by\n  sorry\n".replace("\n", "\r\n")
BROKEN = "example (a b : Nat) : a * b = b * a := Nat.comm_mul a b\nexample (a : Nat) : a ≤ a + 2 := by exact trivial\n"
#: A workspace must not choose the code that runs.
IGNORED_WORKSPACE_SETTINGS = {"lspProver.path": "/missing/theirs", "lspProver.prover": "theirs.py:Theirs"}


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield vscode.launch_browser(playwright)


@pytest.fixture(scope="module")
def prover_extensions(tmp_path_factory):
    vscode.package_extension()
    return vscode.install_extensions(tmp_path_factory.mktemp("prover_extensions"), [vscode.VSIX])


@pytest.fixture(scope="module")
def lean_extensions(prover_extensions, tmp_path_factory):
    directory, modules = tmp_path_factory.mktemp("both"), ROOT / "vscode-extension" / "node_modules"
    source = shutil.copytree(Path(__file__).with_name("lean_extension"), directory / "source")
    for tool, arguments in [
        ("esbuild", "extension.js --bundle --platform=node --external:vscode --outfile=bundle.js"),
        ("vsce", "package --no-dependencies --allow-missing-repository --skip-license --out lean.vsix"),
    ]:
        environment = {**os.environ, "NODE_PATH": str(modules)}
        subprocess.run([modules / ".bin" / tool, *arguments.split()], cwd=source, env=environment, check=True)
    return vscode.install_extensions(directory, [vscode.VSIX, source / "lean.vsix"])


@contextmanager
def start_editor(browser, directory, extensions, files, *, environment=None, settings=None):
    """Opens a workspace with `files`. A start takes 15 s of CPU time, so tests share an editor where they can."""
    for name, text in files.items():
        (file := directory / "my project" / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(text.encode())
    with closing(vscode.VSCode(browser, directory, extensions, environment or {})) as code:
        code.write_settings(settings or {})
        code.open_workspace(directory / "my project")
        yield code


def reset_editor(code, tmp_path):
    code.page.screenshot(path=tmp_path / "last.png")
    code.close_files()
    if not code.page.locator(".explorer-folders-view").is_visible():
        code.run_command("View: Toggle Primary Side Bar Visibility")


@pytest.fixture(scope="module")
def shared_editor(browser, prover_extensions, tmp_path_factory):
    directory = tmp_path_factory.mktemp("code")
    make_project(directory / "my project", "def double (n : Nat) := n + n\n")
    files = {"Exercises.lean": (ROOT / "examples" / "Exercises.lean").read_text("utf-8"), "My File.lean": WIDE_CRLF}
    with start_editor(browser, directory, prover_extensions, files) as code:
        yield code


@pytest.fixture
def editor(shared_editor, tmp_path):
    """With our extension alone, and the default prover."""
    yield shared_editor
    reset_editor(shared_editor, tmp_path)
    shared_editor.write_settings({})


@pytest.fixture(scope="module")
def shared_blocking_editor(browser, lean_extensions, tmp_path_factory):
    directory = tmp_path_factory.mktemp("code")
    files = {
        "Test.lean": EASY,
        "Broken.lean": BROKEN,
        "Timeout.lean": EASY,
        "lsp-prover.toml": "timeout = 600",
        ".vscode/settings.json": json.dumps(IGNORED_WORKSPACE_SETTINGS),
    }
    settings = {"lspProver.prover": f"{PROVERS}:BlockingProver", "lspProver.timeout": 600}
    environment = {"RELEASE_FILE": str(directory / "released")}
    with start_editor(browser, directory, lean_extensions, files, environment=environment, settings=settings) as code:
        yield code


@pytest.fixture
def blocking_editor(shared_blocking_editor, tmp_path):
    """With Lean's own server too, and a prover that finds no proof until `release_prover` is called."""
    yield (code := shared_blocking_editor)
    reset_editor(code, tmp_path)
    (code.home / "released").unlink(missing_ok=True)
    write_workspace_settings(code, {})


def release_prover(code):
    (code.home / "released").touch()


def write_workspace_settings(code, settings):
    (code.workspace_directory / ".vscode/settings.json").write_text(json.dumps(IGNORED_WORKSPACE_SETTINGS | settings))


def take_screenshot(code, name):
    if directory := os.environ.get("LSP_PROVER_PICTURES"):
        code.page.screenshot(path=Path(directory) / f"{name}.png")


def find_servers(code):
    servers = []
    for child in psutil.Process(code.process.pid).children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            servers += [child] if " ".join(child.cmdline()).endswith("lsp-prover serve") else []
    return servers


def test_progress_then_the_quick_fix_beside_leans_own_server(blocking_editor):
    code = blocking_editor
    code.open_file("Test.lean")
    warning = code.page.locator(".squiggly-warning")
    expect(warning).to_have_count(1)
    expect(code.locate_lens("Searching")).to_be_visible()
    expect(code.status).to_contain_text("0/1 proved")
    code.move_cursor(2, 4)
    code.wait_for_hover(r"searching · .* [1-9]\d* tactics tried.*⊢ a ≤ b")
    release_prover(code)
    expect(code.locate_lens("Prove this sorry: omega")).to_be_visible()
    code.open_quick_fix("Prove this sorry: omega")
    code.keyboard.press("Enter")
    code.wait_until_filled()
    expect(warning).to_have_count(0)
    assert_accepted(code.save_file("Test.lean"))
    expect(code.page.locator(".notification-toast")).to_have_count(0)


def test_a_file_of_exercises(editor):
    code = editor
    code.open_file("Exercises.lean")
    code.run_command("View: Toggle Primary Side Bar Visibility")
    code.page.set_viewport_size({"width": 1000, "height": 680})
    expect(code.status).to_contain_text("/4 proved")
    expect(code.status.locator(".codicon-loading")).to_have_count(0)
    expect(code.locate_lens("Searching")).to_have_count(0)
    code.status.click()
    expect(code.page.locator(".quick-input-list")).to_contain_text("Fill every proved hole")
    take_screenshot(code, "vscode-holes")
    code.pick_item("total_append", "total_append")
    code.wait_for_hover("proved · .*Goal:")
    take_screenshot(code, "vscode-hover")
    code.open_quick_fix("Prove this sorry")
    take_screenshot(code, "vscode-quick-fix")
    code.keyboard.press("Escape")
    code.status.click()
    code.pick_item("Fill", "Fill every proved hole")
    expect(code.page.locator(".tab.dirty")).to_be_visible()
    saved = code.save_file("Exercises.lean")
    assert_accepted(saved[: saved.index("theorem totalFrom_eq")])


def test_wide_characters_crlf_typing_above_undo_and_an_untitled_file(editor):
    code = editor
    code.open_file("My File.lean")
    expect(code.status).to_contain_text("2/2 proved")
    # VS Code keeps the lens's command while the text under it moves.
    lens = code.locate_lens("Prove this sorry")
    expect(lens).to_be_visible()
    code.move_cursor(2, 1)
    code.keyboard.insert_text("def above := 1\n")
    lens.click()
    code.wait_until_filled(hole_count=1)
    expect(code.status).to_contain_text("1/1 proved")
    code.keyboard.press("Control+Alt+n")
    expect(code.page.locator(".statusbar")).not_to_contain_text("Ln 3,")
    code.keyboard.press("Control+Alt+p")
    code.wait_until_filled()
    saved = code.save_file("My File.lean")
    assert saved.replace("def above := 1\r\n", "").startswith(WIDE_CRLF.split("sorry")[0])
    assert saved.count("\n") == saved.count("\r\n")
    assert_accepted(saved, code.workspace_directory)

    # A change of settings takes effect in the running server.
    (server,) = find_servers(code)
    code.write_settings({"lspProver.prover": f"{PROVERS}:TwoMethods"})
    code.run_command("File: New Untitled Text File")
    expect(code.page.locator(".tab.active")).to_contain_text("Untitled")
    code.run_command("Change Language Mode")
    code.pick_item("lean4", "lean4")
    code.keyboard.insert_text(ROOTS.replace("by\n  sorry\n", "sorry"))
    code.wait_for_hover("constructor.*1234.*777")
    before = code.get_text()
    code.keyboard.press("Control+Alt+p")
    assert "\n" in code.wait_until_filled()
    assert_accepted(code.get_text())
    code.keyboard.press("Control+z")
    assert code.wait_until_filled(hole_count=1) == before
    assert find_servers(code) == [server]

    code.run_command("lsp-prover: Restart")
    wait_until(lambda: not server.is_running() and find_servers(code))
    expect(code.status).to_contain_text("1/1 proved")
    code.run_command("lsp-prover: Show Output")
    expect(code.page.locator(".part.panel")).to_contain_text("Starting")


def test_with_nothing_installed_it_reports_each_remedy_and_installs_the_bundled_wheel(
    browser, prover_extensions, tmp_path
):
    elan_directory = tmp_path / "elan"
    environment = {
        "PATH": create_path_without(tmp_path, "lsp-prover", "lean"),
        "ELAN_HOME": str(elan_directory),
        # `.ci/wheel` checks that the wheel's dependencies install. Here they are those of the tests.
        "PIP_NO_DEPS": "1",
        "PYTHONPATH": sysconfig.get_path("purelib"),
    }
    options = {"environment": environment, "settings": {"lspProver.path": "/missing/lsp-prover"}}
    with start_editor(browser, tmp_path, prover_extensions, {"Test.lean": EASY}, **options) as code:
        code.open_file("Test.lean")
        expect(code.locate_notification("lspProver.path names no program")).to_be_visible()
        code.write_settings({})
        suggestion = code.locate_notification("lsp-prover is not on the PATH")
        suggestion.get_by_role("button", name="Install", exact=True).click()
        expect(code.locate_notification("Installing lsp-prover")).to_be_visible()
        expect(code.locate_notification("Install it with elan")).to_have_count(1)
        expect(code.status.locator(".codicon-warning")).to_be_visible()
        (server,) = find_servers(code)
        assert "globalStorage" in " ".join(server.cmdline())
        install_lean(elan_directory)
        code.run_command("lsp-prover: Restart")
        expect(code.status).to_contain_text("1/1 proved")
        code.locate_lens("Prove this sorry").click()
        assert_accepted(code.wait_until_filled())


def test_repair_from_leans_error_and_by_command(blocking_editor):
    code = blocking_editor
    code.open_file("Broken.lean")
    expect(code.page.locator(".squiggly-error")).to_have_count(2)
    code.move_cursor(2, 45)
    code.open_quick_fix("Repair this proof")
    code.keyboard.press("Enter")
    code.locate_notification("Repairing").get_by_role("button", name="Cancel").click()
    expect(code.page.locator(".notification-toast")).to_have_count(0)
    release_prover(code)
    for line, repaired in [(2, "by omega"), (1, "Nat.mul_comm")]:
        code.move_cursor(line, 1)
        code.run_command("lsp-prover: Repair This Proof")
        expect(code.page.locator(".editor-instance .view-lines")).to_contain_text(repaired)
    assert_accepted(code.get_text())


def test_a_workspace_sets_a_timeout_but_no_program(blocking_editor):
    code = blocking_editor
    write_workspace_settings(code, {"lspProver.timeout": 0.5})
    code.open_file("Timeout.lean")
    expect(code.locate_lens("Gave up")).to_be_visible()
    expect(code.page.locator(".notification-toast")).to_have_count(0)
