"""`boxctl operator` on hosts that answer at once, but for one whose URL names an existing file `hangs`."""

import asyncio
import os
from pathlib import Path

from boxwright.cli.main import app
from boxwright_backends.contract import Node, Supply, Unreachable
from boxwright_backends.docker.settings import DockerSettings
from boxwright_backends.sizes import CORE, MI, TI, Part
from tests.rig.imaginary import ALL_LIVE, FIRST_SIZE, ImaginaryHost

_TIMEOUT = 10


class InstantHost(ImaginaryHost):
    """Has every guest that it is asked for."""

    def __init__(self, hangs_while):
        super().__init__()
        self._hangs_while = hangs_while if hangs_while.name == "hangs" else None

    async def capacity(self):
        await self._answer()
        return [Node("node", 16 * CORE, Supply(TI, 0))]

    async def observe(self, name):
        await self._answer()
        if name not in self.machines:
            size = {**FIRST_SIZE, Part.MEMORY: int(os.environ["FIRST_MEMORY"]) * MI}
            self.add(name, ALL_LIVE, size=size, in_use=0)
        return self.machines[name].as_guest()

    async def _answer(self):
        if self._hangs_while and self._hangs_while.exists():
            await asyncio.sleep(_TIMEOUT)
            raise Unreachable("It timed out.")

    def _do(self, call, effect):
        return effect()


DockerSettings.connect = lambda settings, _: InstantHost(Path(settings.url.removeprefix("unix://")))
app()
