"""The work queue in terms of Boxes and hosts: which lane a job takes, and how each is woken."""

import math
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import NamedTuple

from boxwright.api.box import Box
from boxwright.api.names import BOXES, HOSTS, PLANS, USAGE_REPORTS, Kind
from boxwright.controller.hosts.connections import HostConnections
from boxwright.controller.scheduling.queue import Requeue, Urgency, WorkQueue
from boxwright.controller.scheduling.resting import RestingBoxes
from boxwright.controller.store import Key, Store
from boxwright_backends.contract import Way

WORKERS_A_HOST = 8
# A live resize that takes this long gives up its worker, as so many on a node may. Slots bound the restarts.
_SLOW_SECONDS, _MOST_SLOW = 3, 96
_PROBE_WITHIN = 0.5
# A burst of resizes then costs its host one reading of room for its status, and not several a second.
_SHOW_ROOM_WITHIN = 2

# Starting a container makes several events, which then share a look.
_ADOPT_WITHIN = 0.2
ADOPTION = replace(HOSTS, name="The adoption rules of")
"""The kind of the job that carries out a host's rules. It is apart from the probe, which it would delay."""
SWEEP = replace(HOSTS, name="The sweep of")
"""The kind of the job that looks at the Boxes at rest on one node. Its key is a `Place`."""
CENSUS = replace(HOSTS, name="The census of")
"""The kind of the job that counts a large host's guests for its quotas."""
_KEYED_BY_HOST = (HOSTS, ADOPTION, SWEEP, CENSUS)


class Job(NamedTuple):
    kind: Kind
    key: Key

    def __str__(self) -> str:
        return f"{self.kind.name} {'/'.join(filter(None, self.key))}"


class Scheduler:
    def __init__(
        self, work: Callable[[Job], Awaitable[Requeue]], store: Store, connections: HostConnections
    ) -> None:
        self.queue = WorkQueue(work, self._lane_of, WORKERS_A_HOST, self._may_change_lanes)
        self.resting = RestingBoxes(store, connections)
        self._store = store
        self._connections = connections

    def wake_box(self, key: Key, urgency: Urgency = Urgency.EDIT) -> None:
        self.queue.add(Job(BOXES, key), urgency)

    def wake_boxes(self, boxes: list[Box], urgency: Urgency = Urgency.EDIT) -> None:
        for box in boxes:
            self.wake_box(box.key, Urgency.RECOVERY if box.status.resize else urgency)

    def wake_host(self, name: str) -> None:
        self.queue.add_edited(Job(HOSTS, ("", name)))

    def wake_users_of(self, host: str) -> None:
        self.wake_adoption(host)
        for box in self._store.boxes.by_index("host", host):
            is_edited = box.status.observed_generation != box.metadata.generation
            self.wake_boxes([box], Urgency.EDIT if is_edited else Urgency.RESYNC)
        for table in self._store.questions:
            for question in table.by_index("host", host):
                self.queue.add(Job(table.kind, question.key))

    def wake_adoption(self, name: str) -> None:
        if (host := self._store.host(name)) and (host.spec.adopt or host.status.adoption_problems):
            self.queue.add_within(Job(ADOPTION, host.key), _ADOPT_WITHIN, Urgency.EDIT)

    def probe_host(self, name: str) -> None:
        self.queue.add_within(Job(HOSTS, ("", name)), _PROBE_WITHIN, Urgency.EDIT)

    def show_room(self, host: str) -> None:
        self.queue.add_within(Job(HOSTS, ("", host)), _SHOW_ROOM_WITHIN)

    def releasing_worker(self, key: Key, way: Way) -> AbstractContextManager[None]:
        """Wraps a resize, so that a slow one holds no worker."""
        after, most = (0, math.inf) if way is Way.RESTART else (_SLOW_SECONDS, _MOST_SLOW)
        return self.queue.releasing_worker(Job(BOXES, key), after=after, most=most)

    def host_and_guest_of(self, job: Job) -> tuple[str | None, str | None]:
        if job.kind is BOXES and (box := self._store.boxes.get(job.key)):
            return box.spec.host, box.guest_name
        if job.kind is PLANS and (plan := self._store.plans.get(job.key)):
            return plan.spec.desired.host, str(plan.spec.desired.guest or plan.spec.box)
        for table in self._store.questions:
            if job.kind is table.kind and (question := table.get(job.key)):
                return question.spec.host, None
        return job.key[1] if job.kind in _KEYED_BY_HOST else None, None

    def _lane_of(self, job: Job) -> object:
        """The job's lane. Each probe and each node has one, so nothing waits behind another's hung calls."""
        host, guest = self.host_and_guest_of(job)
        if job.kind in _KEYED_BY_HOST or job.kind is USAGE_REPORTS or not host:
            return job
        return host, guest and self._connections.node_of(host, guest)

    def _may_change_lanes(self, job: Job) -> bool:
        host, _ = self.host_and_guest_of(job)
        return not host or self._connections.may_be_cluster(host)
