"""Putting a guest back as its record says it was. It works from any point, any number of times."""

from contextlib import suppress

from boxwright.api.reasons import Reason
from boxwright.api.record import Outcome, Record
from boxwright.resize.plan import listed
from boxwright.resize.result import Result, Unfinished
from boxwright.resize.steps import StepFailed, Steps
from boxwright_backends.contract import Guest, State, Way
from boxwright_backends.sizes import MI, UNLIMITED, Part, round_down, spell


def moved_parts(record: Record, guest: Guest) -> list[Part]:
    return [
        part
        for part, before in record.before.amounts().items()
        if part in guest.size
        if guest.size[part] != before
        or (part in record.undo and guest.settings.get(part) != record.undo[part])
    ]


class Undo:
    def __init__(self, record: Record, steps: Steps) -> None:
        self._record = record
        self._steps = steps
        self._before = record.before.amounts()
        self._restored: list[Part] = []
        self._notes: list[str] = []
        self._is_whole = True

    async def run(self) -> Result:
        record = self._record
        guest = await self._steps.look()
        untouched = not moved_parts(record, guest)
        try:
            if record.did_not_come_back:
                await self._stop_again(guest)
            for part in reversed(self._before):
                await self._put_back(part)
            if record.way is Way.RESTART:
                await self._start_again()
            guest = await self._steps.look()
            if self._restored and self._is_whole:
                await self._steps.read_back(
                    {part: guest.size[part] for part in guest.size if part in self._restored}
                )
        except StepFailed as failure:
            raise self._unfinished(str(failure)) from failure

        if self._restored:
            self._notes.insert(0, f"Put back: {listed(self._restored[::-1])}.")
        elif untouched:
            self._notes.insert(0, "Its size is unchanged.")
        never_began = untouched and record.try_again and not record.interrupted
        grew = Part.DISK in self._before and guest.size.get(Part.DISK, 0) > self._before[Part.DISK]
        return Result(
            outcome=None if never_began else Outcome.PUT_BACK if self._is_whole else Outcome.FAILED,
            message=" ".join([record.failure or "", *self._notes]),
            guest=guest,
            try_again=record.try_again,
            file_system_pending=True if grew and guest.has_file_system else None,
        )

    async def _stop_again(self, guest: Guest) -> None:
        """It runs, but never came up properly at its new size."""
        parts = [part for part in moved_parts(self._record, guest) if part is not Part.DISK]
        if guest.state is State.STOPPED or not parts:
            return
        if guest.state is State.RUNNING and all(self._way_back(guest, part) is Way.LIVE for part in parts):
            return
        if self._record.failed_boot not in (None, guest.boot):
            # It was started again since, perhaps by an earlier run of this undo, and may be in use.
            with suppress(StepFailed):
                await self._steps.check_it_stays_up(await self._steps.wait_for_answer())
                return
            if (guest := await self._steps.look()).state is State.STOPPED:
                return
        try:
            has_stopped = await self._steps.shut_down(guest)
        except StepFailed:
            has_stopped = False
        if not has_stopped:
            guest = await self._steps.look()
            if await self._steps.answers(guest):
                raise StepFailed("It is up now, and does not shut down.")
            await self._steps.power_off(guest)
            self._notes.append("It was hung, and had to be powered off.")

    async def _put_back(self, part: Part) -> None:
        guest = await self._steps.look()
        if part not in moved_parts(self._record, guest):
            return
        if why := await self._why_it_stays(guest, part):
            if self._record.did_not_come_back and part is Part.MEMORY and self._before[part] == UNLIMITED:
                guest = await self._lift_cap(guest)
            self._stays(guest, part, why)
            return
        setting = self._record.undo[part]
        try:
            restoring = self._steps.backend.restore(guest, part, setting)
            await self._steps.write(
                f"Restoring {part}", restoring, lambda now: now.settings.get(part) == setting
            )
        except StepFailed as failure:
            # A guest that we stopped must not wait, stopped, for this to work.
            if self._record.way is not Way.RESTART or guest.state is not State.STOPPED:
                raise
            self._stays(guest, part, str(failure))
        else:
            self._restored.append(part)

    async def _lift_cap(self, guest: Guest) -> Guest:
        """A first cap cannot be removed, but one of all the node's memory stops nothing."""
        nodes = await self._steps.backend.capacity()
        whole = round_down(next(node.memory.total for node in nodes if node.name == guest.node), MI)
        lifting = self._steps.backend.set(guest, Part.MEMORY, whole)
        await self._steps.write("Lifting the cap", lifting, lambda now: now.size[Part.MEMORY] == whole)
        return await self._steps.look()

    async def _why_it_stays(self, guest: Guest, part: Part) -> str | None:
        way, before = self._way_back(guest, part), self._before[part]
        if part is Part.DISK and way is Way.NEVER:
            return "A disk cannot shrink."
        if part not in self._record.undo:
            return guest.abilities[part].why_not_unlimited or "Its host cannot put it back."
        if guest.busy or guest.state not in (State.RUNNING, State.STOPPED):
            raise StepFailed(guest.busy or f"The guest is {guest.state.lower()}.")
        if guest.state is State.STOPPED:
            return None
        if way is not Way.LIVE:
            return "Putting it back would take another restart."
        if part is Part.MEMORY and before < guest.size[part]:
            return await self._steps.why_shrink_is_unsafe(guest, before)
        return None

    async def _start_again(self) -> None:
        guest = await self._steps.look_settled()
        if guest.state is State.UNKNOWN:
            raise StepFailed("Its state is unknown.")
        if guest.state is not State.STOPPED:
            return
        at = "its old size" if self._is_whole else "the size that stayed"
        try:
            await self._steps.start(guest)
            await self._steps.check_it_stays_up(await self._steps.wait_for_answer())
        except StepFailed as failure:
            if self._record.state is not State.STOPPED and (await self._steps.look()).state is State.STOPPED:
                raise StepFailed(f"At {at} it does not start either. {failure}") from failure
            self._is_whole = False
            self._notes.append(f"At {at} it did not come up either. {failure}")
        else:
            self._notes.append(f"It is running again at {at}.")

    def _way_back(self, guest: Guest, part: Part) -> Way:
        can = guest.abilities[part]
        return can.shrink if self._before[part] < guest.size[part] else can.grow

    def _stays(self, guest: Guest, part: Part, why: str) -> None:
        self._is_whole = False
        self._notes.append(f"{part.title()} stayed at {spell(part, guest.size[part])}. {why}")

    def _unfinished(self, why: str) -> Unfinished:
        reason = Reason.RESTARTING if self._record.way is Way.RESTART else Reason.RESIZING
        return Unfinished(
            reason, f"{self._record.failure} Putting the guest back is being tried again. {why}"
        )
