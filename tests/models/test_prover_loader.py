"""The `prover` setting, and the behaviour without the extra `models`."""

import subprocess
import sys

import pytest

from prover import ProverError
from prover.session.prover_loader import load_prover

PROVER_SOURCE = """
from prover import BestFirstProver

class CustomProver(BestFirstProver):
    def __init__(self, data_path="", size=(0,)):
        self.arguments = data_path, size
"""


def run_python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


def test_arguments_are_literals_and_paths_start_in_the_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my (old).py").write_text(PROVER_SOURCE)
    assert load_prover('my (old).py:CustomProver("a:b", size=(1, 2))').arguments == ("a:b", (1, 2))
    assert load_prover('my (old).py:CustomProver("org/name")').arguments == ("org/name", (0,))


def test_builtin_provers_need_no_module_name():
    assert load_prover('ExternalProver("http://localhost:1/v1", alone=True)').alone


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("BestFirstProver(open('ran', 'w'))", "literal"),
        ("BestFirstProver()(open('ran', 'w'))", "more after"),
        ("BestFirstProver(**{'timeout': 1})", "unexpected"),
        ("BestFirstProver(1", "not the name"),
        ("ExternalProver", "base_url"),
        ("ExternalProver('http://localhost:1', api_key='secret')", "api_key"),
        ("Server()", "not a subclass"),
    ],
)
def test_invalid_prover_names_are_rejected(name, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ProverError, match=message) as caught:
        load_prover(name)
    assert "secret" not in str(caught.value) and not (tmp_path / "ran").exists()


def test_importing_loads_neither_torch_nor_http():
    code = "import sys, prover, lsp_prover.cli; print({'torch', 'transformers', 'httpx'} & set(sys.modules))"
    assert run_python(code).stdout == "set()\n"


@pytest.mark.parametrize(
    "statement",
    [
        "import prover; prover.HFProver('a/b')",
        "import prover; prover.RetrievalProver('a/b')",
        "from lsp_prover.cli import app; app(['train', 'a.jsonl', '--base', 'a/b', '-o', 'out'])",
    ],
)
def test_missing_extra_error_has_the_install_command(statement):
    assert 'pip install ".[models]"' in run_python(f"import sys; sys.modules['torch'] = None; {statement}").stderr
