"""Giving a VM cores or memory: in its size file while it is stopped, and by hot-plug too while it runs."""

from collections.abc import Mapping
from functools import partial

from boxwright_backends.contract import BackendError, Declined, Refused, State
from boxwright_backends.guest.converging import converge
from boxwright_backends.qemu import headroom
from boxwright_backends.qemu.agent import NoChannel
from boxwright_backends.qemu.plugging import Pluggable
from boxwright_backends.qemu.plugs import plug_for
from boxwright_backends.qemu.reading import Vms
from boxwright_backends.qemu.sighting import VmInfo
from boxwright_backends.qemu.size_file import SizeFile
from boxwright_backends.sizes import Part
from boxwright_backends.tolerance import tolerating


async def resize(vms: Vms, info: VmInfo, part: Part, amount: int, values: Mapping[str, str]) -> None:
    """`values` are for the size file: the part's own, and those of an undo."""
    file, vm = info.files.size_file, info.pluggable
    if info.state is State.RUNNING and vm and not vm.why_none(part):
        if part is Part.MEMORY and vm.follows_file(part):
            values = {**values, **headroom.plugged(amount - vm.devices.base_memory)}
        await _plug(vms, info, vm, part, amount, values)
    # Unless it is already so, as when an undo is repeated after the VM has started again.
    elif info.state is State.STOPPED or not (
        file.has({part: values[part]}) and info.size.get(part) == amount
    ):
        require_stopped(info, f"its {part.label}")
        await store(vms, info, file, {**headroom.for_next_start(file, part, amount), **values})


async def store(vms: Vms, info: VmInfo, file: SizeFile, values: Mapping[str, str]) -> None:
    if not file.has(values):
        await vms.host.write_size_file(info.paths, file.with_values(values))


def require_stopped(info: VmInfo, what: str) -> None:
    if info.state is not State.STOPPED:
        raise Refused(f"The VM is {info.state}, so {what} cannot change. Shut it down first.")


async def _store_afresh(vms: Vms, info: VmInfo, values: Mapping[str, str]) -> None:
    """The file may have been edited since `info` was read."""
    await store(vms, info, await vms.host.read_size_file(info.paths), values)


async def _unstore(vms: Vms, info: VmInfo, values: Mapping[str, str]) -> None:
    """The next start must not have a size that the guest declined."""
    if (file := await vms.host.read_size_file(info.paths)).has(values):
        await store(vms, info, file, {key: info.files.size_file.value(key) for key in values})


async def _plug(
    vms: Vms, info: VmInfo, vm: Pluggable, part: Part, amount: int, values: Mapping[str, str]
) -> None:
    name, storing = info.paths.name, partial(_store_afresh, vms, info, values)
    plug = plug_for(part, vms.qmp(name), vm)
    vms.insides.take(name)
    try:
        vms.insides.keep(name, await converge(plug, vms.system(name).hotplug, amount, storing))
    except (Refused, NoChannel) as error:
        if isinstance(error, Declined) or info.size[part] != amount:
            await _unstore(vms, info, values)
            raise
        # A guest that cannot hot-plug, or be entered, has nothing to bring online at the size that it has.
        await storing()
    finally:
        with tolerating(BackendError, during="freeing the memory that a VM gave back"):
            await plug.tidy()
