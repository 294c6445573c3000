"""Reading the use of one host's Boxes: all of them at its interval, and autosized ones as they need."""

import asyncio
import logging
import math
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from boxwright.api.box import Box
from boxwright.controller.hosts.connections import HostConnection, HostConnections, Obstacle
from boxwright.controller.reporting.events import Events
from boxwright.controller.scheduling.queue import Urgency
from boxwright.controller.scheduling.scheduler import Scheduler
from boxwright.controller.store import Key, Store
from boxwright.controller.usage.recorder import Recorder
from boxwright.controller.usage.tracked import Tracked
from boxwright.resize.clock import Clock
from boxwright.sizing.history import UseHistory
from boxwright_backends.contract import BackendError
from boxwright_backends.sizes import Part, format_for_people
from boxwright_backends.use import Use

log = logging.getLogger(__name__)

OOM_KILL = "OomKill"
# Readings fall on a grid, so that many Boxes share each call.
_CLOSE_GRID, _NEWCOMER_GRID = 0.1, 1.0
_SECOND_READING = 5.0
"""A rate takes two readings, which a new Box should not wait a whole interval for."""
_AFTER_FAULT = 2.0
_IDLE = 60.0
_BEING_READ = -1.0
_KILLS_TOLD_EVERY = 60
_SEEDED_AT_ONCE = 4


@dataclass(frozen=True)
class Surroundings:
    store: Store
    hosts: HostConnections
    scheduler: Scheduler
    events: Events
    clock: Clock


class HostReader:
    def __init__(self, host: str, around: Surroundings) -> None:
        self.host = host
        self.boxes: dict[Key, Tracked] = {}
        self._around = around
        self._phase = zlib.crc32(host.encode()) / 2**32
        """Where in its interval this host is read, so that a fleet's hosts are not all read at once."""
        self._alarms = {False: asyncio.Event(), True: asyncio.Event()}
        self._unseeded = asyncio.Event()

    @property
    def interval(self) -> float:
        host = self._around.store.host(self.host)
        return host.spec.usage.interval_seconds if host else 0

    def notice(self, tracked: Tracked) -> None:
        """Have a Box that is new, or has new bounds, read soon."""
        if not tracked.due:
            self._alarms[bool(tracked.bounds)].set()
        if not tracked.is_seeded:
            self._unseeded.set()

    async def run(self) -> None:
        # Apart, so that a slow reading of a thousand guests delays no rescue.
        async with asyncio.TaskGroup() as group:
            group.create_task(self._read_for_ever(closely=False))
            group.create_task(self._read_for_ever(closely=True))
            group.create_task(self._seed())

    async def _read_for_ever(self, *, closely: bool) -> None:
        alarm, loop = self._alarms[closely], asyncio.get_running_loop()
        while True:
            alarm.clear()
            group = (
                [each for each in self.boxes.values() if bool(each.bounds) is closely]
                if self.interval
                else []
            )
            now = loop.time()
            if due := [each for each in group if each.due <= now + _CLOSE_GRID / 10]:
                await self._read(due, closely=closely)
            timer = loop.call_at(min((each.due for each in group), default=now + _IDLE), alarm.set)
            try:
                await alarm.wait()
            finally:
                timer.cancel()
            if not closely:
                await asyncio.sleep(min(_NEWCOMER_GRID, self.interval) / 2)

    async def _read(self, due: Sequence[Tracked], *, closely: bool) -> None:
        loop, interval = asyncio.get_running_loop(), self.interval
        began = loop.time()
        for tracked in due:
            tracked.due = _BEING_READ
        try:
            connection = self._connection()
            async with connection.in_use():
                found = await connection.backend.read_use([each.identity for each in due], closely=closely)
        except (Obstacle, BackendError) as error:
            log.debug("Reading the use of the guests on %s failed. %s", self.host, error)
            found, soonest = None, max(_AFTER_FAULT, 0 if closely else interval)
        else:
            soonest = min(connection.backend.use_seconds, interval)
        now = self._around.clock.now().timestamp()
        grid, phase = (_CLOSE_GRID, 0.0) if closely or not interval else (interval, self._phase)

        def after(wait: float) -> float:
            return (math.floor((began + max(wait, soonest, grid)) / grid - phase + 0.2) + phase) * grid

        usual = after(interval)
        for tracked in due:
            if not tracked.is_gone:
                self._take(tracked, found.get(tracked.identity) if found else None, now)
            if tracked.due != _BEING_READ:
                continue  # A pass has asked for a new reading meanwhile.
            if closely:
                tracked.due = after(
                    min(interval, tracked.seconds_to_next_reading() if tracked.was_found else 1)
                )
            elif now < tracked.since + interval and tracked.was_found and not tracked.history.seconds:
                tracked.due = began + min(interval, _SECOND_READING + _CLOSE_GRID)
            else:
                tracked.due = usual

    def _take(self, tracked: Tracked, use: Use | None, now: float) -> None:
        was_found = tracked.was_found
        if use:
            kills = tracked.recorder.add(now, use, tracked.size)
            # Kills since the history was saved were told of by the last operator.
            tracked.kills_to_tell += kills if tracked.was_asked else 0
        tracked.was_asked, tracked.was_found = True, bool(use and use.is_running)
        if not ((tracked.kills_to_tell or tracked.bounds) and (box := tracked.box)):
            return
        if tracked.kills_to_tell and now >= tracked.told_kills_at + _KILLS_TOLD_EVERY:
            self._tell_of_kills(tracked, box, now)
        if not tracked.bounds or box.status.resize:
            return
        # One that has just stopped may have been made again, under another identity.
        may_act = tracked.was_found or not (use or (box.status.guest and not box.status.guest.boot))
        if was_found != tracked.was_found or (may_act and tracked.needs_pass(tracked.size, now)):
            self._around.scheduler.wake_box(box.key, Urgency.AUTOSIZE)

    def _tell_of_kills(self, tracked: Tracked, box: Box, now: float) -> None:
        count, tracked.kills_to_tell, tracked.told_kills_at = tracked.kills_to_tell, 0, now
        who = "A process was" if count == 1 else f"{count} processes were"
        has = format_for_people(Part.MEMORY, tracked.size.get(Part.MEMORY, math.inf))
        advice = "" if Part.MEMORY in tracked.bounds else " `boxctl top` suggests a size."
        self._around.events.emit(
            box, OOM_KILL, f"{who} killed for want of memory. The guest has {has}.{advice}"
        )

    async def _seed(self) -> None:
        """Start each new history from the host's own."""
        while await self._unseeded.wait():
            self._unseeded.clear()
            new = [each for each in self.boxes.values() if not each.is_seeded] if self.interval else []
            for start in range(0, len(new), _SEEDED_AT_ONCE):
                await asyncio.gather(*map(self._seed_one, new[start : start + _SEEDED_AT_ONCE]))
            if any(not each.is_seeded for each in new):
                await asyncio.sleep(_IDLE)
                self._unseeded.set()

    async def _seed_one(self, tracked: Tracked) -> None:
        past: Sequence[tuple[datetime, Use]] = ()
        with suppress(Obstacle):
            connection = self._connection()
            try:
                async with connection.in_use():
                    past = await connection.backend.read_past_use(tracked.identity)
                tracked.is_seeded = True
            except BackendError as error:
                log.debug("Reading the past use of %s failed. %s", "/".join(tracked.key), error)
                tracked.is_seeded = not error.is_passing
        # Readings go in oldest first, so the few that were taken meanwhile are given up.
        if past and tracked.box and not tracked.history.oom_kills:
            history = UseHistory()
            for time, use in past:
                history.add(time.timestamp(), use, tracked.size)
            tracked.recorder, tracked.due = Recorder(history, tracked.timeline), 0
            self.notice(tracked)

    def _connection(self) -> HostConnection:
        return self._around.hosts.to(self._around.hosts.named(self.host))
