"""Neovim, configured as the docs say."""

import pytest

from tests.editors.neovim import Neovim
from tests.editors.programs import create_path_without
from tests.lsp.client import PROVERS
from tests.lsp.lean import EASY, ROOTS, SWAP, WIDE, assert_accepted, make_project
from tests.lsp.waiting import wait_until

LEAN_SERVER = """
vim.lsp.config("lean", { cmd = { "lean", "--server" }, filetypes = { "lean" } })
vim.lsp.enable("lean")
"""


@pytest.fixture
def start_editor(tmp_path_factory):
    editors = []

    def start_editor(file, text=None, *, environment=None, lua="", **settings):
        if text is not None:
            file.write_bytes(text.encode())
        editors.append(Neovim(tmp_path_factory.mktemp("nvim"), settings, environment or {}, lua))
        editors[-1].open_file(file)
        return editors[-1]

    yield start_editor
    for nvim in editors:
        nvim.close()


def get_diagnostics(nvim):
    return nvim.api.exec_lua("return vim.tbl_map(function(d) return d.message end, vim.diagnostic.get(0))")


def count_clients(nvim):
    return nvim.api.exec_lua("return #vim.lsp.get_clients({ bufnr = 0 })")


def test_progress_then_the_quick_fix_beside_leans_own_server(start_editor, tmp_path):
    release_file = tmp_path / "released"
    nvim = start_editor(
        tmp_path / "Test.lean",
        EASY,
        environment={"RELEASE_FILE": str(release_file)},
        lua=LEAN_SERVER,
        prover=f"{PROVERS}:BlockingProver",
        timeout=600,
    )
    wait_until(lambda: any("declaration uses" in message for message in get_diagnostics(nvim)))
    # After an edit, Neovim's own handler would no longer refresh the lenses.
    nvim.type_keys("O-- typed<Esc>")
    nvim.wait_for_screen("-- typed")
    nvim.move_to_hole()
    nvim.wait_for_hover(r"searching · .* [1-9]\d* tactics tried.*⊢ a ≤ b")
    nvim.wait_for_screen(r"Searching… [1-9]")
    assert "Proving" in nvim.api.exec_lua("return vim.lsp.status()")
    release_file.touch()
    nvim.wait_for_screen("Prove this sorry: omega")
    nvim.open_quick_fixes()
    nvim.choose_action("Prove this sorry")
    assert_accepted(nvim.wait_until_filled())
    wait_until(lambda: get_diagnostics(nvim) == [], describe_failure=lambda: get_diagnostics(nvim))
    assert count_clients(nvim) == 2
    assert "lsp" not in nvim.get_messages().lower()


def test_typing_above_between_suggestion_and_use_then_one_undo(start_editor, tmp_path):
    nvim = start_editor(tmp_path / "Test.lean", ROOTS, prover=f"{PROVERS}:TwoMethods")
    nvim.wait_for_screen("Prove this sorry")
    nvim.move_to_hole()
    nvim.wait_for_hover(r"constructor\n.*1234.*\n.*777")
    nvim.open_quick_fixes()
    nvim.type_keys("ggOdef above := 1<CR><Esc>")
    typed_text = wait_until(lambda: nvim.get_text() == "def above := 1\n\n" + ROOTS and nvim.get_text())
    nvim.choose_action("Prove this sorry")
    assert_accepted(nvim.wait_until_filled())
    assert nvim.get_text().count("\n") > typed_text.count("\n")
    nvim.type_keys("u")
    assert nvim.wait_until_filled(hole_count=1) == typed_text


def test_wide_characters_and_crlf_in_a_project_with_spaces(start_editor, tmp_path):
    project = make_project(tmp_path / "my project", "def double (n : Nat) := n + n\n")
    text = f"import Base\n{WIDE}example : double 2 = 4 := by\n  sorry\n".replace("\n", "\r\n")
    nvim = start_editor(file := project / "My File.lean", text)
    for hole_count in (1, 0):
        nvim.move_to_hole()
        nvim.wait_for_hover("proved")
        nvim.type_keys("grx")
        nvim.wait_until_filled(hole_count)
    nvim.api.command("write")
    saved = file.read_bytes().decode()
    assert saved.startswith(text.split("sorry")[0]) and saved.count("\n") == saved.count("\r\n")
    assert_accepted(saved, project)


def test_commands_in_a_file_that_was_never_saved(start_editor, tmp_path):
    nvim = start_editor(file := tmp_path / "new" / "New.lean", automatic=False)
    nvim.api.current.buffer[:] = (EASY + SWAP + "example : 1 < 2 := sorry").split("\n")
    nvim.wait_for_screen("Not searched")
    nvim.type_keys("4G:LspProver search<CR>")
    nvim.wait_for_screen("Prove this sorry")
    nvim.type_keys("gg:LspProver next<CR>")
    wait_until(lambda: tuple(nvim.api.current.window.cursor) == (4, 2))
    nvim.type_keys(":LspProver show<CR>")
    nvim.wait_for_screen("⊢ q ∧ p")
    nvim.type_keys(":LspProver<CR>")
    nvim.wait_until_filled(hole_count=2)
    nvim.api.exec_lua('require("lsp_prover").configure({ automatic = true })')
    wait_until(lambda: nvim.get_screen().count("Prove this sorry") == 2, describe_failure=nvim.get_screen)
    nvim.type_keys(":LspProver all<CR>")
    assert_accepted(nvim.wait_until_filled())
    assert not file.exists()


def test_an_edit_for_an_older_text_is_rejected(start_editor, tmp_path):
    nvim = start_editor(tmp_path / "Test.lean", EASY)
    nvim.wait_for_screen("Prove this sorry")
    nvim.move_to_hole()
    # Both happen before Neovim reads the server's response.
    nvim.api.exec_lua("""
        vim.cmd.LspProver()
        vim.uv.sleep(1000)
        vim.api.nvim_buf_set_lines(0, 0, 0, true, { "def above := 1" })
    """)
    wait_until(
        lambda: "Try again" in nvim.get_messages() or "sorry" not in nvim.get_text(), describe_failure=nvim.get_screen
    )
    assert nvim.get_text().startswith("def above := 1\n" + EASY.split("sorry")[0])


def test_a_missing_lsp_prover_is_reported_and_installed(start_editor, tmp_path):
    nvim = start_editor(tmp_path / "Test.lean", EASY, environment={"PATH": create_path_without(tmp_path, "lsp-prover")})
    nvim.wait_for_message("Run :LspProver install")
    nvim.api.command("checkhealth lsp_prover")
    nvim.wait_for_screen(r"ERROR lsp-prover was not found(.|\n)*:LspProver install")
    nvim.api.command("quit | LspProver install")
    nvim.wait_for_message("lsp-prover is installed", 400)
    nvim.wait_for_screen("Prove this sorry")
    nvim.api.command("checkhealth lsp_prover")
    nvim.wait_for_screen("The server is running")
    assert "ERROR" not in nvim.get_screen()


def test_a_missing_lean_is_reported_with_the_remedy(start_editor, tmp_path):
    environment = {"PATH": create_path_without(tmp_path, "lean"), "ELAN_HOME": str(tmp_path / "none")}
    nvim = start_editor(tmp_path / "Test.lean", EASY, environment=environment)
    nvim.wait_for_message("Install it with elan")
    nvim.api.command("checkhealth lsp_prover")
    nvim.wait_for_screen(r"ERROR Lean was not found\n(.|\n)*elan")


def test_repair_from_leans_error_and_by_command(start_editor, tmp_path):
    broken = "example (𝓝 b : Nat) : 𝓝 * b = b * 𝓝 := Nat.comm_mul 𝓝 b\n"
    repaired = broken.replace("comm_mul", "mul_comm")
    nvim = start_editor(tmp_path / "Test.lean", broken * 2, lua=LEAN_SERVER)
    wait_until(lambda: len(get_diagnostics(nvim)) == count_clients(nvim) == 2)
    nvim.api.call("search", "comm_mul")
    nvim.open_quick_fixes()
    nvim.choose_action("Repair this proof")
    wait_until(lambda: nvim.get_text() == repaired + broken, describe_failure=nvim.get_screen)
    nvim.type_keys("G:LspProver repair<CR>")
    wait_until(lambda: nvim.get_text() == repaired * 2, describe_failure=nvim.get_screen)


def test_repair_from_leans_deprecation_warning(start_editor, tmp_path):
    text = 'theorem new : 1 ≤ 1 := by omega\n@[deprecated new (since := "1")] theorem old : 1 ≤ 1 := new\n'
    nvim = start_editor(tmp_path / "Test.lean", text + "example : 1 ≤ 1 := old\n", lua=LEAN_SERVER)
    wait_until(lambda: get_diagnostics(nvim) and count_clients(nvim) == 2)
    nvim.api.current.window.cursor = (3, 0)
    nvim.open_quick_fixes()
    nvim.choose_action("Repair this proof")
    wait_until(lambda: nvim.get_text() == text + "example : 1 ≤ 1 := new\n", describe_failure=nvim.get_screen)
