"""boxctl cuts the kubectl advice out of the planner's messages by its wording. This keeps the two in step."""

from dataclasses import replace

import pytest

from boxwright.api.box_class import BoxClassSpec
from boxwright.api.hold import Hold
from boxwright.client.resize import plainly
from boxwright.resize import planner
from boxwright_backends.contract import State
from boxwright_backends.sizes import GI, Part
from tests.resize.situations import situation_of
from tests.rig.imaginary import ALL_LIVE, LIVE_DISK, ImaginaryHost

FAILURE = {"attempt": {"generation": 1, "target": {"cores": 4}}, "message": "It broke."}
FAILED_RESTART = {"attempt": {"generation": 1, "target": {}}, "message": "It broke.", "atAnySize": True}
NIGHTLY = BoxClassSpec(restartWindow={"schedule": "0 2 * * *", "duration": "1h"})


def message_for(size, abilities=LIVE_DISK, state=State.RUNNING, busy="", **how):
    host = ImaginaryHost()
    machine = host.add("vm", abilities, state=state, in_use=3 * GI)
    host.add("neighbour", ALL_LIVE).size[Part.MEMORY] = 240 * GI
    guest = replace(machine.as_guest(), busy=busy)
    return planner.plan(situation_of(host, machine, size, guest=guest, **how)).message


@pytest.mark.parametrize(
    ("size", "how", "ending"),
    [
        ({"cores": 4}, {}, "for about 8 s."),
        ({"cores": 4}, {"consent": "cores=3"}, "for about 8 s."),
        ({"cores": 4}, {"consent": "true"}, "for about 8 s."),
        ({"memory": "2Gi"}, {"abilities": ALL_LIVE}, "for about 8 s."),
        ({"cores": 4}, {"consent": "cores=4", "holds": [Hold(metadata={"name": "ada"})]}, "or lapses."),
        ({"cores": 4}, {"consent": "cores=4", "box_class": NIGHTLY}, "waits until then."),
        ({"cores": 4}, {"abilities": ALL_LIVE, "status": {"failure": FAILURE}}, "It broke."),
        ({}, {"status": {"failure": FAILED_RESTART}}, "It broke."),
        ({"memory": "64Gi"}, {"abilities": ALL_LIVE}, " free."),
        ({"cores": 4}, {"abilities": ALL_LIVE, "state": State.PAUSED}, "is paused."),
        ({"cores": 4}, {"abilities": ALL_LIVE, "busy": "It is locked."}, "It is locked."),
    ],
)
def test_the_advice_goes_and_the_cause_stays(size, how, ending):
    message = message_for(size, **how)
    plain = plainly(message)
    assert (plain != message, plain.endswith(ending)) == (True, True), plain
    assert message.startswith(plain.removesuffix("."))


def test_each_of_several_causes_stays():
    plain = plainly(message_for({"memory": "64Gi"}))
    assert [line.split()[-1] for line in plain.splitlines()] == ["free.", "s."]
