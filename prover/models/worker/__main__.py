"""Reads pickled pairs `(method, arguments)`, writes each result or `ProverError`, and exits when stdin closes."""

import operator
import os
import pickle
import queue
import signal
import sys
from typing import Any

from prover.errors import ProverError
from prover.threads import start_thread
lazy from prover.models.worker.service import Service


def main() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    # On Windows, Ctrl-C in a terminal also reaches this process. The parent handles it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    requests: queue.SimpleQueue[tuple[str, dict[str, Any]]] = queue.SimpleQueue()

    def read_requests() -> None:
        try:
            while True:
                requests.put(pickle.load(sys.stdin.buffer))
        finally:
            os._exit(0)

    start_thread(read_requests)
    service = None
    while True:
        method, arguments = requests.get()
        try:
            service = service or Service()
            reply = operator.attrgetter(method)(service)(**arguments)
        except ProverError as error:
            reply = ProverError(str(error))
        except Exception as error:
            reply = ProverError(f"The model failed ({type(error).__name__}: {error})")
        pickle.dump(reply, replies)
        replies.flush()


if __name__ == "__main__":
    main()
