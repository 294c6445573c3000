"""What the operator remembers in a Box's status: the resize in flight, and those before it."""

from datetime import datetime
from enum import StrEnum

from pydantic import Field

from boxwright.api.quantities import ShownSize
from boxwright.api.resource import Time
from boxwright_backends.contract import State, Way
from boxwright_backends.settings import Model


class Step(StrEnum):
    CHANGE = "Change"
    """Changing parts, with no restart."""
    PREPARE = "Prepare"
    """A restart is announced. Its consent is not spent, and the guest is untouched."""
    RESUME = "Resume"
    """Waking a Saved guest in order to shut it down."""
    RESTART = "Restart"
    """Shutting down, changing, starting. The guest's own state tells which."""
    AWAIT_POWER_OFF = "AwaitPowerOff"
    """The guest ignored the shutdown, and may yet obey it."""
    PUT_BACK = "PutBack"


class Attempt(Model):
    """What a resize was asked by. One that failed is tried again only when this changes."""

    generation: int
    """The Box's generation."""
    target: ShownSize
    """Its target."""
    retry: str = ""
    """A digest of its retry annotation."""
    consent: str = ""
    """Its allow-restart annotation, if that was unspent and well formed."""


class Record(Model):
    """Stored by one release and read by the next: add fields with defaults, and change none."""

    before: ShownSize = Field(alias="from")
    to: ShownSize
    """Both hold only the parts that change."""
    takes: ShownSize
    """The room that the guest counts at meanwhile."""
    undo: dict[str, str]
    way: Way
    step: Step
    owner: str
    started_at: datetime

    attempt: Attempt
    is_drift: bool = False
    disk_needs_stop: bool = False

    guest: str
    node: str
    storage: str | None = None
    state: State
    boot: str

    interrupted: bool = False
    taken_over_at: datetime | None = None
    """By the present owner's clock."""
    down_since: datetime | None = None
    failure: str | None = None
    try_again: bool = False
    did_not_come_back: bool = False
    failed_boot: str | None = None
    """The boot that did not come back; empty if the guest was not running."""
    is_stuck: bool = False
    """Putting a restart back has failed at least once."""


class Outcome(StrEnum):
    DONE = "Done"
    PUT_BACK = "PutBack"
    FAILED = "Failed"


class HistoryEntry(Model):
    before: ShownSize = Field(alias="from")
    """The parts that were to change, as they were."""
    to: ShownSize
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


class Binding(Model):
    id: str
    """The guest's identity on its host."""
    name: str
    """The guest's own name."""
    boot: str | None = None
    """Changes each time the guest starts."""


class Failure(Model):
    attempt: Attempt
    """What asked for the resize."""
    message: str
    """What failed."""
    at_any_size: bool = False
    """It was a restart alone, so having the target does not mend it."""
