"""One client's requests to a Lean process, which the buffers of several files may share."""

import itertools
import math
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from prover.cancellation import CancellationToken
from prover.errors import Interrupted, RequestError, ServerDied
from prover.lean.process_registry import SharedProcess, close_unused_processes
from prover.lean.server_process import CLOSED_REASON, ProcessOptions, ServerProcess
from prover.lean.server_process import Json as Json
from prover.lean.starvation import Starvation, has_idle_core

_buffer_ids = itertools.count()


class Connection:
    def __init__(
        self,
        command: Sequence[str | Path],
        directory: Path,
        environment: dict[str, str],
        *,
        memory: float = math.inf,
        background: bool = False,
        shares_process: bool = False,
    ) -> None:
        """With `shares_process`, it starts on any shared process with the same arguments, whatever its imports."""
        #: Every request carries it.
        self.buffer_id = next(_buffer_ids)
        self._options = ProcessOptions(tuple(command), directory, environment, memory)
        self._accepts_background = background
        self._lock = threading.RLock()
        self._is_closed = False
        #: The tokens of the requests in flight on a shared process.
        self._requests: set[CancellationToken] = set()
        #: Whether a request was in flight when a shared process died.
        self.was_busy_at_crash = False
        self._shared = self._acquire_process(lambda _: True) if shares_process else None
        self.process = self._shared.process if self._shared else self._spawn_process()
        self.set_background(background)

    @property
    def is_alive(self) -> bool:
        return self.process.is_alive and not self._is_closed

    @property
    def is_background(self) -> bool:
        return self.process.is_background

    @property
    def starvation(self) -> Starvation:
        return self.process.starvation

    @property
    def was_shared(self) -> bool:
        """Whether another client has used the process, and so may be the cause of a crash."""
        return self._shared is not None and self._shared.was_shared

    @property
    def crash(self) -> ServerDied | None:
        """Why the process ended, unless it is alive or was closed."""
        return self.process.crash

    def get_memory_bytes(self) -> int:
        """An equal share of the process's private memory."""
        shared = self._shared
        return self.process.get_memory_bytes() // max(1, shared.holder_count if shared else 1) if self.is_alive else 0

    def set_background(self, is_background: bool) -> bool:
        """Returns whether the process now has that priority."""
        self._accepts_background = is_background
        if shared := self._shared:
            shared.set_background(self.buffer_id, is_background)
        else:
            self.process.set_background(is_background)
        return self.is_background == is_background

    def share_process(self, imports: object) -> None:
        """Lets other connections join the process, which has finished loading `imports`."""
        with self._lock:
            self.require_open()
            self._shared = SharedProcess(self.process, imports, self.buffer_id)
            self.set_background(self._accepts_background)

    def join_process[T](self, imports_type: type[T], predicate: Callable[[T], bool]) -> T | None:
        """Moves to a shared process whose imports satisfy `predicate`, and returns those."""
        shared = self._acquire_process(lambda imports: isinstance(imports, imports_type) and predicate(imports))
        with self._lock:
            if shared and shared is not self._shared:
                self._release_process()
                self._shared, self.process = shared, shared.process
                self.set_background(self._accepts_background)
            if self._is_closed:
                self._release_process()
            self.require_open()
        return shared.imports if shared and isinstance(shared.imports, imports_type) else None

    def leave_process(self, *, replaces_own: bool = False) -> None:
        """Moves to a new process if the current one is shared, or in any case with `replaces_own`."""
        if not (self._shared or replaces_own):
            return
        self._release_process()
        close_unused_processes()
        with self._lock:
            self.require_open()
            self._shared, self.process = None, self._spawn_process()

    def close(self, *, wait: bool = True) -> None:
        """Kills a process that is not shared. In a shared one, it cancels the requests and then frees the buffer."""
        with self._lock:
            self._is_closed = True
            for request in self._requests:
                request.set()
            if not self._requests:
                self._release_process()
        if wait and not self._shared:
            self.process.close()

    def call(
        self,
        command: str,
        payload: Json,
        cancellation: CancellationToken | None = None,
        *,
        outlives_close: bool = False,
        **options: Any,
    ) -> Json:
        """Returns the reply, which may be an error. `options` are those of `ServerProcess.call`.

        With `outlives_close`, the request is work for all clients of a shared process, and `close` does not cancel it.
        """
        payload, cancellation = {**payload, "bufferId": self.buffer_id}, cancellation or CancellationToken()
        if self._shared is None:
            return self.process.call(command, payload, cancellation, **options)
        request, was_alive = CancellationToken(), self.process.is_alive
        with self._lock:
            if not outlives_close:
                self.require_open()
                self._requests.add(request)
        try:
            with cancellation.on_cancel(request.set):
                reply = self.process.call(command, payload, request, **options)
        except Interrupted:
            self.require_open()
            raise
        except ServerDied as error:
            self.was_busy_at_crash |= was_alive
            raise ServerDied(str(error), is_suspect=False) if self.was_shared else error from None
        finally:
            with self._lock:
                self._requests.discard(request)
                if self._is_closed and not self._requests:
                    self._release_process()
        if not outlives_close:
            # A cancelled batch has an ordinary reply.
            self.require_open()
        return reply

    def send_request(
        self, command: str, payload: Json, cancellation: CancellationToken | None = None, **options: Any
    ) -> Json:
        """Like `call`, but an error is raised."""
        reply = self.call(command, payload, cancellation, **options)
        if "error" in reply:
            # Lean frees a state when its command is edited.
            raise Interrupted if reply["desc"].startswith("Invalid state index") else RequestError(reply["desc"])
        return reply

    def send_notification(self, command: str, payload: Json) -> None:
        """Sends a request and ignores its reply."""
        self.process.send_notification(command, {**payload, "bufferId": self.buffer_id})

    def require_open(self) -> None:
        if self._is_closed:
            raise ServerDied(f"Lean {CLOSED_REASON}", is_suspect=False)

    def _acquire_process(self, predicate: Callable[[object], bool]) -> SharedProcess | None:
        def is_usable(shared: SharedProcess) -> bool:
            process = shared.process
            if process.options != self._options or not predicate(shared.imports):
                return False
            # An unprivileged user cannot raise a priority again. A low one matters only on a saturated machine.
            if self._accepts_background or process.set_background(False):
                return True
            return not process.starvation.is_starving and has_idle_core()

        return SharedProcess.acquire(self.buffer_id, is_usable)

    def _spawn_process(self) -> ServerProcess:
        # The limits on memory and on processes do not count the unused ones.
        close_unused_processes()
        return ServerProcess(self._options, is_background=self._accepts_background)

    def _release_process(self) -> None:
        if self._shared:
            self.send_notification("buffer.close", {})
            self._shared.release(self.buffer_id)
        else:
            self.process.close(wait=False)
