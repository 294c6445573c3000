from unittest.mock import patch

from urllib3.connection import HTTPSConnection

from boxwright_backends.docker import engine
from boxwright_backends.docker.settings import DockerSettings


async def test_the_call_after_a_command_waits_for_no_handshake(dockerd, container, monkeypatch):
    # Each thread has its own connections.
    monkeypatch.setattr(engine, "THREADS", 1)
    settings = DockerSettings.model_validate({"url": dockerd.tls_url, "tlsSecret": "tls"})
    secret = {key: pem.encode() for key, pem in dockerd.tls_secret.items()}
    docker, name = engine.Engine(settings, {"tls": secret}), container().name
    try:
        assert "Max open files" in await docker.output_of(name, ["cat", "/proc/self/limits"])
        with patch.object(HTTPSConnection, "connect", side_effect=AssertionError("A new handshake.")):
            assert (await docker.call(lambda api: api.inspect_container(name)))["State"]["Running"]
    finally:
        await docker.close()
