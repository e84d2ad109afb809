"""`hf hg ⊢ Monotone (f ⊔ g)` gets `exact fun _ _ h => sup_le_sup (hf h) (hg h)`: chains of applications and rewrites.

Lean searches for the whole chain in one query, which is repeated with more lemmas and a higher limit.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from prover.cancellation import CancellationToken
from prover.generators.context import GoalContext
from prover.generators.shapes import is_arithmetic_goal
from prover.lean.composition import compose_lemmas
from prover.proof.action import Action, DeferredExpansion, Proposal

#: The rule, the number of lemmas and the heartbeat limit of each query.
_ROUNDS = (("expand_short", 40, 450), ("expand_long", 105, 3000), ("expand_deep", 200, 12_000))
#: For each lemma from the general ranking, this many come from the file, and from the ranking by conclusion.
_NEARBY_SHARE, _CONCLUSION_SHARE = 0.67, 0.25
#: Later queries also get what may apply after each of the best lemmas, with a share that falls with its rank.
_PREDECESSOR_COUNT, _SUCCESSOR_SHARE = 8, 0.5


def generate_actions(context: GoalContext) -> Iterator[Proposal]:
    if not context.goal.has_metavariables:
        yield _create_round(context, 0)


def _create_round(context: GoalContext, index: int) -> DeferredExpansion:
    features = {"is_subgoal": bool(context.history), "is_arithmetic_goal": is_arithmetic_goal(context)}
    features["is_long_subgoal_query"] = bool(context.history and index)
    return DeferredExpansion(f"compositions.{_ROUNDS[index][0]}", partial(_compose_lemmas, context, index), features)


def _compose_lemmas(context: GoalContext, round_index: int, cancellation: CancellationToken) -> Iterator[Proposal]:
    _, lemma_count, max_heartbeats = _ROUNDS[round_index]
    lemmas = _select_lemmas(context, lemma_count, cancellation, has_successors=round_index > 0)
    scripts = compose_lemmas(context.lean, context.goal, lemmas, max_heartbeats, cancellation)
    for rank, (*preamble, last) in enumerate(scripts):
        yield replace(Action.parse("compositions.proof", last, {"rank": rank}), preamble=preamble)
    if not scripts and round_index + 1 < len(_ROUNDS):
        yield _create_round(context, round_index + 1)


def _select_lemmas(
    context: GoalContext, count: int, cancellation: CancellationToken, *, has_successors: bool
) -> list[str]:
    ranking = context.rank_premises(cancellation)
    sources = [
        (1, ranking.select_premises(count)),
        (_NEARBY_SHARE, ranking.select_premises(count, is_nearby=True)),
        (_CONCLUSION_SHARE, ranking.ranking.rank_conclusions(context.facts, count)),
    ]
    if has_successors:
        successors = ranking.ranking.rank_successors(context.facts, ranking.indices[:_PREDECESSOR_COUNT], count)
        sources += [(_SUCCESSOR_SHARE / (rank + 2), premises) for rank, premises in enumerate(successors)]
    merged = sorted(
        (rank / share, premise.name)
        for share, premises in sources
        for rank, premise in enumerate(premises, 1)
        if not premise.is_unproved
    )
    return list(dict.fromkeys(name for _, name in merged))[:count]
