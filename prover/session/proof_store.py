"""The proofs found for a file, kept in the cache. They are checked again before any is suggested."""

import contextlib
import hashlib
import os
from collections import UserDict
from pathlib import Path

from pydantic import TypeAdapter

from prover.cache import get_cache_directory
from prover.script.render import Script
from prover.solver.file import MAX_HOLES

_LINE = TypeAdapter(tuple[str, list[Script]])


class ProofStore(UserDict[str, list[Script]]):
    """Each change adds a line to a file, which is rewritten when it has twice as many as there can be holes."""

    def __init__(self, path: Path, prover: str) -> None:
        super().__init__()
        name = hashlib.sha256(os.fsencode(f"{prover}:{path}")).hexdigest()[:24]
        self._file = get_cache_directory() / "proofs" / f"{name}.jsonl"
        self._line_count = 0
        with contextlib.suppress(OSError):
            for line in self._file.read_bytes().splitlines():
                with contextlib.suppress(ValueError):
                    self._insert_scripts(*_LINE.validate_json(line))

    def __setitem__(self, key: str, scripts: list[Script]) -> None:
        if self.data.get(key) == scripts:
            return
        self._insert_scripts(key, scripts)
        entries, mode = [(key, scripts)], "ab"
        if self._line_count > 2 * MAX_HOLES:
            entries, mode = list(self.data.items())[-MAX_HOLES:], "wb"
            self.data, self._line_count = dict(entries), len(entries)
        with contextlib.suppress(OSError):
            self._file.parent.mkdir(parents=True, exist_ok=True)
            with self._file.open(mode) as file:
                # The line break comes first, to end a line that a full disk truncated.
                file.write(b"".join(b"\n" + _LINE.dump_json(entry) for entry in entries))

    def _insert_scripts(self, key: str, scripts: list[Script]) -> None:
        """The latest go last."""
        self.data.pop(key, None)
        self.data[key] = list(filter(None, scripts))
        self._line_count += 1
