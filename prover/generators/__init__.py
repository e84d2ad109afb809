"""A generator maps a goal's context to actions. Each module here is one, except `context` and `applications`."""

from prover.generators import (
    accumulators,
    cached_proofs,
    cases,
    definitions,
    hypotheses,
    induction,
    lemmas,
    library_tactics,
    logic,
    recursion,
    reuse,
    terminal_tactics,
    values,
)

GENERATORS = (
    cached_proofs.generate_actions,
    terminal_tactics.generate_actions,
    library_tactics.generate_actions,
    logic.generate_actions,
    definitions.generate_actions,
    cases.generate_actions,
    induction.generate_actions,
    recursion.generate_actions,
    accumulators.generate_actions,
    hypotheses.generate_actions,
    values.generate_actions,
    lemmas.generate_actions,
    reuse.generate_actions,
)
