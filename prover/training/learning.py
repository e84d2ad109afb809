"""Retrains the search's weights on finished proofs, and measures the result on modules that it holds out."""

import hashlib
import math
import random
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import batched, chain, zip_longest
from pathlib import Path

from prover.cancellation import CancellationToken
from prover.errors import ProverError
from prover.solver.options import SolverOptions
from prover.training.collection import HoleRecord, iterate_goals, record_hole
from prover.training.holes import Hole, find_finished_holes
from prover.weights import SearchWeights
lazy from prover.training import fitting

#: One in this many modules is held out, and one in this many holes is from those.
_HELD_OUT_INTERVAL = 4
#: Loading a module costs as much as searching a few holes, so a sample takes this many from a module at once.
_HOLES_PER_BATCH = 12

type Sample = dict[Path, list[Hole]]


@dataclass(frozen=True)
class LearningOptions:
    solver: SolverOptions
    #: In all rounds and the evaluation together.
    hole_count: int
    round_count: int
    max_heartbeats: float


@dataclass(frozen=True)
class LearningProgress:
    #: It gets the name of a stage and its number of holes.
    start_stage: Callable[[str, int], None]
    count_hole: Callable[[], None]
    report_failure: Callable[[Path, str], None]


@dataclass(frozen=True)
class LearningResult:
    weights: SearchWeights
    training_hole_count: int
    held_out_files: Sequence[Path]
    #: For each held-out hole, the searches with the initial weights and with the new ones.
    comparisons: Sequence[Sequence[HoleRecord]]


def learn_weights(
    sources: Mapping[Path, str], initial: SearchWeights, options: LearningOptions, progress: LearningProgress
) -> LearningResult:
    """Each round searches new holes with the latest weights, and fits `initial` to the searches of all rounds."""
    holes = {path: list(find_finished_holes(text)) for path, text in sources.items()}
    paths = sorted((path for path in holes if holes[path]), key=lambda path: hashlib.sha256(bytes(path)).digest())
    if len(paths) < 2:
        raise ProverError("Learning needs at least two files with finished proofs, since it holds one out.")
    held_out, evaluation_count = paths[::_HELD_OUT_INTERVAL], math.ceil(options.hole_count / _HELD_OUT_INTERVAL)
    evaluation = _sample_holes({path: holes[path] for path in held_out}, evaluation_count)
    training = _sample_holes({p: holes[p] for p in paths if p not in held_out}, options.hole_count - evaluation_count)

    def search_holes(stage: str, sample: Sample, variants: Sequence[SearchWeights]) -> list[list[HoleRecord]]:
        progress.start_stage(stage, sum(map(len, sample.values())))
        return _search_holes(sources, sample, variants, options, progress)

    weights, records = initial, list[HoleRecord]()
    for index in range(options.round_count):
        sample = {path: sampled[index :: options.round_count] for path, sampled in training.items()}
        records += chain(*search_holes(f"Round {index + 1} of {options.round_count}", sample, [weights]))
        progress.start_stage("Fitting", 0)
        weights = fit_weights(records, initial)
    if not records:
        raise ProverError("Lean found no goal in any hole that was cut. Check that the files compile.")
    return LearningResult(weights, len(records), held_out, search_holes("Evaluating", evaluation, [initial, weights]))


def fit_weights(records: Sequence[HoleRecord], initial: SearchWeights) -> SearchWeights:
    return SearchWeights(
        fitting.fit_selector([record.premises for record in records if record.premises], initial.selector),
        fitting.fit_scorer([run for record in records for run in record.runs], initial.scorer),
    )


def _sample_holes(holes: Mapping[Path, Sequence[Hole]], count: int) -> Sample:
    generator, batches = random.Random(0), []
    for path, candidates in holes.items():
        shuffled = [(path, hole) for hole in generator.sample(candidates, len(candidates))]
        batches.append(batched(shuffled, _HOLES_PER_BATCH, strict=False))
    sample: Sample = {}
    for path, hole in list(chain(*chain(*zip_longest(*batches, fillvalue=()))))[:count]:
        sample.setdefault(path, []).append(hole)
    return sample


def _search_holes(
    sources: Mapping[Path, str],
    sample: Sample,
    variants: Sequence[SearchWeights],
    options: LearningOptions,
    progress: LearningProgress,
) -> list[list[HoleRecord]]:
    """For each hole, a search with each of `variants`. Each worker takes one file at a time."""
    cancellation, solver_options = CancellationToken(), replace(options.solver, workers=1)

    def search_file(path: Path) -> list[list[HoleRecord]]:
        records = []
        cases = ((sources[path], hole) for hole in sorted(sample[path], key=lambda hole: hole.start))
        try:
            for source, hole, goal, context in iterate_goals(path.resolve(), cases, solver_options, cancellation):
                proof = source[hole.start : hole.end]
                records.append(
                    [record_hole(goal, context, proof, w, options.max_heartbeats, cancellation) for w in variants]
                )
                progress.count_hole()
        except ProverError as error:
            progress.report_failure(path, str(error))
        return records

    with ThreadPoolExecutor(options.solver.workers) as executor:
        try:
            return list(chain(*executor.map(search_file, sample)))
        finally:
            cancellation.set()
