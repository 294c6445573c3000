"""One pass over one Box."""

import math
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

from boxwright.api import consent
from boxwright.api.box import Box
from boxwright.api.reasons import Reason
from boxwright.api.record import Outcome, Record, Step
from boxwright.controller import status
from boxwright.controller.assess import (
    Assessment,
    Obstacle,
    Planned,
    Unplanned,
    following_its_target,
    host_named,
    link_to,
    obstacle_from,
)
from boxwright.controller.context import Context
from boxwright.controller.links import Link
from boxwright.controller.queue import Again
from boxwright.controller.writer import BoxWriter
from boxwright.kube.client import ApiError
from boxwright.resize import planner
from boxwright.resize.executor import Executor
from boxwright.resize.result import Result, Unfinished
from boxwright_backends.contract import BackendError, State

_LET_GO_AFTER = timedelta(hours=1)
_RETRY = Again(backoff_up_to=300)
# What these wait for happens outside Kubernetes, where no watch sees it.
_POLL = Again(backoff_up_to=10)
_POLLED = {
    Reason.NO_ROOM,
    Reason.MEMORY_IN_USE,
    Reason.GUEST_BUSY,
    Reason.GUEST_NOT_FOUND,
    Reason.RESTART_QUEUED,
    Reason.HOST_UNREACHABLE,
}


class BoxPass:
    def __init__(self, box: Box, context: Context) -> None:
        self._box = box
        self._context = context
        self._writer = BoxWriter(box, context)
        self._surroundings = context.rest.surroundings(box)

    async def run(self) -> Again:
        if record := self._box.status.resize:
            return await self._recover(record)
        await self._writer.set_finalizer(present=False)
        if self._box.metadata.deletion_timestamp:
            return Again()
        found = await Assessment(consent.spend_restored(self._box), self._context).make()
        if isinstance(found, Unplanned) and found.is_tentative:
            return Again()
        if isinstance(found, Planned) and found.plan.goes_ahead:
            return await self._begin(found)
        if isinstance(found, Planned) and self._file_system_must_grow(found):
            return await self._grow_file_system(found)
        await self._publish(found.box, found.reason, found.message)
        self._note_rest(found)
        return self._when_next(found)

    async def _begin(self, found: Planned) -> Again:
        context = self._context
        context.fence.admit()
        record = planner.record_of(found.plan, found.situation, context.owner)
        context.ledger.enter(self._box.key, self._box.spec.host, record)
        async with found.link.in_use():
            await self._writer.set_finalizer(present=found.plan.restarts)
            await self._publish(status.recording(found.box, record), found.reason, found.message)
            context.show_room(self._box.spec.host)
            return await self._execute(record, found.link, resume=False)

    async def _recover(self, record: Record) -> Again:
        self._context.ledger.enter(self._box.key, self._box.spec.host, record)
        with suppress(ApiError):
            await self._writer.publish(following_its_target(self._box, self._context), despite_edits=True)
        try:
            link = link_to(host_named(self._box.spec.host, self._context), self._context)
        except Obstacle as obstacle:
            if obstacle.is_tentative:
                return _POLL
            await self._publish_obstacle(obstacle)
            again = _POLL
        else:
            async with link.in_use():
                again = await self._execute(record, link, resume=True)
        deleted = self._box.metadata.deletion_timestamp
        if (
            self._writer.stored.status.resize
            and deleted
            and self._context.clock.now() > deleted + _LET_GO_AFTER
        ):
            message = "The Box was deleted an hour ago, and its resize could not be ended. Check the guest."
            await self._publish(self._writer.stored.with_status(resize=None), Reason.RESIZE_FAILED, message)
            await self._writer.set_finalizer(present=False)
        return again

    async def _execute(self, record: Record, link: Link, *, resume: bool) -> Again:
        context = self._context
        backend = context.fence.around(link.backend, self._box.spec.host)
        executor = Executor(record, self._box.guest_name, backend, self._writer, context.clock)
        try:
            result = await (
                executor.resume(context.owner, was_edited=self._was_edited_since(record))
                if resume
                else executor.run()
            )
        except BackendError as error:
            await self._publish_obstacle(obstacle_from(error, self._box.spec.host, context), executor.record)
            return _POLL
        except Unfinished as unfinished:
            box = status.recording(self._writer.stored, executor.record)
            with suppress(BackendError):
                box = status.showing(box, await link.backend.observe(box.guest_name))
            await self._publish(box, unfinished.reason, str(unfinished), despite_edits=True)
            return (
                Again(within=2) if executor.record.step is Step.AWAIT_POWER_OFF else Again(backoff_up_to=60)
            )
        return await self._end(executor.record, result, link)

    async def _end(self, record: Record, result: Result, link: Link) -> Again:
        # The spec is the one that this pass began with. An edit since then has its own pass coming.
        box = self._box.model_copy(update={"status": self._writer.stored.status})
        box = status.ended(box, record, result, self._context.clock.now())
        guest = result.guest
        was_renamed = guest and not guest.goes_by(box.guest_name)
        found = await Assessment(box, self._context).make(None if was_renamed else guest)
        reason, message, again = found.reason, found.message, self._when_next(found)
        if isinstance(found, Planned) and found.plan.goes_ahead:
            again = Again(within=0)
            if result.try_again:
                message, again = f"{result.message} It is tried again shortly.", _RETRY
        elif isinstance(found, Planned) and self._file_system_must_grow(found):
            again = _RETRY
            if reason is Reason.AT_SIZE:
                reason, message = (
                    Reason.RESIZING,
                    "The disk has grown, and its file system has yet to follow.",
                )
                if result.outcome is not Outcome.DONE:
                    message = f"{result.message} The file system is tried again shortly."
        await self._publish(found.box, reason, message, despite_edits=True)
        self._context.tally.count(link.backend_name, record, result, self._context.clock.now())
        await self._writer.set_finalizer(present=False)
        return again

    def _note_rest(self, found: Planned | Unplanned) -> None:
        if isinstance(found, Planned) and not found.plan.look_again_at:
            self._context.rest.note(
                self._writer.stored, found.situation.guest, found.link, self._surroundings
            )

    def _was_edited_since(self, record: Record) -> bool:
        # A deletion makes a generation too.
        metadata = self._box.metadata
        return metadata.generation != record.attempt.generation and not metadata.deletion_timestamp

    def _file_system_must_grow(self, found: Planned) -> bool:
        return bool(found.box.status.file_system_pending) and found.situation.guest.state is State.RUNNING

    async def _grow_file_system(self, found: Planned) -> Again:
        box, situation = found.box, found.situation
        if box.spec.suspend or situation.host.suspend:
            reason, message = (
                Reason.SUSPENDED,
                "The file system has yet to fill its disk. Unset spec.suspend.",
            )
        else:
            try:
                async with found.link.in_use():
                    backend = self._context.fence.around(found.link.backend, box.spec.host)
                    await backend.grow_file_system(situation.guest)
            except BackendError as error:
                reason = Reason.RESIZING
                message = f"The file system has yet to fill its disk, and is tried again by itself. {error}"
            else:
                self._context.events.tell(box, "Resized", "The file system now fills its disk.")
                await self._publish(box.with_status(file_system_pending=None), found.reason, found.message)
                return self._when_next(found)
        if found.plan.causes:
            reason, message = found.reason, f"{found.message}\n{message}"
        await self._publish(box, reason, message)
        return Again(backoff_up_to=30)

    def _when_next(self, found: Planned | Unplanned) -> Again:
        if isinstance(found, Unplanned):
            return _POLL if found.reason in _POLLED else Again()
        at = found.plan.look_again_at
        within = (at - self._context.clock.now()).total_seconds() if at else math.inf
        is_polled = any(cause.reason in _POLLED for cause in found.plan.causes)
        return replace(_POLL if is_polled else Again(), within=within)

    async def _publish_obstacle(self, obstacle: Obstacle, record: Record | None = None) -> None:
        box = status.recording(self._writer.stored, record) if record else self._writer.stored
        message = f"{obstacle.message} A resize is in flight, and goes on afterwards."
        await self._publish(
            box.with_status(state=State.UNKNOWN), obstacle.reason, message, despite_edits=True
        )

    async def _publish(self, box: Box, reason: Reason, message: str, *, despite_edits: bool = False) -> None:
        judged = status.judged(box, reason, message, self._context.clock.now())
        await self._writer.publish(judged, despite_edits=despite_edits)
