"""What the operator remembers in a Box's status: the resize in flight, and those before it."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, Literal

from pydantic import Field, SerializerFunctionWrapHandler, model_serializer, model_validator

from boxwright.api import record_v1
from boxwright.api.authors import Author
from boxwright.api.quantities import SHARED, ShownSize
from boxwright.api.resource import Time
from boxwright.api.steps import Action, GrowStep, Pause, Phase, Progress, Setback, SetStep, Step
from boxwright_backends.contract import State, Way
from boxwright_backends.settings import Model
from boxwright_backends.sizes import Part


class Origin(StrEnum):
    """What brought a resize about."""

    REQUEST = "Request"
    DRIFT = "Drift"
    AUTOSIZE = "Autosize"
    BOOST = "Boost"


class Attempt(Model):
    """What asked for a resize. One that failed is tried again only when this changes."""

    generation: int
    """The Box's generation."""
    target: ShownSize
    """Its target."""
    retry: str = ""
    """A digest of its retry annotation."""
    consent: str = ""
    """Its allow-restart annotation, if that was unspent and well formed."""
    requests: list[str] | None = None
    """The ids of the requests that it serves."""


class Record(Model):
    """A resize in flight. One release stores it and the next reads it.

    Add fields with defaults. For a change that the last release would misread, raise the version.
    """

    version: Literal[2] = 2
    steps: list[Step] = Field(min_length=1)
    pause: Pause | None = None
    setback: Setback | None = None

    owner: str
    started_at: datetime
    taken_over_at: datetime | None = None
    """When the present owner took it over, by that owner's clock."""
    attempt: Attempt
    is_drift: bool = False
    """Whether it corrects any part's drift."""
    cause: Origin = Origin.REQUEST
    why: str | None = None
    """Autosize's reason."""
    author: Author | None = None

    guest: str
    node: str
    state: State
    """The guest's state when this was planned."""
    boot: str
    """The boot that this was planned for; in a restart, the one that is asked to shut down."""
    takes: ShownSize
    """The room that the guest counts at meanwhile."""

    @property
    def changes(self) -> list[SetStep]:
        return [step for step in self.steps if isinstance(step, SetStep)]

    @property
    def before(self) -> ShownSize:
        return ShownSize.of({change.resource: change.old for change in self.changes})

    @property
    def to(self) -> ShownSize:
        return ShownSize.of({change.resource: change.new for change in self.changes})

    @property
    def stop(self) -> Step | None:
        return next((step for step in self.steps if step.action is Action.STOP), None)

    @property
    def way(self) -> Way:
        return Way.RESTART if self.stop else Way.LIVE

    @property
    def phase(self) -> Phase:
        if self.setback:
            return Phase.PUT_BACK
        if not (stop := self.stop):
            return Phase.CHANGE
        if stop.progress is Progress.PENDING:
            return Phase.PREPARE if self.steps[0].progress is Progress.PENDING else Phase.RESUME
        return Phase.AWAIT_POWER_OFF if stop.progress is Progress.OVERDUE else Phase.RESTART

    @property
    def is_stuck(self) -> bool:
        return bool(self.setback and self.setback.is_stuck)

    @property
    def is_follow_up(self) -> bool:
        """Whether it only does what an earlier resize left, which gets no entry in history.

        That is to grow a file system, or to plug in again the size that the guest should still have.
        """
        return all(
            isinstance(step, GrowStep) or (step.action is Action.PLUG and step.old == step.new)
            for step in self.steps
        )

    @property
    def is_automatic(self) -> bool:
        """Whether it stays within the Box's bounds, so that the Box is Ready meanwhile."""
        return self.cause in (Origin.AUTOSIZE, Origin.BOOST)

    @model_validator(mode="before")
    @classmethod
    def _from_any_version(cls, stored: object) -> object:
        is_version_1 = isinstance(stored, dict) and not {"version", "steps"} & set(stored)
        return record_v1.upgraded(stored) if is_version_1 else stored

    @model_serializer(mode="wrap")
    def _with_version_1(self, serialize: SerializerFunctionWrapHandler) -> dict[str, object]:
        return {**self._as_version_1().model_dump(mode="json", exclude_defaults=True), **serialize(self)}

    def _as_version_1(self) -> record_v1.Version1:
        disk = next((change for change in self.changes if change.resource is Part.DISK), None)
        setback = self.setback
        did_not_come_back = bool(setback and setback.action is Action.START)
        return record_v1.Version1(
            before=self.before,
            to=self.to,
            undo={change.resource.value: change.undo for change in self.changes if change.undo is not None},
            way=self.way,
            step=self.phase,
            disk_needs_stop=bool(disk and disk.way is Way.RESTART),
            storage=disk.storage if disk else None,
            interrupted=self.taken_over_at is not None,
            down_since=self.stop.begun_at if self.stop else None,
            failure=setback.message if setback else None,
            try_again=bool(setback and setback.try_again),
            did_not_come_back=did_not_come_back,
            failed_boot=setback.boot if setback and did_not_come_back else None,
            is_stuck=self.is_stuck,
        )


class Outcome(StrEnum):
    DONE = "Done"
    PUT_BACK = "PutBack"
    FAILED = "Failed"


class HistoryEntry(Model):
    before: Annotated[ShownSize, SHARED] = Field(alias="from")
    """The parts that were to change, as they were."""
    to: Annotated[ShownSize, SHARED]
    """The same parts, as they were to be."""
    way: Way
    """Live, which includes a change to a stopped guest, or Restart."""
    started_at: Time
    """When it was recorded."""
    seconds: float
    """How long it took. For a restart that brought the guest back, how long the guest was down."""
    outcome: Outcome
    """Done; PutBack: the guest is as it was; Failed: the message says what stayed."""
    message: str
    """What happened."""
    requests: list[str] | None = None
    """The ids of the requests that it served. An edit of the Box alone has none."""
    cause: Origin | None = None
    """Request, which includes an edit; Drift; Autosize; or Boost."""
    by: str | None = None
    """Who asked: a user's name that the API server checked, or else "NAME (field manager)", which any
    writer may choose. Absent for what the operator did by itself."""
    why: str | None = None
    """The reason that was given with the request, or autosize's."""


class Binding(Model):
    id: str
    """The guest's identity on its host."""
    name: str
    """The guest's own name."""
    boot: str | None = None
    """Changes each time the guest starts."""


class Inspection(Model):
    of: str
    """A digest of the boot and the disks for which the guest was read."""
    retry_until: Time | None = None
    """Until when a guest that did not answer is asked again."""


class CarriedOver(Model):
    generation: int
    """The generation that waited."""
    retry: str = ""
    """A digest of its retry annotation."""
    was_refused: bool = False
    """Whether it was NotResizable."""
    was_restored: bool | None = None
    """Whether it came from a backup, and not through an upgrade."""


class Failure(Model):
    attempt: Attempt
    """What asked for the resize."""
    message: str
    """What failed."""
    at_any_size: bool = False
    """True if it was a restart with no change of size, so that having the target does not mend it."""
    sizes: list[ShownSize] | None = None
    """What it was to change, then the same of earlier failures: a take-back may bring any of them back."""
