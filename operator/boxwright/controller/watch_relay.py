"""kopf's requests, sent by our own client.

So a watch has the identity, proxy, TLS and patience of every other call. And kopf, which would end on most
refusals, sees only faults that it retries. The relay also adds each kind's field selector, which kopf could
not change while it runs, begins each watch where the cache's own list ended, and caches each change as it
arrives: kopf takes one event for each turn of the event loop, so there an edit would wait behind a burst.
"""

import asyncio
import json
import logging
from collections.abc import AsyncIterator, Callable, Iterable
from http import HTTPStatus
from typing import Any, cast

import aiohttp

from boxwright.controller.store import Listing, Table
from boxwright.kube.client import ApiError, Invalid, Json, Kube, seconds_to_wait

log = logging.getLogger(__name__)


def _event(kind: str, about: Json) -> bytes:
    return json.dumps({"type": kind, "object": about}).encode() + b"\n"


class WatchRelay:
    def __init__(
        self, kube: Kube, tables: Iterable[Table[Any]], once_watching: Callable[[], None] | None = None
    ) -> None:
        self._kube = kube
        self._once_watching = once_watching
        self._tables = {table.kind.plural: table for table in tables}
        self._unwatched = set(self._tables)
        self._listings: dict[str, asyncio.Task[Listing]] = {}
        """By kind: the list that its watch begins from."""
        self._expired: dict[str, Listing] = {}

    def why_not_watching(self) -> str | None:
        return f"No watch is open on {', '.join(sorted(self._unwatched))}." if self._unwatched else None

    def session(self) -> aiohttp.ClientSession:
        """A session for kopf, which relays each request and makes no connection of its own."""
        return aiohttp.ClientSession(middlewares=[self._relay], cookie_jar=aiohttp.DummyCookieJar())

    async def _relay(self, request: aiohttp.ClientRequest, _: object) -> aiohttp.ClientResponse:
        url, table = request.url, self._tables.get(request.url.name)
        try:
            if table and "watch" in url.query:
                return await self._watch(table, url.raw_path, dict(url.query))
            return await self._kube.open(request.method, url.raw_path, query=dict(url.query))
        except ApiError as error:
            raise aiohttp.ClientConnectionError(str(error)) from None

    async def _watch(self, table: Table[Any], path: str, query: dict[str, str]) -> aiohttp.ClientResponse:
        table.watched_at = asyncio.get_running_loop().time()
        listing = await self._listing_of(table)
        # In place of these, with which kopf asks for every object first.
        if query.pop("sendInitialEvents", None):
            del query["resourceVersionMatch"]
            query["resourceVersion"] = str(listing.version)
        if fields := table.scope.selector:
            query["fieldSelector"] = fields
        try:
            response = await self._kube.open("GET", path, query=query)
        except Invalid as error:
            if fields:
                table.scope.note_refusal(error)
            raise
        # kopf then opens it again, from where it was.
        table.scope.on_change = response.close
        events = _Body(response.content, self._events(table, listing, fields, response.content))
        response.content = cast("aiohttp.StreamReader", events)
        return response

    async def _listing_of(self, table: Table[Any]) -> Listing:
        plural = table.kind.plural
        if plural not in self._listings:
            listing = table.listing_to_watch_from(but_for=self._expired.get(plural))
            self._listings[plural] = asyncio.create_task(listing)
        try:
            # A long list outlasts kopf's patience with a silent watch.
            return await asyncio.shield(self._listings[plural])
        except Exception:
            del self._listings[plural]
            raise

    def _list_again(self, plural: str) -> bytes:
        self._expired[plural] = self._listings.pop(plural).result()
        return _event("ERROR", {"code": HTTPStatus.GONE})

    async def _events(
        self, table: Table[Any], listing: Listing, fields: str, lines: aiohttp.StreamReader
    ) -> AsyncIterator[bytes]:
        plural, loop = table.kind.plural, asyncio.get_running_loop()
        if table.scope.widenings != listing.widenings:
            yield self._list_again(plural)
            return
        if table.scope.selector != fields:
            return
        self._unwatched.discard(plural)
        if self._once_watching and not self._unwatched:
            self._once_watching()
            self._once_watching = None
        try:
            async for line in lines:
                if not line.endswith(b"\n"):
                    return  # It was cut short.
                if (kind := (event := json.loads(line))["type"]) == "ERROR":
                    break
                table.watched_at = loop.time()
                if kind != "BOOKMARK":
                    table.apply_event(event["object"], deleted=kind == "DELETED")
                yield _bookmark_at(event["object"])
            else:
                return
        finally:
            self._unwatched.add(plural)
        if (status := event["object"]).get("code") != HTTPStatus.GONE:
            log.warning("The watch on %s failed, and begins again. %s", plural, status.get("message", ""))
            await asyncio.sleep(seconds_to_wait((status.get("details") or {}).get("retryAfterSeconds")))
        yield self._list_again(plural)


def _bookmark_at(raw: Json) -> bytes:
    """Tells kopf only how far the watch has come."""
    return _event("BOOKMARK", {"metadata": {"resourceVersion": raw["metadata"]["resourceVersion"]}})


class _Body:
    """A response's body, with other chunks than those that were sent."""

    def __init__(self, sent: aiohttp.StreamReader, chunks: AsyncIterator[bytes]) -> None:
        self._sent = sent
        self._chunks = chunks

    def iter_chunked(self, _size: int) -> AsyncIterator[bytes]:
        return self._chunks

    def __getattr__(self, name: str) -> Any:
        return getattr(self._sent, name)
