"""The command line."""

from lsp_prover.cli.commands import app

__all__ = ["app"]
