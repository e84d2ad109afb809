"""Pantograph's protocol as Python objects."""
