"""Thousands of Boxes, on hosts that answer at once."""

import math
import os
import statistics
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil

from boxwright.api.names import BOXES, OPERATOR_READY
from boxwright.standalone.process import Server
from boxwright_backends.sizes import MI
from hack.benchmarks import bench
from hack.benchmarks.figures import Row, ratio, spread, timed
from tests.rig.world import BoxHandle

FEW, HOSTS = 1000, 10
_EDITS = 100
_RESYNC = 60
_START_SECONDS = 1800
# A new Box's use is read three times in its first seconds.
_SETTLE_SECONDS = 20
# With its defaults the API server gives way first (docs/project/speed.md).
_FOR_A_LARGE_FLEET = {"gogc": "300", "apiserver_flags": ["--feature-gates=DetectCacheInconsistency=false"]}


class Fleet:
    """Each shard has ten hosts, and is filled before the next."""

    def __init__(self, world, is_done=bench.is_ready, shard_size=sys.maxsize):
        self.world = world
        self._is_done = is_done
        self._shard_size = shard_size
        self.names = []
        self.hang = world.cluster.plane.folder / "hangs"
        self.cpu_seconds = Counter()
        """By program: what the last `resize_all` took."""
        self._hosts = []
        self._memory = 4096
        self._add_hosts_of(0)

    @contextmanager
    def operator(self, module="instant_operator", resync=_RESYNC, shard=None):
        plane = self.world.cluster.plane
        env = {**os.environ, "KUBECONFIG": str(plane.kubeconfig), "FIRST_MEMORY": str(self._memory)}
        command = [sys.executable, "-m", f"hack.benchmarks.{module}", "operator", "--resync", str(resync)]
        if shard is not None:
            self._add_hosts_of(shard)
            command += ["--host-selector", f"shard={shard}"]
        server = Server(command, plane.logs / f"{module}-{shard or 0}.log", env)
        try:
            server.wait_until(
                lambda: module == "bare_operator" or OPERATOR_READY in server.output(), _START_SECONDS
            )
            yield psutil.Process(server.process.pid)
        finally:
            server.stop()

    def grow_to(self, count):
        def create(kube, name):
            shard, number = divmod(int(name.removeprefix("box-")), self._shard_size)
            return kube.create(BOXES, self.world.namespace, self._box(name, shard * HOSTS + number % HOSTS))

        names = [f"box-{number}" for number in range(len(self.names), count)]
        bench.for_all(self.world, names, create, self._is_done)
        self.names += names

    def bystander(self):
        """A Box that `resize_all` leaves out. It has a host of its own, in the first shard."""
        host = self._add_host(0, "/instant-bystander")
        return self.world.adopt(host, "bystander", {"memory": f"{self._memory}Mi"})

    def resize_all(self):
        self._memory += 1
        before = _cpu_seconds()
        seconds = bench.resize_all(self.world, self.names, {"memory": f"{self._memory}Mi"}, self._is_done)
        self.cpu_seconds = _cpu_seconds() - before
        return seconds

    def edit_one(self, box=None, *, until=None):
        """The seconds of each edit: a hundred, or as many as come before `until` is true."""
        resize, times = bench.one_at_a_time(self.world, box or BoxHandle(self.world, self.names[1])), []
        memory = self._memory
        # Each pair ends where it began.
        while not times or not (until() if until else len(times) >= _EDITS):
            for step in (100, 0):
                times.append(timed(resize, memory + step))
                time.sleep(0.2)
        return times

    def _box(self, name, host):
        spec = {"host": self._hosts[host], "className": "fine", "size": {"memory": f"{self._memory}Mi"}}
        return {"metadata": {"name": name}, "spec": spec}

    def _add_hosts_of(self, shard):
        for number in range(len(self._hosts), (shard + 1) * HOSTS):
            self._hosts.append(self._add_host(number // HOSTS, f"/instant-{number}" if number else self.hang))

    def _add_host(self, shard, path):
        # With no `usage`, use is read at its usual interval.
        host = self.world.host(docker={"url": f"unix://{path}"}, usage=None)
        self.world.cluster.patch("boxhosts", "", host, {"metadata": {"labels": {"shard": str(shard)}}})
        return host


def beside_kopf(options):
    with _fleet_of_few() as ours, _fleet_of_few("bare_operator", _is_noted) as theirs:
        few, bare = _in_turns(ours, theirs, options.batches)
        yield ratio(f"{FEW:,} Boxes at once", few, "A bare kopf operator", bare, most=2)
        yield Row("CPU for each", _cpu_for_each(ours), "A bare kopf operator", _cpu_for_each(theirs))


def one_operator(options):
    with bench.new_world() as world:
        fleet, many = Fleet(world), f"{options.shard_boxes:,} Boxes"
        with fleet.operator(resync=3600):
            fleet.grow_to(FEW)
            bench.wait_until_quiet(world.cluster)
            idle = fleet.edit_one()
        with fleet.operator() as operator:
            fleet.grow_to(options.shard_boxes)
            with _fleet_of_few() as small:
                large, few = _in_turns(fleet, small, options.batches)
            most = 1.2 * options.shard_boxes / FEW
            yield ratio(f"{many} at once", large, f"{FEW:,} Boxes", few, most=most)
            bench.wait_until_quiet(world.cluster)
            peak, writes = _peak_memory(operator), _api_writes_from_now(world)
        with fleet.operator() as operator:
            yield _share_at_rest(many, fleet, [operator], options.seconds)
            written = writes()
            work = f"{many}: writes to Boxes, hosts and Events, at rest and across a restart"
            yield Row(work, str(written), target="0", is_met=not written)
            peak = max(peak, _peak_memory(operator))
            yield Row(
                f"{many}: the operator's peak memory", f"{peak} MiB", target="400 MiB", is_met=peak <= 400
            )
        with fleet.operator(resync=1) as operator:
            time.sleep(_SETTLE_SECONDS)
            yield ratio(
                f"One edit while {many} are swept each second", fleet.edit_one(), "Idle", idle, most=2
            )
            fleet.hang.touch()
            work = f"The same, while a host with {options.shard_boxes // HOSTS:,} of them hangs"
            yield ratio(work, fleet.edit_one(), "Idle", idle, most=2)


def in_shards(options):
    """One shard's fleet is timed, and then the whole, on the same control plane."""
    size, count = options.shard_boxes, options.boxes
    shards = math.ceil(count / size)
    many = f"{count:,} Boxes in {shards} shards"
    with bench.new_world(**_FOR_A_LARGE_FLEET) as world, ExitStack() as running:
        fleet = Fleet(world, shard_size=size)
        operators = [running.enter_context(fleet.operator(shard=0))]
        fleet.grow_to(size)
        bystander = fleet.bystander()
        few, _ = _resize_all_and_edit(fleet, bystander, options.batches)
        cpu_of_few = _cpu_for_each(fleet)
        bench.wait_until_quiet(world.cluster)
        alone = operators[0].memory_info().rss

        operators += [running.enter_context(fleet.operator(shard=shard)) for shard in range(1, shards)]
        fleet.grow_to(count)
        yield _memory_growth(f"A shard of {size:,}, once others have {count - size:,}", operators[0], alone)

        large, edits = _resize_all_and_edit(fleet, bystander, options.batches)
        each, each_of_few = statistics.median(large) / count, statistics.median(few) / size
        yield Row(
            f"{many}, all at once: time for each",
            f"{each * 1000:.1f} ms",
            f"{size:,} in one",
            f"{each_of_few * 1000:.1f} ms",
            f"{each / each_of_few:.2f} times",
            "1.3",
            each / each_of_few <= 1.3,
        )
        yield Row(f"{many}: CPU for each", _cpu_for_each(fleet), f"{size:,} in one", cpu_of_few)
        yield _edit_row(f"{many}: one edit meanwhile, on a host of its own", edits)
        bench.wait_until_quiet(world.cluster)
        yield _share_at_rest(many, fleet, operators, options.seconds)
        yield _edit_row(f"{many}: one edit at rest", fleet.edit_one())
        yield Row(f"{many}: a shard's peak memory", f"{max(map(_peak_memory, operators))} MiB")
        for server in world.cluster.plane.servers:
            peak = _peak_memory(server.process)
            yield Row(f"{many}: peak memory of {server.name}", f"{peak} MiB")


def shards_at_rest(options):
    """Without the resizes, which are most of the time that `in_shards` takes."""
    shards = math.ceil(options.boxes / options.shard_boxes)
    with bench.new_world(**_FOR_A_LARGE_FLEET) as world, ExitStack() as running:
        fleet = Fleet(world, shard_size=options.shard_boxes)
        operators = [running.enter_context(fleet.operator(shard=shard)) for shard in range(shards)]
        fleet.grow_to(options.boxes)
        bench.wait_until_quiet(world.cluster)
        for _ in range(options.batches):
            yield _share_at_rest(
                f"{options.boxes:,} Boxes in {shards} shards", fleet, operators, options.seconds
            )


def _resize_all_and_edit(fleet, bystander, batches):
    """The seconds of each batch, and of each edit made meanwhile."""
    whole, edits = [], []
    for _ in range(batches):
        bench.wait_until_quiet(fleet.world.cluster)
        with ThreadPoolExecutor(1) as thread:
            resizing = thread.submit(fleet.resize_all)
            edits += fleet.edit_one(bystander, until=resizing.done)
        whole.append(resizing.result())
    return whole, edits


def _cpu_seconds():
    seconds = Counter(benchmark=time.process_time())
    for child in psutil.Process().children():
        seconds["operator" if "operator" in child.cmdline() else child.name()] += sum(child.cpu_times()[:2])
    return seconds


def _cpu_for_each(fleet):
    spent = fleet.cpu_seconds.most_common()
    return ", ".join(f"{name} {seconds / len(fleet.names) * 1000:.1f} ms" for name, seconds in spent)


def _edit_row(work, seconds):
    return Row(work, spread(seconds), target="100 ms", is_met=statistics.median(seconds) < 0.1)


def _memory_growth(work, operator, before):
    after = operator.memory_info().rss
    shown = (f"{after // MI} MiB", "Before", f"{before // MI} MiB", f"{after / before - 1:+.1%}")
    return Row(f"{work}: its memory", *shown, "+10%", after < 1.1 * before)


def _share_at_rest(many, fleet, operators, seconds):
    def used():
        return sum(sum(operator.cpu_times()[:2]) for operator in operators)

    # After a start, each Box has one whole pass.
    time.sleep(_SETTLE_SECONDS + len(fleet.names) / len(operators) / 500)
    before = used()
    time.sleep(seconds)
    share = (used() - before) / seconds * 10_000 / len(fleet.names)
    work = f"{many}: share of a core for each 10,000, at rest with use being read"
    return Row(work, f"{share:.1%}", target="2%", is_met=share < 0.02)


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


def _is_noted(box):
    return box["status"]["observedGeneration"] == box["metadata"]["generation"]


def _peak_memory(process):
    lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 // MI for line in lines if line.startswith("VmHWM"))
