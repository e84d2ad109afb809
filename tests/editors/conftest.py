import importlib.util
import os

import pytest

from tests.editors import programs

_REQUIREMENTS = {
    "test_neovim.py": ("pynvim", ["nvim"]),
    "test_vscode.py": ("playwright", ["code-server", "chromium", "npm"]),
}


class _Unavailable(pytest.Module):
    def collect(self):
        pytest.skip("Needs `./run editors`; VS Code also needs Chromium and npm", allow_module_level=True)


def pytest_pycollect_makemodule(module_path, parent):
    module, required_programs = _REQUIREMENTS[module_path.name]
    is_available = importlib.util.find_spec(module) and all(map(programs.find_program, required_programs))
    if not is_available and not os.environ.get("LSP_PROVER_REQUIRE_EDITORS"):
        return _Unavailable.from_parent(parent, path=module_path)
    return None
