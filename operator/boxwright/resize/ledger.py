"""Admission: one resize at a time is judged against a host's room and quotas, and counted from then on."""

import asyncio
import heapq
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, TypeAlias, TypeVar
from weakref import WeakSet, WeakValueDictionary

from boxwright.api.record import Record
from boxwright_backends.contract import FEW_GUESTS, LIST_KEEPS_SECONDS, Node

T = TypeVar("T")
Nodes: TypeAlias = Mapping[str, Node]

_GUESTS_SAMPLED = 32
# Each admission adds up all that a reading has missed.
_MOST_MISSED = 200


class Reading(Generic[T]):
    """What a host said at some time."""

    found: T

    def __init__(self, number: int, in_flight: Mapping[Hashable, Record]) -> None:
        self.number = number
        self._began_at = asyncio.get_running_loop().time()
        self.overlapping = list(in_flight.items())
        """Each resize that it may have missed, by Box, ended or not. The ledger goes on adding to them."""

    @property
    def is_too_old(self) -> bool:
        age = asyncio.get_running_loop().time() - self._began_at
        return age > LIST_KEEPS_SECONDS or len(self.overlapping) > _MOST_MISSED

    @property
    def missed(self) -> list[tuple[Hashable, Record]]:
        """The same, each once."""
        return list({(box, it.started_at): (box, it) for box, it in self.overlapping}.values())


@dataclass
class _Readers:
    """Those who want one kind of reading of a host. They take turns, and those who wait share one."""

    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    begun: int = 0
    last: Reading[Any] | None = None


class Ledger:
    """The resizes in flight, from the moment of admission: a record reaches the API server only later.

    BoxHosts that count the same guest are one machine, and share its room and its restart slots.
    """

    def __init__(self) -> None:
        self._records: dict[Hashable, tuple[str, Record]] = {}
        self._readers: WeakValueDictionary[tuple[str, Hashable], _Readers] = WeakValueDictionary()
        self._readings: defaultdict[str, WeakSet[Reading[Any]]] = defaultdict(WeakSet)
        self._kept: defaultdict[str, dict[Hashable, Reading[Any]]] = defaultdict(dict)
        self._sampled_guests: dict[str, set[str]] = {}
        self._twins: defaultdict[str, set[str]] = defaultdict(set)

    def admit(
        self,
        box: Hashable,
        host: str,
        room: Reading[Nodes] | None,
        decide: Callable[[Nodes, list[Record]], tuple[T, Record | None]],
    ) -> T:
        """Has `decide` go by this room and what it may have missed, and enters the record it gives.

        With no `room`, for a change that takes none, `decide` gets no nodes.
        """
        in_flight = self.on(host)
        ended = [
            (key, _holding_only_room(each))
            for key, each in (room.missed if room else ())
            if key not in in_flight or in_flight[key].started_at != each.started_at
        ]
        others = [each for key, each in (*ended, *in_flight.items()) if key != box]
        decision, record = decide(room.found if room else {}, others)
        if record:
            self.enter(box, host, record)
        return decision

    async def read_room(self, host: str, read_nodes: Callable[[], Awaitable[Nodes]]) -> Reading[Nodes]:
        return self._note_room(host, await self.read(host, "room", read_nodes))

    async def probe_room(self, host: str, read_nodes: Callable[[], Awaitable[Nodes]]) -> None:
        """A resync's reading. It waits for no resize's, which may hang."""
        self._note_room(host, await self.read(host, "probe", read_nodes))

    def kept_room(self, host: str) -> Reading[Nodes] | None:
        """The last reading, if it took a list of many guests."""
        return self.kept(host, "room")

    def keep(self, host: str, kind: Hashable, reading: Reading[Any] | None) -> None:
        """For later resizes to go by, where each would otherwise list many guests."""
        kept = self._kept[host] | {kind: reading}
        self._kept[host] = {key: each for key, each in kept.items() if each and not each.is_too_old}

    def kept(self, host: str, kind: Hashable) -> Reading[Any] | None:
        reading = self._kept.get(host, {}).get(kind)
        return None if not reading or reading.is_too_old else reading

    async def read(self, host: str, kind: Hashable, read: Callable[[], Awaitable[T]]) -> Reading[T]:
        """A reading that began after this call did. One of another kind does not wait for it."""
        readers = self._readers.setdefault((host, kind), _Readers())
        begun_before = readers.begun
        async with readers.turn:
            if not readers.last or readers.last.number <= begun_before:
                readers.begun += 1
                reading: Reading[T] = Reading(readers.begun, self.on(host))
                self._readings[host].add(reading)
                reading.found = await read()
                readers.last = reading
            return readers.last

    def enter(self, box: Hashable, host: str, record: Record) -> None:
        self._records[box] = (host, record)
        for name in self.machine_of(host):
            for reading in self._readings.get(name, ()):
                reading.overlapping.append((box, record))

    def release(self, box: Hashable) -> str | None:
        """Remove the Box's resize. Returns its host, or None if there was none."""
        return self._records.pop(box)[0] if box in self._records else None

    def record_of(self, box: Hashable) -> Record | None:
        return self._records[box][1] if box in self._records else None

    def on(self, host: str) -> dict[Hashable, Record]:
        machine = self.machine_of(host)
        return {box: record for box, (its_host, record) in self._records.items() if its_host in machine}

    def is_resizing(self, guest: str, *, but_for: Hashable) -> bool:
        return any(record.guest == guest and box != but_for for box, (_, record) in self._records.items())

    def machine_of(self, host: str) -> Collection[str]:
        """The names of the BoxHosts for this one's machine."""
        return {host, *self._twins.get(host, ())}

    def _note_room(self, host: str, reading: Reading[Nodes]) -> Reading[Nodes]:
        has_many = sum(node.guests_listed for node in reading.found.values()) > FEW_GUESTS
        self.keep(host, "room", reading if has_many else None)
        self._find_twins(host, reading.found)
        return reading

    def _find_twins(self, host: str, nodes: Nodes) -> None:
        """Find the BoxHosts that count the same guests. They stay twins, as those guests may all stop."""
        supplies = (supply for node in nodes.values() for supply in (node.memory, *node.disks.values()))
        guests = {guest for supply in supplies for guest in supply.counted}
        sample = self._sampled_guests[host] = set(heapq.nsmallest(_GUESTS_SAMPLED, guests))
        for other, its_sample in self._sampled_guests.items():
            if other != host and sample & its_sample:
                self._twins[host].add(other)
                self._twins[other].add(host)

    def forget(self, host: str) -> None:
        self._kept.pop(host, None)
        self._sampled_guests.pop(host, None)
        for twin in self._twins.pop(host, ()):
            self._twins[twin].discard(host)


def _holding_only_room(ended: Record) -> Record:
    """With no stop among its steps, it takes no restart slot."""
    return ended.model_copy(update={"steps": ended.changes})
