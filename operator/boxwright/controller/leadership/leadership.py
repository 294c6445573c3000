"""An operator's right to change things."""

import math

from boxwright.resize.journal import NotOwner


class NotLeading(NotOwner):
    """Another operator has this work, or soon will. It goes on from the record."""


class Leadership:
    """Leadership for a controller that has no Lease: always held."""

    seized_at = -math.inf
    """When it was taken from an operator that had not given it up, by `Clock.elapsed`."""

    def check(self) -> None:
        """Raises `NotLeading` once it is lost."""

    def is_certain(self) -> bool:
        """False while it may only finish what it has begun."""
        return True
