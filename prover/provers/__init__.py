"""`BaseProver`, its depth-first search and the default prover."""
