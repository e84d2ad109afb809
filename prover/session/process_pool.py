"""Decides which documents and repairs get a Lean process, within the limits on processes and memory."""

import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from enum import IntEnum

from prover.lean.connection import Connection
from prover.solver.file import FileSolver


class Rank(IntEnum):
    """Lower runs first."""

    CHECK = 0
    REQUESTED = 1
    FIRST_PASS = 2
    MINIMIZATION = 3
    SECOND_PASS = 4
    LAST_PASS = 5
    UNNEEDED = 6


class ProcessHolder(ABC):
    """Has a Lean process, or a share of one, while the pool allows that."""

    idle_timeout_seconds = 300.0
    #: Whether it keeps its process while `is_loading`, even above the memory limit.
    is_pinned = False

    def __init__(self, solver: FileSolver) -> None:
        self.solver = solver
        #: Whether a thread is using the process that the pool granted, and may still have to start it.
        self.is_loading = False
        #: Its share of its current Lean process, or else of its last one.
        self.memory_bytes = 0
        self.focus_time = self.use_time = time.monotonic()

    @property
    @abstractmethod
    def needs_load(self) -> bool:
        """Whether its work, if it has any, must start with a grant of the pool."""

    @property
    def needs_lean(self) -> bool:
        return True

    @abstractmethod
    def get_process_priority(self) -> tuple[Rank, float] | None:
        """The priority of its need for a Lean process, if it has one."""


def allocate_processes(
    candidates: Sequence[ProcessHolder], max_concurrent_files: int
) -> tuple[list[ProcessHolder], list[Connection]]:
    """Ends the processes that exceed a limit, without waiting. Returns the holders to load, and those processes."""
    if not candidates:
        return [], []
    now = time.monotonic()
    priorities = {holder: priority for holder in candidates if (priority := holder.get_process_priority())}
    max_count = max(max_concurrent_files, *(holder.solver.options.workers + 1 for holder in candidates))
    max_bytes = min(holder.solver.options.memory for holder in candidates)
    holders = [holder for holder in candidates if holder.solver.buffer or (holder.is_loading and holder.needs_lean)]
    # The last is evicted first.
    holders.sort(key=lambda holder: priorities.get(holder, (Rank.UNNEEDED, -holder.focus_time)))
    used_bytes = {holder: holder.solver.get_memory_bytes() for holder in holders}
    for holder in holders:
        holder.memory_bytes = max(used_bytes[holder], holder.memory_bytes if holder.is_loading else 0)
    for holder in priorities:
        holder.use_time = now

    ended: list[Connection] = []

    def evict_holder(holder: ProcessHolder) -> None:
        if buffer := holder.solver.buffer:
            ended.append(buffer.lean)
        holder.solver.close(wait=False)
        holders.remove(holder)

    for holder in [h for h in holders if now - h.use_time > h.idle_timeout_seconds and not h.is_loading]:
        evict_holder(holder)
    for holder in [h for h in reversed(holders) if not (h.is_pinned and h.is_loading)]:
        # The only process has a limit of its own.
        if len(holders) > 1 and sum(used_bytes[other] for other in holders) > max_bytes:
            evict_holder(holder)
    selected: list[ProcessHolder] = []
    for holder in sorted(priorities, key=priorities.__getitem__):
        if holder.is_loading or not holder.needs_load:
            continue
        if holder not in holders and holder.needs_lean:
            # A pinned process cannot be evicted, so its size must be known before another one starts.
            if holder.is_pinned and any(other.is_pinned and not other.solver.buffer for other in holders):
                continue
            # Minimization is brief, and cannot continue in another process.
            rank = Rank.MINIMIZATION if priorities[holder][0] == Rank.FIRST_PASS else priorities[holder][0]
            evictable = [
                other
                for other in holders
                if not (other.is_loading or other in selected) and priorities.get(other, (Rank.UNNEEDED,))[0] > rank
            ]
            expected_bytes = holder.memory_bytes or max((other.memory_bytes for other in holders), default=0)
            evicted = _select_evictions(holders, evictable, max_count - 1, max_bytes - expected_bytes)
            if evicted is None:
                continue
            for other in evicted:
                evict_holder(other)
            holder.memory_bytes = expected_bytes
            holders.append(holder)
        selected.append(holder)
    return selected, ended


def _select_evictions(
    holders: list[ProcessHolder], evictable: list[ProcessHolder], max_count: int, max_bytes: float
) -> list[ProcessHolder] | None:
    """The shortest suffix of `evictable` without which `holders` are within both limits, if there is one."""
    for count in range(len(evictable) + 1):
        evicted = evictable[len(evictable) - count :]
        kept = [holder for holder in holders if holder not in evicted]
        if not kept or (len(kept) <= max_count and sum(holder.memory_bytes for holder in kept) <= max_bytes):
            return evicted
    return None
