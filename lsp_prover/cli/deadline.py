"""The time by which a whole run should end, and the earlier times at which its stages must."""

import math
import time
from contextlib import AbstractContextManager

from prover.session import CancellationToken

#: Searches end early by this share of the run, up to a limit, so that their hints and the final check fit.
_RESERVED_SHARE, _MAX_RESERVED_SECONDS = 0.2, 3.0


class Deadline:
    def __init__(self, seconds: float | None = None) -> None:
        seconds = math.inf if seconds is None else seconds
        self.end_time = time.monotonic() + seconds
        reserved_seconds = min(_RESERVED_SHARE * seconds, _MAX_RESERVED_SECONDS)
        self.search_end_time, self.hint_end_time = (
            self.end_time - reserved_seconds,
            self.end_time - reserved_seconds / 3,
        )

    @property
    def has_passed(self) -> bool:
        return time.monotonic() >= self.end_time

    def limit_token(
        self, cancellation: CancellationToken, grace_seconds: float = 0
    ) -> AbstractContextManager[CancellationToken]:
        """A token that is set with `cancellation`, and `grace_seconds` after the deadline."""
        return cancellation.with_timeout(max(0, self.end_time + grace_seconds - time.monotonic()))
