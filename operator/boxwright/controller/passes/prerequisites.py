"""What a Box needs to be planned: a class, a target, access and its guest. A lack raises Obstacle."""

from boxwright.api.box import Box
from boxwright.api.box_class import BoxClassSpec
from boxwright.api.host import BoxHost
from boxwright.api.reasons import Reason
from boxwright.controller.admission import claims
from boxwright.controller.hosts.connections import Obstacle
from boxwright.controller.passes.context import Context
from boxwright.controller.store import Store
from boxwright.resize import access, planner
from boxwright_backends.contract import Guest
from boxwright_backends.sizes import Size


def class_of(box: Box, store: Store) -> BoxClassSpec:
    name = box.spec.class_name
    if not (box_class := store.classes.get(("", name))):
        message = f"There is no BoxClass {name}. Create it, or choose from `kubectl get boxclasses`."
        raise Obstacle(Reason.CLASS_NOT_FOUND, message)
    return box_class.spec


def other_classes(
    box: Box, host: BoxHost, store: Store, real_name: str | None = None
) -> dict[str, BoxClassSpec]:
    """Those that the Box could have instead, for advice."""
    return {
        name: each.spec
        for each in sorted(store.classes, key=lambda each: each.key)
        if (name := each.metadata.name) != box.spec.class_name and access.may_use(host, box, name, real_name)
    }


def target_of(box: Box, box_class: BoxClassSpec, host: BoxHost, store: Store) -> Size:
    try:
        return planner.target_of(box, box_class)
    except ValueError as error:
        preset = box.spec.size.preset
        having = [name for name, other in other_classes(box, host, store).items() if preset in other.presets]
        advice = f" The class {having[0]} has that preset." if having else ""
        raise Obstacle(Reason.INVALID_SIZE, f"{error}{advice}") from None


def check_access(box: Box, host: BoxHost, real_name: str | None = None) -> None:
    if why := access.why_forbidden(host, box, real_name):
        raise Obstacle(Reason.FORBIDDEN, why)


def check_claim(box: Box, guest: Guest, context: Context) -> None:
    """Also wakes any other Box that still takes the guest for its own."""
    if claims.was_replaced(box, guest):
        message = (
            f"{box.guest_name!r} now names another guest than the one this Box had. "
            "Delete the Box, and make it again to take the new guest."
        )
        raise Obstacle(Reason.GUEST_REPLACED, message)
    owner, *others = claims.claimants(box, guest, context.store)
    if owner.key != box.key:
        message = f"The guest belongs to the Box {'/'.join(owner.key)}. Use that one, or delete it."
        raise Obstacle(Reason.GUEST_CLAIMED, message)
    for other in others:
        if other.status.guest:
            context.scheduler.wake_box(other.key)
