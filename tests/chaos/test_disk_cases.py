"""Mishaps with named disks that once broke the promise, in virtual time."""

import pytest

from boxwright_backends.contract import State
from boxwright_backends.sizes import GI, Part
from tests.chaos.operator_process import Fault
from tests.chaos.owner import Owner
from tests.chaos.scenarios import MATCHING
from tests.chaos.stories import reason
from tests.rig.imaginary import ALL_LIVE


@pytest.mark.parametrize("mishap", ["reboot", Fault.ERROR])
def test_a_disk_enlarged_elsewhere_is_filled_though_the_guest_misses_one_reading(simulate, mishap):
    simulation = simulate()
    owner = Owner(simulation, "guest", ALL_LIVE, disks={"root": {"taken": 8 * GI}})
    simulation.run_for(2)
    simulation.strike_at("read_file_systems", owner.reboot if mishap == "reboot" else mishap)
    owner.ask({"disk": "20Gi"})
    simulation.settle()
    assert (owner.machine.volumes[Part.DISK].taken, reason(owner)) == (20 * GI, "AtSize")


def test_a_box_deleted_between_two_disks_leaves_both_grown_and_filled(simulate):
    simulation = simulate()
    owner = Owner(simulation, "guest", ALL_LIVE, disks={"root": {}, "data": {}})
    simulation.run_for(2)
    simulation.strike_at("set guest disk ", owner.delete)
    owner.ask({"disk": "40Gi", "disks.data": "30Gi"})
    simulation.settle()
    assert [volume.taken for volume in owner.machine.volumes.values()] == [40 * GI, 30 * GI]


def test_match_takes_its_gain_once_though_an_edit_ends_the_resize_that_took_it(simulate):
    simulation = simulate()
    owner = Owner(simulation, "guest", ALL_LIVE, state=State.STOPPED, **MATCHING)
    simulation.run_for(2)
    owner.ask({"disk": "40Gi"})
    simulation.run_for(5)
    simulation.strike_at("fill_disk", Fault.DEATH_AFTER)
    owner.start()
    while not simulation.tally["faults"]:
        simulation.run_for(0.1)
    owner.ask({"cores": 3})
    simulation.settle()
    assert (owner.machine.volumes[Part.DISK].taken, reason(owner)) == (37 * GI, "AtSize")


def test_a_request_for_a_size_that_the_disk_has_outgrown_fills_nothing_and_status_says_so(simulate):
    simulation = simulate()
    owner = Owner(simulation, "guest", ALL_LIVE, disks={"root": {}})
    owner.ask({"disk": "20Gi"})
    simulation.run_for(2)
    owner.machine.size[Part.DISK] = 50 * GI
    owner.request({"disk": "20Gi"})
    simulation.settle()
    assert (owner.requests[0].outcome, owner.machine.volumes[Part.DISK].taken) == ("AtSize", 20 * GI)
    assert owner.box["status"]["disks"][0]["unused"] == "30Gi"
