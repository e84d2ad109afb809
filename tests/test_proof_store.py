"""The cache of a file's proofs."""

import random
from pathlib import Path

from prover.session import proof_store
from prover.session.proof_store import ProofStore


def test_the_latest_proofs_come_back_from_a_file_that_stays_small(tmp_path, monkeypatch):
    monkeypatch.setenv("LSP_PROVER_CACHE", str(tmp_path))
    monkeypatch.setattr(proof_store, "MAX_HOLES", 5)
    rng, latest = random.Random(1), {}
    proofs = ProofStore(Path("A.lean"), "")
    for number in range(200):
        key = rng.choice("abcdefg\n\u2028")
        latest.pop(key, None)
        proofs[key] = latest[key] = [(f"exact é{number}", "rfl")]
        (file,) = (tmp_path / "proofs").iterdir()
        assert file.read_bytes().count(b"exact") <= 10
        if rng.random() < 0.2:
            file.write_bytes(file.read_bytes() + b'\n["cut", [["sho')
        reopened = ProofStore(Path("A.lean"), "")
        assert all(reopened[key] == scripts for key, scripts in list(latest.items())[-5:])
        proofs = rng.choice([proofs, reopened])
