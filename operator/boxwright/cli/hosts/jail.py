"""host add jail"""

from boxwright.cli.framework import Call
from boxwright.client.errors import BadRequest


async def add(call: Call) -> None:
    raise BadRequest("This backend is not built yet.")
