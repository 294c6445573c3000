"""The few API calls that Boxwright makes, in plain JSON, with kubectl's credentials."""

import copy
import json
import os
import ssl
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

import aiohttp
import yaml
from kubernetes.aio import config
from kubernetes.aio.client import Configuration
from kubernetes.aio.client.rest import RESTClientObject

from boxwright.api.names import ACCOUNTS, Kind

Json = dict[str, Any]

_TIMEOUT = aiohttp.ClientTimeout(total=15)
_WATCH_TIMEOUT = aiohttp.ClientTimeout(total=1800, connect=15)
_LONGEST_OBJECT = 2**21
_PAGE = "500"
_STRICT = {"fieldValidation": "Strict"}
_POD_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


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


_ERRORS = {400: Invalid, 422: Invalid, 401: Unauthorized, 403: Denied, 404: NotFound, 409: Conflict}


class Kube:
    def __init__(
        self, kubeconfig: Path | None = None, context: str | None = None, *, agent: str = "boxwright"
    ) -> None:
        self._agent = agent
        self._bearer: str | None = None
        self._kubeconfig = str(kubeconfig) if kubeconfig else os.environ.get("KUBECONFIG")
        self._context = context
        self._in_pod = "KUBERNETES_SERVICE_HOST" in os.environ and not (self._kubeconfig or context)
        self.pod_namespace: str | None = None
        self.namespace = "default"
        """The context's, or the pod's."""

    async def __aenter__(self) -> Self:
        await self.log_in()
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

    async def log_in(self) -> None:
        """Read the credentials afresh."""
        loaded = Configuration()
        source = "the pod's service account" if self._in_pod else self._kubeconfig or "~/.kube/config"
        try:
            if self._in_pod:
                config.load_incluster_config(loaded)
                self.namespace = self.pod_namespace = _POD_NAMESPACE.read_text().strip()
            else:
                loader = await config.load_kube_config(
                    self._kubeconfig, self._context, loaded, persist_config=False
                )
                self.namespace = loader.current_context["context"].get("namespace") or "default"
            self._tls = RESTClientObject(loaded).ssl_context
            self.__dict__.pop("_anonymous_tls", None)
        except (config.ConfigException, OSError, yaml.YAMLError, TypeError, ValueError) as error:
            # A YAML error would quote the file, which holds keys.
            cause = "It is not valid YAML" if isinstance(error, yaml.YAMLError) else str(error).rstrip(".")
            raise ApiError(
                f"Cannot use {source}: {cause}. Set KUBECONFIG, or run `boxctl up` if you have no cluster."
            ) from None
        self.configuration = loaded

    @cached_property
    def _anonymous_tls(self) -> ssl.SSLContext:
        anonymous = copy.copy(self.configuration)
        anonymous.cert_file = None
        return RESTClientObject(anonymous).ssl_context

    def as_bearer_of(self, token: str) -> Self:
        """The same server and connections, with none of our own credentials."""
        other = copy.copy(self)
        other._bearer, other._tls = token, self._anonymous_tls
        return other

    async def authorization(self) -> str | None:
        if self._bearer:
            return f"Bearer {self._bearer}"
        return await self.configuration.get_api_key_with_prefix("BearerToken")

    async def get(self, kind: Kind, namespace: str, name: str) -> Json:
        return await self._request("GET", _path(kind, namespace, name))

    async def each(self, kind: Kind, namespace: str = "", selector: str = "") -> AsyncIterator[Json]:
        async for page in self._pages(kind, namespace, selector):
            for item in page["items"]:
                yield item

    async def follow(self, kind: Kind, namespace: str) -> AsyncIterator[tuple[str, Json]]:
        """("PAGE", a page of the list) for each, then each watch event, until the server ends the watch."""
        query = {"watch": "true"}
        async for page in self._pages(kind, namespace, ""):
            query["resourceVersion"] = page["metadata"]["resourceVersion"]
            yield "PAGE", page
        async with self._answer(
            "GET", _path(kind, namespace), None, "json", query, _WATCH_TIMEOUT
        ) as response:
            async for line in response.content:
                event = json.loads(line)
                if event["type"] == "ERROR":
                    return
                yield event["type"], event["object"]

    async def create(self, kind: Kind, namespace: str, body: Json) -> Json:
        return await self._request("POST", _path(kind, namespace), _typed(kind, body), query=_STRICT)

    async def request_token(self, namespace: str, account: str, seconds: int) -> Json:
        path = f"{_path(ACCOUNTS, namespace, account)}/token"
        return await self._request("POST", path, {"spec": {"expirationSeconds": seconds}})

    async def apply(self, kind: Kind, body: Json) -> Json:
        path = _path(kind, body["metadata"].get("namespace", ""), body["metadata"]["name"])
        return await self._request("PATCH", path, body, "apply-patch+yaml", {"force": "true"})

    async def replace(self, kind: Kind, body: Json) -> Json:
        """If the object is still at the body's resourceVersion."""
        path = _path(kind, body["metadata"].get("namespace", ""), body["metadata"]["name"])
        return await self._request("PUT", path, body)

    async def merge(
        self, kind: Kind, namespace: str, name: str, patch: Json, *, dry_run: bool = False
    ) -> Json:
        query = {"dryRun": "All"} if dry_run else None
        return await self._request("PATCH", _path(kind, namespace, name), patch, "merge-patch+json", query)

    async def put_status(self, kind: Kind, namespace: str, name: str, version: str, status: Json) -> Json:
        """Replace the status, if the object is still at this resourceVersion."""
        body = {"metadata": {"name": name, "resourceVersion": version}, "status": status}
        return await self._request("PUT", f"{_path(kind, namespace, name)}/status", _typed(kind, body))

    async def delete(self, kind: Kind, namespace: str, name: str, uid: str | None = None) -> None:
        await self._request("DELETE", _path(kind, namespace, name), {"preconditions": {"uid": uid}})

    async def _request(
        self,
        method: str,
        path: str,
        body: Json | None = None,
        media: str = "json",
        query: Mapping[str, str] | None = None,
    ) -> Json:
        async with self._answer(method, path, body, media, query or {}, _TIMEOUT) as response:
            answer: Json = await response.json()
            return answer

    async def _pages(self, kind: Kind, namespace: str, selector: str) -> AsyncIterator[Json]:
        query = {"limit": _PAGE, "labelSelector": selector}
        while True:
            yield (page := await self._request("GET", _path(kind, namespace), query=query))
            if not page["metadata"].get("continue"):
                return
            query["continue"] = page["metadata"]["continue"]

    @asynccontextmanager
    async def _answer(
        self,
        method: str,
        path: str,
        body: Json | None,
        media: str,
        query: Mapping[str, str],
        timeout: aiohttp.ClientTimeout,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        async def send() -> aiohttp.ClientResponse:
            if self._session.closed:
                raise ApiError("The connection was closed, as this program is stopping.")
            headers = {"Content-Type": f"application/{media}", "User-Agent": self._agent}
            if token := await self.authorization():
                headers["Authorization"] = token
            manager = {"fieldManager": self._agent} if method in ("POST", "PUT", "PATCH") else {}
            return await self._session.request(
                method,
                self.configuration.host.rstrip("/") + path,
                params={**manager, **query},
                data=None if body is None else json.dumps(body, default=str),
                headers=headers,
                ssl=self._tls,
                server_hostname=self.configuration.tls_server_name,
                proxy=self.configuration.proxy,
                timeout=timeout,
            )

        try:
            response = await send()
            if response.status == 401 and not self._bearer:
                # A credential plugin's token runs out.
                response.release()
                await self.log_in()
                response = await send()
            async with response:
                if not response.ok:
                    status = await response.json() if response.content_type == "application/json" else {}
                    message = status.get("message") or f"{method} {path}: {response.reason}"
                    raise _ERRORS.get(response.status, ApiError)(message)
                yield response
        except (aiohttp.ClientError, TimeoutError) as error:
            cause = str(getattr(error, "os_error", error)) or type(error).__name__
            raise ApiError(f"The API server at {self.configuration.host} does not answer: {cause}") from error


def _path(kind: Kind, namespace: str, name: str = "") -> str:
    root = "apis" if "/" in kind.api_version else "api"
    scope = f"/namespaces/{quote(namespace, safe='')}" if namespace else ""
    return f"/{root}/{kind.api_version}{scope}/{kind.plural}/{quote(name, safe='')}".rstrip("/")


def _typed(kind: Kind, body: Json) -> Json:
    return {"apiVersion": kind.api_version, "kind": kind.name, **body}
