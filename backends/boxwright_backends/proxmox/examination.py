"""Finding, before anything changes, what would make a later step fail."""

from dataclasses import replace

from boxwright_backends.contract import Abilities, BackendError, Guest, NotAnswering, State, Way
from boxwright_backends.guest.hotplug import HotplugSupport
from boxwright_backends.guest.narrowing import narrowed, unplugged
from boxwright_backends.guest.system import GuestSystem
from boxwright_backends.proxmox import privileges
from boxwright_backends.proxmox.agent import Agent, Silent
from boxwright_backends.proxmox.api import Api, Failed
from boxwright_backends.proxmox.observer import Observer
from boxwright_backends.proxmox.permissions import Permissions
from boxwright_backends.proxmox.reading import GuestInfo
from boxwright_backends.proxmox.vm import Vm, only_growing
from boxwright_backends.sizes import UNLIMITED, Amount, Part, Size

_SQUEEZED = "Its balloon holds some of its memory, and would go on holding as much out of less."


async def pending_keys(api: Api, info: GuestInfo) -> list[str]:
    rows = await api.get(f"{info.address.path}/pending")
    return sorted(row["key"] for row in rows if "pending" in row or row.get("delete"))


class Examination:
    """The checks of one guest for one change."""

    def __init__(self, api: Api, observer: Observer, guest: Guest, info: GuestInfo) -> None:
        self._api = api
        self._observer = observer
        self._guest = guest
        self._info = info
        self._permissions = Permissions(api)

    async def run(self, wanted: Size) -> Guest:
        info = self._info
        wanted = {part: to for part, to in wanted.items() if part in self._guest.abilities}
        for part in wanted:
            await self._check_privileges(part)
        self._forbid_restart(await self._permissions.lacking_on(info, privileges.TO_RESTART))
        await self._check_pending()
        for part in wanted:
            if part in info.drives and self._guest.abilities[part].grow is not Way.NEVER:
                await self._check_volume(part)
        if isinstance(info, Vm):
            if Part.MEMORY in wanted:
                self._forbid(Part.MEMORY, info.why_memory_does_not_fit(wanted[Part.MEMORY]))
            if info.has_agent:
                await self._check_agent(info, wanted)
        guest = self._guest
        possible = {part: to for part, to in wanted.items() if self._is_possible(part, to)}
        ways = {guest.abilities[part].way_between(guest.size[part], to) for part, to in possible.items()}
        is_live = info.state is State.RUNNING and ways == {Way.LIVE}
        return replace(
            guest, side_effects=(*info.side_effects(possible, is_live=is_live), *guest.side_effects)
        )

    async def _check_privileges(self, part: Part) -> None:
        needed = [privileges.TO_CHANGE[part.kind]]
        if part.is_disk and not isinstance(self._info, Vm):
            needed.append(privileges.TO_GROW_CONTAINER)
        self._forbid(part, await self._permissions.lacking_on(self._info, *needed))
        if storage := self._guest.storage_of(part):
            self._forbid(part, await self._permissions.lacking(f"/storage/{storage}", privileges.ON_STORAGE))

    async def _check_pending(self) -> None:
        info = self._info
        if not (keys := await pending_keys(self._api, info)):
            return
        advice = (
            f"Apply them first, or drop them with `{info.command} set {info.address.vmid} "
            f"--revert {','.join(keys)}`."
        )
        why = f"Somebody's pending changes to {', '.join(keys)} would be applied too. {advice}"
        self._forbid_restart(why)
        if isinstance(info, Vm) and info.state is State.STOPPED:
            self._forbid(Part.CORES, why)
            self._forbid(Part.MEMORY, why)
        # Hot-plug applies no other pending key, but would overwrite one of its own part.
        for part, own in info.keys.items():
            if theirs := [key for key in keys if key in own]:
                why = f"Somebody has a change to {', '.join(theirs)} pending. {advice}"
                self._change(part, self._guest.abilities[part].unplugged(why))

    async def _check_volume(self, part: Part) -> None:
        drive = self._info.drives[part]
        try:
            self._info = await self._observer.with_volumes_afresh(self._info, [drive])
        except Failed as error:
            self._mark_busy(f"The size of the volume of its {drive.key} cannot be read. {error}")
        else:
            if size := self._info.size_of(drive):
                self._guest = replace(self._guest, size={**self._guest.size, part: size})

    async def _check_agent(self, vm: Vm, wanted: Size) -> None:
        # Only the agent can show that the guest came back from a restart.
        self._forbid_restart(no_answers := await self._permissions.why_no_answers(vm))
        if why := await self._permissions.why_no_commands(vm):
            self._guest = unplugged(self._guest, f"What is plugged in is brought online by a command. {why}")
        if no_answers or vm.state is not State.RUNNING or self._guest.busy:
            return
        try:
            system = await Agent(self._api, vm).system()
            if any(self._guest.abilities[part].plugging for part in wanted):
                await self._narrow_hotplug(vm, system, wanted)
        except NotAnswering as error:
            # A disk alone grows without the agent, where its file system is to be left.
            if vm.only_grows_disks_live(wanted) or (isinstance(error, Silent) and not error.may_be_booting):
                self._forbid_restart(str(error))
                self._guest = unplugged(self._guest, str(error))
            else:
                self._mark_busy(str(error))

    async def _narrow_hotplug(self, vm: Vm, system: GuestSystem, wanted: Size) -> None:
        if vm.is_squeezed:
            self._change(Part.MEMORY, only_growing(self._guest.abilities[Part.MEMORY], vm.memory, _SQUEEZED))
        try:
            support = await system.hotplug.read_support_for(wanted)
        except BackendError as error:
            if error.is_passing:
                raise
            support = HotplugSupport.none(str(error))
        self._guest = narrowed(self._guest, support, wanted)

    def _is_possible(self, part: Part, amount: Amount) -> bool:
        can = self._guest.abilities[part]
        return can.grow is not Way.NEVER and not (amount == UNLIMITED and can.why_not_unlimited)

    def _forbid(self, part: Part, why: str | None) -> None:
        if why:
            can = self._guest.abilities[part]
            why = _joined(can.why_never, why)
            self._change(part, replace(can, grow=Way.NEVER, shrink=Way.NEVER, why_never=why, plugging=None))

    def _change(self, part: Part, can: Abilities) -> None:
        self._guest = replace(self._guest, abilities={**self._guest.abilities, part: can})

    def _forbid_restart(self, why: str | None) -> None:
        if why:
            self._guest = replace(self._guest, why_no_restart=_joined(self._guest.why_no_restart, why))

    def _mark_busy(self, why: str) -> None:
        self._guest = replace(self._guest, busy=_joined(self._guest.busy, why))


def _joined(earlier: str | None, why: str) -> str:
    return f"{earlier} {why}" if earlier else why
