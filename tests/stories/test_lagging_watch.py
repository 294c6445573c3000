"""Each kind has a watch of its own, so the operator may hear of objects out of order."""

import asyncio

from boxwright.api.names import HOSTS
from boxwright.controller.store import Table
from tests.rig.imaginary import ALL_LIVE


def test_a_plan_waits_for_a_host_that_was_made_just_before_it(world, imaginary, monkeypatch):
    def late_for_hosts(table, raw, *, deleted=False, apply=Table.apply_event):
        delay = 1 if table.kind is HOSTS else 0
        asyncio.get_running_loop().call_later(delay, lambda: apply(table, raw, deleted=deleted))

    world.box("nowhere", "ghost").settles("HostNotFound")
    monkeypatch.setattr(Table, "apply_event", late_for_hosts)
    imaginary.add("guest", ALL_LIVE)
    host = world.host(docker={"url": "unix:///imaginary"})
    assert world.plan("guest", {"host": host})["reason"] == "Allowed"
    assert world.plan("guest", {"host": "nowhere"})["reason"] == "HostNotFound"
