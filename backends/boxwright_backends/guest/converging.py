"""Bringing a running VM's cores or memory to a size, from whatever state an earlier try left."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable

from boxwright_backends.contract import Declined
from boxwright_backends.gathering import both
from boxwright_backends.guest.hotplug import GuestHotplug
from boxwright_backends.guest.inside import Inside
from boxwright_backends.polling import poll_closely
from boxwright_backends.sizes import Part, format_both

OBEY_SECONDS = 15
"""How long a guest may go without coming any nearer to what its host asked."""


class Plug(ABC):
    """The host's side of one part of one running VM. Every method is safe to repeat."""

    part: Part
    frees_by_itself = False
    """True for virtio-mem, whose driver picks the memory that leaves."""

    @abstractmethod
    async def read(self) -> int:
        """What the host gives the guest now, whatever has been asked."""

    @abstractmethod
    async def request(self, amount: int) -> None:
        """Add devices, or ask for the last CPUs or the highest modules back, without waiting for the guest.

        It replaces an earlier request, where the host can do that. Raises `Declined` for an amount that
        the devices cannot make up.
        """


async def _nothing() -> None:
    pass


async def converge(
    plug: Plug, hotplug: GuestHotplug, amount: int, store: Callable[[], Awaitable[None]] = _nothing
) -> Inside:
    """End with `amount` given and all of it online, and return the guest's own reading of that.

    `store` keeps it for the next start, and runs once the host gives it, while the guest brings it online.
    On `Declined` the host asks for nothing more, and the guest has online whatever it still has.
    """

    async def finish() -> Inside:
        inside, _ = await both(hotplug.bring_online(plug.part, amount), store())
        return inside

    given, inside = await plug.read(), None
    try:
        if amount < given and not plug.frees_by_itself:
            # A guest that declines here was never asked by its host, so it cannot obey late or by half.
            await hotplug.take_offline(plug.part, amount, given)
        await plug.request(amount)
        if amount >= given:
            # First, because virtio-mem stalls while what it has added is offline.
            inside = await finish()
        await _wait_for(plug, amount)
    except Declined:
        await _settle(plug, hotplug, min(given, amount))
        raise
    return inside or await finish()


async def _wait_for(plug: Plug, amount: int) -> None:
    given, last = await plug.read(), None
    while given not in (amount, last):
        last = given
        async for _ in poll_closely(OBEY_SECONDS, least_pause=0.01, longest_pause=0.1):
            if (given := await plug.read()) != last:
                break
    if given != amount:
        left, asked = format_both(plug.part, given, amount)
        raise Declined(
            f"The guest left its {plug.part} at {left} when it was asked for {asked}. "
            "Its kernel's log may say why."
        )


async def _settle(plug: Plug, hotplug: GuestHotplug, least: int) -> None:
    """Ask for no more than has happened, and bring online all that the guest has found."""
    await plug.request(await plug.read())
    await hotplug.bring_online(plug.part, least)
