"""Reading the guests of a host that count against a namespace's quotas."""

from collections.abc import Sequence, Set
from contextlib import suppress
from dataclasses import replace
from functools import partial

from boxwright.api.box import Box
from boxwright.api.host import BoxHost
from boxwright.api.quantities import amounts_of
from boxwright.controller.hosts.connections import HostConnection
from boxwright.controller.hosts.index import GuestIndex
from boxwright.controller.store import Store
from boxwright.resize import access, quota
from boxwright.resize.ledger import Ledger, Reading
from boxwright.resize.plan import Change, CountedGuest, Situation
from boxwright_backends.contract import FEW_GUESTS, BackendError, GuestNotFound

_WILDCARDS = set("*?[")


async def reading_for(
    changes: Sequence[Change], situation: Situation, connection: HostConnection, ledger: Ledger, store: Store
) -> Reading[list[CountedGuest]] | None:
    """The guests by which to judge these changes. None if no quota limits them."""
    if not (globs := quota.globs_to_count(changes, situation)):
        return None
    host, namespace = situation.box.spec.host, situation.box.metadata.namespace
    if kept := ledger.kept(host, quota.all_globs(situation.host)):
        then = replace(situation, counted_guests=_but_for_others(namespace, kept.found, store))
        if quota.is_ample(changes, then, kept.missed):
            return kept
    return await ledger.read(host, globs, partial(_read_guests, globs, host, connection, store))


def is_kept_for(host: BoxHost, connection: HostConnection) -> bool:
    """Whether the host has quotas, and too many guests to count for each resize."""
    guests = sum(max(node.guests_listed, len(node.memory.counted)) for node in connection.nodes.values())
    return guests > FEW_GUESTS and bool(quota.all_globs(host.spec))


async def keep(host: BoxHost, connection: HostConnection, ledger: Ledger, store: Store) -> None:
    """Count for all its quotas. Like a sweep, this only glances at the guests."""
    name, globs = host.metadata.name, quota.all_globs(host.spec)
    read = partial(_read_guests, globs, name, connection, store, may_lag=True)
    ledger.keep(name, globs, await ledger.read(name, "census", read))


async def _read_guests(
    globs: Set[str], host: str, connection: HostConnection, store: Store, *, may_lag: bool = False
) -> list[CountedGuest]:
    """At least the guests that these globs cover. Boxes fill in for those that a listing leaves out."""
    index = await GuestIndex.read(connection)
    # A rule may list an id, and an index does not have every spelling.
    may_list_ids = bool(
        {glob for glob in globs if not _WILDCARDS & set(glob)} - {it.name for it in index.entries}
    )

    def is_wanted(name: str) -> bool:
        return may_list_ids or access.matches(name, globs)

    listed = await index.guests_of(
        [entry for entry in index.entries if is_wanted(entry.name)], may_lag=may_lag
    )
    guests = {guest.identity: quota.counted(guest) for guest in listed}
    for box in store.boxes.by_index("host", host):
        known = box.status.guest
        is_unlisted = known and known.id not in guests and is_wanted(known.name)
        if is_unlisted and (guest := await _unlisted_guest(box, connection)):
            guests.setdefault(guest.identity, guest)
    return list(guests.values())


def counting_for(namespace: str, guests: Reading[list[CountedGuest]], store: Store) -> list[CountedGuest]:
    """The guests, but for other namespaces', and with every resize that the reading may have missed."""
    counting = _but_for_others(namespace, guests.found, store)
    return quota.with_resizes(counting, (record for _, record in guests.overlapping))


def _but_for_others(namespace: str, guests: list[CountedGuest], store: Store) -> list[CountedGuest]:
    return [guest for guest in guests if not _is_anothers(guest, namespace, store)]


async def _unlisted_guest(box: Box, connection: HostConnection) -> CountedGuest | None:
    """The Box's guest, at its last known size if it cannot be read. None if the host says that it is gone."""
    assert box.status.guest
    if connection.node_of(box.guest_name) not in connection.lagging_nodes():
        with suppress(BackendError):
            try:
                return quota.counted(await connection.backend.observe(box.guest_name))
            except GuestNotFound:
                if await connection.backend.confirms_absence(box.guest_name, box.status.guest.id):
                    return None
    # Status shows no size for a guest that is not found, which may only be hidden.
    size = box.status.has or amounts_of(box.status.reached)
    return CountedGuest(box.status.guest.id, box.status.guest.name, {box.guest_name}, size)


def _is_anothers(guest: CountedGuest, namespace: str, store: Store) -> bool:
    owners = {
        box.metadata.namespace
        for box in store.boxes.by_index("guest", guest.identity)
        if (host := store.host(box.spec.host)) and access.rules_for(host, box, guest.name)
    }
    return bool(owners) and namespace not in owners
