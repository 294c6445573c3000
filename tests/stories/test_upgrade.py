"""What an earlier release stored."""

from boxwright_backends.contract import State
from boxwright_backends.sizes import GI, Part
from tests.rig.imaginary import LIVE_DISK

# As written by the first release. Never change it.
RESTART_IN_FLIGHT = {
    "from": {"memory": "4Gi"},
    "to": {"memory": "8Gi"},
    "takes": {"memory": "8Gi"},
    "undo": {"memory": "4294967296"},
    "way": "Restart",
    "step": "Restart",
    "owner": "old-operator",
    "startedAt": "2030-06-01T12:00:00Z",
    "attempt": {"generation": 1, "target": {"memory": "8Gi"}, "retry": "", "consent": "memory=8Gi"},
    "isDrift": False,
    "diskNeedsStop": False,
    "guest": "id-vm",
    "node": "node",
    "storage": "disks",
    "state": "Running",
    "boot": "1",
    "interrupted": False,
    "downSince": "2030-06-01T12:00:00Z",
    "tryAgain": False,
    "didNotComeBack": False,
    "isStuck": False,
}


def test_a_restart_that_the_first_release_began_is_ended(world, lab, imaginary):
    vm = imaginary.add("vm", LIVE_DISK)
    vm.state = State.STOPPED
    box = world.adopt(lab, "vm")
    restarting = box.status["conditions"][0] | {"reason": "Restarting", "message": "Restarting."}
    conditions = [restarting | {"status": "False"}, restarting | {"type": "Reconciling"}]
    status = {"resize": RESTART_IN_FLIGHT, "conditions": conditions}
    world.cluster.patch("boxes", world.namespace, f"{box.name}/status", {"status": status})
    assert "interrupted" in box.has_history("Done")["message"]
    assert (vm.state, vm.size[Part.MEMORY]) == (State.RUNNING, 8 * GI)
