"""Putting one guest's readings into its history and its timeline."""

from boxwright.sizing.history import UseHistory
from boxwright.sizing.timeline import Timeline
from boxwright_backends.sizes import Size
from boxwright_backends.use import Use

_AT_A_TIME = 4


class Recorder:
    """Readings go in several at a time, or when someone looks.

    A fleet's records do not fit the CPU's cache, so reaching one costs more than adding to it.
    """

    __slots__ = ("_charted", "_history", "_timeline", "_waiting")

    def __init__(self, history: UseHistory, timeline: Timeline) -> None:
        self._history, self._timeline = history, timeline
        self._waiting: list[tuple[float, Use, Size]] = []
        self._charted: Size | None = None
        """The size that the timeline was last given."""

    @property
    def history(self) -> UseHistory:
        self._catch_up()
        return self._history

    @property
    def timeline(self) -> Timeline:
        self._catch_up()
        return self._timeline

    def add(self, now: float, use: Use, size: Size) -> int:
        """Take a reading. Returns the number of new OOM kills, so one that may have any never waits."""
        self._waiting.append((now, use, size))
        may_wait = len(self._waiting) < _AT_A_TIME and use.oom_kills in (None, self._history.oom_counter)
        return 0 if may_wait else self._catch_up()

    def _catch_up(self) -> int:
        history, all_kills = self._history, 0
        while self._waiting:
            now, use, size = self._waiting.pop(0)
            kills = history.add(now, use, size)
            news = {} if size is self._charted else size
            self._timeline.add(now, history.cores.use, history.memory.use, news, kills)
            self._charted = size
            all_kills += kills
        return all_kills
