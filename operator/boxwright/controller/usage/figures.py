"""A Box's use and suggested size, as the API shows them."""

from datetime import UTC, datetime
from typing import Any

from boxwright.api.box import Box
from boxwright.api.usage import BoxUsage, DiskUsage, PastSize, PastUse, Suggestion, Usage, UsageTimeline
from boxwright.controller.usage.monitor import UsageMonitor
from boxwright.controller.usage.tracked import Tracked
from boxwright.sizing.history import Row
from boxwright.sizing.timeline import Timeline
from boxwright_backends.sizes import CORE, Part, in_resize_order

_STALE_AFTER_INTERVALS, _NEVER_STALE_WITHIN = 4, 60


def usage_of(box: Box, monitor: UsageMonitor, now: datetime, *, with_past: bool = False) -> BoxUsage:
    name = box.metadata.name
    if not (tracked := _if_shown(box, monitor)):
        return BoxUsage(name=name)
    past = [PastUse(**_fields(row)) for row in (tracked.history.rows() if with_past else ())]
    return BoxUsage(
        name=name,
        use=use_of(box, monitor, now) or Usage(),
        suggested=_suggestion(tracked, now),
        past=past or None,
        timeline=_shown(tracked.timeline) if with_past else None,
    )


def use_of(box: Box, monitor: UsageMonitor, now: datetime) -> Usage | None:
    if not ((tracked := _if_shown(box, monitor)) and (last := tracked.history.latest)):
        return None
    history, has = tracked.history, tracked.size
    disks = [
        DiskUsage(
            part=part,
            mount=last.disks[part].mount,
            used=last.disks[part].used,
            total=last.disks[part].total,
            days_until_full=_rounded(history.days_until_full(part), 1),
        )
        for part in in_resize_order(last.disks)
        if part in has
    ]
    lasting = Usage(
        read_at=datetime.fromtimestamp(last.time, UTC),
        oom_kills=None if history.oom_counter is None else last.oom_kills,
        last_oom_kill=datetime.fromtimestamp(last.last_oom_kill, UTC) if last.last_oom_kill else None,
        disks=disks or None,
    )
    if now.timestamp() - last.time > max(
        _NEVER_STALE_WITHIN, _STALE_AFTER_INTERVALS * monitor.interval_of(box)
    ):
        return lasting
    fleeting = {
        "cores": _in_cores(last.cores),
        "throttled": _rounded(last.throttled, 3),
        "memory": last.memory,
        "memory_accuracy": None if last.memory is None else last.memory_accuracy,
        "memory_pressure": _rounded(last.memory_pressure, 3),
    }
    return lasting.model_copy(update=fleeting) if tracked.was_found else lasting


def _if_shown(box: Box, monitor: UsageMonitor) -> Tracked | None:
    """A Box that may no longer see its guest's size may not see its use either."""
    return monitor.tracked(box) if box.status.size else None


def _suggestion(tracked: Tracked, now: datetime) -> Suggestion:
    advice = tracked.suggestions(tracked.size, now.timestamp())
    amounts = {part: int(each.amount) for part, each in advice.items()}
    return Suggestion(
        cores=_in_cores(amounts.get(Part.CORES)),
        memory=amounts.get(Part.MEMORY),
        disk=amounts.get(Part.DISK),
        disks={part.disk_name: amount for part, amount in amounts.items() if part.disk_name} or None,
        reasons={str(part): each.reason for part, each in advice.items()},
        hours=round(tracked.history.hours, 3),
    )


def _shown(timeline: Timeline) -> UsageTimeline:
    return UsageTimeline(
        minutes=[PastUse(**_fields(row)) for row in timeline.minutes()],
        sizes=[PastSize(**_fields(row)) for row in timeline.sizes()],
        oom_kills=list(timeline.kill_times),
    )


def _fields(row: Row) -> dict[str, Any]:
    return {"time": int(row.time), "cores": _in_cores(row.cores), "memory": row.memory}


def _in_cores(millicores: float | None) -> float | None:
    return None if millicores is None else round(millicores / CORE, 3)


def _rounded(figure: float | None, digits: int) -> float | None:
    return None if figure is None else round(figure, digits)
