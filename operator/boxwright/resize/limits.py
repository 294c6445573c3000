"""Whether one part's new size is possible at all: one function for each rule."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from boxwright.api.box_class import BoxClassSpec
from boxwright.api.cause import Fix, Remedy
from boxwright.api.reasons import Reason
from boxwright.resize.plan import Cause, Change, Situation, wait_remedy
from boxwright.resize.room import AMPLE_SHARE, Space, space_for
from boxwright_backends.contract import Way
from boxwright_backends.sizes import (
    GI,
    MI,
    UNLIMITED,
    Amount,
    Part,
    format_at_least,
    format_at_most,
    format_for_people,
    format_free,
    round_down,
)


def causes_against(
    change: Change, space: Space | None, situation: Situation, among: Sequence[Change] = ()
) -> Iterator[Cause]:
    """`among` is all of the plan's changes: another class is named only if it allows every one."""
    if change.only_fills:
        if change.way is Way.NEVER:
            why = situation.abilities[change.part].why_never
            yield Cause(Reason.NOT_RESIZABLE, f"The file system cannot fill {change.part.label}. {why}")
        return
    yield from _within_class(change, among or [change], situation)
    yield from _within_guest(change, situation)
    if change.to == UNLIMITED:
        return
    if change.part is Part.CORES:
        yield from _within_host_cores(change, situation)
    elif space:
        yield from _within_room(change, space, situation)


def _cannot(change: Change, reason: Reason, why: str) -> Cause:
    part = change.part
    return Cause(
        reason, f"{part.heading} cannot be {format_for_people(part, change.asked)}{why}", parts=[part]
    )


def _within_class(change: Change, among: Sequence[Change], situation: Situation) -> Iterator[Cause]:
    if not (why := situation.box_class.why_not(change.part, change.asked)):
        return
    why = f": the class {situation.box.spec.class_name} {why}"
    allowing = (name for name, other in situation.other_classes.items() if not _refused_by(other, among))
    if _refused_by(situation.box_class, among)[0] == change and (name := next(allowing, None)):
        cause = _cannot(change, Reason.INVALID_SIZE, f"{why}, or use the class {name}, which allows it.")
        yield replace(cause, remedies=[Remedy(action=Fix.USE_CLASS, value=name)])
    else:
        yield _cannot(change, Reason.INVALID_SIZE, f"{why}.")


def _refused_by(box_class: BoxClassSpec, changes: Sequence[Change]) -> list[Change]:
    return [it for it in changes if not it.only_fills and box_class.why_not(it.part, it.asked)]


def _within_guest(change: Change, situation: Situation) -> Iterator[Cause]:
    part, can = change.part, situation.abilities[change.part]
    if change.way is Way.NEVER:
        if part.is_disk and change.before is not None and not change.grows:
            has, least = format_for_people(part, change.before), format_at_least(part, change.before)
            why = f": it is {has}, and a disk only grows. Ask for {least} or more."
            yield _cannot(change, Reason.DISK_SHRINK, why)
        else:
            yield _cannot(change, Reason.NOT_RESIZABLE, f". {can.why_never}".rstrip())
    elif can.least and change.to < can.least.amount:
        reason = Reason.DISK_SHRINK if part.is_disk else Reason.NOT_RESIZABLE
        least = format_at_least(part, can.least.amount)
        yield _cannot(change, reason, f": the least for this guest is {least}. {can.least.why}")
    elif can.most and change.to > can.most.amount:
        most = format_at_most(part, can.most.amount)
        yield _cannot(change, Reason.NOT_RESIZABLE, f": the most for this guest is {most}. {can.most.why}")
    elif change.to == UNLIMITED and can.why_not_unlimited:
        yield _cannot(change, Reason.NOT_RESIZABLE, f". {can.why_not_unlimited}")


def _within_host_cores(change: Change, situation: Situation) -> Iterator[Cause]:
    if change.to > situation.node.cores:
        most = format_at_most(Part.CORES, situation.node.cores)
        why = f": the host {situation.box.spec.host} has {most}. Ask for at most {most}."
        yield _cannot(change, Reason.INVALID_SIZE, why)


def _within_room(change: Change, space: Space, situation: Situation) -> Iterator[Cause]:
    part, host = change.part, situation.box.spec.host
    # A first cap is a shrink and needs no room, but one above the whole machine is a typo.
    is_absurd_first_cap = change.before == UNLIMITED and change.to > max(space.most, space.supply.total)
    if is_absurd_first_cap or (change.grows and change.to > space.most):
        most = format_at_most(part, round_down(space.most, GI if situation.box_class.whole_numbers else MI))
        why = f": the host {host} can give at most {most}, after its reserve. Ask for less."
        yield _cannot(change, Reason.INVALID_SIZE, why)
    elif (needed := room_needed(change, space, situation)) > space.free:
        where = f"the host {host}"
        if situation.guest.disks and (storage := situation.guest.storage_of(part)):
            where = f"the storage {storage} of {where}"
        why = (
            f" yet: that takes {format_for_people(part, needed)} of room, and {where} has "
            f"{format_free(part, coarse(part, space.free))} free."
        )
        yield replace(
            _cannot(change, Reason.NO_ROOM, why), remedies=wait_remedy("when other guests shrink or stop")
        )


def spaces_for(changes: Sequence[Change], situation: Situation) -> Iterator[tuple[Change, Space | None]]:
    """Each change with its room, less what the changes before it take of the same storage."""
    taken: dict[str | None, Amount] = {}
    for change in changes:
        space, storage = space_for(change.part, situation), situation.guest.storage_of(change.part)
        if space and change.part.is_disk:
            space = replace(space, pending=space.pending + taken.get(storage, 0))
            taken[storage] = taken.get(storage, 0) + room_needed(change, space, situation)
        yield change, space


def room_for(
    changes: Sequence[Change], situation: Situation
) -> tuple[dict[Part, Amount], dict[Part, Amount]]:
    """The room that each growth takes, and how much of that is not free."""
    needed, short_of = {}, {}
    for change, space in spaces_for(changes, situation):
        if space and change.grows:
            needed[change.part] = room_needed(change, space, situation)
            if needed[change.part] > space.free:
                short_of[change.part] = needed[change.part] - space.free
    return needed, short_of


def is_ample(changes: Sequence[Change], situation: Situation) -> bool:
    """Whether these and the resizes in flight take so little of the room that an older figure will do."""
    return all(
        space.pending + room_needed(change, space, situation)
        <= AMPLE_SHARE * (space.most - space.supply.used)
        for change, space in spaces_for(changes, situation)
        if space and change.grows
    )


def room_needed(change: Change, space: Space, situation: Situation) -> Amount:
    return space.needed(situation.guest.identity, change.before or 0, change.to) if change.grows else 0


def coarse(part: Part, free: Amount) -> Amount:
    """Free space as status shows it, so that small movements cause no write."""
    return round_down(free, GI if part.is_disk else 64 * MI)


def most_allowed(part: Part, situation: Situation) -> Amount:
    """The most that the class, the guest and the host's cores allow, whatever the room."""
    can = situation.abilities[part]
    of_host = situation.node.cores if part is Part.CORES else UNLIMITED
    return min(situation.box_class.most(part), of_host, can.most.amount if can.most else UNLIMITED)
