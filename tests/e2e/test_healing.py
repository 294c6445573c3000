"""What heals by itself, and what the liveness probe reports because it will not."""

import asyncio

import aiohttp
import pytest
import yaml

from boxwright.controller import controller as controlling
from boxwright.controller.endpoints import Endpoints
from boxwright.controller.usage import monitor
from boxwright.kube.client import Kube
from boxwright.resize.clock import Clock
from boxwright.standalone.control_plane import ControlPlane
from boxwright.standalone.install import install
from boxwright.standalone.process import free_port
from boxwright_backends.sizes import MI
from tests.rig.cluster import Cluster, Operator
from tests.rig.replica import Replica
from tests.rig.waiting import wait_for
from tests.rig.world import World


def token_of_new_account(cluster, name):
    cluster.kubectl("create", "serviceaccount", name)
    cluster.kubectl(
        "create",
        "clusterrolebinding",
        name,
        "--clusterrole=cluster-admin",
        f"--serviceaccount=default:{name}",
    )
    return cluster.kubectl("create", "token", name)


def test_an_outage_of_the_api_server_and_a_new_token_need_no_restart(dockerd, container, tmp_path):
    token, kubeconfig, guests = tmp_path / "token", tmp_path / "kubeconfig", [container(), container()]
    with ControlPlane(tmp_path / "plane") as plane:
        asyncio.run(install(plane.kubeconfig))
        cluster = Cluster(plane)
        world = World(cluster, audit=None)
        token.write_text(token_of_new_account(cluster, "first"))
        config = yaml.safe_load(plane.kubeconfig.read_text())
        config["users"][0]["user"] = {"tokenFile": str(token)}
        kubeconfig.write_text(yaml.safe_dump(config))
        hosts = [world.host(docker={"url": dockerd.url}) for _ in guests]
        cluster.kubectl("label", "boxhost", hosts[0], "elected=yes")

        alone = Operator(plane, kubeconfig, forked=True)
        with Replica(kubeconfig, tmp_path, "--host-selector", "elected") as elected:
            try:
                alone.start(3600, "--host-selector", "!elected")
                boxes = [world.adopt(host, guest.name) for host, guest in zip(hosts, guests, strict=True)]
                token.write_text(token_of_new_account(cluster, "second"))
                cluster.kubectl("delete", "serviceaccount", "first")
                plane.__exit__()
                elected.says("The Lease was lost").stands_by(2)
                assert (elected.get("/healthz").status_code, elected.metric("leader")) == (200, 0)

                # A new API server knows no version from before its start, so every watch has expired.
                plane.__enter__()
                for box, guest in zip(boxes, guests, strict=True):
                    box.ask(memory="512Mi")
                    box.has_history("Done", timeout=90)
                    assert guest.size == (1, 512 * MI)
                assert (alone.server.is_running, elected.server.is_running) == (True, True)
            finally:
                alone.stop()
                print(alone.server.output())


def test_an_operator_that_could_never_lead_is_alive_but_not_ready(cluster, tmp_path):
    with Replica(cluster.plane.kubeconfig, tmp_path, "--secrets-namespace", "missing") as replica:
        replica.says("cannot be claimed")
        assert [replica.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 500]
        replica.server.process.terminate()
        assert replica.server.process.wait(30) == 0


@pytest.fixture
async def deaf_controller(idle_world, operator, monkeypatch):
    """Nothing watches for it. Yields a function that asks its liveness probe."""
    operator.stop()
    monkeypatch.setattr(monitor, "HOUSEKEEPING_SECONDS", 0.05)
    port = free_port()
    async with Kube(idle_world.cluster.plane.kubeconfig) as kube, aiohttp.ClientSession() as http:
        controller = controlling.Controller(kube, Clock(), resync=3600, secrets_namespace="default")
        await controller.start()

        async def probe():
            async with http.get(f"http://127.0.0.1:{port}/healthz") as answer:
                return answer.status, await answer.text()

        loop = asyncio.get_running_loop()
        async with Endpoints(controller, "lease").served_at("127.0.0.1", port):
            yield lambda: asyncio.run_coroutine_threadsafe(probe(), loop).result()
        await controller.stop()


async def test_liveness_fails_when_the_watches_have_stopped(deaf_controller, monkeypatch):
    assert await asyncio.to_thread(deaf_controller) == (200, "ok\n")
    monkeypatch.setattr(controlling, "STUCK_SECONDS", 0)
    code, why = await asyncio.to_thread(deaf_controller)
    assert (code, "boxes" in why, "brings nothing" in why) == (500, True, True)


async def test_liveness_fails_when_a_background_task_has_died(deaf_controller, monkeypatch):
    monkeypatch.setattr(monitor, "HOUSEKEEPING_SECONDS", None)
    await asyncio.to_thread(wait_for, lambda: deaf_controller() == (500, "A background task has ended.\n"))
