"""A VM's downtime, beside the same shutdown and start by a script. One observer times both."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

from hack.benchmarks import bench
from hack.benchmarks.figures import excess
from tests.rig.vm import PATIENCE, Vm
from tests.rig.waiting import wait_for


def measure(options):
    with bench.new_world() as world, bench.operating(world), Vm() as vm, ThreadPoolExecutor() as threads:
        box = world.adopt(world.host(qemu=vm.settings()), vm.start().name)
        box.patch(allow_restart="always")

        def until_it_is_back():
            wait_for(lambda: not vm.is_running, PATIENCE, 0.002)
            vm.wait_until_up()
            return datetime.now(UTC)

        def by_boxwright(memory):
            back = threads.submit(until_it_is_back)
            box.ask(memory=memory)
            # Written just before the shutdown is sent. Until then the guest is at work.
            asked = wait_for(lambda: box.status.get("resize", {}).get("downSince"), PATIENCE, 0.2)
            return (back.result() - datetime.fromisoformat(asked)).total_seconds()

        def by_script():
            back, asked = threads.submit(until_it_is_back), datetime.now(UTC)
            vm.stop()
            vm.launch()
            return (back.result() - asked).total_seconds()

        ours, theirs = [], []
        for number in range(options.batches * 2):
            ours.append(by_boxwright(f"{384 - number % 2 * 128}Mi"))
            box.settles("AtSize", timeout=PATIENCE)
            theirs.append(by_script())
            time.sleep(2)
        yield excess("Downtime of a VM restart", ours, "Script: shut down, start", theirs, most=1)
