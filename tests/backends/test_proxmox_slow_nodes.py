"""One node is slow, and the others' guests do not wait for it."""

import asyncio
import math
from functools import partial

import pytest

from boxwright.controller.scheduling.queue import WorkQueue
from boxwright_backends.contract import Unreachable
from boxwright_backends.proxmox.api import THREADS_A_NODE
from boxwright_backends.sizes import GI, Part

pytest_plugins = ["tests.rig.proxmox_lab"]


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    """Little, unless a test needs every node to count as prompt."""
    set_to = partial(monkeypatch.setattr, "boxwright_backends.proxmox.fan_out.PATIENCE_SECONDS")
    set_to(0.1)
    return set_to


async def nodes_of(backend):
    return {node.name: node for node in await backend.capacity()}


async def test_room_and_the_list_of_guests_leave_it_out_and_calls_do_not_pile_up(pve_backend, pve, patience):
    here, _ = pve.add_lxc(), pve.add_lxc(node="pve2")
    slow = pve.hold("/nodes/pve2/", times=math.inf)
    assert list(await nodes_of(pve_backend)) == ["pve1"]
    assert [guest.name for guest in await pve_backend.list_guests()] == [here.name]
    await asyncio.to_thread(slow.wait)
    assert "pve2" in pve_backend.lagging_nodes()
    assert len(pve.called("/nodes/pve2/")) <= 2

    patience(60)
    slow.release()
    while pve_backend.lagging_nodes():
        await pve_backend.capacity()
    assert len(await pve_backend.list_guests()) == 2


async def test_its_own_guests_wait_for_its_present_room(pve_backend, pve, patience):
    guest = await pve_backend.observe(pve.add_lxc(node="pve2").name)
    patience(60)
    await pve_backend.capacity()
    patience(0.1)
    pve.storage("local-lvm", "pve2").used = 500 * GI
    slow = pve.hold("/nodes/pve2/status")
    assert (await nodes_of(pve_backend))["pve2"].disks["local-lvm"].used == 100 * GI

    examining = asyncio.create_task(pve_backend.examine(guest, {Part.DISK: 16 * GI}))
    assert not (await asyncio.wait([examining], timeout=0.2))[0]
    await asyncio.to_thread(slow.wait)
    pve.hold("/nodes/pve2/status", times=math.inf)
    slow.release()
    await examining
    assert (await nodes_of(pve_backend))["pve2"].disks["local-lvm"].used == 500 * GI


async def test_its_last_room_is_not_offered_for_later_resizes_to_go_by(pve_backend, pve, patience):
    pve.add_lxc(), pve.add_lxc(node="pve2")
    patience(60)
    assert (await nodes_of(pve_backend))["pve2"].guests_listed == 1
    patience(0.1)
    pve.hold("/nodes/pve2/status", times=math.inf)
    assert (await nodes_of(pve_backend))["pve2"].guests_listed == 0


async def test_where_every_node_is_slow_they_are_waited_for(pve_backend, pve):
    ct = pve.add_lxc()
    pve.nodes["pve2"].online = False
    pve.slow("/nodes/pve1/status", 0.2, times=math.inf)
    assert [guest.name for guest in await pve_backend.list_guests()] == [ct.name]


async def test_an_unknown_node_holds_up_no_listing_and_its_guests_are_found_once_it_answers(pve_backend, pve):
    here, there = pve.add_lxc(), pve.add_lxc(node="pve2")
    pve.nodes["pve2"].reports = False
    pve.status_round()
    slow = pve.hold("/nodes/pve2/", times=math.inf)
    assert (await pve_backend.observe(here.name)).node == "pve1"
    with pytest.raises(Unreachable, match="pve2"):
        await pve_backend.observe(there.name)

    slow.release()
    while not pve_backend.node_of(there.name):
        await pve_backend.capacity()
    assert (await pve_backend.observe(there.name)).node == "pve2"


async def test_calls_that_hang_on_it_take_no_other_nodes_threads(pve_backend, pve):
    here, there = pve.add_lxc(), pve.add_lxc(node="pve2")
    slow = pve.hold("/nodes/pve2/", times=math.inf)
    hanging = asyncio.gather(*(pve_backend.observe(there.name) for _ in range(THREADS_A_NODE // 3 + 1)))
    await asyncio.to_thread(slow.wait)
    assert (await pve_backend.observe(here.name)).node == "pve1"
    assert not hanging.done()
    slow.release()
    await hanging


async def test_jobs_that_turn_out_to_be_on_it_give_their_workers_back(monkeypatch):
    monkeypatch.setattr("boxwright.controller.scheduling.queue.REGROUP_SECONDS", 0.01)
    lanes, begun = {}, asyncio.Queue()

    async def work(job):
        begun.put_nowait(job)
        lanes.update(dict.fromkeys(range(6), "slow node"))
        await asyncio.Future()

    queue = WorkQueue(work, lanes.get, workers=3)
    for job in (*range(6), "prompt"):
        queue.add(job)
    queue.open()
    assert {await begun.get() for _ in range(4)} == {0, 1, 2, "prompt"}
    await queue.close()
    assert begun.empty()
