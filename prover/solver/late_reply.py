"""What the solver needs to check a model's reply that arrives after a hole's timeout."""

from typing import Protocol, runtime_checkable

from prover.search.interface import Search


@runtime_checkable
class AwaitsReply(Protocol):
    def create_reply_search(self) -> Search | None:
        """A search that only waits for the outstanding reply and checks it, or `None` if there is none."""
