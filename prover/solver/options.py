"""How the holes of one file are solved."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class SolverOptions:
    #: Seconds for each hole. It may be infinite.
    timeout: float = 10
    workers: int = 1
    #: Bytes, for the file's Lean process.
    memory: float = math.inf
    extra_tactics: Sequence[str] = ()
    banned_tactics: Sequence[str] = ()
    #: A budget for each hole, in the unit of Lean's `maxHeartbeats`.
    max_heartbeats: float = math.inf
    #: Whether a load defers finished proofs, and so does not see their errors.
    defers_proofs: bool = True
    #: Whether the user picks among proofs. Otherwise a proof of one word ends the search for others.
    finds_alternatives: bool = True
    #: Whether the search continues for a shorter proof after the first unconditional one has been minimized.
    finds_shorter_proofs: bool = True
    #: Whether Lean runs at low priority while the user is not waiting for it.
    is_background: bool = False
    #: Whether a load continues after the last `sorry`, as `find_unlisted_sorries` requires.
    reads_to_end: bool = False
    #: Whether an import that needs building is an error. Otherwise its last build is used.
    requires_built_imports: bool = False
    #: Whether the file shares a Lean process with those that have the same imports. A deterministic run never does.
    shares_process: bool = False
    #: The learned weights, if not those that come with the package.
    weights_file: Path | None = None

    @property
    def is_deterministic(self) -> bool:
        """Results then depend only on the file, provided that its holes are searched in order, each to its end."""
        return self.max_heartbeats < math.inf
