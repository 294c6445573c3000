"""Stories of autosize and boosts that are too long for the sweep, or once broke the promise."""

import asyncio
from itertools import pairwise

from boxwright.controller.hosts.guarded import GuardedBackend
from boxwright_backends.sizes import GI, Part
from tests.chaos.operator_process import Fault
from tests.chaos.owner import Owner
from tests.chaos.scenarios import autosized
from tests.chaos.stories import outcomes
from tests.rig.imaginary import ALL_LIVE

MEMORY = Part.MEMORY


def test_autosize_takes_no_place_in_a_history_that_people_have_filled(simulate):
    simulation = simulate(reads_use=True)
    owner = Owner(simulation, "guest", ALL_LIVE, **autosized(memory="8Gi"))
    for cores in range(3, 13):
        simulation.run_for(2)
        owner.ask({"cores": cores})
    simulation.run_for(2)
    owner.use_memory(0.97)
    simulation.run_for(20)
    assert owner.machine.size[MEMORY] > 4 * GI
    assert [entry["cause"] for entry in owner.box["status"]["history"]] == ["Request"] * 10


def test_autosize_does_not_shrink_into_use_that_its_readings_miss(simulate):
    simulation = simulate(reads_use=True)
    owner = Owner(simulation, "guest", ALL_LIVE, **autosized(memory="8Gi"))
    simulation.run_for(2)
    owner.use_memory(0.97)
    simulation.run_for(10)
    grown, owner.machine.use = owner.machine.size[MEMORY], {"memory": GI}
    owner.use_memory(0.8)
    simulation.run_for(120)
    assert owner.machine.size[MEMORY] == grown > 4 * GI
    owner.use_memory(0)
    simulation.run_for(120)
    assert owner.machine.size[MEMORY] == 4 * GI


def test_a_boost_that_ends_before_its_resize_does_goes_back(simulate):
    simulation = simulate()
    owner = Owner(simulation, "guest", ALL_LIVE)
    simulation.run_for(2)
    simulation.strike_at("set guest memory", Fault.OUTAGE)
    owner.boost({"cores": 4, "memory": "8Gi"}, seconds=20)
    simulation.settle()
    assert (owner.machine.size[MEMORY], outcomes(owner)) == (4 * GI, ["Done", "Done"])


def test_autosize_that_is_turned_on_during_a_slow_reading_does_not_wait_for_the_next(simulate, monkeypatch):
    simulation = simulate(reads_use=True)
    owner, read_closely_at, turned_on_at = Owner(simulation, "guest", ALL_LIVE, use={}), [], []
    simulation.run_for(40)

    async def slowly(backend, identities, *, closely, read=GuardedBackend.read_use):
        (read_closely_at if closely else turned_on_at).append(simulation.loop.time())
        if not closely:
            owner.autosize({"memory": "8Gi"})
            await asyncio.sleep(1)
        return await read(backend, identities, closely=closely)

    monkeypatch.setattr(GuardedBackend, "read_use", slowly)
    simulation.run_for(40)
    assert max(later - earlier for earlier, later in pairwise([*turned_on_at, *read_closely_at[:2]])) < 10
