"""Seconds from typing a `sorry` to its suggestion, in the library and in each editor.

Needs `./run editors` and Chromium. Run `.venv/bin/python benchmarks/editors.py`, with Lean on the PATH.
"""

import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from lsp_prover.settings import Settings
from prover import BestFirstProver
from prover.cancellation import CancellationToken
from prover.solver.file import FileSolver
from tests.editors import vscode
from tests.editors.neovim import Neovim

#: Its hole starts Lean, and is proved before any is timed.
FIRST = "example : 1 < 2 := sorry\n"
STATEMENTS = [
    "(a b : Nat) (h : a < b) : a ≤ b",
    "(p q : Prop) (h : p ∧ q) : q ∧ p",
    "(xs : List Nat) : xs ++ [] = xs",
    "(a b : Int) : a + b = b + a",
    "(p q : Prop) (h : p ∨ q) : q ∨ p",
    "(xs : List Nat) : xs.reverse.length = xs.length",
    "(n : Nat) : n % 2 = 0 ∨ n % 2 = 1",
    "(a b : Bool) : (a && b) = (b && a)",
    "(p : Nat → Prop) (h : ∀ n, p n) : ∃ n, p n",
]
#: Each is typed up to its last letter, and timing starts with that letter.
LINES = [f"theorem hole{number} {statement} := by sorr" for number, statement in enumerate(STATEMENTS)]
#: Seconds for the work on one hole to end before the next, and for Lean's indexes to be built before the first.
PAUSE, WARM_UP = 1.5, 6.0

_NEOVIM = """
    local row = vim.fn.line("$") - 1
    local began, hint, lens = vim.uv.hrtime(), nil, nil
    vim.api.nvim_buf_set_text(0, row, -1, row, -1, { "y" })
    assert(vim.wait(60000, function()
      local now = (vim.uv.hrtime() - began) / 1e9
      hint = hint or (#vim.diagnostic.get(0, { lnum = row }) > 0 and now)
      for _, found in ipairs(vim.lsp.codelens.get({ bufnr = 0 })) do
        local here = found.lens.range.start.line == row
        lens = lens or (here and vim.startswith(found.lens.command.title, "Prove") and now)
      end
      return hint and lens and true
    end, 2))
    return { hint, lens }
"""
_VSCODE = """count => {
    let began, hint, lens;
    addEventListener("keydown", () => (began = performance.now()), { once: true, capture: true });
    window.timed = new Promise((resolve) => {
      const observer = new MutationObserver(() => {
        const now = (performance.now() - began) / 1000;
        const lenses = [...document.querySelectorAll(".codelens-decoration a")];
        if (document.querySelectorAll(".squiggly-hint").length >= count) hint ??= now;
        if (lenses.filter((found) => found.textContent.startsWith("Prove")).length >= count) lens ??= now;
        if (hint && lens) resolve([hint, lens]), observer.disconnect();
      });
      observer.observe(document.querySelector(".editor-instance"), { subtree: true, childList: true });
    });
}"""


def measure_library(path: Path) -> Iterator[float]:
    file, prover = FileSolver(path, FIRST, Settings().get_options().solver, {}), BestFirstProver()

    def suggestion(text: str) -> float:
        start_time = time.monotonic()
        file.update_text(text)
        file.load_holes(CancellationToken())
        job = file.jobs[-1]
        while not job.is_proved:
            assert job.stage != "done", f"No proof of the last hole of:\n{text}"
            file.run_job(job, prover, CancellationToken())
        seconds = time.monotonic() - start_time
        while job.stage != "done":
            file.run_job(job, prover, CancellationToken())
        return seconds

    suggestion(FIRST)
    time.sleep(WARM_UP)
    text = FIRST.rstrip()
    for line in LINES:
        file.update_text(text := f"{text}\n{line}")
        file.load_holes(CancellationToken())
        time.sleep(PAUSE)
        yield suggestion(text := text + "y")
    file.close()


def measure_neovim(path: Path, home: Path) -> Iterator[list[float]]:
    nvim = Neovim(home, {}, {})
    try:
        nvim.open_file(path)
        nvim.wait_for_screen("Prove this sorry")
        time.sleep(WARM_UP)
        for line in LINES:
            nvim.api.current.buffer.append(line)
            time.sleep(PAUSE)
            yield nvim.api.exec_lua(_NEOVIM)
    finally:
        nvim.close()


def measure_vscode(path: Path, home: Path) -> Iterator[list[float]]:
    vscode.package_extension()
    with sync_playwright() as playwright:
        code = vscode.VSCode(
            vscode.launch_browser(playwright), home, vscode.install_extensions(home, [vscode.VSIX]), {}
        )
        try:
            code.open_workspace(path.parent)
            code.open_file(path.name)
            code.run_command("View: Toggle Primary Side Bar Visibility")
            expect(code.locate_lens("Prove this sorry")).to_be_visible()
            time.sleep(WARM_UP)
            for count, line in enumerate(LINES, 2):
                code.keyboard.press("Control+End")
                code.keyboard.insert_text(f"\n{line}")
                time.sleep(PAUSE)
                code.page.evaluate(_VSCODE, count)
                code.keyboard.press("y")
                yield code.page.evaluate("window.timed")
        finally:
            code.close()


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        project, *homes = (Path(tempfile.mkdtemp(dir=scratch)) for _ in range(3))
        (path := project / "Typed.lean").write_text(FIRST.rstrip(), encoding="utf-8")
        environment = list(measure_library(path))
        editors = {"Neovim": list(measure_neovim(path, homes[0])), "VS Code": list(measure_vscode(path, homes[1]))}
    print(f"Library: median {1000 * statistics.median(environment):.0f} ms, most {1000 * max(environment):.0f} ms")
    print("| Editor | Shown as | Median, ms over the library | Most |\n|---|---|---|---|")
    for editor, times in editors.items():
        for column, shown in enumerate(["hint and quick fix", "lens"]):
            extra = [1000 * (pair[column] - base) for pair, base in zip(times, environment, strict=True)]
            print(f"| {editor} | {shown} | {statistics.median(extra):.0f} | {max(extra):.0f} |")


if __name__ == "__main__":
    main()
