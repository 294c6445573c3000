"""Writing a BoxHost's status from its last probe."""

from collections.abc import Callable, Iterable

from boxwright.api.host import BoxHost, BoxHostStatus, NodeStatus, StorageStatus
from boxwright.api.quantities import ShownSize, Ways, show
from boxwright.api.reasons import Reason
from boxwright.api.resource import conditions_for
from boxwright.controller.hosts.connections import Obstacle
from boxwright.controller.notifications import due
from boxwright.controller.passes.context import Context
from boxwright.controller.scheduling.queue import Requeue, Urgency
from boxwright.resize.limits import coarse
from boxwright.resize.room import Space, space_on
from boxwright_backends.contract import Node
from boxwright_backends.sizes import Amount, Part, Size


async def report_host(host: BoxHost, context: Context) -> Requeue:
    name, generation = host.metadata.name, host.metadata.generation
    try:
        connection = context.hosts.to(host)
    except Obstacle as obstacle:
        reason, message = obstacle.reason, obstacle.message
        ways, nodes, advice, lagging = host.status.ways, None, None, []
    else:
        reason, message = Reason.REACHABLE, "The host answers."
        if twins := sorted(set(context.admission.ledger.machine_of(name)) - {name}):
            message += f" It is the same machine as {', '.join(twins)}, and shares that room."
        if lagging := connection.lagging_nodes():
            message += f" Offline or slow, so that Boxes there wait: {', '.join(lagging)}."
        ways = Ways.of(connection.backend.abilities)
        advice = list(connection.advice) or None
        nodes = [_room(node, host, context) for node in connection.nodes.values()]
    conditions = conditions_for(
        reason, message, generation, host.status.conditions or (), context.clock.now()
    )
    status = BoxHostStatus(
        observed_generation=generation,
        conditions=conditions,
        ways=ways,
        nodes=nodes,
        silent_nodes=lagging or None,
        advice=advice,
        adoption_problems=host.status.adoption_problems,
        served_by=host.status.served_by,
        wanted_by=host.status.wanted_by,
        last_nodes=None if nodes else host.status.node_names or None,
    )
    status, notices = due.for_host(host, status, context.clock.now())
    if status != host.status:
        body = status.model_dump(mode="json", exclude_none=True)
        await context.store.hosts.put_status(host.key, host.metadata.resource_version, body)
        context.notifier.send(name, notices)
    return Requeue(backoff_up_to=10, urgency=Urgency.EDIT) if reason is Reason.HOST_UNREACHABLE else Requeue()


def _room(node: Node, host: BoxHost, context: Context) -> NodeStatus:
    in_flight = context.admission.ledger.on(host.metadata.name).values()
    places = [(Part.MEMORY, None), *((Part.DISK, storage) for storage in node.disks)]
    by_place = {place: space for place in places if (space := space_on(node, *place, host.spec, in_flight))}
    spaces = by_place.values()

    def over(combine: Callable[[Iterable[Amount]], Amount], figure: Callable[[Space], Amount]) -> Size:
        return {part: combine(figure(space) for space in spaces if space.part is part) for part, _ in places}

    cores = {Part.CORES: node.cores}
    return NodeStatus(
        name=node.name,
        total=ShownSize.of({**cores, **over(sum, lambda space: space.supply.total)}),
        largest=ShownSize.of({**cores, **over(max, lambda space: coarse(space.part, space.most))}),
        used=ShownSize.of(over(sum, lambda space: coarse(space.part, space.supply.used))),
        free=ShownSize.of(over(sum, lambda space: coarse(space.part, space.free))),
        pending=ShownSize.of(over(sum, lambda space: space.pending)),
        storages=[_storage(name, by_place[Part.DISK, name]) for name in sorted(node.disks)] or None,
    )


def _storage(name: str, space: Space) -> StorageStatus:
    return StorageStatus(
        name=name,
        total=show(Part.DISK, space.supply.total),
        used=show(Part.DISK, coarse(Part.DISK, space.supply.used)),
        free=show(Part.DISK, coarse(Part.DISK, space.free)),
        pending=show(Part.DISK, space.pending),
        shared=space.supply.is_shared or None,
    )
