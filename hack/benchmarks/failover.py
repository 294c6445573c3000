"""How soon a standby is at work."""

import time
from contextlib import ExitStack

from hack.benchmarks import bench
from hack.benchmarks.figures import Row, spread, timed
from tests.rig.replica import Replica


def measure(options):
    with bench.new_world() as world, ExitStack() as stack:
        plane = world.cluster.plane
        leader = stack.enter_context(Replica(plane.kubeconfig, plane.logs)).leads()
        for signal, end, most in (("SIGKILL", "kill", 20), ("SIGTERM", "terminate", 2)):
            times = []
            for _ in range(options.batches):
                standby = stack.enter_context(Replica(plane.kubeconfig, plane.logs)).stands_by()
                time.sleep(1)
                getattr(leader.server.process, end)()
                times.append(timed(standby.leads))
                leader = standby
            yield Row(
                f"Takeover after {signal}", spread(times), target=f"{most} s", is_met=max(times) <= most
            )
