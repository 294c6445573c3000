"""A running QEMU's CPUs and memory devices, and its room for more."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from boxwright_backends.qemu.channel import Call, Monitor, optional, required
from boxwright_backends.sizes import CORE

_QUESTIONS: Sequence[Call] = (
    ("query-cpus-fast", {}),
    ("query-memory-size-summary", {}),
    ("query-memory-devices", {}),
    ("query-hotpluggable-cpus", {}),
    ("query-kvm", {}),
    ("qom-get", {"path": "/machine", "property": "smp"}),
    ("qom-get", {"path": "/machine", "property": "memory"}),
)
_TOPOLOGY = ("socket-id", "die-id", "cluster-id", "module-id", "core-id", "thread-id")
# What a guest reports of a CPU that it lets go: at its host's request, or by itself.
_EJECTS = {("CPU", 0x3), ("CPU", 0x103)}
# QEMU counts these as plugged memory, and a guest does not use them as RAM.
_NOT_RAM = {"nvdimm", "virtio-pmem", "sgx-epc"}


@dataclass(frozen=True)
class CpuSlot:
    driver: str
    place: Mapping[str, int]
    occupant: str | None
    """The path of the CPU that is in it."""


@dataclass(frozen=True, kw_only=True)
class Module:
    id: str | None
    size: int
    slot: int
    backend: str
    is_hotplugged: bool


@dataclass(frozen=True, kw_only=True)
class VirtioMem:
    id: str | None
    size: int
    requested: int
    most: int
    block: int


@dataclass(frozen=True, kw_only=True)
class Devices:
    cores: int
    cores_at_boot: int
    cpu_slots: Sequence[CpuSlot]
    """In order. Empty unless the machine is an x86 that can plug CPUs."""
    is_kvm: bool
    cpus_share_a_thread: bool
    lost_an_emulated_cpu: bool = False
    base_memory: int
    plugged_memory: int
    """The RAM that its devices hold now."""
    other_memory: int
    """What its devices hold that is not RAM."""
    max_memory: int
    """Its maxmem, or `base_memory` where QMP does not tell: with no slots, and before QEMU 7.1."""
    memory_slots: int
    free_memory_slots: int
    modules: Sequence[Module]
    """In the order of their addresses."""
    virtio_mems: Sequence[VirtioMem]

    @property
    def memory(self) -> int:
        """With what virtio-mem offers and the guest has yet to take, as while it boots."""
        offered = sum(max(0, each.requested - each.size) for each in self.virtio_mems)
        return self.base_memory + self.plugged_memory + offered


async def read_devices(qmp: Monitor) -> Devices:
    devices = _devices_from(await qmp.call_all(_QUESTIONS))
    empty = {str(number) for number, slot in enumerate(devices.cpu_slots) if not slot.occupant}
    if devices.is_kvm or not empty:
        return devices
    (reports,) = await qmp.call_all([("query-acpi-ospm-status", {})])
    ejected = {
        each["slot"] for each in optional(reports, []) if (each["slot-type"], each["source"]) in _EJECTS
    }
    return replace(devices, lost_an_emulated_cpu=bool(empty & ejected))


def _devices_from(answers: Sequence[Any]) -> Devices:
    cpus, summary = map(required, answers[:2])
    found, slots = (optional(answer, []) for answer in answers[2:4])
    kvm, smp, memory = (optional(answer, {}) for answer in answers[4:])
    other = sum(each["data"]["size"] for each in found if each["type"] in _NOT_RAM)
    modules = sorted(
        (each["data"] for each in found if each["type"] == "dimm"), key=lambda each: each["addr"]
    )
    return Devices(
        cores=len(cpus) * CORE,
        cores_at_boot=smp.get("cpus", len(slots)) * CORE,
        cpu_slots=cpu_slots_from(slots),
        is_kvm=kvm.get("enabled", False),
        cpus_share_a_thread=len({cpu["thread-id"] for cpu in cpus}) < len(cpus),
        base_memory=summary["base-memory"],
        plugged_memory=summary.get("plugged-memory", 0) - other,
        other_memory=other,
        max_memory=memory.get("max-size", summary["base-memory"]),
        memory_slots=memory.get("slots", 0),
        free_memory_slots=memory.get("slots", 0) - sum("slot" in each["data"] for each in found),
        modules=[_module(each) for each in modules],
        virtio_mems=[_virtio_mem(each["data"]) for each in found if each["type"] == "virtio-mem"],
    )


def cpu_slots_from(slots: Sequence[Mapping[str, Any]]) -> list[CpuSlot]:
    """`slots` is the answer to query-hotpluggable-cpus."""
    return [
        CpuSlot(each["type"], each["props"], each.get("qom-path"))
        for each in sorted(slots, key=lambda each: [each["props"].get(level, 0) for level in _TOPOLOGY])
        if each["type"].endswith(("-x86_64-cpu", "-i386-cpu"))
    ]


def _module(data: Mapping[str, Any]) -> Module:
    return Module(
        id=data.get("id"),
        size=data["size"],
        slot=data["slot"],
        backend=data["memdev"].rpartition("/")[2],
        is_hotplugged=data["hotplugged"],
    )


def _virtio_mem(data: Mapping[str, Any]) -> VirtioMem:
    return VirtioMem(
        id=data.get("id"),
        size=data["size"],
        requested=data["requested-size"],
        most=data["max-size"],
        block=data["block-size"],
    )
