"""What can stop a step. Any `BackendError` that reaches the executor pauses the resize."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from boxwright_backends.contract import BackendError, Unreachable

log = logging.getLogger(__name__)


class StepFailed(Exception):
    """The host or the guest said no. The steps are undone."""

    def __init__(self, message: str, *, may_pass: bool = False) -> None:
        super().__init__(message)
        self.may_pass = may_pass


class GuestMoved(StepFailed):
    """The guest is no longer as it was planned for."""


class GuestDeclined(StepFailed):
    """The running guest did not take a hot-plug. A restart would do it."""


class GuestGone(Exception):
    """The guest was removed, or another has taken its name."""


class Unexpected(Unreachable):
    """An exception that no contract allows. Nothing is known of the call that raised it."""

    @classmethod
    def logged(cls, error: Exception, during: str) -> "Unexpected":
        """Log the error, and make a fault that shows only its type: its text may hold a secret."""
        log.error("An unexpected error came up during %s.", during, exc_info=error)
        return cls(f"There was an unexpected error ({type(error).__name__}); the operator's log has more.")


@contextmanager
def outliving_bugs(during: str) -> Iterator[None]:
    """For work that must go on: an exception is only logged."""
    try:
        yield
    except Exception as error:
        Unexpected.logged(error, during)


def is_unexpected(fault: BackendError) -> bool:
    return isinstance(fault, Unexpected) or isinstance(fault.__cause__, Unexpected)
