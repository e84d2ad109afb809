"""Daemon threads. Those of an executor are joined at exit, which would wait for Lean or for a model."""

import threading
from collections.abc import Callable
from concurrent.futures import Future


def start_thread(function: Callable[..., object], *arguments: object) -> None:
    threading.Thread(target=function, args=arguments, daemon=True).start()


def run_in_background[T](function: Callable[[], T]) -> Future[T]:
    future: Future[T] = Future()

    def complete_future() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    start_thread(complete_future)
    return future
