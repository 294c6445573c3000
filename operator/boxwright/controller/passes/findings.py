"""What an assessment of a Box ends with: a plan, or why there is none."""

from dataclasses import dataclass
from datetime import datetime

from boxwright.api.box import Box
from boxwright.api.reasons import Reason
from boxwright.api.record import Record
from boxwright.controller.hosts.connections import HostConnection
from boxwright.controller.reporting import advice
from boxwright.resize import planner
from boxwright.resize.plan import Plan, Situation

_HELD_BACK = (
    "It begins shortly: an operator was interrupted, and its last calls may yet take some of the room."
)


@dataclass(frozen=True)
class Unplanned:
    box: Box
    reason: Reason
    message: str
    is_tentative: bool = False


@dataclass(frozen=True)
class Planned:
    box: Box
    """The Box, with what was observed put into its status."""
    plan: Plan
    situation: Situation
    connection: HostConnection
    record: Record | None = None
    """The record of a resize that was admitted. It is already in the ledger."""
    why_no_answer: str = ""
    """Why a guest whose file system is still to grow does not answer."""
    is_owed_another_look: bool = False
    automatic: Plan | None = None
    """What autosize or a boost would do, with the parts that `plan` leaves alone."""
    automatic_situation: Situation | None = None
    """The situation as it was examined for that, where it goes ahead."""
    held_back_until: datetime | None = None
    """For work that goes ahead, but not before the last operator's calls have landed."""

    @property
    def work(self) -> Plan:
        """The plan that is carried out next, if it goes ahead."""
        return self.automatic if self.automatic and self.automatic.goes_ahead else self.plan

    @property
    def look_again_at(self) -> datetime | None:
        times = (self.held_back_until, *(it.look_again_at for it in (self.plan, self.automatic) if it))
        return min(filter(None, times), default=None)

    @property
    def reason(self) -> Reason:
        return self.plan.reason

    @property
    def message(self) -> str:
        message = advice.message_of(self.plan, self.situation)
        return f"{message} {_HELD_BACK}" if self.held_back_until and self.plan.goes_ahead else message

    @property
    def follows_up(self) -> bool:
        """Whether all that there is to do is what an earlier resize left."""
        is_owed = planner.owes_file_system(self.situation) or bool(self.situation.lapsed)
        return is_owed and not (self.situation.is_suspended or self.work.goes_ahead)
