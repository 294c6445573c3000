"""etcd and kube-apiserver on loopback, with their state in one folder."""

import base64
import os
import ssl
from collections.abc import Sequence
from contextlib import ExitStack, closing
from http.client import HTTPException, HTTPSConnection
from pathlib import Path
from typing import Self

import yaml

from boxwright.kube.one_context import with_one_context
from boxwright.standalone import binaries
from boxwright.standalone.certificates import Authority, KeyPair, private_key
from boxwright.standalone.options import parse_listen
from boxwright.standalone.private_files import write_private
from boxwright.standalone.process import LOOPBACK, Server, free_port
from boxwright.standalone.state import Port, claimed

_GO_RUNTIME = ("GOMAXPROCS", "GOMEMLIMIT", "GOGC")


class ControlPlane:
    def __init__(
        self,
        folder: Path,
        listen: str = LOOPBACK,
        *,
        apiserver: Path | None = None,
        apiserver_flags: Sequence[str] = (),
        gogc: str = "100",
    ) -> None:
        self._gogc = gogc
        self._apiserver = apiserver
        self._apiserver_flags = apiserver_flags
        self.address, self._port = parse_listen(listen)
        self.folder = folder.expanduser().absolute()
        self.kubeconfig = self.folder / "kubeconfig"
        self.logs = self.folder / "logs"
        self.servers: list[Server] = []
        self._running = ExitStack()

    def __enter__(self) -> Self:
        etcd, apiserver = binaries.find("etcd"), self._apiserver or binaries.find("kube-apiserver")
        try:
            self.state = self._running.enter_context(claimed(self.folder))
            port = self.state.choose(Port.API, self._port, self.address)
            self._start_apiserver(apiserver, port, self._start_etcd(etcd))
        except BaseException:
            self._running.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._running.close()
        self.servers.clear()

    def _start_etcd(self, program: Path) -> list[str]:
        """Start etcd. Returns the flags with which kube-apiserver reaches it."""
        # Every local user can reach loopback, so etcd too asks for a certificate.
        authority = Authority(self.folder / "pki" / "etcd")
        pair = authority.issue("etcd")
        port = free_port()
        clients, peers = f"https://127.0.0.1:{port}", f"https://127.0.0.1:{free_port()}"
        flags = [
            "--name=boxwright",
            f"--data-dir={self.folder / 'etcd'}",
            f"--listen-client-urls={clients}",
            f"--advertise-client-urls={clients}",
            f"--listen-peer-urls={peers}",
            f"--initial-advertise-peer-urls={peers}",
            f"--initial-cluster=boxwright={peers}",
        ]
        for side in ("", "peer-"):
            flags += [
                f"--{side}client-cert-auth",
                f"--{side}trusted-ca-file={authority.certificate}",
                f"--{side}cert-file={pair.certificate}",
                f"--{side}key-file={pair.key}",
            ]
        self._start([program, *flags], "etcd").wait_until(
            lambda: _answers(LOOPBACK, port, "/health", authority, pair)
        )
        return [
            f"--etcd-servers={clients}",
            f"--etcd-cafile={authority.certificate}",
            f"--etcd-certfile={pair.certificate}",
            f"--etcd-keyfile={pair.key}",
        ]

    def _start_apiserver(self, program: Path, port: int, etcd_flags: list[str]) -> None:
        authority = Authority(self.folder / "pki" / "api")
        serving = authority.issue("kube-apiserver", address=self.address)
        admin = authority.issue("admin", group="system:masters")
        accounts_key = self.folder / "pki" / "service-accounts.key"
        private_key(accounts_key)
        flags = [
            f"--bind-address={self.address}",
            "--advertise-address=127.0.0.1",
            f"--secure-port={port}",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.0.0.0/24",
            "--authorization-mode=RBAC",
            "--anonymous-auth=false",
            "--profiling=false",
            f"--client-ca-file={authority.certificate}",
            f"--tls-cert-file={serving.certificate}",
            f"--tls-private-key-file={serving.key}",
            "--service-account-issuer=boxwright",
            f"--service-account-key-file={accounts_key}",
            f"--service-account-signing-key-file={accounts_key}",
            # Otherwise one open watch keeps it up for a minute.
            "--shutdown-watch-termination-grace-period=1s",
        ]
        server = self._start([program, *etcd_flags, *flags, *self._apiserver_flags], "kube-apiserver")
        server.wait_until(lambda: _answers(self.address, port, "/readyz", authority, admin))
        write_private(self.kubeconfig, _kubeconfig(f"https://{self.address}:{port}", authority, admin))

    def _start(self, command: list[Path | str], name: str) -> Server:
        # No other variable: etcd reads ETCD_*, and both would follow a proxy.
        env = {"GOGC": self._gogc} | {key: os.environ[key] for key in _GO_RUNTIME if key in os.environ}
        server = Server(command, self.logs / f"{name}.log", env)
        self._running.callback(server.stop)
        self.servers.append(server)
        return server


def _answers(address: str, port: int, path: str, authority: Authority, client: KeyPair) -> bool:
    tls = ssl.create_default_context(cafile=authority.certificate)
    tls.load_cert_chain(client.certificate, client.key)
    try:
        with closing(HTTPSConnection(address, port, timeout=5, context=tls)) as connection:
            connection.request("GET", path)
            return connection.getresponse().status == 200
    except (OSError, HTTPException):
        return False


def _kubeconfig(server: str, authority: Authority, user: KeyPair) -> bytes:
    def inline(path: Path) -> str:
        return base64.b64encode(path.read_bytes()).decode()

    cluster = {"server": server, "certificate-authority-data": inline(authority.certificate)}
    credentials = {"client-certificate-data": inline(user.certificate), "client-key-data": inline(user.key)}
    return yaml.safe_dump(with_one_context(cluster, "boxwright", credentials)).encode()
