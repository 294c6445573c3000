"""What the steps of one resize share while the executor runs them, and what each kind of step offers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Generic, TypeVar, cast

from boxwright.api.record import Outcome, Record
from boxwright.api.steps import Action, GrowStep, Progress, SetStep, StartStep, Step
from boxwright.resize.clock import Clock
from boxwright.resize.driver import GuestDriver
from boxwright.resize.faults import StepFailed
from boxwright.resize.journal import Journal, RecordGone
from boxwright.resize.result import Result
from boxwright_backends.contract import Guest, Measurement, Way
from boxwright_backends.sizes import Part, Size

LONGEST_PAUSE = timedelta(minutes=30)
_SETTLES_WITHIN = timedelta(minutes=1)

S = TypeVar("S", bound=Step)


@dataclass
class Run:
    record: Record
    """The working copy, which is ahead of the stored one until the next `save`."""
    driver: GuestDriver
    journal: Journal
    clock: Clock
    verified: tuple[Guest, Measurement] | None = None
    """The last reading that showed the new size."""
    file_systems: dict[Part, GrowStep | None] = field(default_factory=dict)
    """For each disk whose file system was reached: the step that is still owed, or None."""

    @property
    def has_paused_too_long(self) -> bool:
        return bool(self.record.pause and self.record.pause.seconds >= LONGEST_PAUSE.total_seconds())

    @property
    def has_come_back(self) -> bool:
        """Whether the restart is so long over that a guest found stopped was stopped by its owner."""
        start = next((step for step in self.record.steps if isinstance(step, StartStep)), None)
        if not (start and start.answered_at and start.progress is Progress.DONE):
            return False
        return self.clock.now() > start.answered_at + _SETTLES_WITHIN

    @property
    def prepares(self) -> bool:
        return any(step.action is Action.PREPARE for step in self.record.steps)

    def update(self, **fields: object) -> None:
        self.record = self.record.model_copy(update=fields)

    async def save(self, **fields: object) -> None:
        """Store the record with these fields, which take effect only once that has succeeded."""
        record = self.record.model_copy(update=fields)
        try:
            await self.journal.save(record)
        except RecordGone:
            # With a disk grown for good, only going on can leave the guest whole.
            grown = (it for it in record.changes if it.resource.is_disk and it.progress is Progress.DONE)
            if not any(it.way_back is Way.NEVER for it in grown):
                raise
        self.record = record

    def moved(self, guest: Guest) -> list[SetStep]:
        """The changes whose resource is no longer as it was. A hot-plug that was begun may not show."""
        return [
            change
            for change in self.record.changes
            if change.resource in guest.size
            if guest.size[change.resource] != change.old
            or change.undo not in (None, guest.settings.get(change.resource))
            or (change.action is Action.PLUG and change.begun_at)
        ]

    def never_began(self, why: str) -> Result:
        return Result(
            outcome=Outcome.PUT_BACK if self.record.taken_over_at else None, message=why, try_again=True
        )


@dataclass
class UndoReport:
    restored: list[Part] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    is_whole: bool = True

    def falls_short(self, note: str) -> None:
        self.is_whole = False
        self.notes.append(note)


class StepHandler(ABC, Generic[S]):
    """Carries out one step of a run. Each method works from any point, any number of times."""

    def __init__(self, run: Run, index: int) -> None:
        self.run = run
        self.index = index
        self.driver = run.driver

    @property
    def step(self) -> S:
        return cast(S, self.run.record.steps[self.index])

    @abstractmethod
    def is_satisfied(self, guest: Guest) -> bool:
        """Whether this guest leaves the step nothing to do."""

    @abstractmethod
    async def apply(self, guest: Guest) -> None:
        """Carry out the step, on a guest that was looked at just before."""

    def note_unsent(self) -> None:
        """Learn that nothing has been sent yet, whatever the record says."""

    async def undo(self, report: UndoReport) -> None:
        """Take the step back. It is called whether the step ran or not: only the guest can tell."""

    def give_up(self, why: str) -> None:
        """End a step that a passing fault has held up for too long."""
        raise StepFailed(why)

    def mark(self, **fields: object) -> None:
        self.run.update(steps=self._steps_with(**fields))

    async def save(self, **fields: object) -> None:
        await self.run.save(steps=self._steps_with(**fields))

    async def record_begun(self, **record_fields: object) -> None:
        """Store the step as begun, before a request that every later pass and owner must know of."""
        steps = self._steps_with(progress=Progress.BEGUN, begun_at=self.run.clock.now())
        await self.run.save(steps=steps, **record_fields)

    def size_so_far(self) -> Size:
        """What the steps before this one set."""
        earlier = self.run.record.steps[: self.index]
        return {step.resource: step.new for step in earlier if isinstance(step, SetStep)}

    def _steps_with(self, **fields: object) -> list[Step]:
        steps = list(self.run.record.steps)
        steps[self.index] = steps[self.index].model_copy(update=fields)
        return steps
