"""Arithmetic that Python computes and Lean checks: hints, coefficients, witnesses and bounds."""
