"""Finding, before a change, whatever would make a later step of it fail."""

from dataclasses import replace
from xml.etree.ElementTree import Element

from boxwright_backends.contract import BackendError, Guest, State, Unreachable, Way
from boxwright_backends.guest.narrowing import narrowed, unplugged
from boxwright_backends.libvirt import emulation, memory, modules, resizing
from boxwright_backends.libvirt.agent import Agent, NoWayIn
from boxwright_backends.libvirt.definition import Definition
from boxwright_backends.libvirt.disks import Disk, disks_of, hard_disks
from boxwright_backends.libvirt.domain_info import DomainInfo
from boxwright_backends.libvirt.storage import Storage
from boxwright_backends.libvirt.virsh import Virsh
from boxwright_backends.sizes import UNLIMITED, Amount, Part, Size, format_amount

_BOOT_FILES = ("os/kernel", "os/initrd", "os/dtb", "os/loader")


class Examination:
    def __init__(self, virsh: Virsh, storage: Storage, domain: DomainInfo, wanted: Size) -> None:
        self._virsh = virsh
        self._storage = storage
        self._domain = domain
        self._wanted = wanted

    async def of(self, guest: Guest) -> Guest:
        domain = self._domain
        why_no_restart = guest.why_no_restart or self._why_restart_would_surprise()
        guest = replace(guest, why_no_restart=why_no_restart or await self._why_it_would_not_start())
        for part, disk in domain.disks.items():
            if self._grows(guest, part):
                guest = guest.barring(await self._why_image_is_fixed(disk), part)
        if domain.state is State.RUNNING:
            guest = self._kept_whole(await self._from_inside(guest))
        is_live = domain.state is State.RUNNING and not any(self._restarts(guest, p) for p in self._wanted)
        if amount := self._within_bounds(guest, Part.MEMORY):
            why = memory.why_it_would_not_boot(
                domain.stored, resizing.resized(domain.stored, Part.MEMORY, amount)
            )
            if is_live:
                # Hot-plug leaves the base memory alone, and a restart in its place would not.
                guest = replace(guest, why_no_restart=guest.why_no_restart or why)
            else:
                guest = guest.barring(why, Part.MEMORY)
        return replace(guest, side_effects=[*self._side_effects(guest, is_live), *guest.side_effects])

    def _grows(self, guest: Guest, disk: Part) -> bool:
        is_larger = UNLIMITED > self._wanted.get(disk, 0) > guest.size.get(disk, UNLIMITED)
        return is_larger and guest.abilities[disk].grow is not Way.NEVER

    def _restarts(self, guest: Guest, part: Part) -> bool:
        has, to = guest.size.get(part), self._wanted[part]
        return has is not None and has != to and guest.abilities[part].way_between(has, to) is Way.RESTART

    def _gain(self, part: Part) -> Amount:
        has = self._domain.size.get(part)
        return 0 if has is None else self._wanted.get(part, has) - has

    def _kept_whole(self, guest: Guest) -> Guest:
        """An emulated vCPU that has left cannot be put back, so no growth that could fail may follow it."""
        loses_vcpus = self._domain.in_force.is_emulated and self._gain(Part.CORES) < 0
        if not (loses_vcpus and any(self._gain(part) > 0 for part in self._wanted)) or self._restarts(
            guest, Part.CORES
        ):
            return guest
        why = "a vCPU that has left could not come back if the rest of the resize failed"
        can = guest.abilities[Part.CORES].unplugged(f"It is emulated, so {why}. Ask for one part at a time.")
        return replace(guest, abilities={**guest.abilities, Part.CORES: can})

    def _within_bounds(self, guest: Guest, part: Part) -> int | None:
        """The wanted amount, if the part can have it."""
        amount, can = self._wanted.get(part, UNLIMITED), guest.abilities[part]
        least, most = can.least.amount if can.least else 1, can.most.amount if can.most else UNLIMITED
        fits = can.grow is not Way.NEVER and least <= amount <= most and amount < UNLIMITED
        return int(amount) if fits else None

    def _side_effects(self, guest: Guest, is_live: bool) -> list[str]:
        domain, effects = self._domain, list[str]()
        removable = domain.emulation.may_lose_vcpus
        for part in resizing.PARTS:
            if amount := self._within_bounds(guest, part):
                effects += resizing.side_effects(
                    domain.stored, part, amount, is_live=is_live, removable=removable
                )
        if is_live and domain.in_force.is_emulated and self._gain(Part.CORES):
            stay = "As it is emulated in one thread, only a restart can take the new vCPUs away again."
            # A growth too, as its undo removes them.
            effects.append(emulation.WARNING if removable else stay)
        restarts = not is_live and domain.state is not State.STOPPED
        if restarts and (added := _devices(domain.stored) - _devices(domain.in_force)):
            effects.append(
                f"The restart also adds what its stored definition has: {', '.join(sorted(added))}."
            )
        return effects

    def _why_restart_would_surprise(self) -> str | None:
        """A restart brings the stored definition into force, with whatever else differs in it."""
        domain = self._domain
        for part, stored in domain.stored.size.items():
            has = domain.in_force.size[part]
            if stored != has == self._wanted.get(part, has):
                return (
                    f"Its stored definition sets {part} to {format_amount(part, stored)} and it has "
                    f"{format_amount(part, has)}, so a restart would change that too. "
                    "Correct it with `virsh edit`, or ask for that size in the Box."
                )
        now = min(memory.beside_virtio_mem(domain.in_force), self._wanted.get(Part.MEMORY, UNLIMITED))
        if 0 < (floor := memory.balloon(domain.stored)) < now:
            return (
                f"Its stored currentMemory is {format_amount(Part.MEMORY, floor)} and it has more now, so a "
                "restart would take memory away. Store what it should have: `virsh setmem --config`."
            )
        if lost := _devices(domain.in_force) - _devices(domain.stored):
            return (
                f"It would lose what its stored definition lacks: {', '.join(sorted(lost))}. "
                "Add that with `virsh edit`, or detach it."
            )
        return None

    async def _why_it_would_not_start(self) -> str | None:
        """A running domain does not miss a file that was deleted, or a network or pool that was stopped."""
        stored = self._domain.stored
        disks = [disk for disk in disks_of(stored) if disk.source and not disk.is_optional]
        files = [*(disk.file for disk in disks), *map(stored.value, _BOOT_FILES)]
        lacks = [f"the file {file}" for file in await self._storage.missing(list(filter(None, files)))]
        for disk in disks:
            if disk.kind == "volume" and not await self._storage.volume(disk):
                lacks.append(f"the volume {disk.source}")
        if sources := stored.root.findall("devices/interface[@type='network']/source"):
            (active,), _ = await self._virsh.read_all("list its networks", ["net-list", "--name"])
            names = {source.get("network") for source in sources} - set(map(str.strip, active.split("\n")))
            lacks += sorted(f"the network {name}" for name in names)
        if not lacks:
            return None
        return (
            f"It would not start again without {' and '.join(lacks)}. "
            "Bring that back, or take it out with `virsh edit`."
        )

    async def _why_image_is_fixed(self, disk: Disk) -> str | None:
        if await self._storage.has_old_snapshots(disk, self._domain.uuid):
            return (
                f"Its disk {disk.target} is a version 2 qcow2 with snapshots. Delete them, or upgrade it "
                "while the domain is down: qemu-img amend -o compat=1.1"
            )
        if self._domain.state is State.STOPPED or not disk.grows_live:
            return await self._storage.why_not_while_stopped(disk)
        return None

    async def _from_inside(self, guest: Guest) -> Guest:
        try:
            system = await Agent(self._virsh, self._domain).system(move_recovery=False)
            guest = replace(guest, restart_seconds=system.restart_seconds)
            # What cannot be read now could not be read back after a restart.
            await system.read()
            if not any(can.plugging for can in guest.abilities.values()):
                return guest
            support = await system.hotplug.read_support_for(self._wanted)
        except Unreachable:
            raise
        except NoWayIn as error:
            return unplugged(guest, str(error))
        except BackendError as error:
            # A disk grows live whatever goes on inside.
            if self._wanted and all(p.is_disk and not self._restarts(guest, p) for p in self._wanted):
                return replace(guest, why_no_restart=guest.why_no_restart or str(error))
            return replace(guest, busy=guest.busy or str(error))
        by_virtio_mem = bool(modules.virtio_mems(self._domain.in_force))
        return narrowed(guest, support, self._wanted, by_virtio_mem=by_virtio_mem)


def _devices(domain: Definition) -> set[str]:
    """The devices whose loss a guest would feel, in words."""
    found = {f"the disk {disk.target} ({disk.source})" for disk in hard_disks(domain)}
    for kind, path in {"interface": "interface/mac", "shared folder": "filesystem/target"}.items():
        found |= {f"the {kind} {_address(each)}" for each in domain.root.findall(f"devices/{path}")}
    for source in domain.root.findall("devices/hostdev/source"):
        # libvirt adds the present address to a USB device that is named by its product.
        names = source.findall("product") or list(source) or [source]
        found.add(f"the host device {' '.join(map(_address, names))}")
    return found


def _address(element: Element) -> str:
    return ":".join(value for name, value in element.items() if name not in ("type", "check"))
