"""The Lean processes that files with the same imports share, and the connections that hold each."""

import math
import threading
import time
from collections.abc import Callable, Hashable

from prover.lean.server_process import ServerProcess

#: How long a process without connections waits for the next file with its imports.
_REUSE_TIMEOUT_SECONDS = 2.0

_lock = threading.Lock()
_registered: list[SharedProcess] = []


class SharedProcess:
    """A process that has finished importing."""

    def __init__(self, process: ServerProcess, imports: object, holder: Hashable) -> None:
        self.process = process
        #: What the first connection recorded about the imports.
        self.imports = imports
        #: Whether more than one connection has held it, so that the cause of a crash is unknown.
        self.was_shared = False
        #: By holder, whether it accepts low priority.
        self._holders: dict[Hashable, bool] = {holder: process.is_background}
        self._release_time = math.inf
        with _lock:
            _registered.append(self)

    @property
    def holder_count(self) -> int:
        return len(self._holders)

    @staticmethod
    def acquire(holder: Hashable, predicate: Callable[[SharedProcess], bool]) -> SharedProcess | None:
        """Adds `holder` to the latest live process that satisfies `predicate`."""
        for shared in _registered[::-1]:
            # `predicate` may read the disk, and `release` must not wait for that.
            if shared.process.is_alive and predicate(shared):
                with _lock:
                    if shared in _registered:
                        shared._holders.setdefault(holder, True)
                        shared.was_shared, shared._release_time = True, math.inf
                        return shared
        return None

    def set_background(self, holder: Hashable, is_background: bool) -> None:
        """The process has low priority only if all of its holders accept that."""
        with _lock:
            if holder in self._holders:
                self._holders[holder] = is_background
                self.process.set_background(all(self._holders.values()))

    def release(self, holder: Hashable) -> None:
        with _lock:
            if self._holders.pop(holder, None) is None or self._holders:
                return
            self._release_time = time.monotonic()
        timer = threading.Timer(_REUSE_TIMEOUT_SECONDS, close_unused_processes, [self._release_time])
        timer.daemon = True
        timer.start()


def get_shared_imports() -> list[object]:
    """`SharedProcess.imports` of each live process."""
    with _lock:
        return [shared.imports for shared in _registered if shared.process.is_alive]


def close_unused_processes(max_release_time: float = math.inf) -> None:
    """Ends each process whose last holder released it by `max_release_time`."""
    with _lock:
        unused = [s for s in _registered if not s.holder_count and s._release_time <= max_release_time]
        _registered[:] = [shared for shared in _registered if shared not in unused]
    for shared in unused:
        shared.process.close()
