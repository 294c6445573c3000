"""The real controller between an API server and a host that exist only in memory."""

import asyncio
import base64
import itertools
import logging
import math
import random
import secrets
from collections import Counter
from contextlib import ExitStack
from types import SimpleNamespace

from boxwright.api.names import BOXES, CLASSES, CONFIG_MAPS, HOSTS, SECRETS
from boxwright.client import grants, resize_options, undo
from boxwright.controller.hosts import connections
from boxwright.controller.reporting import metrics
from boxwright_backends.docker.settings import DockerSettings
from boxwright_backends.sizes import GI, TI
from tests.chaos import requester
from tests.chaos.adoption_witness import FORGET_SECONDS, RULE_GLOB
from tests.chaos.api_server import ApiServer
from tests.chaos.host import WitnessedHost
from tests.chaos.operator_process import LASTS, RESYNC_SECONDS, Fault, InjectedBug, OperatorProcess, current
from tests.chaos.promise import Clause, Violation, amounts, is_at_rest
from tests.chaos.virtual_time import VirtualClock, VirtualLoop
from tests.rig.world import ready_of

_QUIET_SECONDS = RESYNC_SECONDS + 5
_MOST_SECONDS_TO_SETTLE = 3 * 3600
_DEPOSED_LIVES_SECONDS = 30
# Longer than any restart. Polling through a long outage as well would only cost time.
_CROWD_STAYS_SECONDS = 200
# Long enough to show what a violation leads to.
_AFTER_A_VIOLATION_SECONDS = 200
_WINDOW = {"schedule": "1-59/2 * * * *", "duration": "20s", "strict": True}


class Simulation:
    """Use it in a `with`. Time passes only in `run_for` and `settle`."""

    def __init__(
        self,
        *,
        room=64 * GI,
        storage=TI,
        restarts_at_once=1,
        watch_lag=0.02,
        reads_use=False,
        hotplug="Use",
        quota=None,
        has_window=False,
        template=None,
    ):
        """With a `template`, the host has a rule that adopts the guests of `RULE_GLOB`."""
        self.loop = VirtualLoop(lambda error: self.report(Violation(Clause.NO_CRASH, repr(error))))
        self.clock = VirtualClock(self.loop)
        self.api = ApiServer(self.clock)
        self.host = WitnessedHost(self.loop, room, storage)
        self.stand_in = None
        """The one guest, if a real backend is to reach it."""
        self.watch_lag, self.quota, self.has_window = watch_lag, amounts(quota), has_window
        self.never = asyncio.Event()
        self.down_until = {"api": 0, "host": 0}
        self.bugs_until = {}
        self.violations = []
        self.trace = []
        self.tally = Counter()
        self.calls = []
        """Those of the leader: what each was, and whether it writes."""
        self.traps = {}
        """By a call's place in `calls`: a `Fault`, or a function to call just before it."""
        self.last_fault_at = -math.inf
        self.disk_taken = 0
        """By others, on any storage."""
        self._scripted_until = 0
        self._ambushes = []
        self._stirred_at = 0
        self._memory_taken = []
        self._quota_taken = []
        self._give_up_at = math.inf
        self._background = []
        self._operator = None
        self.api.watchers.append(self._object_changed)
        box_class = {"restartWindow": _WINDOW} if has_window else {}
        self.api.create(CLASSES, "", {"metadata": {"name": "default"}, "spec": box_class})
        self.api.create(SECRETS, "default", {"metadata": {"name": "token"}})
        self._store_token()
        self.host_spec = {
            "docker": {"url": "tcp://imaginary:2376", "tlsSecret": "token"},
            "access": [{"namespaces": ["*"], "guests": ["*"], "quota": quota}],
            "reserve": {"memory": 0, "disk": 0},
            "maxConcurrentRestarts": restarts_at_once,
            "hotplug": hotplug,
            "usage": {"intervalSeconds": 15 if reads_use else 0},
        }
        if template is not None:
            rule = {"guests": [RULE_GLOB], "namespace": "default", "forgetAfter": f"{FORGET_SECONDS}s"}
            self.host_spec["adopt"] = [rule | {"template": template}]
        self.api.create(HOSTS, "", {"metadata": {"name": "lab"}, "spec": self.host_spec})

    def __enter__(self):
        with ExitStack() as stack:
            # The controller jitters its resyncs.
            stack.callback(random.setstate, random.getstate())
            random.seed(0)
            for owner, name, stand_in in self._replacements():
                stack.callback(setattr, owner, name, getattr(owner, name))
                setattr(owner, name, stand_in)
            stack.callback(self.loop.cancel_all)
            self._start_operator()
            self.cleanup = stack.pop_all()
        return self

    def _replacements(self):
        yield DockerSettings, "connect", _connect
        # The loop has no threads.
        yield connections, "_import_backend", _do_nothing
        # Listing the installed packages would be a quarter of a case.
        yield metrics, "installed_plugins", lambda: ["docker"]
        ids = itertools.count()
        yield secrets, "token_hex", lambda _: f"{next(ids):08x}"
        # The client dates a boost by the machine's clock, and renews grants, of which there are none.
        for module in (resize_options, undo):
            yield module, "datetime", SimpleNamespace(now=lambda _: self.clock.now())
        yield grants, "renew", _do_nothing
        for name, handler in (("boxwright", _Log(self)), ("boxwright_backends", logging.NullHandler())):
            yield logging.getLogger(name), "handlers", [handler]
            yield logging.getLogger(name), "propagate", False

    def __exit__(self, *_):
        self.cleanup.close()

    def run_for(self, seconds):
        self.loop.run_for(seconds)

    def settle(self):
        """Let everything end, with no further fault, and judge each guest."""
        deadline = self.loop.time() + _MOST_SECONDS_TO_SETTLE
        self._stirred_at = self.loop.time()
        while self.loop.time() < min(deadline, self._give_up_at) and not self._is_quiet():
            self.run_for(5)
        self.traps.clear()
        if self.loop.time() >= deadline:
            self.report(Violation(Clause.ENDED, "the Boxes never came to rest"))
        for witness in self.host.witnesses.values():
            witness.judge_at_rest()

    def kill_operator(self, process=None, *, down_for=1):
        process = process or self._operator
        self.last_fault_at = max(self.last_fault_at, self.loop.time() + down_for)
        if process and process is self._operator:
            self._operator = None
            self.loop.call_later(down_for, self._start_operator)
        if process:
            process.is_dead = True

    def down(self, *, up_after=2400):
        """As `boxctl down` does it: no new resize, and the operator goes once no restart is recorded."""

        async def wait_and_stop(process):
            process.controller.stop_admitting()
            while any(
                box["status"].get("resize", {}).get("way") == "Restart" for box in self.api.list(BOXES)
            ):
                await asyncio.sleep(0.5)
            if process is self._operator:
                self.note("Boxwright is down")
                self.kill_operator(process, down_for=up_after)
                for name, witness in self.host.witnesses.items():
                    if witness.is_stopped_by_operator:
                        self.report(Violation(Clause.RUNNING, f"{name}: it is off, and Boxwright is down"))

        if self._operator and self._operator.controller:
            self.note("Boxwright is asked to go down")
            self.in_background(wait_and_stop(self._operator))

    def crowd(self, count=24):
        """Boxes that poll for guests which do not exist, and which the host is slow to look for."""
        for number in range(count):
            if not self.api.find(BOXES, "crowd", name := f"absent-{number}"):
                self.api.create(
                    BOXES, "crowd", {"metadata": {"name": name}, "spec": {"host": "lab", "size": {}}}
                )
                self.loop.call_later(_CROWD_STAYS_SECONDS, self.api.delete, BOXES, "crowd", name)

    def replace_token(self, *, stored_after):
        self.host.token += b"+"
        self.loop.call_later(stored_after, self._store_token)

    def _store_token(self):
        self.api.merge(
            SECRETS, "default", "token", {"data": {"token": base64.b64encode(self.host.token).decode()}}
        )

    def depose_operator(self, process=None):
        """Its successor starts at once, and it lives on for a while."""
        if (process := process or self._operator) and process is self._operator:
            self.last_fault_at, process.is_leading = max(self.last_fault_at, self.loop.time()), False
            self.loop.call_later(_DEPOSED_LIVES_SECONDS, setattr, process, "is_dead", True)
            self._start_operator()

    def strike_at(self, call, fault, *, calls_later=0):
        """At the next call that begins with these words."""
        self._ambushes.append((call, calls_later, fault))

    def fault_for(self, process, server, what, *, is_write):
        trap = None
        if process is self._operator:
            if ambush := next((each for each in self._ambushes if what.startswith(each[0])), None):
                self._ambushes.remove(ambush)
                self.traps[len(self.calls) + ambush[1]] = ambush[2]
            trap = self.traps.pop(len(self.calls), None)
            self.calls.append((f"{server} {what}", is_write))
        if isinstance(trap, Fault):
            self.last_fault_at = max(self.last_fault_at, self.loop.time() + LASTS.get(trap, 0))
            self.tally["faults"] += 1
            self.note(f"{trap.upper()} at {what}")
            return trap
        if trap:
            trap()
        if is_write and server == "host":
            self.note(what)
        return None

    def note_memory_taken(self, amount):
        self._memory_taken.append((self.loop.time(), amount))

    def excess_memory(self, *, since):
        """Past the host's room, and past what others have taken since a resize was admitted."""
        promised = sum(witness.promised_memory for witness in self.host.witnesses.values())
        taken = sum(amount for at, amount in self._memory_taken if at >= since)
        return max(0, promised - taken - self.host.room)

    def note_quota_taken(self, part, amount):
        self._quota_taken.append((self.loop.time(), part.kind, amount))

    def excess_quota(self, kind, *, since):
        """Likewise, for one kind of part."""
        sizes = (each for machine in self.host.machines.values() for each in machine.size.items())
        taken = sum(amount for at, its_kind, amount in self._quota_taken if at >= since and its_kind is kind)
        has = sum(amount for part, amount in sizes if part.kind is kind)
        return max(0, has - taken - self.quota.get(kind, math.inf))

    def is_in_window(self, *, late):
        """Worked out apart from the product's reading of `_WINDOW`."""
        return not self.has_window or 60 <= self.loop.time() % 120 <= 80 + late

    def excess_storage(self, storage):
        supply = self.host.node().disks[storage]
        return max(0, supply.used - self.disk_taken - supply.total)

    def later(self, seconds, deed=lambda: None):
        """Nothing is at rest until then."""
        self._scripted_until = max(self._scripted_until, self.loop.time() + seconds)
        self.loop.call_later(seconds, deed)

    def in_background(self, work, context=None):
        self._background.append(self.loop.create_task(work, context=context))
        return self._background[-1]

    def report(self, violation):
        self.violations.append(violation)
        self._give_up_at = min(self._give_up_at, self.loop.time() + _AFTER_A_VIOLATION_SECONDS)
        self.note(f"VIOLATION {violation}")

    def note(self, event):
        self._stirred_at = self.loop.time()
        self.trace.append(f"{self.loop.time():9.2f}  {event}")

    def _is_quiet(self):
        # A resync takes its turn among the crowd's polls.
        since = max(self._stirred_at, self.last_fault_at, self._scripted_until)
        since += len(self.api.list(BOXES, "crowd"))
        return (
            self._operator
            and self.loop.time() > since + _QUIET_SECONDS
            and all(map(is_at_rest, self.api.list(BOXES, "default")))
        )

    def _start_operator(self):
        self.note("an operator starts")
        self._operator = OperatorProcess(self, is_first=not self.loop.time())
        self._background.append(self._operator)

    def _object_changed(self, kind, raw, deleted):
        if kind in (SECRETS, CONFIG_MAPS):
            return
        if kind == BOXES and raw["metadata"]["namespace"] == "default":
            name, ready = raw["metadata"]["name"], ready_of(raw)
            step = raw["status"].get("resize", {}).get("step", "no record")
            shown = "is gone" if deleted else f"[{step}] {ready.get('reason')}: {ready.get('message')}"
            held = [
                each["reason"]
                for each in raw["status"].get("conditions", ())
                if each["type"] == "Constrained"
            ]
            self.note(" ".join([f"Box {name} {shown}", *(f"(Constrained: {why})" for why in held)]))
            self.host.witnesses[name].sees(None if deleted else raw)
        for process in self._background:
            if isinstance(process, OperatorProcess) and not process.is_dead:
                process.hear(kind, raw, deleted)


async def _do_nothing(*_):
    pass


def _connect(_settings, secrets):
    """The BoxHost is declared as Docker's, whatever is behind it."""
    return current.get().connect(secrets["token"]["token"])


class _Log(logging.Handler):
    def __init__(self, simulation):
        super().__init__(logging.WARNING)
        self._simulation = simulation

    def emit(self, record):
        if record.getMessage().startswith("Interrupted."):
            requester.current.get().is_told(record.getMessage())
        elif record.levelno >= logging.ERROR and not (record.exc_info and record.exc_info[0] is InjectedBug):
            self._simulation.report(Violation(Clause.NO_CRASH, self.format(record)))
