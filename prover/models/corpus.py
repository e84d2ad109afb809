"""Embeds every lemma of a set of imports, in the background. The model's process holds the result."""

import hashlib
import logging
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from itertools import batched

from prover.cancellation import CancellationToken
from prover.errors import Interrupted, ProverError
from prover.lean.client import LeanClient
from prover.models.process import ModelProcess
from prover.premises.imports import Imports
from prover.threads import run_in_background

#: The model's process answers no other request while it embeds one chunk.
_CHUNK_SIZE = 32

logger = logging.getLogger(__name__)


def compute_corpus_key(imports: Imports) -> str:
    return hashlib.sha256("\n".join(imports.versions).encode(errors="replace")).hexdigest()


class Corpus:
    def __init__(self, key: str, imports: Imports, process: ModelProcess) -> None:
        self.key = key
        self.is_complete = False
        self._chunks, self._process = list(_split_chunks(imports)), process
        self._embedding: Future[None] | None = None
        self._lock = threading.Lock()

    def start_embedding(self, lean: LeanClient) -> None:
        """It stops when `lean` closes, and the next call continues."""
        with self._lock:
            if not (self.is_complete or (self._embedding and not self._embedding.done())):
                self._embedding = run_in_background(lambda: self._embed_chunks(lean))

    def wait_for_embedding(self) -> None:
        if self._embedding:
            self._embedding.result()

    def _embed_chunks(self, lean: LeanClient) -> None:
        try:
            # In this scope each lemma has its full name, which is valid in any file.
            scope = lean.create_import_goal()
            while self._chunks:
                key, names = self._chunks[-1]
                if not self._process.call_method("encoder.load_chunk", corpus=self.key, key=key):
                    statements = lean.get_statements(scope, names, CancellationToken())
                    self._process.call_method("encoder.embed_chunk", corpus=self.key, key=key, statements=statements)
                self._chunks.pop()
            self.is_complete = True
        except (ProverError, Interrupted) as error:
            logger.info("Embedding stopped with %d chunks left: %s", len(self._chunks), error)


def _split_chunks(imports: Imports) -> Iterator[tuple[str, Sequence[str]]]:
    for version, shard in zip(imports.versions, imports.shards, strict=True):
        for index, names in enumerate(batched(shard.names, _CHUNK_SIZE, strict=False)):
            yield f"{version}:{_CHUNK_SIZE * index}", names
