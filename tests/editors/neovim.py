"""Neovim with this repository as a plugin, driven by keys and read from its screen."""

import contextlib
import json
import re
import subprocess
from pathlib import Path
from socket import AF_UNIX, SocketType
from typing import Any

import pynvim

from tests.editors import programs
from tests.lsp.client import DEFAULT_SETTINGS
from tests.lsp.waiting import WAIT_TIMEOUT_SECONDS, wait_until


def _is_listening(path: Path) -> bool:
    """The file exists before Neovim accepts connections."""
    with contextlib.closing(SocketType(AF_UNIX)) as probe:
        return probe.connect_ex(str(path)) == 0


class Neovim:
    def __init__(self, home: Path, settings: dict[str, Any], environment: dict[str, str], lua: str = "") -> None:
        (init := home / "init.lua").write_text(
            f"vim.opt.runtimepath:prepend([[{programs.ROOT}]])\n"
            f"local settings = vim.json.decode([[{json.dumps(DEFAULT_SETTINGS | settings)} ]])\n"
            'vim.lsp.config("lsp_prover", { settings = { lspProver = settings } })\n'
            f'vim.lsp.enable("lsp_prover")\n{lua}'
        )
        socket = home / "socket"
        command = [
            programs.find_program("nvim"),
            "--headless",
            "-n",
            "-i",
            "NONE",
            "-u",
            init,
            "--listen",
            socket.name + "/s",
        ]
        socket.mkdir()
        self._process = subprocess.Popen(
            command, cwd=home, env=programs.build_environment(home, environment), stdin=subprocess.DEVNULL
        )
        wait_until(lambda: _is_listening(socket / "s"))
        self.api = pynvim.attach("socket", path=str(socket / "s"))
        # With a small `cmdheight`, a long message blocks at a hit-enter prompt.
        self.api.command("set columns=200 lines=50 cmdheight=10")

    def open_file(self, file: Path) -> None:
        self.api.command(f"edit {self.api.call('fnameescape', str(file))}")

    def type_keys(self, keys: str) -> None:
        self.api.input(keys)

    def move_to_hole(self) -> None:
        assert self.api.call("search", "sorry", "cw")

    def get_screen(self) -> str:
        return self.api.exec_lua("""
            vim.cmd.redraw()
            local rows = {}
            for row = 1, vim.o.lines do
              local cells = {}
              for column = 1, vim.o.columns do cells[column] = vim.fn.screenstring(row, column) end
              rows[row] = table.concat(cells):gsub(" +$", "")
            end
            return table.concat(rows, "\\n")
        """)

    def wait_for_screen(self, pattern: str, seconds: float = WAIT_TIMEOUT_SECONDS) -> None:
        wait_until(lambda: re.search(pattern, self.get_screen()), seconds, self.get_screen)

    def wait_for_message(self, text: str, seconds: float = WAIT_TIMEOUT_SECONDS) -> None:
        wait_until(lambda: text in self.get_messages(), seconds, self.get_messages)

    def get_messages(self) -> str:
        return self.api.command_output("messages")

    def wait_for_hover(self, pattern: str) -> None:
        """Requests the hover until it matches `pattern`, since an open hover never updates."""

        def is_matching() -> bool:
            return bool(re.search(pattern, self.api.exec_lua(_HOVER), re.DOTALL))

        wait_until(is_matching, describe_failure=lambda: self.api.exec_lua(_HOVER))

    def open_quick_fixes(self) -> None:
        """Leaves the menu of `vim.lsp.buf.code_action()` open."""
        self.api.exec_lua("""
            _G.menu = nil
            vim.ui.select = function(items, options, choose)
              _G.menu = { titles = vim.tbl_map(options.format_item, items), items = items, choose = choose }
            end
        """)
        self.type_keys("gra")
        wait_until(lambda: self.api.exec_lua("return menu ~= nil"), describe_failure=self.get_screen)

    def choose_action(self, title: str) -> None:
        titles = self.api.exec_lua("return menu.titles")
        index = next(index for index, item in enumerate(titles, 1) if item.startswith(title))
        self.api.exec_lua("menu.choose(menu.items[...], ...)", index)

    def get_text(self) -> str:
        return "\n".join(self.api.current.buffer[:]) + "\n"

    def wait_until_filled(self, hole_count: int = 0) -> str:
        wait_until(lambda: self.get_text().count("sorry") == hole_count, describe_failure=self.get_screen)
        return self.get_text()

    def close(self) -> None:
        programs.kill_tree(self._process.pid)
        self._process.wait()
        self.api.close()


_HOVER = """
    vim.lsp.buf.hover()
    local function window() return vim.b.lsp_floating_preview end
    if not vim.wait(3000, function() return window() and vim.api.nvim_win_is_valid(window()) end, 10) then return "" end
    local lines = vim.api.nvim_buf_get_lines(vim.api.nvim_win_get_buf(window()), 0, -1, true)
    vim.api.nvim_win_close(window(), true)
    return table.concat(lines, "\\n")
"""
