"""Makes a proof faster to check: each terminal `grind` becomes `grind only` with the lemmas that it used."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from prover.lean.messages import LiveGoal
from prover.lean.tactic_cache import TacticCache
from prover.proof.action import Action
from prover.proof.tree import ProofTree

_RULE = "squeeze"
_SUGGESTION = re.compile(r"grind only \[[^\[\]]+\]")
#: It selects a lemma's pattern, as `=` and `usr` do. Without one, `grind` chooses the pattern.
_MODIFIER = re.compile(r"^(?:.* )?!?")
_MAX_HEARTBEATS = 3000


def squeeze_grind(cache: TacticCache, proof: ProofTree) -> ProofTree:
    """Equal tactics stay equal, so that `<;>` can still join them."""
    groups = defaultdict[str, list[ProofTree]](list)
    for step in proof.iterate_steps():
        if not step.branches:
            groups[step.action.text].append(step)
    actions = {
        text: squeeze_action(cache, steps[0].action, [step.goal for step in steps]) for text, steps in groups.items()
    }
    return _replace_actions(proof, actions)


def squeeze_action(cache: TacticCache, original: Action, goals: Sequence[LiveGoal]) -> Action:
    """A `grind only` that closes all of `goals`, if `original` is a `grind`. Otherwise `original`."""
    if original.tactic != "grind" or original.arguments:
        return original
    used = list[str]()
    query = replace(original, tactic="grind?", executed_tactic="").text
    for goal in goals:
        notes = " ".join(" ".join(cache.run_tactic(goal, query, _MAX_HEARTBEATS).notes).split())
        if suggestion := _SUGGESTION.search(notes):
            # An anchor, such as `#9eb4`, is a hash that changes with the goal.
            used += (lemma for lemma in Action.parse(_RULE, suggestion[0]).lemmas if not lemma.startswith("#"))
    # The suggestion omits the lemmas that only the preprocessing used.
    for lemmas in dict.fromkeys(
        [tuple(_MODIFIER.sub("", lemma) for lemma in used), (*used,), (*original.lemmas, *used)]
    ):
        action = Action(_RULE, "grind only", lemmas=lemmas, preamble=original.preamble)
        results = (cache.run_tactic(goal, action.text, _MAX_HEARTBEATS) for goal in goals)
        if all(result.status == "ok" and not result.has_warning for result in results):
            return action
    return original


def _replace_actions(proof: ProofTree, actions: Mapping[str, Action]) -> ProofTree:
    if proof.branches:
        return replace(proof, branches=tuple(_replace_actions(branch, actions) for branch in proof.branches))
    return replace(proof, action=actions.get(proof.action.text, proof.action))
