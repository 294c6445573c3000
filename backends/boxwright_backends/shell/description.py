"""A Linux or macOS host's name, size and free space, read from scripts whose lines are KEY VALUE."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from boxwright_backends.contract import Node, Supply
from boxwright_backends.sizes import CORE, GI, KI, round_down

DESCRIBE_HOST = """
set -e
echo "name $(uname -n)"
echo "cores $(getconf _NPROCESSORS_ONLN)"
if [ "$(uname)" = Darwin ]; then
  echo "memory $(sysctl -n hw.memsize)"
  echo "id $(ioreg -rd1 -c IOPlatformExpertDevice | awk -F'"' '/IOPlatformUUID/ {print $4}')"
else
  echo "memory $(($(awk '/^MemTotal:/ {print $2}' /proc/meminfo) * 1024))"
  echo "id $(cat /etc/machine-id 2>/dev/null)"
fi
"""


def by_key(output: str) -> dict[str, str]:
    return {key: value for key, _, value in (line.partition(" ") for line in output.splitlines())}


@dataclass(frozen=True)
class HostDescription:
    name: str
    id: str
    cores: int
    memory: int

    @classmethod
    def parse(cls, lines: Mapping[str, str], **more: Any) -> Self:
        """Parse the lines of DESCRIBE_HOST. `more` fills the fields of a subclass."""
        name = lines["name"]
        return cls(name, lines["id"] or name, int(lines["cores"]) * CORE, int(lines["memory"]), **more)

    def as_node(
        self, memory_by_guest: Mapping[str, int], disks: Mapping[str, Supply], guests_listed: int = 0
    ) -> Node:
        memory = Supply(self.memory, sum(memory_by_guest.values()), memory_by_guest)
        return Node(self.name, self.cores, memory, disks, guests_listed)


@dataclass(frozen=True)
class DiskSpace:
    mount_point: str
    total: int
    free: int

    @classmethod
    def parse(cls, df: str) -> Self:
        """Parse the output of `df -Pk` for one path."""
        total, free, mount_point = re.findall(r" ([0-9]+) +-?[0-9]+ +(-?[0-9]+) +\S+ +(/.*)", df)[0]
        return cls(mount_point, int(total) * KI, max(0, int(free)) * KI)


class SteadySpace:
    """Free space in whole Gi, never overstated and slow to rise, so that a host's status does not flap."""

    def __init__(self) -> None:
        self._free: dict[str, int] = {}

    def supply(self, space: DiskSpace, size_by_guest: Mapping[str, int]) -> Supply:
        free = self._free.get(space.mount_point)
        if free is None or not free <= space.free < free + 2 * GI:
            free = self._free[space.mount_point] = int(round_down(space.free, GI))
        return Supply(space.total, space.total - free, size_by_guest)
