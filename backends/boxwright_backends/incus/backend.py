"""The backend for Incus."""

import asyncio
import json
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress

from boxwright_backends.contract import (
    Abilities,
    Backend,
    BackendError,
    Busy,
    Guest,
    IndexEntry,
    Measurement,
    Node,
    NotAnswering,
    Refused,
    Secrets,
    State,
    Supply,
    Unreachable,
    Way,
)
from boxwright_backends.incus import inside
from boxwright_backends.incus.api import Api, EditedMeanwhile, Json
from boxwright_backends.incus.disks import Volume, disk_devices, mount_of
from boxwright_backends.incus.examination import examined, project_of
from boxwright_backends.incus.instance import ABILITIES, Instance, config_of, identity_of
from boxwright_backends.incus.limits import CPU, MEMORY, Config, memory_of, parse_bytes
from boxwright_backends.incus.overrides import respelled, setting_for, with_setting
from boxwright_backends.incus.reading import InstanceReader
from boxwright_backends.incus.server import Server
from boxwright_backends.incus.settings import IncusSettings
from boxwright_backends.incus.use import CACHE_SECONDS, UseReader
from boxwright_backends.incus.volumes import Volumes
from boxwright_backends.polling import poll
from boxwright_backends.pruning import keep_only
from boxwright_backends.sizes import (
    CORE,
    MI,
    UNLIMITED,
    Amount,
    Part,
    Size,
    format_at_least,
    format_for_people,
    round_down,
)
from boxwright_backends.tolerance import tolerating
from boxwright_backends.use import Use

_WRITE_ATTEMPTS = 3
_TAKES_EFFECT_SECONDS = 1
_UNREAD = (
    "Its cgroup cannot be read from inside, so the size is Incus's figure. "
    "That takes `cat` in the container, and cgroup v2."
)

_INDEX_SECONDS = 10


class IncusBackend(Backend):
    abilities = ABILITIES
    boot_seconds = 60
    use_seconds = CACHE_SECONDS + 1

    def __init__(self, settings: IncusSettings, secrets: Secrets) -> None:
        self._api = Api(settings, secrets)
        self._server = Server(self._api)
        self._volumes = Volumes(self._api, self._server)
        self._instances = InstanceReader(self._api, self._server, self._volumes)
        self._use = UseReader(self._api, self._server, self._instances)
        self._new_disks: dict[str, frozenset[Part]] = {}
        """By identity: the disks that were changed last, and are to be read back from inside."""

    async def capacity(self) -> Sequence[Node]:
        names = await self._server.node_names()
        records = await self._server.every_instance()
        identities = {identity_of(record) for record in records}
        keep_only(identities, self._new_disks)
        self._use.keep_only(identities)
        if len(names) == 1:
            return [await self._node(names[0], records)]
        nodes: list[Node] = []

        async def read(name: str) -> None:
            with tolerating(BackendError, during=f"reading the node {name}"):
                nodes.append(await self._node(name, [each for each in records if each["location"] == name]))

        await asyncio.gather(*map(read, names))
        if not nodes:
            raise Unreachable("No member of the cluster answers. Check `incus cluster list`.")
        return sorted(nodes, key=lambda node: node.name)

    async def list_guests(self) -> Sequence[Guest]:
        return [instance.as_guest() for instance in await self._instances.read_all()]

    async def read_index(self) -> Sequence[IndexEntry]:
        return await self._instances.read_index()

    async def follow_index(self, on_change: Callable[[str | None], None]) -> float:
        return _INDEX_SECONDS

    async def observe(self, name: str) -> Guest:
        instance = await self._instances.read(name)
        self._use.remember(instance)
        return instance.as_guest()

    async def read_use(self, identities: Collection[str], *, closely: bool) -> Mapping[str, Use]:
        return await self._use.read(identities, closely=closely)

    async def examine(self, guest: Guest, wanted: Size) -> Guest:
        instance = await self._instances.current(guest)
        if not instance.is_container:
            return guest
        names = {project_of(instance, part) for part in wanted if not guest.abilities[part].why_never}
        projects = {name: (await self._api.get("projects", name, "state"))["resources"] for name in names}
        return examined(guest, instance, await self._instances.inherited(instance), projects, wanted)

    async def measure(self, guest: Guest) -> Measurement:
        instance = await self._instances.current(guest)
        if instance.state is not State.RUNNING:
            raise NotAnswering("The instance is not running.")
        size, caveats = dict(instance.size), dict[Part, str]()
        if not instance.is_container:
            return Measurement(size=size, memory_in_use=None, caveat="A VM is not read from inside.")
        if own := await inside.read_cgroup(self._api, instance.name):
            size[Part.CORES] = min(own.quota, own.cpus if instance.cpu.limit else UNLIMITED)
            if not instance.has_soft_memory:
                size[Part.MEMORY] = own.hard_limit
            elif not instance.config.get(MEMORY, "").endswith("%"):
                size[Part.MEMORY] = own.soft_limit
        else:
            caveats = dict.fromkeys((Part.CORES, Part.MEMORY), _UNREAD)
        for part in sorted(self._new_disks.get(guest.identity, frozenset()) & size.keys()):
            if (measured := await self._measure_disk(instance, instance.volumes[part])) is not None:
                size[part] = measured
            else:
                caveats[part] = f"{part.heading} is Incus's figure, as its size is not read from inside."
        in_use, late = (own.memory_in_use, own.memory_freed_late) if own else (None, 0)
        return Measurement(size=size, memory_in_use=in_use, memory_freed_late=late).with_caveats(caveats)

    async def set(self, guest: Guest, part: Part, amount: Amount) -> None:
        def setting(instance: Instance) -> Config:
            can = _require_changeable(instance, part, amount)
            if can.least and amount < can.least.amount:
                raise Refused(f"The least is now {format_at_least(part, can.least.amount)}. {can.least.why}")
            return setting_for(instance, inherited, part, amount)

        instance = await self._instances.current(guest)
        inherited = await self._instances.inherited(instance)
        await self._change(guest, instance, part, setting)

    async def restore(self, guest: Guest, part: Part, setting: str) -> None:
        def earlier(instance: Instance) -> Config:
            written: Config = json.loads(setting)
            if part.disk_name:
                _require_changeable(instance, part, parse_bytes(written["size"]))
                if written["volume"] != instance.own_setting(part)["volume"]:
                    raise Refused(f"{part.heading} is no longer the volume {written['volume']}.")
            return written

        await self._change(guest, await self._instances.current(guest), part, earlier)

    async def shut_down(self, guest: Guest) -> None:
        if why := (await self._instances.read_again(guest)).as_guest().why_no_restart:
            raise Refused(why)
        operation = await self._ask_for(guest, action="stop", timeout=int(self.shutdown_seconds))
        # Long enough to hear a refusal. The rest of the waiting is the caller's.
        with suppress(Busy):
            await self._api.wait(operation, seconds=1)

    async def start(self, guest: Guest) -> None:
        await self._api.wait(await self._ask_for(guest, action="start", stateful=guest.state is State.SAVED))

    async def power_off(self, guest: Guest) -> None:
        await self._api.wait(await self._ask_for(guest, action="stop", force=True))

    async def close(self) -> None:
        await self._api.close()

    async def _ask_for(self, guest: Guest, **request: object) -> Json:
        self._instances.forget(guest)
        return await self._api.begin("PUT", "instances", guest.name, "state", body=request)

    async def _node(self, name: str, records: Sequence[Json]) -> Node:
        hardware = await self._server.hardware(name)
        limits = [
            (identity_of(record), memory_of(config_of(record).get(MEMORY, ""), hardware.memory))
            for record in records
            if record["status"] not in ("Stopped", "Error")
        ]
        capped = [(identity, int(limit)) for identity, limit in limits if limit < UNLIMITED]
        memory = Supply(hardware.memory, sum(limit for _, limit in capped), dict(capped))
        # Incus 6.0 does not list its pools for a restricted certificate.
        ours = (record for record in records if record["project"] == self._api.project)
        pools = {device.get("pool", "") for each in ours for device in disk_devices(each).values()} - {""}
        disks = await self._server.room_in(pools, name)
        return Node(name, len(hardware.numa_nodes) * CORE, memory, disks, len(records))

    async def _measure_disk(self, instance: Instance, volume: Volume) -> Amount | None:
        """None for a quota, which may not show inside."""
        mount = mount_of(volume.device) if volume.pool.is_block else None
        if not (mount and (has := await inside.file_system_size(self._api, instance.name, mount))):
            return None
        # A file system keeps some of its volume for itself.
        return volume.size if has > volume.size * 0.9 - 128 * MI else round_down(has, MI)

    async def _change(
        self, guest: Guest, instance: Instance, part: Part, setting: Callable[[Instance], Config]
    ) -> None:
        earlier = self._new_disks.pop(guest.identity, frozenset())
        if part.is_disk:
            self._new_disks[guest.identity] = earlier | {part}
        moves_cpus = part is Part.CORES and setting(instance)[CPU] != instance.own_setting(part)[CPU]
        await self._write(guest, instance, part, setting)
        if guest.state is State.RUNNING and (moves_cpus or not instance.has_in_force(part)):
            await self._put_in_force(guest, part)

    async def _put_in_force(self, guest: Guest, part: Part) -> None:
        """Have Incus apply a part's keys again, unless the cgroup shows them.

        Up to 6.0.4, it may hand out CPUs by the limits.cpu that it is about to replace. And after an
        update that was cut short, the cgroup may differ from a configuration that needs no change.
        """
        async for _ in poll(_TAKES_EFFECT_SECONDS):
            instance = await self._instances.read_again(guest)
            if part is Part.CORES and not instance.shows_its_cpus:
                break
            if instance.has_in_force(part):
                return
        written = instance.own_setting(part)
        await self._write(guest, instance, part, lambda now: respelled(now, part))
        await self._write(guest, await self._instances.read_again(guest), part, lambda _: written)

    async def _write(
        self, guest: Guest, instance: Instance, part: Part, setting: Callable[[Instance], Config]
    ) -> None:
        """On condition that the instance is as it was read, so that nobody else's edit is undone."""
        for attempts_left in reversed(range(_WRITE_ATTEMPTS)):
            now = instance.as_guest()
            if now.busy or (now.state, now.boot) != (guest.state, guest.boot):
                raise Busy(now.busy or "It was started, stopped or frozen just now.")
            self._instances.forget(guest)
            try:
                await self._put(instance, part, setting(instance))
                return
            except EditedMeanwhile:
                if not attempts_left:
                    raise Busy("Something else keeps editing its configuration.") from None
                instance = await self._instances.read_again(guest)

    async def _put(self, instance: Instance, part: Part, setting: Config) -> None:
        if part.disk_name:
            await self._volumes.resize(instance.record, instance.custom_volumes[part], setting["size"])
        else:
            body, etag = with_setting(instance, part, setting), instance.etag
            await self._api.wait(
                await self._api.begin("PUT", "instances", instance.name, body=body, etag=etag)
            )


def _require_changeable(instance: Instance, part: Part, amount: Amount) -> Abilities:
    guest = instance.as_guest()
    if not (can := guest.abilities.get(part)):
        raise Refused(f"It has no {part.label} any more.")
    if can.why_never:
        raise Refused(can.why_never)
    # Incus would shrink the file system of a volume that is not mounted.
    if can.shrink is Way.NEVER and amount < guest.size[part]:
        raise Refused(f"{part.heading} has {format_for_people(part, guest.size[part])}, and only grows.")
    return can
