"""The one executor. It runs the first step that the guest does not satisfy, and undoes in reverse.

It goes by the record and the guest's own state, so recovery is the same code run again.
"""

from dataclasses import replace
from typing import Any

from boxwright.api.reasons import Reason
from boxwright.api.record import Outcome, Record
from boxwright.api.steps import Action, Pause, Phase, Progress, Setback
from boxwright.resize import outcomes
from boxwright.resize.clock import Clock
from boxwright.resize.driver import GuestDriver
from boxwright.resize.faults import (
    GuestDeclined,
    GuestGone,
    GuestMoved,
    StepFailed,
    Unexpected,
    is_unexpected,
)
from boxwright.resize.journal import CannotRecord, Journal, NotOwner, RecordGone
from boxwright.resize.plug_steps import Plug, Prepare
from boxwright.resize.power_steps import Resume, Start, Stop
from boxwright.resize.result import EndedEarly, Result, Unfinished
from boxwright.resize.run import Run, StepHandler, UndoReport
from boxwright.resize.size_steps import GrowFileSystem, Set, Verify
from boxwright_backends.contract import Backend, BackendError, Busy, Guest, State, Way
from boxwright_backends.tolerance import tolerating

MOST_EXCEPTIONS = 3
WAIT_TO_RECORD_SECONDS = 300
_RECORD_AGAIN_SECONDS = 2
# A pause is added up once a minute. A longer gap than two means that something could not be reached.
_COUNT_SECONDS = 60

_HANDLERS: dict[Action, type[StepHandler[Any]]] = {
    Action.RESUME: Resume,
    Action.STOP: Stop,
    Action.SET: Set,
    Action.PLUG: Plug,
    Action.PREPARE: Prepare,
    Action.START: Start,
    Action.GROW_FILE_SYSTEM: GrowFileSystem,
    Action.VERIFY: Verify,
}


class Executor:
    """Carries out one record. `run` and `resume` return once the resize is over.

    They raise `Unfinished`, `CannotRecord`, or `BackendError` if the guest cannot be looked at. The record
    then stays, and a later pass resumes it.
    """

    def __init__(
        self, record: Record, guest_name: str, backend: Backend, journal: Journal, clock: Clock
    ) -> None:
        self._driver = GuestDriver(backend, guest_name, record.guest, clock)
        self._run = Run(record, self._driver, journal, clock)
        self._clock = clock
        self._handlers = [_HANDLERS[step.action](self._run, index) for index, step in enumerate(record.steps)]
        self._current = self._handlers[0]
        self._unrecorded_since: float | None = None

    @property
    def record(self) -> Record:
        return self._run.record

    async def run(self) -> Result:
        self._current.note_unsent()
        try:
            return self._noting_recovery(await self._see_through())
        except GuestGone:
            return self._noting_recovery(outcomes.gone(self.record))

    async def resume(self, owner: str, *, was_edited: bool) -> Result:
        """Go on with a resize that was cut short, or paused."""
        try:
            await self._take_over(owner)
            if self.record.phase is Phase.PREPARE:
                return self._noting_recovery(self._run.never_began("The restart had not begun."))
            return self._noting_recovery(
                await (self._give_way_to_edit() if was_edited else self._see_through())
            )
        except GuestGone:
            return self._noting_recovery(outcomes.gone(self.record))

    async def _see_through(self) -> Result:
        while True:
            try:
                if result := await self._try_once():
                    return result
            except CannotRecord as error:
                await self._wait_to_record(error)

    async def _try_once(self) -> Result | None:
        """Go forward or back once. Returns None if the resize has changed course, and goes on at once."""
        began = self._clock.elapsed()
        try:
            return await (self._go_back() if self.record.setback else self._go_forward())
        except EndedEarly as ended:
            return ended.result
        except StepFailed as failure:
            await self._turn_back(failure)
        except BackendError as fault:
            await self._pause(fault, began)
        except (Unfinished, CannotRecord, NotOwner, GuestGone):
            raise
        except Exception as error:
            await self._pause(Unexpected.logged(error, f"the step {self._current.step.action}"), began)
        return None

    async def _go_forward(self) -> Result:
        guest = None
        for handler in self._handlers:
            self._current = handler
            guest = guest or await self._driver.look_settled()
            if not handler.is_satisfied(guest):
                await handler.apply(guest)
                guest = None
            handler.mark(progress=Progress.DONE)
            if self.record.pause and self.record.pause.step <= handler.index:
                self._run.update(pause=None)
        return outcomes.done(self._run)

    async def _go_back(self) -> Result:
        report = UndoReport()
        was_untouched = not self._run.moved(await self._driver.look())
        for handler in reversed(self._handlers):
            await handler.undo(report)
        guest = await self._driver.look()
        if report.restored and report.is_whole:
            restored = {resource: has for resource, has in guest.size.items() if resource in report.restored}
            await self._driver.read_back(restored, guest)
        return outcomes.put_back(self._run, report, guest, was_untouched=was_untouched)

    async def _turn_back(self, failure: StepFailed) -> None:
        """Begin to undo, whether or not that can be recorded. Raises `Unfinished` if undoing has failed."""
        if setback := self.record.setback:
            if not setback.is_stuck:
                await self._update_and_try_to_save(setback=setback.model_copy(update={"is_stuck": True}))
            raise self._unfinished(failure) from failure
        guest = await self._driver.look()
        # A restart's consent is spent, and a standing one must not bring a loop of restarts.
        try_again = self.record.way is Way.LIVE and (
            isinstance(failure, GuestMoved) or (failure.may_pass and not self._run.moved(guest))
        )
        step = self._current.step
        setback = Setback(
            message=str(failure),
            action=step.action,
            boot=guest.boot,
            try_again=try_again,
            declined=step.resource if isinstance(failure, GuestDeclined) else None,
        )
        await self._update_and_try_to_save(setback=setback, pause=None)

    async def _pause(self, fault: BackendError, began: float) -> None:
        """Count a passing fault and raise `Unfinished`, unless the resize is better given up."""
        guest = await self._driver.look()
        before, pause = self.record.pause, self._pause_after(fault, began)
        self._run.update(pause=pause)
        if not self.record.setback:
            try:
                if self._gives_up(fault, pause, guest):
                    return await self._update_and_try_to_save(pause=None)
            except StepFailed as failure:
                return await self._turn_back(failure)
        if pause != before:
            await self._run.save()
        raise self._unfinished(fault) from fault

    def _gives_up(self, fault: BackendError, pause: Pause, guest: Guest) -> bool:
        if self._has_changed_nothing(guest):
            raise StepFailed(str(fault), may_pass=True)
        if pause.exceptions >= MOST_EXCEPTIONS and self._has_stopped(guest):
            raise StepFailed(f"{fault} That happened {pause.exceptions} times.")
        if self._run.has_paused_too_long:
            self._current.give_up(f"{fault} That lasted for 30 minutes.")
        return self._run.has_paused_too_long

    def _pause_after(self, fault: BackendError, began: float) -> Pause:
        """The pause, with this fault and the time since it was last counted."""
        now = self._clock.now()
        pause = self.record.pause or Pause(step=self._current.index, counted_at=now)
        pause = pause.model_copy(update={"exceptions": pause.exceptions + is_unexpected(fault)})
        uncounted = (now - pause.counted_at).total_seconds()
        if 0 <= uncounted < _COUNT_SECONDS:
            return pause
        this_try = self._clock.elapsed() - began
        reachable = uncounted if 0 <= uncounted <= this_try + 2 * _COUNT_SECONDS else this_try
        return pause.model_copy(update={"seconds": round(pause.seconds + reachable), "counted_at": now})

    async def _wait_to_record(self, error: CannotRecord) -> bool:
        """Wait before a failed write is tried again. Returns True if the resize must go on unrecorded."""
        message = f"The next step could not be recorded. {error}"
        if isinstance(error, RecordGone) and not self.record.setback:
            await self._turn_back(StepFailed(message, may_pass=True))
            return True
        if self._unrecorded_since is None:
            self._unrecorded_since = self._clock.elapsed()
        await self._clock.sleep(_RECORD_AGAIN_SECONDS)
        if self._clock.elapsed() < self._unrecorded_since + WAIT_TO_RECORD_SECONDS:
            return False
        if isinstance(error, RecordGone) or not self._has_stopped(await self._driver.look()):
            raise error
        if not self.record.setback:
            await self._turn_back(StepFailed(message))
        return True

    async def _take_over(self, owner: str) -> None:
        while self.record.owner != owner:
            try:
                await self._run.save(owner=owner, taken_over_at=self._clock.now())
            except CannotRecord as error:
                if await self._wait_to_record(error):
                    self._run.update(owner=owner, taken_over_at=self._clock.now())
        # The last owner's call may yet land. The pass that took over may have ended before it had waited.
        if self.record.taken_over_at and self.record.phase not in (Phase.PREPARE, Phase.AWAIT_POWER_OFF):
            waited = (self._clock.now() - self.record.taken_over_at).total_seconds()
            await self._clock.sleep(max(0, self._driver.backend.late_effect_seconds - max(0, waited)))

    async def _give_way_to_edit(self) -> Result:
        """Go on after an edit, which waits unless the resize has changed nothing or can go nowhere."""
        if self.record.phase is Phase.CHANGE and not self._run.moved(guest := await self._driver.look()):
            if not self._has_changed_nothing(guest):
                raise self._unfinished(Busy(guest.busy))
            return self._run.never_began("Nothing had changed yet, and the Box asks anew.")
        setback = self.record.setback
        try:
            return await self._see_through()
        except Unfinished:
            # The edit may be just what a guest that starts at neither size needs.
            if not (setback and setback.is_stuck and self._has_stopped(await self._driver.look())):
                raise
        message = f"{setback.message} It could not be started again before the Box was edited."
        return Result(outcome=Outcome.FAILED, message=message, must_start=True)

    def _has_changed_nothing(self, guest: Guest) -> bool:
        """Whether a live resize has had no effect. A guest that is busy may be busy with our request."""
        is_in_doubt = guest.busy and any(step.begun_at for step in self.record.steps)
        return self.record.way is Way.LIVE and not self._run.moved(guest) and not is_in_doubt

    def _has_stopped(self, guest: Guest) -> bool:
        has_begun = self.record.way is Way.RESTART and self.record.phase is not Phase.PREPARE
        return has_begun and guest.state is State.STOPPED

    def _unfinished(self, why: Exception) -> Unfinished:
        reason = Reason.RESTARTING if self.record.way is Way.RESTART else Reason.RESIZING
        if setback := self.record.setback:
            return Unfinished(reason, f"{setback.message} Putting the guest back is being tried again. {why}")
        reason = Reason.GUEST_BUSY if isinstance(why, Busy) else reason
        return Unfinished(reason, f"{why} The resize is paused, and goes on afterwards.")

    def _noting_recovery(self, result: Result) -> Result:
        if not self.record.taken_over_at:
            return result
        return replace(result, message=f"The operator was interrupted, and recovered. {result.message}")

    async def _update_and_try_to_save(self, **fields: object) -> None:
        self._run.update(**fields)
        with tolerating(CannotRecord, during="recording a setback"):
            await self._run.save()
