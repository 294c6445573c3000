"""Hot-plug inside a Linux guest."""

from collections.abc import Mapping
from dataclasses import replace

from boxwright_backends.contract import BackendError, Declined, NotAnswering
from boxwright_backends.guest import linux_hotplug_scripts as scripts
from boxwright_backends.guest.hotplug import GuestHotplug, HotplugSupport
from boxwright_backends.guest.inside import Inside
from boxwright_backends.guest.linux_report import Report
from boxwright_backends.shell.description import by_key
from boxwright_backends.shell.runner import Completed, TimedOut, parsing
from boxwright_backends.sizes import CORE, Part, Size, format_both, format_for_people

FIND_SECONDS = 20
"""How long the guest may go without bringing any more online."""
EMPTY_BLOCK_SECONDS = 10
_SCRIPT_SECONDS = 300
# The kernel describes new memory in its own, at 1/64 of the size. This much takes a quarter of that.
_MODULES_PER_KERNEL_MEMORY = 16

_NOT_LINUX = "The guest's answer about hot-plug is not that of a Linux system."
_MAY_NOT_WRITE = "Commands in the guest may not write to /sys. Run them as root, and unconfined by SELinux."
_NO_CPU_HOTPLUG = "The guest's kernel has no CPU hot-plug. It needs CONFIG_HOTPLUG_CPU."
_NO_MEMORY_HOTPLUG = "The guest's kernel has no memory hot-plug. It needs CONFIG_MEMORY_HOTPLUG."
_NO_MODULES = "The guest's kernel takes no memory modules. It needs CONFIG_ACPI_HOTPLUG_MEMORY."
_NO_VIRTIO_MEM = "The guest has no driver for virtio-mem. Load its virtio_mem module."
_OFFLINE_AT_BOOT = (
    "The guest would leave plugged memory offline at its next boot, and has no /etc/udev/rules.d to mend "
    "that in. Give its kernel the option memhp_default_state=online."
)
_ONLINING_NOTE = (
    f"The guest gets a udev rule, {scripts.RULE}, and its script, {scripts.RULE_SCRIPT}, "
    "which bring plugged memory online at each boot."
)


class LinuxHotplug(GuestHotplug):
    async def read_support(self) -> HotplugSupport:
        return await self._read_support(only_cores=False)

    async def read_support_for(self, wanted: Size) -> HotplugSupport:
        return await self._read_support(only_cores=wanted.keys() == {Part.CORES})

    async def bring_online(self, part: Part, amount: int) -> Inside:
        purpose = f"bring its {part} online"
        if part is Part.CORES:
            done = await self._run(purpose, scripts.ONLINE_CORES, amount // CORE, FIND_SECONDS)
        else:
            rule = (scripts.RULE_TEXT, scripts.AT_BOOT)
            done = await self._run(purpose, scripts.ONLINE_MEMORY, amount, FIND_SECONDS, *rule)
        if done.code:
            with parsing(_NOT_LINUX):
                online = int(by_key(done.stdout).get("online", 0)) * (CORE if part is Part.CORES else 1)
                reached, asked = format_both(part, online, amount)
            raise Declined(
                f"The guest brought its {part} online only up to {reached}, and not {asked}. "
                "Its kernel's log may say why."
            )
        return Report(done.stdout).as_inside()

    async def take_offline(self, part: Part, amount: int, given: int) -> None:
        purpose = f"take {part} offline"
        if part is Part.CORES:
            done = await self._run(purpose, scripts.OFFLINE_CORES, amount // CORE)
        else:
            done = await self._run(purpose, scripts.OFFLINE_MEMORY, amount, given, EMPTY_BLOCK_SECONDS)
        if done.code:
            raise Declined(
                f"The guest could not free its {part} above {format_for_people(part, amount)}. "
                "Its kernel's log may say why."
            )

    async def _read_support(self, *, only_cores: bool) -> HotplugSupport:
        done = await self._run("describe its hot-plug", scripts.READ_SUPPORT, "y" * only_cores, timeout=30)
        if "may-write" not in (lines := by_key(done.stdout)):
            return HotplugSupport.none(_MAY_NOT_WRITE)
        why_no_cores = None if "cpu-hotplug" in lines else _NO_CPU_HOTPLUG
        with parsing(_NOT_LINUX):
            return replace(
                HotplugSupport(tells_of_memory=False) if only_cores else _memory_support(lines),
                why_no_more_cores=why_no_cores,
                why_no_fewer_cores=why_no_cores,
                most_cores=(int(lines["last-cpu"]) + 1) * CORE,
            )

    async def _run(
        self, purpose: str, script: str, *arguments: int | str, timeout: float = _SCRIPT_SECONDS
    ) -> Completed:
        command = ["/bin/sh", "-c", script, "sh", *map(str, arguments)]
        try:
            done = await self._runner.run(command, timeout=timeout)
        except TimedOut as error:
            raise NotAnswering(str(error)) from error
        if done.code not in (0, scripts.DECLINED):
            raise BackendError(f"The guest could not {purpose}: {done.complaint}.")
        return done


def _memory_support(lines: Mapping[str, str]) -> HotplugSupport:
    if "blocks" not in lines:
        return HotplugSupport.none(_NO_MEMORY_HOTPLUG)
    block, found, kernel, top = map(int, lines["blocks"].split())
    onlines = lines["policy"] != "none"
    why_offline = None if onlines or "may-write-rule" in lines else _OFFLINE_AT_BOOT
    return HotplugSupport(
        why_no_modules=why_offline if "modules" in lines else _NO_MODULES,
        why_no_virtio_mem=why_offline if "virtio-mem" in lines else _NO_VIRTIO_MEM,
        memory_block=block,
        removable_memory=top * block,
        movable_memory=(found - kernel) * block,
        most_in_new_modules=_MODULES_PER_KERNEL_MEMORY * kernel * block,
        onlines_at_boot=onlines,
        onlining_note=None if onlines or why_offline else _ONLINING_NOTE,
    )
