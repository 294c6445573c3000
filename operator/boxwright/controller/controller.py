"""The controller: it puts the operator's parts together, starts them and stops them."""

import asyncio
import logging
import math
from collections.abc import AsyncIterator, Iterator

from prometheus_client import Metric

from boxwright.controller.admission.admission import Admission
from boxwright.controller.adoption.adopter import Adopter
from boxwright.controller.hosts.connections import HostConnections
from boxwright.controller.leadership.assignment import Assignments, LeasedAssignments
from boxwright.controller.leadership.election import Election
from boxwright.controller.leadership.fence import Fence
from boxwright.controller.leadership.leadership import Leadership
from boxwright.controller.leadership.shard import HostShard
from boxwright.controller.notifications.notifier import Notifier
from boxwright.controller.passes.context import Context
from boxwright.controller.passes.runner import PassRunner
from boxwright.controller.reporting.events import Events
from boxwright.controller.reporting.metrics import fleet_gauges, queue_gauge
from boxwright.controller.scheduling.scheduler import Scheduler
from boxwright.controller.scheduling.triggers import Triggers
from boxwright.controller.selector import HostSelector
from boxwright.controller.store import Store
from boxwright.controller.usage.box_metrics import box_metrics
from boxwright.controller.usage.host_reader import Surroundings
from boxwright.controller.usage.monitor import UsageMonitor
from boxwright.kube.client import Kube
from boxwright.kube.use_archive import Archive
from boxwright.resize.clock import Clock
from boxwright_backends.tolerance import tolerating

log = logging.getLogger(__name__)

_RESIZE_GRACE_SECONDS = 20
_STEP_GRACE_SECONDS = 30
_SAVE_SECONDS = 3
_NOTIFY_SECONDS = 5
# kopf opens a silent watch again after 70 s, and a refused one sooner.
STUCK_SECONDS = 180


class Controller:
    def __init__(
        self,
        kube: Kube,
        clock: Clock,
        *,
        resync: float,
        secrets_namespace: str,
        leadership: Leadership | None = None,
        hosts: HostSelector | None = None,
        box_metrics: bool = True,
    ) -> None:
        leadership = leadership or Leadership()
        self.store = store = Store(kube)
        self._started_at = math.inf
        self._clock = clock
        self._background: list[asyncio.Task[None]] = []
        assignments = (
            LeasedAssignments(kube, store, leadership) if isinstance(leadership, Election) else Assignments()
        )
        self._shard = HostShard(
            hosts or HostSelector(), store, assignments, lambda name: scheduler.wake_host(name)
        )
        self._fence = Fence(leadership, self._shard)
        self._connections = HostConnections(
            kube, store, secrets_namespace, lambda name: scheduler.probe_host(name)
        )
        scheduler: Scheduler = Scheduler(lambda job: self._passes.run(job), store, self._connections)
        self._queue = scheduler.queue
        self._notifier = Notifier(kube, store, secrets_namespace, clock)
        self._events = Events(kube, clock, scheduler.queue.pace, self._notifier.on_event)
        admission = Admission(store, scheduler, self._fence, self._shard)
        around = Surroundings(store, self._connections, scheduler, self._events, clock)
        self._usage = UsageMonitor(around, Archive(kube, secrets_namespace), self._shard)
        self._has_box_metrics = box_metrics
        context = Context(
            store, self._connections, admission, scheduler, self._usage, self._events, self._notifier, clock
        )
        self._passes: PassRunner = PassRunner(
            context, leadership, self._shard, resync, Adopter(context).pass_over
        )
        Triggers(store, scheduler, admission.ledger, self._shard).subscribe(self._usage.note_change)

    @property
    def is_started(self) -> bool:
        return self._started_at < math.inf

    async def start(self) -> None:
        """Load every object, so that no pass runs before every record and claim is known, and then begin."""
        for table in self.store.tables:
            await table.load()
        works = (self._events.post_for_ever(), self._usage.keep_house_for_ever())
        self._background = [asyncio.create_task(work) for work in works]
        self._queue.open()
        self._started_at = asyncio.get_running_loop().time()

    def stop_admitting(self) -> None:
        """Begin no more resizes. Those in flight go on."""
        self._fence.is_admitting = False

    async def stop(self) -> None:
        """Stop, giving the resizes in flight time to end, and then their steps. The next operator goes on."""
        log.info("Stopping once the resizes in flight have ended.")
        self.stop_admitting()
        await self._queue.drain(self._passes.is_resizing, _RESIZE_GRACE_SECONDS)
        await self._fence.close(_STEP_GRACE_SECONDS)
        await self._queue.close()
        await asyncio.gather(self._usage.close(_SAVE_SECONDS), self._notifier.close(_NOTIFY_SECONDS))
        with tolerating(TimeoutError, during="posting the last Events"):
            await asyncio.wait_for(self._events.flush(), 2)
        for task in self._background:
            task.cancel()
        await self._connections.close()

    def why_unhealthy(self) -> str | None:
        """A fault that a new process would mend, which an outage of a host or of the API server is not."""
        if self._fence.is_admitting and any(it.done() for it in self._background):
            return "A background task has ended."
        lately = asyncio.get_running_loop().time() - STUCK_SECONDS
        stuck = [it.kind.plural for it in self.store.tables if max(it.watched_at, self._started_at) < lately]
        if stuck:
            return f"The watch on {', '.join(stuck)} brings nothing, and is not being opened again."
        return None

    def metrics(self) -> Iterator[Metric]:
        yield from self._passes.metrics.registry.collect()
        if self.is_started:
            yield from fleet_gauges(self.store, self._shard.serves, self._clock.now())
            yield queue_gauge(self._queue.depths)

    async def box_metrics(self) -> AsyncIterator[Metric]:
        if self.is_started and self._has_box_metrics:
            ours = [box for box in self.store.boxes if self._shard.serves(box.spec.host)]
            async for family in box_metrics(ours, self._usage, self._clock.now()):
                yield family
