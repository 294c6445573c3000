"""Room on a node, counting the resizes in flight."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from boxwright.api.host import BoxHostSpec
from boxwright.api.record import Record
from boxwright.api.steps import Phase
from boxwright.resize.plan import Situation
from boxwright_backends.contract import Node, Supply, Way
from boxwright_backends.sizes import UNLIMITED, Amount, Part, Size

AMPLE_SHARE = 1 / 4
"""How much of what a kept reading shows as free may be admitted on its word. To pass a limit, something
outside Boxwright would have had to take all the rest since."""


@dataclass(frozen=True)
class Space:
    """The room in a node's memory, or in one storage."""

    part: Part
    supply: Supply
    most: Amount
    """What an empty node could give."""
    pending: Amount

    @property
    def free(self) -> Amount:
        return max(0, self.most - self.supply.used - self.pending)

    def needed(self, guest: str, before: Amount, to: Amount) -> Amount:
        return _uncounted(self.part, self.supply, guest, before, to)


def space_on(
    node: Node, part: Part, storage: str | None, host: BoxHostSpec, in_flight: Iterable[Record]
) -> Space | None:
    """The node's room for this part. None where the host keeps no count of it."""
    supply = {Part.MEMORY: node.memory, Part.DISK: node.disks.get(storage or "")}.get(part.kind)
    if supply is None:
        return None
    most = max(0, supply.total - host.reserve.of(part))
    if part is Part.MEMORY:
        most = most * host.memory_percent // 100
    claims = [
        (record.guest, _uncounted(claimant, supply, record.guest, before, takes))
        for record in in_flight
        if record.node == node.name or supply.is_shared
        for claimant, before, takes in _claims(record, part, storage)
    ]
    # Each claim on memory is for all that its guest has gained, so only a guest's largest counts.
    pending = sum(dict(sorted(claims)).values() if part is Part.MEMORY else (it for _, it in claims))
    return Space(part, supply, most, pending)


def space_for(part: Part, situation: Situation) -> Space | None:
    """The room on which this part of the guest draws."""
    storage = situation.guest.storage_of(part)
    return space_on(situation.node, part, storage, situation.host, situation.in_flight)


def restarts_on(node: str, in_flight: Iterable[Record]) -> int:
    return sum(
        record.node == node
        and record.way is Way.RESTART
        and record.phase is not Phase.AWAIT_POWER_OFF
        and not record.is_stuck
        for record in in_flight
    )


def freed_by(record: Record, left_at: Size) -> Size:
    """The room that a resize gives back by ending."""
    return {part: max(0, takes - left_at.get(part, 0)) for part, takes in record.takes.amounts().items()}


def _claims(record: Record, part: Part, storage: str | None) -> Iterator[tuple[Part, Amount, Amount]]:
    """Each part that draws on this space, what it had, and what it counts at."""
    if part is Part.MEMORY:
        # Changing or not: a guest that is down for a restart keeps its room.
        yield part, 0, record.takes.amounts().get(part, 0)
    else:
        disks = (change for change in record.changes if change.storage and change.storage == storage)
        yield from ((disk.resource, disk.old, disk.takes) for disk in disks)


def _uncounted(part: Part, supply: Supply, guest: str, before: Amount, to: Amount) -> Amount:
    # A stopped guest takes no memory, but its disk is there all the same.
    counted = before if part.disk_name else supply.counted.get(guest, before if part.is_disk else 0)
    return 0 if to == UNLIMITED else max(0, to - counted)
