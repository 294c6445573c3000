"""A VM's downtime, beside the same shutdown and start by a script. One observer times both."""

import time
from concurrent.futures import ThreadPoolExecutor

from hack.benchmarks import bench
from hack.benchmarks.figures import excess
from tests.rig.vm import PATIENCE, Vm
from tests.rig.waiting import wait_for


def measure(options):
    with bench.new_world() as world, bench.operating(world), Vm() as vm, ThreadPoolExecutor() as threads:
        box = world.adopt(world.host(qemu=vm.settings()), vm.start().name)
        box.patch(allow_restart="always")

        def downtime(restart):
            asked = time.perf_counter()
            restarting = threads.submit(restart)
            wait_for(lambda: not vm.is_running, PATIENCE, 0.002)
            vm.wait_until_up()
            seconds = time.perf_counter() - asked
            restarting.result()
            return seconds

        def by_script():
            vm.stop()
            vm.launch()

        ours, theirs = [], []
        for number in range(options.batches * 3):
            ours.append(downtime(lambda memory=f"{384 - number % 2 * 128}Mi": box.ask(memory=memory)))
            box.settles("AtSize", timeout=PATIENCE)
            theirs.append(downtime(by_script))
            time.sleep(2)
        yield excess("A VM restart, from the request until its agent listens", ours, "Script", theirs, most=1)
