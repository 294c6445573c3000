"""The real controller between an API server and a host that exist only in memory."""

import asyncio
import logging
import math
import random
from collections import Counter
from contextlib import ExitStack
from unittest import mock

from boxwright.api.names import BOXES, CLASSES, HOSTS
from boxwright_backends.docker.settings import DockerSettings
from boxwright_backends.sizes import GI
from tests.chaos.api_server import ApiServer
from tests.chaos.host import WitnessedHost
from tests.chaos.operator_process import RESYNC_SECONDS, Fault, OperatorProcess, current
from tests.chaos.promise import Clause, Violation, is_at_rest
from tests.chaos.virtual_time import VirtualClock, VirtualLoop
from tests.rig.world import ready_of

_QUIET_SECONDS = RESYNC_SECONDS + 5
_MOST_SECONDS_TO_SETTLE = 3 * 3600
_DEPOSED_LIVES_SECONDS = 30


class Simulation:
    """Use it in a `with`. Time passes only in `run_for` and `settle`."""

    def __init__(self, *, room=64 * GI, restarts_at_once=1, watch_lag=0.02):
        self.loop = VirtualLoop()
        self.clock = VirtualClock(self.loop)
        self.api = ApiServer(self.clock)
        self.host = WitnessedHost(self.loop, room)
        self.watch_lag = watch_lag
        self.never = asyncio.Event()
        self.down_until = {"api": 0, "host": 0}
        self.violations = []
        self.trace = []
        self.tally = Counter()
        self.calls = []
        """Those of the leader: what each was, and whether it writes."""
        self.traps = {}
        """By a call's place in `calls`: a `Fault`, or a function to call just before it."""
        self.last_fault_at = -math.inf
        self._stirred_at = 0
        self._memory_taken = []
        self._background = []
        self._operator = None
        self.api.watchers.append(self._object_changed)
        self.api.create(CLASSES, "", {"metadata": {"name": "default"}, "spec": {}})
        host = {
            "docker": {"url": "unix:///imaginary"},
            "access": [{"namespaces": ["*"], "guests": ["*"]}],
            "reserve": {"memory": 0, "disk": 0},
            "maxConcurrentRestarts": restarts_at_once,
        }
        self.api.create(HOSTS, "", {"metadata": {"name": "lab"}, "spec": host})

    def __enter__(self):
        with ExitStack() as stack:
            # The controller jitters its resyncs.
            stack.callback(random.setstate, random.getstate())
            random.seed(0)
            stack.enter_context(mock.patch.object(DockerSettings, "connect", _connect))
            logger = logging.getLogger("boxwright")
            stack.enter_context(mock.patch.multiple(logger, handlers=[_Crashes(self)], propagate=False))
            self.loop.set_exception_handler(
                lambda _, why: self.report(Violation(Clause.NO_CRASH, repr(why.get("exception", why))))
            )
            stack.callback(self.loop.cancel_all_and_close)
            self._start_operator()
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    def run_for(self, seconds):
        self.loop.run_for(seconds)

    def settle(self):
        """Let everything end, with no further fault, and judge each guest."""
        deadline = self.loop.time() + _MOST_SECONDS_TO_SETTLE
        self._stirred_at = self.loop.time()
        while self.loop.time() < deadline and not self._is_quiet():
            self.run_for(5)
        self.traps.clear()
        if self.loop.time() >= deadline:
            self.report(Violation(Clause.ENDED, "the Boxes never came to rest"))
        for witness in self.host.witnesses.values():
            witness.judge_at_rest()

    def kill_operator(self, process=None, *, down_for=1):
        process = process or self._operator
        self.last_fault_at = self.loop.time()
        if process and process is self._operator:
            self._operator = None
            self.loop.call_later(down_for, self._start_operator)
        if process:
            process.is_dead = True

    def depose_operator(self, process=None):
        """Its successor starts at once, and it lives on for a while."""
        if (process := process or self._operator) and process is self._operator:
            self.last_fault_at, process.is_leading = self.loop.time(), False
            self.loop.call_later(_DEPOSED_LIVES_SECONDS, setattr, process, "is_dead", True)
            self._start_operator()

    def fault_for(self, process, server, what, *, is_write):
        trap = None
        if process is self._operator:
            trap = self.traps.pop(len(self.calls), None)
            self.calls.append((f"{server} {what}", is_write))
        if isinstance(trap, Fault):
            self.last_fault_at = self.loop.time() + (90 if trap is Fault.OUTAGE else 0)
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

    def in_background(self, work):
        self._background.append(self.loop.create_task(work))

    def report(self, violation):
        self.violations.append(violation)
        self.note(f"VIOLATION {violation}")

    def note(self, event):
        self._stirred_at = self.loop.time()
        self.trace.append(f"{self.loop.time():9.2f}  {event}")

    def _is_quiet(self):
        since = max(self._stirred_at, *self.down_until.values())
        return (
            self._operator
            and self.loop.time() > since + _QUIET_SECONDS
            and all(map(is_at_rest, self.api.list(BOXES)))
        )

    def _start_operator(self):
        self.note("an operator starts")
        self._operator = OperatorProcess(self)
        self._background.append(self._operator)

    def _object_changed(self, kind, raw, deleted):
        if kind == BOXES:
            name, ready = raw["metadata"]["name"], ready_of(raw)
            step = raw["status"].get("resize", {}).get("step", "no record")
            shown = "is gone" if deleted else f"[{step}] {ready.get('reason')}: {ready.get('message')}"
            self.note(f"Box {name} {shown}")
            self.host.witnesses[name].sees(None if deleted else raw)
        for process in self._background:
            if isinstance(process, OperatorProcess) and not process.is_dead:
                process.hear(kind, raw, deleted)


def _connect(_settings, _secrets):
    return current.get().backend


class _Crashes(logging.Handler):
    def __init__(self, simulation):
        super().__init__(logging.ERROR)
        self._simulation = simulation

    def emit(self, record):
        self._simulation.report(Violation(Clause.NO_CRASH, self.format(record)))
