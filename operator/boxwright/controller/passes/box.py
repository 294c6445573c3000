"""One pass over one Box."""

import math
from collections.abc import Sequence
from dataclasses import replace

from boxwright.api import consent
from boxwright.api.box import Box, UnreadableBox
from boxwright.api.reasons import Reason
from boxwright.api.record import Origin, Outcome, Record
from boxwright.api.steps import Phase
from boxwright.controller.hosts.connections import HostConnection, Obstacle
from boxwright.controller.passes.assessment import (
    Assessment,
    Purpose,
    following_its_target,
)
from boxwright.controller.passes.context import Context
from boxwright.controller.passes.findings import Planned, Unplanned
from boxwright.controller.passes.unreadable import report_unreadable
from boxwright.controller.passes.writer import LET_GO_AFTER, BoxWriter
from boxwright.controller.reporting import events, results, status
from boxwright.controller.reporting.metrics import ResizeMetrics
from boxwright.controller.scheduling.queue import Requeue, Urgency
from boxwright.kube.client import ApiError
from boxwright.resize import planner
from boxwright.resize.executor import Executor
from boxwright.resize.plan import Constrained
from boxwright.resize.result import Result, Unfinished
from boxwright_backends.contract import BackendError, State, Unreachable, Way
from boxwright_backends.tolerance import tolerating

_RETRY = Requeue(backoff_up_to=300, urgency=Urgency.RESYNC)
_FOLLOW_UP = Requeue(backoff_up_to=60, urgency=Urgency.RESYNC)
# What these wait for happens outside Kubernetes, where no watch sees it.
_POLL = Requeue(backoff_up_to=10, urgency=Urgency.RESYNC)
_POLLED = {
    Reason.NO_ROOM,
    Reason.OVER_QUOTA,
    Reason.MEMORY_IN_USE,
    Reason.GUEST_BUSY,
    Reason.GUEST_NOT_FOUND,
    Reason.HOST_UNREACHABLE,
}


class BoxPass:
    def __init__(self, box: Box, context: Context, metrics: ResizeMetrics) -> None:
        self._metrics = metrics
        self._box = box
        self._context = context
        self._writer = BoxWriter(box, context)
        self._claimants = context.scheduler.resting.claimants(box)

    async def run(self) -> Requeue:
        if isinstance(self._box, UnreadableBox):
            await report_unreadable(self._box, self._context)
            return Requeue()
        if record := self._box.status.resize:
            return await self._recover(record)
        await self._writer.set_finalizer(present=False)
        if self._box.metadata.deletion_timestamp:
            return Requeue()
        found = await Assessment(consent.spend_restored(self._box), self._context, Purpose.ACT).make()
        if isinstance(found, Unplanned) and found.is_tentative:
            return Requeue()
        self._note_waiting(found)
        if isinstance(found, Planned) and found.record:
            return await self._begin(found, found.record)
        if isinstance(found, Planned) and found.work.goes_ahead:
            self._context.admission.fence.admit()
        await self._publish(found.box, *_verdict(found), found=found)
        if isinstance(found, Planned) and not (found.look_again_at or found.is_owed_another_look):
            resting = self._context.scheduler.resting
            resting.note(self._writer.stored, found.situation.guest, found.connection, self._claimants)
        return self._when_next(found)

    async def _begin(self, found: Planned, record: Record) -> Requeue:
        async with found.connection.in_use():
            await self._writer.set_finalizer(present=record.way is Way.RESTART)
            await self._publish(status.with_record(found.box, record), *_verdict(found), found=found)
            self._context.admission.show_room(self._box.spec.host)
            with self._context.scheduler.releasing_worker(self._box.key, record.way):
                return await self._execute(record, found.connection, resume=False)

    def _note_waiting(self, found: Planned | Unplanned) -> None:
        key, admission = self._box.key, self._context.admission
        if isinstance(found, Planned):
            self._context.usage.note_plan(found.situation, found.work)
        if isinstance(found, Planned) and found.plan.causes:
            admission.waiting.note(key, self._box.spec.host, found.situation.node.name, found.plan)
        else:
            admission.stop_waiting(key)

    async def _recover(self, record: Record) -> Requeue:
        # A resize may have turned back while nothing could be recorded.
        known = self._context.admission.ledger.record_of(self._box.key)
        if known and known.setback and (known.owner, known.started_at) == (record.owner, record.started_at):
            record = record.model_copy(update={"setback": record.setback or known.setback})
        self._context.admission.ledger.enter(self._box.key, self._box.spec.host, record)
        with tolerating(ApiError, during="spending a consent"):
            await self._writer.publish(following_its_target(self._box, self._context), despite_edits=True)
        try:
            connection = self._context.hosts.to(self._context.hosts.named(self._box.spec.host))
        except Obstacle as obstacle:
            if obstacle.is_tentative:
                return _POLL
            await self._publish_obstacle(obstacle)
            requeue = _POLL
        else:
            async with connection.in_use():
                requeue = await self._execute(record, connection, resume=True)
        deleted = self._box.metadata.deletion_timestamp
        is_overdue = deleted and self._context.clock.now() > deleted + LET_GO_AFTER
        if is_overdue and self._writer.stored.status.resize:
            message = "The Box was deleted an hour ago, and its resize could not be ended. Check the guest."
            await self._publish(self._writer.stored.with_status(resize=None), Reason.RESIZE_FAILED, message)
            await self._writer.set_finalizer(present=False)
        return requeue

    async def _execute(self, record: Record, connection: HostConnection, *, resume: bool) -> Requeue:
        context = self._context
        backend = connection.backend.fenced(lambda: context.admission.fence.changing(self._box.spec.host))
        executor = Executor(record, self._box.guest_name, backend, self._writer, context.clock)
        try:
            if resume:
                owner = context.admission.owner
                result = await executor.resume(owner, was_edited=self._was_edited_since(record))
            else:
                result = await executor.run()
        except BackendError as error:
            obstacle = context.hosts.obstacle_from(error, self._box.spec.host)
            await self._publish_obstacle(obstacle, executor.record)
            return _POLL
        except Unfinished as unfinished:
            box = status.with_record(self._writer.stored, executor.record)
            if isinstance(unfinished.__cause__, Unreachable):
                # The probe brings the newest credential.
                context.scheduler.probe_host(box.spec.host)
            with tolerating(BackendError, during=f"a look at the guest {box.guest_name!r}"):
                if host := context.store.host(box.spec.host):
                    box = status.with_guest(box, await connection.backend.observe(box.guest_name), host.spec)
            if _leaves_ready_alone(record, self._writer.stored, box):
                await self._writer.publish(box, despite_edits=True)
            else:
                await self._publish(box, unfinished.reason, str(unfinished), despite_edits=True)
            if executor.record.phase is Phase.AWAIT_POWER_OFF:
                return Requeue(within=2)
            return Requeue(backoff_up_to=60) if executor.record.is_stuck else _POLL
        return await self._end(executor.record, result, connection)

    async def _end(self, record: Record, result: Result, connection: HostConnection) -> Requeue:
        # The spec is the one that this pass began with. An edit since then has its own pass coming.
        box = self._box.model_copy(update={"status": self._writer.stored.status})
        box = results.with_result(box, record, result, self._context.clock.now())
        guest = result.guest
        was_renamed = guest and not guest.goes_by(box.guest_name)
        found = await Assessment(box, self._context, Purpose.REPORT).make(None if was_renamed else guest)
        self._note_waiting(found)
        (reason, message), requeue = _verdict(found), self._when_next(found)
        if isinstance(found, Planned) and found.work.goes_ahead:
            requeue = Requeue(within=0, urgency=Urgency.EDIT)
            if result.try_again and found.plan.goes_ahead:
                message, requeue = f"{result.message} It is tried again shortly.", _RETRY
        elif isinstance(found, Planned) and found.follows_up:
            requeue = _FOLLOW_UP
            if result.outcome is not Outcome.DONE and result.file_systems:
                reason, message = _verdict(found, f"{result.message} The file system is tried again shortly.")
        await self._publish(found.box, reason, message, found=found, despite_edits=True)
        is_mended = record.is_follow_up and result.outcome is Outcome.DONE and not result.file_system_pending
        if result.outcome and (is_mended or record.cause is Origin.AUTOSIZE):
            cause = "" if record.is_follow_up else f" Cause: {record.cause}."
            self._context.events.emit(found.box, events.OUTCOMES[result.outcome], result.message + cause)
        self._metrics.count(connection.backend_name, record, result, self._context.clock.now())
        await self._writer.set_finalizer(present=False)
        return requeue

    def _was_edited_since(self, record: Record) -> bool:
        # A deletion makes a generation too.
        metadata = self._box.metadata
        return metadata.generation != record.attempt.generation and not metadata.deletion_timestamp

    def _when_next(self, found: Planned | Unplanned) -> Requeue:
        if isinstance(found, Unplanned):
            return _POLL if found.reason in _POLLED else Requeue()
        at = found.look_again_at
        within = (at - self._context.clock.now()).total_seconds() if at else math.inf
        is_polled = any(cause.reason in _POLLED for cause in found.plan.causes)
        follows_up = found.follows_up or found.is_owed_another_look
        return replace(_POLL if is_polled else _FOLLOW_UP if follows_up else Requeue(), within=within)

    async def _publish_obstacle(self, obstacle: Obstacle, record: Record | None = None) -> None:
        box = status.with_record(self._writer.stored, record) if record else self._writer.stored
        message = f"{obstacle.message} A resize is in flight, and goes on afterwards."
        box = box.with_status(state=State.UNKNOWN)
        await self._publish(box, obstacle.reason, message, despite_edits=True)

    async def _publish(
        self,
        box: Box,
        reason: Reason,
        message: str,
        *,
        found: Planned | Unplanned | None = None,
        despite_edits: bool = False,
    ) -> None:
        box = box.with_status(causes=found.plan.shown_causes if isinstance(found, Planned) else None)
        judged = status.with_conditions(
            box, reason, message, self._context.clock.now(), self._constraints(found)
        )
        await self._writer.publish(judged, despite_edits=despite_edits)

    def _constraints(self, found: Planned | Unplanned | None) -> Sequence[Constrained] | None:
        """What holds autosize or a boost back. None while that is not known, so that it does not flap."""
        if not isinstance(found, Planned):
            return None if self._box.spec.autosize or self._box.spec.boost else ()
        automatic = found.automatic
        is_unknown = (
            self._context.usage.is_warming_up(found.box) or found.situation.guest.state is not State.RUNNING
        )
        if automatic and automatic.constraints:
            return automatic.constraints
        return None if (is_unknown and found.box.spec.autosize) or (automatic and automatic.changes) else ()


def _leaves_ready_alone(record: Record, was: Box, now: Box) -> bool:
    """A paused resize of autosize or a boost does, unless Ready would then be untrue."""
    others = now.status.has.keys() - record.to.amounts().keys()
    has_drifted = any(now.status.has[part] != was.status.has.get(part) for part in others)
    ready = now.status.ready
    return bool(record.is_automatic and ready and ready.reason != Reason.HOST_UNREACHABLE and not has_drifted)


def _verdict(
    found: Planned | Unplanned,
    of_file_system: str = "The disk has grown, and its file system has yet to follow.",
) -> tuple[Reason, str]:
    """The plan's reason and message, but a Box whose file system is behind is not at size."""
    if isinstance(found, Unplanned) or found.plan.goes_ahead:
        return found.reason, found.message
    if found.situation.lapsed and not found.plan.causes:
        return Reason.RESIZING, "The guest has lost some of what was plugged into it, and is given it again."
    if not planner.owes_file_system(found.situation):
        return found.reason, found.message
    reason, message = Reason.RESIZING, of_file_system
    if found.why_no_answer:
        message += f" The guest does not answer. {found.why_no_answer}"
    if found.situation.is_suspended:
        reason, message = Reason.SUSPENDED, "The file system has yet to fill its disk. Unset spec.suspend."
    return (found.reason, f"{found.message}\n{message}") if found.plan.causes else (reason, message)
