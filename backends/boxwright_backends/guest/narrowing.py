"""What a host can plug, narrowed to what its guest would take and give back."""

from dataclasses import replace

from boxwright_backends.contract import Abilities, Bound, Guest, Way
from boxwright_backends.guest.hotplug import HotplugSupport
from boxwright_backends.hotplug import Plugging
from boxwright_backends.sizes import UNLIMITED, Amount, Part, Size, format_amount

_NOT_MOVABLE = "The guest's kernel may keep its own data in the rest, so that is unlikely to leave."
_TOO_MUCH_AT_ONCE = "The guest has too little memory of its own to take more at once. Grow it in steps."


def narrowed(guest: Guest, support: HotplugSupport, wanted: Size, *, by_virtio_mem: bool = False) -> Guest:
    """For `examine`: a copy that plugs only what the guest supports, and says what that leaves in it."""
    abilities = dict(guest.abilities)
    if (can := abilities[Part.CORES]).plugging:
        abilities[Part.CORES] = _cores(can, guest.size[Part.CORES], support)
    if (can := abilities[Part.MEMORY]).plugging and support.tells_of_memory:
        has = guest.size[Part.MEMORY]
        can = abilities[Part.MEMORY] = _memory(can, has, support, by_virtio_mem)
        to = wanted.get(Part.MEMORY, has)
        if support.onlining_note and to != has and can.way_between(has, to) is Way.LIVE:
            guest = replace(guest, side_effects=[*guest.side_effects, support.onlining_note])
    return replace(guest, abilities=abilities)


def unplugged(guest: Guest, why: str) -> Guest:
    """A copy with no hot-plug, as when there is no way into the guest."""
    return replace(guest, abilities={part: can.unplugged(why) for part, can in guest.abilities.items()})


def _cores(can: Abilities, has: Amount, support: HotplugSupport) -> Abilities:
    if support.why_no_more_cores and support.why_no_fewer_cores:
        return can.unplugged(support.why_no_more_cores)
    most = Bound(support.most_cores, "The guest's kernel made room for no more when it booted.")
    if support.why_no_more_cores:
        most = Bound(has, support.why_no_more_cores)
    least = Bound(has if support.why_no_fewer_cores else 0, support.why_no_fewer_cores or "")
    return _within(can, has, least, most)


def _memory(can: Abilities, has: Amount, support: HotplugSupport, by_virtio_mem: bool) -> Abilities:
    if why := support.why_no_virtio_mem if by_virtio_mem else support.why_no_modules:
        return can.unplugged(why)
    if can.plugging and (block := support.memory_block):
        origin = can.plugging.sizes[0] if by_virtio_mem else has
        whole = [size for size in can.plugging.sizes if size == has or not (size - origin) % block]
        why = f"The guest takes memory in blocks of {format_amount(Part.MEMORY, block)}."
        can = replace(can, plugging=_keeping(can.plugging, whole, why, why))
    removable = support.movable_memory if by_virtio_mem else support.removable_memory
    most = UNLIMITED if by_virtio_mem else has + support.most_in_new_modules
    return _within(can, has, Bound(has - removable, _NOT_MOVABLE), Bound(most, _TOO_MUCH_AT_ONCE))


def _within(can: Abilities, has: Amount, least: Bound, most: Bound) -> Abilities:
    if not can.plugging:
        return can
    sizes = [size for size in can.plugging.sizes if size == has or least.amount <= size <= most.amount]
    return can.plugged(has, _keeping(can.plugging, sizes or [int(has)], least.why, most.why))


def _keeping(plugging: Plugging, sizes: list[int], why_no_less: str, why_no_more: str) -> Plugging:
    """These sizes only. An end that has not moved keeps the host's reason."""
    return replace(
        plugging,
        sizes=sizes,
        why_no_less=plugging.why_no_less if plugging.sizes[0] in sizes else why_no_less,
        why_no_more=plugging.why_no_more if plugging.sizes[-1] in sizes else why_no_more,
    )
