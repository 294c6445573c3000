"""The pace at which a backlog of edits is begun, which eases off while the API server falls behind.

At full speed, a few shards fill its queues, where their own Leases and every other client then wait.
"""

import asyncio
import math
from collections.abc import Iterator
from contextlib import contextmanager

# A write is slow if it takes this much longer than the quickest ever did.
_SLACK_SECONDS = 0.15
_FEWEST_WRITES, _FIRST_WRITES, _MOST_WRITES = 2, 16, 64
# Time for the last edit to reach its write, if its host is quick.
_GAP_SECONDS = 0.002


class Pace:
    """As TCP does: an edit begins only while few enough writes await their answers."""

    def __init__(self) -> None:
        self._turn = asyncio.Lock()
        self._write_ended = asyncio.Event()
        self._quickest = math.inf
        self._writes = 0
        self._allowed: float = _FIRST_WRITES

    @contextmanager
    def timing_a_write(self) -> Iterator[None]:
        now = asyncio.get_running_loop().time
        began = now()
        self._writes += 1
        try:
            yield
        finally:
            self._writes -= 1
            self._write_ended.set()
        self._quickest = min(self._quickest, seconds := now() - began)
        if seconds > self._quickest + _SLACK_SECONDS:
            self._allowed = max(_FEWEST_WRITES, self._allowed - 1 / 2)
        elif self._turn.locked():
            self._allowed = min(_MOST_WRITES, self._allowed + 1 / self._allowed)

    async def wait_for_turn(self) -> None:
        async with self._turn:
            await asyncio.sleep(_GAP_SECONDS)
            while self._writes >= self._allowed:
                self._write_ended.clear()
                await self._write_ended.wait()
