"""Calls to Proxmox, counted on the simulator."""

import time

from hack.benchmarks import bench
from hack.benchmarks.figures import Row, spread
from tests.rig.proxmox import Proxmox
from tests.rig.proxmox_lab import host_for

_GUESTS = 300
_RESYNC = 60
_POLLS = "/tasks/UPID|exec-status"
_RESIZES = [
    ("a container's memory", "lxc", {"memory": "8Gi"}),
    ("a container's three parts", "lxc", {"cores": 4, "memory": "8Gi", "disk": "64Gi"}),
    ("a VM's disk", "qemu", {"disk": "64Gi"}),
    ("a VM's memory, with a restart", "qemu", {"memory": "8Gi"}),
]


def measure(options):
    with bench.new_world() as world, Proxmox(world.cluster.plane.logs, nodes=["pve1", "pve2"]) as pve:
        host = host_for(world, pve)
        pve.delays.call = 0.02
        with bench.operating(world, _RESYNC):
            guests = {
                kind: [
                    getattr(pve, f"add_{kind}")(node=node) for node in pve.nodes for _ in range(_GUESTS // 4)
                ]
                for kind in ("lxc", "qemu")
            }
            always = {"boxwright.io/allow-restart": "always"}
            boxes = {
                kind: [world.box(host, each.name, annotations=always) for each in guests[kind]]
                for kind in guests
            }
            for box in (*boxes["lxc"], *boxes["qemu"]):
                box.settles("AtSize", timeout=300)
            pve.calls.clear()
            time.sleep(2 * _RESYNC)
            yield Row(
                f"Proxmox, {_GUESTS} guests: at rest", "", result=f"{len(pve.calls) / 2:g} calls a minute"
            )

            for work, kind, size in _RESIZES:
                times, counts = [], []
                for _ in range(options.batches):
                    pve.calls.clear()
                    times.append(bench.resize_all(world, [boxes[kind].pop().name], size))
                    counts.append((len(pve.calls) - len(polls := pve.called(_POLLS)), len(polls)))
                    time.sleep(1)
                calls, polls = sorted(counts)[len(counts) // 2]
                yield Row(f"Proxmox: {work}", spread(times), result=f"{calls} calls and {polls} polls")
