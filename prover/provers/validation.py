"""Rejects a prover's output unless it is one tactic block that runs no code."""

import re
from itertools import accumulate

from prover.errors import TacticFailure
from prover.lean.connection import Json
from prover.lean.model_queries import RequestSender, validate_syntax
from prover.pantograph.chain import render_tactic
from prover.pantograph.client import Client
from prover.pantograph.goals import GoalState, Site, Tactic

_MAX_CHARACTERS, _MAX_BRACKET_DEPTH = 10_000, 32
OPENING_BRACKETS, CLOSING_BRACKETS = "([{⦃⟨", ")]}⦄⟩"
_CODE_WORDS = "run_tac run_conv run_elab run_meta run_cmd by_elab eval% include_str unsafe"
_NATIVE_WORDS = "native native_decide bv_decide bv_decide? bv_check reduceBool reduceNat ofReduceBool ofReduceNat"
_UNSOUND_WORDS = "set_option trustCompiler lcProof"
FORBIDDEN_WORDS = f"{_CODE_WORDS} {_NATIVE_WORDS} {_UNSOUND_WORDS}".split()
# It also matches in strings and comments: minimization removes parts of a tactic, which could turn those into syntax.
_FORBIDDEN_WORD = re.compile(
    rf"(?<![A-Za-z])({'|'.join(map(re.escape, sorted(FORBIDDEN_WORDS, key=len, reverse=True)))})(?![A-Za-z])"
)
# The search runs the tactic in a `Try this` message, so the output must not be able to produce that message.
_FORGED_SUGGESTION = re.compile(r"Try\s+this|\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|\r?\n)")


def get_bracket_depths(text: str) -> list[int]:
    """The number of open brackets after each character."""
    return list(accumulate((character in OPENING_BRACKETS) - (character in CLOSING_BRACKETS) for character in text))


def is_within_limits(text: str) -> bool:
    """Lean's parser cannot be interrupted, and its stack is finite."""
    return len(text) <= _MAX_CHARACTERS and max(get_bracket_depths(text), default=0) <= _MAX_BRACKET_DEPTH


def validate_lexically(text: str) -> str | None:
    """Returns the reason for rejecting `text`, or `None`, without a request to Lean."""
    if not is_within_limits(text):
        return f"it has over {_MAX_CHARACTERS:,} characters, or brackets over {_MAX_BRACKET_DEPTH} deep"
    if _FORGED_SUGGESTION.search(text):
        return "it could forge one of Lean's suggestions"
    word = _FORBIDDEN_WORD.search(text)
    return f"`{word[0]}` can run code or weaken checking" if word else None


def validate_tactic(send: RequestSender, state_id: int, text: str) -> str | None:
    """Returns the reason for rejecting `text`, or `None`. A text that Lean cannot validate is rejected."""
    return validate_lexically(text) or validate_syntax(send, state_id, text, FORBIDDEN_WORDS)


class ValidatingClient(Client):
    """Raises `TacticFailure` for a tactic that `validate_tactic` rejects."""

    def __init__(self, send: RequestSender) -> None:
        super().__init__({})
        self._send = send

    def run(self, cmd: str, payload: Json) -> Json:
        return self._send(cmd, payload)

    def goal_tactic(self, state: GoalState, tactic: Tactic, site: Site = Site()) -> GoalState:  # noqa: B008
        text = render_tactic(tactic)
        if reason := validate_tactic(self._send, state.state_id, text):
            raise TacticFailure(f"The tactic is rejected because {reason}")
        return super().goal_tactic(state, text, site)
