"""The backend for plain QEMU."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

from boxwright_backends.contract import BackendError, Guest, Measurement, Node, NotAnswering, Refused, State
from boxwright_backends.disks import Filling
from boxwright_backends.gathering import both
from boxwright_backends.guest.addresses import Addresses
from boxwright_backends.guest.inside import Inside
from boxwright_backends.guest.system import GuestSystem
from boxwright_backends.guest.vm_backend import VmBackend
from boxwright_backends.hotplug import Preparation
from boxwright_backends.qemu import headroom, preparation, size_file
from boxwright_backends.qemu.agent import AGENT_SECONDS, Disabled, Frozen, NoChannel
from boxwright_backends.qemu.channel import HungUp, Rejected
from boxwright_backends.qemu.examination import examine
from boxwright_backends.qemu.qmp import refuse_shrink
from boxwright_backends.qemu.reading import Vms
from boxwright_backends.qemu.resizing import require_stopped, resize, store
from boxwright_backends.qemu.settings import QemuSettings
from boxwright_backends.qemu.sighting import ABILITIES, NO_START_COMMAND, VmInfo
from boxwright_backends.qemu.use import CLOSE_SECONDS, UseReader
from boxwright_backends.shell.description import SteadySpace
from boxwright_backends.shell.runner import NoListener, Shell, TimedOut
from boxwright_backends.sizes import UNLIMITED, Amount, Part, Size, format_amount
from boxwright_backends.use import Use


class QemuBackend(VmBackend):
    abilities = ABILITIES
    use_seconds = CLOSE_SECONDS

    def __init__(self, settings: QemuSettings, shell: Shell) -> None:
        self.shutdown_seconds = settings.shutdown_seconds
        self.boot_seconds = settings.boot_seconds
        self._shell = shell
        self._vms = Vms(settings, shell)
        self._use = UseReader(self._vms)
        self._space = SteadySpace()
        self._could_plug: set[str] = set()
        """The VMs that could hot-plug when last seen. A look at one is often followed by a command in it."""

    async def capacity(self) -> Sequence[Node]:
        host, vms = await both(self._vms.describe_host(afresh=True), self._vms.read_all())
        memory, spaces, sizes = {}, {}, defaultdict[str, dict[str, int]](dict)
        for info in vms:
            guest = await self._vms.as_guest(info)
            if guest.state not in (State.STOPPED, State.SAVED):
                memory[guest.identity] = int(guest.size.get(Part.MEMORY, 0))
            for part, image in info.files.images.items():
                spaces[image.storage.mount_point] = image.storage
                if part is Part.DISK:
                    sizes[image.storage.mount_point][guest.identity] = int(guest.size.get(part, 0))
        disks = {point: self._space.supply(space, sizes[point]) for point, space in spaces.items()}
        return [host.as_node(memory, disks, len(vms))]

    async def list_guests(self) -> Sequence[Guest]:
        return [await self._vms.as_guest(info) for info in await self._vms.read_all()]

    async def observe(self, name: str) -> Guest:
        if name not in self._could_plug:
            return await self.glance(name)
        guest, _ = await both(self.glance(name), self._vms.agent(name).wake())
        return guest

    async def glance(self, name: str) -> Guest:
        self._could_plug.discard(name)
        guest = await self._vms.observe(name)
        if any(can.plugging for can in guest.abilities.values()):
            self._could_plug.add(name)
        return guest

    async def confirms_absence(self, name: str, identity: str | None) -> bool:
        return await self._vms.host.surely_lacks(name)

    async def examine(self, guest: Guest, wanted: Size) -> Guest:
        return await examine(self._vms, await self._vms.read_unless_fresh(guest), wanted)

    async def examine_preparation(self, guest: Guest, size: Size) -> Preparation:
        info = await self._vms.read(guest.name)
        if info.state is not State.RUNNING or not (vm := info.pluggable):
            return Preparation()
        try:
            support = await self._vms.system(guest.name).hotplug.read_support()
        except (Disabled, NoChannel) as error:
            return Preparation(notes=[f"It is not prepared for hot-plug. {error}"])
        async with self._vms.qmp(guest.name).session() as qmp:
            has_virtio_mem = bool(await qmp.call("qom-list-types", {"implements": "virtio-mem"}))
        host, size = await self._vms.describe_host(), {**info.size, **size}
        return preparation.examine_preparation(
            vm, info.files.size_file, size, host, support, has_virtio_mem=has_virtio_mem
        )

    async def read_use(self, identities: Collection[str], *, closely: bool) -> Mapping[str, Use]:
        return await self._use.read(identities, closely=closely)

    async def enter(self, guest: Guest) -> tuple[GuestSystem, Addresses]:
        info = await self._vms.read(guest.name)
        if info.state is not State.RUNNING:
            raise NotAnswering(f"The VM is {info.state}, so its file systems cannot be reached.")
        if info.why_no_way_in:
            raise Refused(info.why_no_way_in)
        return self._vms.system(guest.name), await self._vms.read_addresses(info)

    async def measure(self, guest: Guest) -> Measurement:
        info, inside = await both(self._vms.read_unless_fresh(guest), self._read_inside(guest.name))
        size = info.size
        if isinstance(inside, NoChannel) and not info.why_no_way_in:
            raise inside
        if not isinstance(inside, Inside):
            return Measurement(size=size, memory_in_use=None, caveat=f"The size is QEMU's figure. {inside}")
        given = size.get(Part.MEMORY, inside.memory_present)
        return Measurement(
            size={**size, Part.CORES: inside.cores, Part.MEMORY: given},
            memory_in_use=inside.memory_in_use,
            memory_offline=inside.offline_part_of(given),
        )

    async def set(self, guest: Guest, part: Part, amount: Amount) -> None:
        step = ABILITIES[part.kind].step
        if not 0 < amount < UNLIMITED or amount % step:
            raise Refused(
                f"A QEMU VM takes {part.kind} in steps of {format_amount(part, step)}. Ask for such a size."
            )
        info = await self._vms.read_unless_fresh(guest)
        if part.is_disk:
            await self._grow_disk(info, part, int(amount))
            return
        value = size_file.value_for(part, amount, info.files.size_file.value(part))
        await resize(self._vms, info, part, int(amount), {part: value})

    async def restore(self, guest: Guest, part: Part, setting: str) -> None:
        values = headroom.parse_setting(part, setting)
        if not (values and (amount := size_file.amount_of(part, values[part]))):
            raise Refused(f"A QEMU VM's {part.label} cannot be put back to {setting!r}.")
        await resize(self._vms, await self._vms.read(guest.name), part, amount, values)

    async def prepare(self, guest: Guest, setting: str) -> None:
        info, values = await self._vms.read(guest.name), preparation.values_in(setting)
        if not info.files.size_file.has(values):
            require_stopped(info, "its room for hot-plug")
            await store(self._vms, info, info.files.size_file, values)

    async def shut_down(self, guest: Guest) -> None:
        info = await self._vms.read(guest.name)
        if info.state in (State.STOPPED, State.SAVED):
            return
        agent = self._vms.agent(guest.name)
        if self._vms.is_windows(guest.name):
            # Its power button may mean sleep, or Fast Startup's hibernation.
            await agent.ping(AGENT_SECONDS)
            await self._vms.system(guest.name).shut_down()
            return
        try:
            await agent.shut_down()
        except Frozen:
            # A shutdown could end the agent, and with it the only way to thaw.
            raise
        except (NotAnswering, Disabled, Rejected):
            with suppress(NoListener, HungUp):
                await self._vms.qmp(guest.name).press_power_button()

    async def start(self, guest: Guest) -> None:
        info = await self._vms.read(guest.name)
        if info.state in (State.RUNNING, State.PAUSED):
            return
        if info.state is State.UNKNOWN:
            raise BackendError((await self._vms.as_guest(info)).busy)
        if not info.paths.start:
            raise Refused(NO_START_COMMAND)
        await self._vms.host.start(info.paths)
        if (await self._vms.read(guest.name)).state in (State.STOPPED, State.SAVED):
            raise BackendError(
                "The start command reported success, and QEMU does not run. It must return only once QEMU "
                "has its QMP socket and pid file, as with -daemonize."
            )

    async def power_off(self, guest: Guest) -> None:
        with suppress(NoListener):
            await self._vms.qmp(guest.name).quit()

    async def fill_disk(self, guest: Guest, disk: Part, filling: Filling) -> None:
        try:
            await super().fill_disk(guest, disk, filling)
        finally:
            self._use.forget_disks(guest.name)

    async def close(self) -> None:
        await self._use.close()
        self._vms.close()
        await self._shell.close()

    async def _read_inside(self, name: str) -> Inside | Disabled | NoChannel:
        """What the guest says, or why waiting would not make it say."""
        try:
            return await self._vms.read_inside(name)
        except (Disabled, NoChannel) as error:
            return error
        except TimedOut as error:
            raise NotAnswering(str(error)) from error

    async def _grow_disk(self, info: VmInfo, part: Part, size: int) -> None:
        if not (disk := info.disks.get(part)):
            raise Refused(f"The VM has no {part.label}. Check its name, and spec.qemu.moreDisks.")
        if disk.why_never or disk.size is None:
            raise Refused(disk.why_never)
        if info.state is State.RUNNING:
            await self._vms.qmp(info.paths.name).grow_disk(size, disk.path)
            return
        require_stopped(info, f"its {part.label}")
        refuse_shrink(disk.size, size)
        await self._vms.host.grow_disk(disk.path, size)
