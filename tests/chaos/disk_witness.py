"""Judges the file systems on one simulated guest's named disks."""

from boxwright_backends.contract import State
from tests.chaos.promise import Clause


class DiskWitness:
    def __init__(self, machine, wishes, report):
        self._machine, self._wishes, self._report = machine, wishes, report
        self._policy = "Fill"
        self._grown = set()
        """The disks that the operator has grown, and whose file systems have yet to follow."""
        self._named = set()
        """The disks that somebody was asking for when a resize began, until their file systems follow."""
        self._to_match = {part: volume.free_in_group for part, volume in machine.volumes.items()}

    def resize_begins(self, box):
        self._policy = box["spec"].get("fileSystem", "Fill")
        if not box["status"].get("fileSystemPending"):
            self._named = set()
        self._named |= self._wishes.named_disks

    def box_is_gone(self):
        """What was owed went with its status. A resize in flight may still fill what it grew."""
        self._named, self._grown = self._named | self._grown, set()

    def has_grown(self, disk):
        if disk in self._machine.volumes:
            self._grown.add(disk)

    def has_drifted(self, disk):
        """What a resize in flight gains is then anybody's guess."""
        self._to_match.pop(disk, None)

    def was_filled(self, disk, had_taken):
        if self._machine.volumes[disk].taken > had_taken:
            if self._policy == "Leave" or disk not in self._grown | self._named:
                self._report(Clause.NAMED, f"the file system on its {disk.label} grew")
            self._judge_unused(disk)
        self._grown.discard(disk)
        self._wishes.is_filled(disk)

    def judge_when_ready(self, target):
        if self._machine.state is State.RUNNING and self._policy != "Leave":
            # A size that the disk has outgrown is not one that it has, and so asks for no filling.
            has = self._machine.size
            asked = {it for it in self._wishes.named_disks & target.keys() if has[it] <= target[it]}
            for disk in self._grown | asked:
                if disk in self._machine.volumes:
                    self._judge_unused(disk)

    def _judge_unused(self, disk):
        unused = self._machine.size[disk] - self._machine.volumes[disk].taken
        expected = self._to_match.get(disk, unused) if self._policy == "Match" else 0
        if unused != expected:
            self._report(Clause.FILE_SYSTEM, f"{unused} of its {disk.label} is unused, and not {expected}")
