"""Which job belongs to which hole, from one text of a file to the next."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping

from prover.lean.hole import Hole
from prover.script.render import Script
from prover.solver.job import HoleJob
from prover.text import SORRIES

Key = tuple[str | None, ...]
_MAX_RETIRED_COUNT = 1000


class HoleTracker:
    """One thread at a time may change it. Any may read `jobs`, which is in the order of the text."""

    def __init__(self, stored: Mapping[str, list[Script]]) -> None:
        self.jobs: tuple[HoleJob, ...] = ()
        self._stored = stored
        #: The jobs that the current load has not yet given a hole.
        self._unbound_jobs: defaultdict[Key, list[HoleJob]] = defaultdict(list)
        #: Jobs whose holes are gone. They may return, as when an error above is fixed.
        self._retired: dict[Key, HoleJob] = {}

    def contains_job(self, job: HoleJob) -> bool:
        jobs = self.jobs
        index = bisect_left(jobs, _get_start(job), key=_get_start)
        # During an edit, the spans may be out of order.
        return job in jobs[index : index + 1] or job in jobs

    def apply_edit(self, old: str, text: str, head: int, tail: int) -> None:
        """Follows an edit, which kept `head` characters at the start and `tail` at the end."""
        # A change within the first word of the next command can make that word part of the hole's command.
        word_start = max(old.rfind(separator, 0, head) for separator in " \n") + 1
        for job in self.jobs:
            start, end = job.span
            job.is_bound = False
            job.is_valid &= word_start > job.hole.command_end_offset
            if start >= len(old) - tail:
                job.span = start + len(text) - len(old), end + len(text) - len(old)
        by_start = {_get_start(job): job for job in self.jobs}
        self.retain_jobs(lambda job: by_start[_get_start(job)] is job and text[slice(*job.span)] in SORRIES)

    def unbind_jobs(self) -> None:
        """Lean no longer holds the holes. `bind_jobs` gives each job one again."""
        self._unbound_jobs.clear()
        for job in self.jobs:
            job.is_bound = False
            self._unbound_jobs[job.hole.key].append(job)

    def bind_jobs(self, holes: Iterable[Hole], budget: float, *, crashed: bool) -> None:
        """Gives each hole the nearest job with the same key, or a successor of that, or a new job."""
        jobs = list(self.jobs)

        def pop_job(start: int, only: HoleJob | None = None) -> HoleJob | None:
            index = bisect_left(jobs, start, key=_get_start)
            found = index < len(jobs) and _get_start(jobs[index]) == start and only in (None, jobs[index])
            return jobs.pop(index) if found else None

        for hole in holes:
            if old := self._pop_nearest_job(hole):
                pop_job(_get_start(old), old)
            if old and _is_reusable(old, hole):
                new = old
                new.hole, new.span, new.is_bound, new.is_valid = hole, (hole.start, hole.end), True, True
            elif earlier := old or self._retired.pop(hole.key, None):
                new = earlier.create_successor(hole, budget, crashed=crashed)
            else:
                new = HoleJob(hole, budget, self._stored.get(repr(hole.key), ()))
            if displaced := pop_job(hole.start):
                self._retire_job(displaced)
            jobs.insert(bisect_left(jobs, hole.start, key=_get_start), new)
        self.jobs = tuple(jobs)

    def retain_jobs(self, predicate: Callable[[HoleJob], bool]) -> None:
        """Retires the others."""
        kept = []
        for job in self.jobs:
            if predicate(job):
                kept.append(job)
            else:
                self._retire_job(job)
        self.jobs = tuple(sorted(kept, key=_get_start))
        self._unbound_jobs.clear()

    def _pop_nearest_job(self, hole: Hole) -> HoleJob | None:
        candidates = self._unbound_jobs[hole.key]
        index = bisect_left(candidates, hole.start, key=_get_start)
        old = min(
            candidates[max(0, index - 1) : index + 1], key=lambda job: abs(_get_start(job) - hole.start), default=None
        )
        if old:
            candidates.remove(old)
        return old

    def _retire_job(self, job: HoleJob) -> None:
        self._retired[job.hole.key] = job.create_summary()
        job.is_bound = job.is_valid = False
        if len(self._retired) > _MAX_RETIRED_COUNT:
            del self._retired[next(iter(self._retired))]


def _is_reusable(job: HoleJob, hole: Hole) -> bool:
    """Whether its graphs and edits hold for `hole`. Lean sees neither line ends nor a byte order mark, but edits do."""
    old = job.hole
    if not hole.goals or (old.goals, old.buffer_id) != (hole.goals, hole.buffer_id):
        return False
    if any(suggestion and suggestion.breakage for suggestion in (*job.suggestions, job.partial_proof)):
        return False
    return (old.start, old.source.get_line_ending(old.start)) == (hole.start, hole.source.get_line_ending(hole.start))


def _get_start(job: HoleJob) -> int:
    return job.span[0]
