"""Reading the guests of a host that count against a namespace's quotas."""

from collections.abc import Set
from contextlib import suppress
from functools import partial
from typing import TypeAlias

from boxwright.api.box import Box
from boxwright.api.quantities import amounts_of
from boxwright.controller.hosts.connections import HostConnection
from boxwright.controller.hosts.index import GuestIndex
from boxwright.controller.store import Store
from boxwright.resize import access, quota
from boxwright.resize.ledger import Ledger, Reading
from boxwright.resize.plan import CountedGuest
from boxwright_backends.contract import FEW_GUESTS, BackendError, GuestNotFound

_WILDCARDS = set("*?[")


Census: TypeAlias = Reading[list[CountedGuest]]


def has_many_guests(connection: HostConnection) -> bool:
    nodes = connection.nodes.values()
    return sum(max(node.guests_listed, len(node.memory.counted)) for node in nodes) > FEW_GUESTS


async def take(
    globs: frozenset[str],
    host: str,
    connection: HostConnection,
    ledger: Ledger,
    store: Store,
    *,
    may_lag: bool = False,
) -> Census:
    """Count afresh. Of many guests, the ledger keeps the count."""
    read = partial(_read_guests, globs, host, connection, store, may_lag=may_lag)
    counted = await ledger.read(host, (globs, may_lag), read)
    ledger.keep(host, globs, counted if has_many_guests(connection) else None)
    return counted


async def _read_guests(
    globs: Set[str], host: str, connection: HostConnection, store: Store, *, may_lag: bool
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


def of_namespace(namespace: str, census: Census, store: Store) -> list[CountedGuest]:
    """The guests as they were counted, but for other namespaces'."""
    return [guest for guest in census.found if not _is_anothers(guest, namespace, store)]


def counting_for(namespace: str, census: Census, store: Store) -> list[CountedGuest]:
    """The same, with every resize that the count may have missed."""
    missed = (record for _, record in census.overlapping)
    return quota.with_resizes(of_namespace(namespace, census, store), missed)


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
