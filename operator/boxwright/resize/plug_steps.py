"""The steps of hot-plug: Plug, and Prepare."""

from boxwright.api.steps import Phase, PrepareStep, Progress
from boxwright.resize.faults import GuestDeclined, StepFailed
from boxwright.resize.journal import CannotRecord
from boxwright.resize.run import StepHandler, UndoReport
from boxwright.resize.size_steps import Set
from boxwright_backends.contract import Busy, Guest, State
from boxwright_backends.sizes import format_for_people
from boxwright_backends.tolerance import tolerating


def _never(guest: Guest) -> bool:
    """No figure of the host's shows that a guest has it all online, with nothing pending."""
    return False


class Plug(Set):
    """Plugs cores or memory in or out. The backend goes on from whatever an earlier try has left."""

    _is_stored_as_begun = False

    def note_unsent(self) -> None:
        self._is_stored_as_begun = self.step.progress is Progress.BEGUN
        self.mark(progress=Progress.PENDING, begun_at=None)

    def is_satisfied(self, guest: Guest) -> bool:
        return self.step.progress is Progress.DONE and super().is_satisfied(guest)

    async def apply(self, guest: Guest) -> None:
        part, amount = self.step.resource, self.step.new
        self._check(guest)
        if why := await self._why_unsafe(guest, amount):
            raise StepFailed(why, may_pass=True)
        if self._is_stored_as_begun:
            self.mark(progress=Progress.BEGUN, begun_at=self.run.record.started_at)
        elif self.step.progress is Progress.PENDING:
            await self.record_begun()
        what = f"Plugging {part} to {format_for_people(part, amount)}"
        await self.driver.write(what, self.driver.backend.set(guest, part, amount), _never)

    async def undo(self, report: UndoReport) -> None:
        step, backend, guest = self.step, self.driver.backend, await self.driver.look()
        part, setback = step.resource, self.run.record.setback
        if step.progress is Progress.PENDING or part not in guest.size:
            return
        # With nothing to restore, as when it was only plugged in again, a guest that declined is left so.
        if step.undo is None and not (setback and setback.declined and guest.size[part] != step.new):
            return
        if guest.busy or guest.state not in (State.RUNNING, State.STOPPED):
            raise Busy(guest.busy or f"The guest is {guest.state.lower()}.")
        why = setback.message if setback else None
        if step.undo is not None and not (why := await self._why_unsafe(guest, step.old)):
            try:
                await self.driver.write(f"Restoring {part}", backend.restore(guest, part, step.undo), _never)
                report.restored.append(part)
                return
            except GuestDeclined as declined:
                why, guest = str(declined), await self.driver.look()
        has = guest.size[part]
        # What stays must be online, and be there at the next start.
        with tolerating(GuestDeclined, during=f"keeping the {part} that stayed"):
            await self.driver.write(f"Keeping {part}", backend.set(guest, part, has), _never)
        report.falls_short(f"{part.heading} stayed at {format_for_people(part, has)}. {why}")


class Prepare(StepHandler[PrepareStep]):
    """Prepares a VM for hot-plug while it is down."""

    def is_satisfied(self, guest: Guest) -> bool:
        return (
            self.step.progress is Progress.DONE or guest.state is not State.STOPPED or self.run.has_come_back
        )

    async def apply(self, guest: Guest) -> None:
        preparing = self.driver.backend.prepare(guest, self.step.setting)
        await self.driver.write("Preparing it for hot-plug", preparing, _never)

    async def undo(self, report: UndoReport) -> None:
        record, guest = self.run.record, await self.driver.look()
        if record.phase is Phase.PREPARE or not record.stop or record.stop.progress is Progress.PENDING:
            return
        if guest.state is not State.STOPPED or self.run.has_come_back:
            if self.step.why_it_stays:
                report.falls_short(self.step.why_it_stays)
            elif self.step.progress is Progress.DONE:
                report.notes.append("It stays prepared for hot-plug.")
            return
        undoing = self.driver.backend.prepare(guest, self.step.undo)
        try:
            await self.driver.write("Taking hot-plug out again", undoing, _never)
        except StepFailed as failure:
            # A guest must not stay stopped for this. Once it runs, only the record can tell of it.
            report.falls_short(str(failure))
            self.mark(why_it_stays=str(failure))
            with tolerating(CannotRecord, during="recording that the guest stays prepared"):
                await self.run.save()
        else:
            self.mark(progress=Progress.PENDING, why_it_stays=None)
