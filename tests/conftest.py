import os

import pytest

from prover import Server
from prover.lean.client import LeanClient
from prover.lean.processes import count_usable_cores

#: Starting these first keeps one worker from running them alone at the end.
SLOWEST_FILES = (
    "test_vscode.py",
    "test_real_models.py",
    "test_neovim.py",
    "test_command_line.py",
    "test_determinism.py",
    "test_faults.py",
    "test_generators.py",
    "test_repair.py",
    "test_shortening.py",
    "test_side_effects.py",
)

# Torch's threads busy-wait for each other while parallel tests occupy the cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """Tests of the language server and of the editors wait for much of their time."""
    return count_usable_cores() + 1


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.path.name not in SLOWEST_FILES)


@pytest.fixture(scope="session", autouse=True)
def built_server():
    """Builds the Lean server once, so that the build counts against no test's timeout."""
    Server().close()


@pytest.fixture(autouse=True)
def long_watchdog(monkeypatch):
    """In this process, a busy machine then cannot end a request that is within its heartbeat limit."""
    monkeypatch.setattr(LeanClient, "min_watchdog_seconds", 30)


@pytest.fixture
def short_watchdog(monkeypatch, long_watchdog):
    """For a test of Lean code that never ends and never allocates."""
    monkeypatch.setattr(LeanClient, "min_watchdog_seconds", 1)
