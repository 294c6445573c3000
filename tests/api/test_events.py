"""Events that wait to be posted."""

import asyncio

from boxwright.api.box import read_box
from boxwright.controller.reporting import events
from boxwright.controller.scheduling.pace import Pace
from boxwright.kube.client import Kube
from boxwright.resize.clock import Clock


async def test_far_behind_only_the_outcome_of_a_resize_is_posted(idle_world, monkeypatch):
    monkeypatch.setattr(events, "_FAR_BEHIND", 2)
    box = read_box(idle_world.box("absent", "web").get())
    async with Kube(idle_world.cluster.plane.kubeconfig) as kube:
        poster = events.Events(kube, Clock(), Pace(), lambda *_: None)
        for reason in ("Resizing", "Resized") * 2:
            poster.emit(box, reason, "Of this test.")
        posting = asyncio.create_task(poster.post_for_ever())
        await poster.flush()
        posting.cancel()
    posted = idle_world.cluster.get("events", idle_world.namespace)["items"]
    assert [it["reason"] for it in posted if it["message"] == "Of this test."] == [
        "Resizing",
        "Resized",
        "Resized",
    ]
