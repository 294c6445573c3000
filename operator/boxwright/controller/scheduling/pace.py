"""The pace at which a backlog of edits or Events is begun, which eases off while the API server falls behind.

At full speed, a few shards fill its queues, where their own Leases and every other client then wait.
"""

import asyncio
import math
from collections.abc import Iterator
from contextlib import contextmanager

# A write is slow if it takes this much longer than the quickest of its kind: in a burst, and after one.
_SLACK_SECONDS, _LASTING_SLACK_SECONDS = 0.15, 0.02
_FEWEST_WRITES, _FIRST_WRITES, _MOST_WRITES = 2, 16, 64
# A backlog lasts if it takes more turns than this with no break.
BURST, _BREAK_SECONDS = 2000, 2
# The shortest is time for the last edit to reach its write, if its host is quick. At the longest, an edit's
# two writes come as often as client-go sends any by default.
_SHORTEST_GAP, _LONGEST_GAP = 0.002, 0.4
# These balance when a quarter of the writes are slow.
_WIDEN, _NARROW = 1.08, 0.975


class Pace:
    """As TCP does: an edit begins only while few enough writes await their answers.

    That keeps the API server busy, so a burst is soon over, but others wait meanwhile. A backlog that lasts
    also leaves gaps, which grow until the server has next to no queue.
    """

    def __init__(self) -> None:
        self._turn = asyncio.Lock()
        self._write_ended = asyncio.Event()
        self._quickest: dict[str, float] = {}
        self._writes = self._turns_in_a_row = 0
        self._allowed: float = _FIRST_WRITES
        self._gap = _SHORTEST_GAP
        self._last_turn_at = -math.inf
        self._latest = 0.0

    @property
    def has_backlog(self) -> bool:
        return self._turn.locked()

    @contextmanager
    def timing_a_write(self, to: str = "Box") -> Iterator[None]:
        now = asyncio.get_running_loop().time
        began = now()
        self._writes += 1
        try:
            yield
        finally:
            self._writes -= 1
            self._write_ended.set()
        self._latest = now() - began
        self._quickest[to] = min(self._quickest.get(to, math.inf), self._latest)
        self._adapt_to(self._latest - self._quickest[to])

    async def wait_for_turn(self) -> None:
        now = asyncio.get_running_loop().time
        # Not once it has the turn: a starved process would take its own stall for a break.
        arrived = now()
        async with self._turn:
            if arrived > self._last_turn_at + _BREAK_SECONDS:
                self._turns_in_a_row, self._gap = 0, _SHORTEST_GAP
            await asyncio.sleep(self._gap)
            while self._writes >= self._allowed:
                self._write_ended.clear()
                await self._write_ended.wait()
            self._turns_in_a_row += 1
            self._last_turn_at = now()

    async def let_last_write_settle(self) -> None:
        """In a backlog. The API server works on a write twice if its cache has yet to see the one before."""
        if self.has_backlog:
            await asyncio.sleep(min(self._latest, _SLACK_SECONDS))

    def _adapt_to(self, delay: float) -> None:
        if delay > _SLACK_SECONDS:
            self._allowed = max(_FEWEST_WRITES, self._allowed - 1 / 2)
        elif self.has_backlog:
            self._allowed = min(_MOST_WRITES, self._allowed + 1 / self._allowed)
        if self._turns_in_a_row > BURST:
            gap = self._gap * (_WIDEN if delay > _LASTING_SLACK_SECONDS else _NARROW)
            self._gap = min(max(_SHORTEST_GAP, gap), _LONGEST_GAP)
