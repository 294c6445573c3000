"""boxctl beside kubectl."""

import subprocess

from hack.benchmarks import bench
from hack.benchmarks.figures import excess, timed
from hack.benchmarks.fleet import Fleet
from tests.rig.boxctl import BOXCTL

_BOXES = 10


def measure(options):
    with bench.new_world() as world, (fleet := Fleet(world)).operator():
        fleet.grow_to(_BOXES)

        def run(*command):
            listed = subprocess.check_output(
                [*command, "-n", world.namespace], env=world.cluster.env, text=True
            )
            assert listed.count("box-") >= _BOXES

        pairs = [
            (timed(run, BOXCTL, "list"), timed(run, "kubectl", "get", "box"))
            for _ in range(options.rounds // 5)
        ]
        ours, theirs = zip(*pairs[1:], strict=True)
        yield excess(f"`boxctl list`, {_BOXES} Boxes", ours, "`kubectl get box`", theirs, most=0.5)
