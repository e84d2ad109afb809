"""Loads what the first search of a file needs, on another thread, while Lean imports."""

import contextlib
import importlib

from prover.errors import ProverError
from prover.premises.prefetch import IndexPrefetch
from prover.scoring.scorer import get_scorer
from prover.solver.options import SolverOptions
from prover.threads import start_thread
from prover.weights import load_weights


def start_preloading(options: SolverOptions, prefetch: IndexPrefetch, imports_key: str) -> None:
    def preload_resources() -> None:
        modules = prefetch.read_index(imports_key)
        importlib.import_module("networkx")
        # Each hole's search reports an error in the file of weights.
        with contextlib.suppress(ProverError):
            get_scorer(load_weights(options.weights_file).scorer)
        # Certificates are hints for `linarith`, and their libraries take 0.4 s to import.
        if "Mathlib.Tactic.Linarith" in modules:
            importlib.import_module("prover.certificates.equations")
            importlib.import_module("prover.certificates.inequalities")

    start_thread(preload_resources)
