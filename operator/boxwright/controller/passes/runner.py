"""Running the right pass for a job, and deciding when the next is due."""

import logging
import random
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from boxwright.api.names import BOXES, GUEST_LISTS, HOSTS, PLANS, RESTORING, USAGE_REPORTS, Kind
from boxwright.controller.admission import census
from boxwright.controller.hosts.connections import Obstacle
from boxwright.controller.leadership.assignment import ASK_AGAIN_SECONDS
from boxwright.controller.leadership.leadership import Leadership, NotLeading
from boxwright.controller.leadership.shard import HostShard
from boxwright.controller.passes.box import BoxPass
from boxwright.controller.passes.context import Context
from boxwright.controller.passes.guest_list import list_guests
from boxwright.controller.passes.host import report_host
from boxwright.controller.passes.plan import answer_plan
from boxwright.controller.passes.questions import answer_once
from boxwright.controller.passes.usage_report import report_usage
from boxwright.controller.passes.writer import Superseded
from boxwright.controller.reporting.metrics import ResizeMetrics
from boxwright.controller.scheduling.queue import Requeue, Urgency
from boxwright.controller.scheduling.resting import Place
from boxwright.controller.scheduling.scheduler import ADOPTION, CENSUS, SWEEP, Job
from boxwright.controller.store import Key
from boxwright.kube.client import ApiError, Conflict, NotFound
from boxwright.resize import quota
from boxwright.resize.faults import Unexpected
from boxwright.resize.journal import CannotRecord
from boxwright_backends.contract import BackendError
from boxwright_backends.tolerance import tolerating

log = logging.getLogger(__name__)

Pass = Callable[[Key], Awaitable[Requeue | None]]
"""Returns None if its object is gone."""


class PassRunner:
    def __init__(
        self, context: Context, leadership: Leadership, shard: HostShard, resync: float, adopt: Pass
    ) -> None:
        self.metrics = ResizeMetrics()
        self._context = context
        self._leadership = leadership
        self._shard = shard
        self._resync = resync
        self._in_doubt: set[Key] = set()
        self._passes: dict[Kind, Pass] = {
            BOXES: self._pass_over_box,
            HOSTS: self._pass_over_host,
            ADOPTION: adopt,
            SWEEP: self._sweep,
            CENSUS: self._take_census,
            PLANS: partial(answer_once, context.store.plans, answer_plan, context),
            GUEST_LISTS: partial(answer_once, context.store.guest_lists, list_guests, context),
            USAGE_REPORTS: partial(answer_once, context.store.usage_reports, report_usage, context),
        }

    def is_resizing(self, job: Job) -> bool:
        return job.kind is BOXES and self._context.admission.ledger.record_of(job.key) is not None

    async def run(self, job: Job) -> Requeue:
        try:
            requeue = await self._pass_over(job)
        except Exception as error:
            fault = Unexpected.logged(error, f"the pass over {job}")
            if job.kind is BOXES and (box := self._context.store.boxes.get(job.key)):
                self._context.events.emit(box, "UnexpectedError", str(fault))
            requeue = Requeue(backoff_up_to=60)
        return replace(requeue, urgency=Urgency.RECOVERY) if self.is_resizing(job) else requeue

    async def _pass_over(self, job: Job) -> Requeue:
        scheduler = self._context.scheduler
        if job.kind is BOXES:
            scheduler.resting.forget(job.key)
        host, _ = scheduler.host_and_guest_of(job)
        if host and job.kind is not HOSTS and not self._shard.is_ready(host):
            # The pass over the host wakes it, if the host becomes ready.
            if job.kind is BOXES and not self._shard.serves(host):
                self._context.admission.ledger.release(job.key)
                self._context.admission.stop_waiting(job.key)
            return Requeue()
        try:
            self._leadership.check()
            requeue = await self._passes[job.kind](job.key)
        except (Conflict, NotFound, Superseded) as error:
            # The watch is about to say how.
            log.debug("%s moved on under its pass. %s", job, error)
            return Requeue(backoff_up_to=5)
        except (ApiError, CannotRecord, NotLeading) as error:
            log.warning("The pass over %s stopped. %s", job, error)
            return Requeue(backoff_up_to=5)
        if requeue is None:
            return Requeue()
        resync = self._resync * random.uniform(0.9, 1)
        if job.kind is BOXES and (place := scheduler.resting.place_of(job.key)):
            scheduler.queue.add_unless_due(Job(SWEEP, place), resync)
            return requeue
        return replace(requeue, within=min(requeue.within, resync))

    async def _sweep(self, key: Key) -> Requeue | None:
        scheduler, place = self._context.scheduler, Place(*key)
        async for box in scheduler.resting.sweep(place):
            scheduler.resting.forget(box)
            scheduler.wake_box(box, Urgency.RESYNC)
        return Requeue() if scheduler.resting.has_any_at(place) else None

    async def _take_census(self, key: Key) -> Requeue | None:
        context = self._context
        with suppress(Obstacle), tolerating(BackendError, during=f"the census of the host {key[1]}"):
            connection = context.hosts.to(host := context.hosts.named(key[1]))
            if (globs := quota.all_globs(host.spec)) and census.has_many_guests(connection):
                ledger = context.admission.ledger
                async with connection.in_use():
                    await census.take(globs, key[1], connection, ledger, context.store, may_lag=True)
                return Requeue()
        # The host's next probe asks again.
        return None

    async def _pass_over_box(self, key: Key) -> Requeue | None:
        context, admission = self._context, self._context.admission
        box = context.store.boxes.get(key)
        host = box.spec.host if box else admission.waiting.host_of(key)
        if box and RESTORING in box.metadata.annotations and not box.status.resize:
            return Requeue()
        # Acting on a record needs no write, so a stale one must never be acted on. After a failed
        # write, there may be a record that the cache does not show.
        if box and (box.status.resize or key in self._in_doubt):
            box = await context.store.boxes.fetch(key)
        if box and self._shard.may_be_anothers(box, admission.owner, context.clock.now()):
            return Requeue()
        self._in_doubt.add(key)
        requeue = await BoxPass(box, context, self.metrics).run() if box else None
        self._in_doubt.discard(key)
        admission.after_pass(key, host)
        return requeue

    async def _pass_over_host(self, key: Key) -> Requeue | None:
        context, name = self._context, key[1]
        if not self._shard.selects(name):
            return await self._give_up_host(name)
        if not (self._shard.is_ready(name) or await self._take_host(name)):
            await self._drop_host(name)
            return Requeue(within=ASK_AGAIN_SECONDS, urgency=Urgency.EDIT)
        if not (host := context.store.host(name)):
            await self._drop_host(name)
            return None
        if await context.hosts.probe(host, context.admission.ledger):
            context.scheduler.wake_users_of(name)
        # Before any of those passes: another shard may have Boxes for the same guests.
        self._shard.note_nodes(host, context.hosts.node_names(name))
        if (globs := quota.all_globs(host.spec)) and not context.admission.ledger.kept(name, globs):
            context.scheduler.queue.add_unless_due(Job(CENSUS, key), 0)
        return await report_host(host, context)

    async def _take_host(self, name: str) -> bool:
        await self._shard.take(name)
        if not self._shard.is_ready(name):
            return False
        for box in self._context.store.boxes.by_index("host", name):
            if box.status.resize and not self._context.admission.ledger.record_of(box.key):
                self._context.admission.ledger.enter(box.key, name, box.status.resize)
        self._context.scheduler.wake_users_of(name)
        return True

    async def _give_up_host(self, name: str) -> Requeue | None:
        """The fence lets no more changes through. The next operator waits for those under way."""
        if self._context.admission.fence.is_changing(name):
            return Requeue(backoff_up_to=ASK_AGAIN_SECONDS)
        await self._shard.release(name)
        await self._drop_host(name)
        return None

    async def _drop_host(self, name: str) -> None:
        self._context.admission.ledger.forget(name)
        await self._context.hosts.drop(name)
