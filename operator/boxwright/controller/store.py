"""The operator's cache of the cluster, and its reads and writes of the cached objects."""

import asyncio
import logging
import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

from pydantic import ValidationError

from boxwright.api.box import Box, read_box
from boxwright.api.box_class import BoxClass
from boxwright.api.forgotten import ForgottenGuest
from boxwright.api.guest_list import GuestList
from boxwright.api.hold import Hold
from boxwright.api.host import BoxHost
from boxwright.api.names import (
    BOX_LABEL,
    BOXES,
    CLASSES,
    FORGOTTEN,
    GUEST_LISTS,
    HOSTS,
    LEASES,
    PLANS,
    USAGE_REPORTS,
    Kind,
)
from boxwright.api.plan import ResizePlan
from boxwright.api.resource import Resource
from boxwright.api.usage import UsageReport
from boxwright.controller.scope import Scope
from boxwright.kube.client import Invalid, Json, Kube, NotFound, TookTooLong
from boxwright.resize.faults import outliving_bugs

log = logging.getLogger(__name__)

R = TypeVar("R", bound=Resource)
Key: TypeAlias = tuple[str, str]


class Listing(NamedTuple):
    """A list that was read to its end."""

    number: int
    version: int
    widenings: int
    """How often the scope had widened when it began."""


class Table(Generic[R]):
    """The cached objects of one kind. Watch events and the responses to our own calls both update it."""

    def __init__(
        self,
        kube: Kube,
        kind: Kind,
        read: Callable[[Json], R],
        index_keys: Callable[[R], Iterable[Hashable]] = lambda _: (),
        selector: str = "",
    ) -> None:
        self._kube = kube
        self.kind = kind
        self.selector = selector
        self.scope = Scope()
        self.on_change: Callable[[R | None, R | None], None] = lambda old, new: None
        self.on_gone: Callable[[Key], None] = lambda key: None
        self._read = read
        self._index_keys = index_keys
        self._objects: dict[Key, R] = {}
        self._index: defaultdict[Hashable, set[Key]] = defaultdict(set)
        self.watched_at = -math.inf
        """When its watch last showed life, by the event loop's clock."""
        self._turn_to_list = asyncio.Lock()
        self._lists_begun = self._first_version = 0
        self._listing: Listing | None = None
        self._deleted_while_listing: set[str] | None = None

    def __iter__(self) -> Iterator[R]:
        return iter(self._objects.values())

    @property
    def keys(self) -> list[Key]:
        return sorted(self._objects)

    def get(self, key: Key) -> R | None:
        return self._objects.get(key)

    def by_index(self, *index_key: Hashable) -> list[R]:
        return [self._objects[key] for key in self.keys_by_index(*index_key)]

    def keys_by_index(self, *index_key: Hashable) -> list[Key]:
        return sorted(self._index.get(index_key, ()))

    def apply_event(self, raw: Json, *, deleted: bool = False) -> None:
        with outliving_bugs(f"a change to the {self.kind.name} {raw['metadata']['name']}"):
            self._apply(raw, deleted=deleted)

    def _apply(self, raw: Json, *, deleted: bool) -> None:
        metadata, key = raw["metadata"], _key(raw)
        old, version = self._objects.get(key), int(metadata["resourceVersion"])
        cached = int(old.metadata.resource_version) if old else 0
        if deleted:
            if self._deleted_while_listing is not None:
                self._deleted_while_listing.add(metadata["uid"])
            # One that had only left the watch's selector may be back already.
            if old and old.metadata.uid == metadata["uid"] and version >= cached:
                self._replace(key, None)
        elif version > cached:
            try:
                self._replace(key, self._read(raw) if self.scope.covers(raw) else None)
            except ValidationError as error:
                causes = error.errors(include_input=False, include_url=False)
                log.error(
                    "Ignoring the %s %s, which cannot be read: %s", self.kind.name, "/".join(key), causes
                )
                self._replace(key, None)

    def apply_response(self, raw: Json) -> R:
        """Cache the response to one of our own calls, unless the watch has already reported a deletion."""
        old = self._objects.get(_key(raw))
        if old and old.metadata.resource_version == raw["metadata"]["resourceVersion"]:
            return old
        received = self._read(raw)
        if old and int(received.metadata.resource_version) > int(old.metadata.resource_version):
            self._replace(received.key, received if self.scope.covers(raw) else None)
        return received

    def evict(self, key: Key) -> None:
        """Drop an object that has left the scope, and is not gone."""
        self.on_change(self._remove(key), None)

    async def fetch(self, key: Key) -> R | None:
        """Read past the cache."""
        known = self._objects.get(key)
        try:
            return self.apply_response(await self._kube.get(self.kind, *key))
        except NotFound:
            self._forget(known)
            return None

    async def fetch_labelled(self, namespace: str, selector: str) -> list[R]:
        """List past the cache."""
        return [self._read(raw) async for raw in self._kube.each(self.kind, namespace, selector)]

    async def put_status(self, key: Key, version: str, status: Json) -> R:
        known = self._objects.get(key)
        owned = known.metadata.model_dump(include={"labels", "annotations", "finalizers"}) if known else None
        return self.apply_response(await self._kube.put_status(self.kind, *key, version, status, owned))

    async def merge(self, key: Key, patch: Json) -> R:
        return self.apply_response(await self._kube.merge(self.kind, *key, patch))

    async def try_create(self, namespace: str, spec: Json) -> None:
        """A dry run, which raises what the API server has against such an object."""
        body = {"metadata": {"generateName": "trial-"}, "spec": spec}
        await self._kube.create(self.kind, namespace, body, dry_run=True)

    async def create(self, namespace: str, body: Json) -> None:
        await self._kube.create(self.kind, namespace, body)

    async def delete(self, resource: R, *, if_unchanged: bool = False) -> None:
        version = resource.metadata.resource_version if if_unchanged else None
        await self._kube.delete(self.kind, *resource.key, resource.metadata.uid, version=version)

    async def load(self) -> None:
        """By a list that begins after this call does. Callers who come together share one."""
        begun_before = self._lists_begun
        async with self._turn_to_list:
            if not self._listing or self._listing.number <= begun_before:
                await self._list()

    async def listing_to_watch_from(self, *, but_for: Listing | None) -> Listing:
        """The last one, if it covered the whole scope. Listing a large fleet is costly."""
        async with self._turn_to_list:
            last = self._listing
            is_of_use = last and last is not but_for and last.widenings == self.scope.widenings
            return last if last and is_of_use else await self._list()

    def predates_load(self, resource: R) -> bool:
        """Whether this version of the object was there before the operator began."""
        return int(resource.metadata.resource_version) <= self._first_version

    async def _list(self) -> Listing:
        self._lists_begun += 1
        widenings, version = self.scope.widenings, await self._list_scope()
        self._first_version = self._first_version or version
        self._listing = Listing(self._lists_begun, version, widenings)
        return self._listing

    async def _list_scope(self) -> int:
        """Each list tries the selector: the cluster may have been upgraded."""
        if fields := self.scope.wanted_selector:
            try:
                version = await self._list_where(fields)
            except Invalid as refusal:
                self.scope.note_refusal(refusal)
            except TookTooLong as error:
                log.warning(
                    "Every shard's %s are listed, as a search for ours failed. %s", self.kind.plural, error
                )
            else:
                self.scope.note_refusal(None)
                return version
        return await self._list_where("")

    async def _list_where(self, fields: str) -> int:
        """Cache what there is, and drop what was deleted while nothing watched. Returns the version."""
        missing, version = dict(self._objects), 0
        deleted = self._deleted_while_listing = set[str]()
        try:
            async for page in self._kube.pages(self.kind, selector=self.selector, fields=fields):
                version = int(page["metadata"]["resourceVersion"])
                for raw in page["items"]:
                    missing.pop(_key(raw), None)
                    if raw["metadata"]["uid"] not in deleted:
                        self.apply_event(raw)
        finally:
            self._deleted_while_listing = None
        for known in missing.values():
            self._forget(known)
        return version

    def _forget(self, known: R | None) -> None:
        if known and self._objects.get(known.key) is known:
            self._replace(known.key, None)

    def _remove(self, key: Key) -> R | None:
        if old := self._objects.pop(key, None):
            for index_key in self._index_keys(old):
                self._index[index_key].discard(key)
                if not self._index[index_key]:
                    del self._index[index_key]
        return old

    def _replace(self, key: Key, new: R | None) -> None:
        old = self._remove(key)
        if new:
            self._objects[key] = new
            for index_key in self._index_keys(new):
                self._index[index_key].add(key)
        if old or new:
            self.on_change(old, new)
        if old and not (new and new.metadata.uid == old.metadata.uid):
            self.on_gone(key)


def _key(raw: Json) -> Key:
    return raw["metadata"].get("namespace", ""), raw["metadata"]["name"]


def _box_index_keys(box: Box) -> Iterable[Hashable]:
    yield "host", box.spec.host
    yield "class", box.spec.class_name
    yield "spelling", box.spec.host, box.guest_name
    if box.status.guest:
        yield "guest", box.status.guest.id
    if ready := box.status.ready:
        yield "reason", ready.reason


def _plan_index_keys(plan: ResizePlan) -> Iterable[Hashable]:
    yield "host", plan.spec.desired.host
    if plan.spec.request:
        yield "request", (plan.metadata.namespace, plan.spec.box)


class Store:
    def __init__(self, kube: Kube) -> None:
        self.classes = Table(kube, CLASSES, BoxClass.model_validate)
        self.hosts = Table(kube, HOSTS, BoxHost.model_validate)
        self.holds = Table(
            kube, LEASES, Hold.model_validate, lambda hold: [("box", hold.box_key)], selector=BOX_LABEL
        )
        self.boxes = Table(kube, BOXES, read_box, _box_index_keys)
        self.plans = Table(kube, PLANS, ResizePlan.model_validate, _plan_index_keys)
        self.guest_lists = Table(
            kube, GUEST_LISTS, GuestList.model_validate, lambda listing: [("host", listing.spec.host)]
        )
        self.usage_reports = Table(
            kube, USAGE_REPORTS, UsageReport.model_validate, lambda report: [("host", report.spec.host)]
        )
        self.forgotten = Table(kube, FORGOTTEN, ForgottenGuest.model_validate)
        """Not watched, and so empty: it is listed when it is needed."""
        self.questions: tuple[Table[Any], ...] = (self.plans, self.guest_lists, self.usage_reports)
        self.tables = (self.classes, self.hosts, self.holds, self.boxes, *self.questions)

    def host(self, name: str) -> BoxHost | None:
        return self.hosts.get(("", name))
