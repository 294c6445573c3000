"""Events, which follow from the difference between two statuses."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterator
from datetime import datetime

from boxwright.api.box import Box, BoxStatus
from boxwright.api.names import BOXES, EVENTS
from boxwright.api.reasons import UNDER_WAY, Reason
from boxwright.api.record import HistoryEntry, Origin, Outcome
from boxwright.api.resource import CONSTRAINED
from boxwright.controller.scheduling.pace import Pace
from boxwright.controller.store import Key
from boxwright.kube.client import ApiError, Kube
from boxwright.resize.clock import Clock
from boxwright_backends.sizes import format_for_people

log = logging.getLogger(__name__)

OUTCOMES = {Outcome.DONE: "Resized", Outcome.PUT_BACK: "PutBack", Outcome.FAILED: Reason.RESIZE_FAILED}
_NORMAL = {
    "Resized",
    Reason.AT_SIZE,
    *UNDER_WAY,
    Reason.RESTART_REQUIRED,
    Reason.HELD,
    Reason.OUTSIDE_WINDOW,
    Reason.SUSPENDED,
}
_FAR_BEHIND, _MOST_WAITING = 500, 50_000
_LONGEST_MESSAGE = 1024


def between(old: BoxStatus, new: BoxStatus) -> Iterator[tuple[str, str]]:
    """The reason and message of each Event that this change of status calls for."""
    reported = None
    # Autosize's entries may find no place in history, so their Events do not come from it.
    if new.history and new.history != old.history and new.history[-1].cause is not Origin.AUTOSIZE:
        entry = new.history[-1]
        yield OUTCOMES[entry.outcome], _with_author(entry)
        reported = Reason.AT_SIZE if entry.outcome is Outcome.DONE else OUTCOMES[entry.outcome]
    if new.resize and new.resize.is_drift and not old.resize:
        before_drift = new.resize.before.amounts().items()
        found = ",".join(f"{part}={format_for_people(part, has)}" for part, has in before_drift)
        how = "was made again" if new.made_again else "has left its size"
        yield Reason.DRIFTED, f"The guest {how}, and has {found}. It is being corrected."
    if new.ready and new.ready.reason != reported:
        before = old.ready and (old.ready.reason, old.ready.observed_generation)
        if before != (new.ready.reason, new.ready.observed_generation):
            yield new.ready.reason, new.ready.message
    if new.constrained and new.constrained.reason != (old.constrained and old.constrained.reason):
        yield CONSTRAINED, f"{new.constrained.reason}: {new.constrained.message}"


def _with_author(entry: HistoryEntry) -> str:
    """The why is last, so that nothing in it can pass for the name."""
    by, why = f" By: {entry.by}." if entry.by else "", f" Why: {entry.why}" if entry.why else ""
    ending = f" Cause: {entry.cause}.{by}{why}" if entry.cause else ""
    return entry.message[: max(0, _LONGEST_MESSAGE - len(ending))] + ending


class Events:
    """Posts Events in the background and at best effort, so that no resize waits for one."""

    def __init__(
        self,
        kube: Kube,
        clock: Clock,
        pace: Pace,
        on_event: Callable[[Box, str, str], None],
    ) -> None:
        self._on_event = on_event
        self._pace = pace
        self._kube = kube
        self._clock = clock
        self._waiting: asyncio.Queue[tuple[Key, str, datetime, str, str]] = asyncio.Queue(_MOST_WAITING)

    def emit(self, box: Box, reason: str, message: str) -> None:
        about = {"box": "/".join(box.key), "host": box.spec.host, "reason": reason}
        log.info("%s: %s: %s", about["box"], reason, " ".join(message.splitlines()), extra=about)
        self._on_event(box, reason, message)
        # By the time that it was posted, the Event of its outcome would tell all.
        if reason == Reason.RESIZING and self._waiting.qsize() >= _FAR_BEHIND:
            return
        if self._waiting.full():
            log.warning("An Event was dropped, as %d are waiting to be posted.", _MOST_WAITING)
        else:
            self._waiting.put_nowait((box.key, box.metadata.uid, self._clock.now(), reason, message))

    async def post_for_ever(self) -> None:
        while True:
            event = await self._waiting.get()
            if self._pace.has_backlog or self._waiting.qsize() >= _FAR_BEHIND:
                await self._pace.wait_for_turn()
            try:
                with self._pace.timing_a_write("Event"):
                    await self._post(*event)
            except ApiError as error:
                log.warning("An Event was not posted. %s", error)
            self._waiting.task_done()

    async def flush(self) -> None:
        await self._waiting.join()

    async def _post(self, box: Key, uid: str, when: datetime, reason: str, message: str) -> None:
        namespace, name = box
        now = when.strftime("%Y-%m-%dT%H:%M:%SZ")
        subject = {"apiVersion": BOXES.api_version, "kind": BOXES.name, "namespace": namespace, "name": name}
        event = {
            # As kubectl lists Events of the same second by name, the name rises with time.
            "metadata": {"name": f"{name}.{time.time_ns():x}"},
            "involvedObject": subject | {"uid": uid},
            "type": "Normal" if reason in _NORMAL else "Warning",
            "reason": reason,
            "message": message[:_LONGEST_MESSAGE],
            "source": {"component": "boxwright"},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        await self._kube.create(EVENTS, namespace, event)
