"""The hosts that this operator serves, and the Boxes that it needs for that."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from datetime import datetime, timedelta

from boxwright.api.box import Box
from boxwright.api.host import BoxHost
from boxwright.controller.leadership.assignment import Assignments
from boxwright.controller.scope import Coverage
from boxwright.controller.selector import HostSelector
from boxwright.controller.store import Store

_LONGEST_RESIZE = timedelta(hours=1)


class HostShard:
    """A host that does not exist is every operator's, so that its Boxes are reported.

    Of another shard's hosts nothing is cached, unless one may be the same machine as one of ours. Its Boxes'
    claims then count, as a guest has one Box however it is reached.
    """

    def __init__(
        self, selector: HostSelector, store: Store, assignments: Assignments, wake_host: Callable[[str], None]
    ) -> None:
        self._selector = selector
        self._store = store
        self._assignments = assignments
        self._wake_host = wake_host
        self._unselected: set[str] = set()
        self._nodes: defaultdict[str, set[tuple[object, str]]] = defaultdict(set)
        """By host: each node that it was seen to have, as its backend and its name."""
        self._hosts_with: defaultdict[tuple[object, str], set[str]] = defaultdict(set)
        self._behind: Counter[str] = Counter()
        """The hosts for which the cache may lack Boxes or records, and how often that was found."""

    def selects(self, name: str) -> bool:
        return name not in self._unselected

    def serves(self, name: str) -> bool:
        host = self._store.host(name)
        return not host or (self.selects(name) and self._assignments.has(host))

    def is_ready(self, name: str) -> bool:
        """Whether it serves the host, and has every Box that a pass there depends on."""
        return name not in self._behind and self.serves(name)

    def seized_at(self, name: str) -> float:
        """When it last took any host of this one's machine from another shard."""
        return max(map(self._assignments.seized_at, {name, *self.on_machine_of(name)}))

    def apply_change(self, name: str, host: BoxHost | None) -> None:
        was_selected = self.selects(name)
        if host and not self._selector.matches(host.metadata.labels):
            self._unselected.add(name)
        else:
            self._unselected.discard(name)
        if host:
            self._assignments.notice(host)
            if self._assignments.is_anothers(host):
                self._behind[name] += 1
            self.note_nodes(host, host.status.node_names)
        if was_selected != self.selects(name) or not host:
            affected = {name, *self.on_machine_of(name)}
            if not host:
                self._forget_nodes(name)
            self._update_scope(affected)
            self._wake_host(name)

    def note_nodes(self, host: BoxHost, names: Iterable[str]) -> None:
        name = host.metadata.name
        if new := {(host.spec.backend_name, node) for node in names} - self._nodes[name]:
            self._nodes[name] |= new
            for node in new:
                self._hosts_with[node].add(name)
            self._update_scope(self.on_machine_of(name))

    async def take(self, name: str) -> None:
        """Make a selected host ready, unless another operator has it."""
        if (host := self._store.host(name)) and not self._assignments.has(host):
            await self._assignments.take(host)
        while name in self._behind and self.serves(name):
            times = self._behind[name]
            await self._store.boxes.load()
            if self._behind[name] == times:
                del self._behind[name]

    async def release(self, name: str) -> None:
        if host := self._store.host(name):
            await self._assignments.release(host)

    def may_be_anothers(self, box: Box, owner: str, now: datetime) -> bool:
        """Whether another operator may still be ending this Box's resize, though its BoxHost is gone."""
        record = box.status.resize
        return bool(
            self._selector.is_partial
            and record
            and record.owner != owner
            and not self._store.host(box.spec.host)
            and now < record.started_at + _LONGEST_RESIZE
        )

    def on_machine_of(self, name: str) -> set[str]:
        """The hosts that may be the same machine as this one."""
        return {host for node in self._nodes.get(name, ()) for host in self._hosts_with[node]}

    def _forget_nodes(self, name: str) -> None:
        for node in self._nodes.pop(name, ()):
            self._hosts_with[node].discard(name)
            if not self._hosts_with[node]:
                del self._hosts_with[node]

    def _update_scope(self, hosts: Iterable[str]) -> None:
        boxes = self._store.boxes
        for name in hosts:
            before = boxes.scope.coverage_of(name)
            if self.selects(name):
                coverage, dependants = Coverage.ALL, {name}
            else:
                dependants = self.on_machine_of(name) - self._unselected
                coverage = Coverage.CLAIMS if dependants else Coverage.NONE
            if coverage is not before:
                boxes.scope.set_coverage(name, coverage)
            if coverage > before:
                self._behind.update(dependants)
                for dependant in dependants:
                    self._wake_host(dependant)
            elif coverage < before:
                for box in boxes.by_index("host", name):
                    if not coverage.includes(has_claim=bool(box.status.guest)):
                        boxes.evict(box.key)
