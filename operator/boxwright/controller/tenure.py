"""The right to change things, and the fence that asks for it before each change to a guest."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial

from boxwright.controller.share import Share
from boxwright_backends.contract import Backend, Guest, Measurement, Node
from boxwright_backends.sizes import Amount, Part, Size


class NotLeading(Exception):
    """Another operator has this work, or soon will. It goes on from the record."""


class Tenure:
    """That of an operator which runs alone."""

    def check(self) -> None:
        """Raises `NotLeading` once it is over."""


class Fence:
    def __init__(self, tenure: Tenure, share: Share) -> None:
        self._tenure = tenure
        self._share = share
        self.is_admitting = True
        self._is_closed = False
        self._changing = 0
        self._is_still = asyncio.Event()

    def check(self, host: str) -> None:
        self._tenure.check()
        if self._is_closed:
            raise NotLeading("This operator is stopping.")
        if host in self._share.others:
            raise NotLeading(f"The host {host} no longer matches this operator's selector.")

    def admit(self) -> None:
        """Before a new resize."""
        if not self.is_admitting:
            raise NotLeading("This operator is stopping.")

    def around(self, backend: Backend, host: str) -> Backend:
        return _Fenced(backend, partial(self._change, host))

    async def close(self, grace: float) -> None:
        """Let no more changes through, and give those under way time to end."""
        self._is_closed = True
        if self._changing:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._is_still.wait(), grace)

    async def _change(self, host: str, call: Callable[[], Awaitable[None]]) -> None:
        await self._share.confirm(host)
        self.check(host)
        self._changing += 1
        try:
            await call()
        finally:
            self._changing -= 1
            if self._is_closed and not self._changing:
                self._is_still.set()


class _Fenced(Backend):
    def __init__(
        self, backend: Backend, change: Callable[[Callable[[], Awaitable[None]]], Awaitable[None]]
    ) -> None:
        self._backend = backend
        self._change = change
        self.abilities = backend.abilities
        self.linger = backend.linger
        self.shutdown_seconds = backend.shutdown_seconds
        self.boot_seconds = backend.boot_seconds

    async def capacity(self) -> Sequence[Node]:
        return await self._backend.capacity()

    async def list_guests(self) -> Sequence[Guest]:
        return await self._backend.list_guests()

    async def observe(self, name: str) -> Guest:
        return await self._backend.observe(name)

    async def examine(self, guest: Guest, wanted: Size) -> Guest:
        return await self._backend.examine(guest, wanted)

    async def measure(self, guest: Guest) -> Measurement:
        return await self._backend.measure(guest)

    async def set(self, guest: Guest, part: Part, amount: Amount) -> None:
        await self._change(partial(self._backend.set, guest, part, amount))

    async def restore(self, guest: Guest, part: Part, setting: str) -> None:
        await self._change(partial(self._backend.restore, guest, part, setting))

    async def shut_down(self, guest: Guest) -> None:
        await self._change(partial(self._backend.shut_down, guest))

    async def start(self, guest: Guest) -> None:
        await self._change(partial(self._backend.start, guest))

    async def power_off(self, guest: Guest) -> None:
        await self._change(partial(self._backend.power_off, guest))

    async def grow_file_system(self, guest: Guest) -> None:
        await self._change(partial(self._backend.grow_file_system, guest))

    async def close(self) -> None:
        await self._backend.close()
