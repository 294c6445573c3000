"""Two operators never have one host, whatever their selectors and flags. Here the test moves their clock."""

import asyncio
import time
from types import SimpleNamespace
from unittest import mock

import pytest

from boxwright.api.names import HOSTS
from boxwright.controller.leadership import assignment, election, holder
from boxwright.controller.leadership.assignment import LeasedAssignments
from boxwright.controller.leadership.election import Election, namespace_for_lone_lease
from boxwright.controller.leadership.fence import Fence
from boxwright.controller.leadership.leadership import NotLeading
from boxwright.controller.store import Store
from boxwright.kube.client import ApiError, Conflict, Denied, Kube


class Contender:
    """The parts of an operator that decide whether it may act. Each renewal is the test's to make."""

    def __init__(self, kube, namespace, lease, identity, host, *, is_alone):
        self.kube, self._host, self._store = kube, host, Store(kube)
        self.election = Election(kube, namespace, lease, identity, mock.Mock(), is_alone=is_alone)
        self._assignments = LeasedAssignments(kube, self._store, self.election)
        self._store.hosts.on_change = lambda _, new: self._assignments.notice(new)
        self.renew = self.election._claim

    async def start(self):
        await self.election.win()
        await self.watch()
        await self.take()
        return self

    async def watch(self):
        self._store.hosts.apply_event(await self.kube.get(HOSTS, "", self._host))

    async def take(self):
        await self._assignments.take(self._store.host(self._host))

    @property
    def has_seized(self):
        """Its Lease, and its host."""
        return self.election.seized_at > 0, self._assignments.seized_at(self._host) > 0

    @property
    def may_act(self):
        try:
            self.election.check()
        except NotLeading:
            return False
        return self._assignments.has(self._store.host(self._host))


@pytest.fixture
def clock(monkeypatch):
    """It stands still, however loaded the machine is."""
    clock = SimpleNamespace(seconds=time.time())
    clock.monotonic = clock.time = lambda: clock.seconds
    for module in (assignment, election, holder):
        monkeypatch.setattr(module, "time", clock)
    monkeypatch.setattr(election, "signal", mock.Mock())
    monkeypatch.setattr(election, "_CALL_SECONDS", 60)
    return clock


@pytest.fixture
async def contender(idle_world, operator, clock, tmp_path, monkeypatch):
    operator.stop()
    monkeypatch.setattr(holder.tempfile, "tempdir", str(tmp_path))
    world, kubes = idle_world, []
    host = world.host(docker={"url": "unix:///nonexistent"})

    async def make(lease, *, is_alone=True):
        kubes.append(await Kube(world.cluster.plane.kubeconfig).__aenter__())
        return Contender(kubes[-1], world.namespace, lease, f"operator-{len(kubes)}", host, is_alone=is_alone)

    yield make
    await asyncio.gather(*(kube.close() for kube in kubes))


async def ride_an_outage(operator, clock):
    with mock.patch.object(operator.kube, "open", side_effect=ApiError("It is away.")):
        for _ in range(10):
            clock.seconds += 3
            assert await operator.renew() is None


@pytest.mark.parametrize("is_alone", [True, False])
async def test_a_host_stays_with_its_operator_until_that_stops(contender, clock, is_alone):
    first = await (await contender("east", is_alone=is_alone)).start()
    second = await (await contender("everywhere", is_alone=is_alone)).start()
    for _ in range(4):
        clock.seconds += 8
        assert (await first.renew(), await second.renew()) == (True, True)
        await second.take()
        assert (first.may_act, second.may_act) == (True, False)
    await first.election.resign()
    clock.seconds += 1
    await second.take()
    assert (first.may_act, second.may_act) == (False, True)


@pytest.mark.parametrize(
    ("lease", "resigns", "expected"),
    [("east", True, (False, False)), ("east", False, (True, False)), ("everywhere", False, (False, True))],
)
async def test_an_heir_knows_whether_the_last_operator_was_interrupted(
    contender, clock, lease, resigns, expected
):
    first, heir = await (await contender("east")).start(), await contender(lease)
    if resigns:
        await first.election.resign()
    await heir.watch()
    for _ in range(4):
        heir.election.is_won = await heir.renew()
        if heir.election.is_won:
            await heir.take()
        clock.seconds += 8
    assert (first.has_seized, heir.has_seized) == ((False, False), expected)


async def test_one_that_wakes_from_a_freeze_finds_out_before_it_acts(contender, clock):
    frozen = await (await contender("east")).start()
    taker = await (await contender("everywhere")).start()
    for expected in (False, True):
        clock.seconds += 8
        await taker.renew()
        await taker.take()
        assert taker.may_act is expected
    assert not frozen.may_act
    assert (await frozen.renew(), frozen.may_act) == (False, False)


async def test_a_takeover_loses_to_a_leader_that_comes_just_after_the_lease_was_found_free(contender, clock):
    first = await (await contender("east")).start()
    taker = await (await contender("everywhere")).start()
    await first.election.resign()
    clock.seconds += 1
    heir, write = await contender("east"), taker.kube.put_status

    async def write_late(*arguments):
        await heir.start()
        return await write(*arguments)

    with mock.patch.object(taker.kube, "put_status", write_late), pytest.raises(Conflict):
        await taker.take()
    assert (heir.may_act, taker.may_act) == (True, False)


async def test_one_that_is_alone_goes_on_through_an_outage_and_begins_nothing(contender, clock):
    alone = await (await contender("east")).start()
    await ride_an_outage(alone, clock)
    fence = Fence(alone.election, shard=None)
    assert (alone.may_act, fence.may_begin) == (True, False)
    with pytest.raises(NotLeading, match="until the Lease is renewed"):
        fence.admit()
    assert (await alone.renew(), alone.may_act, fence.may_begin) == (True, True, True)


@pytest.mark.parametrize("rivals_lease", ["east", "everywhere"])
async def test_one_that_knows_of_another_stops_in_an_outage(contender, clock, rivals_lease):
    first, rival = await (await contender("east")).start(), await contender(rivals_lease)
    await (rival.renew() if rivals_lease == "east" else rival.start())
    await first.watch()
    assert (await first.renew(), first.may_act) == (True, True)
    await ride_an_outage(first, clock)
    assert not first.may_act


async def test_a_lone_operator_needs_no_namespace_of_its_own_but_does_need_a_lease(kubeconfigs):
    async with Kube(kubeconfigs.write(kubeconfigs.admin)) as kube:
        assert await namespace_for_lone_lease(kube, "boxwright-system") == "boxwright-system"
        assert await namespace_for_lone_lease(kube, "missing") == "default"
    async with Kube(kubeconfigs.write({"token": kubeconfigs.account()[1]})) as kube:
        with pytest.raises(Denied, match="get, create and update Leases in the namespace default"):
            await namespace_for_lone_lease(kube, "default")


async def test_a_list_does_not_bring_back_what_the_watch_has_since_seen_deleted(idle_world):
    box = idle_world.box("absent", "web")
    async with Kube(idle_world.cluster.plane.kubeconfig) as kube:
        boxes, listed = Store(kube).boxes, box.get()

        async def slow_list(*_, **__):
            boxes.apply_event(listed, deleted=True)
            yield {"metadata": listed["metadata"], "items": [listed]}

        with mock.patch.object(kube, "pages", slow_list):
            await boxes.load()
    assert boxes.keys == []


async def test_a_late_deletion_leaves_an_object_that_has_come_back_into_the_watch(idle_world):
    box, boxes = idle_world.box("absent", "web"), Store(kube=None).boxes
    as_it_left = box.get()
    box.patch(note="back")
    boxes.apply_event(box.get())
    boxes.apply_event(as_it_left, deleted=True)
    assert boxes.keys == [(idle_world.namespace, box.name)]
