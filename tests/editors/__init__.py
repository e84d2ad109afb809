"""Real editors, with real Lean."""
