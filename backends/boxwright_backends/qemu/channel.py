"""The protocol that QMP and the guest agent share: JSON objects, and one client at a time."""

import asyncio
import json
import secrets
from collections import Counter
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeAlias
from weakref import WeakValueDictionary

from boxwright_backends.contract import BackendError
from boxwright_backends.shell.runner import Shell

Call: TypeAlias = tuple[str, Mapping[str, Any]]


class Silent(BackendError):
    """The socket is there, and no answer came in time."""


class HungUp(Silent):
    """QEMU closed the socket, as it does when it exits."""


class InUse(BackendError):
    """A reading gave way to another caller of its socket."""


class Rejected(BackendError):
    def __init__(self, command: str, error: Mapping[str, str]) -> None:
        self.said = str(error.get("desc"))[:300].rstrip(".")
        self.is_disabled = error.get("class") == "CommandNotFound" or "has been disabled" in self.said
        super().__init__(f"QEMU refused {command}: {self.said}.")


def _request(command: str, arguments: Mapping[str, Any] | None, **more: str) -> bytes:
    """As short as can be: QEMU takes a turn of its main loop for each byte that a monitor reads."""
    request = {"execute": command, **({"arguments": arguments} if arguments else {}), **more}
    return json.dumps(request, separators=(",", ":")).encode()


class Channel:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.reader = reader
        self.writer = writer

    def hang_up(self) -> None:
        self.writer.transport.abort()

    def send(self, command: str, arguments: Mapping[str, Any] | None = None) -> None:
        self.writer.write(_request(command, arguments) + b"\n")

    async def answer(self, command: str) -> Any:
        """The next answer, past any greeting and events."""
        while True:
            match await self._receive():
                case {"return": result}:
                    return result
                case {"error": dict(error)}:
                    raise Rejected(command, error)

    async def call(self, command: str, arguments: Mapping[str, Any] | None = None) -> Any:
        self.send(command, arguments)
        return await self.answer(command)

    async def call_all(self, calls: Sequence[Call]) -> list[Any]:
        """QMP only: all in one round trip. A refusal comes back as a `Rejected`, and is not raised."""
        self.writer.write(b"".join(_request(*call) for call in calls))
        answers = []
        for command, _ in calls:
            try:
                answers.append(await self.answer(command))
            except Rejected as refusal:
                answers.append(refusal)
        return answers

    async def negotiate(self) -> None:
        """QMP only. It has an id, as QEMU may first give the answer that the last client did not wait for."""
        id_ = secrets.token_urlsafe(3)
        self.writer.write(_request("qmp_capabilities", None, id=id_))
        while (answer := await self._receive()).get("id") != id_:
            pass
        if "error" in answer:
            raise Rejected("qmp_capabilities", answer["error"])

    async def event(self, name: str) -> None:
        """QMP only: wait for the next such event."""
        while (await self._receive()).get("event") != name:
            pass

    async def _receive(self) -> Any:
        text = await self.reader.readuntil(b"\n")
        # A monitor with pretty=on spreads an object over lines, and indents all but its first and last.
        if text.rstrip() == b"{":
            text += await self.reader.readuntil(b"\n}") + await self.reader.readuntil(b"\n")
        return json.loads(text)


class Monitor:
    """A conversation with QMP."""

    def __init__(self, channel: Channel) -> None:
        self.call_all = channel.call_all
        self.event = channel.event

    async def call(self, command: str, arguments: Mapping[str, Any] | None = None) -> Any:
        (answer,) = await self.call_all([(command, arguments or {})])
        return required(answer)

    async def properties(self, path: str, *names: str) -> dict[str, Any]:
        """Those of an object's properties that it has."""
        values = await self.call_all([("qom-get", {"path": path, "property": name}) for name in names])
        return {
            name: each for name, each in zip(names, values, strict=True) if not isinstance(each, Rejected)
        }


def required(answer: Any) -> Any:
    if isinstance(answer, Rejected):
        raise answer
    return answer


def optional(answer: Any, otherwise: Any) -> Any:
    """For a question that an older QEMU, or another kind of machine, does not know."""
    return otherwise if isinstance(answer, Rejected) else answer


class Sockets:
    """A host's sockets. Callers of one socket take turns, as QEMU would leave the second one hanging."""

    def __init__(self, shell: Shell) -> None:
        self._shell = shell
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._callers: Counter[str] = Counter()
        self._giving_way: dict[str, asyncio.Timeout] = {}
        self._lingering: dict[str, tuple[Channel, asyncio.Task[None]]] = {}

    def close(self) -> None:
        for path in list(self._lingering):
            self._stop_lingering(path).hang_up()

    async def connect_ahead(self, path: str, linger: float) -> None:
        """Connect for a caller who may come within `linger` seconds, and would meet any fault itself."""
        if not (self._callers[path] or path in self._lingering):
            with suppress(BackendError):
                async with self._connect(path, linger, linger):
                    pass

    @asynccontextmanager
    async def open_if_idle(self, path: str, seconds: float) -> AsyncIterator[Channel]:
        """For a reading that can wait. Raises `InUse` if, or as soon as, another caller wants the socket."""
        if self._callers[path]:
            raise InUse(f"{path} is in use.")
        try:
            async with asyncio.timeout(None) as turn:
                self._giving_way[path] = turn
                try:
                    async with self._connect(path, seconds) as (channel, _):
                        yield channel
                finally:
                    self._giving_way.pop(path, None)
        except TimeoutError:
            raise InUse(f"{path} is in use.") from None

    @asynccontextmanager
    async def open(
        self, path: str, seconds: float, *, linger: float = 0
    ) -> AsyncIterator[tuple[Channel, asyncio.Timeout]]:
        """Connect. `seconds` bounds the wait for other callers, then the exchange, which may extend it.

        After an exchange that went well, the connection is kept for the next caller for `linger` seconds.
        """
        if turn := self._giving_way.pop(path, None):
            turn.reschedule(0)
        async with self._connect(path, seconds, linger) as opened:
            yield opened

    @asynccontextmanager
    async def _connect(
        self, path: str, seconds: float, linger: float = 0
    ) -> AsyncIterator[tuple[Channel, asyncio.Timeout]]:
        lock = self._locks.setdefault(path, asyncio.Lock())
        self._callers[path] += 1
        try:
            async with asyncio.timeout(seconds):
                await lock.acquire()
            try:
                # Outside the deadline, so that a host that is down is not taken for a silent VM.
                channel = self._take_lingering(path) or Channel(*await self._shell.connect_unix(path))
                try:
                    async with asyncio.timeout(seconds) as deadline:
                        yield channel, deadline
                    if linger:
                        self._linger(path, channel, linger)
                finally:
                    if path not in self._lingering:
                        channel.hang_up()
            finally:
                lock.release()
        except TimeoutError as error:
            raise Silent(f"{path} gives no answer. Close any other client of that socket.") from error
        except (OSError, EOFError) as error:
            raise HungUp(f"QEMU closed {path} before it answered.") from error
        except (ValueError, LookupError, TypeError, AttributeError, asyncio.LimitOverrunError) as error:
            raise BackendError(
                f"The answer on {path} makes no sense. Check the sockets' paths on the BoxHost."
            ) from error
        finally:
            self._callers[path] -= 1

    def _linger(self, path: str, channel: Channel, seconds: float) -> None:
        def hang_up(_: object) -> None:
            if self._lingering.get(path) == (channel, wait):
                self._stop_lingering(path).hang_up()

        # A task, and not a timer, so that the socket is freed even if the event loop ends first.
        wait = asyncio.create_task(asyncio.sleep(seconds))
        wait.add_done_callback(hang_up)
        self._lingering[path] = channel, wait

    def _take_lingering(self, path: str) -> Channel | None:
        if path not in self._lingering:
            return None
        channel = self._stop_lingering(path)
        if channel.reader.at_eof() or channel.writer.is_closing():
            channel.hang_up()
            return None
        return channel

    def _stop_lingering(self, path: str) -> Channel:
        channel, wait = self._lingering.pop(path)
        wait.cancel()
        return channel
