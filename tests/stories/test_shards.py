"""A shard caches its own hosts' Boxes, and of the others' only the claims that could bear on its guests."""

import pytest

from boxwright.controller.selector import HostSelector
from boxwright.controller.store import Table
from boxwright.controller.usage import monitor
from tests.rig.imaginary import ALL_LIVE
from tests.rig.waiting import wait_for
from tests.rig.world import BoxHandle


class Sites:
    """One controller, which can be started again as the shard of either site."""

    def __init__(self, world, controller):
        self._world, self._thread = world, controller

    def serve(self, site):
        self._thread.stop()
        self._thread.start(hosts=HostSelector(f"site={site}"))

    def host(self, site, **spec):
        return self.move(self._world.host(docker={"url": "unix:///imaginary"}, **spec), site)

    def move(self, host, site):
        self._world.cluster.patch("boxhosts", "", host, {"metadata": {"labels": {"site": site}}})
        return host

    def caches(self, *boxes):
        def cached():
            keys = self._thread.controller.store.boxes.keys
            return {name for namespace, name in keys if namespace == self._world.namespace}

        wait_for(lambda: cached() == {box.name for box in boxes})


@pytest.fixture
def sites(world, controller):
    sites = Sites(world, controller)
    sites.serve("east")
    return sites


def test_boxes_come_and_go_with_their_host_and_others_are_never_sent(world, imaginary, sites, monkeypatch):
    for name in ("ours", "theirs"):
        imaginary.add(name, ALL_LIVE)
    east, west = sites.host("east"), sites.host("west")
    ours, theirs = world.adopt(east, "ours"), world.box(west, "theirs", {"cores": 3})
    sites.caches(ours)

    # Its watch may not have been opened again yet, so this is tried until it has.
    received, apply = [], Table.apply_event
    monkeypatch.setattr(
        Table,
        "apply_event",
        lambda table, raw, **how: received.append(raw["metadata"]["name"]) or apply(table, raw, **how),
    )

    def only_ours_is_sent():
        received.clear()
        for box in (theirs, ours):
            box.patch(note=box.get()["metadata"]["resourceVersion"])
        wait_for(lambda: ours.name in received)
        return theirs.name not in received

    wait_for(only_ours_is_sent)

    sites.move(west, "east")
    theirs.has_history("Done")
    theirs.ask(cores=4)
    theirs.has_history("Done", "Done")

    # A host that does not exist is every shard's to report.
    elsewhere = sites.host("west")
    orphan = world.box(elsewhere, "ghost")
    sites.caches(ours, theirs)
    world.cluster.delete("boxhosts", "", elsewhere)
    orphan.settles("HostNotFound")


def test_a_guest_has_one_box_though_two_shards_reach_it(world, imaginary, sites):
    machine = imaginary.add("shared", ALL_LIVE)
    east, west = sites.host("east"), sites.host("west")
    owner = world.adopt(east, "shared", {"cores": 2})
    world.box(east, "ghost").settles("GuestNotFound")
    wait_for(lambda: world.host_status(east).get("nodes"))

    younger = world.box(west, "shared", {"cores": 4})
    sites.serve("west")
    younger.settles("GuestClaimed", owner.name)
    sites.caches(owner, younger)
    assert not [call for call in imaginary.calls if call.startswith("set ")]
    owner.delete()
    younger.settles("AtSize")
    assert machine.size["cores"] == 4000


def test_a_rule_avoids_a_name_that_another_shards_box_has(world, imaginary, sites):
    world.box(sites.host("west"), "another", name="web")
    sites.serve("east")
    imaginary.add("web", ALL_LIVE)
    east = sites.host("east", adopt=[{"namespace": world.namespace}])
    wait_for(BoxHandle(world, f"web-{east}").get)


def test_a_host_that_goes_to_another_shard_keeps_its_histories(world, imaginary, sites, monkeypatch):
    monkeypatch.setattr(monitor, "HOUSEKEEPING_SECONDS", 0.05)
    monkeypatch.setattr(monitor, "SAVED_EVERY", 0)
    sites.serve("east")
    imaginary.add("vm", ALL_LIVE, use={})
    host = sites.host("east", usage={"intervalSeconds": 0.1})
    box = world.adopt(host, "vm")
    saved = f"{world.cluster.server}/api/v1/namespaces/default/configmaps/use-{box.get()['metadata']['uid']}"
    wait_for(lambda: world.cluster.http.get(saved, timeout=30).ok)

    rounds = []
    sites.move(host, "west")
    sites.caches()
    drop = monitor.UsageMonitor._drop_those_gone
    monkeypatch.setattr(monitor.UsageMonitor, "_drop_those_gone", lambda it: rounds.append(drop(it)))
    wait_for(lambda: len(rounds) > 1)
    assert world.cluster.http.get(saved, timeout=30).ok
