"""The check, before each write to a Box or a guest, that this operator may still make it."""

from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from boxwright.controller.leadership.leadership import Leadership, NotLeading
from boxwright.controller.leadership.shard import HostShard
from boxwright_backends.polling import poll


class Fence:
    def __init__(self, leadership: Leadership, shard: HostShard) -> None:
        self._leadership = leadership
        self._shard = shard
        self.is_admitting = True
        self._is_closed = False
        self._changing: Counter[str] = Counter()

    def check(self, host: str) -> None:
        self._leadership.check()
        if self._is_closed:
            raise NotLeading("This operator is stopping.")
        if not self._shard.selects(host):
            raise NotLeading(f"The host {host} no longer matches this operator's selector.")
        if not self._shard.serves(host):
            raise NotLeading(f"The host {host} is no longer assigned to this operator.")

    def seized_at(self, host: str) -> float:
        """When the host was last taken from an operator that may have had calls on their way to it."""
        return max(self._leadership.seized_at, self._shard.seized_at(host))

    def is_changing(self, host: str) -> bool:
        return self._changing[host] > 0

    @property
    def may_begin(self) -> bool:
        return self.is_admitting and self._leadership.is_certain()

    def admit(self) -> None:
        """Raises `NotLeading` if no new resize may begin."""
        if not self.may_begin:
            waits = "Nothing new begins until the Lease is renewed."
            raise NotLeading(waits if self.is_admitting else "This operator is stopping.")

    async def close(self, grace: float) -> None:
        """Let no more changes through, and give those under way time to end."""
        self._is_closed = True
        async for _ in poll(grace, longest_pause=0.05):
            if not self._changing.total():
                return

    @asynccontextmanager
    async def changing(self, host: str) -> AsyncIterator[None]:
        """Wraps one change to a guest on this host."""
        self.check(host)
        self._changing[host] += 1
        try:
            yield
        finally:
            self._changing[host] -= 1
