"""The learned weights: their file, their training, and the command `learn`."""

import random
import re
from dataclasses import replace

import numpy as np
import pytest

from prover import ProverError
from prover.proof.action import Action
from prover.scoring.estimates import FAILURE_FEATURE_COUNT, estimate_proposals
from prover.scoring.scorer import Scorer
from prover.search.action_log import LoggedRun
from prover.training.collection import PremiseExample
from prover.weights import DEFAULT_FILE, load_weights
from tests.commands import run_cli

NO_FAILURES, ONE_FAILURE = (0,) * FAILURE_FEATURE_COUNT, (1,) + (0,) * (FAILURE_FEATURE_COUNT - 1)


def write_format_1(file, **overrides):
    arrays = {
        "format": 1,
        "selector_names": ["bias", "score"],
        "selector_input": np.array([[1, 0.5], [-1, 2]], np.float16),
        "selector_output": np.array([[4]], np.float16),
    }
    np.savez_compressed(file, **arrays | overrides)


def test_weights_of_format_1_open(tmp_path):
    write_format_1(file := tmp_path / "weights.npz")
    weights = load_weights(file)
    sums = weights.selector.sum_sparse([{"bias": 1, "unknown": 7}, {"bias": 1, "score": 3}])
    assert weights.selector.compute_outputs(sums).tolist() == [[4.5], [6.5]] and weights.scorer is None


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"format": 2}, "Upgrade"),
        ({"selector_output": np.zeros((3, 3))}, "do not fit"),
        ({"selector_output": np.array([[np.nan]])}, "not finite"),
        ({"selector_names": np.array([print, print], object)}, "holds no search weights"),
    ],
)
def test_other_files_are_refused(tmp_path, overrides, message):
    write_format_1(file := tmp_path / "weights.npz", **overrides)
    with pytest.raises(ProverError, match=message):
        load_weights(file)


def test_the_packages_weights_are_small_and_name_only_our_own_features():
    weights = load_weights()
    assert DEFAULT_FILE.stat().st_size < 2_000_000
    assert all(re.fullmatch(r"[a-z][a-z0-9_.]*", name) for name in [*weights.selector.names, *weights.scorer.names])


def test_a_failure_lowers_a_learned_priority_and_a_new_rule_keeps_its_prior():
    scorer = Scorer(load_weights().scorer)
    learned, new = batch = [scorer.score(Action(rule, "grind")) for rule in ("terminal_tactics.grind", "new.rule")]
    scorer.add_estimates({"goal.is_root": 1}, batch)
    assert scorer.get_priority(learned, 1, ONE_FAILURE) > scorer.get_priority(learned, 1, NO_FAILURES)
    assert scorer.get_priority(new, 1, NO_FAILURES) == Scorer().get_priority(new, 1, ONE_FAILURE)


def test_the_scorer_learns_the_frequencies_and_costs_in_a_log():
    fitting = pytest.importorskip("prover.training.fitting")
    generator, proposal = random.Random(0), {"bias": 1, "prior_probability": 0, "prior_cost": 0}
    run = LoggedRun({}, proposal, NO_FAILURES, 0, False, (), False, 0)
    cases = [({"goal.easy": 1}, 0.6, 20), ({"goal.hard": 1}, 0.1, 200)]
    runs = [
        replace(run, goal=goal, closes=generator.random() < frequency, heartbeats=cost)
        for goal, frequency, cost in cases * 30_000
    ]
    network = fitting.fit_scorer(runs, None)
    for goal, frequency, cost in cases:
        (estimate,) = estimate_proposals(network, network.sum_sparse([goal]), [proposal])
        assert estimate.get_close_probability(NO_FAILURES) == pytest.approx(frequency, abs=0.03)
        assert estimate.cost == pytest.approx(cost, rel=0.15)


def test_the_selector_learns_the_feature_that_marks_cited_lemmas():
    fitting = pytest.importorskip("prover.training.fitting")
    names, tables = ["score", "votes"], np.random.default_rng(0).random((700, 10, 2)).astype(np.float16)
    examples = [PremiseExample(names, table, [[int(table[:, 1].argmax())]]) for table in tables]
    network = fitting.fit_selector(examples[:600], None)
    choices = [network.compute_outputs(network.sum_dense(names, table)).argmax() for table in tables[600:]]
    assert (choices == tables[600:, :, 1].argmax(axis=1)).mean() > 0.8


def test_learn_writes_weights_that_a_project_can_use(tmp_path):
    pytest.importorskip("torch")
    for name in "ABC":
        text = f"\ufefftheorem {name}.comm (a b : Nat) : a + b = b + a := by\n  exact Nat.add_comm a b\n"
        text += f"theorem {name}.size (a : List Nat) : (a ++ a).length = a.length + a.length := List.length_append"
        (tmp_path / f"{name} é.lean").write_text(text, newline="\r\n")
    result = run_cli(tmp_path, "learn", ".", "--holes", 8, "--rounds", 1, "--max-heartbeats", 3000)
    assert result.returncode == 0 and "Trained on 4 holes" in result.stderr
    assert "Held out: 2 holes in 1 module" in result.stderr and "3,000 heartbeats: 2 before, 2 after" in result.stderr
    trained = load_weights(tmp_path / "lsp-prover.npz").scorer
    assert not np.array_equal(trained.output_weights, load_weights().scorer.output_weights)

    (tmp_path / "source").mkdir()
    (tmp_path / "source" / "Use.lean").write_text("example (a b : Nat) : a * b = b * a := sorry")
    (tmp_path / "lsp-prover.toml").write_text('weights = "lsp-prover.npz"')
    assert run_cli(tmp_path / "source", "prove", "Use.lean", "--no-store").returncode == 0
    (tmp_path / "lsp-prover.npz").write_text("notes")
    for arguments in ("prove", "source/Use.lean", "--no-store"), ("learn", "."):
        result = run_cli(tmp_path, *arguments)
        assert result.returncode == 2 and "holds no search weights" in result.stderr
    assert (tmp_path / "lsp-prover.npz").read_text() == "notes"
