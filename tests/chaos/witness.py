"""Judges what happens to one simulated guest. Of the operator it knows only what any user could read."""

import math
from dataclasses import dataclass
from datetime import datetime

from boxwright.api.names import ALLOW_RESTART
from boxwright_backends.contract import State, Way
from boxwright_backends.sizes import Part
from tests.chaos import promise
from tests.chaos.adoption_witness import AdoptionWitness
from tests.chaos.disk_witness import DiskWitness
from tests.chaos.elastic_witness import ElasticWitness
from tests.chaos.promise import Clause, Violation, amounts, has, is_automatic, target_of
from tests.chaos.wishes import Wishes
from tests.rig import invariants
from tests.rig.world import ready_of

# Nothing can close the gap between a reading and the call that follows it.
_GAP_SECONDS = 0.2
# With no fault about. The longest pause of the operator's own is that of an undo which is tried again.
_LONGEST_DOWN_SECONDS = 90
# A guest that has declined is watched for 30 minutes, which an outage may outlast.
_WATCHED_SECONDS = 1500
# From a plan to its record.
_RECORDING_SECONDS = 1


@dataclass
class Holder:
    """It follows the protocol: it begins to use the box once it sees no restart recorded."""

    until: float
    is_using: bool = False


class Witness:
    def __init__(self, machine, simulation):
        self.machine = machine
        self.box = None
        self.holders = {}
        self.wishes = Wishes()
        self.disks = DiskWitness(machine, self.wishes, self._report)
        self.elastic = ElasticWitness(machine, simulation, self._report)
        self.adoption = AdoptionWitness(machine, simulation, self._report)
        self.is_stopped_by_operator = False
        self.write_sent_at = self.stopped_at = 0
        self.use_rose_at = -math.inf
        self.last_whole = dict(machine.size)
        self._simulation = simulation
        self._targets = []
        self._drifted = set()
        self._approvals = []
        """Those that have fitted since the Box last showed no restart. The restart uses up the first."""
        self._used_approvals = set()
        self._ended_boots = set()
        self._was_disturbed = False
        self._touched_at = -math.inf
        self._annotated_at = -math.inf
        self._recorded_at = None
        self._orphaned_since = None
        self._began_in_window = True
        self._was_deleted = False
        self._obeyed_late_at = math.inf
        self._was_stopped_mid_restart = False

    @property
    def promised_memory(self):
        if self.is_stopped_by_operator:
            return self.last_whole[Part.MEMORY]
        return self.machine.size[Part.MEMORY] if self.machine.as_guest().boot else 0

    def sees(self, box):
        """Each version of its Box, and None once that is gone."""
        earlier, self.box = self.box, box
        was_recorded = bool(earlier and earlier["status"].get("resize"))
        if box and earlier and box["metadata"].get("annotations") != earlier["metadata"].get("annotations"):
            self._annotated_at = self._now
        if box:
            self._judge_version(box, earlier)
        else:
            self._was_deleted = True
            self.disks.box_is_gone()
        if box and (record := box["status"].get("resize")):
            if not was_recorded:
                self._resize_begins(box, record)
            if self._orphaned_since:
                self._judge_whole()
            self._recorded_at = self._recorded_at or self._now
        elif was_recorded and box:
            if (history := box["status"].get("history")) != earlier["status"].get("history"):
                self._count(earlier["status"]["resize"], history[-1])
                if not is_automatic(earlier["status"]["resize"]):
                    self._note_failure(box, history[-1])
            self._judge_whole()
        elif was_recorded and earlier["status"]["resize"]["way"] == "Live":
            self._orphaned_since = self._recorded_at
        if not self._shows_a_restart:
            if self._ended_boots:
                self._used_approvals |= set(self._approvals[:1]) - {"always"}
            self._approvals, self._ended_boots, self._was_disturbed = [], set(), False
        self._approvals += self._fitting_consent()
        self.let_holders_in()

    def let_holders_in(self):
        for holder in self.holders.values():
            holder.is_using |= not self._shows_a_restart

    def is_asked_to_stop(self):
        if self.machine.boots in self._ended_boots:
            return
        self._approvals += self._fitting_consent()
        if not self._approvals:
            self._report(Clause.CONSENT, "it was shut down with none")
        elif self._ended_boots and not (self.machine.came_up_badly or self._was_disturbed):
            self._report(Clause.CONSENT, "it came back well, and was shut down a second time")
        if not self._began_in_window:
            self._report(Clause.WINDOW, "it was shut down by a restart that began outside it")
        self._ended_boots.add(self.machine.boots)
        for lease, holder in self.holders.items():
            is_overridden = any(f"override={lease}" in value for value in self._approvals)
            if holder.is_using and holder.until > self._now and not is_overridden:
                self._report(Clause.HOLD, f"it was shut down under {lease}")

    def was_stopped(self):
        self.is_stopped_by_operator, self.stopped_at = True, self._now

    def loses_power(self):
        self.was_stopped()
        if not self.machine.is_hung:
            self._report(Clause.CONSENT, "it was powered off, and was not hung")

    def was_started(self):
        was_ours, self.is_stopped_by_operator = self.is_stopped_by_operator, False
        was_stopped_mid_restart, self._was_stopped_mid_restart = self._was_stopped_mid_restart, False
        is_undisturbed = self._simulation.last_fault_at < (self._recorded_at or self._now) - 120
        if was_ours and is_undisturbed and self._now > self.stopped_at + _LONGEST_DOWN_SECONDS:
            self._report(Clause.PROMPT, f"it was down for {self._now - self.stopped_at:.0f} s")
        if not was_ours:
            # A stop before the operator has seen it come up cannot be told from a crash at boot.
            is_owed = was_stopped_mid_restart and self.box and self.box["status"].get("mustStart")
            if not (self._approvals or is_owed):
                self._report(Clause.CONSENT, "somebody else stopped it, and it was started")
            # Only growth needs room, so a start that was asked for counts as its owner's own.
            self._simulation.note_memory_taken(self.last_whole[Part.MEMORY])
        if self.machine.size[Part.MEMORY] > self.last_whole[Part.MEMORY]:
            self._judge_room()

    def was_changed(self, part, was):
        machine, amount = self.machine, self.machine.size[part]
        if part.is_disk and amount < was and machine.abilities[part].shrink is Way.NEVER:
            self._report(Clause.DISK, f"it went from {was} to {amount}")
        if part.is_disk and amount > was:
            self.disks.has_grown(part)
            if excess := self._simulation.excess_storage(machine.as_guest().storage_of(part)):
                self._report(Clause.ROOM, f"its {part.label} took the storage {excess} past it")
        if amount > max(was, self.last_whole[part]) and (
            excess := self._simulation.excess_quota(part.kind, since=self._admitted_at)
        ):
            self._report(Clause.QUOTA, f"its {part.label} took the namespace {excess} past it")
        if part is Part.MEMORY and machine.state is State.RUNNING:
            if amount < machine.in_use and self.use_rose_at < self.write_sent_at - _GAP_SECONDS:
                self._report(Clause.PROCESSES, f"memory became {amount} with {machine.in_use} in use")
            machine.in_use = min(machine.in_use, amount)
            if amount > max(was, self.last_whole[part]):
                self._judge_room()

    def was_touched_from_outside(self, part=None):
        """Resized if there is a part; otherwise stopped or started."""
        self._was_disturbed, self._touched_at = True, self._now
        self.elastic.is_disturbed()
        if part:
            self._drifted.add(part)
            self.disks.has_drifted(part)
            box = self.box
            if box and box["spec"].get("drift") == "Report" and promise.is_at_rest(box):
                wanted = promise.fixed_target_of(box).get(part)
                if wanted == self.last_whole[part] == amounts(box["status"].get("size")).get(part):
                    self.wishes.drifts(part)
        else:
            self.is_stopped_by_operator = False
            self._was_stopped_mid_restart = self._shows_a_restart and self.machine.state is State.STOPPED

    def has_left(self):
        self.adoption.guest_leaves()
        self._drifted |= self.machine.size.keys()

    def has_obeyed_late(self, part):
        self._simulation.note(f"{self.machine.name} gives back its {part} after all")
        self._obeyed_late_at = self._now
        self._drifted.add(part)
        self.elastic.is_disturbed()

    def judge_at_rest(self):
        machine, box = self.machine, self.box
        self.adoption.judge_at_rest(box)
        if self.is_stopped_by_operator:
            self._report(Clause.RUNNING, "the operator stopped it")
        self._judge_whole()
        if box and not promise.is_at_rest(box):
            self._report(Clause.ENDED, f"{box['metadata'].get('finalizers')} {box['status']}")
        elif box and self.adoption.is_away:
            if ready_of(box)["reason"] != "GuestNotFound":
                self._report(Clause.STATUS, f"it is gone, and its Box says {ready_of(box)['reason']}")
        elif box:
            fills = machine.volumes or machine.file_system == machine.size[Part.DISK] or machine.is_hung
            for untruth in promise.untruths(box, machine.state, machine.size, file_system_fills_disk=fills):
                self._report(Clause.STATUS, untruth)
            if ready_of(box)["status"] == "True":
                self.disks.judge_when_ready(target_of(box))
                self.elastic.judge_when_ready(box)
        self._judge_plugging()

    def _judge_plugging(self):
        box, machine = self.box, self.machine
        was_unwatched = self._simulation.last_fault_at > self._obeyed_late_at + _WATCHED_SECONDS
        if not box or self._was_deleted or box["spec"].get("suspend") or was_unwatched:
            machine.tidy()
        # Only another restart could mend a guest that had to stay prepared.
        elif not (machine.came_up_badly and box["status"].get("offlineMemory") and self._has_failed):
            for loose_end in machine.loose_ends():
                self._report(Clause.PLUGGED, loose_end)
        self._was_deleted, self._obeyed_late_at = False, math.inf

    def _judge_version(self, box, earlier):
        for flaw in invariants.violations(box, earlier):
            self._report(Clause.STATUS, flaw)
        self._targets.append(target_of(box))
        if earlier:
            self.elastic.sees(box, earlier)
            self._judge_spending(box, earlier)
        else:
            self.wishes.forget()

    def _resize_begins(self, box, record):
        had, to = amounts(record["from"]), amounts(record["to"])
        self.disks.resize_begins(box)
        self._began_in_window = self._simulation.is_in_window(late=_RECORDING_SECONDS)
        self._drifted |= promise.only_reported(box)
        if is_automatic(record) or to == had:
            self._targets.append(to)
            return
        if elastic := promise.elastic_parts(box):
            self._targets.append(
                target_of(box) | {part: to.get(part, self.machine.size[part]) for part in elastic}
            )
        self._judge_wishes({part: to[part] for part in to.keys() - elastic if to[part] != had[part]})

    def _count(self, record, entry):
        plugs = any(step["action"] == "Plug" for step in record["steps"])
        kind = record["cause"] if is_automatic(record) else "Hot-plug" if plugs else entry["way"]
        self._simulation.tally.update(["resizes", f"{kind}: {entry['outcome']}"])

    def _judge_spending(self, box, earlier):
        """A consent that a waiting restart needs outlasts whatever autosize does meanwhile."""
        value = box["metadata"].get("annotations", {}).get(ALLOW_RESTART)
        was_spent, is_spent = (value in each["status"].get("spentConsent", ()) for each in (earlier, box))
        is_its_doing = any(is_automatic(each["status"].get("resize")) for each in (earlier, box))
        if is_spent and not was_spent and is_its_doing and self._needs_restart() and self._fits(value):
            self._report(Clause.CONSENT, f"autosize or a boost spent {value}")

    def _judge_wishes(self, size):
        """As a resize is recorded. One that has begun may be seen through after its request has ended."""
        for part, amount in size.items():
            if clause := self.wishes.broken_by(part, amount):
                self._report(clause, f"its {part} is going to {amount}")

    def _note_failure(self, box, entry):
        is_last_word = box["status"]["observedGeneration"] == box["metadata"]["generation"]
        asked_anew = self._annotated_at > self._recorded_at
        if ready_of(box)["reason"] == "ResizeFailed" and is_last_word and not asked_anew:
            self.wishes.have_failed(amounts(entry["to"]))

    def _judge_whole(self):
        size = dict(self.machine.size)
        # A live resize holds no finalizer. Its record goes with its Box, and so does all report of a failure.
        last_trouble = max(self._simulation.last_fault_at, self._touched_at, self.use_rose_at)
        is_excused = self._orphaned_since and (
            self.machine.fails_past_undoing or last_trouble >= self._orphaned_since - 1
        )
        if not is_excused and not promise.is_whole(
            self.box, self.last_whole, size, self._targets, self._drifted
        ):
            self._report(Clause.WHOLE, f"it went from {self.last_whole} to {size}")
        self.last_whole, self._drifted, self._recorded_at, self._orphaned_since = size, set(), None, None
        self._targets = self._targets[-1:]

    def _judge_room(self):
        if excess := self._simulation.excess_memory(since=self._admitted_at):
            self._report(Clause.ROOM, f"its growth took the host {excess} past it")

    def _fitting_consent(self):
        """Written apart from the product's own reading of the annotation. A list of one value, or of none."""
        box = self.box
        value = box and box["metadata"].get("annotations", {}).get(ALLOW_RESTART)
        if not value or value in self._used_approvals or value in box["status"].get("spentConsent", ()):
            return []
        return [value] if self._fits(value) else []

    def _fits(self, value):
        machine, target, needs_restart = self.machine, target_of(self.box), self._needs_restart()
        if value == "always":
            return any(self.wishes.live_only.get(part) != target[part] for part in needs_restart)
        terms = dict(term.partition("=")[::2] for term in value.split(","))
        named = amounts(terms)
        if "now" in terms:
            age = self._simulation.clock.now() - datetime.fromisoformat(terms["now"])
            has_cause = -60 <= age.total_seconds() <= 601
        else:
            has_cause = needs_restart or named.get(Part.MEMORY, math.inf) < machine.size[Part.MEMORY]
        return has_cause and named.items() <= target.items() and needs_restart <= set(named)

    def _needs_restart(self):
        machine, most = self.machine, promise.bounds_of(self.box)
        return {
            part
            for part, amount in target_of(self.box).items()
            if not has(machine.size, part, amount) and machine.state is not State.STOPPED
            if not amount <= machine.size[part] <= most.get(part, 0)
            if not machine.is_live(part, amount) or machine.state is State.SAVED
        }

    @property
    def _admitted_at(self):
        return (self._recorded_at or self._now) - 1

    @property
    def _has_failed(self):
        return any(entry["outcome"] == "Failed" for entry in self.box["status"].get("history", ()))

    @property
    def _shows_a_restart(self):
        return bool(self.box) and self.box["status"].get("resize", {}).get("way") == "Restart"

    @property
    def _now(self):
        return self._simulation.loop.time()

    def _report(self, clause, detail):
        self._simulation.report(Violation(clause, f"{self.machine.name}: {detail}"))
