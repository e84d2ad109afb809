"""The options of `prove` that are not settings."""

import math
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class ProveOptions:
    write: bool = False
    allow_unproved: bool = False
    allow_partial: bool = False
    repair: bool = False
    explain_directory: Path | None = None
    max_heartbeats: float = math.inf
    #: Whether `timeout` applies beside a finite `max_heartbeats`.
    has_explicit_timeout: bool = False
    shorten: bool = False
    #: Seconds that the unproved holes of a run with a `DocumentCache` divide. Each still gets at most `timeout`.
    shared_timeout: float = math.inf

    @property
    def is_deterministic(self) -> bool:
        return self.max_heartbeats < math.inf
