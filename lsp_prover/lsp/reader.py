"""Reads standard input for pygls, whose own reader waits for another thread three times for each message."""

import asyncio
import os
from concurrent.futures import Executor

_CHUNK_BYTES = 2**20


class ChunkReader:
    """The methods have the names that pygls calls. At the end of the input they return what is left."""

    def __init__(self, descriptor: int, executor: Executor) -> None:
        self._descriptor, self._executor = descriptor, executor
        self._buffer = bytearray()

    async def readline(self) -> bytes:
        while b"\n" not in self._buffer and await self._read_chunk():
            pass
        return self._take_bytes(self._buffer.find(b"\n") + 1 or len(self._buffer))

    async def readexactly(self, n: int) -> bytes:
        # The task of the previous message must start before this one is handled.
        await asyncio.sleep(0)
        while len(self._buffer) < n and await self._read_chunk():
            pass
        return self._take_bytes(n)

    async def _read_chunk(self) -> bool:
        loop = asyncio.get_running_loop()
        self._buffer += (chunk := await loop.run_in_executor(self._executor, os.read, self._descriptor, _CHUNK_BYTES))
        return bool(chunk)

    def _take_bytes(self, count: int) -> bytes:
        taken = bytes(self._buffer[:count])
        del self._buffer[:count]
        return taken
