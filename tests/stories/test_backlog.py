"""A host whose edits wait for their turns."""

import asyncio
import threading

import pytest

from boxwright.controller.scheduling.pace import Pace
from boxwright.controller.scheduling.queue import Urgency
from boxwright.controller.scheduling.scheduler import WORKERS_A_HOST
from boxwright_backends.sizes import GI, MI, Part
from tests.rig.imaginary import ALL_LIVE
from tests.rig.waiting import wait_for


@pytest.mark.resync(3600)
def test_a_rescue_goes_ahead_of_a_backlog(world, controller, imaginary, monkeypatch):
    host = world.host(docker={"url": "unix:///imaginary"}, usage={"intervalSeconds": 0.1})
    machine = imaginary.add("hungry", ALL_LIVE, use={})
    world.adopt(host, "hungry", {"memory": "4Gi"}, autosize={"max": {"memory": "8Gi"}})
    may_go = threading.Event()

    async def wait_for_turn(*_):
        while not may_go.is_set():
            await asyncio.sleep(0.02)

    monkeypatch.setattr(Pace, "wait_for_turn", wait_for_turn)
    answer = imaginary.stall("observe")
    names = [imaginary.add(f"vm{number}", ALL_LIVE).name for number in range(3 * WORKERS_A_HOST)]
    boxes = [world.box(host, name) for name in names]
    depths = controller.controller._queue.depths
    wait_for(lambda: depths[Urgency.EDIT] >= 2 * WORKERS_A_HOST)
    answer()
    wait_for(lambda: 0 < depths[Urgency.EDIT] <= WORKERS_A_HOST + 1)

    machine.in_use = 4 * GI - 10 * MI
    try:
        wait_for(lambda: machine.size[Part.MEMORY] > 4 * GI)
        assert depths[Urgency.EDIT]
    finally:
        may_go.set()
    boxes[-1].settles("AtSize")
