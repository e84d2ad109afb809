from lsp_prover.cli import app

app(prog_name="lsp-prover")
