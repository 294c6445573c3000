"""What every backend offers: primitives, with no policy.

Order, waiting, undo and recovery belong to the executor. Every call has a timeout, raises only
`BackendError`, and is safe to repeat. Error texts reach status: whole sentences, never a secret.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum
from typing import Self, TypeAlias

from boxwright_backends.disks import Disk, FileSystem, Filling
from boxwright_backends.hotplug import Plugging, Preparation
from boxwright_backends.sizes import UNLIMITED, Amount, Part, Size
from boxwright_backends.use import Use

Secrets: TypeAlias = Mapping[str, Mapping[str, bytes]]
"""The keys of each Secret, by the Secret's name."""

FEW_GUESTS = 16
"""A host with no more than this is cheap to list, and so is listed whenever that gives a fresher figure."""
LIST_KEEPS_SECONDS = 90
"""How long a list of more guests than that is gone by: longer than from one resync to the next."""
CLOSED = "The connection was closed because the host's settings changed."


class BackendError(Exception):
    """The host answered that the call failed. In the middle of a resize, that puts the guest back."""

    is_passing = False
    """True for a fault that ends by itself. A resize pauses for it."""


class Unreachable(BackendError):
    """The host gave no answer, or asked for patience. After a write, whether it took effect is unknown."""

    is_passing = True


class CredentialRejected(Unreachable):
    """The host does not accept the credential, which may just have been rotated."""


class Busy(BackendError):
    """Something else is at work on the guest, such as a backup that holds its lock."""

    is_passing = True


class Refused(BackendError):
    """The request itself is unacceptable: asking again will not help."""


class Declined(Refused):
    """A running VM did not take, or give back, all that was plugged. A restart would do it.

    It is raised only once nothing is pending, and the guest has online whatever it still has.
    """


class GuestNotFound(BackendError):
    """The host has no such guest."""


class NotAnswering(BackendError):
    """The host answers and the guest does not, as while it boots."""

    is_passing = True


class State(StrEnum):
    RUNNING = "Running"
    STOPPED = "Stopped"
    SAVED = "Saved"
    PAUSED = "Paused"
    UNKNOWN = "Unknown"


class Way(StrEnum):
    LIVE = "Live"
    RESTART = "Restart"
    NEVER = "Never"


@dataclass(frozen=True)
class Bound:
    amount: Amount
    why: str


@dataclass(frozen=True)
class Abilities:
    """How one part of a guest can change. Every `why` is one or more whole sentences."""

    grow: Way
    shrink: Way
    why_never: str = ""
    step: int = 1
    """The host rounds amounts up to a multiple of this."""
    least: Bound | None = None
    most: Bound | None = None
    why_not_unlimited: str | None = "This kind of guest always has a size."
    """None where the cap can be cleared."""
    plugging: Plugging | None = None
    """Where a Live way is hot-plug, which reaches only some sizes and which the guest may decline."""
    why_restart: str = ""
    """Why there is no hot-plug, and what would allow it."""

    @classmethod
    def never(cls, why: str) -> Self:
        return cls(Way.NEVER, Way.NEVER, why)

    def way_between(self, before: Amount, to: Amount) -> Way:
        way = self.grow if to >= before else self.shrink
        cannot_plug = self.plugging and not (to < UNLIMITED and int(to) in self.plugging.sizes)
        return Way.RESTART if way is Way.LIVE and cannot_plug else way

    def plugged(self, has: Amount, plugging: Plugging) -> Self:
        """A copy that is Live in each direction in which hot-plug reaches, unless that is Never."""

        def way(usual: Way, reaches: bool) -> Way:
            return usual if usual is Way.NEVER else Way.LIVE if reaches else Way.RESTART

        grow, shrink = way(self.grow, plugging.sizes[-1] > has), way(self.shrink, plugging.sizes[0] < has)
        return replace(self, grow=grow, shrink=shrink, plugging=plugging)

    def unplugged(self, why: str) -> Self:
        """A copy in which what hot-plug would do takes a restart."""
        if not self.plugging:
            return self
        grow, shrink = (Way.RESTART if way is Way.LIVE else way for way in (self.grow, self.shrink))
        return replace(self, grow=grow, shrink=shrink, plugging=None, why_restart=why)


@dataclass(frozen=True, kw_only=True, slots=True)
class Grouping:
    """How a guest is filed on its host, for adoption to go by."""

    labels: Mapping[str, str] = field(default_factory=dict)
    tags: frozenset[str] = frozenset()
    pool: str | None = None
    compose_project: str | None = None


@dataclass(frozen=True, kw_only=True)
class Guest:
    """A guest as its host reported it at one moment."""

    identity: str
    """The same however the guest is spelled or reached; new when the guest is made again."""
    name: str
    spellings: frozenset[str] = frozenset()
    """Whatever else names this guest on its host."""
    node: str
    storage: str | None = None
    """The key in `Node.disks` that its root disk draws on."""
    state: State
    boot: str = ""
    """Changes at each start. Empty unless it is Running or Paused."""
    size: Size
    """What is in force, never what is pending. A part that it does not have is left out."""
    abilities: Mapping[Part, Abilities]
    """For the three usual parts and each of `disks`, as they would be with the guest running."""
    disks: Mapping[Part, Disk] = field(default_factory=dict)
    """Every disk, the root and those that cannot grow included. Empty where disks have no names."""
    settings: Mapping[Part, str] = field(default_factory=dict)
    """What `restore` needs to put a part back exactly. Absent where that cannot be done."""
    has_file_system: bool = False
    """Whether a larger disk must be followed by `fill_disk`."""
    busy: str | None = None
    """Why it cannot be changed just now: a lock, a task on the host."""
    why_no_restart: str | None = None
    side_effects: Sequence[str] = ()
    """From `examine`: a sentence for each other setting that the change moves or is bounded by."""
    restart_seconds: int
    """The usual downtime of this kind of guest."""
    grouping: Grouping = field(default_factory=Grouping)

    @property
    def ids(self) -> list[str]:
        """Its other spellings that a person would type, shortest first: a VMID, or a container's ids."""
        return sorted(filter(str.isalnum, self.spellings - {self.name}), key=len)

    @property
    def short_id(self) -> str | None:
        return next(iter(self.ids), None)

    def goes_by(self, spelling: str) -> bool:
        return spelling == self.name or spelling in self.spellings

    def storage_of(self, disk: Part) -> str | None:
        return self.disks[disk].storage if disk in self.disks else self.storage if disk is Part.DISK else None

    def barring(self, why: str | None, *parts: Part) -> Self:
        """A copy with these parts not resizable, if there is a cause. A part keeps its first cause."""
        barred = {
            part: replace(can, grow=Way.NEVER, shrink=Way.NEVER, why_never=why)
            for part, can in self.abilities.items()
            if why and part in parts and can.grow is not Way.NEVER
        }
        return replace(self, abilities={**self.abilities, **barred})


@dataclass(frozen=True, kw_only=True, slots=True)
class IndexEntry:
    """What a host's own list says of a guest."""

    name: str
    id: str | None = None
    """As `Guest.short_id`. `observe` finds the guest by this, or else by its name."""
    grouping: Grouping = field(default_factory=Grouping)
    guest: Guest | None = None
    """The guest, if making the list read it anyway."""

    @classmethod
    def of(cls, guest: Guest) -> Self:
        return cls(name=guest.name, id=guest.short_id, grouping=guest.grouping, guest=guest)


@dataclass(frozen=True, kw_only=True)
class Measurement:
    """What a running guest really has."""

    size: Size
    """In the host's terms: where the guest's own figure is inexact but agrees, the host's stands."""
    memory_in_use: int | None
    """With tmpfs and shared memory, without file cache or reclaimable slab."""
    memory_freed_late: int = 0
    """Beside that, what the kernel may free too late for a lower limit, which must leave room for it."""
    memory_offline: int = 0
    """Memory that the host gives and the guest has not brought online. `size` includes it."""
    caveat: str = ""
    """What could not be read from the guest, and what would make it readable."""
    caveats_by_part: Mapping[Part, str] | None = None
    """The same, where it is only about some parts. `with_caveats` sets both."""

    def with_caveats(self, by_part: Mapping[Part, str]) -> Self:
        by_part = {part: said for part, said in by_part.items() if said}
        return replace(self, caveat=" ".join(dict.fromkeys(by_part.values())), caveats_by_part=by_part)

    def caveat_about(self, parts: Collection[Part]) -> str:
        if self.caveats_by_part is None:
            return self.caveat
        return " ".join(dict.fromkeys(said for part, said in self.caveats_by_part.items() if part in parts))


@dataclass(frozen=True)
class Supply:
    """A node's memory, or one of its storages."""

    total: int
    used: int
    counted: Mapping[str, int] = field(default_factory=dict)
    """The size at which `used` counts each guest's memory or root disk, by identity, so that no growth
    counts twice."""
    is_shared: bool = False
    """Whether the other nodes' storage of this name is the same one."""


@dataclass(frozen=True)
class Node:
    name: str
    cores: int
    """In millicores, like every amount of cores."""
    memory: Supply
    disks: Mapping[str, Supply] = field(default_factory=dict)
    guests_listed: int = field(default=0, compare=False)
    """How many guests were listed to find this room. If that is many, most resizes go by this reading and ask
    for no other. Give 0 for figures that may be old already."""


class Backend(ABC):
    """One host. Methods that take a `Guest` are given one that was observed just before."""

    abilities: Mapping[Part, Abilities]
    """What the host's guests can usually do."""
    late_effect_seconds: float = 10
    """Seconds for which a call may still take effect after its caller gave up or died."""
    shutdown_seconds: float = 120
    """How long a guest may take to stop after `shut_down` has returned."""
    boot_seconds: float = 600
    """How long a guest may take to answer after `start` has returned."""
    use_seconds: float = 15
    """The shortest interval at which `read_use` is worth calling for a guest that is watched closely."""
    size_is_lost_when: str | None = None
    """When its guests lose a size that they were given, as the end of "a guest loses its size when"."""

    @property
    def linger(self) -> float:
        """The first release's name for `late_effect_seconds`."""
        return self.late_effect_seconds

    @abstractmethod
    async def capacity(self) -> Sequence[Node]:
        """Read the host's room afresh. This is also the probe of whether it is up."""

    @abstractmethod
    async def list_guests(self) -> Sequence[Guest]:
        """Observe every guest, stopped ones too."""

    async def read_index(self) -> Sequence[IndexEntry]:
        """Name the guests of `list_guests`, if possible with no call for each."""
        return [IndexEntry.of(guest) for guest in await self.list_guests()]

    async def follow_index(self, on_change: Callable[[str | None], None]) -> float:
        """Where the host reports it, call `on_change` with each guest that is made, started or removed.

        None stands for any guest. The function replaces that of an earlier call. Returns the seconds after
        which the index is worth reading again anyway.
        """
        return 30

    @abstractmethod
    async def observe(self, name: str) -> Guest:
        """Read a guest by any of its spellings, running nothing inside it."""

    async def glance(self, name: str) -> Guest:
        """Like `observe`, for a Box at rest: it may lag a little, and so share calls with other guests."""
        return await self.observe(name)

    async def confirms_absence(self, name: str, identity: str | None) -> bool:
        """Whether a guest that `observe` does not find is gone, and not only hidden from the credential.

        `identity` is the one that it had, if it was ever read. Only a host that hides guests needs this.
        """
        return True

    async def examine(self, guest: Guest, wanted: Size) -> Guest:
        """Check a change to `wanted` before it is made, changing nothing.

        Whatever would make a later step fail (a privilege, no way in, a guest without hot-plug) comes back
        in `abilities`, `busy` or `why_no_restart`. File systems are left to `examine_file_system`.
        """
        return guest

    async def read_file_systems(self, guest: Guest) -> Mapping[Part, Sequence[FileSystem]]:
        """What a running guest has mounted from each disk. A disk whose match is in doubt is left out."""
        return {}

    async def examine_file_system(
        self, guest: Guest, disk: Part, size: Amount, filling: Filling
    ) -> FileSystem | None:
        """Find, changing nothing, what would stop `fill_disk` once the disk has this size.

        Raises `Refused` with the cause. Returns the file system as it is, or None if that cannot be seen.
        """
        return None

    async def examine_preparation(self, guest: Guest, size: Size) -> Preparation:
        """What would let a running VM hot-plug, once it has restarted at this size. Changes nothing."""
        return Preparation()

    async def advise(self) -> Sequence[str]:
        """What the host's guests would gain from a wider credential, a sentence each."""
        return ()

    async def read_use(self, identities: Collection[str], *, closely: bool) -> Mapping[str, Use]:
        """What these guests use, by identity, in few calls. Those that cannot be read are left out.

        It runs no command in a guest. With `closely`, a call for each guest is worth a truer figure.
        """
        return {}

    async def read_past_use(self, identity: str) -> Sequence[tuple[datetime, Use]]:
        """The peaks of a guest's last week, oldest first and each with its end, where its host keeps them."""
        return ()

    @abstractmethod
    async def measure(self, guest: Guest) -> Measurement:
        """Read a running guest, from inside if need be. Raises `NotAnswering` until it is up."""

    @abstractmethod
    async def set(self, guest: Guest, part: Part, amount: Amount) -> None:
        """Give a part an absolute size: live if the guest runs, else for its next start.

        Hot-plug goes on from whatever an earlier call left, even at the same size. It returns once the guest
        has all of it online, nothing is pending, and the next start has it too; or it raises `Declined`.
        """

    @abstractmethod
    async def restore(self, guest: Guest, part: Part, setting: str) -> None:
        """Put a part back, from an earlier `Guest.settings`. Hot-plug ends as it does in `set`."""

    async def prepare(self, guest: Guest, setting: str) -> None:
        """Write a `Preparation`'s setting, or its undo, to a stopped VM. Its size stays as it is."""
        raise Refused("This kind of guest cannot be prepared for hot-plug.")

    async def shut_down(self, guest: Guest) -> None:
        """Ask for a clean shutdown. The guest may stop later, or never."""
        raise Refused(guest.why_no_restart or "This kind of guest cannot be shut down.")

    async def start(self, guest: Guest) -> None:
        """Boot a Stopped guest, or resume a Saved one."""
        raise Refused(guest.why_no_restart or "This kind of guest cannot be started.")

    async def power_off(self, guest: Guest) -> None:
        """Cut the power. Only for a guest that never came up from the executor's own start."""
        raise Refused("This kind of guest cannot be powered off.")

    async def fill_disk(self, guest: Guest, disk: Part, filling: Filling) -> None:
        """Make a file system of a running guest follow its disk. Needed where there are `Guest.disks`."""
        await self.grow_file_system(guest)

    async def grow_file_system(self, guest: Guest) -> None:
        """Make the root file system of a running guest fill its disk."""
        raise Refused("This kind of guest has no file system of its own.")

    @abstractmethod
    async def close(self) -> None:
        """Drop connections. Guests are left as they are."""
