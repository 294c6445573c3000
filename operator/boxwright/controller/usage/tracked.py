"""One Box's history of use, and what the sizing policy makes of it."""

import math
from collections.abc import Mapping
from functools import lru_cache
from types import MappingProxyType

from boxwright.api.box import Box
from boxwright.api.box_class import whole_unit
from boxwright.api.record import Origin, Outcome
from boxwright.controller.usage.recorder import Recorder
from boxwright.resize import elastic, limits
from boxwright.resize.plan import Plan, Situation, Wish
from boxwright.sizing.history import UseHistory
from boxwright.sizing.policy import LOCAL_REACTION_SECONDS, Advice, Bounds, advise, seconds_to_next_reading
from boxwright.sizing.timeline import Timeline
from boxwright_backends.contract import State, Way
from boxwright_backends.sizes import MI, UNLIMITED, Amount, Part, Size

_FINE_STEPS = {Part.CORES: 50, Part.MEMORY: 4 * MI, Part.DISK: 16 * MI}
_PLANNING_SECONDS, _HOTPLUG_SECONDS, _LONGEST_REACTION = 0.25, 2, 30
# A rate takes two readings, and a guest that has just started may not answer yet.
_UNKNOWN_AFTER = {Part.CORES: 12, Part.MEMORY: 3, Part.DISK: 12}
# How long a wish that a pass could not grant leaves the Box alone: at first, and at last.
_QUIET_FOR_MEMORY, _QUIET_OTHERWISE = (2, 15), (10, 300)

_shared_bounds = lru_cache(maxsize=1024)(Bounds)
_NO_BOUNDS: Mapping[Part, Bounds] = MappingProxyType({})


class Tracked:
    __slots__ = (
        *("_growable", "_judged", "_quiet_until", "_size", "_unmet_since", "bounds", "box", "due"),
        *("identity", "is_gone", "is_seeded", "is_stored", "key", "kills_to_tell", "limits", "reaction"),
        *("recorder", "saved_at", "since", "told_kills_at", "uid", "was_asked", "was_found"),
    )

    def __init__(self, box: Box, now: float) -> None:
        self.key, self.uid, self.identity = box.key, box.metadata.uid, ""
        self.recorder = Recorder(UseHistory(), Timeline())
        self.limits: Mapping[Part, Bounds] = {}
        """What the class and the guest allow, for suggestions."""
        self.bounds = _NO_BOUNDS
        """What autosize allows. With any, the guest is read closely."""
        self.reaction = LOCAL_REACTION_SECONDS
        self.since = self.saved_at = now
        self.due = self.told_kills_at = 0.0
        self.kills_to_tell = 0
        self.is_seeded = self.is_stored = self.was_asked = self.was_found = False
        self.box: Box | None = box
        """As the cache has it. None while that lacks it."""
        self.is_gone = False
        """Whether `box` is None. Asking this brings no Box into the CPU's cache."""
        self._size: Size | None = None
        self._growable: Size = {}
        """The size of each part that autosize can still grow. A pass knows it before status shows it."""
        self._unmet_since: Mapping[tuple[Part, bool], float] = {}
        self._judged: object = None
        self._quiet_until: Mapping[tuple[Part, bool], float] = {}

    def note_box(self, cached: Box | None) -> None:
        """Looking it up at each reading would be much of what a fleet at rest costs."""
        self.box = cached if cached and cached.metadata.uid == self.uid else None
        self._size, self.is_gone = None, self.box is None

    @property
    def history(self) -> UseHistory:
        return self.recorder.history

    @property
    def timeline(self) -> Timeline:
        return self.recorder.timeline

    @property
    def size(self) -> Size:
        if self._size is None:
            self._size = self.box.status.has if self.box else {}
        return self._size

    def follow(self, situation: Situation, use_seconds: float) -> None:
        """Take what a pass has learned of the guest and its bounds."""
        guest, now = situation.guest, situation.now.timestamp()
        if guest.identity != self.identity or guest.state is not State.RUNNING:
            self.identity, self.since, self.due = guest.identity, now, 0
        self.limits = {part: _limits(part, situation) for part in guest.size}
        bounds = _autosize_bounds(situation)
        growable = {
            part: has for part, has in guest.size.items() if part in bounds and has < bounds[part].most
        }
        # The next reading was put off by as long as the old margin allowed.
        if (bounds, growable) != (self.bounds, self._growable):
            self.bounds, self._growable, self.due = bounds, growable, 0
        self.reaction = _reaction(situation) + use_seconds

    def wishes(self, situation: Situation, *, is_read: bool) -> dict[Part, Wish]:
        """What autosize would give each part. One whose boost has ended starts from its earlier size."""
        now, ranges, wishes = situation.now.timestamp(), elastic.ranges_of(situation.box), {}
        for part, bounds in self.bounds.items():
            has = ranges[part].home if ranges[part].boosted else situation.guest.size[part]
            advice = advise(self.history, part, has, bounds, now, self.reaction)
            wishes[part] = Wish(
                amount=advice.amount,
                origin=Origin.AUTOSIZE,
                reason=advice.reason,
                most=bounds.most,
                wanted=advice.wanted,
                is_use_unknown=not is_read or self._is_unknown(part, advice, now),
            )
        return wishes

    def note_plan(self, situation: Situation, plan: Plan) -> None:
        """Remember what this pass was told, and leave the Box alone for a while if it could do nothing."""
        if not self.bounds:
            return
        now, size = situation.now.timestamp(), situation.guest.size
        advice = self._advice(size, now)
        self._judged = self._verdict(advice, size, now)
        # A guest that dies at each start is tried again the moment that it runs.
        is_settled = situation.guest.state is State.RUNNING and not plan.goes_ahead
        unmet = [(part, it.amount > size[part]) for part, it in advice.items() if it.amount != size[part]]
        self._unmet_since = {wish: self._unmet_since.get(wish, now) for wish in unmet if is_settled}
        self._quiet_until = {
            wish: now + _quiet_seconds(*wish, now - since) for wish, since in self._unmet_since.items()
        }

    def needs_pass(self, size: Size, now: float) -> bool:
        """Whether autosize now wishes for another size, or is constrained in another way."""
        advice = self._advice(size, now)
        for part, each in advice.items():
            if each.amount != size[part] and now >= self._quiet_until.get(
                (part, each.amount > size[part]), 0
            ):
                # Until a pass has said more, once a second is enough.
                self._quiet_until = {**self._quiet_until, (part, each.amount > size[part]): now + 1}
                return True
        before, self._judged = self._judged, self._verdict(advice, size, now)
        return before != self._judged

    def seconds_to_next_reading(self) -> float:
        return seconds_to_next_reading(self.history, self._growable, self.reaction)

    def suggestions(self, size: Size, now: float) -> dict[Part, Advice]:
        """Advice for each part whose use is known. A disk has some only if it should grow."""
        advice = {
            part: advise(self.history, part, size[part], allowed, now, self.reaction, at_once=True)
            for part, allowed in self.limits.items()
            if part in size
        }
        return {
            part: each
            for part, each in advice.items()
            if each.amount != UNLIMITED
            and (each.amount > size[part] if part.is_disk else not each.is_use_unknown)
        }

    def _advice(self, size: Size, now: float) -> dict[Part, Advice]:
        return {
            part: advise(self.history, part, size[part], bounds, now, self.reaction)
            for part, bounds in self.bounds.items()
            if part in size
        }

    def _verdict(self, advice: Mapping[Part, Advice], size: Size, now: float) -> object:
        each_part = [(it.wanted > size[part], self._is_unknown(part, it, now)) for part, it in advice.items()]
        return self.was_asked, each_part

    def _is_unknown(self, part: Part, advice: Advice, now: float) -> bool:
        return advice.is_use_unknown and self.was_asked and now > self.since + _UNKNOWN_AFTER[part.kind]


def _quiet_seconds(part: Part, grows: bool, unmet_for: float) -> float:
    first, last = _QUIET_FOR_MEMORY if part is Part.MEMORY and grows else _QUIET_OTHERWISE
    return min(max(first, unmet_for), last)


def _step(part: Part, situation: Situation, *ends: Amount) -> int:
    """The step between sizes. Where the class allows, it is fine enough to reach these ends."""
    least = 1 if part is Part.CORES else MI
    fine = math.gcd(
        _FINE_STEPS[part.kind], *(int(end) for end in ends if end != UNLIMITED and not end % least)
    )
    return math.lcm(
        whole_unit(part) if situation.box_class.whole_numbers else fine, situation.abilities[part].step
    )


def _limits(part: Part, situation: Situation) -> Bounds:
    can, box_class = situation.abilities[part], situation.box_class
    has = situation.guest.size[part]
    if can.grow is Way.NEVER:
        return _shared_bounds(has, has, 1)
    least: Amount = has if part.is_disk else max(box_class.least(part), can.least.amount if can.least else 0)
    most = limits.most_allowed(part, situation)
    step = _step(part, situation)
    return _shared_bounds(max(least, step if not part.is_disk else 0), max(least, most), step)


def _autosize_bounds(situation: Situation) -> dict[Part, Bounds]:
    if not (autosize := situation.box.spec.autosize):
        return {}
    ceilings = autosize.max.amounts()
    return {
        part: Bounds(
            within.floor,
            within.most,
            _step(part, situation, within.floor, within.most),
            autosize.shrink_seconds,
        )
        for part, within in elastic.ranges_of(situation.box).items()
        if part in ceilings
    }


def _reaction(situation: Situation) -> float:
    """How long a live resize of this guest takes, from the reading that calls for it."""
    latest = [
        entry.seconds
        for entry in situation.box.status.history or ()
        if entry.way is Way.LIVE and entry.outcome is Outcome.DONE and entry.to.memory and not entry.to.disk
    ][-3:]
    if latest:
        return _PLANNING_SECONDS + min(*latest, _LONGEST_REACTION)
    return _HOTPLUG_SECONDS if situation.abilities[Part.MEMORY].plugging else _PLANNING_SECONDS
