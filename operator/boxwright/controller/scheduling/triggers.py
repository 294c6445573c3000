"""Which change to an object queues which pass."""

from collections.abc import Callable
from functools import partial

from boxwright.api.box import Box, UnreadableBox
from boxwright.api.box_class import BoxClass
from boxwright.api.hold import Hold
from boxwright.api.host import BoxHost
from boxwright.api.names import BOXES, Kind
from boxwright.api.reasons import Reason
from boxwright.api.resource import Resource
from boxwright.controller.leadership.shard import HostShard
from boxwright.controller.scheduling.queue import Urgency
from boxwright.controller.scheduling.scheduler import Job, Scheduler
from boxwright.controller.store import Store
from boxwright.resize.ledger import Ledger


class Triggers:
    def __init__(self, store: Store, scheduler: Scheduler, ledger: Ledger, shard: HostShard) -> None:
        self._store = store
        self._scheduler = scheduler
        self._queue = scheduler.queue
        self._ledger = ledger
        self._shard = shard

    def subscribe(self, on_box_change: Callable[[Box | None, Box | None], None]) -> None:
        def box_changed(old: Box | None, new: Box | None) -> None:
            on_box_change(old, new)
            self._box_changed(old, new)

        self._store.boxes.on_change = box_changed
        self._store.hosts.on_change = self._host_changed
        self._store.classes.on_change = self._class_changed
        self._store.holds.on_change = self._hold_changed
        for table in self._store.questions:
            table.on_change = partial(self._question_changed, table.kind)

    def _box_changed(self, old: Box | None, new: Box | None) -> None:
        box = new or old
        assert box
        job = Job(BOXES, box.key)
        for each in filter(None, (old, new)):
            self._scheduler.resting.note_change(each)
        if isinstance(old, UnreadableBox) != isinstance(new, UnreadableBox):
            self._queue.add_edited(job)
        if (not old or isinstance(old, UnreadableBox)) and box.status.resize:
            self._ledger.enter(box.key, box.spec.host, box.status.resize)
            self._queue.add(job, Urgency.RECOVERY)
        elif not old and box.status.observed_generation == box.metadata.generation:
            self._queue.add(job, Urgency.RESYNC)
        elif _was_edited(old, new):
            self._queue.add_edited(job, Urgency.RECOVERY if box.status.resize else Urgency.EDIT)
        if old and (not new or old.metadata.uid != new.metadata.uid):
            self._scheduler.wake_boxes(self._store.boxes.by_index("reason", Reason.GUEST_CLAIMED))
            self._scheduler.wake_adoption(old.spec.host)

    def _host_changed(self, old: BoxHost | None, new: BoxHost | None) -> None:
        host = new or old
        assert host
        name = host.metadata.name
        self._shard.apply_change(name, new)
        if _was_edited(old, new):
            self._scheduler.wake_host(name)
            self._scheduler.wake_users_of(name)
        elif old and old.status.served_by not in (None, host.status.served_by):
            self._scheduler.wake_host(name)

    def _class_changed(self, old: BoxClass | None, new: BoxClass | None) -> None:
        if (box_class := new or old) and _was_edited(old, new):
            self._scheduler.wake_boxes(
                self._store.boxes.by_index("class", box_class.metadata.name), Urgency.RESYNC
            )

    def _hold_changed(self, old: Hold | None, new: Hold | None) -> None:
        for hold in filter(None, (old, new)):
            box = self._store.boxes.get(hold.box_key)
            if box and box.status.ready and box.status.ready.reason != Reason.AT_SIZE:
                self._scheduler.wake_boxes([box])

    def _question_changed(self, kind: Kind, old: Resource | None, new: Resource | None) -> None:
        if new and _was_edited(old, new):
            self._queue.add_edited(Job(kind, new.key))


def _was_edited(old: Resource | None, new: Resource | None) -> bool:
    """Whether the object was made, edited or deleted. The echo of our own write is none of these."""
    if not old or not new:
        return True
    watched = ("uid", "generation", "annotations", "deletion_timestamp")
    return any(getattr(old.metadata, field) != getattr(new.metadata, field) for field in watched)
