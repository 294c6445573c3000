"""The backend for Docker and Podman."""

import json
import math
import re
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from docker import APIClient
from docker.errors import NotFound

from boxwright_backends import cgroup
from boxwright_backends.contract import (
    Backend,
    BackendError,
    Guest,
    GuestNotFound,
    IndexEntry,
    Measurement,
    Node,
    NotAnswering,
    Refused,
    State,
    Supply,
)
from boxwright_backends.docker.container import ABILITIES, SHORTEST_ID, Container, side_effects
from boxwright_backends.docker.dialect import Dialect, EngineInfo
from boxwright_backends.docker.engine import DOCKER, PODMAN, TIMEOUT, Engine
from boxwright_backends.docker.index import entry_of
from boxwright_backends.docker.podman import PodmanDialect
from boxwright_backends.docker.quota import QUOTA, Quotas
from boxwright_backends.docker.running import RunningContainers
from boxwright_backends.docker.unchanged import UnchangedGuests
from boxwright_backends.docker.use_reader import UseReader
from boxwright_backends.pruning import keep_only
from boxwright_backends.sizes import CORE, UNLIMITED, Amount, Part, Size
from boxwright_backends.tolerance import tolerating
from boxwright_backends.use import Use

_NAME = re.compile(r"/?[a-zA-Z0-9][a-zA-Z0-9_.-]*")
_OWN_CGROUP = "make the container again with --cgroupns=private and no mount over /sys/fs/cgroup"
_INFO_SECONDS = 30
_LONGEST_STOP = 600
_INDEX_SECONDS, _INDEX_SECONDS_WITHOUT_EVENTS = 60, 3
# Running `cat` in a container takes about this long, so a younger reading is used again.
_ONE_EXEC_SECONDS = 0.1


class DockerBackend(Backend):
    late_effect_seconds = TIMEOUT
    shutdown_seconds = TIMEOUT
    boot_seconds = 30
    size_is_lost_when = "it is made again, as by Compose or an update of its image"

    def __init__(self, engine: Engine, quotas: Quotas | None = None) -> None:
        self._engine = engine
        self._quotas = quotas
        self._podman = PodmanDialect(engine)
        self._dialects = {DOCKER: Dialect(engine), PODMAN: self._podman}
        # Updated in place once the engine has said what it can do.
        self.abilities = self._abilities = {**ABILITIES, **({Part.DISK: QUOTA} if quotas else {})}
        self._info: tuple[float, EngineInfo] | None = None
        self._cgroups: dict[str, list[Path]] = {}
        # Where the cgroup is out of reach at rest, its last reading holds until the container
        # is started again or updated.
        self._readings: dict[str, tuple[object, float, cgroup.Reading]] = {}
        self._running = RunningContainers(
            engine, self._memory_limit, self._local_memory_limit, lambda it: self._cgroups.pop(it, None)
        )
        self._use = UseReader(engine, self._container, quotas)
        self.use_seconds = self._use.seconds

    async def capacity(self) -> Sequence[Node]:
        node = await self._engine.call(self._node)
        return [replace(node, disks=await self._quotas.disks()) if self._quotas else node]

    async def list_guests(self) -> Sequence[Guest]:
        guests = []
        for listed in await self._engine.call(lambda api: api.containers(all=True)):
            with suppress(GuestNotFound):
                guests.append(await self.observe(listed["Id"]))
        return guests

    async def read_index(self) -> Sequence[IndexEntry]:
        rows = await self._engine.call(lambda api: api.containers(all=True))
        return [entry for row in rows if (entry := entry_of(row))]

    async def follow_index(self, on_change: Callable[[str | None], None]) -> float:
        has_events = await self._use.tracker.follow_index(on_change)
        return _INDEX_SECONDS if has_events else _INDEX_SECONDS_WITHOUT_EVENTS

    async def observe(self, name: str) -> Guest:
        container, unchanged = None, self._unchanged_guests()
        changes = unchanged.changes if unchanged else 0
        if _NAME.fullmatch(name):
            with suppress(GuestNotFound):
                container = await self._container(name.lstrip("/"))
        if not container or name not in container.spellings:
            engine = self._engine.name
            listing = "podman ps --all" if engine == PODMAN else "docker ps --all"
            raise GuestNotFound(
                f"{engine} has no container {name!r}. A guest is a name from `{listing}`, "
                f"or at least {SHORTEST_ID} characters of an id."
            )
        self._use.tracker.notice(container)
        reading = self._read_local_cgroup(container)
        guest = container.as_guest(reading or self._last_reading(container))
        if unchanged and not guest.busy:
            unchanged.keep(name, guest, _limits_in(reading), changes_before=changes)
        return await self._quotas.with_disk(guest, container) if self._quotas else guest

    async def glance(self, name: str) -> Guest:
        unchanged = self._unchanged_guests()
        if unchanged and (kept := unchanged.get(name)):
            files = self._cgroups.get(kept.guest.identity, [])
            if _limits_in(cgroup.read(files)) == kept.limits:
                return kept.guest
        return await self.observe(name)

    async def examine(self, guest: Guest, wanted: Size) -> Guest:
        guest = replace(guest, side_effects=[*guest.side_effects, *side_effects(guest, wanted)])
        if not (self._quotas and Part.DISK in wanted):
            return guest
        return await self._quotas.with_disk(guest, await self._container(guest.identity), search=True)

    async def read_use(self, identities: Collection[str], *, closely: bool) -> Mapping[str, Use]:
        return await self._use.read(identities, closely=closely)

    async def measure(self, guest: Guest) -> Measurement:
        container = await self._container(guest.identity)
        if not container.is_up:
            raise NotAnswering("The container is not running.")
        reading = self._read_local_cgroup(container) or await self._read_through_engine(container)
        if not reading:
            remedy = "put `cat` in the image" if container.sees_own_cgroup else _OWN_CGROUP
            caveat = (
                "The size is the engine's setting, as the container's cgroup cannot be read. "
                f"Run the operator on the engine's machine, or {remedy}."
            )
            return Measurement(size=container.size(None), memory_in_use=None, caveat=caveat)
        caveat = "Cores are the engine's setting, as the cgroup could not be read with `cat` inside."
        return Measurement(
            size=container.size(reading),
            memory_in_use=reading.memory_in_use,
            memory_freed_late=reading.memory_freed_late,
        ).with_caveats({Part.CORES: caveat if reading.cores is None else ""})

    async def set(self, guest: Guest, part: Part, amount: Amount) -> None:
        container = await self._container(guest.identity)
        if part is Part.DISK:
            await self._declared_quotas().set(container, amount)
        else:
            await self._update(container, part, container.update_for(part, amount))

    async def restore(self, guest: Guest, part: Part, setting: str) -> None:
        container = await self._container(guest.identity)
        if part is Part.DISK:
            await self._declared_quotas().restore(container, setting)
        else:
            await self._update(container, part, json.loads(setting))

    async def shut_down(self, guest: Guest) -> None:
        grace = (await self._container(guest.identity)).stop_seconds
        await self._engine.stop(guest.identity, _LONGEST_STOP if grace is None else min(grace, _LONGEST_STOP))

    async def start(self, guest: Guest) -> None:
        await self._engine.call(lambda api: api.start(guest.identity))

    async def close(self) -> None:
        await self._use.tracker.close()
        await self._engine.close()
        if self._quotas:
            await self._quotas.close()

    def _unchanged_guests(self) -> UnchangedGuests | None:
        # A quota has no events, nor has a Podman pod's limit. Only a tcp:// stream can die unnoticed.
        has_all_events = (
            self._engine.name == DOCKER and not self._quotas and self._engine.url.startswith("unix://")
        )
        return self._use.tracker.unchanged if has_all_events else None

    async def _update(self, container: Container, part: Part, resources: Mapping[str, int]) -> None:
        await self._dialects[container.engine_name].update(container, part, resources)

    def _declared_quotas(self) -> Quotas:
        if not self._quotas:
            raise Refused(ABILITIES[Part.DISK].why_never)
        return self._quotas

    async def _container(self, name: str) -> Container:
        return await self._engine.call(lambda api: self._inspect(api, name))

    def _inspect(self, api: APIClient, name: str) -> Container:
        info = self._engine_info(api)
        return self._dialects[self._engine.name].inspect(api, name, info)

    def _engine_info(self, api: APIClient) -> EngineInfo:
        if not self._info or time.monotonic() - self._info[0] > _INFO_SECONDS:
            if self._info:
                # Another engine may have taken over the socket.
                self._engine.identify(api)
            dialect = self._dialects[self._engine.name]
            info = dialect.info(api)
            self._info = (time.monotonic(), info)
            self._abilities.update(dialect.abilities(info))
        return self._info[1]

    def _node(self, api: APIClient) -> Node:
        limits = self._running.read(api)
        keep_only(limits.keys(), self._cgroups, self._readings)
        of_stopped: list[dict[str, Any]] = [
            self._podman.hidden,
            *((self._quotas.in_doubt, self._quotas.projects) if self._quotas else ()),
        ]
        listed = 0 if self._running.follows_log else len(limits)
        if any(of_stopped):
            keep_only(ids := {each["Id"] for each in api.containers(all=True)}, *of_stopped)
            listed = len(ids)
        capped = {container: int(limit) for container, limit in limits.items() if 0 < limit < UNLIMITED}
        info = self._engine_info(api)
        memory = Supply(info["MemTotal"], sum(capped.values()), capped)
        return Node(info["Name"], info["NCPU"] * CORE, memory, guests_listed=listed)

    def _local_memory_limit(self, container_id: str) -> Amount | None:
        return cgroup.read_memory_limit(self._cgroups.get(container_id, []))

    def _memory_limit(self, api: APIClient, container_id: str) -> Amount | None:
        if limit := self._local_memory_limit(container_id):
            return limit
        try:
            container = self._inspect(api, container_id)
        except NotFound:
            return None
        if container.state is State.STOPPED:
            return None
        return container.size(self._read_local_cgroup(container))[Part.MEMORY]

    def _read_local_cgroup(self, container: Container) -> cgroup.Reading | None:
        if not (self._engine.is_local and container.is_up):
            return None
        if not (files := cgroup.locate(container.id, container.pid, container.cgroup_version)):
            return None
        self._cgroups[container.id] = files
        return cgroup.read(files)

    async def _read_through_engine(self, container: Container) -> cgroup.Reading | None:
        if reading := self._last_reading(container, within=_ONE_EXEC_SECONDS):
            return reading
        dialect = self._dialects[container.engine_name]
        reading = await self._read_inside(container) or await self._engine.call(
            lambda api: dialect.read_stats(api, container, self._engine_info(api))
        )
        if reading:
            self._readings[container.id] = (_cache_key(container), time.monotonic(), reading)
        return reading

    async def _read_inside(self, container: Container) -> cgroup.Reading | None:
        if container.state is not State.RUNNING or not container.sees_own_cgroup:
            return None
        files = cgroup.files_inside(container.cgroup_version)
        with tolerating(BackendError, during="reading a container's cgroup from inside"):
            return cgroup.parse(await self._engine.output_of(container.id, ["cat", *files]))
        return None

    def _last_reading(self, container: Container, within: float = math.inf) -> cgroup.Reading | None:
        key, taken, reading = self._readings.get(container.id, (None, 0, None))
        return reading if key == _cache_key(container) and time.monotonic() - taken < within else None


def _limits_in(reading: cgroup.Reading | None) -> object:
    return reading and (reading.cores, reading.memory)


def _cache_key(container: Container) -> object:
    return container.boot, container.settings()
