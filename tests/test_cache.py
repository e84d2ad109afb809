"""The cache's databases."""

from prover.cache import run_transaction


def test_a_database_with_another_schema_is_created_again(tmp_path, monkeypatch):
    monkeypatch.setenv("LSP_PROVER_CACHE", str(tmp_path))
    run_transaction("a.sqlite", "entries (other)", lambda _: None)

    def select_keys():
        return run_transaction("a.sqlite", "entries (key)", lambda db: db.execute("SELECT key FROM entries").fetchall())

    assert (select_keys(), select_keys()) == (None, [])
