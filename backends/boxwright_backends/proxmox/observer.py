"""Finding and reading guests, with a cache for those at rest."""

import asyncio
import logging
import random
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from boxwright_backends.contract import BackendError, Guest, Refused, Unreachable
from boxwright_backends.proxmox.api import Api, Failed, Forbidden, Undelivered
from boxwright_backends.proxmox.container import Container
from boxwright_backends.proxmox.drives import Drive
from boxwright_backends.proxmox.listing import (
    FRESH_SECONDS,
    Listing,
    ListingCache,
    Row,
    address_of,
    not_found,
)
from boxwright_backends.proxmox.permissions import Permissions
from boxwright_backends.proxmox.privileges import TO_SEE
from boxwright_backends.proxmox.reading import Address, GuestInfo, vmid_in
from boxwright_backends.proxmox.tasks import Tasks
from boxwright_backends.proxmox.vm import Vm
from boxwright_backends.proxmox.volumes import Volumes
from boxwright_backends.pruning import keep_only
from boxwright_backends.sizes import Part

log = logging.getLogger(__name__)

# What the listing cannot show, such as a volume grown behind Proxmox's back, is seen after this long.
_TRUSTED_SECONDS = (3600, 7200)
_UPTIME_LAG_SECONDS = 60


@dataclass(frozen=True)
class CacheEntry:
    info: GuestInfo
    at: float
    trusted_until: float
    volume_read_at: float
    """When the root volume's size was read."""
    all_volumes_read_at: float

    def agrees_with(self, row: Row) -> bool:
        """Whether the listing shows no change. Its rows hold older copies of status/current's figures."""
        info, status, now = self.info, self.info.status, time.monotonic()
        seen = (
            info.address,
            info.name,
            info.lock,
            status.get("qmpstatus", status["status"]),
            *(float(status.get(key) or 0) for key in ("cpus", "maxmem", "maxdisk")),
        )
        listed = (
            address_of(row),
            *(row.get(key) for key in ("name", "lock", "status")),
            *(float(row.get(key) or 0) for key in ("maxcpu", "maxmem", "maxdisk")),
        )
        uptime = status.get("uptime", 0) + now - self.at if info.boot else 0
        is_same_boot = row.get("uptime", 0) + _UPTIME_LAG_SECONDS >= uptime
        return seen == listed and is_same_boot and now < self.trusted_until


class Observer:
    def __init__(self, api: Api, listings: ListingCache, tasks: Tasks) -> None:
        self._api = api
        self._listings = listings
        self._tasks = tasks
        self._cluster: str | None = None
        self._volumes = Volumes(api)
        self.cache: dict[int, CacheEntry] = {}

    async def glance(self, name: str) -> GuestInfo:
        listing = await self._listings.recent()
        row = listing.find(name)
        entry = self.cache.get(int(row["vmid"])) if row else None
        if row and entry and entry.agrees_with(row) and not listing.is_offline(row["node"]):
            return entry.info
        return await self.observe(name)

    async def observe(self, name: str) -> GuestInfo:
        listing = await self._listings.to_find(name)
        tried, failure = None, None
        if row := listing.find(name):
            tried = address_of(row)
            try:
                return await self._read_named(name, tried, listing)
            except BackendError as error:
                failure = error
        # A guest that moved, one that was deleted and one of another kind all get the same answer.
        listing = await self._listings.fresh()
        if not (row := listing.find(name)):
            raise listing.why_not_found(name)
        if failure and address_of(row) == tried:
            raise failure
        return await self._read_named(name, address_of(row), listing)

    async def confirms_absence(self, spelling: str) -> bool:
        """The listing leaves out what the token may not audit, but any token may ask if a VMID is free."""
        if not (vmid := vmid_in(spelling)):
            return not await Permissions(self._api).lacking("/vms", [TO_SEE])
        if vmid in self._listings.latest.guests:
            # What has the VMID can be seen, and was not taken for this guest.
            return True
        try:
            await self._api.get("cluster/nextid", vmid=vmid)
        except Refused:
            return False
        return True

    async def refresh(self, guest: Guest) -> GuestInfo:
        """Read the same guest again, wherever it is now."""
        return await self.observe(guest.identity)

    def last(self, guest: Guest) -> GuestInfo | None:
        entry = self.cache.get(Address.of(guest).vmid)
        return entry.info if entry and entry.info.identity == guest.identity else None

    def forget_those_gone(self) -> set[str]:
        """Drop the guests that are no longer listed, and return the identities that are left."""
        keep_only(self._listings.latest.guests, self.cache)
        return {entry.info.identity for entry in self.cache.values()}

    def invalidate_volume(self, address: Address, drive: Drive) -> None:
        """Forget a volume's size: a failed resize may have grown it, and not changed the config."""
        if not (entry := self.cache.get(address.vmid)):
            return
        if drive.key == entry.info.root_key:
            self.cache[address.vmid] = replace(entry, volume_read_at=-float("inf"))
        else:
            sizes = {each: size for each, size in entry.info.volume_sizes.items() if each != drive}
            self.cache[address.vmid] = replace(entry, info=replace(entry.info, volume_sizes=sizes))

    async def with_volumes_afresh(self, info: GuestInfo, drives: Sequence[Drive]) -> GuestInfo:
        """Read the real sizes of these drives, which are on one storage."""
        if not drives[0].storage:
            return info
        info = replace(info, volume_sizes={**info.volume_sizes, **await self._volumes.sizes(info, drives)})
        self._remember(info, time.monotonic() if info.drives.get(Part.DISK) in drives else None)
        return info

    async def _read_named(self, name: str, address: Address, listing: Listing) -> GuestInfo:
        if listing.is_offline(address.node):
            raise Unreachable(f"The guest's node {address.node} is offline.")
        info = await self._read(address, listing)
        if name not in (info.name, info.identity, str(address.vmid)):
            raise not_found(name)
        return info

    async def _read(self, address: Address, listing: Listing) -> GuestInfo:
        config, status, tasks = await asyncio.gather(
            self._api.get(f"{address.path}/config", current=1),
            self._api.get(f"{address.path}/status/current"),
            self._tasks.active(address),
        )
        info = (Container if address.kind == "lxc" else Vm)(
            cluster=await self._cluster_id(address.node),
            address=address,
            config=config,
            status=status,
            tasks=frozenset(tasks.values()),
            node_cpus=listing.nodes.get(address.node, {}).get("maxcpu"),
            storage_types=listing.storage_types,
        )
        return await self._with_volumes(info)

    async def _with_volumes(self, info: GuestInfo) -> GuestInfo:
        """Add the volumes' real sizes. Asking runs a program on the node, so most are carried over.

        A resize by Proxmox changes a drive's line, and that makes it a drive that was never asked about.
        """
        last = self.cache.get(info.address.vmid)
        known = last.info.volume_sizes if last and last.info.identity == info.identity else {}
        all_are_due = not last or time.monotonic() - last.all_volumes_read_at > min(_TRUSTED_SECONDS)
        drives = [drive for drive in info.drives.values() if drive.storage]
        info = replace(info, volume_sizes={drive: known.get(drive) for drive in drives})
        root = info.drives.get(Part.DISK)
        is_recent = last and time.monotonic() - last.volume_read_at < FRESH_SECONDS
        is_settled = root and known.get(root) == root.declared and "resize" not in info.tasks
        due: dict[str | None, list[Drive]] = {}
        for drive in drives:
            if all_are_due or drive not in known or (drive == root and not (is_recent and is_settled)):
                due.setdefault(drive.storage, []).append(drive)
        for on_one_storage in due.values():
            try:
                info = await self.with_volumes_afresh(info, on_one_storage)
            except (Forbidden, Failed, Undelivered) as error:
                # Cores and memory can do without it. Before a disk changes, it is insisted on.
                log.debug("A volume of %s was not read. %s", info.address.vmid, error)
        self._remember(info, None, read_all=all_are_due)
        return info

    def _remember(self, info: GuestInfo, volume_read_at: float | None, *, read_all: bool = False) -> None:
        now, last = time.monotonic(), self.cache.get(info.address.vmid)
        if volume_read_at is None:
            volume_read_at = last.volume_read_at if last else -float("inf")
        all_read_at = last.all_volumes_read_at if last and not read_all else now
        self.cache[info.address.vmid] = CacheEntry(
            info, now, now + random.uniform(*_TRUSTED_SECONDS), volume_read_at, all_read_at
        )

    async def _cluster_id(self, node: str) -> str:
        """The fingerprint of the cluster's own CA, which all its nodes share and any token may read."""
        if self._cluster is None:
            certificates = await self._api.get(f"nodes/{node}/certificates/info")
            self._cluster = "".join(
                each["fingerprint"] for each in certificates if each.get("filename") == "pve-root-ca.pem"
            )
        return self._cluster
