"""The resizes that this operator has admitted, and the Boxes that wait for them to end."""

import socket
import uuid

from boxwright.api.box import UnreadableBox
from boxwright.controller.admission.examinations import Examinations
from boxwright.controller.admission.waiting_line import WaitingLine
from boxwright.controller.leadership.fence import Fence
from boxwright.controller.leadership.shard import HostShard
from boxwright.controller.scheduling.scheduler import Scheduler
from boxwright.controller.store import Key, Store
from boxwright.resize import quota
from boxwright.resize.ledger import Ledger
from boxwright.resize.room import freed_by
from boxwright_backends.sizes import Part


class Admission:
    def __init__(self, store: Store, scheduler: Scheduler, fence: Fence, shard: HostShard) -> None:
        self.ledger = Ledger()
        self.waiting = WaitingLine()
        self.examinations = Examinations()
        self.fence = fence
        self.owner = f"{socket.gethostname()}-{uuid.uuid4().hex[:8]}"
        """Names this process in the records that it writes."""
        self._store = store
        self._shard = shard
        self._scheduler = scheduler

    def stop_waiting(self, key: Key) -> None:
        self.waiting.leave(key)
        self.examinations.forget(key)

    def knows_every_resize_on(self, host: str) -> bool:
        """False if another BoxHost may be the same machine, and does not share its place in the ledger."""
        return self._shard.on_machine_of(host) <= set(self.ledger.machine_of(host))

    def show_room(self, host: str) -> None:
        """After a resize has begun or ended. Where that would list many guests, the next resync does it."""
        if not self.ledger.kept_room(host):
            self._scheduler.show_room(host)

    def after_pass(self, key: Key, host: str | None) -> None:
        """Wake those who can now go: the Box may have ended its resize, or passed up its turn."""
        ledger, waiting, box = self.ledger, self.waiting, self._store.boxes.get(key)
        if not box or box.metadata.deletion_timestamp:
            self.stop_waiting(key)
        record, freed, freed_quota = ledger.record_of(key), None, set[Part]()
        if record and not (box and (box.status.resize or isinstance(box, UnreadableBox))):
            host = ledger.release(key)
            left_at = box.status.has if box else {}
            freed, freed_quota = freed_by(record, left_at), quota.freed_by(record, left_at)
        for name in ledger.machine_of(host) if host else ():
            if freed is not None:
                self.show_room(name)
            if not waiting.is_empty(name) and (its := self._store.host(name)):
                slots, in_flight = its.spec.max_concurrent_restarts, ledger.on(name).values()
                next_in_line = list(waiting.offer_slots(name, slots, in_flight))
                with_room = waiting.offer_room(name, freed or {})
                for ready in [*next_in_line, *with_room, *waiting.offer_quota(name, key[0], freed_quota)]:
                    self._scheduler.wake_box(ready)
