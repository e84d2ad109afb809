"""Decides which jobs of a file keep their search graphs, so that their searches can resume."""

from collections.abc import Callable

from prover.lean.client import LeanClient
from prover.solver.job import HoleJob

_MAX_GRAPH_COUNT = 16


class GraphCache:
    def __init__(self) -> None:
        #: The least recently run is first.
        self._jobs: list[HoleJob] = []
        self._unminimized: list[HoleJob] = []

    @property
    def has_minimization_backlog(self) -> bool:
        """Whether so many proofs await minimization that further searches would evict their graphs."""
        return len(self._unminimized) >= _MAX_GRAPH_COUNT // 2

    def add_job(self, job: HoleJob, is_current: Callable[[HoleJob], bool]) -> None:
        # A job whose hole is gone would keep its text in memory.
        self._jobs = [*(other for other in self._jobs if other is not job and is_current(other)), job]

    def evict_graphs(self, lean: LeanClient) -> None:
        """Must follow each run of a job."""
        self._unminimized = [job for job in self._jobs if job.stage == "minimize" and job.is_bound]
        recent = [*self._jobs[-_MAX_GRAPH_COUNT:], *self._unminimized[-_MAX_GRAPH_COUNT:]]
        evicted = [job for job in self._jobs if job not in recent or (job.is_proved and job.stage == "done")]
        self._jobs = [job for job in self._jobs if job not in evicted]
        for job in evicted:
            job.release_searches()
            lean.release_goals(job.hole.goals)

    def release_idle_graphs(self) -> None:
        """For a closed buffer, since a graph references its premise index."""
        for job in self._jobs:
            if not job.clock.running and job.stage != "minimize":
                job.release_searches()
