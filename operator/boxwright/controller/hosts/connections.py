"""Connections to hosts, and what the last probe of each found."""

import asyncio
import base64
import logging
import math
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from importlib import import_module
from typing import Protocol, runtime_checkable

from boxwright.api.host import BoxHost
from boxwright.api.names import SECRETS, TRIAL_LABEL
from boxwright.api.reasons import Reason
from boxwright.controller.hosts.guarded import GuardedBackend
from boxwright.controller.store import Store
from boxwright.kube.client import ApiError, Kube, NotFound
from boxwright.resize.faults import Unexpected
from boxwright.resize.ledger import Ledger
from boxwright_backends.contract import (
    Backend,
    BackendError,
    Busy,
    GuestNotFound,
    Node,
    NotAnswering,
    Refused,
    Unreachable,
)
from boxwright_backends.plugins import load_plugin
from boxwright_backends.registry import BackendChoice
from boxwright_backends.settings import Secrets
from boxwright_backends.tolerance import tolerating

log = logging.getLogger(__name__)

_ADVICE_SECONDS = 50


@runtime_checkable
class ClusterBackend(Protocol):
    """What a backend adds where its host is several nodes, which fail apart. Neither method makes a call."""

    def node_of(self, name: str) -> str | None:
        """Where the guest with this spelling was last seen."""

    def lagging_nodes(self) -> list[str]:
        """The nodes that were last found offline or slow."""


class HostConnection:
    """One backend, made from one version of a host's settings and Secrets."""

    def __init__(self, backend_name: str, backend: Backend, secrets: Secrets) -> None:
        self.backend_name = backend_name
        self.backend = GuardedBackend(backend)
        self.secrets = secrets
        self.nodes: dict[str, Node] = {}
        self.advice: Sequence[str] = ()
        self._advised_at = -math.inf
        self._cluster = backend if isinstance(backend, ClusterBackend) else None
        self._users = 0
        self._is_retired = False

    @property
    def is_cluster(self) -> bool:
        return self._cluster is not None

    def node_of(self, guest: str) -> str | None:
        return self._cluster.node_of(guest) if self._cluster else None

    def lagging_nodes(self) -> list[str]:
        return self._cluster.lagging_nodes() if self._cluster else []

    async def read_capacity(self) -> dict[str, Node]:
        self.nodes = {node.name: node for node in await self.backend.capacity()}
        return self.nodes

    async def read_advice(self) -> None:
        """Ask what a wider credential would gain, unless that was just done: probes follow each resize."""
        if (now := asyncio.get_running_loop().time()) > self._advised_at + _ADVICE_SECONDS:
            self._advised_at = now
            with tolerating(BackendError, during="asking a host for advice"):
                self.advice = await self.backend.advise()

    @asynccontextmanager
    async def in_use(self) -> AsyncIterator[None]:
        """Keep the connection open meanwhile, whatever happens to its BoxHost."""
        self._users += 1
        try:
            yield
        finally:
            self._users -= 1
            if self._is_retired and not self._users:
                await self.backend.close()

    async def retire(self) -> None:
        async with self.in_use():
            self._is_retired = True


class Obstacle(Exception):
    """Why a Box cannot be planned. It is tentative during its host's first probe, whose end wakes the Box."""

    def __init__(self, reason: Reason, message: str, *, is_tentative: bool = False) -> None:
        super().__init__(message)
        self.reason, self.message, self.is_tentative = reason, message, is_tentative


def _unreachable(host: str, problem: object) -> Obstacle:
    advice = "Check it and its BoxHost; it is tried again by itself."
    return Obstacle(Reason.HOST_UNREACHABLE, f"The host {host} cannot be reached. {problem} {advice}")


class HostConnections:
    def __init__(
        self, kube: Kube, store: Store, secrets_namespace: str, probe_soon: Callable[[str], None]
    ) -> None:
        self._store = store
        self._probe_soon = probe_soon
        self._kube = kube
        self._namespace = secrets_namespace
        self._connections: dict[str, HostConnection] = {}
        self._probed: dict[str, tuple[object, str | None]] = {}

    def to(self, host: BoxHost) -> HostConnection:
        """The connection to a host that is up. Raises `Obstacle` for any other. Makes no call."""
        name = host.metadata.name
        settings, problem = self._probed.get(name, (None, None))
        if settings != _settings_of(host):
            raise Obstacle(Reason.HOST_UNREACHABLE, f"Connecting to the host {name}.", is_tentative=True)
        if problem:
            raise _unreachable(name, problem)
        return self._connections[name]

    def named(self, name: str) -> BoxHost:
        if not (host := self._store.host(name)):
            message = f"There is no BoxHost {name}. Create it; `kubectl get boxhosts` lists those that exist."
            raise Obstacle(Reason.HOST_NOT_FOUND, message)
        return host

    def obstacle_from(self, error: BackendError, host: str) -> Obstacle:
        if isinstance(error, GuestNotFound):
            return Obstacle(Reason.GUEST_NOT_FOUND, f"{error} This Box waits for it to appear on {host}.")
        if isinstance(error, NotAnswering):
            return Obstacle(Reason.GUEST_BUSY, f"The guest does not answer. {error}")
        if isinstance(error, Busy):
            return Obstacle(Reason.GUEST_BUSY, f"The guest is busy. {error}")
        if isinstance(error, Refused):
            return Obstacle(Reason.NOT_RESIZABLE, str(error))
        if isinstance(error, Unreachable):
            # One guest's timeout does not condemn its host. The probe decides.
            self._probe_soon(host)
        return _unreachable(host, error)

    def may_be_cluster(self, host: str) -> bool:
        connection = self._connections.get(host)
        return not connection or connection.is_cluster

    def node_of(self, host: str, guest: str) -> str | None:
        """The guest's node, if the host is a cluster that has listed it. Makes no call."""
        connection = self._connections.get(host)
        return connection.node_of(guest) if connection else None

    def node_names(self, host: str) -> list[str]:
        """As of the last reading of its room. Makes no call."""
        connection = self._connections.get(host)
        return list(connection.nodes) if connection else []

    async def probe(self, host: BoxHost, ledger: Ledger) -> bool:
        """Connect and read the host's room. Returns whether the outcome differs from the last probe's."""
        name, problem = host.metadata.name, None
        before = self._probed.get(name)
        if before and before[0] != _settings_of(host):
            await self.drop(name)
        try:
            connection = await self._connect(host)
            await ledger.probe_room(name, connection.read_capacity)
            await connection.read_advice()
            if TRIAL_LABEL in host.metadata.labels:
                await _try_logins(host, connection.secrets)
        except BackendError as error:
            problem = str(error)
        except Exception as error:
            problem = str(Unexpected.logged(error, f"the probe of the host {name}"))
        self._probed[name] = (_settings_of(host), problem)
        return self._probed[name] != before

    async def drop(self, name: str) -> None:
        self._probed.pop(name, None)
        if connection := self._connections.pop(name, None):
            await connection.retire()

    async def close(self) -> None:
        await asyncio.gather(*map(self.drop, list(self._connections)))

    async def _connect(self, host: BoxHost) -> HostConnection:
        name, settings = host.metadata.name, host.spec.backend()
        old = self._connections.get(name)
        try:
            secrets = {secret: await self._secret(secret) for secret in settings.secret_names()}
        except ApiError as error:
            if old:
                log.warning("The host %s keeps its last credential. %s", name, error)
                return old
            raise Refused(f"Its Secret cannot be read. {error}") from error
        if old and old.secrets == secrets:
            return old
        backend_name = str(host.spec.backend_name)
        if not old:
            await _import_backend(backend_name)
        connection = self._connections[name] = HostConnection(
            backend_name, settings.connect(secrets), secrets
        )
        if old:
            await old.retire()
        return connection

    async def _secret(self, name: str) -> dict[str, bytes]:
        try:
            secret = await self._kube.get(SECRETS, self._namespace, name)
        except NotFound as error:
            raise Refused(
                f"The Secret {name} does not exist in namespace {self._namespace}. Create it."
            ) from error
        return {key: base64.b64decode(value or "") for key, value in secret.get("data", {}).items()}


async def _import_backend(name: str) -> None:
    """In a thread: on a starved CPU an import takes so long that the leader would lose its Lease."""
    # Connecting gives the refusal.
    with suppress(Refused):
        await asyncio.to_thread(load_plugin, name)


async def _try_logins(host: BoxHost, secrets: Secrets) -> None:
    """Log in with each key that is on trial. Its Secret is named after the trial host."""
    logins = await asyncio.to_thread(import_module, "boxwright_backends.logins")
    on_trial = {name: keys for name, keys in secrets.items() if name.startswith(host.metadata.name)}
    await logins.log_in_with(host.spec.backend(), on_trial)


def _settings_of(host: BoxHost) -> object:
    return host.metadata.uid, [getattr(host.spec, name) for name in BackendChoice.model_fields]
