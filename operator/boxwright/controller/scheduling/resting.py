"""The Boxes at rest, which have no timers and get no passes: a sweep compares their guests with the last.

This is what lets 10,000 Boxes rest on a small share of a core.
"""

import asyncio
import logging
from collections.abc import AsyncIterator
from typing import NamedTuple

from boxwright.api import consent
from boxwright.api.box import Box
from boxwright.api.reasons import Reason
from boxwright.controller.hosts.connections import HostConnection, HostConnections, Obstacle
from boxwright.controller.store import Key, Store
from boxwright_backends.contract import BackendError, Guest

log = logging.getLogger(__name__)

# The pause leaves the event loop to edits, where a backend answers from memory.
_BATCH, _PAUSE_SECONDS = 100, 0.005


def is_at_rest(box: Box) -> bool:
    known, offer = box.status, consent.offered(box)
    is_ready = known.ready is not None and known.ready.reason == Reason.AT_SIZE
    has_work = known.file_system_pending or (offer and offer.now)
    return is_ready and known.reached == known.target and not has_work


class Place(NamedTuple):
    """Nodes fail apart, so each has its own sweep."""

    node: str
    host: str


class _Seen(NamedTuple):
    guest_name: str
    digest: int | None
    """Of the guest, as the Box's last pass saw it. None once the Box or its claimants have changed."""


class RestingBoxes:
    """An edit of a host or a class wakes its Boxes, so a sweep reads nothing from the cache but its host."""

    def __init__(self, store: Store, connections: HostConnections) -> None:
        self._store = store
        self._connections = connections
        self._seen: dict[Place, dict[Key, _Seen]] = {}
        self._places: dict[Key, Place] = {}

    def note(self, box: Box, guest: Guest, connection: HostConnection, claimants: list[Key]) -> None:
        """Remember a Box that is at rest. `claimants` are as they were when the pass began."""
        self.forget(box.key)
        if is_at_rest(box):
            cached = self._store.boxes.get(box.key)
            is_latest = cached and cached.metadata.resource_version == box.metadata.resource_version
            digest = _digest(guest, connection) if is_latest and claimants == self.claimants(box) else None
            place = self._places[box.key] = Place(guest.node, box.spec.host)
            self._seen.setdefault(place, {})[box.key] = _Seen(box.guest_name, digest)

    def note_change(self, box: Box) -> None:
        """The next sweep gives it a pass, and any other Box that has its guest."""
        for key in (box.key, *self.claimants(box)):
            if place := self._places.get(key):
                self._seen[place][key] = self._seen[place][key]._replace(digest=None)

    def forget(self, key: Key) -> None:
        """Only for a Box that has a pass coming, as no sweep looks at it again."""
        if place := self._places.pop(key, None):
            del self._seen[place][key]
            if not self._seen[place]:
                del self._seen[place]

    def place_of(self, key: Key) -> Place | None:
        return self._places.get(key)

    def has_any_at(self, place: Place) -> bool:
        return place in self._seen

    def claimants(self, box: Box) -> list[Key]:
        return self._store.boxes.keys_by_index("guest", box.status.guest.id) if box.status.guest else []

    async def sweep(self, place: Place) -> AsyncIterator[Key]:
        """The Boxes that differ from what their last pass saw, or whose guests cannot be read."""
        keys = list(self._seen.get(place, ()))
        for start in range(0, len(keys), _BATCH):
            if start:
                await asyncio.sleep(_PAUSE_SECONDS)
            for key in await self._differing(place, keys[start : start + _BATCH]):
                yield key

    async def _differing(self, place: Place, keys: list[Key]) -> list[Key]:
        resting = self._seen.get(place, {})
        before = {key: resting[key] for key in keys if key in resting}
        try:
            connection = self._connections.to(self._connections.named(place.host))
            async with connection.in_use():
                guests = await connection.backend.glance_at([each.guest_name for each in before.values()])
        except (BackendError, Obstacle) as error:
            # Their passes meet it again, and report it.
            log.debug("The sweep of %s failed. %s", place.host, error)
            return list(before)
        # One that has had a pass meanwhile, or has one coming, was seen later than this.
        resting = self._seen.get(place, {})
        return [
            key
            for key, seen in before.items()
            if resting.get(key) == seen
            and not ((guest := guests.get(seen.guest_name)) and _digest(guest, connection) == seen.digest)
        ]


def _digest(guest: Guest, connection: HostConnection) -> int:
    ways = [
        (can.grow, can.shrink, can.step, can.plugging and can.plugging.sizes[-1])
        for can in guest.abilities.values()
    ]
    seen = (guest.identity, guest.name, guest.node, guest.state, guest.boot, *guest.size.items(), *ways)
    return hash((guest.node in connection.nodes, seen))
