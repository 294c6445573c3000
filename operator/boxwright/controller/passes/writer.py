"""The one place that writes to a Box: its status and its finalizer."""

from datetime import timedelta

from boxwright.api import consent
from boxwright.api.box import Box
from boxwright.api.names import BOX_LABEL, FINALIZER
from boxwright.api.record import Record
from boxwright.api.steps import Phase
from boxwright.controller.notifications import due
from boxwright.controller.passes.context import Context
from boxwright.controller.reporting import events, status
from boxwright.kube.client import ApiError, Conflict, NotFound
from boxwright.resize.journal import CannotRecord, NotOwner, RecordGone
from boxwright.resize.restart_rules import blocking

# How long a deleted Box keeps its finalizer for a resize that does not end.
LET_GO_AFTER = timedelta(hours=1)


class Superseded(NotOwner):
    """Somebody else has written the Box's status since this pass read it."""


class BoxWriter:
    """Writes to one Box during one pass. It is also the executor's journal."""

    def __init__(self, box: Box, context: Context) -> None:
        self.stored = box
        self._context = context
        self._has_written = False

    async def publish(self, box: Box, *, despite_edits: bool = False) -> None:
        notifier, host = self._context.notifier, box.spec.host
        box, notices = due.for_box(
            self.stored.status, box, notifier.topics_of(host), self._context.clock.now()
        )
        if box.status != self.stored.status:
            await self._write(box, despite_edits=despite_edits)
            notifier.send(host, notices)

    async def save(self, record: Record) -> None:
        # An edit stops a restart that has not begun. Anything later is finished first.
        stored = self.stored.status.resize
        begins_restart = stored is not None and stored.phase is Phase.PREPARE
        self._context.admission.ledger.enter(self.stored.key, self.stored.spec.host, record)
        try:
            await self._write(status.with_record(self.stored, record), despite_edits=not begins_restart)
        except NotFound as error:
            raise RecordGone(str(error)) from error
        except ApiError as error:
            raise CannotRecord(str(error)) from error

    async def is_held(self) -> bool:
        namespace, name = self.stored.key
        try:
            holds = await self._context.store.holds.fetch_labelled(namespace, f"{BOX_LABEL}={name}")
        except ApiError as error:
            raise CannotRecord(str(error)) from error
        return bool(blocking(holds, consent.offered(self.stored), self._context.clock.now()))

    async def set_finalizer(self, *, present: bool) -> None:
        metadata = self.stored.metadata
        if (FINALIZER in metadata.finalizers) == present:
            return
        self._context.admission.fence.check(self.stored.spec.host)
        finalizers = [name for name in metadata.finalizers if name != FINALIZER] + [FINALIZER] * present
        patch = {"metadata": {"finalizers": finalizers, "resourceVersion": metadata.resource_version}}
        self.stored = await self._context.store.boxes.merge(self.stored.key, patch)

    async def _write(self, box: Box, *, despite_edits: bool) -> None:
        boxes, before = self._context.store.boxes, self.stored
        body = box.status.model_dump(mode="json", exclude_none=True)
        version, pace = before.metadata.resource_version, self._context.scheduler.queue.pace
        if self._has_written:
            await pace.let_last_write_settle()
        self._has_written = True
        while True:
            self._context.admission.fence.check(box.spec.host)
            try:
                with pace.timing_a_write():
                    self.stored = await boxes.put_status(box.key, version, body)
                break
            except Conflict:
                if not despite_edits:
                    raise
                latest = await boxes.fetch(box.key)
                if not latest or latest.metadata.uid != before.metadata.uid:
                    raise NotFound("The Box was deleted.") from None
                if latest.status != before.status:
                    raise Superseded from None
                version = latest.metadata.resource_version
        for reason, message in events.between(before.status, self.stored.status):
            self._context.events.emit(self.stored, reason, message)
