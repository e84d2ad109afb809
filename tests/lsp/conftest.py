import pytest

from tests.lsp.client import DEFAULT_SETTINGS, PROVERS, Client


@pytest.fixture
def release_file(tmp_path):
    """`BlockingProver` finds no proof until this file exists."""
    return tmp_path / "released"


@pytest.fixture
def start_server(tmp_path, release_file):
    """Starts a server. `prover_class` names a class in `provers.py`; keywords not passed to `Client` are settings."""
    clients = []

    def start_server(
        *, prover_class=None, directories=None, encoding="utf-16", environment=None, is_minimal=False, **settings
    ):
        client_keywords = ("editor_pid", "extra_capabilities", "initialize", "is_forked")
        options = {name: settings.pop(name) for name in client_keywords if name in settings}
        settings = DEFAULT_SETTINGS | ({"prover": f"{PROVERS}:{prover_class}"} if prover_class else {}) | settings
        environment = {"RELEASE_FILE": str(release_file), **(environment or {})}
        clients.append(
            Client(directories or [tmp_path], settings, encoding, environment, is_minimal=is_minimal, **options)
        )
        return clients[-1]

    yield start_server
    for client in clients:
        client.close()
