"""An event loop that jumps to its next timer, so that an hour takes milliseconds and replays exactly."""

import asyncio
import selectors
from datetime import UTC, datetime, timedelta

from boxwright.resize.clock import Clock

_EPOCH = datetime(2030, 1, 1, tzinfo=UTC)


class _Jumping(selectors.SelectSelector):
    seconds = 0.0

    def select(self, timeout=None):
        self.seconds += timeout
        return []


class VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        self._jumping = _Jumping()
        super().__init__(self._jumping)

    def time(self):
        return self._jumping.seconds

    def run_for(self, seconds):
        self.run_until_complete(asyncio.sleep(seconds))

    def cancel_all_and_close(self):
        while tasks := asyncio.all_tasks(self):
            for task in tasks:
                task.cancel()
            self.run_for(0)
        self.close()


class VirtualClock(Clock):
    def __init__(self, loop):
        self._loop = loop

    def now(self):
        return _EPOCH + timedelta(seconds=self._loop.time())

    def elapsed(self):
        return self._loop.time()
