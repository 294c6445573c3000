"""The memory limits of an engine's running containers. Of many, only those that changed are read again."""

import math
import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import requests
from docker import APIClient

from boxwright_backends.contract import FEW_GUESTS
from boxwright_backends.docker.engine import DOCKER, Engine, past_events
from boxwright_backends.sizes import Amount

# In case a change has no event, as a write to a remote cgroup has none.
_TRUSTED_SECONDS = 300
# Events that come together may be logged out of order.
_OVERLAP_NANOSECONDS = 10**9
_ACTIONS = {"start", "restart", "update", "kill", "die", "destroy"}
_EPOCH = datetime.fromtimestamp(0, UTC)


class _Event(NamedTuple):
    nanoseconds: int
    action: str
    container: str | None


class RunningContainers:
    """It asks for the log each time: a stream of events could be behind, and room must not be."""

    def __init__(
        self,
        engine: Engine,
        limit_of: Callable[[APIClient, str], Amount | None],
        local_limit_of: Callable[[str], Amount | None],
        forget: Callable[[str], object],
    ) -> None:
        """`limit_of` gives None for one that is gone or stopped. After `forget`, it asks the engine."""
        self._engine = engine
        self._limit_of = limit_of
        self._local_limit_of = local_limit_of
        self._forget = forget
        self._turn = threading.Lock()
        self._limits: dict[str, Amount] = {}
        self._seen: set[_Event] = set()
        self._listed_at = self._log_failed_at = -math.inf

    @property
    def follows_log(self) -> bool:
        """Whether the next reading needs no list."""
        return bool(self._seen)

    def read(self, api: APIClient) -> dict[str, Amount]:
        """By id, as they are now."""
        with self._turn:
            # If a call fails, the next reading starts afresh.
            seen, self._seen = self._seen, set()
            is_trusted = seen and time.monotonic() < self._listed_at + _TRUSTED_SECONDS
            logged = self._log(api, max(seen).nanoseconds - _OVERLAP_NANOSECONDS) if is_trusted else set()
            # The log is short, and is lost at a restart. It has no gap if it still has the last one seen.
            if is_trusted and max(seen) in logged:
                changed = {it.container for it in logged - seen if it.container and it.action in _ACTIONS}
                for container in changed:
                    self._forget(container)
                self._limits = {it: self._local_limit_of(it) or was for it, was in self._limits.items()}
            else:
                logged, changed = self._start_afresh(api)
            for container in changed:
                if (limit := self._limit_of(api, container)) is None:
                    self._limits.pop(container, None)
                else:
                    self._limits[container] = limit
            self._seen = logged
            return dict(self._limits)

    def _start_afresh(self, api: APIClient) -> tuple[set[_Event], set[str]]:
        """Returns the log, where that will be used, and the containers that ran after it was read."""
        logged, listed = set[_Event](), api.containers()
        # Podman's log may be turned off, or be written late.
        if len(listed) > FEW_GUESTS and self._engine.name == DOCKER:
            logged, listed = self._log(api, 0), api.containers()
        self._limits, self._listed_at = {}, time.monotonic()
        return logged, {each["Id"] for each in listed}

    def _log(self, api: APIClient, since: int) -> set[_Event]:
        """Empty, as after a gap, where a proxy or an authorization plugin withholds it."""
        if time.monotonic() > self._log_failed_at + _TRUSTED_SECONDS:
            try:
                return _log_since(api, since)
            except requests.RequestException:
                self._log_failed_at = time.monotonic()
        return set()


def _log_since(api: APIClient, nanoseconds: int) -> set[_Event]:
    # By the engine's clock. Given a later time than its own, it would wait for that.
    now = (datetime.fromisoformat(api.info()["SystemTime"]) - _EPOCH) // timedelta(microseconds=1) * 1000
    return {
        _Event(it["timeNano"], it["Action"], it["Actor"]["ID"] if it["Type"] == "container" else None)
        for it in past_events(api, min(nanoseconds, now), now)
    }
