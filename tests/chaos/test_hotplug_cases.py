"""Mishaps with hot-plug that once broke the promise, in virtual time."""

from boxwright_backends.sizes import GI, Part
from tests.chaos.operator_process import Fault
from tests.chaos.pluggable_vm import PluggableVm
from tests.chaos.scenarios import STUBBORN, STUCK
from tests.chaos.stories import adopted, outcomes, reason
from tests.rig.imaginary import LIVE_DISK

MEMORY = Part.MEMORY


def test_a_guest_that_obeys_a_failed_unplug_late_gets_its_memory_again(simulate):
    simulation = simulate()
    owner = adopted(simulation, LIVE_DISK, **STUBBORN, obeys_after=20)
    simulation.strike_at(f"set guest memory {2 * GI}: withdraw", Fault.ERROR)
    owner.ask({"memory": "2Gi"})
    simulation.settle()
    assert (owner.machine.size[MEMORY], reason(owner)) == (4 * GI, "ResizeFailed")
    owner.machine.obeys_within = {}
    owner.retry()
    simulation.settle()
    assert (owner.machine.size[MEMORY], owner.machine.boots) == (2 * GI, 1)


def test_one_error_does_not_end_the_plugging_of_what_a_guest_has_lost(simulate):
    simulation = simulate()
    owner = adopted(simulation, LIVE_DISK, **STUBBORN, obeys_after=20)
    simulation.strike_at(f"set guest memory {4 * GI}: bring online", Fault.ERROR)
    owner.ask({"memory": "2Gi"})
    simulation.settle()
    assert (owner.machine.size[MEMORY], owner.machine.offline[MEMORY], simulation.tally["faults"]) == (
        4 * GI,
        0,
        1,
    )


def test_memory_that_a_guest_does_not_give_back_is_there_at_its_next_start(simulate):
    simulation = simulate()
    owner = adopted(simulation, LIVE_DISK, **STUCK)
    owner.ask({"memory": "8Gi"})
    simulation.settle()
    assert (owner.machine.size[MEMORY], owner.machine.stored[MEMORY], outcomes(owner)) == (
        6 * GI,
        6 * GI,
        ["Failed"],
    )


def test_a_vm_whose_preparation_cannot_be_taken_out_shows_its_offline_memory(simulate):
    simulation = simulate(hotplug="Enable")
    owner = adopted(simulation, LIVE_DISK, kind=PluggableVm, is_prepared=False, chokes=True)
    simulation.strike_at("prepare guest plain", Fault.ERROR)
    owner.ask({"cores": 4}, "{size}")
    simulation.settle()
    assert (outcomes(owner), owner.box["status"]["offlineMemory"]) == (["Failed"], "1Gi")


def test_plugged_memory_is_brought_online_though_the_host_was_away_after_the_boot(simulate):
    simulation = simulate()
    owner = adopted(simulation, LIVE_DISK, kind=PluggableVm, onlines_at_boot=4 * GI)
    owner.ask({"memory": "8Gi"})
    simulation.run_for(10)
    owner.reboot()
    owner.retry()
    simulation.run_for(1)
    assert owner.box["status"]["inspection"]["retryUntil"]
    simulation.down_until["host"] = simulation.loop.time() + 700
    simulation.run_for(700)
    simulation.settle()
    assert not owner.machine.offline[MEMORY]


def test_a_guest_that_obeys_just_as_it_is_put_back_gets_its_memory_again(simulate):
    simulation = simulate()
    owner = adopted(simulation, LIVE_DISK, **STUBBORN, obeys_after=2.3)
    owner.ask({"memory": "2Gi"})
    simulation.settle()
    assert (owner.machine.size[MEMORY], reason(owner)) == (4 * GI, "RestartRequired")


def test_a_first_plug_is_stored_as_begun_by_the_write_that_records_it(simulate):
    simulation = simulate()
    owner = adopted(simulation, LIVE_DISK, kind=PluggableVm)
    records = []
    simulation.api.watchers.append(
        lambda _, stored, __: records.append(stored.get("status", {}).get("resize"))
    )
    owner.ask({"cores": 4, "memory": "8Gi"})
    simulation.settle()
    progress = [[step["progress"] for step in record["steps"][:2]] for record in records if record]
    assert (progress, outcomes(owner)) == ([["Begun", "Pending"], ["Done", "Begun"]], ["Done"])


def test_a_guest_that_will_not_have_its_memory_again_would_start_with_what_it_has(simulate):
    simulation = simulate()
    owner = adopted(simulation, LIVE_DISK, **STUBBORN, obeys_after=20)
    owner.ask({"memory": "2Gi"})
    simulation.run_for(10)
    owner.machine.obeys_within = {MEMORY: (2 * GI, 2 * GI)}
    simulation.settle()
    assert (owner.machine.size[MEMORY], owner.machine.stored[MEMORY], reason(owner)) == (
        2 * GI,
        2 * GI,
        "AtSize",
    )


def test_a_request_that_is_tried_again_once_its_client_has_gone_still_restarts_nothing(simulate):
    simulation = simulate()
    owner = adopted(simulation, LIVE_DISK, **STUBBORN)
    owner.ask({"memory": "4Gi"}, "always")
    simulation.settle()
    simulation.strike_at(f"restore guest memory {4 * GI}", Fault.REVOCATION)
    owner.request({"memory": "2Gi"})
    simulation.run_for(200)
    owner.reboot()
    simulation.settle()
    assert (owner.requests[0].outcome, outcomes(owner)) == ("SeenThrough", ["PutBack", "PutBack"])
    assert (owner.machine.size[MEMORY], reason(owner)) == (4 * GI, "RestartRequired")
