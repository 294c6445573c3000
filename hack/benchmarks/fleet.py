"""Thousands of Boxes, on hosts that answer at once."""

import itertools
import os
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import psutil

from boxwright.api.names import BOXES, OPERATOR_READY
from boxwright.standalone.process import Server
from boxwright_backends.sizes import MI
from hack.benchmarks import bench
from hack.benchmarks.figures import Row, ratio, timed
from tests.rig.world import BoxHandle

FEW, HOSTS = 1000, 10
_EDITS = 100
_RESYNC = 60


class Fleet:
    def __init__(self, world, is_done=bench.is_ready):
        self.world = world
        self._is_done = is_done
        self.names = []
        self.hang = world.cluster.plane.folder / "hangs"
        urls = [f"unix://{self.hang}", *["unix:///instant"] * (HOSTS - 1)]
        self._hosts = [world.host(docker={"url": url}) for url in urls]
        self._memory = 4096

    @contextmanager
    def operator(self, module="instant_operator", resync=_RESYNC):
        plane = self.world.cluster.plane
        env = {**os.environ, "KUBECONFIG": str(plane.kubeconfig), "FIRST_MEMORY": str(self._memory)}
        command = [sys.executable, "-m", f"hack.benchmarks.{module}", "operator", "--resync", str(resync)]
        server = Server(command, plane.logs / f"{module}.log", env)
        try:
            server.wait_until(lambda: module == "bare_operator" or OPERATOR_READY in server.output())
            yield psutil.Process(server.process.pid)
        finally:
            server.stop()

    def grow_to(self, count):
        def create(kube, name):
            host = self._hosts[int(name.removeprefix("box-")) % HOSTS]
            spec = {"host": host, "className": "fine", "size": {"memory": f"{self._memory}Mi"}}
            return kube.create(BOXES, self.world.namespace, {"metadata": {"name": name}, "spec": spec})

        names = [f"box-{number}" for number in range(len(self.names), count)]
        bench.for_all(self.world, names, create, self._is_done)
        self.names += names

    def resize_all(self):
        self._memory += 1
        return bench.resize_all(self.world, self.names, {"memory": f"{self._memory}Mi"}, self._is_done)

    def edit_one(self):
        """The seconds of each edit. The Box ends as it began."""
        resize, times = bench.one_at_a_time(self.world, BoxHandle(self.world, self.names[1])), []
        for step in itertools.islice(itertools.cycle([1, 0]), _EDITS):
            times.append(timed(resize, self._memory + step))
            time.sleep(0.2)
        return times


def measure(options):
    with _fleet_of_few() as ours, _fleet_of_few("bare_operator", _is_noted) as theirs:
        few, bare = _in_turns(ours, theirs, options.batches)
        yield ratio(f"{FEW:,} Boxes at once", few, "A bare kopf operator", bare, most=3)
    with bench.new_world() as world:
        fleet, many = Fleet(world), f"{options.boxes:,} Boxes"
        with fleet.operator(resync=3600):
            fleet.grow_to(FEW)
            bench.wait_until_quiet(world.cluster)
            idle = fleet.edit_one()
        with fleet.operator() as operator:
            fleet.grow_to(options.boxes)
            with _fleet_of_few() as small:
                large, few = _in_turns(fleet, small, options.batches)
            yield ratio(f"{many} at once", large, f"{FEW:,} Boxes", few, most=1.2 * options.boxes / FEW)
            bench.wait_until_quiet(world.cluster)
            peak, writes = _peak_memory(operator), _api_writes_from_now(world)
        with fleet.operator() as operator:
            yield from _at_rest(many, operator, writes)
            peak = max(peak, _peak_memory(operator))
            yield Row(
                f"{many}: the operator's peak memory", f"{peak} MiB", target="400 MiB", is_met=peak <= 400
            )
        with fleet.operator(resync=1) as operator:
            time.sleep(20)
            yield ratio(
                f"One edit while {many} are resynced without pause", fleet.edit_one(), "Idle", idle, most=2
            )
            fleet.hang.touch()
            work = f"The same, while a host with {options.boxes // HOSTS:,} of them hangs"
            yield ratio(work, fleet.edit_one(), "Idle", idle, most=2)


@contextmanager
def _fleet_of_few(module="instant_operator", is_done=bench.is_ready):
    with bench.new_world() as world, (fleet := Fleet(world, is_done)).operator(module):
        fleet.grow_to(FEW)
        yield fleet


def _in_turns(first, second, batches):
    """The times of each. A shared machine's speed wanders, and must fall on both alike."""
    times = {first: [], second: []}
    for fleet in [first, second] * batches:
        for each in times:
            bench.wait_until_quiet(each.world.cluster)
        times[fleet].append(fleet.resize_all())
    return times.values()


def _api_writes_from_now(world):
    before = bench.api_writes(world.cluster)
    return lambda: bench.api_writes(world.cluster) - before


def _at_rest(many, operator, writes):
    time.sleep(_RESYNC / 2)
    shares = [operator.cpu_percent(_RESYNC) for _ in range(2)]
    written = writes()
    yield Row(
        f"{many}: API writes at rest and across a restart", str(written), target="0", is_met=not written
    )
    shown = " and ".join(f"{share:.1f}%" for share in shares)
    yield Row(f"{many}: share of a core at rest, in two minutes", shown, target="5%", is_met=max(shares) < 5)


def _is_noted(box):
    return box["status"]["observedGeneration"] == box["metadata"]["generation"]


def _peak_memory(process):
    lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 // MI for line in lines if line.startswith("VmHWM"))
