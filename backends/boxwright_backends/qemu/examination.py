"""What would make a change of a VM fail, found before it is made."""

from collections.abc import Iterator
from dataclasses import replace

from boxwright_backends.contract import BackendError, Guest, State, Unreachable, Way
from boxwright_backends.gathering import both
from boxwright_backends.guest.narrowing import narrowed, unplugged
from boxwright_backends.qemu import headroom, size_file
from boxwright_backends.qemu.agent import Disabled, NoChannel
from boxwright_backends.qemu.host import Access
from boxwright_backends.qemu.reading import PING_SECONDS, Vms
from boxwright_backends.qemu.sighting import VmInfo, with_disk_by_restart
from boxwright_backends.sizes import UNLIMITED, Part, Size


async def examine(vms: Vms, info: VmInfo, wanted: Size) -> Guest:
    guest = await vms.as_guest(info)
    access, guest = await both(
        vms.host.access(info.paths, info.files.images), _with_inside(vms, info, guest, wanted)
    )
    if not info.machine:
        # Only a QEMU that runs tells a disk's bus, and on any bus it can grow before the start.
        guest = with_disk_by_restart(guest)
    guest = _with_access(guest, info, access)
    return replace(guest, side_effects=[*guest.side_effects, *_raised_ceilings(info, guest, wanted)])


def _with_access(guest: Guest, info: VmInfo, access: Access) -> Guest:
    vm = info.paths
    if not access.can_write_size:
        why = f"{vm.size_file} cannot be replaced. Let the host's user write to it and to its folder."
        guest = guest.barring(why, *size_file.PARTS)
    for part, image in info.files.images.items():
        grows_live = guest.state is State.RUNNING and guest.abilities[part].grow is Way.LIVE
        if part not in access.writable_disks and not grows_live:
            guest = guest.barring(f"{image.path} cannot be written. Let the host's user write to it.", part)
    if vm.start and not access.can_start:
        why = f"The start command {vm.start[0]} is missing or not executable. Correct spec.qemu.start."
        guest = replace(guest, why_no_restart=guest.why_no_restart or why)
    return guest


async def _with_inside(vms: Vms, info: VmInfo, guest: Guest, wanted: Size) -> Guest:
    """Check the guest through its agent. With none there is no restart, as its end could not be seen."""
    if guest.state is not State.RUNNING:
        return guest
    guest = replace(guest, why_no_restart=guest.why_no_restart or info.why_restart_would_surprise(wanted))
    system, ways = vms.system(guest.name), _ways(guest, wanted)
    only_live_disks = bool(ways) and all(part.is_disk and way is Way.LIVE for part, way in ways.items())
    try:
        if only_live_disks:
            await vms.agent(guest.name).ping(PING_SECONDS)
        if (vm := info.pluggable) and any(can.plugging for can in guest.abilities.values()):
            support = await system.hotplug.read_support_for(wanted)
            return narrowed(guest, support, wanted, by_virtio_mem=bool(vm.devices.virtio_mems))
        await system.read()
    except Unreachable:
        raise
    except BackendError as error:
        # A disk can grow with no help from inside, so it does not wait for the agent.
        if not (only_live_disks or isinstance(error, Disabled | NoChannel)):
            return replace(guest, busy=str(error))
        return replace(unplugged(guest, str(error)), why_no_restart=guest.why_no_restart or str(error))
    return guest


def _ways(guest: Guest, wanted: Size) -> dict[Part, Way]:
    return {
        part: guest.abilities[part].way_between(guest.size[part], to)
        for part, to in wanted.items()
        if guest.size.get(part, to) != to
    }


def _raised_ceilings(info: VmInfo, guest: Guest, wanted: Size) -> Iterator[str]:
    for part, way in _ways(guest, wanted).items():
        if way is Way.RESTART and part in size_file.PARTS and wanted[part] < UNLIMITED:
            key = headroom.CEILINGS[part]
            if raised := headroom.for_next_start(info.files.size_file, part, int(wanted[part])).get(key):
                yield f"{key} in its size file becomes {raised}, which keeps its room for hot-plug."
