"""The backend for microsandbox."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from boxwright_backends.contract import (
    Backend,
    BackendError,
    Guest,
    IndexEntry,
    Measurement,
    Node,
    NotAnswering,
    Refused,
    State,
    Supply,
    Unreachable,
)
from boxwright_backends.gathering import gather_guests
from boxwright_backends.microsandbox import examination, headroom, inside
from boxwright_backends.microsandbox.metrics import MemoryChanges
from boxwright_backends.microsandbox.modification import Request, can_be_asked
from boxwright_backends.microsandbox.msb import CannotRunInside, HostInfo, Msb, Starting
from boxwright_backends.microsandbox.sandbox import ABILITIES, STORAGE, Sandbox, identity_of
from boxwright_backends.microsandbox.settings import MicrosandboxSettings
from boxwright_backends.pruning import keep_only
from boxwright_backends.shell.runner import Shell
from boxwright_backends.sizes import Amount, Part, Size, format_amount, parse_amount
from boxwright_backends.tolerance import tolerating
from boxwright_backends.use import Use


class MicrosandboxBackend(Backend):
    abilities = ABILITIES
    use_seconds = 2
    size_is_lost_when = "it is made again"

    def __init__(self, settings: MicrosandboxSettings, shell: Shell) -> None:
        self.shutdown_seconds = settings.shutdown_seconds
        self.boot_seconds = settings.boot_seconds
        self._shell = shell
        self._msb = Msb(settings, shell)
        self._host: HostInfo | None = None
        self._last_seen: dict[str, Sandbox] = {}
        self._live_parts: dict[str, tuple[str, frozenset[Part]]] = {}
        """By name: a boot, and what its dry run said."""
        self._before_growth: dict[str, inside.Baseline] = {}
        self._answered: dict[str, str] = {}
        """By name: the last boot in which its agent answered."""
        self._memory_changes = MemoryChanges()

    async def capacity(self) -> Sequence[Node]:
        host = await self._read_host()
        memory = {
            identity_of(host.id, name, host.created_at.get(name, "")): amount
            for name, amount in host.promised.items()
        }
        disks = {STORAGE: Supply(host.space.total, host.space.total - host.space.free)}
        return [host.as_node(memory, disks, len(host.created_at))]

    async def list_guests(self) -> Sequence[Guest]:
        return await gather_guests(self.observe, sorted((await self._read_host()).created_at), NotAnswering)

    async def read_index(self) -> Sequence[IndexEntry]:
        return [IndexEntry(name=name) for name in (await self._read_host()).created_at]

    async def observe(self, name: str) -> Guest:
        return await self._as_guest(await self._inspect(name))

    async def examine(self, guest: Guest, wanted: Size) -> Guest:
        self._live_parts.pop(guest.name, None)
        sandbox = await self._inspect(guest.name)
        return await examination.examine(self._msb, sandbox, await self._as_guest(sandbox), wanted)

    async def read_use(self, identities: Collection[str], *, closely: bool) -> Mapping[str, Use]:
        host = self._host or await self._read_host()
        samples = {
            identity_of(host.id, each.name, each.created_at): each for each in await self._msb.read_metrics()
        }
        uses = self._memory_changes.without_doubtful_memory(samples)
        return {identity: uses[identity] for identity in identities if identity in uses}

    async def measure(self, guest: Guest) -> Measurement:
        try:
            output = await self._msb.run_inside(guest.name, inside.READ)
        except CannotRunInside as error:
            self._answered[guest.name] = guest.boot
            return inside.unread(guest.size, str(error))
        self._answered[guest.name] = guest.boot
        seen = inside.measurement_from(output, guest.size)
        before = self._before_growth.get(guest.name)
        if before and before.boot == guest.boot and inside.memory_total(output) == before.total:
            return replace(seen, size={**seen.size, Part.MEMORY: before.size})
        return seen

    async def set(self, guest: Guest, part: Part, amount: Amount) -> None:
        if not can_be_asked(part, amount):
            raise Refused(
                f"A sandbox cannot have {part} {format_amount(part, amount)}. Ask for a whole number."
            )
        if part is Part.MEMORY and guest.state is State.RUNNING and amount > guest.size[part]:
            await self._note_memory(guest)
        await self._change(await self._inspect(guest.name), part, amount)

    async def restore(self, guest: Guest, part: Part, setting: str) -> None:
        # Growth raises a maximum and no shrink lowers it, so the setting holds both.
        try:
            amount, most = (parse_amount(part, each) for each in setting.split("/"))
        except ValueError:
            amount = most = 0
        if part is Part.DISK or not (can_be_asked(part, amount) and can_be_asked(part, most)):
            raise Refused(f"A sandbox's {part} cannot be put back to {setting!r}.")
        await self._change(await self._inspect(guest.name), part, amount, most)

    async def shut_down(self, guest: Guest) -> None:
        await self._msb.stop(guest.name)

    async def start(self, guest: Guest) -> None:
        if (await self._inspect(guest.name)).state is State.STOPPED:
            await self._msb.start(guest.name)

    async def power_off(self, guest: Guest) -> None:
        if self._answered.get(guest.name) == guest.boot:
            raise Refused(
                "It has answered since its start, so it may only be slow to shut down. Wait for that, or "
                f"end it with `msb stop --force {guest.name}`."
            )
        await self._msb.kill(guest.name)

    async def close(self) -> None:
        await self._shell.close()

    async def _note_memory(self, guest: Guest) -> None:
        with tolerating(CannotRunInside, during="reading memory before its growth"):
            if total := inside.memory_total(await self._msb.run_inside(guest.name, inside.READ)):
                self._before_growth[guest.name] = inside.Baseline(guest.boot, guest.size[Part.MEMORY], total)

    async def _change(self, sandbox: Sandbox, part: Part, amount: Amount, most: Amount | None = None) -> None:
        has, saved = sandbox.in_force.size.get(part, 0), sandbox.saved.size.get(part, 0)
        if part is Part.DISK and amount == has:
            return
        if sandbox.state is State.STOPPED:
            await self._msb.modify(sandbox.name, headroom.request_for(sandbox.saved, part, amount, most))
            return
        request = Request({part: amount}, {part: most} if most else {})
        if part is Part.MEMORY and amount < has:
            raise Refused("A sandbox's memory shrinks only while it is stopped. It takes a restart.")
        if amount == has:
            await self._msb.modify(sandbox.name, request, next_start=True)
            return
        if amount == saved and part is not Part.DISK:
            # msb compares with what is saved, and would do nothing.
            await self._msb.modify(sandbox.name, Request({part: has}), next_start=True)
        try:
            await self._msb.modify(sandbox.name, request)
        except (Unreachable, Refused):
            raise
        except BackendError:
            # msb saves last, so the change may be in force, to be lost at the next start.
            with tolerating(BackendError, during="saving a change that is in force"):
                if (await self._inspect(sandbox.name)).in_force.size.get(part) == amount:
                    await self._msb.modify(sandbox.name, request, next_start=True)
            raise

    async def _read_host(self) -> HostInfo:
        host = self._host = await self._msb.read_host()
        keep_only(host.created_at, self._last_seen, self._live_parts, self._before_growth, self._answered)
        return host

    async def _inspect(self, name: str) -> Sandbox:
        seen = await self._msb.inspect(name)
        if not isinstance(seen, Starting):
            self._last_seen[name] = seen
            return seen
        last = self._last_seen.get(name)
        if not last or last.created_at != seen.created_at:
            raise NotAnswering(f"The sandbox {name} is starting.")
        return replace(last, status="Starting", in_force=last.saved)

    async def _as_guest(self, sandbox: Sandbox) -> Guest:
        host = self._host or await self._read_host()
        return sandbox.as_guest(host.id, host.name, await self._live_parts_of(sandbox))

    async def _live_parts_of(self, sandbox: Sandbox) -> frozenset[Part]:
        if sandbox.state is State.STOPPED:
            saved = sandbox.saved
            return frozenset(part for part, most in saved.maximums.items() if most > saved.size[part])
        boot, parts = self._live_parts.get(sandbox.name, (None, frozenset()))
        if boot == sandbox.boot_mark:
            return parts
        if sandbox.status != "Running" or (found := await examination.live_parts(self._msb, sandbox)) is None:
            return frozenset()
        self._live_parts[sandbox.name] = (sandbox.boot_mark, found)
        return found
