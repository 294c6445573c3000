"""The few API calls that Boxwright makes, in plain JSON, with kubectl's credentials."""

import asyncio
import copy
import json
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

import aiohttp

from boxwright.api.names import ACCOUNTS, Kind
from boxwright.kube.credentials import Credential
from boxwright.kube.kubeconfig import Cluster, KubeconfigError
from boxwright.kube.login import Login
from boxwright.kube.standalone_folder import why_stopped

Json = dict[str, Any]

# Limits on retrying when the API server asks for that. The count is client-go's.
MOST_RETRIES = 10
MOST_WAIT_SECONDS = 60
_TIMEOUT = aiohttp.ClientTimeout(total=15)
# To fill one page, the API server may read every object of the kind. It gives up after a minute itself.
_SEARCH_TIMEOUT = aiohttp.ClientTimeout(total=65, connect=15)
_WATCH_TIMEOUT = aiohttp.ClientTimeout(total=1800, connect=15)
_LONGEST_OBJECT = 2**21
_PAGE = "500"
_DRY_RUN = {"dryRun": "All"}
_STRICT = {"fieldValidation": "Strict"}


class ApiError(Exception):
    """The API server refused, or gave no answer."""


class NotFound(ApiError):
    pass


class Conflict(ApiError):
    pass


class Unauthorized(ApiError):
    pass


class Denied(ApiError):
    """RBAC or an admission policy said no."""


class Invalid(ApiError):
    pass


class TookTooLong(ApiError):
    """The API server gave up on it."""


_ERRORS = {
    400: Invalid,
    401: Unauthorized,
    403: Denied,
    404: NotFound,
    409: Conflict,
    414: Invalid,
    422: Invalid,
    431: Invalid,
    504: TookTooLong,
}


class Kube:
    def __init__(
        self, kubeconfig: Path | None = None, context: str | None = None, *, agent: str = "boxwright"
    ) -> None:
        self.agent = agent
        self._bearer: Credential | None = None
        self._choice = (kubeconfig, context)
        self.pod_namespace: str | None = None
        self.namespace = "default"
        """The namespace of the context, or of the pod."""

    async def __aenter__(self) -> Self:
        with self._as_api_errors():
            self._login = Login(*self._choice)
        self.namespace = self._login.context.namespace
        self.pod_namespace = self.namespace if self._login.is_of_pod else None
        self._session = aiohttp.ClientSession(
            # No limit, as each open page of the panel keeps a watch.
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            read_bufsize=_LONGEST_OBJECT,
        )
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._session.close()
        await self._login.close()

    @property
    def cluster(self) -> Cluster:
        return self._login.context.cluster

    async def log_in(self) -> None:
        """Get the credential now, and not at the first call. A plugin may prompt."""
        await self.authorization()

    async def authorization(self) -> str | None:
        with self._as_api_errors():
            return (self._bearer or await self._login.credential()).authorization

    def check_tokens_count(self) -> None:
        """Refuse plain HTTP: that leads to `kubectl proxy` or the like, which acts with its own rights."""
        if not self.cluster.has_tls:
            raise ApiError(
                f"Tokens are sent only over HTTPS, and the kubeconfig's `server` is {self.cluster.server}."
            )

    def as_bearer_of(self, token: str) -> Self:
        """A client with this token and our connections, but none of our credentials or impersonation."""
        self.check_tokens_count()
        other = copy.copy(self)
        other._bearer = Credential(f"Bearer {token}")
        return other

    async def get(self, kind: Kind, namespace: str, name: str) -> Json:
        return await self._request("GET", _path(kind, namespace, name))

    async def each(
        self, kind: Kind, namespace: str = "", selector: str = "", fields: str = ""
    ) -> AsyncIterator[Json]:
        async for page in self.pages(kind, namespace, selector, fields):
            for item in page["items"]:
                yield item

    async def pages(
        self, kind: Kind, namespace: str = "", selector: str = "", fields: str = ""
    ) -> AsyncIterator[Json]:
        query = {"limit": _PAGE, "labelSelector": selector} | ({"fieldSelector": fields} if fields else {})
        while True:
            yield (page := await self._request("GET", _path(kind, namespace), query=query))
            if not page["metadata"].get("continue"):
                return
            query["continue"] = page["metadata"]["continue"]

    async def follow(
        self, kind: Kind, namespace: str, selector: str = "", *, name: str = ""
    ) -> AsyncIterator[tuple[str, Json]]:
        """List, then watch until the server ends it. Yields ("PAGE", page), then (type, object)."""
        fields = f"metadata.name={name}" if name else ""
        query = {"watch": "true", "labelSelector": selector, "fieldSelector": fields}
        async for page in self.pages(kind, namespace, selector, fields):
            query["resourceVersion"] = page["metadata"]["resourceVersion"]
            yield "PAGE", page
        with self._as_api_errors():
            async with await self.open("GET", _path(kind, namespace), query=query) as response:
                async for line in response.content:
                    event = json.loads(line)
                    if event["type"] == "ERROR":
                        return
                    yield event["type"], event["object"]

    async def create(self, kind: Kind, namespace: str, body: Json, *, dry_run: bool = False) -> Json:
        query = _STRICT | (_DRY_RUN if dry_run else {})
        return await self._request("POST", _path(kind, namespace), _typed(kind, body), query=query)

    async def request_token(self, namespace: str, account: str, seconds: int) -> Json:
        path = f"{_path(ACCOUNTS, namespace, account)}/token"
        return await self._request("POST", path, {"spec": {"expirationSeconds": seconds}})

    async def apply(self, kind: Kind, body: Json) -> Json:
        path, query = _path_of(kind, body), {"force": "true"}
        return await self._request("PATCH", path, body, media="apply-patch+yaml", query=query)

    async def replace(self, kind: Kind, body: Json) -> Json:
        """Replace the object, if it is still at the body's resourceVersion."""
        return await self._request("PUT", _path_of(kind, body), body)

    async def merge(
        self,
        kind: Kind,
        namespace: str,
        name: str,
        patch: Json,
        *,
        dry_run: bool = False,
        manager: str | None = None,
    ) -> Json:
        path = _path(kind, namespace, name)
        query = {"fieldManager": manager or self.agent} | (_DRY_RUN if dry_run else {})
        return await self._request("PATCH", path, patch, media="merge-patch+json", query=query)

    async def put_status(
        self, kind: Kind, namespace: str, name: str, version: str, status: Json, metadata: Json | None = None
    ) -> Json:
        """Replace the status, if the object is still at this resourceVersion.

        A label or annotation that is not in `metadata` stays, but its field manager loses it.
        """
        body = {"metadata": {**(metadata or {}), "name": name, "resourceVersion": version}, "status": status}
        return await self._request("PUT", f"{_path(kind, namespace, name)}/status", _typed(kind, body))

    async def delete(
        self, kind: Kind, namespace: str, name: str, uid: str | None = None, *, version: str | None = None
    ) -> None:
        await self._request(
            "DELETE",
            _path(kind, namespace, name),
            {"preconditions": {"uid": uid, "resourceVersion": version}},
        )

    async def open(
        self,
        method: str,
        path: str,
        body: Json | None = None,
        media: str = "json",
        query: Mapping[str, str] | None = None,
    ) -> aiohttp.ClientResponse:
        """Send a request. Returns a successful response, to be read and closed, or raises ApiError."""
        send = partial(self._send_as_user, method, path, body, media, query or {})
        with self._as_api_errors():
            response, waited = await send(), 0.0
            for _ in range(MOST_RETRIES):
                pause = seconds_to_wait(response.headers.get("Retry-After"))
                if not _should_retry(response) or (waited := waited + pause) > MOST_WAIT_SECONDS:
                    break
                response.release()
                await asyncio.sleep(pause)
                response = await send()
            if not response.ok:
                async with response:
                    raise await _refusal(response, f"{method} {path}")
            return response

    async def _request(self, method: str, path: str, body: Json | None = None, **options: Any) -> Json:
        """Like `open`, but returns the response's JSON."""
        with self._as_api_errors():
            async with await self.open(method, path, body, **options) as response:
                answer: Json = await response.json()
                return answer

    async def _send_as_user(
        self, method: str, path: str, body: Json | None, media: str, query: Mapping[str, str]
    ) -> aiohttp.ClientResponse:
        async def send(credential: Credential) -> aiohttp.ClientResponse:
            if self._session.closed:
                raise ApiError("The connection was closed, as this program is stopping.")
            headers = [("Content-Type", f"application/{media}"), ("User-Agent", self.agent)]
            manager = {"fieldManager": self.agent} if method in ("POST", "PUT", "PATCH") else {}
            return await self._session.request(
                method,
                self.cluster.server.rstrip("/") + path,
                params={**manager, **query},
                data=None if body is None else json.dumps(body, default=str),
                headers=[*headers, *credential.headers],
                skip_auto_headers=["Accept-Encoding"] if self.cluster.disable_compression else None,
                ssl=self._login.anonymous_tls if self._bearer else self._login.tls,
                server_hostname=self.cluster.tls_server_name or None,
                proxy=self._login.proxy,
                timeout=_timeout_for(query),
            )

        if self._bearer:
            return await send(self._bearer)
        response = await send(credential := await self._login.credential())
        if response.status == HTTPStatus.UNAUTHORIZED:
            # It may have been rotated, or have run out before its time.
            response.release()
            response = await send(await self._login.credential(refused=credential))
        return response

    @contextmanager
    def _as_api_errors(self) -> Iterator[None]:
        try:
            yield
        except KubeconfigError as error:
            raise ApiError(str(error)) from None
        except (aiohttp.ClientError, TimeoutError) as error:
            # A proxy's URL may hold a password, so none is quoted.
            if isinstance(error, aiohttp.ClientResponseError):
                cause = f"{error.status}, {error.message}"
            else:
                cause = str(getattr(error, "os_error", error)) or type(error).__name__
            way = f" through the proxy {proxy.host_port_subcomponent}" if (proxy := self._login.proxy) else ""
            problem = f"The API server at {self.cluster.server} does not answer{way}"
            stopped = why_stopped(self._login.context.sources, self.cluster.server)
            raise ApiError(f"{problem}. {stopped}" if stopped else f"{problem}: {cause}") from None


def seconds_to_wait(retry_after: object) -> float:
    """The seconds in a Retry-After, or 1 if the API server gave no whole number."""
    return int(text) if (text := str(retry_after)).isdecimal() else 1


def _timeout_for(query: Mapping[str, str]) -> aiohttp.ClientTimeout:
    if "watch" in query:
        return _WATCH_TIMEOUT
    return _SEARCH_TIMEOUT if query.get("fieldSelector", "").startswith("spec.") else _TIMEOUT


def _should_retry(response: aiohttp.ClientResponse) -> bool:
    """Whether to retry. After a 429 nothing was done; after a server error, a write may have been."""
    return response.status == HTTPStatus.TOO_MANY_REQUESTS or (
        response.status >= HTTPStatus.INTERNAL_SERVER_ERROR
        and response.method == "GET"
        and "Retry-After" in response.headers
    )


async def _refusal(response: aiohttp.ClientResponse, request: str) -> ApiError:
    try:
        message = (await response.json())["message"]
    except (aiohttp.ContentTypeError, ValueError, KeyError, TypeError):
        message = None
    message = message or f"{request}: {response.reason}"
    if response.status == HTTPStatus.TOO_MANY_REQUESTS:
        message = f"The API server is still too busy (429). Try again later. {message}"
    return _ERRORS.get(response.status, ApiError)(message)


def _path(kind: Kind, namespace: str, name: str = "") -> str:
    if {namespace, name} & {".", ".."}:
        raise NotFound("No object or namespace can be named '.' or '..'.")
    root = "apis" if "/" in kind.api_version else "api"
    scope = f"/namespaces/{quote(namespace, safe='')}" if namespace else ""
    return f"/{root}/{kind.api_version}{scope}/{kind.plural}/{quote(name, safe='')}".rstrip("/")


def _path_of(kind: Kind, body: Json) -> str:
    return _path(kind, body["metadata"].get("namespace", ""), body["metadata"]["name"])


def _typed(kind: Kind, body: Json) -> Json:
    return {"apiVersion": kind.api_version, "kind": kind.name, **body}
