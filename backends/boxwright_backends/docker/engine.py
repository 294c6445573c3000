"""Calls to one engine: off the event loop, with timeouts, raising the contract's errors."""

import asyncio
import ssl
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import docker.errors
import requests
import urllib3
from docker import APIClient
from docker.constants import MINIMUM_DOCKER_API_VERSION
from docker.tls import TLSConfig

from boxwright_backends.contract import BackendError, GuestNotFound, Refused, Unreachable
from boxwright_backends.docker.settings import DockerSettings
from boxwright_backends.settings import Secrets
from boxwright_backends.shell.ssh import SshShell
from boxwright_backends.shell.tunnel import Tunnel

T = TypeVar("T")

TIMEOUT = 10
THREADS = 16
_MOST_OUTPUT = 64 * 1024
_TLS_KEYS = {"ca.crt": "ca.pem", "tls.crt": "cert.pem", "tls.key": "key.pem"}


class Engine:
    def __init__(self, settings: DockerSettings, secrets: Secrets) -> None:
        self.url = settings.url
        is_socket = self.url.startswith("unix://")
        self.is_local = is_socket and not settings.ssh
        self._where = f"{self.url} on {settings.ssh.host}" if settings.ssh else self.url
        self._tunnel: Tunnel | None = None
        if settings.ssh:
            if not is_socket:
                raise Refused(
                    "With spec.docker.ssh, url is a socket on that machine. Write it as unix:///PATH."
                )
            self._tunnel = Tunnel(SshShell(settings.ssh, secrets), self.url.removeprefix("unix://"))
        self._tls: TLSConfig | bool = False
        self._folder: TemporaryDirectory[str] | None = None
        if not is_socket:
            if not settings.tls_secret:
                raise Refused("A tcp:// engine needs TLS. Name a Secret in spec.docker.tlsSecret.")
            self._folder = TemporaryDirectory(prefix="boxwright-tls-")
            self._tls = _tls(settings.tls_secret, secrets[settings.tls_secret], Path(self._folder.name))
        self._threads = ThreadPoolExecutor(THREADS, thread_name_prefix="docker")
        # A client a thread: the SDK closes connection pools that another thread may be using.
        self._own = threading.local()
        self._clients: list[APIClient] = []

    async def call(self, work: Callable[[APIClient], T]) -> T:
        if self._tunnel:
            await self._tunnel.open()
        try:
            running = self._threads.submit(self._call, work)
        except RuntimeError as error:
            raise Unreachable("The connection was closed because the host's settings changed.") from error
        return await asyncio.wrap_future(running)

    async def update(self, container: str, resources: Mapping[str, int]) -> None:
        # The SDK's own update cannot send NanoCpus.
        await self.call(lambda api: _post(api, f"containers/{container}/update", resources).content)

    async def stop(self, container: str, grace: int) -> None:
        # The SDK's own stop either overrides the container's grace period or gives up before its end.
        await self.call(lambda api: _post(api, f"containers/{container}/stop", None, TIMEOUT + grace).content)

    async def output_of(self, container: str, command: list[str]) -> str:
        """Run a command in a container. Its two outputs come back as one."""

        def run(api: APIClient) -> str:
            started = api.exec_create(container, command, tty=True)["Id"]
            # The SDK's own exec_start has no timeout, and reads whatever the guest sends.
            with (
                _post(api, f"exec/{started}/start", {"Tty": True}) as answer,
                _next_connection(api, answer) if self._tls else nullcontext(),
            ):
                return answer.raw.read(_MOST_OUTPUT).decode(errors="replace")

        return await self.call(run)

    async def close(self) -> None:
        await asyncio.to_thread(self._threads.shutdown)
        for client in self._clients:
            client.close()
        if self._tunnel:
            await self._tunnel.close()
        if self._folder:
            self._folder.cleanup()

    def _call(self, work: Callable[[APIClient], T]) -> T:
        try:
            if not hasattr(self._own, "api"):
                with self._client(MINIMUM_DOCKER_API_VERSION) as first:
                    self._own.api = self._client(first.version(api_version=False)["ApiVersion"])
                self._clients.append(self._own.api)
            return work(self._own.api)
        except docker.errors.APIError as error:
            raise _answered(error, connected=hasattr(self._own, "api")) from error
        except (OSError, urllib3.exceptions.HTTPError, docker.errors.DockerException, ValueError) as error:
            if self._tunnel and (failure := self._tunnel.failure):
                raise Unreachable(f"Docker does not answer. {failure}") from error
            raise Unreachable(f"Docker at {self._where} does not answer: {_root_cause(error)}.") from error

    def _client(self, version: str) -> APIClient:
        if self._tunnel:
            # The SDK keeps a connection open for each of its last `num_pools` URLs; here each is a channel.
            client = APIClient(f"unix://{self._tunnel.path}", version=version, timeout=TIMEOUT, num_pools=1)
        else:
            client = APIClient(self.url, version=version, timeout=TIMEOUT, tls=self._tls)
        # Otherwise REQUESTS_CA_BUNDLE would replace the Secret's CA.
        client.trust_env = False
        return client


def _post(
    api: APIClient, path: str, body: Mapping[str, Any] | None, timeout: int = TIMEOUT
) -> requests.Response:
    answer = api.post(f"{api.base_url}/v{api.api_version}/{path}", json=body, timeout=timeout, stream=True)
    try:
        answer.raise_for_status()
    except requests.HTTPError as error:
        docker.errors.create_api_error_from_http_exception(error)
    return answer


@contextmanager
def _next_connection(api: APIClient, command: requests.Response) -> Iterator[None]:
    """A command uses up its connection, so the next call's TLS handshake is made while it runs."""
    with api.get(f"{api.base_url}/_ping", timeout=TIMEOUT, stream=True) as pong:
        yield
        # In this order, as the pool hands out the connection that came back last.
        command.close()
        pong.raw.drain_conn()


def _answered(error: docker.errors.APIError, *, connected: bool) -> BackendError:
    said = f"Docker answered {error.status_code}: {str(error.explanation)[:400].rstrip('.')}."
    if not connected:
        return Unreachable(said)
    if error.status_code == 404:
        return GuestNotFound(said)
    return Refused(said) if error.is_client_error() else BackendError(said)


def _root_cause(error: BaseException) -> str:
    """The outer exceptions print object addresses, which would rewrite status at every probe."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    if isinstance(error, TimeoutError):
        return "timed out"
    return str(getattr(error, "strerror", None) or error)[:200].rstrip(".")


def _tls(name: str, secret: Mapping[str, bytes], folder: Path) -> TLSConfig:
    for key, dockers_key in _TLS_KEYS.items():
        if not (pem := secret.get(key) or secret.get(dockers_key)):
            raise Refused(f"The Secret {name} has no {key} (or {dockers_key}). Add it.")
        (folder / key).write_text(pem.decode("utf-8-sig", errors="replace"))
    ca, certificate, private_key = (str(folder / key) for key in _TLS_KEYS)
    try:
        ssl.create_default_context(cafile=ca).load_cert_chain(certificate, private_key, password="")
    except ssl.SSLError as error:
        raise Refused(
            f"The Secret {name} is not usable for TLS ({error.reason or 'not PEM'}). "
            "It needs a CA, a certificate and that certificate's unencrypted key, all in PEM."
        ) from error
    return TLSConfig(client_cert=(certificate, private_key), ca_cert=ca, verify=True)
