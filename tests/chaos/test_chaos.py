"""A quick slice of hack/chaos. To replay a case that fails: hack/chaos --case CASE."""

import itertools
import multiprocessing
import random
from collections import Counter
from functools import partial
from multiprocessing.pool import ThreadPool

import pytest

from tests.chaos import fixes, sabotage, seeded, state_machine, sweep
from tests.chaos.operator_process import Fault
from tests.chaos.promise import Clause
from tests.chaos.real_run import RealRun
from tests.chaos.scenarios import BY_FEATURE
from tests.chaos.sweep import violations_in
from tests.rig.tools import ROOT

_MAIN_FAULTS = (Fault.ERROR, Fault.TIMEOUT, Fault.DEATH_BEFORE, Fault.DEPOSED)


@pytest.mark.parametrize("scenario", ["live", "restart"])
def test_the_promise_holds_after_a_fault_at_any_call(scenario):
    """A write gets each of the main faults. The reads, which are many and alike, get them in turn."""
    faults = itertools.cycle(_MAIN_FAULTS)
    assert not violations_in(
        [
            f"{scenario}/{place}:{fault}"
            for place, is_write in sweep.places(sweep.run(scenario).calls)
            for fault in (_MAIN_FAULTS if is_write else [next(faults)])
        ]
    )


@pytest.mark.parametrize("scenario", [name for group in BY_FEATURE.values() for name in group])
def test_the_promise_holds_in_a_sample_of_all_other_blows(scenario):
    assert not violations_in(random.Random(0).sample(sweep.single_blows(scenario), 2))


@pytest.mark.parametrize(
    "case",
    [
        "autosize-edited/36:death-before/54:exception",
        "boost-request/13:timeout-after-effect/16:edit-cores",
        "enable-undo/38:use-memory/319:error/354:short-outage",
        "tart-undo/22:reboot",
    ],
)
def test_cases_that_once_broke_the_promise(case):
    assert not violations_in([case])


@pytest.mark.parametrize(
    "case",
    [
        "proxmox-vm/60:death-after",
        "sandbox-restart/14:error",
        "tart-macos/20:death-after",
        "jail/9:error",
        "pool/3:error",
    ],
)
def test_the_promise_holds_through_a_real_backend(case):
    simulation = sweep.run(case)
    assert (simulation.violations, simulation.tally["faults"]) == ([], 1)


def test_a_seed_gives_the_stated_number_of_cases_and_reports_those_that_fail(monkeypatch):
    monkeypatch.setattr(multiprocessing, "Pool", partial(ThreadPool, 1))
    groups = {"windows": ["window"], "undo": ["undo"]}
    tally = seeded.run(groups, seed=0, count=5, on_violation=pytest.fail)
    assert (tally["cases"], tally["cases of windows"], tally["cases with 3 blows"]) == (5, 3, 1)
    found, broken = {}, sabotage.SABOTAGES["the restart window"]
    monkeypatch.setattr(broken.target, broken.stand_in)
    seeded.run(groups, seed=0, count=1, on_violation=found.__setitem__)
    assert violations_in(list(found)) == found


def test_a_case_replays_exactly():
    case = "restart-rival/9:effect-after-leadership-lost/14:outage"
    trace = sweep.run(case).trace
    assert trace == sweep.run(case).trace
    assert all(any(blow in line for line in trace) for blow in ("LEADERSHIP-LOST", "OUTAGE"))


def test_a_put_back_shuts_nothing_down_once_a_late_write_has_ended_its_resize():
    simulation = sweep.run("restart-hang/403:reboot/412:take-back/414:effect-after-timeout")
    _, afterwards = "\n".join(simulation.trace).split("EFFECT-AFTER-TIMEOUT at put_status boxes")
    assert "[no record]" in afterwards.splitlines()[1]
    assert "shut_down" not in afterwards
    assert not simulation.violations


@pytest.mark.parametrize("owners", state_machine.KINDS)
def test_the_promise_holds_whatever_the_owners_do(owners):
    tally = Counter()
    state_machine.explore(owners, seed=0, histories=3, tally=tally, shrink=False)
    assert tally["resizes"]


@pytest.mark.parametrize("safeguard", sabotage.SABOTAGES)
def test_the_checks_notice_a_safeguard_that_is_taken_out(safeguard):
    case, _ = sabotage.catch(safeguard)
    assert not violations_in([case])


def test_each_clause_has_a_sabotage_and_a_row_in_the_manual():
    assert {each.breaks for each in sabotage.SABOTAGES.values()} == set(Clause)
    page = (ROOT / "docs/project/chaos.md").read_text().partition("## What is checked")[2].partition("##")[0]
    rows = [line.split("|")[1].strip() for line in page.splitlines() if line.startswith("| ")][1:]
    assert sorted(row.lower().replace("`", "") for row in rows) == sorted(clause.lower() for clause in Clause)


def test_each_fix_that_can_be_taken_out_is_still_there():
    for name, fix in fixes.FIXES.items():
        file, _, test = fix.test.partition("::")
        assert (ROOT / fix.file).read_text().count(fix.text) == 1, name
        assert f"def {test}(" in (ROOT / file).read_text(), name


def test_real_resizes_outlive_the_api_server_and_dockerd(tmp_path):
    with RealRun(tmp_path, seed=0, containers=4, vms=0) as run:
        for victim in ("API server", "dockerd"):
            run.play(victim, random.Random(victim))
    assert not run.violations
    assert run.tally["resizes"]
