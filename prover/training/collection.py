"""Searches holes that are cut into finished proofs, and records what the learned weights are trained on."""

import random
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from prover.cancellation import CancellationToken
from prover.errors import Interrupted, ServerError
from prover.generators import GENERATORS
from prover.generators.context import GoalContext, HoleContext, SearchContext
from prover.lean.messages import LiveGoal
from prover.search.action_log import ActionLog, LoggedRun
from prover.search.best_first import BestFirstSearch
from prover.solver.file import FileSolver
from prover.solver.options import SolverOptions
from prover.text import split_qualified_names
from prover.training.holes import Hole
from prover.weights import SearchWeights

#: This share of the holes is ranked as if its theorem had no name, as an `example` has none.
_UNNAMED_SHARE = 0.2


@dataclass(frozen=True)
class PremiseExample:
    feature_names: Sequence[str]
    #: A row for each candidate.
    features: NDArray[np.float16]
    #: For each name in a proof of the goal, the candidates that it may refer to.
    cited_groups: Sequence[Sequence[int]]


@dataclass(frozen=True)
class HoleRecord:
    is_closed: bool
    heartbeats: float
    premises: PremiseExample | None
    runs: Sequence[LoggedRun] = field(repr=False)


def iterate_goals(
    path: Path, cases: Iterable[tuple[str, Hole]], options: SolverOptions, cancellation: CancellationToken
) -> Iterator[tuple[str, Hole, LiveGoal, HoleContext]]:
    """Each case is a finished text of `path`, and a hole to cut into it. One without exactly one goal is omitted."""
    solver = FileSolver(path, "", options, {})
    try:
        for source, hole in cases:
            text, offset = hole.insert_tactic(source, "sorry")
            solver.update_text(text)
            solver.load_holes(cancellation)
            for job in solver.jobs:
                if job.span[0] == offset and len(job.hole.goals) == 1 and job.hole.kind != "data":
                    context = solver.create_context(job)
                    context.environment.get_imports(cancellation)
                    yield source, hole, job.hole.goals[0], context
                    if context.runner.lean.is_alive:
                        context.runner.lean.release_goals(job.hole.goals)
    finally:
        solver.close()


def record_hole(
    goal: LiveGoal,
    context: HoleContext,
    author_proof: str,
    weights: SearchWeights,
    max_heartbeats: float,
    cancellation: CancellationToken,
) -> HoleRecord:
    """Searches until the first proof. The selector learns from that proof's lemmas and from the author's."""
    context, log = replace(context, weights=weights, solved={}), ActionLog()
    search = BestFirstSearch(goal, context, GENERATORS, log=log)
    try:
        proof = search.find_unconditional_proof(cancellation, max_heartbeats)
        # A long list of lemmas has many that the proof does not need.
        steps = (step for step in proof.iterate_steps() if len(step.action.lemmas) <= 2) if proof else ()
        texts = " ".join([author_proof, *(step.action.text for step in steps)])
        premises = _create_premise_example(search.context, set(split_qualified_names(texts)), cancellation)
    except ServerError, Interrupted:
        return HoleRecord(False, search.heartbeats, None, ())
    return HoleRecord(proof is not None, search.heartbeats, premises, list(log.iterate_runs()))


def _create_premise_example(
    search: SearchContext, identifiers: Collection[str], cancellation: CancellationToken
) -> PremiseExample | None:
    if random.Random(search.root.key).random() < _UNNAMED_SHARE:
        search = SearchContext(search.root, replace(search.hole, declaration=""))
    ranking = search.get_ranking(cancellation)
    candidates = ranking.find_candidates(GoalContext.query(search.root, (), search, cancellation).facts)
    names = [f".{ranking.get_premise(index).name}" for index in candidates.indices]
    groups = set()
    for identifier in identifiers:
        # `h.trans` may be a declaration's name, or end in that of a field. `foo.symm` may start with one.
        for suffix in identifier, *identifier.split("."):
            if group := tuple(index for index, name in enumerate(names) if name.endswith(f".{suffix}")):
                groups.add(group)
                if suffix == identifier:
                    break
    features = candidates.stack_features().astype(np.float16)
    return PremiseExample(list(candidates.features), features, sorted(groups)) if groups else None
