"""A guest's side of hot-plug: what it would take and give back, and bringing that online."""

from dataclasses import dataclass
from typing import Self

from boxwright_backends.contract import Refused
from boxwright_backends.guest.inside import Inside
from boxwright_backends.shell.runner import Runner
from boxwright_backends.sizes import UNLIMITED, Amount, Part, Size

_UNSUPPORTED = "The guest's system has no hot-plug."


@dataclass(frozen=True, kw_only=True)
class HotplugSupport:
    """What a running guest says that it can do. Each `why` is None where it can."""

    why_no_more_cores: str | None = _UNSUPPORTED
    why_no_fewer_cores: str | None = _UNSUPPORTED
    why_no_modules: str | None = _UNSUPPORTED
    """Why it would not take a DIMM."""
    why_no_virtio_mem: str | None = _UNSUPPORTED
    most_cores: Amount = UNLIMITED
    """How many it made room for when it booted."""
    tells_of_memory: bool = True
    """False if it was asked only about cores."""
    memory_block: int = 0
    """The unit in which it brings memory online."""
    removable_memory: int = 0
    """How much of its plugged memory is likely to leave: offline or movable, counted from the top."""
    movable_memory: int = 0
    """The same, wherever it lies. virtio-mem picks its own blocks."""
    most_in_new_modules: Amount = UNLIMITED
    """How much it can take at once in DIMMs, which cost it memory before they give any."""
    onlines_at_boot: bool = False
    """Whether it brings plugged memory online by itself, at the next boot too."""
    onlining_note: str | None = None
    """For a plan that adds memory: what `bring_online` would leave in the guest so that it does."""

    @classmethod
    def none(cls, why: str) -> Self:
        return cls(why_no_more_cores=why, why_no_fewer_cores=why, why_no_modules=why, why_no_virtio_mem=why)


class GuestHotplug:
    """Hot-plug in a system that has none. Every method of a subclass is safe to repeat."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner

    async def read_support(self) -> HotplugSupport:
        """Ask the guest, changing nothing."""
        return HotplugSupport()

    async def read_support_for(self, wanted: Size) -> HotplugSupport:
        """Like `read_support`, but it may leave out memory if that is not to change."""
        return await self.read_support()

    async def bring_online(self, part: Part, amount: int) -> Inside:
        """Wait for the guest to find this much, bring it all online, and read what it then has.

        Raises `Declined` if it does not get that far.
        """
        raise Refused(_UNSUPPORTED)

    async def take_offline(self, part: Part, amount: int, given: int) -> None:
        """Stop using the last CPUs or the highest modules, from what the host gives down to `amount`.

        Raises `Declined` if it cannot. Either way, `bring_online` must follow once the host is done.
        """
