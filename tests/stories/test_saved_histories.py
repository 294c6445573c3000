"""Which histories of use are saved, where there are more than the operator saves at once."""

import pytest

from boxwright.controller.usage import monitor
from boxwright.kube.use_archive import Archive
from tests.rig.imaginary import ALL_LIVE
from tests.rig.waiting import wait_for


@pytest.fixture(autouse=True)
def rounds(monkeypatch):
    """The uids that each round has saved."""
    saved, save, drop = [[]], Archive.save, monitor.UsageMonitor._drop_those_gone
    monkeypatch.setattr(monitor, "HOUSEKEEPING_SECONDS", 0.3)
    monkeypatch.setattr(monitor, "SAVED_EVERY", 0)
    monkeypatch.setattr(monitor, "SAVES_A_ROUND", 1)
    monkeypatch.setattr(monitor.UsageMonitor, "_drop_those_gone", lambda it: saved.append([]) or drop(it))
    monkeypatch.setattr(Archive, "save", lambda it, *what: saved[-1].append(what[1]) or save(it, *what))
    return saved


def test_those_of_autosize_are_saved_when_due_and_the_others_in_turn(rounds, world, imaginary):
    host = world.host(docker={"url": "unix:///imaginary"}, usage={"intervalSeconds": 0.1})

    def adopt(name, **spec):
        imaginary.add(name, ALL_LIVE, use={})
        return world.adopt(host, name, {"memory": "4Gi"}, **spec).get()["metadata"]["uid"]

    autosized = {adopt(name, autosize={"max": {"memory": "8Gi"}}) for name in ("a", "b")}
    others = {adopt(name) for name in ("c", "d", "e")}
    wait_for(lambda: others <= {uid for each in rounds for uid in each})
    wait_for(lambda: any(autosized < set(each) for each in rounds))
    assert max(len(others & set(each)) for each in rounds) == 1
