"""What Mathlib's reviewers hold against a proof, as a number of tokens to add to its length."""

import itertools
import re
from collections.abc import Iterable

from prover.script.render import Script

#: A named lemma or a specific tactic says why a goal holds, and is faster to check than general automation.
_PENALTIES = {"grind": 6, "aesop": 6, "simp_all": 6, "solve_by_elim": 6, "cbv": 6, "nlinarith": 3, "tauto": 1}
#: The goal that such a step leaves changes with every new `simp` lemma.
_NONTERMINAL_PENALTY = 100
_TACTIC = re.compile(r"(?:^|=> |<;> |\bby |· ) *(\w+)(?![\w.])")
_BARE_SIMP_ALL = re.compile(r"([ ·]*)simp_all(?! only)")


def get_automation_penalty(lines: Iterable[str]) -> int:
    return sum(_PENALTIES.get(tactic, 0) for line in lines for tactic in _TACTIC.findall(line))


def get_review_penalty(script: Script) -> int:
    penalty = get_automation_penalty(script)
    for line, following in itertools.pairwise(script):
        if (match := _BARE_SIMP_ALL.match(line)) and len(following) - len(following.lstrip()) == len(match[1]):
            penalty += _NONTERMINAL_PENALTY
    return penalty
