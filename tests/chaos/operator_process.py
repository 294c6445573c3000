"""One life of the real controller, whose every call passes a point at which a fault can strike."""

import asyncio
import contextvars
import inspect
import math
from contextlib import suppress
from enum import StrEnum
from functools import partial

from boxwright.api.names import BOXES, EVENTS
from boxwright.controller.controller import Controller
from boxwright.controller.leadership.leadership import NotLeading
from boxwright.kube.client import ApiError, Denied
from boxwright_backends.contract import (
    Backend,
    BackendError,
    CredentialRejected,
    Guest,
    GuestNotFound,
    Refused,
    Unreachable,
)
from tests.chaos.pluggable_vm import PlugCall
from tests.chaos.promise import Clause, Violation

RESYNC_SECONDS = 60
_HOST_WRITES = ("set", "restore", "shut_down", "start", "power_off", "fill_disk", "prepare")
_HOST_CALLS = {name for name, _ in inspect.getmembers(Backend, inspect.iscoroutinefunction)} - {"close"}
_HOP_SECONDS = 0.01
_WRITE_SECONDS = 0.5
# The sooner a caller gives up, the more it can do before its call lands.
_TIMEOUT_SECONDS = 0.1
_LATE_SECONDS = 0.8 * Backend.late_effect_seconds

current = contextvars.ContextVar("the operator process that this task belongs to")


class Fault(StrEnum):
    ERROR = "error"
    REFUSAL = "refusal"
    TIMEOUT = "timeout-after-effect"
    LATE = "effect-after-timeout"
    BLIP = "short-outage"
    OUTAGE = "outage"
    LONG_OUTAGE = "long-outage"
    EXCEPTION = "exception"
    BUG = "exception-each-time"
    ROTATION = "credential-rotated"
    REVOCATION = "credential-revoked"
    LOCK = "lock"
    LONG_LOCK = "long-lock"
    DEATH_BEFORE = "death-before"
    DEATH_AFTER = "death-after"
    DEATH_IN_FLIGHT = "effect-after-death"
    DEPOSED = "leadership-lost"
    DEPOSED_IN_FLIGHT = "effect-after-leadership-lost"


LASTS = {
    Fault.BLIP: 35,
    Fault.OUTAGE: 90,
    Fault.LONG_OUTAGE: 2400,
    Fault.BUG: 900,
    Fault.ROTATION: 1,
    Fault.REVOCATION: 600,
    Fault.LOCK: 15,
    Fault.LONG_LOCK: 600,
}
"""In seconds."""
_OUTAGES = (Fault.BLIP, Fault.OUTAGE, Fault.LONG_OUTAGE)


class InjectedBug(KeyError):
    pass


class OperatorProcess:
    """A dead one is cut off: none of its calls arrives or returns, so no clean-up of its own can help it."""

    def __init__(self, simulation, *, is_first):
        self.seized_at = -math.inf if is_first else simulation.clock.elapsed()
        self.is_dead = False
        self.is_leading = True
        self.controller = None
        self.simulation = simulation
        self._heard = asyncio.Queue()
        context = contextvars.copy_context()
        context.run(current.set, self)
        self._life = simulation.loop.create_task(self._live(), context=context)

    def check(self):
        """It is its own `Leadership`."""
        if not self.is_leading:
            raise NotLeading

    def is_certain(self):
        return True

    def connect(self, token):
        if stand_in := self.simulation.stand_in:
            return stand_in.connect(self)
        return _Backend(self, self.simulation.host, token)

    def hear(self, kind, raw, deleted):
        self._heard.put_nowait((self.simulation.loop.time() + self.simulation.watch_lag, kind, raw, deleted))

    async def _live(self):
        simulation = self.simulation
        controller = self.controller = Controller(
            _Kube(self, simulation.api),
            simulation.clock,
            resync=RESYNC_SECONDS,
            secrets_namespace="default",
            leadership=self,
        )
        try:
            await controller.start()
        except (ApiError, InjectedBug):
            simulation.kill_operator(self)
            return
        tables = {table.kind: table for table in controller.store.tables}
        while not self.is_dead:
            due, kind, raw, deleted = await self._heard.get()
            await asyncio.sleep(max(due, simulation.down_until["api"]) - simulation.loop.time())
            tables[kind].apply_event(raw, deleted=deleted)

    async def call(self, server, what, effect, *, is_write=False):
        simulation = self.simulation
        if self.is_dead:
            await simulation.never.wait()
        if is_write and not self.is_leading:
            simulation.report(Violation(Clause.LEADER, f"a deposed operator sent {what}"))
        if fault := simulation.fault_for(self, server, what, is_write=is_write):
            self._strike_process(fault, effect)
            if self.is_dead:
                await simulation.never.wait()
            self._strike_world(fault, server, what)
        await asyncio.sleep(_LATE_SECONDS if fault is Fault.DEPOSED_IN_FLIGHT else _HOP_SECONDS)
        try:
            if fault or simulation.bugs_until or simulation.down_until[server]:
                await self._strike_call(fault, server, what, effect)
            return await effect()
        finally:
            if fault is Fault.DEATH_AFTER:
                simulation.kill_operator(self)
            if is_write:
                await asyncio.sleep(_WRITE_SECONDS if server == "host" else _HOP_SECONDS)
            if self.is_dead:
                await simulation.never.wait()

    def _strike_process(self, fault, effect):
        if fault is Fault.DEATH_IN_FLIGHT:
            self._land_late(effect)
        if fault in (Fault.DEATH_BEFORE, Fault.DEATH_IN_FLIGHT):
            self.simulation.kill_operator(self)
        elif fault in (Fault.DEPOSED, Fault.DEPOSED_IN_FLIGHT):
            self.simulation.depose_operator(self)

    def _strike_world(self, fault, server, what):
        simulation = self.simulation
        if fault in _OUTAGES:
            simulation.down_until[server] = simulation.loop.time() + LASTS[fault]
        elif fault is Fault.BUG:
            simulation.bugs_until[what] = simulation.loop.time() + LASTS[fault]
        elif fault in (Fault.ROTATION, Fault.REVOCATION):
            simulation.replace_token(stored_after=LASTS[fault])
        elif fault in (Fault.LOCK, Fault.LONG_LOCK):
            simulation.host.lock(LASTS[fault])

    async def _strike_call(self, fault, server, what, effect):
        error, refusal, silence = (
            (BackendError, Refused, Unreachable) if server == "host" else (ApiError, Denied, ApiError)
        )
        if self.simulation.loop.time() < self.simulation.down_until[server]:
            await asyncio.sleep(1)
            raise silence("It is down.")
        if fault is Fault.EXCEPTION or self.simulation.loop.time() < self.simulation.bugs_until.get(what, 0):
            raise InjectedBug(what)
        if fault in (Fault.ERROR, Fault.REFUSAL):
            raise (error if fault is Fault.ERROR else refusal)("It was injected.")
        if fault is Fault.TIMEOUT:
            with suppress(error):
                await effect()
        if fault in (Fault.TIMEOUT, Fault.LATE):
            await asyncio.sleep(_TIMEOUT_SECONDS)
            if fault is Fault.LATE:
                self._land_late(effect)
            raise silence("It timed out.")

    def _land_late(self, effect):
        async def land():
            await asyncio.sleep(_LATE_SECONDS)
            with suppress(BackendError, ApiError):
                await effect()

        self.simulation.in_background(land())


class _Backend:
    def __init__(self, process, host, token):
        self._process, self._host, self._token = process, host, token

    def __getattr__(self, name):
        if name not in _HOST_CALLS:
            return getattr(self._host, name)
        setattr(self, name, call := partial(self._write if name in _HOST_WRITES else self._read, name))
        return call

    def _read(self, name, *arguments, **keywords):
        def effect():
            self._check(*arguments[:1])
            return getattr(self._host, name)(*arguments, **keywords)

        return self._process.call("host", name, effect)

    def _write(self, name, guest, *arguments):
        process, simulation = self._process, self._process.simulation
        what, sent_at = " ".join(map(str, [name, guest.name, *arguments])), simulation.loop.time()
        witness, stages = self._host.witnesses[guest.name], []

        async def send(stage, effect):
            def accepted():
                self._check(guest)
                witness.write_sent_at = sent_at
                return effect()

            # An operator that loses the Lease exits, also in the middle of a call.
            if stages and not process.is_leading:
                await simulation.never.wait()
            stages.append(stage)
            return await process.call("host", f"{what}: {stage}" if stage else what, accepted, is_write=True)

        if name in ("set", "restore") and witness.machine.plugs(arguments[0]):
            return PlugCall(witness.machine, arguments[0], int(arguments[1]), simulation).run(send)
        return send("", partial(getattr(self._host, name), guest, *arguments))

    def _check(self, about=None):
        if self._token != self._host.token:
            raise CredentialRejected("The token is not accepted.")
        if isinstance(about, Guest) and about.name not in self._host.machines:
            raise GuestNotFound("There is no such guest.")


class _Kube:
    def __init__(self, process, api):
        self._process, self._api = process, api
        self._witnesses = process.simulation.host.witnesses

    async def get(self, kind, *where):
        return await self._call(self._api.get, kind, *where)

    async def each(self, kind, namespace="", selector=""):
        for raw in await self._call(self._api.list, kind, namespace, selector):
            yield raw

    async def pages(self, kind, selector, fields):
        assert not fields
        items = await self._call(self._api.list, kind, "", selector)
        version = max((int(each["metadata"]["resourceVersion"]) for each in items), default=0)
        yield {"metadata": {"resourceVersion": version}, "items": items}

    async def merge(self, kind, *what):
        return await self._call(self._api.merge, kind, *what, is_write=True)

    async def put_status(self, kind, namespace, name, version, status, _metadata):
        what = (namespace, name, version, status)
        return await self._call(self._api.put_status, kind, *what, is_write=kind == BOXES)

    async def apply(self, kind, body):
        return await self._call(self._api.apply, kind, body)

    async def delete(self, kind, namespace, name, uid=None, *, version=None):
        def delete(*where):
            box = self._api.get(*where)
            self._api.delete(*where, uid, version)
            if kind == BOXES:
                self._witnesses[name].adoption.operator_deletes(box)

        return await self._call(delete, kind, namespace, name, is_write=kind == BOXES)

    async def create(self, kind, namespace, body, dry_run=False):
        def create(_):
            if body["metadata"]["name"] != (guest := body["spec"]["guest"]):
                self._process.simulation.report(Violation(Clause.ADOPTION, f"{guest} got a second Box"))
                return body
            self._witnesses[guest].adoption.operator_makes(box := self._api.create(kind, namespace, body))
            return box

        if kind == EVENTS or dry_run:
            return body
        assert kind == BOXES
        return await self._call(create, kind, is_write=True)

    async def _call(self, method, kind, *arguments, is_write=False):
        async def effect():
            return method(kind, *arguments)

        return await self._process.call("api", f"{method.__name__} {kind.plural}", effect, is_write=is_write)
