"""Each kind of resize, with each fault and each interference at each of the operator's calls."""

import re
from argparse import ArgumentTypeError
from functools import cache, partial

from boxwright_backends.sizes import CORE, GI, Part
from tests.chaos.machine import TimedMachine
from tests.chaos.operator_process import LASTS, Fault
from tests.chaos.owner import Owner
from tests.chaos.promise import Clause, Violation, amounts, has
from tests.chaos.scenarios import SCENARIOS
from tests.chaos.simulation import Simulation
from tests.rig.imaginary import ALL_LIVE
from tests.rig.world import ready_of

INTERFERENCES = {
    "stop": Owner.stop,
    "start": Owner.start,
    "reboot": Owner.reboot,
    "hold": Owner.hold,
    "delete": Owner.delete,
    "take-back": Owner.take_back,
    "use-memory": Owner.use_memory,
    "grow-disk": partial(Owner.drift, part=Part.DISK, amount=50 * GI),
    "edit-cores": partial(Owner.drift, part=Part.CORES, amount=3 * CORE),
    "slow-shutdown": Owner.slow_shutdown,
    "request": partial(Owner.request, size={"cores": 3}, restart=True, yes=True),
    "interrupt": Owner.interrupt,
    "down": Owner.go_down,
    "crowd": Owner.crowd,
}
# After these, a resize must end as it would have without. An error is the host's definite answer.
_PASSING = {*Fault, "slow-shutdown", "down", "crowd"} - {Fault.ERROR, Fault.REFUSAL, Fault.BUG}
_BLOWS = (*Fault, *INTERFERENCES)
_SAME_ON_A_READ = (Fault.LATE, Fault.DEATH_AFTER, Fault.DEATH_IN_FLIGHT, Fault.LONG_LOCK, Fault.REVOCATION)
# The rest differ from these in how the connection or the queue takes them, which the basic scenarios show.
_MAIN_ON_A_READ = (Fault.ERROR, Fault.DEATH_BEFORE, "reboot", "take-back", "interrupt", "use-memory")
_MAIN_ON_A_WRITE = (
    *_MAIN_ON_A_READ,
    *(Fault.REFUSAL, Fault.TIMEOUT, Fault.LATE, Fault.OUTAGE, Fault.EXCEPTION, Fault.LOCK),
    *(Fault.DEATH_AFTER, Fault.DEATH_IN_FLIGHT, "stop", "delete"),
)
_KEPT_OF_A_WAIT = 4
# The longest that a shrink waits to be tried again, after a pass could not grant it.
_AUTOSIZE_TRIES_AGAIN_SECONDS = 300


def run(case):
    """A case is a scenario and its blows, such as `restart/12:death-after/30:error`."""
    name, *blows = case.split("/")
    scenario = SCENARIOS[name]
    with Simulation(**{"room": 12 * GI} | scenario.host) as simulation:
        owner = Owner(simulation, scenario.guest, scenario.abilities, **scenario.machine)
        rival = scenario.rival and Owner(simulation, "rival", ALL_LIVE)
        simulation.run_for(2)
        if scenario.before:
            scenario.before(owner, simulation)
        simulation.calls.clear()
        for place, blow in (each.split(":") for each in blows):
            trap = partial(INTERFERENCES[blow], owner) if blow in INTERFERENCES else Fault(blow)
            simulation.traps[int(place)] = trap
        if scenario.is_request:
            owner.request(scenario.size, restart=bool(scenario.consent), **scenario.options)
        else:
            owner.ask(scenario.size, scenario.consent)
        for seconds, deed in scenario.script.items():
            simulation.later(seconds, partial(deed, owner))
        if rival:
            simulation.run_for(0.2)
            rival.ask(scenario.rival)
        simulation.settle()
        if not (blows or simulation.violations):
            outcomes = [entry["outcome"] for entry in _history(owner)]
            assert outcomes == scenario.outcomes.split(), (name, outcomes)
        if all(blow.partition(":")[2] in _PASSING for blow in blows):
            _judge_finished(scenario, owner, rival, simulation)
    return simulation


def _judge_finished(scenario, owner, rival, simulation):
    history = _history(owner)
    if scenario.ends_at is None and not scenario.outcomes.endswith("Done"):
        return
    if scenario.options.get("undo") and owner.requests[0].outcome != "Resized":
        is_finished = (
            _has_all(owner, scenario.ends_at) or [it["outcome"] for it in history].count("Done") == 1
        )
    elif scenario.ends_at is not None:
        if scenario.host.get("reads_use") and not _has_all(owner, scenario.ends_at):
            simulation.run_for(_AUTOSIZE_TRIES_AGAIN_SECONDS)
        is_finished = _has_all(owner, scenario.ends_at)
    elif scenario.is_request:
        # A request that has not begun may be refused instead.
        is_finished = (
            not history or history[-1]["outcome"] == "Done" or owner.machine.size[Part.CORES] == 2 * CORE
        )
    elif rival and _has_all(rival, scenario.rival):
        is_finished = ready_of(owner.box)["reason"] == ("OverQuota" if simulation.quota else "NoRoom")
    else:
        is_finished = _has_all(owner, scenario.size)
    # A guest is not asked to shut down half an hour late, nor kept down for long by an absent API server.
    is_excused = history and re.search("too late to ask|could not be recorded", history[-1]["message"])
    is_excused = is_excused and history[-1]["way"] == "Restart" and simulation.last_fault_at > 300
    # A consent with `now` lasts ten minutes, of which a strict window leaves only some.
    has_lapsed = "is good only from" in str(owner.box) and simulation.last_fault_at > 500
    if not (is_finished or is_excused or has_lapsed):
        simulation.report(
            Violation(Clause.FINISHED, f"{owner.machine.size}: {owner.box and ready_of(owner.box)}")
        )


def _history(owner):
    return owner.box["status"].get("history", []) if owner.box else []


def _has_all(owner, size):
    return all(has(owner.machine.size, part, amount) for part, amount in amounts(size).items())


def violations_in(cases):
    assert cases
    return {case: str(found[0]) for case in cases if (found := run(case).violations)}


@cache
def single_blows(name):
    return [
        f"{name}/{place}:{blow}"
        for place, is_write in places(run(name).calls)
        for blow in _blows_for(SCENARIOS[name], is_write=is_write)
    ]


def _blows_for(scenario, *, is_write):
    if scenario.takes_every_blow:
        return [blow for blow in _BLOWS if is_write or blow not in _SAME_ON_A_READ]
    idle = {"interrupt": not scenario.is_request, "use-memory": "disks" in scenario.machine}
    main = _MAIN_ON_A_WRITE if is_write else _MAIN_ON_A_READ
    return [blow for blow in main if not (idle.get(blow) or blow in _spared(scenario))]


def with_another_blow(case, calls, chance):
    """It falls on what the last one set off: a retry, an undo or a recovery. None if no call followed."""
    last = int(case.rpartition("/")[2].partition(":")[0])
    later = [place for place, _ in places(calls) if place > last] or range(last + 1, len(calls))
    blows = [blow for blow in _BLOWS if blow not in _spared(SCENARIOS[case.partition("/")[0]])]
    # A fault of ten minutes or more costs as much as five other cases.
    weights = [1 if LASTS.get(blow, 0) >= 600 else 5 for blow in blows]
    return f"{case}/{chance.choice(later[:40])}:{chance.choices(blows, weights)[0]}" if later else None


def _spared(scenario):
    return scenario.machine.get("kind", TimedMachine).spared


def checked(case):
    if not re.fullmatch(f"({'|'.join(SCENARIOS)})(/[0-9]+:({'|'.join(_BLOWS)}))*", case):
        raise ArgumentTypeError(
            f"write SCENARIO/CALL:BLOW, such as restart/9:error. Scenarios: {', '.join(SCENARIOS)}. "
            f"Blows: {', '.join(_BLOWS)}."
        )
    return case


def places(calls):
    """Every call up to the last write, but of a long wait only the first and the last few looks."""
    end = max((place for place, (_, is_write) in enumerate(calls) if is_write), default=0) + 1
    reach = _KEPT_OF_A_WAIT
    for place, (_, is_write) in enumerate(calls[:end]):
        near = calls[max(0, place - reach) : place + reach + 1]
        if is_write or place < reach or any(writes for _, writes in near) or near.count(calls[place]) < 3:
            yield place, is_write
