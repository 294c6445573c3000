"""Polling up to a deadline."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator


async def poll(
    seconds: float,
    *,
    longest_pause: float = 0.5,
    now: Callable[[], float] | None = None,
    sleep: Callable[[float], Awaitable[None]] = asyncio.sleep,
) -> AsyncIterator[float]:
    """Yields the seconds gone by: 0 at once, and then after ever longer pauses.

    It ends after the first turn that finishes past the deadline, so a pause is always followed by a turn.
    """
    now = now or asyncio.get_running_loop().time
    began, pause = now(), min(0.02, longest_pause)
    yield 0
    while now() - began < seconds:
        await sleep(pause)
        pause = min(pause * 1.5, longest_pause)
        yield now() - began


async def poll_closely(seconds: float, least_pause: float, longest_pause: float) -> AsyncIterator[float]:
    """Like `poll`, for a question that costs little. Each pause is a tenth of the time gone by."""
    loop = asyncio.get_running_loop()
    began = loop.time()
    yield 0
    while (waited := loop.time() - began) < seconds:
        await asyncio.sleep(min(max(least_pause, waited / 10), longest_pause))
        yield loop.time() - began


def poll_blocking(seconds: float, pause: float = 0.05) -> Iterator[None]:
    """Like `poll`, for code with no event loop."""
    deadline = time.monotonic() + seconds
    yield
    while time.monotonic() < deadline:
        time.sleep(pause)
        yield
