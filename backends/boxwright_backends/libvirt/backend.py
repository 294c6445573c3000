"""The backend for libvirt."""

from collections.abc import Collection, Mapping, Sequence

from boxwright_backends.contract import (
    Busy,
    Guest,
    IndexEntry,
    Measurement,
    Node,
    NotAnswering,
    Refused,
    State,
    Supply,
    Way,
)
from boxwright_backends.disks import Filling
from boxwright_backends.gathering import gather_guests
from boxwright_backends.guest.addresses import Addresses
from boxwright_backends.guest.system import GuestSystem
from boxwright_backends.guest.vm_backend import VmBackend
from boxwright_backends.hotplug import Preparation
from boxwright_backends.libvirt import cores, memory
from boxwright_backends.libvirt.addresses import addresses_of
from boxwright_backends.libvirt.agent import Agent, Frozen, NoWayIn
from boxwright_backends.libvirt.changing import Changes, require_stopped
from boxwright_backends.libvirt.disks import hard_disks
from boxwright_backends.libvirt.domain_info import GROWING_DISK, IDENTITY_PREFIX, TRANSIENT, DomainInfo
from boxwright_backends.libvirt.examination import Examination
from boxwright_backends.libvirt.host import Hardware, Host
from boxwright_backends.libvirt.layout import Layout
from boxwright_backends.libvirt.preparation import preparation_of
from boxwright_backends.libvirt.settings import LibvirtSettings
from boxwright_backends.libvirt.storage import GROW_SECONDS, Storage
from boxwright_backends.libvirt.use import BALLOON_SECONDS, UseReader
from boxwright_backends.libvirt.virsh import Virsh
from boxwright_backends.shell.description import SteadySpace
from boxwright_backends.shell.runner import Shell, TimedOut, parsing
from boxwright_backends.sizes import UNLIMITED, Amount, Part, Size, format_amount, format_for_people
from boxwright_backends.use import Use

_START_SECONDS = 600


class LibvirtBackend(VmBackend):
    abilities = {Part.CORES: cores.USUAL, Part.MEMORY: memory.USUAL, Part.DISK: GROWING_DISK}
    use_seconds = BALLOON_SECONDS

    def __init__(self, settings: LibvirtSettings, shell: Shell) -> None:
        self.shutdown_seconds = settings.shutdown_seconds
        self.boot_seconds = settings.boot_seconds
        self._move_recovery = settings.move_recovery_partition
        self._shell = shell
        self._virsh = Virsh(shell, settings.uri)
        self._storage = Storage(shell, self._virsh)
        self._host = Host(shell, self._virsh, self._storage)
        self._changes = Changes(self._virsh, self._host)
        self._use = UseReader(shell, self._virsh)
        self._hardware: Hardware | None = None
        self._space = SteadySpace()

    async def capacity(self) -> Sequence[Node]:
        host = self._hardware = await self._host.hardware()
        domains = await self._host.definitions()
        given = {
            IDENTITY_PREFIX + domain.value("uuid"): domain.size[Part.MEMORY]
            for domain in domains
            if domain.root.get("id")
        }
        systems = await self._storage.file_systems([disk for each in domains for disk in hard_disks(each)])
        disks = {each.mount_point: self._space.supply(each, {}) for each in systems}
        memory = Supply(host.memory, sum(given.values()), given)
        return [Node(host.name, host.cores, memory, disks, len(domains))]

    async def list_guests(self) -> Sequence[Guest]:
        identities = [IDENTITY_PREFIX + uuid for uuid in (await self._host.uuids()).values()]
        return await gather_guests(self.observe, identities, Busy)

    async def read_index(self) -> Sequence[IndexEntry]:
        return [IndexEntry(name=name) for name in await self._host.uuids()]

    async def observe(self, name: str) -> Guest:
        return await self._as_guest(await self._host.read_domain(name))

    async def examine(self, guest: Guest, wanted: Size) -> Guest:
        domain = await self._host.read_domain(guest.identity)
        examination = Examination(self._virsh, self._storage, domain, wanted)
        return await examination.of(await self._as_guest(domain))

    async def read_use(self, identities: Collection[str], *, closely: bool) -> Mapping[str, Use]:
        return await self._use.read(identities, closely=closely)

    async def measure(self, guest: Guest) -> Measurement:
        try:
            inside = await (await self._system(await self._host.read_without_disks(guest.identity))).read()
        except NoWayIn as why:
            size = (await self._host.read_domain(guest.identity)).size
            return Measurement(size=size, memory_in_use=None, caveat=f"The size is libvirt's figure. {why}")
        except TimedOut as error:
            raise NotAnswering(str(error)) from error
        domain = await self._host.read_domain(guest.identity)
        # MemTotal leaves out what the balloon holds, which is not offline.
        is_unknown = memory.balloon(domain.in_force) and not inside.memory_is_exact
        return Measurement(
            size={**domain.size, Part.CORES: inside.cores},
            memory_in_use=inside.memory_in_use,
            memory_offline=0 if is_unknown else inside.offline_part_of(domain.size[Part.MEMORY]),
        )

    async def set(self, guest: Guest, part: Part, amount: Amount) -> None:
        step = self.abilities[part.kind].step
        if not 0 < amount < UNLIMITED or amount % step:
            raise Refused(
                f"A domain takes {part.kind} in steps of {format_amount(part, step)}. Ask for such a size."
            )
        if part.is_disk:
            await self._grow_disk(await self._host.read_domain(guest.identity), part, int(amount))
        else:
            await self._changes.set(guest.identity, part, int(amount))

    async def restore(self, guest: Guest, part: Part, setting: str) -> None:
        await self._changes.restore(guest.identity, part, setting)

    async def examine_preparation(self, guest: Guest, size: Size) -> Preparation:
        domain = await self._host.read_without_disks(guest.identity)
        return await preparation_of(self._virsh, domain, await self._host.hardware(), size)

    async def prepare(self, guest: Guest, setting: str) -> None:
        with parsing("The record of how to prepare the domain for hot-plug is unreadable."):
            layout = Layout.model_validate_json(setting)
        domain = await self._host.read_without_disks(guest.identity)
        if layout.applied_to(domain.stored) == domain.stored:
            return
        if domain.state is not State.STOPPED:
            raise Refused(f"It is {domain.state.lower()}, so it cannot be prepared. Shut it down first.")
        await self._changes.store(domain, layout.applied_to)

    async def shut_down(self, guest: Guest) -> None:
        domain = await self._host.read_without_disks(guest.identity)
        if domain.state in (State.STOPPED, State.SAVED):
            return
        if not domain.is_persistent:
            raise Refused(TRANSIENT)
        agent, is_windows = Agent(self._virsh, domain), domain.in_force.is_declared_windows
        try:
            is_windows = await agent.is_windows()
            if await agent.shut_down():
                return
        except (NotAnswering, NoWayIn) as error:
            # A shutdown could end a frozen guest's agent, and with it the only way to thaw.
            if is_windows or isinstance(error, Frozen):
                raise
        if is_windows:
            # Its power button may mean sleep, or Fast Startup's hibernation.
            await (await self._system(domain)).shut_down()
        else:
            await self._virsh.run("press the power button", "shutdown", domain.uuid, "--mode=acpi")

    async def start(self, guest: Guest) -> None:
        domain = await self._host.read_without_disks(guest.identity)
        if domain.state in (State.RUNNING, State.PAUSED):
            return
        await self._virsh.run("start the domain", "start", domain.uuid, timeout=_START_SECONDS)
        # One that was saved while it was paused comes back paused.
        if domain.is_saved and (await self._host.read_without_disks(guest.identity)).status == "paused":
            await self._virsh.run("resume the domain", "resume", domain.uuid)

    async def power_off(self, guest: Guest) -> None:
        domain = await self._host.read_without_disks(guest.identity)
        if not domain.is_persistent:
            raise Refused(TRANSIENT)
        if domain.state not in (State.STOPPED, State.SAVED):
            await self._virsh.run("power the domain off", "destroy", domain.uuid)

    async def enter(self, guest: Guest) -> tuple[GuestSystem, Addresses]:
        domain = await self._host.read_domain(guest.identity)
        return await self._system(domain), addresses_of(domain.in_force, domain.size)

    async def fill_disk(self, guest: Guest, disk: Part, filling: Filling) -> None:
        try:
            await super().fill_disk(guest, disk, filling)
        finally:
            self._use.forget_disks(guest.identity)

    async def close(self) -> None:
        await self._use.close()
        await self._shell.close()

    async def _grow_disk(self, domain: DomainInfo, part: Part, size: int) -> None:
        guest = await self._as_guest(domain)
        if not (can := guest.abilities.get(part)):
            raise Refused(f"The domain has no {part.label}. See `virsh domblklist`.")
        if can.grow is Way.NEVER:
            raise Refused(can.why_never)
        disk, has = domain.disks[part], guest.size[part]
        # blockresize would cut the disk short.
        if size < has:
            raise Refused(f"The disk {disk.target} is {format_for_people(part, has)}, and only grows.")
        if size == has:
            return
        if domain.state is State.RUNNING and disk.grows_live:
            resize = ["blockresize", domain.uuid, f"--path={disk.target}", f"--size={size}B"]
            await self._virsh.run(f"grow {disk.target}", *resize, timeout=GROW_SECONDS)
        else:
            require_stopped(domain, part)
            await self._storage.grow_while_stopped(disk, size)

    async def _system(self, domain: DomainInfo) -> GuestSystem:
        return await Agent(self._virsh, domain).system(move_recovery=self._move_recovery)

    async def _as_guest(self, domain: DomainInfo) -> Guest:
        self._hardware = self._hardware or await self._host.hardware()
        return domain.as_guest(self._hardware.name)
