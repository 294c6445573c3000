"""Leader election on a Lease, in which every operator takes part."""

import asyncio
import logging
import math
import signal
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NamedTuple, Self

from boxwright.api.hold import lease_time_now
from boxwright.api.names import GROUP, LEASES
from boxwright.controller.leadership.holder import LEASE_SECONDS, LeaseObserver, ProcessLock, holder_of
from boxwright.controller.leadership.leadership import Leadership, NotLeading
from boxwright.kube.client import ApiError, Conflict, Denied, Json, Kube, NotFound
from boxwright_backends.tolerance import tolerating

log = logging.getLogger(__name__)

# The rest of the Lease is for calls that were already on their way.
_LEAD_SECONDS = 10
_RENEW_SECONDS = 2
_STANDBY_SECONDS = 0.5
_CALL_SECONDS = 3
_ALONE = f"{GROUP}/alone"
"""On a Lease, the identity of a holder that knows of no other operator. A standby takes it off."""


class _Moment(NamedTuple):
    monotonic: float = -math.inf
    wall: float = -math.inf

    @classmethod
    def now(cls) -> Self:
        return cls(time.monotonic(), time.time())

    @property
    def age(self) -> float:
        # Only the wall clock counts the time for which the whole machine was suspended.
        return max(time.monotonic() - self.monotonic, time.time() - self.wall)


class Election(Leadership):
    """A leader stops when it cannot renew its Lease, unless it is alone.

    One that is alone was started with no replicas in mind, and knows of no other operator. It goes on through
    an outage of the API server, as nobody else would start a guest that it has stopped.
    """

    def __init__(
        self,
        kube: Kube,
        namespace: str,
        name: str,
        identity: str,
        on_loss: Callable[[], object],
        *,
        is_alone: bool = False,
    ) -> None:
        """`on_loss` must end this process's work at once. It runs as a signal handler, so that a process
        which wakes from a freeze meets it before anything else, even in the middle of a backend's call."""
        self._kube = kube
        self._where = (namespace, name)
        self.lease = f"{namespace}/{name}"
        self._identity = identity
        self._on_loss = on_loss
        self._is_alone = is_alone
        self._lock = ProcessLock(identity) if is_alone else None
        self._renewed = self._unanswered = _Moment()
        self._observer = LeaseObserver()
        self._as_written: Json | None = None
        self._reported_holder: str | None = None
        self.after_lapse: Callable[[], Awaitable[None]] | None = None
        """Finds any operator that has come while the Lease had lapsed, and calls `expect_rivals` if so."""
        self.is_won = False
        self.why_unable_to_lead: str | None = "The Lease has not been read yet."
        """Why this process could not lead, if its turn came now."""

    def check(self) -> None:
        # One that wakes from a freeze has no recent try, and so waits for the answer to its next.
        is_riding_out = self._is_alone and self._unanswered.age <= _LEAD_SECONDS
        if self._has_expired() and not is_riding_out:
            raise NotLeading("The Lease was not renewed in time.")

    def is_certain(self) -> bool:
        return not self._has_expired()

    def expect_rivals(self) -> None:
        if self._is_alone:
            self._is_alone = False
            log.warning("Another operator is running, so this one now works only while it renews its Lease.")
            self._set_alarm()

    async def win(self) -> None:
        signal.signal(signal.SIGALRM, lambda *_: self._on_loss())
        log.info("Standing by for the Lease %s, as %s.", self.lease, self._identity)
        while not await self._claim():
            await asyncio.sleep(_STANDBY_SECONDS)
        self.is_won = True
        log.info("Leading.")

    async def renew_for_ever(self) -> None:
        while True:
            await asyncio.sleep(_RENEW_SECONDS)
            is_ours = None
            while (self._is_alone or not self._has_expired()) and (is_ours := await self._claim()) is None:
                await asyncio.sleep(_STANDBY_SECONDS)
            if not is_ours:
                signal.alarm(0)
                self._on_loss()

    async def resign(self) -> None:
        """Give up the Lease, so that no standby waits for it to lapse. Nothing may be under way."""
        signal.alarm(0)
        self._renewed = self._unanswered = _Moment()
        with tolerating(ApiError, TimeoutError, during="giving up the Lease"):
            async with asyncio.timeout(_CALL_SECONDS):
                lease = await self._kube.get(LEASES, *self._where)
                if holder_of(lease) == self._identity:
                    await self._update(lease, {"holderIdentity": None})
            if self._lock:
                self._lock.remove()

    def _has_expired(self) -> bool:
        return self._renewed.age > _LEAD_SECONDS

    def _set_alarm(self) -> None:
        signal.setitimer(signal.ITIMER_REAL, max(0.001, _LEAD_SECONDS - self._renewed.age))

    async def _claim(self) -> bool | None:
        """Whether the Lease is now ours. None: the API server did not say."""
        began = _Moment.now()
        try:
            async with asyncio.timeout(_CALL_SECONDS):
                is_ours = await self._write_if_free()
            if is_ours and self.is_won and self._has_expired() and self.after_lapse:
                await self.after_lapse()
        except Conflict:
            return None
        except (ApiError, TimeoutError) as error:
            self._unanswered = began
            self._report(error)
            return None
        self.why_unable_to_lead = None
        # Another operator may have taken its hosts during the lapse.
        if not is_ours or (self.is_won and self._has_expired() and not self._is_alone):
            return False
        self._renewed = began
        if not self._is_alone:
            self._set_alarm()
        return True

    async def _write_if_free(self) -> bool:
        now = lease_time_now()
        spec: Json = {
            "holderIdentity": self._identity,
            "leaseDurationSeconds": LEASE_SECONDS,
            "renewTime": now,
        }
        # Unless somebody else has written it since, a renewal is one call.
        as_written, self._as_written = self._as_written, None
        if as_written:
            with suppress(Conflict, NotFound):
                self._as_written = await self._update(as_written, spec)
                return True
        try:
            lease = await self._kube.get(LEASES, *self._where)
        except NotFound:
            if self._observer.has_seen_it and not self.is_won:
                if not self._observer.is_free(None):
                    return False
                self.seized_at = time.monotonic()
            self._hold_lock()
            metadata = {"name": self._where[1], "annotations": self._marks()}
            body = {"metadata": metadata, "spec": spec | {"acquireTime": now}}
            await self._kube.create(LEASES, self._where[0], body)
            return True
        if (holder := holder_of(lease)) != self._identity:
            if self.is_won:
                return False
            if not self._observer.is_free(lease):
                await self._stand_by(lease)
                return False
            transitions = lease.get("spec", {}).get("leaseTransitions", 0) + 1
            spec |= {"acquireTime": now, "leaseTransitions": transitions}
            lease["metadata"].setdefault("annotations", {}).update(self._marks())
        elif not _is_marked_alone(lease):
            self._note_standby()
        self._hold_lock()
        # Also from this process as it was before it started over.
        if holder and not self.is_won:
            self.seized_at = time.monotonic()
        self._as_written = await self._update(lease, spec)
        if holder and holder != self._identity:
            ProcessLock(holder).remove()
        return True

    def _marks(self) -> dict[str, str]:
        return {_ALONE: self._identity} if self._is_alone else {}

    def _hold_lock(self) -> None:
        if self._lock:
            self._lock.hold()

    def _note_standby(self) -> None:
        if self.is_won:
            self.expect_rivals()
        # After starting over, there is no renewal yet to set the alarm by.
        self._is_alone = False

    async def _stand_by(self, lease: Json) -> None:
        if _is_marked_alone(lease):
            del lease["metadata"]["annotations"][_ALONE]
            await self._update(lease, {})
        if self._reported_holder != (holder := holder_of(lease)):
            self._reported_holder = holder
            log.info("The operator %r has that Lease. This one takes over when it stops.", holder)

    async def _update(self, lease: Json, spec: Json) -> Json:
        return await self._kube.replace(LEASES, {**lease, "spec": lease.get("spec", {}) | spec})

    def _report(self, error: Exception) -> None:
        cause = str(error) or "The API server is silent."
        problem = f"The Lease {self.lease} cannot be claimed. {cause}"
        if problem != self.why_unable_to_lead:
            log.log(logging.ERROR if isinstance(error, Denied | NotFound) else logging.WARNING, problem)
        self.why_unable_to_lead = problem


def _is_marked_alone(lease: Json) -> bool:
    return bool(lease["metadata"].get("annotations", {}).get(_ALONE) == holder_of(lease))


async def namespace_for_lone_lease(kube: Kube, preferred: str) -> str:
    """`default` if the preferred one is missing: without the chart, a host with no Secret needs none."""
    try:
        await kube.create(LEASES, preferred, {"metadata": {"generateName": "trial-"}}, dry_run=True)
    except NotFound:
        return "default"
    except Denied as error:
        raise Denied(
            f"An operator needs a Lease, so that no other acts on its hosts. Let it get, create and update "
            f"Leases in the namespace {preferred}. {error}"
        ) from None
    return preferred
