"""`lsp-prover mcp`: the runs of `prove` as tools of the Model Context Protocol."""
