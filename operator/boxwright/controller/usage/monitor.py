"""The use of every Box: its readers, its saved histories, and the wishes that come of them."""

import asyncio
import logging
import random
from collections.abc import Iterator
from contextlib import contextmanager
from operator import attrgetter

from boxwright.api.box import Box
from boxwright.api.record import Origin
from boxwright.controller.leadership.shard import HostShard
from boxwright.controller.usage.host_reader import HostReader, Surroundings
from boxwright.controller.usage.recorder import Recorder
from boxwright.controller.usage.tracked import Tracked
from boxwright.kube.client import ApiError
from boxwright.kube.use_archive import Archive, Saved
from boxwright.resize import elastic
from boxwright.resize.faults import outliving_bugs
from boxwright.resize.plan import Plan, Situation, Wish
from boxwright.sizing.history import UseHistory
from boxwright.sizing.timeline import Timeline
from boxwright_backends.contract import State
from boxwright_backends.sizes import Part, round_up
from boxwright_backends.tolerance import tolerating

log = logging.getLogger(__name__)

SAVED_EVERY = 3600
HOUSEKEEPING_SECONDS = 20
# Of those that no autosize goes by. Hourly saves would be a third of what 10,000 Boxes cost at rest.
SAVES_A_ROUND = 10


@contextmanager
def _outliving_faults(during: str) -> Iterator[None]:
    """A bug must not end the readings, on which every rescue depends."""
    with outliving_bugs(during), tolerating(ApiError, during=during):
        yield


class UsageMonitor:
    def __init__(self, around: Surroundings, archive: Archive, shard: HostShard) -> None:
        self._around = around
        self._archive = archive
        self._shard = shard
        self._readers: dict[str, HostReader] = {}
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._unclaimed: dict[str, Saved] = {}
        """Saved histories, by uid, whose Boxes have had no pass yet."""
        self._loaded: set[str] = set()
        """The hosts whose saved histories were read. Saving any other's could overwrite a week."""
        self._to_delete: set[str] = set()

    def tracked(self, box: Box) -> Tracked | None:
        reader = self._readers.get(box.spec.host)
        tracked = reader.boxes.get(box.key) if reader else None
        return tracked if tracked and tracked.uid == box.metadata.uid else None

    def note_change(self, old: Box | None, new: Box | None) -> None:
        for box in filter(None, (old, new)):
            if tracked := self.tracked(box):
                tracked.note_box(new)

    def interval_of(self, box: Box) -> float:
        return reader.interval if (reader := self._readers.get(box.spec.host)) else 0

    def is_warming_up(self, box: Box) -> bool:
        """Whether autosize has yet to learn, since this operator began, what the guest uses."""
        tracked = self.tracked(box)
        return bool(tracked and tracked.bounds and not tracked.was_asked and self.interval_of(box))

    def follow(self, situation: Situation, use_seconds: float) -> None:
        box, host = situation.box, situation.box.spec.host
        if host not in self._readers:
            self._readers[host] = HostReader(host, self._around)
            self._tasks[host] = asyncio.create_task(self._run(self._readers[host]))
        if not (tracked := self.tracked(box)):
            if (earlier := self._readers[host].boxes.get(box.key)) and earlier.is_stored:
                self._to_delete.add(earlier.uid)
            tracked = self._readers[host].boxes[box.key] = Tracked(box, situation.now.timestamp())
            tracked.note_box(self._around.store.boxes.get(box.key))
            # So that a fleet's histories are not all saved at once.
            tracked.saved_at -= random.uniform(0, SAVED_EVERY / 2)
            self._restore(tracked)
            if not tracked.is_stored and box.status.carried_over and box.status.carried_over.was_restored:
                # Its history may have come since the host's were read.
                self._loaded.discard(host)
        tracked.follow(situation, use_seconds)
        self._readers[host].notice(tracked)

    def wishes(self, situation: Situation, *, of_autosize: bool) -> dict[Part, Wish]:
        """What autosize and the Box's boost would give each part."""
        box, guest = situation.box, situation.guest
        if not box.status.elastic:
            return {}
        tracked, wishes = self.tracked(box), {}
        if of_autosize and tracked and guest.state is State.RUNNING:
            wishes = tracked.wishes(situation, is_read=bool(self.interval_of(box)))
        boost = elastic.boost_of(box, situation.now)
        for part, within in elastic.ranges_of(box).items():
            has, by_use = guest.size[part], wishes[part].amount if part in wishes else 0
            if not (within.boosted or part in boost):
                continue
            least = round_up(max(within.home, boost.get(part, 0)), situation.abilities[part].step)
            if by_use > max(least, has):
                continue
            if boost.get(part, 0) > has:
                wishes[part] = Wish(amount=boost[part], origin=Origin.BOOST, reason="It is boosted.")
            else:
                reason = "Its boost was lowered." if part in boost else "Its boost has ended."
                # While a boost lasts, only its end or a lower boost takes anything away.
                amount = has if boost.get(part) == within.boosted else min(has, max(least, by_use))
                wishes[part] = Wish(amount=amount, origin=Origin.BOOST, reason=reason)
        return wishes

    def note_plan(self, situation: Situation, plan: Plan) -> None:
        if tracked := self.tracked(situation.box):
            tracked.note_plan(situation, plan)

    async def keep_house_for_ever(self) -> None:
        while True:
            await asyncio.sleep(HOUSEKEEPING_SECONDS)
            with _outliving_faults("keeping the histories of use"):
                self._drop_those_gone()
                for reader in [it for host, it in self._readers.items() if host not in self._loaded]:
                    await self._load(reader)
                for uid in list(self._to_delete):
                    await self._archive.delete(uid)
                    self._to_delete.discard(uid)
                await self._save(older_than=SAVED_EVERY, most_others=SAVES_A_ROUND)

    async def close(self, seconds: float) -> None:
        """Stop reading, and save as many histories as this time allows."""
        for task in self._tasks.values():
            task.cancel()
        self._tasks.clear()
        with tolerating(ApiError, TimeoutError, during="saving the histories of use"):
            await asyncio.wait_for(self._save(older_than=0), seconds)

    async def _run(self, reader: HostReader) -> None:
        with _outliving_faults(f"loading the histories of use of the host {reader.host}"):
            await self._load(reader)
        while True:
            with _outliving_faults(f"reading the use of the guests on {reader.host}"):
                await reader.run()
            await asyncio.sleep(HOUSEKEEPING_SECONDS)

    async def _load(self, reader: HostReader) -> None:
        saved = await self._archive.load(reader.host)
        if not self._shard.is_ready(reader.host):
            return  # Its Boxes may be missing from the cache, and would be taken for deleted.
        uids = {box.metadata.uid for box in self._around.store.boxes.by_index("host", reader.host)}
        awaited = uids - {tracked.uid for tracked in reader.boxes.values() if tracked.is_stored}
        self._unclaimed |= {uid: history for uid, history in saved.items() if uid in awaited}
        for tracked in reader.boxes.values():
            self._restore(tracked)
        self._to_delete |= saved.keys() - uids
        self._loaded.add(reader.host)

    def _restore(self, tracked: Tracked) -> None:
        if (saved := self._unclaimed.pop(tracked.uid, None)) is not None:
            tracked.is_stored = True
            with tolerating(ValueError, during=f"reading the history of use of {'/'.join(tracked.key)}"):
                history = UseHistory.from_bytes(saved.history)
                tracked.recorder, tracked.is_seeded = Recorder(history, tracked.timeline), True
                # Apart, so that a damaged timeline does not cost the history.
                if saved.timeline:
                    tracked.recorder = Recorder(history, Timeline.from_bytes(saved.timeline))

    def _drop_those_gone(self) -> None:
        for host, reader in self._readers.items():
            if not self._shard.serves(host):
                reader.boxes.clear()
            elif self._shard.is_ready(host):
                for gone in [each for each in reader.boxes.values() if each.is_gone]:
                    del reader.boxes[gone.key]
                    if gone.is_stored:
                        self._to_delete.add(gone.uid)
        for host in [host for host, reader in self._readers.items() if not reader.boxes]:
            del self._readers[host]
            self._loaded.discard(host)
            self._tasks.pop(host).cancel()

    async def _save(self, *, older_than: float, most_others: int | None = None) -> None:
        """Every history that autosize goes by, and then the others that have waited longest."""
        before = self._around.clock.now().timestamp() - older_than
        due = [
            tracked
            for reader in self._readers.values()
            for tracked in reader.boxes.values()
            if tracked.saved_at <= before and self._host_to_save_for(tracked)
        ]
        due.sort(key=attrgetter("saved_at"))
        others = [each for each in due if not each.bounds]
        for tracked in [each for each in due if each.bounds] + others[:most_others]:
            await self._save_one(tracked)

    def _host_to_save_for(self, tracked: Tracked) -> str | None:
        """None if its history has no news, or is not ours to save."""
        has_news = tracked.was_asked and (tracked.history.time or 0) > tracked.saved_at
        host = tracked.box and tracked.box.spec.host
        return host if has_news and host and host in self._loaded and self._shard.serves(host) else None

    async def _save_one(self, tracked: Tracked) -> None:
        # It may have changed while others were saved.
        if not (host := self._host_to_save_for(tracked)):
            return
        now = self._around.clock.now().timestamp()
        await self._archive.save(
            host, tracked.uid, Saved(tracked.history.to_bytes(), tracked.timeline.to_bytes())
        )
        tracked.saved_at, tracked.is_stored = now, True
