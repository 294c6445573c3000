"""The work queue. An object has one pass at a time, the most urgent go first, each lane has its workers."""

import asyncio
import heapq
import itertools
import logging
import math
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import IntEnum
from typing import Generic, TypeVar

from boxwright.controller.scheduling.pace import Pace

log = logging.getLogger(__name__)

J = TypeVar("J", bound=Hashable)

_FIRST_BACKOFF = 0.5
# Resyncs leave some of a lane's workers and of the event loop free, so that an edit in a large fleet is as
# quick as in an idle one (docs/project/speed.md).
_KEPT_FOR_EDITS = 2
# Beyond a lane's workers, all of which a backlog may hold while it waits for its turns.
_MORE_FOR_AUTOSIZE = 2
_RESYNCS_PER_BATCH, _BATCH_SECONDS = 10, 0.01
# Waking up costs more than a resync does, so distant timers fire together. A fleet at rest stays cheap.
_DISTANT_SECONDS = 30
REGROUP_SECONDS = 1.0
# Regrouping visits every waiting job, so a longer line than this is regrouped less often.
_REGROUPED_AT_ONCE = 100


class Urgency(IntEnum):
    RECOVERY = 0
    """A resize is in flight. It needs no worker, so nothing can keep a stopped guest waiting."""
    AUTOSIZE = 1
    """A guest may be about to run out of memory, so it waits for no backlog."""
    EDIT = 2
    RESYNC = 3
    """A periodic look, or a poll for something that no watch sees."""


@dataclass(frozen=True)
class Requeue:
    """When an object should get its next pass: after `within`, or after its backoff if that is sooner."""

    within: float = math.inf
    backoff_up_to: float | None = None
    urgency: Urgency | None = None
    """By default, a pass that backs off keeps its own, and any other is followed by a resync."""


class WorkQueue(Generic[J]):
    def __init__(
        self,
        work: Callable[[J], Awaitable[Requeue]],
        lane_of: Callable[[J], Hashable],
        workers: int,
        may_change_lanes: Callable[[J], bool] = lambda _: True,
    ) -> None:
        self._work = work
        self._lane_of = lane_of
        self._may_change_lanes = may_change_lanes
        self._workers = workers
        self.pace = Pace()
        self._is_open = False
        self._order = itertools.count()
        self._wanted: dict[J, Urgency] = {}
        self.depths: Counter[Urgency] = Counter()
        self._lanes: defaultdict[Hashable, list[tuple[Urgency, int, J]]] = defaultdict(list)
        self._busy: Counter[Hashable] = Counter()
        self._resyncing: Counter[Hashable] = Counter()
        self._resyncs_in_batch = 0
        self._awaiting_batch: dict[Hashable, None] = {}
        self._running: dict[J, asyncio.Task[None]] = {}
        self._running_in: dict[J, tuple[Hashable, Urgency]] = {}
        self._regrouping: dict[Hashable, asyncio.TimerHandle] = {}
        self._timers: dict[J, tuple[asyncio.TimerHandle, Urgency]] = {}
        self._released: dict[J, Hashable] = {}
        self._backoff: dict[J, float] = {}

    def open(self) -> None:
        self._is_open = True
        for lane in list(self._lanes):
            self._dispatch(lane)

    def add(self, job: J, urgency: Urgency = Urgency.EDIT) -> None:
        if job in self._wanted:
            if self._wanted[job] <= urgency:
                return
            self.depths[self._wanted[job]] -= 1
        self.depths[urgency] += 1
        self._wanted[job] = urgency
        if job not in self._running:
            self._enqueue(job)

    def add_edited(self, job: J, urgency: Urgency = Urgency.EDIT) -> None:
        """Add a job whose object was edited, so that its earlier failures no longer count."""
        self._backoff.pop(job, None)
        self.add(job, urgency)

    def add_within(self, job: J, seconds: float, urgency: Urgency = Urgency.RESYNC) -> None:
        loop = asyncio.get_running_loop()
        when = loop.time() + seconds
        if seconds > _DISTANT_SECONDS:
            when = math.floor(when)
        if job in self._timers:
            timer, its_urgency = self._timers[job]
            when, urgency = min(when, timer.when()), min(urgency, its_urgency)
            timer.cancel()
        self._timers[job] = loop.call_at(when, self._on_timer, job), urgency

    def add_unless_due(self, job: J, seconds: float) -> None:
        """Like `add_within`, but a timer that it already has is left as it is."""
        if job not in self._timers:
            self.add_within(job, seconds)

    @contextmanager
    def releasing_worker(self, job: J, *, after: float, most: float) -> Iterator[None]:
        """Make a running job give up its worker after this long, unless `most` of its lane have already."""

        def release() -> None:
            released = Counter(self._released.values())
            if job in self._running_in and released[self._running_in[job][0]] < most:
                self._released[job] = self._free_worker(job)
                self._dispatch(self._released[job])

        timer = asyncio.get_running_loop().call_later(after, release)
        try:
            yield
        finally:
            timer.cancel()
            self._released.pop(job, None)

    async def drain(self, matters: Callable[[J], bool], grace: float) -> None:
        """Begin nothing more, and give the running passes that matter time to end."""
        self._is_open = False
        with suppress(TimeoutError):
            async with asyncio.timeout(grace):
                while running := [task for job, task in self._running.items() if matters(job)]:
                    await asyncio.wait(running)

    async def close(self) -> None:
        self._is_open = False
        if running := list(self._running.values()):
            for task in running:
                task.cancel()
            await asyncio.wait(running)
        for timer in (*(timer for timer, _ in self._timers.values()), *self._regrouping.values()):
            timer.cancel()

    def _on_timer(self, job: J) -> None:
        self.add(job, self._timers.pop(job)[1])

    def _enqueue(self, job: J) -> None:
        lane = self._lane_of(job)
        heapq.heappush(self._lanes[lane], (self._wanted[job], next(self._order), job))
        self._dispatch(lane)

    def _dispatch(self, lane: Hashable) -> None:
        waiting = self._lanes[lane]
        while self._is_open and waiting:
            urgency, _, job = waiting[0]
            workers = self._workers + (_MORE_FOR_AUTOSIZE if urgency is Urgency.AUTOSIZE else 0)
            if urgency is not Urgency.RECOVERY and self._busy[lane] >= workers:
                break
            # A job that became more urgent left its first place in the line behind.
            is_due = self._wanted.get(job) == urgency and job not in self._running
            if is_due and urgency is Urgency.RESYNC and not self._admit_resync(lane):
                break
            heapq.heappop(waiting)
            if is_due:
                self.depths[self._wanted.pop(job)] -= 1
                if job in self._timers:
                    self._timers.pop(job)[0].cancel()
                if urgency is not Urgency.RECOVERY:
                    self._take_worker(job, lane, urgency)
                is_paced = urgency is Urgency.EDIT and self._has_backlog_of_edits(lane)
                self._running[job] = asyncio.create_task(self._run(job, urgency, is_paced=is_paced))
        if not waiting:
            del self._lanes[lane]
        elif self._is_open and lane not in self._regrouping and self._may_change_lanes(waiting[0][2]):
            seconds = REGROUP_SECONDS * max(1, len(waiting) / _REGROUPED_AT_ONCE)
            self._regrouping[lane] = asyncio.get_running_loop().call_later(seconds, self._regroup, lane)

    def _has_backlog_of_edits(self, lane: Hashable) -> bool:
        waiting = self._lanes[lane]
        return bool(waiting) and waiting[0][0] is Urgency.EDIT

    def _regroup(self, lane: Hashable) -> None:
        """Move a lane's jobs to their true lanes, which may have become known after they were queued."""
        del self._regrouping[lane]
        for job, (its_lane, urgency) in list(self._running_in.items()):
            if its_lane == lane:
                self._free_worker(job)
                self._take_worker(job, self._lane_of(job), urgency)
        lanes = {lane}
        for place in self._lanes.pop(lane, ()):
            lanes.add(its_lane := self._lane_of(place[2]))
            heapq.heappush(self._lanes[its_lane], place)
        for each in lanes:
            self._dispatch(each)

    def _take_worker(self, job: J, lane: Hashable, urgency: Urgency) -> None:
        self._running_in[job] = (lane, urgency)
        self._busy[lane] += 1
        self._resyncing[lane] += urgency is Urgency.RESYNC

    def _free_worker(self, job: J) -> Hashable:
        lane, urgency = self._running_in.pop(job)
        self._busy[lane] -= 1
        self._resyncing[lane] -= urgency is Urgency.RESYNC
        if not self._busy[lane]:
            del self._busy[lane], self._resyncing[lane]
        return lane

    def _admit_resync(self, lane: Hashable) -> bool:
        if self._resyncing[lane] >= self._workers - _KEPT_FOR_EDITS:
            return False
        if self._resyncs_in_batch >= _RESYNCS_PER_BATCH:
            self._awaiting_batch[lane] = None
            return False
        if not self._resyncs_in_batch:
            asyncio.get_running_loop().call_later(_BATCH_SECONDS, self._next_batch)
        self._resyncs_in_batch += 1
        return True

    def _next_batch(self) -> None:
        """Begin a new batch of resyncs. Lanes take turns: one that is served goes to the back."""
        self._resyncs_in_batch = 0
        while self._awaiting_batch and self._resyncs_in_batch < _RESYNCS_PER_BATCH:
            lane = next(iter(self._awaiting_batch))
            del self._awaiting_batch[lane]
            self._dispatch(lane)

    async def _run(self, job: J, urgency: Urgency, *, is_paced: bool) -> None:
        if is_paced:
            await self.pace.wait_for_turn()
        try:
            requeue = await self._work(job)
        except Exception:
            log.exception("The pass over %s failed.", job)
            requeue = Requeue(backoff_up_to=60)
        delay = requeue.within
        last_backoff = self._backoff.pop(job, _FIRST_BACKOFF / 2)
        if requeue.backoff_up_to:
            self._backoff[job] = min(last_backoff * 2, requeue.backoff_up_to)
            delay = min(delay, self._backoff[job])
        if requeue.urgency is not None:
            urgency = requeue.urgency
        elif not requeue.backoff_up_to:
            urgency = Urgency.RESYNC
        if delay < math.inf:
            self.add_within(job, max(0, delay), urgency)
        del self._running[job]
        lanes = [self._free_worker(job)] if job in self._running_in else []
        if job in self._wanted:
            self._enqueue(job)
        for lane in lanes:
            self._dispatch(lane)
