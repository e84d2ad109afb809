"""Runs `FileSolver` on a source text, and verifies its edits with Lean."""

import functools
import os
import textwrap
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from prover import BestFirstProver
from prover.cancellation import CancellationToken
from prover.errors import ServerDied
from prover.generators.context import GoalContext, SearchContext
from prover.solver.file import FileSolver
from prover.solver.options import SolverOptions
from prover.text import apply_edits
from tests.lsp.waiting import wait_until
from tests.reference_lean import run_lean as run_lean

#: Seconds. Only a failing test reaches it: a hole that stays open needs `BudgetedProver` or `max_heartbeats`.
SEARCH_TIMEOUT = 60


def load_file(file):
    file.load_holes(CancellationToken())


def search_holes(file, prover=None, order=1):
    """Runs jobs until the stage of each is `done`. An `order` of -1 starts with the last hole."""
    prover = prover or BestFirstProver()
    load_file(file)
    while job := next((job for job in file.jobs[::order] if job.stage != "done"), None):
        try:
            file.run_job(job, prover, CancellationToken())
        except ServerDied:
            load_file(file)
    return file.jobs


@functools.cache
def _get_process_holder():
    """A file without imports that is never closed, so that its Lean process and the indexes outlive each test."""
    directory = TemporaryDirectory()
    options = SolverOptions(shares_process=True)
    return FileSolver(Path(directory.name) / "Holder.lean", "", options, {}), directory


@contextmanager
def open_solver(text, timeout=SEARCH_TIMEOUT, *, shares_process=True, **options):
    """Texts with imports never share a process with other tests: their metaprograms can change its global state."""
    with TemporaryDirectory() as directory:
        path = Path(directory) / "Test.lean"
        if shares_process := shares_process and "import " not in text:
            # Only processes with equal environments are shared. Pytest sets this variable again in each phase.
            os.environ.pop("PYTEST_CURRENT_TEST", None)
            holder, _ = _get_process_holder()
            load_file(holder)
            path = holder.path.with_name(path.name)
        file = FileSolver(
            path, textwrap.dedent(text), SolverOptions(timeout, 2, shares_process=shares_process, **options), {}
        )
        try:
            yield file
        finally:
            buffer = file.buffer
            file.close()
            # A cancelled request that does not stop kills the process. That must not happen during the next test.
            wait_until(lambda: not (buffer and buffer.lean._requests))


@contextmanager
def open_last_goal(text):
    """Yields what a generator knows of the goal of the last hole."""
    with open_solver(text) as file:
        load_file(file)
        job = file.jobs[-1]
        goal = job.hole.goals[0]
        yield GoalContext.query(goal, (), SearchContext(goal, file.create_context(job)), CancellationToken())


def get_filled_text(file, **options):
    return apply_edits(
        file.source.text, (suggestion.edit for _, suggestion in file.select_fills(CancellationToken(), **options))
    )


def assert_filled(text, prover=None, **options):
    """Fills every hole of `text`, asserts that Lean accepts the result, and returns it."""
    with open_solver(text, **options) as file:
        search_holes(file, prover)
        result = get_filled_text(file)
    output = run_lean(result)
    assert "error" not in output and "sorry" not in output, f"{result}\n{output}"
    return result


def assert_provable(text, prover=None, **options):
    """As `assert_filled`, without the search for a shorter proof, which takes longer than the one for the first."""
    return assert_filled(text, prover, finds_shorter_proofs=False, **options)
