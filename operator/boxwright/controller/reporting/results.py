"""What the end of a resize leaves in a Box's status."""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta

from boxwright.api import consent
from boxwright.api.box import Box
from boxwright.api.disks import Growth
from boxwright.api.elastic import ElasticSetback
from boxwright.api.hotplug import Decline
from boxwright.api.quantities import ShownSize, amounts_of, show
from boxwright.api.record import Failure, HistoryEntry, Origin, Outcome, Record
from boxwright.api.steps import Action, GrowStep
from boxwright.controller.reporting.status import with_offline_memory, without_reached
from boxwright.resize.drift import MADE_AGAIN, MOST_CORRECTIONS
from boxwright.resize.result import Result
from boxwright_backends.sizes import Part

_HISTORY = _FAILURES = 10
_FIRST_BACKOFF, _LONGEST_BACKOFF = timedelta(seconds=2), timedelta(minutes=30)


def with_result(box: Box, record: Record, result: Result, now: datetime) -> Box:
    box = _with_growths(_with_amounts_to_leave(box.with_status(resize=None), record), result)
    if record.attempt.requests and result.outcome is not Outcome.DONE:
        # Its client may be gone by the next try.
        box = box.with_status(requested_generation=record.attempt.generation)
    box = _with_hotplug(box, record, result, now)
    if result.must_start:
        box = box.with_status(must_start=True)
    if result.memory_offline:
        box = with_offline_memory(box, result.memory_offline)
    if record.is_automatic:
        box = _with_boost_given(_with_setbacks(box, record, result, now), record, result)
    if not result.outcome or record.is_follow_up:
        return box
    seconds = (now - record.started_at).total_seconds()
    made_again = f"{MADE_AGAIN} " if record.is_drift and box.status.made_again else ""
    author = record.author
    entry = HistoryEntry(
        before=record.before,
        to=record.to,
        way=record.way,
        started_at=record.started_at,
        seconds=round(seconds if result.down_seconds is None else result.down_seconds, 3),
        outcome=result.outcome,
        message=made_again + result.message,
        requests=record.attempt.requests,
        cause=Origin.DRIFT if record.is_drift else record.cause,
        by=author.by if author else None,
        why=author.why if author else record.why if record.cause is Origin.AUTOSIZE else None,
    )
    # Before history changes: a failure that the first release stored is read with its help.
    judged = box if record.is_automatic else _with_verdict(box, record, result)
    return judged.with_status(history=_with_entry(box.status.history or (), entry))


def _with_entry(history: Sequence[HistoryEntry], entry: HistoryEntry) -> list[HistoryEntry]:
    entries = [*history, entry]
    if len(entries) > _HISTORY:
        by_autosize = [index for index, each in enumerate(entries) if each.cause is Origin.AUTOSIZE]
        # Autosize gives way first, but keeps its latest entry against a person's.
        gives_way = entry.cause is Origin.AUTOSIZE or len(by_autosize) > 1
        del entries[by_autosize[0] if gives_way else 0]
    return entries


def _with_verdict(box: Box, record: Record, result: Result) -> Box:
    if record.is_drift:
        corrections = [*(box.status.corrections or ()), record.started_at.replace(microsecond=0)]
        box = box.with_status(corrections=corrections[-MOST_CORRECTIONS:])
    if result.outcome is Outcome.DONE:
        box = consent.spend(box, record.attempt.consent if record.changes else None)
        return box.with_status(reached=record.attempt.target, failure=None, requested_generation=None)
    target, to = record.attempt.target.amounts(), record.to.amounts()
    # A part that sizes itself may have been going to another size than the spec's.
    elastic = amounts_of(box.status.elastic.floor if box.status.elastic else None)
    asked = {part: amount if part in elastic else target.get(part, amount) for part, amount in to.items()}
    if result.outcome is Outcome.FAILED:
        reached = amounts_of(box.status.reached)
        box = without_reached(box, [part for part in asked if reached.get(part) != target.get(part)])
    was_only_declined = record.setback and record.setback.declined and result.outcome is Outcome.PUT_BACK
    if result.try_again or was_only_declined:
        return box
    sizes = [asked, *(size for size in box.status.failed_sizes if size != asked)][:_FAILURES]
    failure = Failure(
        attempt=record.attempt,
        message=result.message,
        at_any_size=result.outcome is Outcome.FAILED and not asked,
        sizes=[ShownSize.of(size) for size in sizes],
    )
    return box.with_status(failure=failure)


def _with_amounts_to_leave(box: Box, record: Record) -> Box:
    """Keep what the resize learned. A file system may have grown, and would take its gain a second time."""
    learned = {
        step.resource: Growth(resource=step.resource, keep_unused=step.keep_unused)
        for step in record.steps
        if isinstance(step, GrowStep) and step.keep_unused
    }
    growths = [learned.get(growth.resource, growth) for growth in box.status.pending_growths or ()]
    return box.with_status(pending_growths=growths or None)


def _with_growths(box: Box, result: Result) -> Box:
    if not result.file_systems:
        return box
    untouched = [growth for growth in box.status.growths if growth.resource not in result.file_systems]
    owed = [
        Growth(resource=step.resource, keep_unused=step.keep_unused, only_gain=step.only_gain)
        for step in result.file_systems.values()
        if step
    ]
    # Steps are undone last to first, so one that failed goes behind those that it held up.
    growths = [*untouched, *owed]
    return box.with_status(
        pending_growths=growths or None, file_system_pending=bool(growths) or None, inspection=None
    )


def _with_hotplug(box: Box, record: Record, result: Result, now: datetime) -> Box:
    plugs = {step.resource: step for step in record.changes if step.action is Action.PLUG}
    prepares = any(step.action is Action.PREPARE for step in record.steps)
    setback = record.setback
    if prepares and setback and setback.action in (Action.PREPARE, Action.START):
        box = box.with_status(cannot_be_prepared=True)
    if record.is_follow_up:
        # A guest that will not have it again is not asked for ever.
        has_failed = bool(setback and setback.declined)
        has_plugged = box.status.has_plugged_memory and not (has_failed and Part.MEMORY in plugs)
        return _no_longer_watching(box, plugs if has_failed else ()).with_status(
            has_plugged_memory=has_plugged or None
        )
    stays_prepared = prepares and result.outcome in (Outcome.DONE, Outcome.FAILED)
    if stays_prepared or (Part.MEMORY in plugs and plugs[Part.MEMORY].begun_at):
        box = box.with_status(has_plugged_memory=True)
    box = _no_longer_watching(box, plugs if result.outcome else ())
    if not (setback and result.outcome and result.guest):
        return box
    generation = record.attempt.generation
    is_unasked = record.is_drift or box.status.requested_generation == generation
    # However a hot-plug failed, the guest may yet obey it, or the attempt to take it back.
    declines = [
        Decline(
            boot=record.boot,
            part=part,
            grows=step.new > step.old,
            message=setback.message,
            kept=step.before if result.outcome is Outcome.PUT_BACK else show(part, result.guest.size[part]),
            is_only_watched=part != setback.declined or None,
            unasked_generation=generation if is_unasked else None,
            at=now,
        )
        for part, step in plugs.items()
        if step.begun_at and part in result.guest.size
    ]
    return box.with_status(declines=[*(box.status.declines or ()), *declines] or None)


def _no_longer_watching(box: Box, parts: Collection[Part]) -> Box:
    declines = [
        it.model_copy(update={"kept": None}) if it.part in parts else it
        for it in box.status.declines or ()
        if not (it.part in parts and it.is_only_watched)
    ]
    return box.with_status(declines=declines or None)


def _with_boost_given(box: Box, record: Record, result: Result) -> Box:
    """Note what a boost gave. It may have ended meanwhile, and then no pass would know to take that back."""
    if not (record.cause is Origin.BOOST and (known := box.status.elastic) and result.guest):
        return box
    has = result.guest.size
    given = {
        it.resource: has[it.resource] for it in record.changes if it.old < has.get(it.resource, 0) <= it.new
    }
    boosted = amounts_of(known.boosted) | given
    return box.with_status(
        elastic=known.model_copy(update={"boosted": ShownSize.of(boosted) if boosted else None})
    )


def _with_setbacks(box: Box, record: Record, result: Result, now: datetime) -> Box:
    if not (known := box.status.elastic):
        return box
    setbacks = {each.part: each for each in known.setbacks or ()}
    for step in record.changes:
        earlier = setbacks.pop(step.resource, None)
        if result.outcome is not Outcome.DONE:
            count = earlier.count + 1 if earlier else 1
            setbacks[step.resource] = ElasticSetback(
                part=step.resource,
                grows=step.new > step.old,
                message=result.message,
                count=count,
                until=now + min(_FIRST_BACKOFF * 2 ** min(count - 1, 16), _LONGEST_BACKOFF),
            )
    return box.with_status(elastic=known.model_copy(update={"setbacks": list(setbacks.values()) or None}))
