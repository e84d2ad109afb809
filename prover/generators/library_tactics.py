"""Under `macro "solve" : tactic`, any goal gets `solve`: the tactics of the project and of the settings."""

from collections.abc import Iterator
from functools import partial

from prover.cancellation import CancellationToken
from prover.generators.context import GoalContext
from prover.proof.action import Action, DeferredExpansion, Proposal

_MAX_CUSTOM_COUNT = 30


def generate_actions(context: GoalContext) -> Iterator[Proposal]:
    def get_tactics(cancellation: CancellationToken) -> list[Proposal]:
        return context.search.compute_once("library tactics", lambda: list(_discover_tactics(context, cancellation)))

    yield DeferredExpansion("library_tactics.discover", get_tactics)


def _discover_tactics(context: GoalContext, cancellation: CancellationToken) -> Iterator[Proposal]:
    search, hole = context.search, context.search.hole
    # Within Mathlib itself, the other generators know which of its tactics suit a goal.
    modules = [module for module in sorted(hole.environment.own_modules) if not module.startswith("Mathlib.")]
    available = context.lean.get_tactics(search.root, hole.extra_tactics, modules, cancellation)
    custom = [name for name in available.custom if not name.endswith("?")][:_MAX_CUSTOM_COUNT]
    actions = [
        *(Action.parse("library_tactics.configured", text) for text in available.parsed),
        *(Action("library_tactics.custom", name, features={"peer_count": len(custom)}) for name in custom),
    ]
    for action in actions:
        if hole.runner.allows_tactic(action.text) and hole.environment.allows_tactic(action.text):
            # A first call may build an index, which a heartbeat limit would interrupt every time.
            is_ready = hole.environment.warm_up(action.text, search.get_scratch_goal(cancellation), hole.extra_tactics)
            yield DeferredExpansion("library_tactics.await_first_call", partial(_get_action, action), is_ready=is_ready)


def _get_action(action: Action, _: CancellationToken) -> list[Action]:
    return [action]
