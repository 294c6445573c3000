"""Commands in a VM, through qemu-ga."""

import asyncio
import base64
import secrets
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

from boxwright_backends.contract import NotAnswering, Refused
from boxwright_backends.guest.qemu_ga import completed_from
from boxwright_backends.polling import poll_closely
from boxwright_backends.qemu.channel import Channel, Rejected, Silent, Sockets
from boxwright_backends.shell.runner import Completed, NoListener, Runner, TimedOut

AGENT_SECONDS = 10
# Once its client has left, qemu-ga looks for another only every 0.1 s. A resize's commands come closer.
_LINGER_SECONDS, _WAKE_SECONDS = 0.25, 0.1
_NOT_FOUND = 127
_DELIMITER = b"\xff"


class NoChannel(NotAnswering):
    """QEMU has no socket for an agent."""


class Frozen(NotAnswering):
    """The guest's file systems are frozen, and the agent will do nothing but thaw them."""


class Disabled(Refused):
    """The agent answers, and was told not to do this."""


def no_channel(path: str) -> str:
    return f"The VM has no guest agent socket at {path}. Give it one, or correct spec.qemu.agentSocket."


class Agent(Runner):
    def __init__(self, sockets: Sockets, path: str) -> None:
        self._sockets = sockets
        self._path = path

    async def wake(self) -> None:
        """Let the agent notice its client now, and not only when the next command comes."""
        await self._sockets.connect_ahead(self._path, _WAKE_SECONDS)

    async def ping(self, seconds: float) -> None:
        async with self._session(seconds):
            pass

    async def run(self, command: Sequence[str], *, stdin: str = "", timeout: float = 30) -> Completed:
        request: dict[str, Any] = {"path": command[0], "arg": list(command[1:]), "capture-output": True}
        if stdin:
            request["input-data"] = base64.b64encode(stdin.encode()).decode()
        async with self._session(AGENT_SECONDS) as (agent, deadline):
            deadline.reschedule(asyncio.get_running_loop().time() + timeout + AGENT_SECONDS)
            try:
                started = await agent.call("guest-exec", request)
            except Rejected as error:
                if error.is_disabled:
                    raise
                return Completed(_NOT_FOUND, "", error.said)
            # The final status is given only once, so all the polls stay in one conversation.
            async for waited in poll_closely(timeout, least_pause=0.012, longest_pause=0.25):
                # Each poll takes the guest's time from the command, and none is done at once.
                if waited and (status := await _status_of(agent, started["pid"], command[0]))["exited"]:
                    return completed_from(status)
            raise TimedOut(f"{command[0]} did not finish within {timeout:g} s in the guest. Check its load.")

    async def read_file_systems_if_idle(self) -> Any:
        """The rows of guest-get-fsinfo. It gives way to any other caller: `InUse`."""
        async with self._sockets.open_if_idle(self._path, AGENT_SECONDS) as agent:
            await _synchronise(agent)
            return await agent.call("guest-get-fsinfo")

    async def shut_down(self) -> None:
        """Ask for a shutdown. Raises `NotAnswering` only if the request was not sent."""
        async with self._session(AGENT_SECONDS, linger=0) as (agent, deadline):
            deadline.reschedule(None)
            # Success has no answer. The ping's comes first unless the request was refused.
            agent.send("guest-shutdown")
            agent.send("guest-ping")
            with suppress(OSError, EOFError):
                await asyncio.wait_for(agent.answer("guest-shutdown"), AGENT_SECONDS)

    @asynccontextmanager
    async def _session(
        self, seconds: float, linger: float = _LINGER_SECONDS
    ) -> AsyncIterator[tuple[Channel, asyncio.Timeout]]:
        try:
            async with self._sockets.open(self._path, seconds, linger=linger) as (agent, deadline):
                await _synchronise(agent)
                await _require_thawed(agent)
                yield agent, deadline
        except NoListener as error:
            raise NoChannel(no_channel(self._path)) from error
        except Silent as error:
            raise NotAnswering(
                "The guest agent does not answer. Unless the VM is still booting, install and start "
                f"qemu-guest-agent in it, and close any other client of {self._path}. "
                "Or shut the VM down: a stopped VM is resized without its agent."
            ) from error
        except Rejected as error:
            if not error.is_disabled:
                raise
            raise Disabled(
                f"The guest agent refuses a command ({error.said}). "
                "Allow guest-exec and guest-exec-status in its configuration."
            ) from error


async def _synchronise(agent: Channel) -> None:
    """Skip what an earlier client left in the channel: half a request, or unread answers."""
    token = secrets.randbelow(2**31)
    agent.writer.write(_DELIMITER)
    agent.send("guest-sync-delimited", {"id": token})
    while True:
        _, delimiter, answer = (await agent.reader.readuntil(b"\n")).rpartition(_DELIMITER)
        if delimiter and answer.translate(None, b" \r\n") == b'{"return":%d}' % token:
            return


async def _require_thawed(agent: Channel) -> None:
    """Raise `Frozen` if so. Newer agents refuse a command in the same words when frozen as when blocked."""
    # An agent that cannot freeze does not know the question.
    with suppress(Rejected):
        if await agent.call("guest-fsfreeze-status") == "frozen":
            raise Frozen(
                "Its file systems are frozen, as during a backup. "
                "If none is running, thaw them with the guest agent's guest-fsfreeze-thaw."
            )


async def _status_of(agent: Channel, pid: int, program: str) -> Any:
    try:
        return await agent.call("guest-exec-status", {"pid": pid})
    except Rejected as error:
        if error.is_disabled:
            raise
        raise NotAnswering(f"The guest agent was restarted, and lost the outcome of {program}.") from error
