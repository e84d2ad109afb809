"""Finds a small, checked edit for a proof that no longer compiles."""
