"""The cache directory, and its SQLite databases."""

import contextlib
import functools
import logging
import os
import sqlite3
from collections.abc import Callable
from pathlib import Path

import platformdirs

_warn_once = functools.cache(logging.getLogger(__name__).warning)


def get_cache_directory() -> Path:
    return Path(os.environ.get("LSP_PROVER_CACHE") or platformdirs.user_cache_path("lsp-prover"))


def run_transaction[T](name: str, table: str, operation: Callable[[sqlite3.Connection], T]) -> T | None:
    """Runs `operation` on a database in the cache. Returns `None` on an error, and deletes a damaged database."""
    file = get_cache_directory() / name
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with contextlib.closing(sqlite3.connect(file)) as database, database:
            database.execute(f"CREATE TABLE IF NOT EXISTS {table}")
            return operation(database)
    except (sqlite3.Error, OSError, ValueError) as error:
        _warn_once(f"The cache {file} cannot be used: {error}")
        # SQLITE_ERROR is a schema that does not match. Other operational errors, such as a lock, are temporary.
        is_temporary = isinstance(error, sqlite3.OperationalError) and error.sqlite_errorcode != sqlite3.SQLITE_ERROR
        if not (is_temporary or isinstance(error, OSError)):
            with contextlib.suppress(OSError):
                file.unlink()
        return None
