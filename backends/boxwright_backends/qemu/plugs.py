"""Plugging CPUs, virtio-mem and memory modules through QMP."""

import asyncio
import itertools
import re
from contextlib import suppress
from dataclasses import replace

from boxwright_backends.contract import Declined
from boxwright_backends.guest.converging import Plug
from boxwright_backends.qemu.channel import Monitor, Rejected
from boxwright_backends.qemu.devices import Devices, cpu_slots_from, read_devices
from boxwright_backends.qemu.plugging import Pluggable
from boxwright_backends.qemu.qmp import Qmp
from boxwright_backends.sizes import CORE, Part, format_amount

# examples/qemu/start-vm gives the same ids, as saved memory names each module's RAM by its backend.
_MODULE, _BACKEND = "hotplug-module-{}", "hotplug-ram-{}"
_NOTICE_SECONDS = 0.2


class QmpPlug(Plug):
    def __init__(self, qmp: Qmp, vm: Pluggable) -> None:
        self._qmp = qmp
        self._vm = vm

    async def read(self) -> int:
        # One question, and not all about its devices: this is polled.
        async with self._qmp.session() as qmp:
            if self.part is Part.CORES:
                return len(await qmp.call("query-cpus-fast")) * CORE
            summary: dict[str, int] = await qmp.call("query-memory-size-summary")
        return summary["base-memory"] + summary.get("plugged-memory", 0) - self._vm.devices.other_memory

    async def tidy(self) -> None:
        """Free on the host what the guest has given back."""

    def _cannot(self, amount: int) -> Declined:
        return Declined(f"The VM's devices cannot make its {self.part} {format_amount(self.part, amount)}.")


class CorePlug(QmpPlug):
    part = Part.CORES

    async def request(self, amount: int) -> None:
        async with self._qmp.session() as qmp:
            vm, slots = self._vm, cpu_slots_from(await qmp.call("query-hotpluggable-cpus"))
            more = amount // CORE - sum(bool(slot.occupant) for slot in slots)
            if not 0 < amount <= len(slots) * CORE:
                raise self._cannot(amount)
            if why := (more and vm.why_cores_never_plug()) or (more > 0 and vm.why_fragile(self.part)):
                raise Declined(why)
            free = [(number, slot) for number, slot in enumerate(slots) if not slot.occupant]
            for number, slot in free[: max(0, more)]:
                await qmp.call(
                    "device_add", {"driver": slot.driver, "id": f"hotplug-cpu-{number}", **slot.place}
                )
            if more > 0:
                # A command that polled inside the guest would slow its finding of the CPU.
                with suppress(TimeoutError):
                    await asyncio.wait_for(qmp.event("ACPI_DEVICE_OST"), _NOTICE_SECONDS)
            for cpu in [slot.occupant for slot in reversed(slots) if slot.occupant][: max(0, -more)]:
                await _ask_back(qmp, cpu)


class VirtioMemPlug(QmpPlug):
    part = Part.MEMORY
    frees_by_itself = True

    async def request(self, amount: int) -> None:
        devices = self._vm.devices
        (device,) = devices.virtio_mems
        size = amount - (devices.base_memory + devices.plugged_memory - device.size)
        if not 0 <= size <= device.most or size % device.block:
            raise self._cannot(amount)
        async with self._qmp.session() as qmp:
            path = f"/machine/peripheral/{device.id}"
            await qmp.call("qom-set", {"path": path, "property": "requested-size", "value": size})


class ModulePlug(QmpPlug):
    part = Part.MEMORY

    async def request(self, amount: int) -> None:
        async with self._qmp.session() as qmp:
            vm = replace(self._vm, devices=await read_devices(qmp))
            more = amount - vm.devices.base_memory - vm.devices.plugged_memory
            if more and (why := vm.why_fragile(self.part)):
                raise Declined(why)
            if more > 0:
                size = vm.module_size or more
                if more % size or more // size > vm.devices.free_memory_slots:
                    raise self._cannot(amount)
                await _free_unused_backends(qmp, vm.devices)
                taken = {module.slot for module in vm.devices.modules}
                for number in itertools.islice(
                    (n for n in itertools.count() if n not in taken), more // size
                ):
                    await _add_module(qmp, number, size)
            elif more < 0:
                totals = list(itertools.accumulate(module.size for module in vm.removable_modules))
                if -more not in totals:
                    raise self._cannot(amount)
                for module in vm.removable_modules[: totals.index(-more) + 1]:
                    await _ask_back(qmp, module.id)

    async def tidy(self) -> None:
        async with self._qmp.session() as qmp:
            await _free_unused_backends(qmp, await read_devices(qmp))


def plug_for(part: Part, qmp: Qmp, vm: Pluggable) -> QmpPlug:
    kind = CorePlug if part is Part.CORES else VirtioMemPlug if vm.devices.virtio_mems else ModulePlug
    return kind(qmp, vm)


async def _ask_back(qmp: Monitor, device: str | None) -> None:
    # An earlier request may be pending, or have just been obeyed. What comes of it is read afterwards.
    with suppress(Rejected):
        await qmp.call("device_del", {"id": device})


async def _add_module(qmp: Monitor, number: int, size: int) -> None:
    backend = _BACKEND.format(number)
    await qmp.call("object-add", {"qom-type": "memory-backend-ram", "id": backend, "size": size})
    await qmp.call("device_add", {"driver": "pc-dimm", "id": _MODULE.format(number), "memdev": backend})


async def _free_unused_backends(qmp: Monitor, devices: Devices) -> None:
    """A module's memory stays with QEMU until its backend is deleted too."""
    used = {module.backend for module in devices.modules}
    for backend in await qmp.call("query-memdev"):
        if re.fullmatch(_BACKEND.format("[0-9]+"), name := backend.get("id", "")) and name not in used:
            await qmp.call("object-del", {"id": name})
