"""The steps of a restart: Resume, Stop and Start."""

import logging
from datetime import datetime, timedelta

from boxwright.api.reasons import Reason
from boxwright.api.record import Outcome
from boxwright.api.steps import Action, GrowStep, Phase, PlainStep, Progress, StartStep
from boxwright.resize.faults import StepFailed
from boxwright.resize.journal import CannotRecord
from boxwright.resize.result import EndedEarly, Result, Unfinished
from boxwright.resize.run import StepHandler, UndoReport
from boxwright.resize.size_steps import filling_of, way_back
from boxwright_backends.contract import BackendError, Busy, Guest, Refused, State, Way
from boxwright_backends.sizes import Size
from boxwright_backends.tolerance import tolerating

log = logging.getLogger(__name__)

LATE_POWER_OFF = timedelta(minutes=30)


async def _begin(handler: StepHandler[PlainStep], guest: Guest) -> Guest:
    """Record a step as begun. For the first of a restart, that write spends the consent."""
    run = handler.run
    if run.record.phase is not Phase.PREPARE:
        await handler.record_begun(boot=guest.boot)
        return guest
    try:
        # The record is out, so a new holder now waits for us; one who came earlier is seen here.
        if await run.journal.is_held():
            raise EndedEarly(run.never_began("A hold was taken just before the restart."))
        guest = await run.driver.look()
        if (guest.state, guest.boot) != (run.record.state, run.record.boot) or guest.busy:
            raise EndedEarly(run.never_began("The guest's state changed just before the restart."))
        await handler.record_begun()
    except CannotRecord as error:
        raise EndedEarly(run.never_began(f"The restart could not be recorded. {error}")) from error
    return guest


class Resume(StepHandler[PlainStep]):
    def is_satisfied(self, guest: Guest) -> bool:
        return self.step.progress is Progress.DONE

    async def apply(self, guest: Guest) -> None:
        if self.step.progress is Progress.PENDING:
            await _begin(self, guest)
            guest = await self.driver.look()
        if guest.state is State.SAVED:
            await self.driver.start(guest)
        if guest.state is State.STOPPED:
            return
        # While it was saved, nothing inside it could be checked.
        wanted = self.run.record.to.amounts()
        guest = await self.driver.backend.examine(await self.driver.wait_for_answer(), wanted)
        abilities = (guest.abilities[resource] for resource in wanted)
        never = (can.why_never for can in abilities if can.grow is Way.NEVER)
        if why := guest.why_no_restart or next(never, None) or await self._why_file_system_stays(guest):
            raise StepFailed(f"The guest was resumed, and is left running. {why}")

    async def _why_file_system_stays(self, guest: Guest) -> str | None:
        sizes = self.run.record.to.amounts()
        try:
            for step in self.run.record.steps:
                if isinstance(step, GrowStep):
                    disk = step.resource
                    await self.driver.backend.examine_file_system(guest, disk, sizes[disk], filling_of(step))
        except Refused as refusal:
            return str(refusal)
        return None


class Stop(StepHandler[PlainStep]):
    """Shuts the guest down. Its way back is to start it."""

    def is_satisfied(self, guest: Guest) -> bool:
        if self.step.progress in (Progress.PENDING, Progress.OVERDUE):
            return False
        if not guest.boot:
            return True
        return guest.boot != self.run.record.boot and not self._may_yet_get_the_request(guest)

    def _may_yet_get_the_request(self, guest: Guest) -> bool:
        """Whether our request may yet reach this later boot, as when somebody restarted the guest."""
        backend = self.driver.backend
        over_at = self._asked_at + timedelta(
            seconds=2 * backend.late_effect_seconds + backend.shutdown_seconds
        )
        is_open = self.step.progress is Progress.BEGUN and self.run.clock.now() < over_at
        return is_open and not self.run.moved(guest)

    @property
    def _asked_at(self) -> datetime:
        return self.step.begun_at or self.run.record.started_at

    async def apply(self, guest: Guest) -> None:
        if self.step.progress is not Progress.OVERDUE:
            has_obeyed = await self._ask(guest)
            guest = await self.driver.look_settled()
            # Where nothing is to change while it is down, any new boot is the restart that was asked for.
            must_be_down = any(change.way is Way.RESTART for change in self.run.record.changes)
            if has_obeyed or not guest.boot or not (must_be_down or guest.boot == self.run.record.boot):
                return
            self.mark(progress=Progress.OVERDUE)
            self.run.update(boot=guest.boot, pause=None)
            with tolerating(CannotRecord, during="recording an ignored shutdown"):
                await self.run.save()
        self._await_power_off(guest)

    async def _ask(self, guest: Guest) -> bool:
        was_asked = self.step.progress is not Progress.PENDING
        if was_asked and guest.boot != self.run.record.boot:
            return await self.driver.obeys_shutdown(guest.boot)
        # By then the approved moment, and perhaps the window, has passed.
        if was_asked and self.run.clock.now() > self.run.record.started_at + LATE_POWER_OFF:
            raise StepFailed("The guest had not shut down, and it is too late to ask it again.")
        await _begin(self, guest)
        guest = await self.driver.look_settled()
        if guest.boot != self.run.record.boot:
            return not was_asked or await self.driver.obeys_shutdown(guest.boot)
        return guest.state is State.RUNNING and await self.driver.shut_down(guest, was_asked=was_asked)

    def _await_power_off(self, guest: Guest) -> None:
        patience = self.driver.backend.shutdown_seconds
        ignored = f"The guest did not shut down within {patience:g} s"
        if guest.state is State.STOPPED or guest.boot not in ("", self.run.record.boot):
            raise StepFailed(f"{ignored}, and did so later.")
        if self.run.clock.now() < self._asked_at + timedelta(seconds=patience) + LATE_POWER_OFF:
            message = f"{ignored}, and is left running. If it stops within 30 minutes, it is started again."
            raise Unfinished(Reason.RESTARTING, message)
        message = f"{ignored}, and was left running at its old size. It may still power off; if so, start it."
        raise EndedEarly(Result(outcome=Outcome.FAILED, message=message, guest=guest))

    def give_up(self, why: str) -> None:
        """Stop asking, but go on watching: any request may have been accepted, and bring a late power-off."""
        if self.step.progress is not Progress.BEGUN:
            raise StepFailed(why)
        self.mark(progress=Progress.OVERDUE)

    async def undo(self, report: UndoReport) -> None:
        guest = await self.driver.look_settled()
        if guest.state is State.UNKNOWN:
            raise Busy("Its state is unknown.")
        if guest.state is not State.STOPPED or self.run.has_come_back:
            return
        at = "its old size" if report.is_whole else "the size that stayed"
        try:
            await self.driver.start(guest)
            await self.driver.check_it_stays_up(await self.driver.wait_for_answer())
        except StepFailed as failure:
            was_running = self.run.record.state is not State.STOPPED
            if was_running and (await self.driver.look()).state is State.STOPPED:
                raise StepFailed(f"At {at} it does not start either. {failure}") from failure
            report.falls_short(f"At {at} it did not come up either. {failure}")
        else:
            report.notes.append(f"It is running again at {at}.")


def _compute(size: Size) -> Size:
    return {part: amount for part, amount in size.items() if not part.is_disk}


class Start(StepHandler[StartStep]):
    """Starts the guest, and is done when that has answered, shown its new size and stayed up.

    Its way back is to stop the guest, but only one that never did so: a second restart has no consent.
    """

    def is_satisfied(self, guest: Guest) -> bool:
        return self.run.has_come_back or (
            self.step.progress is Progress.DONE and guest.state is not State.STOPPED
        )

    async def apply(self, guest: Guest) -> None:
        size = self.size_so_far()
        if guest.state is State.UNKNOWN:
            raise Busy("The guest's state is unknown.")
        try:
            if guest.state is State.STOPPED:
                self.mark(progress=Progress.BEGUN, answered_at=None)
                await self.driver.start(guest)
            guest = await self.driver.wait_for_answer()
            self.mark(answered_at=self.step.answered_at or self.run.clock.now())
            # A VM that was prepared must bring online even the parts that were not to change.
            expected = {**_compute(guest.size), **size} if self.run.prepares else size
            await self.driver.read_back(expected, guest, all_online=self.run.prepares)
            await self.driver.check_it_stays_up(guest)
        except StepFailed as failure:
            at = " at its new size" if size else ""
            raise StepFailed(f"The guest did not come back{at}. {failure}") from failure

    async def undo(self, report: UndoReport) -> None:
        setback = self.run.record.setback
        if not setback or setback.action is not Action.START:
            return
        guest = await self.driver.look()
        if not self._must_stop_to_go_back(guest):
            return
        if setback.boot not in (None, guest.boot):
            # It was started again since, perhaps by an earlier run of this undo, and may be in use.
            with tolerating(StepFailed, during="waiting for a guest that was started again"):
                await self.driver.check_it_stays_up(await self.driver.wait_for_answer())
                return
            # That run's result may have been stored since, by a write that timed out. Then this raises.
            with tolerating(CannotRecord, during="confirming the record"):
                await self.run.save()
            if (guest := await self.driver.look()).state is State.STOPPED:
                return
        if not await self._shuts_down(guest):
            guest = await self.driver.look()
            if await self.driver.answers(guest):
                raise StepFailed("It is up now, and does not shut down.")
            await self.driver.power_off(guest)
            report.notes.append("It was hung, and had to be powered off.")

    def _must_stop_to_go_back(self, guest: Guest) -> bool:
        ways = {way_back(change, guest) for change in self.run.moved(guest)} - {Way.NEVER}
        if guest.state is State.RUNNING:
            ways -= {Way.LIVE}
        return bool(ways or self.run.prepares) and guest.state is not State.STOPPED

    async def _shuts_down(self, guest: Guest) -> bool:
        try:
            return await self.driver.shut_down(guest)
        except StepFailed as failure:
            log.warning("%s", failure)
            return False
        except BackendError:
            # A hung guest cannot take the request, so that is no reason to pause.
            return await self.driver.obeys_shutdown(guest.boot)
