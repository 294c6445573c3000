"""Quotas: the most that a namespace's guests on one host may have together."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from boxwright.api.host import AccessRule, BoxHostSpec
from boxwright.api.reasons import Reason
from boxwright.api.record import Record
from boxwright.resize import access
from boxwright.resize.plan import Cause, Change, CountedGuest, QuotaUse, Situation, listed, wait_remedy
from boxwright.resize.room import AMPLE_SHARE
from boxwright_backends.contract import Guest, Way
from boxwright_backends.sizes import (
    UNLIMITED,
    Amount,
    Part,
    Size,
    format_at_least,
    format_for_people,
    format_free,
)

_GUESTS_NAMED = 3


def counted(guest: Guest) -> CountedGuest:
    """The guest as a quota counts it. A disk that has no size and can be given none counts as nothing."""
    size = {
        part: amount
        for part, amount in guest.size.items()
        if not (part.is_disk and amount == UNLIMITED and guest.abilities[part].shrink is Way.NEVER)
    }
    return CountedGuest(guest.identity, guest.name, guest.spellings, size)


def with_resizes(guests: Iterable[CountedGuest], records: Iterable[Record]) -> list[CountedGuest]:
    """The guests, with each part that these resizes change at the larger of its sizes."""
    by_identity = {guest.identity: guest for guest in guests}
    for record in records:
        if guest := by_identity.get(record.guest):
            larger = {
                it.resource: max(it.old, it.new, guest.size.get(it.resource, 0)) for it in record.changes
            }
            by_identity[record.guest] = replace(guest, size={**guest.size, **larger})
    return list(by_identity.values())


def freed_by(record: Record, left_at: Size) -> set[Part]:
    """The kinds of part of which a resize gives quota back by ending."""
    return {it.resource.kind for it in record.changes if left_at.get(it.resource, 0) < max(it.old, it.new)}


def globs_to_count(changes: Sequence[Change], situation: Situation) -> frozenset[str]:
    """The globs of the guests that must be counted to judge these changes. Empty if no quota limits them."""
    # An examination may have found the guest smaller than it was when they were planned.
    as_found = [replace(change, before=situation.guest.size.get(change.part)) for change in changes]
    rules = (rule for kind in _growth(as_found) for _, rule, _ in _quotas_on(kind, situation))
    return frozenset(glob for rule in rules for glob in rule.guests)


def all_globs(host: BoxHostSpec) -> frozenset[str]:
    """Those of every guest that a quota counts."""
    return frozenset(glob for rule in host.access if rule.quota for glob in rule.guests)


def is_ample(changes: Sequence[Change], situation: Situation, since: Iterable[Record]) -> bool:
    """Whether these, and the resizes since the guests were counted, take so little that the count will do.

    Every guest's resizes are taken to draw on the quota, as the count does not know those made since.
    """
    taken: defaultdict[Part, Amount] = defaultdict(int)
    for step in (step for record in since for step in record.changes if step.new > step.old):
        taken[step.resource.kind] += step.new - step.old
    return all(taken[use.part] + use.needed <= AMPLE_SHARE * use.free for use in uses_for(changes, situation))


def uses_for(changes: Sequence[Change], situation: Situation) -> list[QuotaUse]:
    """Each quota that these changes draw on. There are none until the guests have been counted."""
    if situation.counted_guests is None:
        return []
    own = counted(situation.guest)
    guests = [own, *(guest for guest in situation.counted_guests if guest.identity != own.identity)]
    return [
        QuotaUse(index, kind, limit, needed, shares=_shares(kind, rule, guests))
        for kind, needed in _growth(changes).items()
        for index, rule, limit in _quotas_on(kind, situation)
    ]


def strictest_for(changes: Sequence[Change], situation: Situation) -> list[QuotaUse]:
    """For each kind of part that grows, the quota that leaves it least."""
    most_free_first = sorted(uses_for(changes, situation), key=lambda use: -use.free)
    return sorted({use.part: use for use in most_free_first}.values(), key=lambda use: use.part)


def causes_against(changes: Sequence[Change], situation: Situation) -> Iterator[Cause]:
    for change in changes:
        if change.to == UNLIMITED and (quotas := _quotas_on(change.part.kind, situation)):
            index, _, limit = min(quotas, key=lambda quota: quota[2])
            whose = _whose(change.part.kind, limit, situation)
            setting = _setting(index, change.part.kind, situation)
            message = f"{change.part.heading} cannot be unlimited under {whose} ({setting}). Ask for a size."
            yield Cause(Reason.OVER_QUOTA, message)
    for use in strictest_for(changes, situation):
        if use.needed > use.free:
            asked = [
                f"{it.part.label} cannot be {format_for_people(it.part, it.asked)}"
                for it in changes
                if _growth([it]).get(use.part)
            ]
            what, takes = listed(asked), format_at_least(use.part, use.needed)
            message = f"{what[0].upper()}{what[1:]}: that takes {takes} more, and {describe(use, situation)}"
            yield Cause(Reason.OVER_QUOTA, message, remedies=wait_remedy("when the quota has room"))


def describe(use: QuotaUse, situation: Situation) -> str:
    """What a quota has free, what fills it and its setting. It begins in the middle of a sentence."""
    free = format_free(use.part, use.free) if use.free else "none"
    has = f"{_whose(use.part, use.limit, situation)} has {free} free."
    setting = _setting(use.rule, use.part, situation)
    if uncapped := [name for name, amount in use.shares if amount == UNLIMITED]:
        fills = f"A guest with no cap on its {use.part} fills it: {_some_of(uncapped)}."
        return f"{has} {fills} Give each a cap, or ask an administrator to change {setting}."
    largest = [f"{name} ({format_for_people(use.part, amount)})" for name, amount in use.shares]
    fills = f"It counts {_some_of(largest)}. " if largest else ""
    return f"{has} {fills}An administrator can raise {setting}."


def _growth(changes: Sequence[Change]) -> dict[Part, Amount]:
    """What these changes add to cores, to memory and to all disks. A shrink frees nothing until it ends."""
    growth: defaultdict[Part, Amount] = defaultdict(int)
    for change in changes:
        if change.before is not None and change.before < change.to < UNLIMITED:
            growth[change.part.kind] += change.to - change.before
    return growth


def _quotas_on(kind: Part, situation: Situation) -> list[tuple[int, AccessRule, Amount]]:
    """Each rule that limits this part of the guest, with its index and the limit.

    Not only the rule that admits the Box: no other class or spelling gets a guest out of its quota.
    """
    guest = situation.guest
    return [
        (index, rule, limit)
        for index, rule in enumerate(situation.host.access)
        if rule.quota
        and (limit := rule.quota.amounts().get(kind, UNLIMITED)) != UNLIMITED
        and access.matches(situation.box.metadata.namespace, rule.namespaces)
        and access.covers(rule, guest.name, guest.spellings)
    ]


def _shares(kind: Part, rule: AccessRule, guests: Iterable[CountedGuest]) -> list[tuple[str, Amount]]:
    shares = [
        (guest.name, sum(amount for part, amount in guest.size.items() if part.kind is kind))
        for guest in guests
        if access.covers(rule, guest.name, guest.spellings)
    ]
    return sorted((share for share in shares if share[1]), key=lambda share: (-share[1], share[0]))


def _whose(kind: Part, limit: Amount, situation: Situation) -> str:
    amount = f"{format_for_people(kind, limit)} {'cores' if kind is Part.CORES else f'of {kind}'}"
    return f"the quota of {amount} for the namespace {situation.box.metadata.namespace}"


def _setting(index: int, kind: Part, situation: Situation) -> str:
    return f"spec.access[{index}].quota.{kind} of BoxHost {situation.box.spec.host}"


def _some_of(items: Sequence[str]) -> str:
    more = len(items) - _GUESTS_NAMED
    return listed([*items[:_GUESTS_NAMED], f"{more} more"] if more > 0 else items)
