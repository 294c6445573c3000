"""The real controller and API server, with an imaginary host and a clock that a test can move."""

import asyncio
import threading
from concurrent.futures import Future

import pytest

from boxwright.controller.controller import Controller
from boxwright.controller.watch_relay import WatchRelay
from boxwright.controller.watching import watch
from boxwright.kube.client import Kube
from boxwright_backends.docker.settings import DockerSettings
from tests.rig.imaginary import LIVE_DISK, ImaginaryHost, SkippingClock
from tests.rig.waiting import wait_for


def pytest_configure(config):
    config.addinivalue_line("markers", "resync(seconds): a slower resync, for a long story or a crowded one")


class ControllerThread:
    """Each start is a new controller, which knows nothing of the last."""

    def __init__(self, kubeconfig, clock, resync):
        self._kubeconfig, self._clock, self._resync = kubeconfig, clock, resync

    def start(self, **options):
        running, is_watching = Future(), threading.Event()

        async def run():
            async with Kube(self._kubeconfig) as kube:
                controller = self.controller = Controller(
                    kube, self._clock, resync=self._resync, secrets_namespace="default", **options
                )
                await controller.start()
                stop = asyncio.Event()
                running.set_result((asyncio.get_running_loop(), stop))
                relay = WatchRelay(kube, controller.store.tables, is_watching.set)
                await watch(controller, kube, stop, relay=relay)

        self._thread = threading.Thread(target=asyncio.run, args=(run(),))
        self._thread.start()
        self._loop, self._stop = running.result(60)
        # Until then it hears of objects in any order, and stopping it takes seconds and logs errors.
        assert is_watching.wait(60)

    def stop(self):
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()

    def knows_of_holds(self, world, box, count):
        """Wait until it caches so many for this Box. Plans go by the cache, which may lag behind them."""
        holds = self.controller.store.holds
        wait_for(lambda: len(holds.keys_by_index("box", (world.namespace, box.name))) == count)


@pytest.fixture
def clock():
    return SkippingClock()


@pytest.fixture
def imaginary(monkeypatch):
    host = ImaginaryHost()
    monkeypatch.setattr(DockerSettings, "connect", lambda *_: host)
    return host


@pytest.fixture
def idle_world(idle_world, operator):
    """With no operator, and nothing that another test left, which backups, doctor and pages would show."""
    operator.stop()
    cluster = idle_world.cluster
    for plural in ("boxhosts", "boxes", "resizeplans", "guestlists", "usagereports"):
        for metadata in (each["metadata"] for each in cluster.get(plural)["items"]):
            where = (plural, metadata.get("namespace", ""), metadata["name"])
            cluster.delete(*where)
            if metadata.get("finalizers"):
                cluster.patch(*where, {"metadata": {"finalizers": None}})
    return idle_world


@pytest.fixture
def controller(idle_world, imaginary, clock, caplog, request):
    (resync,) = request.node.get_closest_marker("resync", pytest.mark.resync(0.1)).args
    controller = ControllerThread(idle_world.cluster.plane.kubeconfig, clock, resync)
    controller.start()
    yield controller
    controller.stop()
    assert not [record for record in caplog.get_records("call") if record.exc_info]


@pytest.fixture
def world(idle_world, controller):
    return idle_world


@pytest.fixture
def lab(world):
    return world.host(docker={"url": "unix:///imaginary"})


@pytest.fixture
def free_the_turn(world, lab, imaginary):
    """Another Box's restart has the host's only turn, until this is called."""
    imaginary.add("first", LIVE_DISK)
    first, release = world.adopt(lab, "first"), imaginary.stall("start")
    first.ask(cores=4, allow_restart="cores=4")
    first.settles("Restarting")
    yield release
    release()
