"""Ordinary mishaps that once broke the promise, in virtual time. The witnesses judge each as well."""

import pytest

from boxwright.api.names import BOXES, HOSTS
from boxwright_backends.contract import State
from boxwright_backends.sizes import CORE, GI, Part
from tests.chaos.operator_process import Fault
from tests.chaos.owner import Owner
from tests.chaos.stories import adopted, outcome_of, outcomes, reason, run_until
from tests.rig.imaginary import ALL_LIVE, LIVE_DISK
from tests.rig.world import ready_of

CORES, MEMORY, DISK = Part


def drifted(simulation):
    owner = adopted(simulation)
    owner.only_report_drift()
    simulation.run_for(1)
    owner.drift(MEMORY, 6 * GI)
    return owner


def with_the_only_slot_taken(simulation):
    first = adopted(simulation, LIVE_DISK, "first", shutdown_takes=18)
    first.ask({"cores": 4}, "always")
    simulation.run_for(1)


@pytest.mark.parametrize("fault", [Fault.ROTATION, Fault.REVOCATION])
def test_a_token_replaced_during_a_slow_shutdown(simulate, fault):
    simulation = simulate()
    owner = adopted(simulation, LIVE_DISK, shutdown_takes=15)
    owner.ask({"memory": "8Gi"}, "{size}")
    simulation.strike_at("shut_down", fault, calls_later=1)
    simulation.settle()
    assert (owner.machine.state, owner.machine.size[MEMORY], outcomes(owner)) == (
        State.RUNNING,
        8 * GI,
        ["Done"],
    )


@pytest.mark.parametrize("by_request", [True, False])
def test_editing_cores_leaves_drifted_memory_alone(simulate, by_request):
    simulation = simulate()
    owner = drifted(simulation)
    request = (owner.request if by_request else owner.ask)({"cores": 4})
    simulation.settle()
    assert (owner.machine.size[CORES], owner.machine.size[MEMORY], reason(owner)) == (
        4 * CORE,
        6 * GI,
        "Drifted",
    )
    assert not by_request or request.outcome == "Resized"


@pytest.mark.parametrize(("asked", "has"), [("4Gi", 4), ("6Gi", 6), ("+2Gi", 8), ("-1Gi", 5)])
def test_naming_a_drifted_part_settles_it_and_counts_from_the_guest(simulate, asked, has):
    simulation = simulate()
    owner = drifted(simulation)
    assert outcome_of(simulation, owner.request({"memory": asked})) in ("Resized", "AtSize")
    assert (owner.machine.size[MEMORY], owner.box["spec"]["size"]["memory"]) == (has * GI, f"{has}Gi")
    assert reason(owner) == "AtSize"


def failed_to_grow(simulation):
    owner = adopted(simulation, refuses=DISK)
    owner.ask({"cores": 4, "disk": "500Gi"})
    run_until(simulation, lambda: reason(owner) == "ResizeFailed")
    return owner


def test_a_request_that_a_lock_refuses_does_not_set_off_an_old_failure(simulate):
    simulation = simulate()
    owner = failed_to_grow(simulation)
    owner.machine.refuses = None
    request = owner.request({"cores": 2, "disk": "40Gi"})
    simulation.api.watchers.append(lambda _, raw, gone: "request" in raw["spec"] and simulation.host.lock(15))
    assert outcome_of(simulation, request) == "GuestBusy"
    simulation.settle()
    assert (owner.machine.size[CORES], owner.machine.size[DISK]) == (2 * CORE, 20 * GI)
    assert (owner.box["spec"]["size"]["disk"], reason(owner)) == ("500Gi", "ResizeFailed")


def test_a_refused_yes_to_failed_parts_takes_them_all_back(simulate):
    simulation = simulate()
    owner = failed_to_grow(simulation)
    owner.machine.refuses = None
    request = owner.request({"cores": 4}, yes=True)
    simulation.api.watchers.append(lambda _, raw, gone: "request" in raw["spec"] and simulation.host.lock(15))
    assert outcome_of(simulation, request) == "GuestBusy"
    simulation.settle()
    assert (owner.machine.size[CORES], owner.machine.size[DISK]) == (2 * CORE, 20 * GI)


def test_a_take_back_puts_no_failed_size_beside_another_request(simulate):
    simulation = simulate()
    owner = adopted(simulation, LIVE_DISK, refuses=CORES)
    owner.ask({"cores": 4, "disk": "500Gi"}, "always")
    run_until(simulation, lambda: reason(owner) == "ResizeFailed")
    owner.machine.refuses = None
    with_the_only_slot_taken(simulation)
    for size in ({"cores": 3, "disk": "20Gi"}, {"cores": 6}):
        owner.request(size, restart=True)
        simulation.run_for(1)
    simulation.settle()
    assert [request.outcome for request in owner.requests] == ["Conflict", "Resized"]
    assert (owner.machine.size[CORES], owner.machine.size[DISK]) == (6 * CORE, 20 * GI)


def test_a_shutdown_that_faults_put_off_for_half_an_hour_is_not_asked_for(simulate):
    simulation = simulate()
    owner = adopted(simulation, LIVE_DISK)
    owner.ask({"cores": 4}, "{size}")
    simulation.strike_at("shut_down", lambda: simulation.host.lock(1600))
    simulation.run_for(1500)
    simulation.down_until["host"] = simulation.loop.time() + 1500
    simulation.run_for(1600)
    assert (owner.machine.boots, outcomes(owner)) == (1, ["PutBack"])


def test_a_guest_that_its_owner_stops_during_a_pause_stays_stopped(simulate):
    simulation = simulate()
    owner = adopted(simulation, LIVE_DISK)
    owner.ask({"cores": 4, "disk": "40Gi"}, "{size}")
    simulation.strike_at("set guest disk", Fault.LONG_LOCK)
    simulation.run_for(120)
    owner.stop()
    simulation.settle()
    assert (owner.machine.state, owner.machine.size[DISK], outcomes(owner)) == (
        State.STOPPED,
        40 * GI,
        ["Done"],
    )


def test_a_request_is_refused_while_boxwright_goes_down(simulate):
    simulation = simulate()
    owner = adopted(simulation)
    with_the_only_slot_taken(simulation)
    simulation.down()
    assert outcome_of(simulation, owner.request({"cores": 4})) == "GuestBusy"
    simulation.settle()
    assert owner.machine.size[CORES] == 2 * CORE


def test_an_edit_taken_back_is_no_new_wish_even_after_a_second_failure(simulate):
    simulation = simulate()
    owner = failed_to_grow(simulation)
    owner.ask({"disk": "40Gi"})
    run_until(simulation, lambda: len(outcomes(owner)) == 2)
    owner.machine.refuses = None
    for edit in ({"disk": "500Gi"}, {"memory": "6Gi"}):
        owner.ask(edit)
        simulation.settle()
        assert (owner.machine.size[DISK], reason(owner)) == (20 * GI, "ResizeFailed")
    owner.retry()
    simulation.settle()
    assert (owner.machine.size[DISK], reason(owner)) == (500 * GI, "AtSize")


def test_a_failed_change_blocks_a_request_until_that_names_it(simulate):
    simulation = simulate()
    owner = failed_to_grow(simulation)
    owner.machine.refuses = None
    assert outcome_of(simulation, owner.request({"memory": "6Gi"})) == "ResizeFailed"
    assert outcome_of(simulation, owner.request({"disk": "500Gi"})) == "OthersWaiting"
    assert outcome_of(simulation, owner.request({"disk": "500Gi"}, yes=True)) == "Resized"
    assert owner.machine.size == {CORES: 4 * CORE, MEMORY: 4 * GI, DISK: 500 * GI}


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 0, 2)])
@pytest.mark.parametrize("consent", ["always", ""])
def test_queued_requests_that_are_all_interrupted_restart_nothing(simulate, order, consent):
    simulation = simulate()
    owner = adopted(simulation, LIVE_DISK)
    owner.ask({}, consent)
    with_the_only_slot_taken(simulation)
    requests = []
    for size in ({"memory": "8Gi"}, {"memory": "6Gi"}, {"cores": 4}):
        requests.append(owner.request(size, restart=True, yes=True))
        simulation.run_for(1)
    assert reason(owner) == "RestartQueued"
    for which in order:
        requests[which].interrupt()
        simulation.run_for(1)
    simulation.settle()
    assert (owner.machine.boots, reason(owner)) == (1, "AtSize")
    assert owner.box["spec"]["size"] == {"cores": 2, "memory": "4Gi", "disk": "20Gi"}
    assert (owner.box["metadata"]["annotations"].get("boxwright.io/allow-restart") == "always") == bool(
        consent
    )


def test_a_request_taken_back_leaves_an_edit_that_was_waiting(simulate):
    simulation = simulate()
    owner = adopted(simulation, LIVE_DISK)
    with_the_only_slot_taken(simulation)
    owner.ask({"memory": "8Gi"}, "always")
    assert outcome_of(simulation, owner.request({"cores": 4}, restart=True)) == "OthersWaiting"
    request = owner.request({"memory": "6Gi"}, restart=True)
    simulation.run_for(1)
    request.interrupt()
    simulation.settle()
    assert (request.outcome, owner.machine.size[MEMORY], owner.machine.boots) == ("Withdrawn", 8 * GI, 2)


@pytest.mark.parametrize("abilities", [ALL_LIVE, LIVE_DISK], ids=["live", "restart"])
@pytest.mark.parametrize(
    ("call", "fault"),
    [("put_status", Fault.BLIP), ("put_status", Fault.LONG_OUTAGE), ("observe", Fault.LOCK)],
)
def test_a_passing_fault_just_before_the_disk_step_only_pauses(simulate, abilities, call, fault):
    simulation = simulate()
    owner = adopted(simulation, abilities)
    owner.ask({"cores": 4, "memory": "8Gi", "disk": "40Gi"}, "always")
    run_until(
        simulation, lambda: owner.machine.size[MEMORY] == 8 * GI and owner.machine.state is State.RUNNING
    )
    simulation.strike_at(call, fault)
    simulation.settle()
    assert (owner.machine.file_system, outcomes(owner), simulation.tally["faults"]) == (40 * GI, ["Done"], 1)


def test_a_lock_that_never_ends_fails_the_resize_after_half_an_hour(simulate):
    simulation = simulate()
    owner = adopted(simulation)
    owner.ask({"cores": 4, "disk": "40Gi"})
    run_until(simulation, lambda: owner.machine.size[CORES] == 4 * CORE)
    simulation.host.lock(2400)
    simulation.run_for(1700)
    assert "paused" in ready_of(owner.box)["message"]
    simulation.settle()
    assert "30 minutes" in ready_of(owner.box)["message"]
    assert (owner.machine.size[CORES], owner.machine.size[DISK], outcomes(owner)) == (
        2 * CORE,
        20 * GI,
        ["PutBack"],
    )


def test_a_request_whose_file_system_fails_ends_at_once_and_says_what_stayed(simulate):
    simulation = simulate()
    owner = adopted(simulation)
    for _ in range(8):
        simulation.strike_at("fill_disk", Fault.REFUSAL)
    request = owner.request({"disk": "40Gi"})
    run_until(simulation, lambda: request.outcome, seconds=5)
    assert (request.outcome, "Disk stayed at 40Gi" in request.message) == ("ResizeFailed", True)
    simulation.settle()
    assert (owner.machine.file_system, reason(owner)) == (40 * GI, "AtSize")


def test_a_late_power_off_is_answered_at_once_in_a_crowd(simulate):
    simulation = simulate()
    owner = adopted(simulation, LIVE_DISK, shutdown_takes=60)
    owner.ask({"cores": 4}, "{size}")
    simulation.run_for(1)
    simulation.crowd(300)
    run_until(simulation, lambda: owner.machine.state is State.STOPPED)
    run_until(simulation, lambda: owner.machine.state is State.RUNNING, seconds=3)


def test_an_edit_goes_ahead_of_a_crowd_that_polls(simulate):
    simulation = simulate()
    owner = adopted(simulation)
    simulation.crowd(100)
    simulation.run_for(80)
    owner.ask({"cores": 4})
    run_until(simulation, lambda: owner.machine.size[CORES] == 4 * CORE, seconds=1)


def test_a_backend_that_raises_between_stop_and_start_leaves_it_running_at_its_old_size(simulate):
    simulation = simulate()
    owner = adopted(simulation, LIVE_DISK)
    owner.ask({"cores": 4, "memory": "8Gi"}, "{size}")
    simulation.strike_at("set guest memory", Fault.BUG)
    simulation.run_for(90)
    assert (owner.machine.state, owner.machine.size[CORES], outcomes(owner)) == (
        State.RUNNING,
        2 * CORE,
        ["PutBack"],
    )
    assert "InjectedBug" in ready_of(owner.box)["message"]
    assert not owner.box["metadata"].get("finalizers")


def test_sixty_four_slow_restarts_run_at_once_and_hold_up_no_live_edit(simulate):
    simulation = simulate(restarts_at_once=64, room=1024 * GI)
    vms = [Owner(simulation, f"vm-{number}", LIVE_DISK, shutdown_takes=18) for number in range(65)]
    owner = adopted(simulation)
    for vm in vms:
        vm.ask({"cores": 4}, "{size}")
    simulation.run_for(2)
    assert sorted(map(reason, vms)) == ["RestartQueued"] + ["Restarting"] * 64
    owner.ask({"cores": 4})
    run_until(simulation, lambda: owner.machine.size[CORES] == 4 * CORE, seconds=1)


def test_forty_queued_restarts_are_each_examined_about_twice(simulate):
    simulation = simulate(room=1024 * GI)
    vms = [Owner(simulation, f"vm-{number}", LIVE_DISK) for number in range(40)]
    simulation.run_for(2)
    for vm in vms:
        vm.ask({"cores": 4}, "{size}")
    # About ten seconds each, with none lost between them.
    simulation.run_for(40 * 11)
    assert {reason(vm) for vm in vms} == {"AtSize"}
    # When it joins the line, and when its turn comes. A resync that finds the slot free adds one.
    assert 2 * 40 <= sum(vm.machine.examinations for vm in vms) < 2.5 * 40
    looks = sum(call == "host observe" for call, _ in simulation.calls)
    assert looks < 40 * 60


def test_a_box_that_waits_for_memory_is_not_examined_at_each_poll(simulate):
    simulation = simulate()
    owner = adopted(simulation, in_use=3 * GI)
    owner.ask({"memory": "2Gi"})
    simulation.run_for(1200)
    assert (reason(owner), owner.machine.examinations < 30) == ("MemoryInUse", True)
    owner.machine.in_use = GI
    run_until(simulation, lambda: reason(owner) == "AtSize", seconds=75)


def test_a_guest_that_is_made_again_and_again_is_corrected_each_time(simulate):
    simulation = simulate()
    owner = adopted(simulation)
    owner.ask({"memory": "8Gi"})
    for _ in range(5):
        simulation.run_for(2)
        owner.make_again()
        run_until(simulation, lambda: owner.machine.size[MEMORY] == 8 * GI, seconds=70)
    simulation.run_for(2)
    assert [
        entry["message"].startswith("The guest was made again.") for entry in owner.box["status"]["history"]
    ] == [
        False,
        *[True] * 5,
    ]


def test_two_hosts_for_one_machine_share_its_room(simulate):
    simulation = simulate(room=12 * GI)
    simulation.api.create(HOSTS, "", {"metadata": {"name": "twin"}, "spec": simulation.host_spec})
    owners = [adopted(simulation, LIVE_DISK), adopted(simulation, ALL_LIVE, "other", host="twin")]
    owners[0].ask({"memory": "8Gi"}, "{size}")
    run_until(simulation, lambda: owners[0].machine.state is State.STOPPED)
    owners[1].ask({"memory": "8Gi"})
    simulation.settle()
    assert list(map(reason, owners)) == ["AtSize", "NoRoom"]


def test_a_box_that_cannot_be_read_is_reported_and_keeps_its_record(simulate):
    simulation = simulate()
    owner = adopted(simulation)
    # The witness could not read it either.
    simulation.host.witnesses["guest"].sees = lambda _: None
    record, box = {"version": 3, "way": "Restart"}, owner.box
    status = box["status"] | {"resize": record}
    simulation.api.put_status(BOXES, "default", "guest", box["metadata"]["resourceVersion"], status)
    simulation.api.merge(BOXES, "default", "guest", {"spec": {"size": {"cores": 4}}})
    simulation.run_for(120)
    box = simulation.api.get(BOXES, "default", "guest")
    assert "cannot read the Box (status.resize.version" in ready_of(box)["message"]
    assert (box["status"]["resize"], owner.machine.size[CORES]) == (record, 2 * CORE)


def with_a_deleted_boxs_growth_on_its_way(simulation):
    """Returns the owner of another Box, just as a new operator starts."""
    gone, rival = adopted(simulation), adopted(simulation, name="rival")
    simulation.strike_at("set", Fault.DEATH_IN_FLIGHT)
    gone.ask({"memory": "8Gi"})
    simulation.run_for(0.5)
    gone.delete()
    simulation.run_for(1)
    assert gone.machine.size[MEMORY] == 4 * GI
    return rival


@pytest.mark.parametrize(
    ("limit", "refusal"), [({"room": 12 * GI}, "NoRoom"), ({"quota": {"memory": "12Gi"}}, "OverQuota")]
)
def test_a_new_operator_does_not_give_away_what_a_deleted_box_is_about_to_take(simulate, limit, refusal):
    simulation = simulate(**limit)
    rival = with_a_deleted_boxs_growth_on_its_way(simulation)
    rival.ask({"memory": "8Gi"})
    simulation.run_for(2)
    assert "an operator was interrupted" in ready_of(rival.box)["message"]
    simulation.run_for(10)
    assert (reason(rival), rival.machine.size[MEMORY]) == (refusal, 4 * GI)


@pytest.mark.parametrize(("memory", "seconds"), [(3, 2), (5, 2), (8, 12)])
def test_after_a_takeover_only_a_large_growth_waits_and_only_for_late_calls(simulate, memory, seconds):
    simulation = simulate(room=16 * GI)
    rival = with_a_deleted_boxs_growth_on_its_way(simulation)
    rival.ask({"memory": f"{memory}Gi"})
    simulation.run_for(seconds)
    assert (reason(rival), rival.machine.size[MEMORY]) == ("AtSize", memory * GI)
