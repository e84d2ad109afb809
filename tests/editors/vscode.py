"""VS Code, as code-server in Chromium, driven by keys and clicks."""

import itertools
import json
import os
import re
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from playwright.sync_api import Browser, Locator, Playwright, expect

from tests.editors import programs
from tests.lsp.client import DEFAULT_SETTINGS
from tests.lsp.waiting import WAIT_TIMEOUT_SECONDS, wait_until

VSIX = programs.ROOT / "dist" / "lsp-prover.vsix"
_USER_SETTINGS = {
    "workbench.startupEditor": "none",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "workbench.activityBar.location": "hidden",
    "workbench.colorTheme": "Default Dark Modern",
    "chat.disableAIFeatures": True,
    # Animations are rendered in software.
    "workbench.reduceMotion": "on",
    "editor.cursorBlinking": "solid",
    "editor.minimap.enabled": False,
    "editor.quickSuggestions": {"other": False},
    "editor.unicodeHighlight.ambiguousCharacters": False,
    "editor.unusualLineTerminators": "off",
    "files.autoSave": "off",
    "telemetry.telemetryLevel": "off",
    "git.enabled": False,
    **{f"lspProver.{name}": value for name, value in DEFAULT_SETTINGS.items()},
}
expect.set_options(timeout=1000 * WAIT_TIMEOUT_SECONDS)


def launch_browser(playwright: Playwright) -> Browser:
    offline_flag = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    return playwright.chromium.launch(
        executable_path=programs.find_program("chromium"), args=["--disable-gpu", offline_flag]
    )


def package_extension() -> None:
    subprocess.run([programs.ROOT / "run", "vsix"], check=True)


def install_extensions(directory: Path, packages: Sequence[Path]) -> Path:
    """Installs `packages` and returns the extensions directory."""
    command, environment = _build_code_server_command(directory, directory / "extensions", {})
    subprocess.run([*command, *(f"--install-extension={file}" for file in packages)], env=environment, check=True)
    return directory / "extensions"


def _build_code_server_command(
    home: Path, extensions: Path, changes: dict[str, str]
) -> tuple[list[str], dict[str, str]]:
    program = programs.find_program("code-server")
    assert program
    # Unless it was started from a terminal, VS Code takes its PATH from a login shell.
    environment = programs.build_environment(home, {"EXTENSIONS_GALLERY": "{}", "VSCODE_CLI": "1", **changes})
    # conda-forge's script runs the `node` on the PATH, and needs the one beside it.
    environment["PATH"] = f"{Path(program).parent}{os.pathsep}{environment['PATH']}"
    return [program, "--user-data-dir", str(home / "user"), "--extensions-dir", str(extensions)], environment


def _generate_delays() -> Iterator[int]:
    """The milliseconds that each attempt waits for a widget. They grow, so that no machine is too slow."""
    return itertools.count(700, 300)


class VSCode:
    workspace_directory: Path

    def __init__(self, browser: Browser, home: Path, extensions: Path, environment: dict[str, str]) -> None:
        self.home = home
        self.write_settings({})
        command, environment = _build_code_server_command(home, extensions, environment)
        options = "--auth none --bind-addr 127.0.0.1:0 --disable-telemetry --disable-update-check --disable-proxy"
        self._log = home / "code-server.log"
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [*command, *options.split(), "--disable-workspace-trust"], env=environment, stdout=log, stderr=log
            )
        self.page = browser.new_page(viewport={"width": 1000, "height": 620})
        self.page.set_default_timeout(1000 * WAIT_TIMEOUT_SECONDS)
        self.keyboard = self.page.keyboard

    def write_settings(self, settings: dict[str, Any]) -> None:
        """The user's settings. To code-server every window is a remote one, which has a file of its own."""
        for kind, values in [("User", _USER_SETTINGS), ("Machine", {"telemetry.telemetryLevel": "off", **settings})]:
            (self.home / "user" / kind).mkdir(parents=True, exist_ok=True)
            (self.home / "user" / kind / "settings.json").write_text(json.dumps(values))

    def open_workspace(self, directory: Path) -> None:
        self.workspace_directory = directory
        address = wait_until(
            lambda: re.search(r"http://127\.0\.0\.1:\d+", self._log.read_text()), describe_failure=self._log.read_text
        )
        self.page.goto(f"{address[0]}/?folder={quote(str(directory))}")
        expect(self.page.locator(".explorer-folders-view .monaco-list-row").first).to_be_visible()

    def open_file(self, name: str) -> None:
        self.page.locator(".explorer-folders-view").get_by_text(name, exact=True).dblclick()
        expect(self.page.locator(".tab.active")).to_contain_text(name)
        expect(self.page.locator(".editor-instance .monaco-editor.focused")).to_be_visible()

    def pick_item(self, query: str, row_text: str) -> None:
        self.page.locator(".quick-input-widget input[type=text]").fill(query)
        self.page.locator(".quick-input-list .monaco-list-row", has_text=row_text).first.click()

    def run_command(self, title: str) -> None:
        self.keyboard.press("F1")
        self.pick_item(f">{title}", title)

    def move_cursor(self, line: int, column: int) -> None:
        self.keyboard.press("Control+g")
        self.page.locator(".quick-input-widget input[type=text]").fill(f":{line}:{column}")
        expect(self.page.locator(".quick-input-list")).to_contain_text(re.compile(rf"line {line}\b"))
        self.keyboard.press("Enter")
        expect(self.page.locator(".statusbar")).to_contain_text(f"Ln {line},")

    def locate_lens(self, title: str) -> Locator:
        return self.page.locator(".codelens-decoration a", has_text=title).first

    @property
    def status(self) -> Locator:
        return self.page.locator('.statusbar-item[id$="lsp-prover.status"]')

    def locate_notification(self, text: str) -> Locator:
        return self.page.locator(".notification-toast", has_text=text)

    def wait_for_hover(self, pattern: str) -> None:
        """Requests the hover until it matches `pattern`, since an open hover never updates."""
        hovers = self.page.locator(".monaco-editor .monaco-hover:visible")
        delays = _generate_delays()

        def is_matching() -> bool:
            for key in ("Escape", "Control+k", "Control+i"):
                self.keyboard.press(key)
            self.page.wait_for_timeout(next(delays))
            return bool(re.search(pattern, " ".join(hovers.all_inner_texts()).replace("\xa0", " "), re.DOTALL))

        wait_until(is_matching, describe_failure=hovers.all_inner_texts)

    def open_quick_fix(self, title: str) -> Locator:
        """Opens the menu, again if a late change of diagnostics has closed it."""
        row = self.page.locator(".action-widget .monaco-list-row", has_text=title).first
        delays = _generate_delays()

        def is_open_after_retry() -> bool:
            self.keyboard.press("Escape")
            self.keyboard.press("Control+.")
            self.page.wait_for_timeout(next(delays))
            return row.is_visible()

        wait_until(is_open_after_retry)
        return row

    def get_text(self) -> str:
        """Returns the text of the rendered lines."""
        lines = self.page.locator(".editor-instance .view-line").evaluate_all(
            "lines => lines.sort((a, b) => a.offsetTop - b.offsetTop).map(line => line.textContent)"
        )
        return "\n".join(lines).replace("\xa0", " ")

    def wait_until_filled(self, hole_count: int = 0) -> str:
        wait_until(lambda: self.get_text().count("sorry") == hole_count, describe_failure=self.get_text)
        return self.get_text()

    def close_files(self) -> None:
        """Discards their changes."""
        tabs = self.page.locator(".tabs-container .tab")
        for tab_count in reversed(range(tabs.count())):
            self.run_command("View: Revert and Close Editor")
            expect(tabs).to_have_count(tab_count)

    def save_file(self, name: str) -> str:
        file = self.workspace_directory / name
        before = file.read_bytes()
        self.keyboard.press("Control+s")
        wait_until(lambda: file.read_bytes() not in (before, b""))
        return file.read_bytes().decode()

    def close(self) -> None:
        programs.kill_tree(self.process.pid)
        self.process.wait()
        self.page.context.close()
