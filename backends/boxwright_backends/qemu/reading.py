"""Reading a host's VMs, and the ways into each: its monitor, its agent and its system."""

from fnmatch import fnmatchcase

from boxwright_backends.contract import BackendError, Guest
from boxwright_backends.gathering import both, gather_guests
from boxwright_backends.guest.addresses import Addresses
from boxwright_backends.guest.inside import Inside
from boxwright_backends.guest.linux import LinuxSystem
from boxwright_backends.guest.system import GuestSystem
from boxwright_backends.guest.windows import WindowsSystem
from boxwright_backends.polling import poll
from boxwright_backends.qemu.agent import Agent
from boxwright_backends.qemu.channel import Silent, Sockets
from boxwright_backends.qemu.disks import list_disks
from boxwright_backends.qemu.drives import Image, read_address
from boxwright_backends.qemu.fresh import FreshReadings
from boxwright_backends.qemu.host import Host, VmFiles, VmPaths
from boxwright_backends.qemu.qmp import Machine, Qmp, drive_of
from boxwright_backends.qemu.settings import QemuSettings
from boxwright_backends.qemu.sighting import VmInfo
from boxwright_backends.shell.description import HostDescription
from boxwright_backends.shell.runner import NoListener, Shell
from boxwright_backends.sizes import Part

SETTLE_SECONDS = 5
PING_SECONDS = 1.5


class Vms:
    def __init__(self, settings: QemuSettings, shell: Shell) -> None:
        self.host = Host(settings, shell)
        self.last_seen: dict[str, tuple[str, int | None]] = {}
        """By name, each VM's identity and its QEMU's process when it was last observed."""
        self._settings = settings
        self._sockets = Sockets(shell)
        self._description: HostDescription | None = None
        self._observed = FreshReadings[tuple[Guest, VmInfo]]()
        self.insides = FreshReadings[Inside]()
        """What guests said as they finished a hot-plug."""

    def close(self) -> None:
        self._sockets.close()

    async def describe_host(self, *, afresh: bool = False) -> HostDescription:
        if afresh or not self._description:
            self._description = await self.host.describe()
        return self._description

    async def read_all(self) -> list[VmInfo]:
        return await gather_guests(self._read_unless_damaged, await self.host.names())

    async def observe(self, name: str) -> Guest:
        info = await self.read(name)
        guest = await self.as_guest(info)
        self._observed.keep(name, (guest, info))
        return guest

    async def read_unless_fresh(self, guest: Guest) -> VmInfo:
        """The reading that showed the guest like this a moment ago, or else a new one."""
        seen, info = self._observed.take(guest.name) or (guest, None)
        if info and (seen.state, seen.boot, seen.size) == (guest.state, guest.boot, guest.size):
            return info
        return await self.read(guest.name)

    async def read_inside(self, name: str) -> Inside:
        if inside := self.insides.take(name):
            return inside
        await self.agent(name).ping(PING_SECONDS)
        return await self.system(name).read()

    async def read(self, name: str) -> VmInfo:
        # Every change begins with a reading, and would outdate that one.
        self._observed.take(name)
        vm = self.paths(name)
        async for _ in poll(SETTLE_SECONDS, longest_pause=0.05):
            files, machine, why_no_answer = await self._look(vm)
            # While QEMU starts or exits, its process and its socket disagree for a moment.
            if not why_no_answer and bool(machine) == bool(files.process):
                break
        drives = machine.drives if machine else None
        closed = {
            part: await self._image(part, file.path)
            for part, file in files.images.items()
            if not drive_of(drives or (), file.path)
        }
        return VmInfo(vm, files, machine, why_no_answer, list_disks(files.images, drives, closed))

    async def as_guest(self, info: VmInfo) -> Guest:
        guest = info.as_guest(await self.describe_host(), self.system(info.paths.name).restart_seconds)
        self.last_seen[guest.name] = (guest.identity, info.files.process.pid if info.files.process else None)
        return guest

    async def read_addresses(self, info: VmInfo) -> Addresses:
        async with self.qmp(info.paths.name).session() as qmp:
            return {
                part: await read_address(qmp, disk.drive, disk.name)
                for part, disk in info.disks.items()
                if disk.drive and not disk.drive.is_firmware
            }

    def paths(self, name: str) -> VmPaths:
        return VmPaths(self._settings, name)

    def qmp(self, name: str) -> Qmp:
        vm = self.paths(name)
        return Qmp(self._sockets, vm.qmp_socket, vm.disk)

    def agent(self, name: str) -> Agent:
        return Agent(self._sockets, self.paths(name).agent_socket)

    def is_windows(self, name: str) -> bool:
        return any(fnmatchcase(name, glob) for glob in self._settings.windows_guests)

    def system(self, name: str) -> GuestSystem:
        if self.is_windows(name):
            return WindowsSystem(self.agent(name), move_recovery=self._settings.move_recovery_partition)
        return LinuxSystem(self.agent(name), host_knows_disks=True)

    async def _read_unless_damaged(self, name: str) -> VmInfo | None:
        """A damaged VM must not hide the others, unless it takes room."""
        try:
            return await self.read(name)
        except BackendError as error:
            if error.is_passing or (await self.host.files(self.paths(name))).process:
                raise
            return None

    async def _image(self, part: Part, path: str) -> Image | str:
        """The image, or its fault: one more disk that is damaged must not hide the whole VM."""
        try:
            return await self.host.image(path)
        except BackendError as error:
            if part is Part.DISK or error.is_passing:
                raise
            return str(error)

    async def _look(self, vm: VmPaths) -> tuple[VmFiles, Machine | None, str | None]:
        """Its files, and what QEMU says or why it does not. A VM that was running is asked meanwhile."""
        _, pid = self.last_seen.get(vm.name, ("", None))
        if pid:
            files, (machine, why) = await both(self.host.files(vm), self._ask_qemu(vm))
        else:
            files = await self.host.files(vm)
            machine, why = await self._ask_qemu(vm) if files.socket_stamp else (None, None)
        if machine and not files.socket_stamp:
            # It was started between the two, and its boot is told by its socket.
            return await self.host.files(vm), machine, None
        if files.process and not (machine or why):
            why = f"QEMU runs and does not listen on {vm.qmp_socket}. Check spec.qemu.qmpSocket."
        return files, machine, why

    async def _ask_qemu(self, vm: VmPaths) -> tuple[Machine | None, str | None]:
        try:
            return await self.qmp(vm.name).describe(), None
        except Silent as error:
            return None, str(error)
        except NoListener:
            return None, None
