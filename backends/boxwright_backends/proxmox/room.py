"""Each node's room."""

import asyncio
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from boxwright_backends.contract import BackendError, Node, Supply, Unreachable
from boxwright_backends.proxmox.api import Api, Forbidden
from boxwright_backends.proxmox.fan_out import FanOut
from boxwright_backends.proxmox.listing import Listing, ListingCache, Row
from boxwright_backends.proxmox.observer import Observer
from boxwright_backends.sizes import CORE, GI, round_down

# For this long, a guest's cached status is better than the listing, which may not show a resize yet.
_NEWER_THAN_LISTING_SECONDS = 90
# Asked for all, a node would also wait for each backup server.
_GUEST_CONTENT = "images,rootdir"


class NodeStatus(NamedTuple):
    status: Row
    storages: Sequence[Row]


class Room:
    def __init__(self, api: Api, listings: ListingCache, observer: Observer) -> None:
        self._api = api
        self._listings = listings
        self._observer = observer
        self._other_use: dict[str, int] = {}
        self._statuses: FanOut[NodeStatus] = FanOut(self._ask_node)

    def is_slow(self, node: str) -> bool:
        return node in self._statuses.slow

    async def read(self) -> Sequence[Node]:
        """Read every node. A slow one is given with its last figures, or left out while it has none."""
        listing, answers = await self._listings.fresh(), self._statuses.answers
        names = {name for name in listing.nodes if not listing.is_offline(name)}
        if not names:
            raise Unreachable("Proxmox lists no node that is online. Check the cluster.")
        answered = await self._statuses.ask(names)
        while answered != names and not any(isinstance(answers[name], NodeStatus) for name in answered):
            answered |= await self._statuses.wait_for_any(names - answered)
        latest = {name: answers[name] for name in sorted(names) if name in answers}
        nodes = [
            self._node(name, each, listing, is_fresh=name in answered)
            for name, each in latest.items()
            if isinstance(each, NodeStatus)
        ]
        for each in latest.values():
            if isinstance(each, BackendError) and (isinstance(each, Forbidden) or not nodes):
                raise each
        return nodes

    async def catch_up(self, node: str) -> None:
        """Wait for a slow node's figures, which `read` does not do, before a change there."""
        if self.is_slow(node):
            await self._statuses.wait_for_any([node])

    def close(self) -> None:
        self._statuses.close()

    async def _ask_node(self, name: str) -> NodeStatus:
        status, storages = await asyncio.gather(
            self._api.get(f"nodes/{name}/status"),
            self._api.get(f"nodes/{name}/storage", content=_GUEST_CONTENT),
        )
        return NodeStatus(status, storages)

    def _node(self, name: str, figures: NodeStatus, listing: Listing, *, is_fresh: bool) -> Node:
        status, storages = figures
        guests = [row for row in listing.guests.values() if row["node"] == name]
        disks = {
            storage["storage"]: Supply(
                int(storage["total"]),
                int(storage["total"]) - int(storage["avail"]),
                is_shared=bool(storage.get("shared")),
            )
            for storage in storages
            # An iSCSI target has no space of its own to count.
            if storage.get("active") and storage["total"]
        }
        memory = self._memory(name, status["memory"], guests)
        return Node(name, status["cpuinfo"]["cpus"] * CORE, memory, disks, len(guests) if is_fresh else 0)

    def _memory(self, node: str, figures: Mapping[str, int], guests: Sequence[Row]) -> Supply:
        """What running guests were promised, and what else the node uses: itself, caches, unseen guests."""
        promised, touched, counted = 0, 0, {}
        for row in guests:
            size = int(row.get("maxmem", 0)) if row["status"] not in ("stopped", "unknown") else 0
            guest_status = row
            if entry := self._observer.cache.get(int(row["vmid"])):
                if time.monotonic() - entry.at < _NEWER_THAN_LISTING_SECONDS:
                    size = entry.info.memory if entry.info.boot else 0
                    guest_status = entry.info.status
                counted[entry.info.identity] = size
            promised += size
            # A VM's `mem` is its own view, and the node has usually given it all that it may have.
            touched += min(size, int(guest_status.get("mem" if row["type"] == "lxc" else "memhost", size)))
        return Supply(figures["total"], promised + self._steady_use(node, figures["used"] - touched), counted)

    def _steady_use(self, node: str, other_use: int) -> int:
        """Round to whole Gi, and keep the last figure while near, so that room at rest stays the same."""
        last = self._other_use.get(node)
        if last is None or not last - GI // 4 <= other_use < last + GI + GI // 4:
            self._other_use[node] = int(round_down(max(0, other_use), GI))
        return self._other_use[node]
