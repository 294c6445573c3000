"""Which operator has a host, where the selectors of several match it.

A BoxHost's `status.servedBy` names a Lease, and only that Lease's holder acts on the host. So a failover or a
restart writes nothing to any host. The holder of another Lease takes the host in three steps:

1. It sets `status.wantedBy`.
2. It finds the named Lease free.
3. It writes its own Lease's name, on condition that the host is still as it was before step 2.

Whoever wins the named Lease after step 2 finds `wantedBy`, and must take it off before it acts. That write
and step 3 cannot both succeed.
"""

import asyncio
import logging
import math
import time
from collections import defaultdict

from boxwright.api.host import BoxHost
from boxwright.api.names import LEASES
from boxwright.controller.leadership.election import Election
from boxwright.controller.leadership.holder import LeaseObserver
from boxwright.controller.store import Store
from boxwright.kube.client import ApiError, Kube

log = logging.getLogger(__name__)

ASK_AGAIN_SECONDS = 1


class Assignments:
    """For a controller that has no Lease: every host is its own."""

    def has(self, host: BoxHost) -> bool:
        return True

    def is_anothers(self, host: BoxHost) -> bool:
        return False

    def seized_at(self, name: str) -> float:
        """When the host was taken from another Lease, whose holder had not given it up."""
        return -math.inf

    def notice(self, host: BoxHost) -> None:
        """Take note of each version of a host."""

    async def take(self, host: BoxHost) -> None:
        """Take the host, unless a living operator has it. Raises `ApiError`."""

    async def release(self, host: BoxHost) -> None:
        """No change to any of its guests may be under way. Raises `ApiError`."""


class LeasedAssignments(Assignments):
    def __init__(self, kube: Kube, store: Store, election: Election) -> None:
        self._kube = kube
        self._hosts = store.hosts
        self._election = election
        self._taken: dict[str, str] = {}
        """The uid of each host that this process has taken, by name."""
        self._seized_at: dict[str, float] = {}
        self._rivals: defaultdict[str, _RivalLease] = defaultdict(_RivalLease)
        self._reported: dict[str, str] = {}
        election.after_lapse = self._hosts.load

    def has(self, host: BoxHost) -> bool:
        is_taken = self._taken.get(host.metadata.name) == host.metadata.uid
        return is_taken and host.status.served_by == self._election.lease

    def is_anothers(self, host: BoxHost) -> bool:
        return host.status.served_by not in (None, self._election.lease)

    def seized_at(self, name: str) -> float:
        return self._seized_at.get(name, -math.inf)

    def notice(self, host: BoxHost) -> None:
        if host.metadata.name in self._taken and (host.status.wanted_by or self.is_anothers(host)):
            self._election.expect_rivals()

    async def take(self, host: BoxHost) -> None:
        name, ours = host.metadata.name, self._election.lease
        self._taken.pop(name, None)
        if self.is_anothers(host):
            if not host.status.wanted_by:
                host = await self._write(host, wanted_by=ours)
            if not await self._is_free(name, str(host.status.served_by)):
                return
            self._seized_at[name] = time.monotonic()
        if (host.status.served_by, host.status.wanted_by) != (ours, None):
            host = await self._write(host, served_by=ours, wanted_by=None)
        if host.status.served_by != ours:
            raise ApiError("The CRD of BoxHosts is older than this operator. Run: kubectl apply -f crds/")
        self._taken[name] = host.metadata.uid
        if self._reported.pop(name, None):
            log.info("This operator now serves the host %s.", name)

    async def release(self, host: BoxHost) -> None:
        self._taken.pop(host.metadata.name, None)
        if host.status.served_by == self._election.lease:
            await self._write(host, served_by=None, wanted_by=None)

    async def _is_free(self, host: str, lease: str) -> bool:
        if await self._rivals[lease].is_free(self._kube, lease):
            return True
        if self._reported.get(host) != lease:
            self._reported[host] = lease
            log.warning(
                "The host %s is left to the operator with the Lease %r, until that gives it up or stops. "
                "If this lasts, their selectors overlap.",
                host,
                lease,
            )
        return False

    async def _write(self, host: BoxHost, **fields: str | None) -> BoxHost:
        status = host.status.model_copy(update=fields).model_dump(mode="json", exclude_none=True)
        return await self._hosts.put_status(host.key, host.metadata.resource_version, status)


class _RivalLease:
    def __init__(self) -> None:
        self._observer = LeaseObserver()
        self._turn = asyncio.Lock()
        self._found_held_at = -math.inf

    async def is_free(self, kube: Kube, lease: str) -> bool:
        """A yes is from a new reading. A no is shared among the hosts that ask at about the same time."""
        async with self._turn:
            if time.monotonic() < self._found_held_at + ASK_AGAIN_SECONDS / 2:
                return False
            namespace, _, name = lease.partition("/")
            # Outside its own namespace, an operator may list Leases but not get one.
            listed = [it async for it in kube.each(LEASES, namespace, fields=f"metadata.name={name}")]
            if self._observer.is_free(next(iter(listed), None)):
                return True
            self._found_held_at = time.monotonic()
            return False
