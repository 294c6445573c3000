"""Hot-plug on a real VM, from patch to Ready, beside a script that plugs, onlines and reads back."""

import random
import time
from collections import defaultdict
from contextlib import contextmanager
from functools import partial

from boxwright_backends.sizes import MI, Part, parse_exact
from hack.benchmarks import bench
from hack.benchmarks.figures import Row, ratio, timed
from tests.rig.hotplug import give_udev, keep_memory
from tests.rig.vm import PATIENCE, Vm
from tests.rig.waiting import wait_for

_BOOT_MEMORY = 512 * MI
_SMALL, _LARGE = {"cores": 1, "memory": "512Mi"}, {"cores": 2, "memory": "1536Mi"}
_MEMORY = [("Plug 1Gi", {"memory": "1536Mi"}), ("Unplug 1Gi", {"memory": "512Mi"})]
_ONE_CORE = [("Plug a core", {"cores": 2}), ("Unplug a core", {"cores": 1})]
_BOTH = [("Plug both", _LARGE), ("Unplug both", _SMALL)]
# Not timed. They have QEMU translate the programs that are about to run.
_WARM_UP = [(None, size) for _, size in _MEMORY]
# After a resize the operator reads its host's room, which must fall into neither's next turn.
_ROOM_SHOWN_SECONDS = 1.3
_SCRIPT = "Script: plug, online, read back"
_ONLINE = {
    "cores": "cd /sys/devices/system/cpu; until [ -e cpu1/online ]; do sleep 0.01; done; echo 1 >cpu1/online",
    "memory": """cd /sys/devices/system/memory
        until set -- memory*/state; [ $# = 12 ]; do sleep 0.01; done
        for file; do read -r state <$file; [ $state = online ] || echo online_movable >$file; done""",
}
_READ = {
    "cores": "nproc",
    "memory": """cd /sys/devices/system/memory
        echo $(($(cat memory*/state | grep -cx online) * 0x$(cat block_size_bytes)))""",
}
# It sleeps for 5 ms at a time, and keeps its longest turn in hundredths of a second.
_WATCH = """rm -f /run/pause /run/enough /run/never; mkfifo /run/never; busybox sh -c '
    longest=0 last=
    until [ -e /run/enough ]; do
      read -t 0.005 _ <>/run/never; IFS=". " read -r seconds cents _ </proc/uptime
      now=$((seconds * 100 + 1$cents)); turn=$((now - ${last:-$now})); last=$now
      [ $turn -le $longest ] || longest=$turn
    done
    echo $longest >/run/pause' </dev/null >/dev/null 2>&1 &"""


def measure(options):
    with bench.new_world() as world, bench.operating(world), _vm() as ours, _vm() as theirs:
        box = world.adopt(world.host(qemu=ours.settings()), ours.name)
        ways = {ours: bench.any_parts(world, box), theirs: partial(_by_script, theirs)}
        times, pauses = defaultdict(list), defaultdict(list)
        # Without KVM, QEMU takes no CPU once one has left. So each change of cores has a boot of its own.
        boots = [_ONE_CORE, _BOTH] * options.batches + [_ONE_CORE]
        for boot, with_cores in enumerate(boots, 1):
            for vm in ways if boot > 1 else ():
                vm.kill()
                vm.start()
            box.looks_again()
            # The last boot is watched from inside, which slows it.
            is_watched = boot == len(boots)
            for work, size in [*_WARM_UP, *_MEMORY, *with_cores]:
                for vm, change in ways.items():
                    # Each agent has lost its last client by then, and is at any point of its polling.
                    time.sleep(random.uniform(0.4, 0.5))
                    if work and is_watched:
                        pauses[vm].append(_longest_pause(vm, change, size))
                    else:
                        times[work, vm].append(timed(change, size))
                time.sleep(_ROOM_SHOWN_SECONDS)
        for work in dict.fromkeys(work for work, _ in times if work):
            most = 1.5 if work.startswith("Plug") else None
            yield ratio(work, times[work, ours], _SCRIPT, times[work, theirs], most=most)
        idle = _longest_pause(ours, time.sleep, 2)
        longest = [f"{max(pauses[vm])} ms" for vm in ways]
        yield Row("Longest pause in the guest", longest[0], _SCRIPT, longest[1], f"{idle} ms when idle")


@contextmanager
def _vm():
    with Vm(memory=_BOOT_MEMORY, headroom="HOTPLUG_MAX_CORES=3\nHOTPLUG_MAX_MEMORY=4G\n") as vm:
        vm.poll_seconds = 0.01
        give_udev(vm.start())
        keep_memory(vm, 32 * MI)
        yield vm


def _by_script(vm, size):
    cores, memory = size.get("cores"), size.get("memory") and parse_exact(Part.MEMORY, size["memory"])
    if cores == 2:
        slot = next(each for each in vm.qmp("query-hotpluggable-cpus") if each["props"]["core-id"] == 1)
        vm.qmp("device_add", driver=slot["type"], id="second", **slot["props"])
    elif cores:
        vm.qmp("device_del", id="second")
    if memory:
        vm.qmp("qom-set", path="hotplug-memory", property="requested-size", value=memory - _BOOT_MEMORY)

    if size.items() <= _LARGE.items():
        vm.run("\n".join(_ONLINE[part] for part in size))
    else:
        wait_for(lambda: _is_unplugged(vm, size), PATIENCE, 0.01)
    expected = [str(memory if part == "memory" else cores) for part in size]
    wait_for(lambda: vm.run("\n".join(_READ[part] for part in size)).split() == expected, PATIENCE, 0.01)


def _is_unplugged(vm, size):
    return ("memory" not in size or not vm.qmp("query-memory-devices")[0]["data"]["size"]) and (
        "cores" not in size or len(vm.qmp("query-cpus-fast")) == 1
    )


def _longest_pause(vm, work, *arguments):
    """In milliseconds."""
    vm.run(_WATCH)
    time.sleep(0.3)
    work(*arguments)
    return 10 * int(vm.run("touch /run/enough; until [ -s /run/pause ]; do sleep 0.05; done; cat /run/pause"))
