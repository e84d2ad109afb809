"""The learned weights of the search: two small networks, and the file that holds them."""

import functools
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from prover.errors import ProverError

type Matrix = NDArray[np.float32]
type Features = Mapping[str, float]

FORMAT_VERSION = 1
DEFAULT_FILE = Path(__file__).with_name("weights.npz")
#: Of a file's arrays once they are decompressed. The default weights have under 1 MB.
_MAX_BYTES = 64 * 2**20
_NETWORKS = ("selector", "scorer")


class Network:
    """One hidden layer, and a direct connection from each input to each output. It ignores unknown features."""

    def __init__(self, names: Sequence[str], input_weights: Matrix, output_weights: Matrix) -> None:
        """`input_weights` has a row for each of `names`: first the hidden units, and then the outputs."""
        if input_weights.shape != (len(names), sum(output_weights.shape)):
            raise ValueError(f"weights of shape {input_weights.shape} do not fit {len(names)} features")
        if not (np.isfinite(input_weights).all() and np.isfinite(output_weights).all()):
            raise ValueError("a weight is not finite")
        self.names, self.input_weights, self.output_weights = names, input_weights, output_weights
        self.indices = {name: index for index, name in enumerate(names)}
        # An unknown feature has the index -1.
        self._padded = np.concatenate([input_weights, np.zeros_like(input_weights[:1])])

    def sum_sparse(self, rows: Sequence[Features]) -> Matrix:
        """The input of `compute_outputs` for each of `rows`, none of which may be empty."""
        get_index = self.indices.get
        indices = [get_index(name, -1) for row in rows for name in row]
        values = np.array([value for row in rows for value in row.values()], np.float32)
        starts = np.cumsum([0, *map(len, rows[:-1])])
        return np.asarray(np.add.reduceat(self._padded[indices] * values[:, None], starts))

    def sum_dense(self, names: Sequence[str], values: Matrix) -> Matrix:
        """Like `sum_sparse`, for `values` with a column for each of `names`."""
        return _multiply(values, self._padded[[self.indices.get(name, -1) for name in names]])

    def compute_outputs(self, sums: Matrix) -> Matrix:
        hidden_count = len(self.output_weights)
        return _multiply(np.maximum(sums[:, :hidden_count], 0), self.output_weights) + sums[:, hidden_count:]


def _multiply(left: Matrix, right: Matrix) -> Matrix:
    # After a matrix product, BLAS's threads would spin on the cores that Lean needs.
    return np.asarray(np.einsum("ij,jk->ik", left, right))


@dataclass(frozen=True)
class SearchWeights:
    """Without a network, the hand-set weights apply alone."""

    selector: Network | None = None
    scorer: Network | None = None

    def write(self, file: Path) -> None:
        arrays: dict[str, NDArray[np.generic]] = {"format": np.array(FORMAT_VERSION)}
        for name in _NETWORKS:
            if network := getattr(self, name):
                arrays[f"{name}_names"] = np.array(network.names)
                arrays[f"{name}_input"] = network.input_weights.astype(np.float16)
                arrays[f"{name}_output"] = network.output_weights.astype(np.float16)
        temporary_file = file.with_name(f"{file.name}.part")
        with temporary_file.open("wb") as stream:
            np.savez_compressed(stream, allow_pickle=False, **arrays)
        temporary_file.replace(file)


def load_weights(file: Path | None = None) -> SearchWeights:
    """The weights in `file`, or else those that come with the package."""
    file = file or DEFAULT_FILE
    try:
        return _read_weights(file, file.stat().st_mtime_ns)
    except (OSError, ValueError, KeyError, TypeError, zipfile.BadZipFile) as error:
        raise ProverError(f"{file} holds no search weights ({error}). `lsp-prover learn` writes them.") from None


@functools.lru_cache(maxsize=8)
def _read_weights(file: Path, _modification_time: int) -> SearchWeights:
    with zipfile.ZipFile(file) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > _MAX_BYTES:
            raise ValueError(f"it has over {_MAX_BYTES:,} bytes")
    with np.load(file, allow_pickle=False) as arrays:
        if (version := int(arrays["format"])) != FORMAT_VERSION:
            raise ProverError(
                f"{file} has format {version}, and this lsp-prover reads {FORMAT_VERSION}. Upgrade lsp-prover."
            )
        networks = {
            name: Network(
                arrays[f"{name}_names"].tolist(),
                arrays[f"{name}_input"].astype(np.float32),
                arrays[f"{name}_output"].astype(np.float32),
            )
            for name in _NETWORKS
            if f"{name}_names" in arrays
        }
    return SearchWeights(**networks)
