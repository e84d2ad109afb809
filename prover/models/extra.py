"""Checks for the optional dependencies of local models."""

from importlib.util import find_spec

from prover.errors import ProverError

_PACKAGES = ("torch", "transformers", "peft", "accelerate")


def require_models(feature: str) -> None:
    if missing := [package for package in _PACKAGES if find_spec(package) is None]:
        raise ProverError(
            f"{feature} needs the extra `models`, and {', '.join(missing)} cannot be found. "
            'In a checkout of lsp-prover, run `pip install ".[models]"` with the Python that runs it.'
        )
