"""The index of the lemmas and proofs that a file imports."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

import numpy as np

from prover.lean.client import LeanClient
from prover.lean.messages import LemmaSymbols, Module
from prover.premises.index import LemmaIndex, Scores
from prover.premises.proof_examples import ProofExample
from prover.premises.shard import Shard
from prover.premises.store import read_shards, write_shards

#: Modules whose lemmas exist for tactics to use.
_TACTIC_SUPPORT = re.compile(
    r"Init\.(Grind|Omega|Sym|Cbv|Data\.\w+\.(Linear|SOM|Simproc|OfNat)|Data\.AC)|Mathlib\.(Tactic\.(?!Push)|Util|Lean)|Aesop|Qq"
)
#: Lemmas about how a library builds a type, which its users should not see.
_CONSTRUCTION = re.compile(r"Real\.(?:\w*[cC]auchy|mk_|ind_mk)")
_INTERNAL_NAMESPACE = ".Internal."


def compute_recency(count: int, half_life: float) -> Scores:
    """1 for the last of `count` items."""
    return (1 / (1 + np.arange(count)[::-1] / half_life)).astype(np.float32)


class Imports:
    def __init__(self, modules: Sequence[str], shards: Sequence[Shard], versions: Sequence[str]) -> None:
        """Each of `versions` identifies one build of a module."""
        self.modules, self.shards, self.versions = modules, shards, versions
        self.index = LemmaIndex(shards)
        is_outside_core = np.array([not name.startswith("Init.") for name in modules], bool)
        is_public = np.array([not _TACTIC_SUPPORT.match(name) for name in modules], bool)
        # The later a module is imported, the nearer it is to the file.
        locality = is_public * (1 + is_outside_core * (0.1 + 0.3 * compute_recency(len(modules), 20)))
        is_visible = np.array([not _CONSTRUCTION.match(name) for name in self.index.names], bool)
        self._locality: Scores = (locality[self.index.shard_indices] * is_visible).astype(np.float32)
        #: The indices of the lemmas in a namespace `Internal`, by its parent namespace and their module.
        self._internal_indices = defaultdict[tuple[str, str], list[int]](list)
        for index, name in enumerate(self.index.names):
            if _INTERNAL_NAMESPACE in name:
                self._internal_indices[name.partition(_INTERNAL_NAMESPACE)[0], self.get_module(index)].append(index)

    @staticmethod
    def load(lean: LeanClient) -> Imports:
        return Imports.read_modules(lean.get_modules(), lean.read_lemmas)

    @staticmethod
    def read_modules(modules: Sequence[Module], read_lemmas: Callable[..., None]) -> Imports:
        """A module's lemmas come from the cache, or from `read_lemmas` if it has been built since."""
        # A module exposes fewer declarations to a file that starts with `module`.
        keys = [f"{module.path or module.name}:{module.size}" for module in modules]
        versions = {
            key: str(Path(module.path).stat().st_mtime_ns)
            for key, module in zip(keys, modules, strict=True)
            if module.path
        }
        cached = read_shards(versions)
        created: dict[str, Shard] = {}

        def create_shard(index: int, lemmas: list[LemmaSymbols], source_file: Path | None) -> None:
            path = modules[index].path
            shard = Shard.read(lemmas, Path(path), source_file) if path and lemmas else Shard.create(lemmas, {})
            created[keys[index]] = shard

        if missing := [index for index, key in enumerate(keys) if key not in cached]:
            read_lemmas(missing, create_shard)
            write_shards({key: shard for key, shard in created.items() if key in versions}, versions)
        shards = [cached.get(key) or created[key] for key in keys]
        return Imports([module.name for module in modules], shards, [f"{key}:{versions.get(key)}" for key in keys])

    def get_locality(self, declaration: str, own_modules: Collection[str]) -> Scores:
        """By lemma. It is 0 for one that the proof of `declaration` should not cite.

        An internal lemma is for its own package, and for the theorems in the namespace that it implements.
        """
        locality = self._locality.copy()
        for (namespace, module), indices in self._internal_indices.items():
            if not (module in own_modules or declaration.startswith(f"{namespace}.")):
                locality[indices] = 0
        return locality

    def get_module(self, lemma_index: int) -> str:
        return self.modules[int(self.index.shard_indices[lemma_index])]

    def get_example(self, lemma_index: int) -> ProofExample | None:
        shard = self.shards[int(self.index.shard_indices[lemma_index])]
        return shard.get_example(self.index.names[lemma_index])
