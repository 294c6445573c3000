"""Box: a guest, and the size that it should have."""

import hashlib
import json
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, ValidationError, WithJsonSchema

from boxwright.api.cause import Cause
from boxwright.api.disks import DiskStatus, FileSystemPolicy, Growth, sizes_of
from boxwright.api.elastic import Autosize, Boost, ElasticStatus
from boxwright.api.hotplug import Decline
from boxwright.api.names import ALLOW_RESTART, RETRY
from boxwright.api.notifications import Notified
from boxwright.api.quantities import (
    MOST_DISKS,
    SHARED,
    DiskSizes,
    Shown,
    ShownSize,
    Ways,
    WrittenSize,
    amounts_by_disk,
    amounts_of,
)
from boxwright.api.record import Binding, CarriedOver, Failure, HistoryEntry, Inspection, Record
from boxwright.api.resource import (
    CONSTRAINED,
    LONGEST_BOX_NAME,
    Condition,
    Conditions,
    ObjectName,
    Resource,
    Time,
    ready_among,
    rule,
    rules,
)
from boxwright_backends.contract import State
from boxwright_backends.settings import Model
from boxwright_backends.sizes import Amount, Part, Size

GuestName = Annotated[
    int | str,
    WithJsonSchema(
        {
            "x-kubernetes-int-or-string": True,
            "maxLength": 253,
            **rules(
                rule(
                    r"type(self) == int ? self > 0 : self.matches('^[^\\pC ]([^\\pC]*[^\\pC ])?$')",
                    "a guest is a name, with no control characters and no space at either end, or a number",
                )
            ),
        }
    ),
]

_EITHER_FORM = (
    "size has a preset beside cores or memory. To keep the preset, patch with --type merge -p "
    """'{"spec":{"size":{"preset":"%s","cores":null,"memory":null}}}'; to keep the numbers, with -p """
    """'{"spec":{"size":{"preset":null,"cores":%s,"memory":%s}}}'"""
)


def _as_json(part: str) -> str:
    return f"""has(self.{part}) ? '"%s"'.format([self.{part}]) : 'null'"""


class WantedSize(WrittenSize):
    model_config = ConfigDict(
        json_schema_extra=rules(
            rule(
                "!has(self.preset) || !(has(self.cores) || has(self.memory))",
                "size has a preset beside cores or memory; set one form to null",
                expression=f"{json.dumps(_EITHER_FORM)}"
                f".format([self.preset, {_as_json('cores')}, {_as_json('memory')}])",
            )
        )
    )

    preset: str | None = Field(default=None, max_length=63, pattern=r"^[A-Za-z0-9][-A-Za-z0-9_.]*$")
    """One of the class's presets, in place of cores and memory."""


_MountPoint = Annotated[str, Field(max_length=1024, pattern=r"^(/|[A-Za-z]:)[^\x00-\x1f]*$")]


class BoxSpec(Model):
    host: ObjectName
    """The BoxHost that the guest lives on. It cannot change."""
    guest: GuestName | None = None
    """The guest's name or id on that host; by default the Box's own name. It cannot change."""
    class_name: ObjectName = "default"
    """The BoxClass whose presets and limits apply."""
    size: WantedSize = WantedSize()
    """The wanted size. A part left out keeps what the guest has."""
    disks: DiskSizes | None = None
    """The wanted size of any disk but the root, by its name on the host: mp0, scsi1, vdb."""
    mounts: Annotated[dict[str, _MountPoint], Field(max_length=MOST_DISKS)] | None = None
    """For a disk that holds several file systems, by its name: the mount point of the one that grows."""
    file_system: FileSystemPolicy | None = None
    """What a file system takes when its disk grows. Fill, the default: all free space, a volume group's
    too. Match: only what the disk gains. Leave: nothing, so the guest is not entered."""
    autosize: Autosize | None = None
    """Lets parts follow the guest's use, live, from the wanted size up to a most."""
    boost: Boost | None = None
    """A higher floor for a while, given and taken back live."""
    drift: Literal["Correct", "Report"] = "Correct"
    """What to do when the guest leaves a size that it had reached."""
    suspend: bool = False
    """If true, observe and report, and change nothing."""

    def amounts(self) -> dict[Part, Amount]:
        """The sizes that it gives as numbers."""
        return self.size.amounts() | amounts_by_disk(self.disks)


class BoxStatus(Model):
    # Only the operator writes it, and whole. Tracking an owner for each field would slow every write.
    model_config = ConfigDict(json_schema_extra={"x-kubernetes-map-type": "atomic"})

    observed_generation: int = -1
    """The generation last judged by the operator; -1 until it has seen one."""
    state: State | None = None
    """Whether the guest runs. Saved: its stop kept a session."""
    size: Annotated[ShownSize, SHARED] | None = None
    """The size read from the guest."""
    disks: list[DiskStatus] | None = None
    """Every disk, those that cannot grow included. Absent where the host's disks have no names."""
    offline_memory: Shown | None = None
    """How much of size.memory the guest had left offline when it was last read. Absent if none."""
    target: Annotated[ShownSize, SHARED] | None = None
    """spec.size with the preset resolved, and spec.disks."""
    ways: Annotated[Ways, SHARED] | None = None
    """How each part can change while the guest runs."""
    resize: (
        Annotated[Record, WithJsonSchema({"type": "object", "x-kubernetes-preserve-unknown-fields": True})]
        | None
    ) = None
    """Present while a resize is in flight. Its fields are internal."""
    history: list[HistoryEntry] | None = None
    """The last 10 resizes, oldest first. One by autosize takes the place of no other kind."""
    spent_consent: list[str] | None = None
    """The last 32 values of boxwright.io/allow-restart that can no longer restart the box."""
    conditions: Conditions | None = None
    """Whether the guest is at size and, if not, why and what to do next."""
    causes: list[Cause] | None = None
    """What keeps the guest from its size, as data. Absent if nothing does, or if it could not be read."""

    guest: Binding | None = None
    """Internal: the guest that this Box has claimed."""
    reached: Annotated[ShownSize, SHARED] | None = None
    """Internal: the parts of the target that the guest has had. Leaving them is drift."""
    corrections: list[Time] | None = None
    """Internal: when drift was last corrected."""
    made_again: bool | None = None
    """Internal: the guest was made again, and has not had its size since."""
    failure: Failure | None = None
    """Internal: the resize that is not tried again until something changes."""
    open_consent: str | None = None
    """Internal: an unspent consent that fits the target."""
    must_start: bool | None = None
    """Internal: the operator stopped the guest, and has yet to start it."""
    file_system_pending: bool | None = None
    """Internal: a disk has grown, or may have, and its file system has yet to follow."""
    pending_growths: list[Growth] | None = None
    """Internal: those file systems."""
    inspection: Inspection | None = None
    """Internal: when the guest's mounts were read."""
    requested_generation: int | None = None
    """Internal: the generation of a command whose resize ended short. Later tries are still its own."""
    declines: list[Decline] | None = None
    """Internal: the hot-plugs that the guest has declined in this boot."""
    has_plugged_memory: bool | None = None
    """Internal: the operator plugged memory in, and so brings it online after a boot."""
    cannot_be_prepared: bool | None = None
    """Internal: the guest did not come up once it was prepared for hot-plug."""
    elastic: ElasticStatus | None = None
    """Internal: the parts that autosize or a boost may have moved."""
    falling: ShownSize | None = None
    """Internal: what autosize gave before it was turned off, until that is given back."""
    rules_version: int | None = None
    """Internal: which release's rules have judged the Box."""
    carried_over: CarriedOver | None = None
    """Internal: a change that an earlier release left waiting. An upgrade does not set it off."""
    notified: list[Notified] | None = None
    """Internal: the notifications that are not to be sent again."""

    @property
    def has(self) -> dict[Part, Amount]:
        """The guest's size, with every disk."""
        return sizes_of(self.disks) | amounts_of(self.size)

    @property
    def growths(self) -> list[Growth]:
        """The file systems that have yet to follow. The first release had only the root's."""
        return self.pending_growths or [Growth(resource=Part.DISK)] if self.file_system_pending else []

    @property
    def ready(self) -> Condition | None:
        return ready_among(self.conditions)

    @property
    def constrained(self) -> Condition | None:
        return next((condition for condition in self.conditions or () if condition.type == CONSTRAINED), None)

    @property
    def failed_sizes(self) -> list[Size]:
        """The sizes that failed resizes were to give, latest first."""
        if not self.failure:
            return []
        if self.failure.sizes is not None:
            return [size.amounts() for size in self.failure.sizes]
        # The first release kept only the whole target. History says which parts were to change.
        target = self.failure.attempt.target.amounts()
        parts = self.history[-1].to.amounts() if self.history else target
        return [{part: amount for part, amount in target.items() if part in parts}]

    def is_dormant(self, part: Part, amount: Amount) -> bool:
        """Whether asking for this amount would start no resize: it was reached already, or has failed."""
        known = [amounts_of(self.reached), *self.failed_sizes]
        return any(size.get(part) == amount for size in known)


def _guest_of(box: str) -> str:
    return f"(has({box}.spec.guest) ? string({box}.spec.guest) : {box}.metadata.name)"


class Box(Resource):
    """An existing container or VM, and the size that it should have. Deleting it leaves the guest alone."""

    model_config = ConfigDict(
        json_schema_extra=rules(
            rule(
                f"size(self.metadata.name) <= {LONGEST_BOX_NAME}",
                f"a Box's name has at most {LONGEST_BOX_NAME} characters; put a longer one in spec.guest",
            ),
            rule(
                f"self.spec.host == oldSelf.spec.host && {_guest_of('self')} == {_guest_of('oldSelf')}",
                "spec.host and spec.guest cannot change; delete the Box, which leaves its guest alone, "
                "and make another",
            ),
        )
    )

    spec: BoxSpec
    """The guest and its wanted size."""
    status: BoxStatus = BoxStatus()
    """What the operator last saw and did."""

    @property
    def guest_name(self) -> str:
        return str(self.spec.guest or self.metadata.name)

    @property
    def consent_value(self) -> str | None:
        """The allow-restart annotation as it is written. It may be spent, or malformed."""
        return self.metadata.annotations.get(ALLOW_RESTART)

    @property
    def retry_digest(self) -> str:
        """A digest of the retry annotation, which can be far longer than status should be."""
        value = self.metadata.annotations.get(RETRY)
        return "" if value is None else hashlib.sha256(value.encode()).hexdigest()[:16]

    def with_status(self, **fields: object) -> "Box":
        if all(getattr(self.status, name) is value for name, value in fields.items()):
            return self
        return self.model_copy(update={"status": self.status.model_copy(update=fields)})


class UnreadableBox(Box):
    """A Box with something in it that this version cannot read, such as a later release's record.

    It holds only what keeps the Box's claim on its guest and shows its conditions. Nothing may act on it.
    """

    problem: str
    stored_status: dict[str, Any]


def read_box(stored: dict[str, Any]) -> Box:
    try:
        return Box.model_validate(stored)
    except ValidationError as error:
        return unreadable_box(stored, first_problem(error))


def first_problem(error: ValidationError) -> str:
    first = error.errors(include_input=False, include_url=False)[0]
    return f"{'.'.join(map(str, first['loc']))}: {first['msg'].splitlines()[0][:200]}"


def unreadable_box(stored: dict[str, Any], problem: str) -> UnreadableBox:
    spec, status = stored["spec"], stored.get("status", {})
    return UnreadableBox(
        metadata=stored["metadata"],
        spec=BoxSpec(host=spec["host"], guest=spec.get("guest"), class_name=spec.get("className", "default")),
        status=BoxStatus.model_validate(
            {key: status[key] for key in ("observedGeneration", "conditions", "guest") if key in status}
        ),
        problem=problem,
        stored_status=status,
    )
