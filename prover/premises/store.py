"""The lemmas of compiled modules, kept on disk."""

import sqlite3
from collections.abc import Mapping

from prover.cache import run_transaction
from prover.premises.shard import Shard

_FILE = "lemmas-3.sqlite"
_COLUMNS = "names, theorems, symbol_counts, symbols, word_counts, words, citation_counts, citations"
_TABLE = f"shards (path PRIMARY KEY, stamp, {_COLUMNS})"


def read_shards(stamps: Mapping[str, str]) -> dict[str, Shard]:
    """The shards of those compiled files that still have the given stamps."""

    def select(database: sqlite3.Connection) -> dict[str, Shard]:
        query = f"SELECT {_COLUMNS} FROM shards WHERE path = ? AND stamp = ?"
        return {path: Shard.load(*row) for path in stamps for row in database.execute(query, (path, stamps[path]))}

    return run_transaction(_FILE, _TABLE, select) or {}


def write_shards(shards: Mapping[str, Shard], stamps: Mapping[str, str]) -> None:
    rows = ((path, stamps[path], *shard.dump()) for path, shard in shards.items())
    insert = "REPLACE INTO shards VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
    run_transaction(_FILE, _TABLE, lambda database: database.executemany(insert, rows))
