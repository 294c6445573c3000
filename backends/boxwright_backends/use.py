"""What a guest uses, as its host sees it. A figure that the host cannot give truly is None."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from boxwright_backends.sizes import Part


class Accuracy(StrEnum):
    EXACT = "Exact"
    AT_LEAST = "AtLeast"
    """Too low by nature, as when tmpfs is left out. It can justify growth, and never a shrink."""
    AT_MOST = "AtMost"
    """Too high by nature, as when file cache counts. It can justify a shrink, and never growth."""


@dataclass(frozen=True)
class DiskUse:
    """The fullest file system on a disk."""

    used: int
    total: int
    """What is used, and what an ordinary user could still write."""
    mount: str | None = None


# Not frozen, as that would triple the cost of making one, and a fleet makes thousands a second.
@dataclass(slots=True, kw_only=True)
class Use:
    """One reading. Counters may start from anything, and fall only when they start again."""

    is_running: bool = True
    """False for a stopped guest that is reported only for its `oom_kills`."""
    cpu_seconds: float | None = None
    """A counter of CPU time."""
    cores: float | None = None
    """The millicores in use, where the host gives a rate and no counter."""
    throttled_seconds: float | None = None
    """A counter of the time for which it wanted to run and was held to its cores."""
    memory: int | None = None
    """With tmpfs and shared memory, without file cache or reclaimable slab."""
    memory_accuracy: Accuracy = Accuracy.EXACT
    memory_total: int | None = None
    """For a VM, its own figure that `memory` is a part of. It lacks what firmware and kernel keep back."""
    memory_pressure: float | None = None
    """The share of the last seconds, from 0 to 1, for which some task waited for memory."""
    oom_kills: int | None = None
    """A counter of the processes killed for want of its own memory."""
    disks: Mapping[Part, DiskUse] = field(default_factory=dict)
