"""The cluster's list of resources: where each guest is, and figures that lag by some 10 s."""

import asyncio
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

from boxwright_backends.contract import (
    FEW_GUESTS,
    LIST_KEEPS_SECONDS,
    BackendError,
    GuestNotFound,
    Refused,
    Unreachable,
)
from boxwright_backends.proxmox.api import Api
from boxwright_backends.proxmox.fan_out import FanOut
from boxwright_backends.proxmox.privileges import TO_SEE
from boxwright_backends.proxmox.reading import Address, vmid_in

Row: TypeAlias = Mapping[str, Any]

FRESH_SECONDS = 10
"""How long a listing is used. Proxmox renews its figures no more often."""


def address_of(row: Row) -> Address:
    return Address(row["node"], row["type"], int(row["vmid"]))


def not_found(name: str) -> GuestNotFound:
    return GuestNotFound(
        f"Proxmox shows no guest {name!r}. A guest is a name or a VMID, and the token needs {TO_SEE} on it."
    )


@dataclass(frozen=True)
class Listing:
    asked_at: float = -float("inf")
    nodes: Mapping[str, Row] = field(default_factory=dict)
    guests: Mapping[int, Row] = field(default_factory=dict)
    storage_types: Mapping[str, str] = field(default_factory=dict)

    def is_offline(self, node: str) -> bool:
        return self.nodes.get(node, {}).get("status") == "offline"

    @cached_property
    def _by_name(self) -> dict[str | None, list[Row]]:
        by_name: dict[str | None, list[Row]] = {}
        for row in self.guests.values():
            by_name.setdefault(row.get("name"), []).append(row)
        return by_name

    def find(self, name: str) -> Row | None:
        if vmid := vmid_in(name):
            return self.guests.get(vmid)
        named = self._by_name.get(name, [])
        named = [row for row in named if not row.get("template")] or named
        if len(named) > 1:
            vmids = ", ".join(sorted(str(row["vmid"]) for row in named))
            raise Refused(
                f"Several guests are named {name!r}: VMIDs {vmids}. "
                "Use the VMID as spec.guest, or rename one."
            )
        return named[0] if named else None

    def why_not_found(self, name: str) -> BackendError:
        silent = sorted({row["node"] for row in self.guests.values() if "name" not in row})
        if silent and not vmid_in(name):
            return Unreachable(
                f"No guest on the nodes that answer is named {name!r}, and those on {', '.join(silent)} "
                "cannot be read. Check the name, and that every node is up."
            )
        return not_found(name)


class ListingCache:
    """The latest listing, shared by every caller."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self.latest = Listing()
        self._lock = asyncio.Lock()
        self._failure: tuple[float, BackendError] | None = None
        self._node_lists: FanOut[list[Row]] = FanOut(api.get)

    def close(self) -> None:
        self._node_lists.close()

    async def recent(self) -> Listing:
        if time.monotonic() - self.latest.asked_at < FRESH_SECONDS:
            return self.latest
        return await self._asked_since(time.monotonic() - FRESH_SECONDS)

    async def to_find(self, name: str) -> Listing:
        """One that says where to try for this guest. Of many guests, the last resync's will do."""
        last = self.latest
        if len(last.guests) > FEW_GUESTS and time.monotonic() - last.asked_at < LIST_KEEPS_SECONDS:
            with suppress(Refused):
                if (row := last.find(name)) and not last.is_offline(row["node"]):
                    return last
        return await self.recent()

    async def fresh(self) -> Listing:
        return await self._asked_since(time.monotonic())

    async def _asked_since(self, moment: float) -> Listing:
        arrived = time.monotonic()
        async with self._lock:
            if self.latest.asked_at < moment:
                # Those who waited for a call share its failure, so a dead host costs them one timeout.
                if self._failure and self._failure[0] > arrived:
                    raise self._failure[1]
                try:
                    self.latest = await self._read()
                except BackendError as error:
                    self._failure = (time.monotonic(), error)
                    raise
            return self.latest

    async def _read(self) -> Listing:
        asked_at = time.monotonic()
        rows = await self._api.get("cluster/resources")
        guests = {int(row["vmid"]): row for row in rows if row["type"] in ("lxc", "qemu")}
        nodes = {row["node"]: row for row in rows if row["type"] == "node"}
        types = {row["storage"]: row["plugintype"] for row in rows if row["type"] == "storage"}
        listing = Listing(asked_at, nodes, guests, types)
        # A guest is listed without its name while it is new, or its node's status daemon is down.
        nameless = [
            row for row in guests.values() if "name" not in row and not listing.is_offline(row["node"])
        ]
        paths = {f"nodes/{row['node']}/{row['type']}" for row in nameless}
        await self._node_lists.ask(paths)
        for answer in map(self._node_lists.answers.get, paths):
            for own in answer if isinstance(answer, list) else ():
                if (row := guests.get(int(own["vmid"]))) and "name" not in row:
                    guests[int(own["vmid"])] = {**row, **own, "maxcpu": own.get("cpus")}
        return listing
