"""The readings of a host's room, and of its guests for quotas, by which one resize is admitted."""

import math
from collections.abc import Sequence
from dataclasses import replace

from boxwright.controller.admission import census
from boxwright.controller.admission.admission import Admission
from boxwright.controller.hosts.connections import HostConnection
from boxwright.controller.store import Store
from boxwright.resize import limits, quota
from boxwright.resize.clock import Clock
from boxwright.resize.ledger import Nodes, Reading
from boxwright.resize.plan import Change, Situation
from boxwright_backends.sizes import Part

_ROOM_KEEPS_SECONDS = 2


class Readings:
    """Each is made afresh, unless the ledger has kept one in which these changes have ample room."""

    def __init__(
        self,
        changes: Sequence[Change],
        connection: HostConnection,
        admission: Admission,
        store: Store,
        clock: Clock,
    ) -> None:
        self._changes = changes
        self._takes_room = any(change.grows and change.part is not Part.CORES for change in changes)
        self._connection = connection
        self._admission = admission
        self._store = store
        self._clock = clock
        self._room: Reading[Nodes] | None = None
        self._room_is_fresh_until = -math.inf

    async def read_room_early(self, situation: Situation) -> None:
        """While the guest is examined."""
        if self._takes_room and not self._kept_room(situation):
            await self._read_room(situation)

    async def at_admission(self, situation: Situation) -> tuple[Reading[Nodes] | None, census.Census | None]:
        """None for what the changes do not draw on. Whether a kept one will do is judged after every wait."""
        globs = quota.globs_to_count(self._changes, situation)
        ledger, host, taken = self._admission.ledger, situation.box.spec.host, None
        while True:
            room = (self._fresh_room() or self._kept_room(situation)) if self._takes_room else None
            guests = (taken or self._kept_census(globs, situation)) if globs else None
            if globs and not guests:
                taken = await census.take(globs, host, self._connection, ledger, self._store)
            elif self._takes_room and not room:
                await self._read_room(situation)
            else:
                return room, guests

    async def _read_room(self, situation: Situation) -> None:
        ledger, host = self._admission.ledger, situation.box.spec.host
        self._room = await ledger.read_room(host, self._connection.read_capacity)
        self._room_is_fresh_until = self._clock.elapsed() + _ROOM_KEEPS_SECONDS

    def _fresh_room(self) -> Reading[Nodes] | None:
        return self._room if self._clock.elapsed() < self._room_is_fresh_until else None

    def _kept_room(self, situation: Situation) -> Reading[Nodes] | None:
        host, guest = situation.box.spec.host, situation.guest
        kept = self._admission.ledger.kept_room(host)
        node = kept.found.get(guest.node) if kept else None
        if not (kept and node and node.guests_listed and self._admission.knows_every_resize_on(host)):
            return None
        # It would seem to need room for its whole size.
        if guest.boot and guest.identity not in node.memory.counted:
            return None
        since = [record for _, record in kept.missed]
        return (
            kept if limits.is_ample(self._changes, replace(situation, node=node, in_flight=since)) else None
        )

    def _kept_census(self, globs: frozenset[str], situation: Situation) -> census.Census | None:
        host, namespace = situation.box.spec.host, situation.box.metadata.namespace
        for covering in dict.fromkeys((globs, quota.all_globs(situation.host))):
            kept = self._admission.ledger.kept(host, covering)
            if kept and self._admission.knows_every_resize_on(host):
                then = replace(situation, counted_guests=census.of_namespace(namespace, kept, self._store))
                if quota.is_ample(self._changes, then, (record for _, record in kept.missed)):
                    return kept
        return None
