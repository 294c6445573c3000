"""Take the fix for a field case out of a copy of the source, to show that the case's test notices."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from tests.rig.tools import ROOT

_CASES = "tests/chaos/test_field_cases.py::test_"
_DISKS = "tests/chaos/test_disk_cases.py::test_"
_HOT_PLUG = "tests/chaos/test_hotplug_cases.py::test_"
_AUTOSIZE = "tests/chaos/test_autosize_cases.py::test_"
_REQUESTS = "tests/e2e/test_drift_and_requests.py::test_"


class Fix(NamedTuple):
    file: str
    text: str
    without: str
    test: str


FIXES = {
    "a rotated token only pauses a restart": Fix(
        "backends/boxwright_backends/proxmox/api.py",
        "return CredentialRejected(",
        "return Refused(",
        "tests/e2e/test_proxmox_vm.py::test_a_token_rotated_while_it_shuts_down_leaves_it_running_at_its_new_size",
    ),
    "drift is judged for each part": Fix(
        "operator/boxwright/resize/drift.py",
        "if change.is_drift and (is_left",
        "if all(each.is_drift for each in changes) and (is_left",
        f"{_CASES}editing_cores_leaves_drifted_memory_alone",
    ),
    "naming a drifted part settles it": Fix(
        "operator/boxwright/client/resize.py",
        "if proposal.plan.dormant:",
        "if False:",
        f"{_CASES}naming_a_drifted_part_settles_it_and_counts_from_the_guest",
    ),
    "a sign makes a size relative": Fix(
        "operator/boxwright/client/resize_options.py",
        'sign = "+" if isinstance(number, str) and is_relative(number) else ""',
        'sign = ""',
        f"{_REQUESTS}naming_drifted_memory_settles_it",
    ),
    "a take-back is no new wish": Fix(
        "operator/boxwright/resize/failures.py",
        "if not status.failure or ",
        "if not status.failure or status.failure.attempt.generation != situation.box.metadata.generation or ",
        f"{_CASES}a_request_that_a_lock_refuses_does_not_set_off_an_old_failure",
    ),
    "a take-back goes beneath other requests": Fix(
        "operator/boxwright/controller/admission/requests.py",
        "requests = _written_to(box, store)",
        "requests = []",
        f"{_CASES}queued_requests_that_are_all_interrupted_restart_nothing",
    ),
    "an outage of the API server only pauses": Fix(
        "operator/boxwright/resize/executor.py",
        "await self._wait_to_record(error)\n\n",
        "await self._turn_back(StepFailed(str(error)))\n\n",
        f"{_CASES}a_passing_fault_just_before_the_disk_step_only_pauses",
    ),
    "a lock only pauses": Fix(
        "operator/boxwright/resize/size_steps.py",
        "raise Busy(guest.busy)\n",
        "raise StepFailed(guest.busy)\n",
        f"{_CASES}a_passing_fault_just_before_the_disk_step_only_pauses",
    ),
    "a request learns its fate by its id": Fix(
        "operator/boxwright/controller/reporting/results.py",
        "requests=record.attempt.requests,",
        "",
        f"{_CASES}a_request_whose_file_system_fails_ends_at_once_and_says_what_stayed",
    ),
    "down waits for a restart": Fix(
        "operator/boxwright/standalone/restarts.py",
        "return asyncio.run(read())",
        "pass",
        "tests/e2e/test_up.py::test_down_on_another_address_and_folder_leaves_no_vm_off",
    ),
    "down knows of other folders": Fix(
        "operator/boxwright/standalone/running.py",
        "link.symlink_to(folder)",
        "pass",
        "tests/e2e/test_up.py::test_down_on_another_address_and_folder_leaves_no_vm_off",
    ),
    "a stopped guest comes first": Fix(
        "operator/boxwright/controller/passes/runner.py",
        "replace(requeue, urgency=Urgency.RECOVERY) if self.is_resizing(job) else requeue",
        "requeue",
        f"{_CASES}a_late_power_off_is_answered_at_once_in_a_crowd",
    ),
    "three exceptions put a stopped guest back": Fix(
        "operator/boxwright/resize/executor.py",
        "MOST_EXCEPTIONS = 3",
        "MOST_EXCEPTIONS = 3000",
        f"{_CASES}a_backend_that_raises_between_stop_and_start_leaves_it_running_at_its_old_size",
    ),
    "a restart holds no worker": Fix(
        "operator/boxwright/controller/scheduling/scheduler.py",
        "(0, math.inf) if way",
        "(0, 0) if way",
        f"{_CASES}sixty_four_slow_restarts_run_at_once_and_hold_up_no_live_edit",
    ),
    "a waiting Box is not examined again": Fix(
        "operator/boxwright/controller/admission/examinations.py",
        "observed.now < found.good_until",
        "False",
        f"{_CASES}forty_queued_restarts_are_each_examined_about_twice",
    ),
    "a command in a container has a total deadline": Fix(
        "backends/boxwright_backends/docker/engine.py",
        "if time.monotonic() > deadline:",
        "if False:",
        "tests/backends/test_docker_engine.py::test_a_command_that_drips_its_output_is_given_up",
    ),
    "a Box that cannot be read is kept": Fix(
        "operator/boxwright/controller/store.py",
        "Table(kube, BOXES, read_box,",
        "Table(kube, BOXES, Box.model_validate,",
        f"{_CASES}a_box_that_cannot_be_read_is_reported_and_keeps_its_record",
    ),
    "a guest made again starts a new count": Fix(
        "operator/boxwright/controller/reporting/status.py",
        "made_again=True, corrections=None",
        "made_again=True",
        f"{_CASES}a_guest_that_is_made_again_and_again_is_corrected_each_time",
    ),
    "Ctrl-C ends a question": Fix(
        "operator/boxwright/cli/output.py",
        "signal.signal(each, interrupt)",
        "pass",
        f"{_REQUESTS}ctrl_c_at_the_question_ends_the_command",
    ),
    "two hosts for one machine have one ledger": Fix(
        "operator/boxwright/resize/ledger.py",
        "return {host, *self._twins.get(host, ())}",
        "return {host}",
        f"{_CASES}two_hosts_for_one_machine_share_its_room",
    ),
    "unused space is not forgotten when a reading fails": Fix(
        "operator/boxwright/resize/examining.py",
        "if file_systems.is_known_to_have_room(change.part, situation) else",
        "if False else",
        f"{_DISKS}a_disk_enlarged_elsewhere_is_filled_though_the_guest_misses_one_reading",
    ),
    "a resize past undoing outlives its Box": Fix(
        "operator/boxwright/resize/run.py",
        "if not any(it.way_back is Way.NEVER for it in grown):",
        "if True:",
        f"{_DISKS}a_box_deleted_between_two_disks_leaves_both_grown_and_filled",
    ),
    "any hot-plug that was put back is watched": Fix(
        "operator/boxwright/controller/reporting/results.py",
        "if step.begun_at and",
        "if setback.declined and",
        f"{_HOT_PLUG}a_guest_that_obeys_a_failed_unplug_late_gets_its_memory_again",
    ),
    "only a decline ends the watch": Fix(
        "operator/boxwright/controller/reporting/results.py",
        "has_failed = bool(setback and setback.declined)",
        "has_failed = bool(setback)",
        f"{_HOT_PLUG}one_error_does_not_end_the_plugging_of_what_a_guest_has_lost",
    ),
    "a VM that stays prepared is read": Fix(
        "operator/boxwright/controller/reporting/results.py",
        "result.outcome in (Outcome.DONE, Outcome.FAILED)",
        "result.outcome is Outcome.DONE",
        f"{_HOT_PLUG}a_vm_whose_preparation_cannot_be_taken_out_shows_its_offline_memory",
    ),
    "what stays plugged in is stored": Fix(
        "operator/boxwright/resize/plug_steps.py",
        'await self.driver.write(f"Keeping {part}", backend.set(guest, part, has), _never)',
        "pass",
        f"{_HOT_PLUG}memory_that_a_guest_does_not_give_back_is_there_at_its_next_start",
    ),
    "a command's resize stays its own at a later try": Fix(
        "operator/boxwright/controller/reporting/results.py",
        "box.status.requested_generation == generation",
        "record.attempt.requests",
        f"{_HOT_PLUG}a_request_that_is_tried_again_once_its_client_has_gone_still_restarts_nothing",
    ),
    "a new operator waits for calls that no record shows": Fix(
        "operator/boxwright/controller/passes/assessment.py",
        "if landed_by <= self._began_at:",
        "if True:",
        f"{_CASES}a_new_operator_does_not_give_away_what_a_deleted_box_is_about_to_take",
    ),
    "the memory guard holds for autosize": Fix(
        "operator/boxwright/resize/memory.py",
        "if fits(size, in_use, with_late):",
        "if True:",
        f"{_AUTOSIZE}autosize_does_not_shrink_into_use_that_its_readings_miss",
    ),
    "a boost is remembered as its resize ends": Fix(
        "operator/boxwright/controller/reporting/results.py",
        "amounts_of(known.boosted) | given",
        "amounts_of(known.boosted)",
        f"{_AUTOSIZE}a_boost_that_ends_before_its_resize_does_goes_back",
    ),
    "autosize gives way in history": Fix(
        "operator/boxwright/controller/reporting/results.py",
        "by_autosize[0] if gives_way else 0",
        "0",
        f"{_AUTOSIZE}autosize_takes_no_place_in_a_history_that_people_have_filled",
    ),
}


def is_noticed(fix):
    with tempfile.TemporaryDirectory(prefix="without-fix-") as copy:
        for folder in ("operator", "backends"):
            shutil.copytree(ROOT / folder, Path(copy, folder))
        source = Path(copy, fix.file)
        source.write_text(source.read_text().replace(fix.text, fix.without))
        env = os.environ | {
            "PYTHONPATH": os.pathsep.join(f"{copy}/{each}" for each in ("operator", "backends"))
        }
        done = subprocess.run(
            [sys.executable, "-m", "pytest", "-xq", fix.test],
            cwd=ROOT,
            env=env,
            capture_output=True,
            text=True,
        )
    # Not an error in collecting or setting up, which would show nothing.
    return f"FAILED {fix.test}" in done.stdout
