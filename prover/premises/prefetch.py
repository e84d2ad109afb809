"""Reads the premise index from the cache while Lean imports, on the guess that the modules are those of last time."""

import contextlib
import sqlite3
import threading
from collections.abc import Sequence

from pydantic import TypeAdapter

from prover.cache import run_transaction
from prover.lean.client import LeanClient
from prover.lean.messages import Module
from prover.premises.imports import Imports

_FILE, _TABLE = "imports-1.sqlite", "imports (key PRIMARY KEY, modules)"
#: The module lists that the cache keeps.
_MAX_ROW_COUNT = 32
_ADAPTER = TypeAdapter(list[Module])


class IndexPrefetch:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._key: str | None = None
        self._guess: tuple[Sequence[Module], Imports] | None = None
        self._is_too_late = False

    def read_index(self, key: str) -> Sequence[str]:
        """`key` identifies a project and a header. Returns the names of its modules, if the index was cached."""

        def raise_missing(*_: object) -> None:
            raise LookupError

        query = "SELECT modules FROM imports WHERE key = ?"
        with self._lock, contextlib.suppress(LookupError, OSError, ValueError):
            self._key = key
            row = run_transaction(_FILE, _TABLE, lambda database: database.execute(query, [key]).fetchone())
            if row and not self._is_too_late:
                modules = _ADAPTER.validate_json(row[0])
                self._guess = modules, Imports.read_modules(modules, raise_missing)
                return self._guess[1].modules
        return ()

    def load_imports(self, lean: LeanClient) -> Imports:
        """Equal to `Imports.load(lean)`."""
        modules = lean.get_modules()
        with self._lock:
            guess, self._guess, self._is_too_late = self._guess, None, True
        if guess and guess[0] == modules:
            return guess[1]

        def store_modules(database: sqlite3.Connection) -> None:
            cursor = database.execute("REPLACE INTO imports VALUES (?, ?)", (self._key, _ADAPTER.dump_json(modules)))
            database.execute("DELETE FROM imports WHERE rowid <= ? - ?", (cursor.lastrowid, _MAX_ROW_COUNT))

        if self._key:
            run_transaction(_FILE, _TABLE, store_modules)
        return Imports.read_modules(modules, lean.read_lemmas)
