"""What each benchmark is given: a control plane of its own."""

import asyncio
import json
import re
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from boxwright.api.names import BOXES
from boxwright.kube.client import Kube
from boxwright.standalone.control_plane import ControlPlane
from boxwright.standalone.install import install
from tests.rig.cluster import Cluster, Operator
from tests.rig.world import World, ready_of

_PATCHES_AT_ONCE = 32
_WRITES = re.compile(r'^apiserver_request_total\{(.*verb="(?:POST|PUT|PATCH|DELETE|APPLY)".*)\} (\S+)$', re.M)


@contextmanager
def new_world(**tuning):
    with tempfile.TemporaryDirectory() as folder, ControlPlane(Path(folder), **tuning) as plane:
        asyncio.run(install(plane.kubeconfig))
        yield World(Cluster(plane), audit=None)


@contextmanager
def operating(world, resync=60):
    operator = Operator(world.cluster.plane)
    try:
        operator.start(resync)
        yield operator
    finally:
        operator.stop()


def is_ready(box):
    ready = ready_of(box)
    return (ready.get("status"), ready.get("observedGeneration")) == ("True", box["metadata"]["generation"])


def resize_all(world, names, size, is_done=is_ready, **annotations):
    """Seconds from the first patch until a watch has shown every Box done."""
    patch = {"spec": {"size": size}, "metadata": {"annotations": annotations}}
    return for_all(world, names, lambda kube, name: kube.merge(BOXES, world.namespace, name, patch), is_done)


def for_all(world, names, write, is_done):
    cluster, waiting = world.cluster, set(names)
    since = cluster.get("boxes", world.namespace, limit=1)["metadata"]["resourceVersion"]

    def watch(version):
        # The API server drops a watch that falls behind.
        while waiting:
            query = {"watch": "true", "resourceVersion": version}
            with cluster.http.get(cluster.url("boxes", world.namespace), params=query, stream=True) as answer:
                for line in filter(None, answer.iter_lines(chunk_size=None)):
                    box = json.loads(line)["object"]
                    version = box["metadata"]["resourceVersion"]
                    if is_done(box):
                        waiting.discard(box["metadata"]["name"])
                    if not waiting:
                        break
        return time.perf_counter()

    async def run():
        async with Kube(cluster.plane.kubeconfig, agent="bench") as kube:

            async def send(each):
                for name in each:
                    await write(kube, name)

            each, began = iter(names), time.perf_counter()
            ended, *_ = await asyncio.gather(
                asyncio.to_thread(watch, since), *(send(each) for _ in range(_PATCHES_AT_ONCE))
            )
            return ended - began

    return asyncio.run(run())


def one_at_a_time(world, box):
    """A function that resizes this Box's memory, and returns when a watch has shown it Ready."""
    resize = any_parts(world, box)
    return lambda mebibytes: resize({"memory": f"{mebibytes}Mi"})


def any_parts(world, box):
    """Like `one_at_a_time`. The function takes a size, by part."""
    since = world.cluster.get("boxes", world.namespace, limit=1)["metadata"]["resourceVersion"]
    watch = world.cluster.watch("boxes", world.namespace, since, fieldSelector=f"metadata.name={box.name}")
    events = (event["object"] for event in watch)

    def resize(size):
        box.ask(**size)
        next(seen for seen in events if is_ready(seen) and size.items() <= seen["spec"]["size"].items())

    return resize


def api_writes(cluster):
    """To Boxwright's resources and to Events, as the API server counts them."""
    counted = _WRITES.findall(cluster.http.get(f"{cluster.server}/metrics").text)
    return sum(
        int(float(count)) for labels, count in counted if "boxwright.io" in labels or '"events"' in labels
    )


def wait_until_quiet(cluster):
    """Events are posted in the background, and would fall into the next measurement."""
    before = None
    while (now := api_writes(cluster)) != before:
        before = now
        time.sleep(1.5)
