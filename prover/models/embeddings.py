"""A disk cache of embeddings, keyed by encoder and text."""

import hashlib
import io
import json
import sqlite3
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from prover.cache import run_transaction

Vector = NDArray[np.float32]
#: The number is the format version.
CACHE_FILE = "embeddings-1.sqlite"
_TABLE = "embeddings (key PRIMARY KEY, vector)"
_CHUNK_TABLE = "chunks (key PRIMARY KEY, statements, vectors)"


def get_embeddings(
    encoder_id: str, texts: Sequence[str], embed_texts: Callable[[Sequence[str]], list[Vector]]
) -> list[Vector]:
    """Calls `embed_texts` only for the `texts` that are not cached for `encoder_id`."""
    keys = {text: _hash_key(encoder_id, text) for text in texts}

    def select_vectors(database: sqlite3.Connection) -> dict[str, Vector]:
        query = "SELECT vector FROM embeddings WHERE key = ?"
        rows = ((text, row[0]) for text, key in keys.items() for row in database.execute(query, (key,)))
        return {text: np.frombuffer(vector, np.float32) for text, vector in rows}

    vectors = run_transaction(CACHE_FILE, _TABLE, select_vectors) or {}
    if missing := [text for text in keys if text not in vectors]:
        vectors.update(zip(missing, embed_texts(missing), strict=True))
        rows = ((keys[text], vectors[text].tobytes()) for text in missing)
        run_transaction(
            CACHE_FILE, _TABLE, lambda database: database.executemany("REPLACE INTO embeddings VALUES (?, ?)", rows)
        )
    return [vectors[text] for text in texts]


def read_chunk(encoder_id: str, key: str) -> tuple[list[str], Vector] | None:
    """The statements that `write_chunk` stored, and a row for each."""

    def select_chunk(database: sqlite3.Connection) -> tuple[list[str], Vector] | None:
        query = "SELECT statements, vectors FROM chunks WHERE key = ?"
        for statements, vectors in database.execute(query, (_hash_key(encoder_id, key),)):
            return json.loads(statements), np.load(io.BytesIO(vectors)).astype(np.float32)
        return None

    return run_transaction(CACHE_FILE, _CHUNK_TABLE, select_chunk)


def write_chunk(encoder_id: str, key: str, statements: Sequence[str], vectors: Vector) -> None:
    np.save(stream := io.BytesIO(), vectors.astype(np.float16))
    row = _hash_key(encoder_id, key), json.dumps(statements), stream.getvalue()
    run_transaction(
        CACHE_FILE, _CHUNK_TABLE, lambda database: database.execute("REPLACE INTO chunks VALUES (?, ?, ?)", row)
    )


def _hash_key(encoder_id: str, text: str) -> bytes:
    return hashlib.sha256(f"{encoder_id}\n{text}".encode(errors="replace")).digest()
