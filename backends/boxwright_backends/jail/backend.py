"""The backend for FreeBSD jails."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from boxwright_backends.contract import (
    Abilities,
    Backend,
    Bound,
    Guest,
    GuestNotFound,
    Measurement,
    Node,
    NotAnswering,
    Refused,
    Supply,
    Way,
)
from boxwright_backends.jail import rctl, zfs
from boxwright_backends.jail.host import Host, HostInfo
from boxwright_backends.jail.jail import (
    ABILITIES,
    NO_RESTART,
    Jail,
    all_jails,
    is_jail_name,
    name_in,
    node_name,
    use_by_identity,
)
from boxwright_backends.jail.settings import NAME, JailSettings
from boxwright_backends.shell.runner import Shell
from boxwright_backends.sizes import CORE, MI, UNLIMITED, Amount, Part, Size, parse_exact, round_up
from boxwright_backends.use import Use


class JailBackend(Backend):
    abilities = ABILITIES
    use_seconds = 2
    size_is_lost_when = "the host reboots, and then runs uncapped"

    def __init__(self, settings: JailSettings, shell: Shell) -> None:
        self._shell = shell
        self._host = Host(shell)
        self._template = settings.dataset

    async def capacity(self) -> Sequence[Node]:
        host = await self._host.read()
        self.abilities = _host_abilities(host)
        jails = all_jails(host, self._template)
        caps = {
            jail.identity: int(cap)
            for jail in jails
            if jail.running and (cap := jail.size[Part.MEMORY]) != UNLIMITED
        }
        pools = {dataset.name: dataset.as_supply() for dataset in host.datasets if not dataset.ancestors}
        memory = Supply(host.memory, sum(caps.values()), caps)
        return [Node(node_name(host), host.cpus * CORE, memory, pools, len(jails))]

    async def list_guests(self) -> Sequence[Guest]:
        return [jail.as_guest() for jail in all_jails(await self._host.read(), self._template)]

    async def observe(self, name: str) -> Guest:
        return (await self._jail(name)).as_guest()

    async def glance_at(self, names: Collection[str]) -> Mapping[str, Guest]:
        return {guest.name: guest for guest in await self.list_guests() if guest.name in names}

    async def examine(self, guest: Guest, wanted: Size) -> Guest:
        guest = replace(guest, side_effects=(await self._jail(guest.name)).tighter_limits(wanted))
        can, quota = guest.abilities[Part.DISK], wanted.get(Part.DISK, UNLIMITED)
        if quota == UNLIMITED or not can.least:
            return guest
        if quota < can.least.amount:
            # The refusal names this figure, which must not move with every write in the jail.
            step = max(MI, 2 ** (int(can.least.amount).bit_length() - 5))
            coarse = min(round_up(can.least.amount, step), guest.size[Part.DISK])
            can = replace(can, least=replace(can.least, amount=coarse))
        elif quota > guest.size[Part.DISK]:
            can = replace(can, most=await self._quota_above(await self._dataset_of(guest)))
        return replace(guest, abilities={**guest.abilities, Part.DISK: can})

    async def read_use(self, identities: Collection[str], *, closely: bool) -> Mapping[str, Use]:
        names = sorted(filter(is_jail_name, map(name_in, identities)))
        return use_by_identity(await self._host.read(use_of=names), identities) if names else {}

    async def measure(self, guest: Guest) -> Measurement:
        jail = await self._jail(guest.name, with_use=True)
        # rctl reports a use of zero for a jail that does not run.
        if not jail.running:
            raise NotAnswering("The jail is not running.")
        notes = {part: jail.tighter_limits({part: jail.size.get(part, 0)}) for part in Part}
        in_use = jail.host.usage[jail.name].memory
        if in_use is None and not jail.host.why_no_rules:
            why = f"`rctl -u jail:{jail.name}` does not show memoryuse. Try it on the host."
            notes[Part.MEMORY].append(why)
        caveats = {part: " ".join(each) for part, each in notes.items()}
        return Measurement(size=jail.size, memory_in_use=in_use).with_caveats(caveats)

    async def set(self, guest: Guest, part: Part, amount: Amount) -> None:
        if not amount:
            raise Refused(f"A jail's {part} cannot be zero. To clear the cap, ask for unlimited.")
        await self._cap(guest, part, amount)

    async def restore(self, guest: Guest, part: Part, setting: str) -> None:
        await self._cap(guest, part, parse_exact(part, setting))

    async def shut_down(self, guest: Guest) -> None:
        raise Refused(NO_RESTART)

    async def start(self, guest: Guest) -> None:
        raise Refused(NO_RESTART)

    async def close(self) -> None:
        await self._shell.close()

    async def _jail(self, name: str, *, with_use: bool = False) -> Jail:
        if not is_jail_name(name):
            raise GuestNotFound(
                f"{name!r} is not a jail's name. Use a name from `jls name`: letters, digits, '_', '.' "
                "and '-', and not a jail's number."
            )
        dataset = (self._template or "").replace(NAME, name)
        jail = Jail(
            name, await self._host.read(name, dataset, use_of=[name] if with_use else []), self._template
        )
        if not jail.exists:
            hint = (
                f"there is no dataset {dataset} of its own"
                if dataset
                else "a stopped one is found only if the BoxHost has spec.jail.dataset"
            )
            raise GuestNotFound(f"No jail {name!r} is running, and {hint}.")
        return jail

    async def _dataset_of(self, guest: Guest) -> zfs.Dataset:
        jail = await self._jail(guest.name)
        if not jail.dataset or jail.identity != guest.identity:
            raise GuestNotFound(f"The jail {guest.name} no longer has the dataset that it had.")
        return jail.dataset

    async def _quota_above(self, dataset: zfs.Dataset) -> Bound | None:
        ancestors = await self._host.datasets(dataset.ancestors) if dataset.ancestors else []
        tightest = min(ancestors, key=lambda each: each.quota, default=None)
        if not tightest or tightest.quota == UNLIMITED:
            return None
        why = (
            f"That is the quota of {tightest.name}, which holds its dataset. Raise that one, or ask for less."
        )
        return Bound(tightest.quota, why)

    async def _cap(self, guest: Guest, part: Part, amount: Amount) -> None:
        if (can := guest.abilities[part]).grow is Way.NEVER:
            raise Refused(can.why_never)
        if part is Part.DISK:
            await self._host.change(zfs.command_to_cap((await self._dataset_of(guest)).name, amount))
        elif amount != UNLIMITED:
            await self._host.change(rctl.command_to_cap(guest.name, part, amount))
        elif guest.size[part] != UNLIMITED:
            await self._host.change(rctl.command_to_clear(guest.name, part, guest.size[part]))


def _host_abilities(host: HostInfo) -> dict[Part, Abilities]:
    abilities = dict(ABILITIES)
    if host.why_no_rules:
        abilities |= dict.fromkeys((Part.CORES, Part.MEMORY), Abilities.never(host.why_no_rules))
    if not host.datasets:
        abilities[Part.DISK] = Abilities.never("The host has no ZFS pool.")
    return abilities
