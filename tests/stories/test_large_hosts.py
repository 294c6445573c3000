"""On a host with many guests, a resize goes by the last list of them while that leaves ample room."""

import asyncio
import threading
from dataclasses import replace

import pytest

from boxwright.resize import ledger
from boxwright_backends.contract import FEW_GUESTS
from boxwright_backends.sizes import GI, Part
from tests.rig.imaginary import ALL_LIVE, FIRST_SIZE, LIVE_DISK
from tests.rig.waiting import wait_for

pytestmark = pytest.mark.resync(3600)

MEMORY = Part.MEMORY
# Of 256Gi, twenty guests of 4Gi and the reserve leave 170Gi. So does the quota.
LIMITS = {
    "NoRoom": {"reserve": {"memory": "6Gi", "disk": 0}},
    "OverQuota": {
        "access": [{"namespaces": ["*"], "guests": ["*"], "classes": ["*"], "quota": {"memory": "250Gi"}}],
    },
}


@pytest.fixture
def lists(imaginary, monkeypatch):
    """Each call that lists the host's guests. There are twenty."""
    monkeypatch.setattr(ledger, "LIST_KEEPS_SECONDS", 3600)
    calls, list_guests = [], imaginary.list_guests
    for number in range(20):
        imaginary.add(f"vm{number}", ALL_LIVE)

    async def capacity():
        calls.append("room")
        return [replace(imaginary.node(), guests_listed=len(imaginary.machines))]

    imaginary.capacity = capacity
    imaginary.list_guests = lambda: calls.append("guests") or list_guests()
    return calls


@pytest.fixture
def adopt(world, lists):
    def two_boxes(limit="NoRoom"):
        host = world.host(docker={"url": "unix:///imaginary"}, memoryPercent=100, **LIMITS[limit])
        boxes = [world.adopt(host, name, className=roomy) for name in ("vm0", "vm1")]
        wait_for(lambda: limit == "NoRoom" or "guests" in lists)
        lists.clear()
        return boxes

    roomy = world.box_class()
    return two_boxes


def grow(box, gibibytes, **more):
    box.ask(memory=f"{gibibytes}Gi", **more)
    box.settles("AtSize")


@pytest.mark.parametrize("limit", LIMITS)
def test_nothing_is_listed_until_the_resizes_since_have_taken_a_quarter(adopt, lists, limit):
    first, second = adopt(limit)
    grow(first, 24)
    first.ask(cores=1, disk="40Gi")
    first.settles("AtSize")
    grow(second, 24)
    assert lists == []
    grow(first, 28)
    assert lists == (["room"] if limit == "NoRoom" else ["room", "guests"])


@pytest.mark.parametrize("limit", LIMITS)
def test_growths_that_each_look_small_stop_at_the_limit(adopt, imaginary, limit):
    boxes = adopt(limit)
    for box, gibibytes in zip(boxes * 2, (44, 44, 84, 84), strict=True):
        grow(box, gibibytes)
    boxes[0].ask(memory="95Gi")
    boxes[0].settles(limit, "10Gi free")
    assert imaginary.machines["vm0"].size[MEMORY] == 84 * GI


@pytest.mark.parametrize("limit", LIMITS)
def test_a_large_growth_sees_what_came_and_went_since_the_resync(adopt, imaginary, limit):
    box, _ = adopt(limit)
    imaginary.add("newcomer", ALL_LIVE, size=FIRST_SIZE | {MEMORY: 122 * GI})
    box.ask(memory="54Gi")
    box.settles(limit, "48Gi free")
    del imaginary.machines["newcomer"]
    box.settles("AtSize")


def test_the_growth_of_guests_made_since_the_count_draws_on_the_quota(world, adopt, imaginary):
    host = adopt("OverQuota")[0].get()["spec"]["host"]
    for number in range(5):
        imaginary.add(f"new{number}", ALL_LIVE)
        box = world.adopt(host, f"new{number}", className=world.box_class())
        box.ask(memory="40Gi")
        box.settles("AtSize" if number < 4 else "OverQuota")


def test_room_that_was_ample_before_a_slow_examination_is_judged_again(adopt, imaginary):
    first, second = adopt()
    first.ask(disk="120Gi")
    first.settles("AtSize")
    examine, examining, may_end = imaginary.examine, threading.Event(), threading.Event()

    async def slowly(guest, wanted):
        while guest.name == "vm0" and not may_end.is_set():
            examining.set()
            await asyncio.sleep(0.02)
        return await examine(guest, wanted)

    imaginary.examine = slowly
    first.ask(disk="140Gi")
    wait_for(examining.is_set)
    second.ask(disk="560Gi")
    second.settles("AtSize")
    may_end.set()
    first.settles("NoRoom")


def test_beside_another_host_that_may_be_the_same_machine_each_growth_lists(world, adopt, lists, monkeypatch):
    monkeypatch.setattr(ledger, "_GUESTS_SAMPLED", 0)
    box, _ = adopt()
    other = world.host(docker={"url": "unix:///another"})
    wait_for(lambda: world.host_status(other).get("nodes"))
    lists.clear()
    grow(box, 5)
    assert lists == ["room"]


def test_a_list_that_is_too_old_is_made_again(adopt, lists, monkeypatch):
    box, _ = adopt()
    monkeypatch.setattr(ledger, "LIST_KEEPS_SECONDS", 0)
    grow(box, 5)
    assert "room" in lists


def test_with_few_guests_even_a_small_growth_sees_a_newcomer(adopt, imaginary):
    for number in range(FEW_GUESTS, 20):
        del imaginary.machines[f"vm{number}"]
    box, _ = adopt()
    imaginary.add("newcomer", ALL_LIVE, size=FIRST_SIZE | {MEMORY: 186 * GI})
    box.ask(memory="5Gi")
    box.settles("NoRoom")


def test_a_restart_that_has_ended_since_holds_no_slot(adopt, imaginary, lists):
    for name in ("vm0", "vm1"):
        imaginary.machines[name].abilities = LIVE_DISK
    for box in adopt():
        grow(box, 6, allow_restart="memory=6Gi")
    assert (lists, imaginary.machines["vm1"].shutdowns) == ([], 1)
