"""Ranks statements by the cosine similarity of their embeddings to the goal's."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import AutoConfig, AutoModel, AutoModelForTextEncoding, AutoTokenizer

from prover.models import embeddings
from prover.models.embeddings import Vector
from prover.models.worker.checkpoint import (
    LoadOptions,
    find_file,
    get_context_length,
    is_byte_level,
    load_lightning_checkpoint,
    wrap_load_errors,
)

_BATCH_SIZE = 16


class Encoder:
    def __init__(self, load_options: LoadOptions, name: str) -> None:
        self._model, self._tokenizer = _load_encoder(name, load_options)
        self._tokenizer.pad_token = self._tokenizer.pad_token or self._tokenizer.eos_token
        max_tokens = 1024 if is_byte_level(self._tokenizer) else 512
        self._max_tokens = min(max_tokens, get_context_length(self._model), self._tokenizer.model_max_length)
        self._encoder_id = _get_encoder_id(name)
        #: By corpus and then by key, the statements of a chunk and a row for each.
        self._chunks: defaultdict[str, dict[str, tuple[list[str], Vector]]] = defaultdict(dict)

    def load_chunk(self, corpus: str, key: str) -> bool:
        """Adds a chunk to `corpus`, if it is cached."""
        shared = next((chunks[key] for chunks in self._chunks.values() if key in chunks), None)
        if chunk := shared or embeddings.read_chunk(self._encoder_id, key):
            self._chunks[corpus][key] = chunk
        return chunk is not None

    def embed_chunk(self, corpus: str, key: str, statements: list[str]) -> None:
        chunk = self._chunks[corpus][key] = statements, np.array(self._embed_texts(statements), np.float32)
        embeddings.write_chunk(self._encoder_id, key, *chunk)

    def rank_statements(self, goal: str, statements: list[str], corpus: str, count: int) -> list[str]:
        """The best `count` of `statements` and of those in `corpus`."""
        vectors = np.array(embeddings.get_embeddings(self._encoder_id, statements, self._embed_texts), np.float32)
        if not (chunks := [chunk for chunk in [(statements, vectors), *self._chunks[corpus].values()] if chunk[0]]):
            return []
        # Truncate on the left, because the target is at the end of a goal.
        query = self._embed_texts([goal], truncation_side="left")[0]
        similarities = np.concatenate([matrix @ query for _, matrix in chunks])
        texts = [text for chunk_texts, _ in chunks for text in chunk_texts]
        return [texts[index] for index in np.argsort(-similarities, kind="stable")[:count]]

    @torch.inference_mode()
    def _embed_texts(self, texts: Sequence[str], truncation_side: str = "right") -> list[Vector]:
        self._tokenizer.truncation_side = truncation_side
        vectors: dict[str, Vector] = {}
        texts_by_length = sorted(texts, key=len)
        for start in range(0, len(texts_by_length), _BATCH_SIZE):
            batch = texts_by_length[start : start + _BATCH_SIZE]
            tokens = self._tokenizer(
                batch, padding=True, truncation=True, max_length=self._max_tokens, return_tensors="pt"
            )
            ids, mask = tokens.input_ids.to(self._model.device), tokens.attention_mask.to(self._model.device)
            states = self._model(input_ids=ids, attention_mask=mask).last_hidden_state.float()
            pooled = torch.nn.functional.normalize((states * mask[..., None]).sum(1), dim=1)
            vectors.update(zip(batch, pooled.cpu().numpy(), strict=True))
        return [vectors[text] for text in texts]


def _load_encoder(name: str, load_options: LoadOptions) -> tuple[Any, Any]:
    if Path(name).is_file():
        return load_lightning_checkpoint(name, "encoder", AutoModelForTextEncoding, load_options)
    trust_arguments = {"trust_remote_code": load_options.trust_remote_code}
    with wrap_load_errors(name):
        config = AutoConfig.from_pretrained(name, **trust_arguments)
        # The retrievers in the T5 family have no decoder's weights.
        model_class: Any = AutoModelForTextEncoding if "t5" in config.model_type else AutoModel
        model = model_class.from_pretrained(name, dtype=load_options.dtype, **trust_arguments)
        return model.to(load_options.device).eval(), AutoTokenizer.from_pretrained(name, **trust_arguments)


def _get_encoder_id(name: str) -> str:
    """Changes with the weights: it covers a directory's modification times, and the commit in a Hub snapshot's path."""
    path = Path(name)
    config = find_file(name, "config.json") or path
    files = sorted(path.iterdir()) if path.is_dir() else [path] * path.is_file()
    file_metadata = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    return hashlib.sha256(repr((str(config), file_metadata)).encode()).hexdigest()
