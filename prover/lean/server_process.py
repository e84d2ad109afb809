"""One Lean process. Any number of threads may have a request in flight."""

import collections
import contextlib
import itertools
import json
import math
import queue
import subprocess
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import psutil

from prover.cancellation import CancellationToken
from prover.errors import Interrupted, ServerDied
from prover.lean.memory import get_private_bytes
from prover.lean.processes import kill_descendants, set_priority, spawn_supervised_process
from prover.lean.starvation import Starvation
from prover.threads import start_thread

Json = dict[str, Any]

#: Lean is killed if a cancelled request has not ended within this time.
CANCEL_TIMEOUT_SECONDS = 2.0
_POLL_SECONDS = 0.1
CLOSED_REASON = "was closed"
_CANCEL_SENTINEL: Json = {}
_EXIT_SENTINEL: Json = {}


@dataclass(frozen=True)
class ProcessOptions:
    command: tuple[str | Path, ...]
    directory: Path
    environment: dict[str, str]
    #: The process is killed if its private bytes exceed this.
    memory_limit: float = math.inf


class ServerProcess:
    def __init__(self, options: ProcessOptions, *, is_background: bool) -> None:
        pipe = subprocess.PIPE
        self.options = options
        self._process = spawn_supervised_process(
            options.command, cwd=options.directory, env=options.environment, stdin=pipe, stdout=pipe, stderr=pipe
        )
        self.pid = self._process.pid
        self._psutil_process = psutil.Process(self._process.pid)
        self.is_background = False
        self.set_background(is_background)
        self.starvation = Starvation(self._psutil_process)
        self._values: dict[str, object] = {}
        self._value_locks: collections.defaultdict[str, threading.Lock] = collections.defaultdict(threading.Lock)
        self._last_poll_time = time.monotonic()
        self._memory_sample = -math.inf, 0
        #: The number of consecutive polls that found the process suspended.
        self._suspended_poll_count = 0
        self._ids = itertools.count()
        self._uninterruptible_ids: set[int] = set()
        self._response_queues: dict[int, queue.SimpleQueue[Json]] = {}
        self._write_queue: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._stderr: collections.deque[bytes] = collections.deque(maxlen=5)
        self._kill_reason: tuple[str, bool] | None = None
        self._has_exited = False
        self._stderr_reader = threading.Thread(target=self._read_stderr, daemon=True)
        self._stderr_reader.start()
        start_thread(self._read_responses)
        start_thread(self._write_requests)

    @property
    def is_alive(self) -> bool:
        return not self._has_exited and self._kill_reason is None

    @property
    def crash(self) -> ServerDied | None:
        """Why the process ended, unless it is alive or was closed."""
        return (
            None
            if self.is_alive or (self._kill_reason and self._kill_reason[0] == CLOSED_REASON)
            else self._create_exit_error()
        )

    def get_memory_bytes(self) -> int:
        """A recent sample: the scheduler reads it at each change, under the lock that requests need."""
        if (now := time.monotonic()) - self._memory_sample[0] > _POLL_SECONDS / 2:
            self._memory_sample = now, get_private_bytes(self._psutil_process)
        return self._memory_sample[1] if self.is_alive else 0

    def set_background(self, is_background: bool) -> bool:
        """Returns whether the process now has that priority."""
        if is_background != self.is_background and set_priority(self._psutil_process, is_background=is_background):
            self.is_background = is_background
        return self.is_background == is_background

    def close(self, *, wait: bool = True) -> None:
        self._kill_process(CLOSED_REASON, is_suspect=False)
        if wait:
            self._process.wait()

    def compute_once[T](self, key: str, compute: Callable[[], T]) -> T:
        """The result is kept until the process exits. An exception is not."""
        with self._value_locks[key]:
            values = self._values
            if key not in values:
                values[key] = compute()
            return cast("T", values[key])

    def call(
        self,
        command: str,
        payload: Json,
        cancellation: CancellationToken,
        *,
        on_part: Callable[[Json], None] | None = None,
        timeout_seconds: float = math.inf,
        is_uninterruptible: bool = False,
    ) -> Json:
        """Returns the reply, which may be an error. Cancels the request after `timeout_seconds` without a message.

        Until an uninterruptible request times out, no request must stop when cancelled: it may be waiting for that one.
        """
        if cancellation.is_set():
            raise Interrupted
        request_id = next(self._ids)
        responses = self._response_queues[request_id] = queue.SimpleQueue()
        if self._has_exited:
            responses.put(_EXIT_SENTINEL)
        if is_uninterruptible:
            self._uninterruptible_ids.add(request_id)
        self._send(command, {**payload, "id": request_id})
        last_message_time = now = time.monotonic()
        cancel_time, starved = math.inf, self.starvation.excluded_seconds
        try:
            with cancellation.on_cancel(lambda: responses.put(_CANCEL_SENTINEL)):
                while True:
                    try:
                        message = responses.get(timeout=_POLL_SECONDS)
                    except queue.Empty:
                        message = None
                    # Exclude the time in which this process was suspended, as by Ctrl-Z, or Lean was starved.
                    excluded_seconds = max(
                        time.monotonic() - now - CANCEL_TIMEOUT_SECONDS, self.starvation.excluded_seconds - starved
                    )
                    last_message_time, cancel_time = (
                        last_message_time + excluded_seconds,
                        cancel_time + excluded_seconds,
                    )
                    now, starved = time.monotonic(), self.starvation.excluded_seconds
                    if message is _EXIT_SENTINEL:
                        raise self._create_exit_error()
                    if message and "part" not in message:
                        break
                    if message and on_part:
                        on_part(message["part"])
                        last_message_time = now
                    if is_timed_out := now - last_message_time > timeout_seconds:
                        self._uninterruptible_ids.discard(request_id)
                    if cancel_time == math.inf and (message is _CANCEL_SENTINEL or is_timed_out):
                        self._send("cancel", {"id": request_id})
                        cancel_time = now
                    if self._uninterruptible_ids:
                        cancel_time = max(cancel_time, now)
                    if now - cancel_time > CANCEL_TIMEOUT_SECONDS:
                        self._kill_process(
                            "was killed, as it did not stop when asked; add the tactic that hangs to `bannedTactics`",
                            is_suspect=False,
                        )
                        raise self._create_exit_error(is_certain=True)
                    self._poll_process(now)
        except BaseException:
            # As after Ctrl-C, which does not reach Lean.
            self._send("cancel", {"id": request_id})
            raise
        finally:
            del self._response_queues[request_id]
            self._uninterruptible_ids.discard(request_id)
        if message.get("error") == "cancelled":
            raise Interrupted
        del message["id"]
        return message

    def send_notification(self, command: str, payload: Json) -> None:
        """Sends a request and ignores its reply."""
        self._send(command, {**payload, "id": next(self._ids)})

    def _send(self, command: str, payload: Json) -> None:
        self._write_queue.put(f"{command} {json.dumps(payload, ensure_ascii=False)}\n".encode(errors="replace"))

    def _write_requests(self) -> None:
        """Runs on its own thread, because a write to a suspended process blocks indefinitely."""
        assert self._process.stdin
        with contextlib.suppress(OSError), self._process.stdin as stdin:
            for line in iter(self._write_queue.get, None):
                stdin.write(line)
                stdin.flush()

    def _read_responses(self) -> None:
        assert self._process.stdout
        with self._process.stdout as stdout:
            for line in filter(bytes.strip, stdout):
                # Any other line is `ready.`, or what the user's code printed.
                with contextlib.suppress(ValueError, KeyError, TypeError):
                    message = json.loads(line)
                    self._response_queues[message["id"]].put(message)
        self._process.wait()
        self._stderr_reader.join(_POLL_SECONDS)
        self._has_exited, self._values = True, {}
        self._write_queue.put(None)
        for responses in list(self._response_queues.values()):
            responses.put(_EXIT_SENTINEL)

    def _read_stderr(self) -> None:
        assert self._process.stderr
        with self._process.stderr as stderr:
            self._stderr.extend(stderr)

    def _poll_process(self, now: float) -> None:
        if now - self._last_poll_time >= _POLL_SECONDS:
            self._last_poll_time = now
            with contextlib.suppress(psutil.Error):
                self.starvation.sample()
                self._suspended_poll_count = (
                    self._suspended_poll_count + 1 if self._psutil_process.status() == psutil.STATUS_STOPPED else 0
                )
            if self._suspended_poll_count * _POLL_SECONDS > CANCEL_TIMEOUT_SECONDS:
                self._kill_process(
                    "was killed, as another program had suspended it; do not suspend it", is_suspect=False
                )
            if self.get_memory_bytes() > self.options.memory_limit:
                limit = f"{self.options.memory_limit / 2**20:.0f} MB"
                self._kill_process(
                    f"was killed at its memory limit of {limit}; raise the `memory` setting", is_suspect=True
                )

    def _kill_process(self, reason: str, *, is_suspect: bool) -> None:
        # Closing a process that has died must not clear the requests that were running, which may wake later.
        if self.is_alive:
            self._kill_reason = reason, is_suspect
        if self._process.poll() is None:
            kill_descendants(self._psutil_process)
            self._process.kill()

    def _create_exit_error(self, *, is_certain: bool = False) -> ServerDied:
        reason, is_request_suspect = self._kill_reason or (self._describe_exit(), True)
        return ServerDied(f"Lean {reason}", is_suspect=is_certain or is_request_suspect, is_certain=is_certain)

    def _describe_exit(self) -> str:
        status, output = self._process.returncode, b"".join(self._stderr).decode(errors="replace").strip()
        remedy = (
            "free memory, or lower the `workers` setting"
            if status == -9
            else "check that `lean` runs the file, and add any tactic that crashes it to `bannedTactics`"
        )
        return f"ended with status {status}{f' ({output})' if output else ''}; {remedy}"
