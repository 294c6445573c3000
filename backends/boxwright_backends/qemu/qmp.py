"""A running QEMU, through its monitor."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from boxwright_backends.contract import Refused
from boxwright_backends.qemu.channel import Channel, HungUp, Monitor, Sockets, required
from boxwright_backends.qemu.devices import Devices, read_devices
from boxwright_backends.qemu.drives import Drive, read_drives
from boxwright_backends.qemu.drives import Image as Image
from boxwright_backends.sizes import Amount, Part, format_at_least

QMP_SECONDS = 10
_RESIZE_SECONDS = 60
_READING_SECONDS = 3


@dataclass(frozen=True)
class Machine:
    status: str
    devices: Devices
    drives: Sequence[Drive]

    @property
    def size(self) -> dict[Part, Amount]:
        return {Part.CORES: self.devices.cores, Part.MEMORY: self.devices.memory}

    @property
    def modules(self) -> int:
        """How much of the memory is in modules that QEMU's command line adds to its -m."""
        return sum(module.size for module in self.devices.modules if not module.is_hotplugged)


def drive_of(drives: Sequence[Drive], image: str) -> Drive | None:
    """The drive with this image. Of several, a writable one."""
    return min((each for each in drives if each.path == image), key=lambda d: d.is_read_only, default=None)


def refuse_shrink(size: Amount, wanted: Amount) -> None:
    if wanted < size:
        raise Refused(
            f"The disk has {format_at_least(Part.DISK, size)}, and disks only grow. Ask for that or more."
        )


def not_open(disk: str, field: str = "disk") -> str:
    return f"QEMU has no writable drive {disk}. Spell spec.qemu.{field} as the start command does."


class Qmp:
    def __init__(self, sockets: Sockets, path: str, disk: str) -> None:
        self._sockets = sockets
        self._path = path
        self._disk = disk

    async def describe(self) -> Machine:
        async with self.session() as qmp:
            status, blocks = map(required, await qmp.call_all([("query-status", {}), ("query-block", {})]))
            return Machine(status["status"], await read_devices(qmp), await read_drives(qmp, blocks))

    async def grow_disk(self, size: int, image: str | None = None) -> None:
        """Grow the drive with this image, or the root disk."""
        image = image or self._disk
        async with self.session(_RESIZE_SECONDS) as qmp:
            drive = drive_of(await read_drives(qmp, await qmp.call("query-block")), image)
            if not drive or drive.why_never:
                raise Refused(drive.why_never if drive else not_open(image))
            # block_resize itself would cut the disk short.
            refuse_shrink(drive.image.size, size)
            if size == drive.image.size:
                return
            if not drive.grows_live:
                raise Refused("The running guest would not see its disk grow. Shut it down first.")
            await qmp.call("block_resize", {**drive.address, "size": size})

    async def press_power_button(self) -> None:
        async with self.session() as qmp:
            await qmp.call("system_powerdown")

    async def quit(self) -> None:
        with suppress(HungUp):
            async with self.session() as qmp:
                await qmp.call("quit")

    @asynccontextmanager
    async def session(self, seconds: float | None = None) -> AsyncIterator[Monitor]:
        async with self._sockets.open(self._path, seconds or QMP_SECONDS) as (channel, _):
            yield await _greeted(channel)

    @asynccontextmanager
    async def session_if_idle(self) -> AsyncIterator[Monitor]:
        """For a reading that gives way to any other caller: `InUse`."""
        async with self._sockets.open_if_idle(self._path, _READING_SECONDS) as channel:
            yield await _greeted(channel)


async def _greeted(channel: Channel) -> Monitor:
    await channel.negotiate()
    return Monitor(channel)
