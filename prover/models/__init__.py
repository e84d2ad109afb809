"""Provers that use a language model. Only `worker/` imports torch, and it runs in a separate process."""
