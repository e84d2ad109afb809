"""A Lean process for the library's users."""

import functools
import weakref
from collections.abc import Callable, Coroutine, Mapping, Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import Any, Concatenate, Self
lazy import asyncio

from prover.cancellation import CancellationToken
from prover.errors import Interrupted, ServerError
from prover.lean.build import get_server_executable
from prover.lean.client import LeanClient
from prover.lean.connection import Json
from prover.lean.project import Project
from prover.pantograph.client import Client

#: The token of the `_async` call that the current thread runs.
_cancellation: ContextVar[CancellationToken | None] = ContextVar("cancellation", default=None)


def _to_async[**P, T](
    method: Callable[Concatenate[Any, P], T],
) -> Callable[Concatenate[Any, P], Coroutine[Any, Any, T]]:
    """The method runs on a thread. Cancelling the task cancels Lean's request."""

    @functools.wraps(method)
    async def run_in_thread(self: Any, /, *arguments: P.args, **keywords: P.kwargs) -> T:
        token = CancellationToken()
        try:
            with _cancellation.set(token):
                bound: Callable[P, T] = getattr(self, method.__name__)
                return await asyncio.to_thread(bound, *arguments, **keywords)
        finally:
            token.set()

    return run_in_thread


class Server(Client):
    """The arguments and methods mean what those of PyPantograph's `Server` do."""

    connection: LeanClient

    def __init__(
        self,
        imports: Sequence[str] = ("Init",),
        project_path: str | Path | None = None,
        options: Mapping[str, Any] | None = None,
        timeout: float = 60,
        *,
        lean_path: str | None = None,
        core_options: Sequence[str] = (),
        buffer_limit: int | None = None,
        start: bool = True,
    ) -> None:
        """`buffer_limit` is ignored: replies have no size limit. Without `start`, `restart` starts Lean."""
        super().__init__(dict(options or {}))
        # LeanDojo passes a module's path.
        self.imports = [module.replace("/", ".") for module in imports]
        self.project_path = project_path
        self.timeout = timeout
        self.lean_path = lean_path
        self.core_options = list(core_options)
        self._finalizer: Callable[[], object] | None = None
        if start:
            self._start_process()

    @classmethod
    async def create(cls, *arguments: Any, **keywords: Any) -> Self:
        """Takes the constructor's arguments, and does not block the event loop."""
        return await asyncio.to_thread(cls, *arguments, **keywords)

    def restart(self) -> None:
        self.close()
        self.to_remove_goal_states = []
        self._start_process()

    def close(self) -> None:
        if self._finalizer:
            self._finalizer()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def run(self, cmd: str, payload: Json) -> Json:
        if not self._finalizer:
            raise ServerError("The server was created with `start=False`: call `restart` first")
        try:
            return self.connection.call(cmd, payload, _cancellation.get(), timeout_seconds=self.timeout)
        except Interrupted:
            raise ServerError(f"`{cmd}` took longer than the server's timeout of {self.timeout} s") from None

    run_async = _to_async(run)
    restart_async = _to_async(restart)
    gc_async = _to_async(Client.gc)
    goal_start_async = _to_async(Client.goal_start)
    goal_tactic_async = _to_async(Client.goal_tactic)
    goal_continue_async = _to_async(Client.goal_continue)
    goal_resume_async = _to_async(Client.goal_resume)
    goal_root_async = _to_async(Client.goal_root)
    goal_subsume_async = _to_async(Client.goal_subsume)
    goal_save_async = _to_async(Client.goal_save)
    goal_load_async = _to_async(Client.goal_load)
    expr_type_async = _to_async(Client.expr_type)
    env_add_async = _to_async(Client.env_add)
    env_catalog_async = _to_async(Client.env_catalog)
    env_inspect_async = _to_async(Client.env_inspect)
    env_module_read_async = _to_async(Client.env_module_read)
    env_parse_async = _to_async(Client.env_parse)
    env_save_async = _to_async(Client.env_save)
    env_load_async = _to_async(Client.env_load)
    load_header_async = _to_async(Client.load_header)
    load_definitions_async = _to_async(Client.load_definitions)
    load_sorry_async = _to_async(Client.load_sorry)
    check_compile_async = _to_async(Client.check_compile)
    check_track_async = _to_async(Client.check_track)
    refactor_search_target_async = _to_async(Client.refactor_search_target)
    tactic_invocations_async = _to_async(Client.tactic_invocations)

    def _start_process(self) -> None:
        directory = Path(self.project_path or ".").absolute()
        if not directory.is_dir():
            raise ServerError(f"The project directory {directory} does not exist")
        project = Project.find(directory)
        command = [str(get_server_executable(project.toolchain)), *self.imports, *(f"--{o}" for o in self.core_options)]
        environment = project.environment | ({"LEAN_PATH": self.lean_path} if self.lean_path else {})
        self.connection = LeanClient(command, directory, environment)
        self._finalizer = weakref.finalize(self, self.connection.close)
        self._send_request("options.set", self.options)
