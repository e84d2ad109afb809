"""Fits the premise selector and the scorer with torch."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import scipy.sparse
import torch
from torch.nn import functional

from prover.scoring import estimates
from prover.scoring.scorer import get_scorer
from prover.search.action_log import LoggedRun
from prover.training.collection import PremiseExample
from prover.weights import Features, Network

_SELECTOR_HIDDEN_COUNT, _SCORER_HIDDEN_COUNT = 32, 48
_SELECTOR_BATCH_SIZE, _SCORER_BATCH_SIZE = 32, 1024
_SELECTOR_EPOCH_COUNT, _SCORER_EPOCH_COUNT = 12, 8
_LEARNING_RATE = 0.01
#: The precision of the Gaussian prior that is centred on the initial weights. With little data, they change little.
_SELECTOR_PRECISION, _SCORER_PRECISION, _FINE_TUNING_PRECISION = 3, 10, 100
#: A rarer feature gets no weights. A rule without them keeps its hand-set weights.
_MIN_FEATURE_COUNT = 40
#: The weight of the cost's loss against that of the probabilities.
_COST_WEIGHT = 0.1
#: The direct weights of a new network, by feature and output. With these, it starts near the hand-set weights.
_INITIAL_SCORER_WEIGHTS = {
    ("bias", estimates.CLOSES): -5,
    ("bias", estimates.PROGRESSES): -1,
    ("bias", estimates.IS_USEFUL): -2,
    ("bias", estimates.COST): 3,
    ("prior_probability", estimates.CLOSES): 1,
    ("prior_probability", estimates.IS_USEFUL): 0.5,
    ("prior_cost", estimates.COST): 1,
} | {("bias", output): -1 for output in range(estimates.CLOSE_PENALTIES.start, estimates.PROGRESS_PENALTIES.stop)}

type ComputeOutputs = Callable[[Any], Any]


def fit_selector(examples: Sequence[PremiseExample], initial: Network | None) -> Network | None:
    """Maximizes the probability, among a goal's candidates, of each name that its proof cites."""
    if not examples:
        return initial
    names = examples[0].feature_names

    def compute_loss(compute_outputs: ComputeOutputs, indices: Sequence[int]) -> Any:
        batch = [examples[index] for index in indices]
        logits = compute_outputs(torch.from_numpy(np.concatenate([example.features for example in batch])).float())
        loss = torch.zeros(())
        for example, own_logits in zip(batch, logits[:, 0].split([len(e.features) for e in batch]), strict=True):
            masks = np.full((len(example.cited_groups), len(own_logits)), -math.inf, np.float32)
            for mask, group in zip(masks, example.cited_groups, strict=True):
                mask[list(group)] = 0
            log_probabilities = (own_logits.log_softmax(0) + torch.from_numpy(masks)).logsumexp(1)
            loss = loss - log_probabilities.sum() / math.sqrt(len(masks))
        return loss

    network = _extend_network(initial, names, _SELECTOR_HIDDEN_COUNT, 1, {("score", 0): 1})
    precision = _FINE_TUNING_PRECISION if initial else _SELECTOR_PRECISION
    return _fit_network(network, compute_loss, len(examples), _SELECTOR_BATCH_SIZE, _SELECTOR_EPOCH_COUNT, precision)


def fit_scorer(runs: Sequence[LoggedRun], initial: Network | None) -> Network | None:
    """Maximizes the likelihood of each run's result and cost."""
    counts = Counter(name for run in runs for features in (run.goal, run.proposal) for name in features)
    names = sorted(
        {name for name, count in counts.items() if count >= _MIN_FEATURE_COUNT}.union(initial.names if initial else ())
    )
    if not (runs and names):
        return initial
    network = _extend_network(initial, names, _SCORER_HIDDEN_COUNT, estimates.OUTPUT_COUNT, _INITIAL_SCORER_WEIGHTS)
    inputs = _create_matrix(network, [run.goal for run in runs]) + _create_matrix(network, [r.proposal for r in runs])
    costs, no_subgoals = get_scorer().costs, (0,) * estimates.SUBGOAL_FEATURE_COUNT
    failures = torch.tensor([run.failures for run in runs], dtype=torch.float32)
    subgoals = torch.tensor([run.subgoals or no_subgoals for run in runs], dtype=torch.float32)
    labels = torch.tensor(
        [(run.closes, bool(run.subgoals), run.is_useful, run.heartbeats, run.subgoal_heartbeats) for run in runs],
        dtype=torch.float32,
    )

    def compute_loss(compute_outputs: ComputeOutputs, indices: Sequence[int]) -> Any:
        outputs = compute_outputs(torch.from_numpy(inputs[indices].toarray()))
        closes, progresses, is_useful, heartbeats, subgoal_heartbeats = labels[indices].T
        loss = torch.zeros(())
        for output, penalties, label in (
            (estimates.CLOSES, estimates.CLOSE_PENALTIES, closes),
            (estimates.PROGRESSES, estimates.PROGRESS_PENALTIES, progresses),
        ):
            logits = outputs[:, output] - (functional.softplus(outputs[:, penalties]) * failures[indices]).sum(1)
            loss = loss + functional.binary_cross_entropy_with_logits(logits, label, reduction="sum")
        # Subgoals that had little budget are little evidence against their action.
        explored = (torch.log1p(subgoal_heartbeats / costs.new_goal) / costs.subgoal_cost_factor).clamp(max=0.999)
        before = outputs[:, estimates.IS_USEFUL]
        for logits in before, before + (outputs[:, estimates.SUBGOAL_WEIGHTS] * subgoals[indices]).sum(1):
            if_unproved = torch.log1p(-logits.sigmoid() * explored)
            loss = (
                loss - (progresses * torch.where(is_useful > 0, functional.logsigmoid(logits), if_unproved)).sum() / 2
            )
        # The minimum of a gamma distribution's loss is at the mean.
        log_cost = outputs[:, estimates.COST]
        return loss + _COST_WEIGHT * (heartbeats * torch.exp(-log_cost.clamp(min=0)) + log_cost.abs()).sum()

    precision = _FINE_TUNING_PRECISION if initial else _SCORER_PRECISION
    return _fit_network(network, compute_loss, len(runs), _SCORER_BATCH_SIZE, _SCORER_EPOCH_COUNT, precision)


def _create_matrix(network: Network, rows: Sequence[Features]) -> Any:
    known = [[(network.indices[name], value) for name, value in row.items() if name in network.indices] for row in rows]
    columns = np.fromiter((column for row in known for column, _ in row), np.int32)
    values = np.fromiter((value for row in known for _, value in row), np.float32)
    return scipy.sparse.csr_array((values, columns, np.cumsum([0, *map(len, known)])), (len(rows), len(network.names)))


def _extend_network(
    initial: Network | None,
    names: Sequence[str],
    hidden_count: int,
    output_count: int,
    direct_weights: dict[tuple[str, int], float],
) -> Network:
    """A network with the features `names`. Without `initial`, it is new, and has `direct_weights`."""
    if initial:
        return Network(names, initial.sum_sparse([{name: 1} for name in names]), initial.output_weights)
    generator = np.random.default_rng(0)
    input_weights = np.zeros((len(names), hidden_count + output_count), np.float32)
    input_weights[:, :hidden_count] = generator.normal(0, 0.05, (len(names), hidden_count))
    for (name, output), weight in direct_weights.items():
        input_weights[names.index(name), hidden_count + output] = weight
    return Network(names, input_weights, generator.normal(0, 0.05, (hidden_count, output_count)).astype(np.float32))


def _fit_network(
    network: Network,
    compute_loss: Callable[[ComputeOutputs, Sequence[int]], Any],
    example_count: int,
    batch_size: int,
    epoch_count: int,
    precision: float,
) -> Network:
    """`compute_loss` gives the sum over the examples at some indices."""
    initial = [torch.tensor(network.input_weights), torch.tensor(network.output_weights)]
    input_weights, output_weights = parameters = [weights.clone().requires_grad_() for weights in initial]

    def compute_outputs(inputs: Any) -> Any:
        hidden, direct = (inputs @ input_weights).split(list(output_weights.shape), dim=1)
        return hidden.relu() @ output_weights + direct

    generator, batch_count = np.random.default_rng(0), math.ceil(example_count / batch_size)
    optimizer = torch.optim.Adam(parameters, _LEARNING_RATE)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0.01, epoch_count * batch_count)
    for _ in range(epoch_count):
        for indices in np.array_split(generator.permutation(example_count), batch_count):
            distance = sum((now - before).square().sum() for now, before in zip(parameters, initial, strict=True))
            loss = (
                compute_loss(compute_outputs, indices.tolist()) / len(indices)
                + precision / 2 * distance / example_count
            )
            optimizer.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(parameters, 5)
            optimizer.step()
            schedule.step()
    return Network(network.names, input_weights.detach().numpy(), output_weights.detach().numpy())
