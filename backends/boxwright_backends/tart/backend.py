"""The backend for Tart."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from boxwright_backends.contract import (
    BackendError,
    Guest,
    GuestNotFound,
    Measurement,
    Node,
    NotAnswering,
    Refused,
    State,
    Unreachable,
)
from boxwright_backends.guest.addresses import Addresses, DiskAddress
from boxwright_backends.guest.inside import Inside
from boxwright_backends.guest.linux import LinuxSystem
from boxwright_backends.guest.macos import DISK_IS_FIXED, MacosSystem
from boxwright_backends.guest.system import GuestSystem
from boxwright_backends.guest.vm_backend import VmBackend
from boxwright_backends.polling import poll
from boxwright_backends.pruning import keep_only
from boxwright_backends.shell.description import SteadySpace
from boxwright_backends.shell.runner import Shell
from boxwright_backends.sizes import UNLIMITED, Amount, Part, Size, format_amount
from boxwright_backends.tart import restarts, run_flags
from boxwright_backends.tart.agent import Agent
from boxwright_backends.tart.guests import ABILITIES, DISK_NAME, SizesInForce, as_guest, identity_of
from boxwright_backends.tart.host import Hardware, Host
from boxwright_backends.tart.settings import TartSettings
from boxwright_backends.tart.vm import Vm
from boxwright_backends.use import Use

WATCH_START_SECONDS = 30
_OPTIONS = {Part.CORES: "--cpu", Part.MEMORY: "--memory", Part.DISK: "--disk-size"}


class TartBackend(VmBackend):
    abilities = ABILITIES

    def __init__(self, settings: TartSettings, shell: Shell) -> None:
        self.shutdown_seconds = settings.shutdown_seconds
        self.boot_seconds = settings.boot_seconds
        self._settings = settings
        self._shell = shell
        self._host = Host(settings, shell)
        self._sizes = SizesInForce()
        self._hardware: Hardware | None = None
        self._space = SteadySpace()
        self._answered: dict[str, str] = {}
        """By a VM's folder id: the last boot in which its agent answered."""

    async def capacity(self) -> Sequence[Node]:
        host = self._hardware = await self._host.hardware()
        memory, disks = {}, {}
        vms = await self._host.vms()
        keep_only({vm.folder_id for vm in vms}, self._answered, self._sizes.by_vm, self._sizes.disks)
        for vm in vms:
            guest = await self._as_guest(vm)
            size = guest.size or vm.configured
            disks[guest.identity] = int(size.get(Part.DISK, 0))
            if not vm.is_down:
                memory[guest.identity] = int(size[Part.MEMORY])
        storages = {host.space.mount_point: self._space.supply(host.space, disks)}
        return [host.as_node(memory, storages, len(vms))]

    async def list_guests(self) -> Sequence[Guest]:
        return [await self._as_guest(vm) for vm in await self._host.vms()]

    async def observe(self, name: str) -> Guest:
        return await self._as_guest(await self._host.vm(name))

    async def confirms_absence(self, name: str, identity: str | None) -> bool:
        return await self._host.surely_lacks(name)

    async def examine(self, guest: Guest, wanted: Size) -> Guest:
        vm = await self._host.vm(guest.name)
        try:
            guest = await self._examine_inside(vm) if vm.boot else await self._as_guest(vm)
        except Unreachable:
            raise
        except BackendError as error:
            guest = await self._as_guest(vm)
            has_booted = vm.process and vm.process.age_seconds > self.boot_seconds
            if isinstance(error, NotAnswering) and has_booted:
                guest = replace(guest, why_no_restart=restarts.agent_is_silent(str(error)))
            else:
                guest = replace(guest, busy=str(error))
            return guest if guest.size else guest.barring(f"`tart set` has hidden its size. {error}", *Part)
        why = guest.why_no_restart or restarts.why_it_would_surprise(vm, guest.size, wanted)
        return replace(
            guest,
            why_no_restart=why or await self._why_it_would_stay_down(vm),
            side_effects=restarts.side_effects(vm, self._settings.flags_for(vm.name) or []),
        )

    async def read_use(self, identities: Collection[str], *, closely: bool) -> Mapping[str, Use]:
        host, times = await self._known_hardware(), await self._host.cpu_seconds()
        uses = {identity_of(host, folder): Use(cpu_seconds=seconds) for folder, seconds in times.items()}
        return {identity: uses[identity] for identity in identities if identity in uses}

    async def measure(self, guest: Guest) -> Measurement:
        vm = await self._host.vm(guest.name)
        inside = await self._read_inside(vm)
        return Measurement(
            size=self._sizes.record_measurement(vm, inside), memory_in_use=inside.memory_in_use
        )

    async def set(self, guest: Guest, part: Part, amount: Amount) -> None:
        step = ABILITIES[part].step
        if not 0 < amount < UNLIMITED or amount % step:
            raise Refused(
                f"A Tart VM takes {part} in steps of {format_amount(part, step)}. Ask for such a size."
            )
        vm = await self._host.vm(guest.name)
        if part is Part.DISK and vm.is_macos:
            raise Refused(DISK_IS_FIXED)
        if self._sizes.of(vm).get(part) == vm.configured.get(part) == amount:
            return
        # Tart would take it: a running VM would not see it, and a suspended one could not be resumed.
        if vm.state is not State.STOPPED:
            raise Refused(f"The VM is {vm.state}, so its {part} cannot change. Shut it down first.")
        await self._host.set(vm, _OPTIONS[part], int(amount) // step)
        if not part.is_disk and (started := await self._host.vm(guest.name)).boot:
            await self._take_back_if_missed(part, vm, started)

    async def restore(self, guest: Guest, part: Part, setting: str) -> None:
        if part is Part.DISK or not setting.isdecimal():
            raise Refused(f"A Tart VM's {part} cannot be put back to {setting!r}.")
        await self.set(guest, part, int(setting) * ABILITIES[part].step)

    async def shut_down(self, guest: Guest) -> None:
        vm = await self._host.vm(guest.name)
        if vm.is_down:
            return
        # The keychain may have locked since the plan.
        if why := await self._why_it_would_stay_down(vm):
            raise Refused(why)
        try:
            if why := await self._why_not_root(vm):
                raise Refused(why)
        except NotAnswering:
            # Else a sound guest with a silent agent would be taken for hung, and lose its power.
            if vm.is_macos or not vm.process:
                raise
            await self._host.press_power_button(vm.process.pid)
        else:
            await self._system(vm, as_root=True).shut_down()

    async def start(self, guest: Guest) -> None:
        vm = await self._host.vm(guest.name)
        if vm.state is State.RUNNING:
            return
        if not vm.is_down:
            raise BackendError((await self._as_guest(vm)).busy)
        if (flags := self._settings.flags_for(vm.name)) is None:
            raise Refused(restarts.undeclared(vm))
        pid = await self._host.launch(vm, run_flags.for_launch(flags))
        # Tart says `running` before the hypervisor has agreed, and tells only its log why it did not.
        async for _ in poll(WATCH_START_SECONDS, longest_pause=0.1):
            if (exit_log := await self._host.exit_log(vm, pid)) is not None:
                raise BackendError(restarts.failed_start(exit_log))
            with suppress(NotAnswering):
                await Agent(self._host, vm.name).ping()
                return

    async def power_off(self, guest: Guest) -> None:
        with suppress(GuestNotFound):
            # For a suspended VM, `tart stop` would discard the session.
            if (vm := await self._host.vm(guest.name)).is_down:
                return
            why = restarts.why_power_stays_on(vm, self._answered.get(vm.folder_id))
            # One that would stay down was never asked to shut down.
            if why := why or await self._why_it_would_stay_down(vm):
                raise Refused(why)
            await self._host.power_off(vm)

    async def enter(self, guest: Guest) -> tuple[GuestSystem, Addresses]:
        vm = await self._host.vm(guest.name)
        if why := await self._why_not_root(vm):
            raise Refused(why)
        size = int(self._sizes.of(vm).get(Part.DISK, 0)) or None
        return self._system(vm, as_root=True), {Part.DISK: DiskAddress(name=DISK_NAME, size=size)}

    async def close(self) -> None:
        await self._shell.close()

    async def _take_back_if_missed(self, part: Part, before: Vm, started: Vm) -> None:
        """For a VM that somebody started during `tart set`. Only the guest can tell which size it got."""
        inside, amount = await self._first_answer(started), started.configured[part]
        if inside and (inside.cores == amount if part is Part.CORES else inside.agrees_with(amount)):
            return
        self._sizes.by_vm[started.folder_id] = (started.boot, before.configured if inside else {})
        await self._host.set(started, _OPTIONS[part], int(before.configured[part]) // ABILITIES[part].step)
        raise Refused(f"The VM was started before it had its new {part}. Shut it down first.")

    async def _first_answer(self, vm: Vm) -> Inside | None:
        async for _ in poll(WATCH_START_SECONDS):
            with suppress(NotAnswering):
                return await self._read_inside(vm)
        return None

    async def _read_inside(self, vm: Vm) -> Inside:
        inside = await self._system(vm).read()
        self._answered[vm.folder_id] = vm.boot
        return inside

    async def _examine_inside(self, vm: Vm) -> Guest:
        self._sizes.record_measurement(vm, await self._read_inside(vm))
        guest = await self._as_guest(vm)
        return replace(guest, why_no_restart=guest.why_no_restart or await self._why_not_root(vm))

    async def _why_not_root(self, vm: Vm) -> str | None:
        if not (done := await Agent(self._host, vm.name, as_root=True).ping()).code:
            return None
        return (
            "Shutting down and growing a file system need root in the guest, and sudo failed there: "
            f"{done.complaint}. Let the guest agent's user run sudo without a password."
        )

    async def _why_it_would_stay_down(self, vm: Vm) -> str | None:
        flags = self._settings.flags_for(vm.name)
        why = restarts.why_flags_forbid(vm, flags)
        return why or await restarts.why_it_would_not_start(self._host, vm, flags or [])

    async def _as_guest(self, vm: Vm) -> Guest:
        flags = self._settings.flags_for(vm.name)
        why_no_restart = restarts.why_flags_forbid(vm, flags) or restarts.why_it_is_not_started(vm)
        return as_guest(vm, self._sizes.of(vm), await self._known_hardware(), why_no_restart)

    async def _known_hardware(self) -> Hardware:
        self._hardware = self._hardware or await self._host.hardware()
        return self._hardware

    def _system(self, vm: Vm, *, as_root: bool = False) -> GuestSystem:
        agent = Agent(self._host, vm.name, as_root=as_root)
        return MacosSystem(agent) if vm.is_macos else LinuxSystem(agent)
