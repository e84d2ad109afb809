"""From a file's text to checked edits: search, minimization, counterexamples, partial proofs and hints."""
