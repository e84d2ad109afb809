"""Extracts traces from a project's proofs, and trains a model on them."""
