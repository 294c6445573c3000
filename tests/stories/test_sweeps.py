"""Boxes at rest are swept in batches, and only one that differs gets a pass."""

from boxwright.controller.hosts.guarded import GuardedBackend
from boxwright.controller.passes.box import BoxPass
from boxwright.controller.scheduling import resting
from boxwright_backends.sizes import GI, Part
from tests.rig.imaginary import ALL_LIVE
from tests.rig.waiting import wait_for


def test_only_what_differs_gets_a_pass(world, lab, imaginary, monkeypatch):
    passes, batches = [], []
    run, glance_at = BoxPass.run, GuardedBackend.glance_at
    monkeypatch.setattr(resting, "_BATCH", 2)
    monkeypatch.setattr(BoxPass, "run", lambda it: passes.append(it._box.guest_name) or run(it))
    monkeypatch.setattr(
        GuardedBackend, "glance_at", lambda it, names: batches.append(names) or glance_at(it, names)
    )
    machines = [imaginary.add(f"vm{number}", ALL_LIVE) for number in range(3)]
    boxes = [world.adopt(lab, machine.name, {"memory": "4Gi"}) for machine in machines]

    def all_are_swept_with_no_pass():
        passes.clear()
        batches.clear()
        wait_for(lambda: len(batches) >= 4)
        assert max(map(len, batches)) <= 2
        return not passes and len({name for batch in batches for name in batch}) == 3

    wait_for(all_are_swept_with_no_pass)
    machines[0].size[Part.MEMORY] = 6 * GI
    boxes[0].has_history("Done")
    assert set(passes) == {"vm0"}

    # A label is no edit, and wakes nothing. The Box must still be looked at afterwards.
    world.cluster.patch("boxes", world.namespace, boxes[1].name, {"metadata": {"labels": {"team": "a"}}})
    wait_for(lambda: "vm1" in passes)
    wait_for(all_are_swept_with_no_pass)
    del imaginary.machines["vm1"]
    boxes[1].settles("GuestNotFound")
    assert "vm2" not in passes
