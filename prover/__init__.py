"""Finds proofs for Lean's `sorry`s. `docs/library.md` shows how to use and extend it."""

from prover.errors import ProverError, ServerError, TacticFailure
lazy from prover.models.external import ExternalProver
lazy from prover.models.hf import HFProver
lazy from prover.models.retrieval import RetrievalProver
lazy from prover.pantograph.client import ExprError, ParseError
lazy from prover.pantograph.goals import (
    Goal,
    GoalState,
    Site,
    Subsumption,
    Tactic,
    TacticDraft,
    TacticExpr,
    TacticHave,
    TacticLet,
    TacticMode,
    Variable,
)
lazy from prover.pantograph.server import Server
lazy from prover.provers.base import BaseProver, SearchResult
lazy from prover.provers.default import BestFirstProver
lazy from prover.provers.theorem import Pos, Theorem
lazy from prover.search.graph import SearchState

__all__ = [
    "BaseProver",
    "BestFirstProver",
    "ExprError",
    "ExternalProver",
    "Goal",
    "GoalState",
    "HFProver",
    "ParseError",
    "Pos",
    "ProverError",
    "RetrievalProver",
    "SearchResult",
    "SearchState",
    "Server",
    "ServerError",
    "Site",
    "Subsumption",
    "Tactic",
    "TacticDraft",
    "TacticExpr",
    "TacticFailure",
    "TacticHave",
    "TacticLet",
    "TacticMode",
    "Theorem",
    "Variable",
]
