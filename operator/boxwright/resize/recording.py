"""From a plan that goes ahead to its list of steps, and the record that holds them."""

from boxwright.api.authors import Author
from boxwright.api.quantities import ShownSize, show
from boxwright.api.record import Attempt, Record
from boxwright.api.steps import Action, PrepareStep, Progress, SetStep, Step, in_order
from boxwright.resize import file_systems, hotplug, restart_rules
from boxwright.resize.plan import Change, Plan, Situation
from boxwright_backends.contract import State, Way
from boxwright_backends.sizes import UNLIMITED, Amount, Part


def steps_of(accepted: Plan, situation: Situation) -> list[Step]:
    """The plan's steps. One that does not go ahead has only what earlier resizes left to do."""
    if not accepted.goes_ahead:
        plugs: list[Step] = [_plugging_again(part, amount) for part, amount in situation.lapsed.items()]
        return plugs or list(file_systems.owed_steps(situation))
    growths = [
        file_systems.step_for(change, situation)
        for change in accepted.changes
        if file_systems.follows(change.part, situation)
    ]
    ready = situation.preparation
    return in_order(
        [_step_for(change, situation, restarts=accepted.restarts) for change in accepted.changes],
        growths,
        restarts=accepted.restarts,
        resumes=accepted.restarts and situation.guest.state is State.SAVED,
        preparation=PrepareStep(setting=ready.setting, undo=ready.undo) if ready and ready.parts else None,
    )


def _step_for(change: Change, situation: Situation, *, restarts: bool) -> SetStep:
    guest, part, can = situation.guest, change.part, situation.abilities[change.part]
    way, way_back = (can.grow, can.shrink) if change.grows else (can.shrink, can.grow)
    # A disk that can grow live waits until the guest has come back at its new size.
    while_down = restarts and (not part.is_disk or way is Way.RESTART)
    return SetStep(
        action=Action.PLUG if hotplug.is_plugged(change, situation) and not restarts else Action.SET,
        resource=part,
        before=show(part, guest.size[part]),
        to=show(part, change.to),
        way=Way.RESTART if while_down else Way.LIVE,
        way_back=way_back,
        undo=guest.settings.get(part),
        storage=guest.storage_of(part),
    )


def _plugging_again(part: Part, amount: Amount) -> SetStep:
    size = show(part, amount)
    return SetStep(action=Action.PLUG, resource=part, before=size, to=size, way=Way.LIVE, way_back=Way.NEVER)


def record_of(
    accepted: Plan,
    situation: Situation,
    owner: str,
    requests: list[str] | None = None,
    author: Author | None = None,
) -> Record:
    box, guest = situation.box, situation.guest
    steps = steps_of(accepted, situation)
    if steps and steps[0].action is Action.PLUG:
        # It must be stored as begun before it is sent, and so needs no write of its own.
        steps[0] = steps[0].model_copy(update={"progress": Progress.BEGUN, "begun_at": situation.now})
    memory = guest.size.get(Part.MEMORY, 0)
    takes = {Part.MEMORY: 0 if memory == UNLIMITED else memory}
    takes |= {step.resource: step.takes for step in steps if isinstance(step, SetStep)}
    takes.pop(Part.CORES, None)
    consent = restart_rules.fitting_consent(situation)
    return Record(
        steps=steps,
        owner=owner,
        started_at=situation.now,
        attempt=Attempt(
            generation=box.metadata.generation,
            target=ShownSize.of(situation.target),
            retry=box.retry_digest,
            consent=consent.value if consent else "",
            requests=requests if accepted.goes_ahead else None,
        ),
        is_drift=accepted.goes_ahead and any(change.is_drift for change in accepted.changes),
        cause=accepted.origin,
        why=accepted.why or None,
        author=author if accepted.goes_ahead else None,
        guest=guest.identity,
        node=guest.node,
        state=guest.state,
        boot=guest.boot,
        takes=ShownSize.of(takes),
    )
