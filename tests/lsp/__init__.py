"""The language server, spoken to over its standard streams, with real Lean."""
