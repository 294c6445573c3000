"""host add docker"""

import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import ValidationError

from boxwright.cli.hosts.draft import Draft, Ssh
from boxwright.client.errors import BadRequest, Refusal
from boxwright_backends.contract import BackendError
from boxwright_backends.registry import BackendChoice


async def add(
    draft: Draft,
    url: Annotated[str | None, typer.Option(help="Default: the current Docker context's.")] = None,
    tls_dir: Annotated[
        Path | None, typer.Option(metavar="DIR", help="With ca.pem, cert.pem and key.pem.")
    ] = None,
    quota_dir: Annotated[
        str | None,
        typer.Option(
            metavar="DIR", help="Each container's directory on XFS, with {name}. Its quota is the disk."
        ),
    ] = None,
    quota_ssh: Annotated[
        str | None,
        typer.Option(metavar="USER@HOST[:PORT]", help="A login as root for the quotas. Needed with TLS."),
    ] = None,
    ssh: Ssh = None,
) -> None:
    """Add a Docker engine."""
    if quota_ssh and quota_dir is None:
        raise BadRequest("--quota-ssh needs --quota-dir.")
    if quota_dir is not None and not (quota_dir.startswith("/") and "{name}" in quota_dir):
        raise BadRequest("--quota-dir is an absolute path with {name} in it, like /srv/boxes/{name}.")
    if not (url or ssh):
        url, context_tls = _current_docker_context()
        tls_dir = tls_dir or context_tls
    if url and url.startswith("ssh://"):
        url, ssh = None, url
    settings: dict[str, Any] = {"url": url or "unix:///var/run/docker.sock"}
    if ssh:
        settings["ssh"] = await draft.ssh(ssh)
    elif settings["url"].startswith("tcp://"):
        if not tls_dir:
            raise BadRequest(f"{url} needs TLS. Give --tls-dir.")
        files = {file: (tls_dir / file).read_bytes() for file in ("ca.pem", "cert.pem", "key.pem")}
        settings["tlsSecret"] = draft.secret("tls", files)
    draft.caveats.append("A memory cap cannot be removed again, and /dev/shm keeps its size.")
    if len(settings) > 1:
        draft.caveats.append("From afar, a container's cgroup is read by running `cat` in it.")
    if quota_dir:
        settings["diskQuota"] = await _disk_quota(draft, quota_dir, quota_ssh, is_tls="tlsSecret" in settings)
    if quota_ssh:
        await _try_quota_login(draft, settings)
    await draft.add("docker", settings)


async def _disk_quota(draft: Draft, directory: str, login: str | None, *, is_tls: bool) -> dict[str, Any]:
    if is_tls and not login:
        raise BadRequest("Quotas cannot be set through a tcp:// engine. Give --quota-ssh and --ssh-key.")
    draft.caveats.append(f"A container has a disk if it mounts {directory}, in an XFS project of its own.")
    return {"directory": directory, **({"ssh": await draft.ssh(login)} if login else {})}


async def _try_quota_login(draft: Draft, settings: dict[str, Any]) -> None:
    try:
        docker = BackendChoice.model_validate({"docker": settings}).docker
        if docker and docker.disk_quota:
            await docker.disk_quota.try_login(draft.secrets)
    except ValidationError:
        pass  # Adding the host names the field.
    except BackendError as error:
        raise Refusal("HostUnreachable", str(error)) from None


def _current_docker_context() -> tuple[str | None, Path | None]:
    """Its URL, and the folder of its certificates."""
    certificates = os.environ.get("DOCKER_CERT_PATH")
    if os.environ.get("DOCKER_HOST") or not shutil.which("docker"):
        return os.environ.get("DOCKER_HOST"), Path(certificates) if certificates else None
    done = subprocess.run(["docker", "context", "inspect"], capture_output=True, text=True, timeout=30)
    if done.returncode:
        raise BadRequest(f"The current Docker context cannot be read: {done.stderr.strip()} Give --url.")
    (context,) = json.loads(done.stdout)
    folder = Path(context["Storage"]["TLSPath"], "docker") if context["TLSMaterial"] else None
    return context["Endpoints"]["docker"]["Host"], folder
