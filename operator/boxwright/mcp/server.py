"""The tools on the wire: their names, arguments and results."""

import asyncio
import signal
from collections.abc import Awaitable
from typing import Annotated

from mcp.server.mcpserver import MCPServer
from mcp.types import CallToolResult, TextContent, ToolAnnotations
from pydantic import Field

from boxwright.client.errors import ClientError, Refusal
from boxwright.client.resize import abandon_requests
from boxwright.client.views import Answer
from boxwright.kube.client import ApiError, Denied, Kube
from boxwright.mcp.tools import Tools, next_step

BoxName = Annotated[
    str | None, Field(description="NAME or NAMESPACE/NAME. Leave it out for the box that you run on.")
]
Result = Annotated[CallToolResult, Answer]

_READS = ToolAnnotations(read_only_hint=True)


async def serve(kube: Kube, namespace: str | None, own_box: str | None) -> None:
    server = MCPServer(
        "boxwright",
        instructions="Resize containers and VMs in place, the one that you run on included.",
        log_level="WARNING",
    )
    async with kube:
        tools = Tools(kube, namespace, own_box)

        @server.tool(annotations=_READS)
        async def box_list() -> Result:
            """List the boxes that you can see, with their sizes and how each part resizes."""
            return await _result(tools.list_boxes())

        @server.tool(annotations=_READS)
        async def box_status(box: BoxName = None) -> Result:
            """Show a box's size, how each part resizes, who is using it, and its last resizes."""
            return await _result(tools.status(box))

        @server.tool()
        async def box_resize(
            box: BoxName = None,
            size: Annotated[
                str | None, Field(description="A preset, such as large, in place of cores and memory.")
            ] = None,
            cores: Annotated[float | None, Field(description="The new number of cores.")] = None,
            memory_gib: Annotated[float | None, Field(description="The new memory, in GiB.")] = None,
            disk_gib: Annotated[
                float | None,
                Field(description="The new disk size, in GiB. Unless it is a quota, it cannot shrink again."),
            ] = None,
            restart: Annotated[
                bool, Field(description="Allow a restart, which ends everything running in the box.")
            ] = False,
            check: Annotated[bool, Field(description="Only say what would happen.")] = False,
        ) -> Result:
            """Give a box a new size, and wait until it has it. A part left out stays as it is.

            The resize is whole or not at all. A live one interrupts nothing. The box that you run on is
            never restarted.
            """
            return await _result(
                tools.resize(box, size, cores, memory_gib, disk_gib, restart=restart, check=check)
            )

        terminated = asyncio.Event()
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, terminated.set)
        serving, waiting = (
            asyncio.create_task(server.run_stdio_async()),
            asyncio.create_task(terminated.wait()),
        )
        await asyncio.wait([serving, waiting], return_when=asyncio.FIRST_COMPLETED)
        await abandon_requests()
    if terminated.is_set():
        # The thread that reads standard input cannot be cancelled.
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTERM)
    await serving


async def _result(work: Awaitable[Answer]) -> CallToolResult:
    try:
        answer = await work
    except ClientError as error:
        plan = error.plan if isinstance(error, Refusal) else None
        answer = Answer(
            ok=False, reason=error.reason, message=f"{error}\n{next_step(error.reason)}", plan=plan
        )
    except ApiError as error:
        reason = "Denied" if isinstance(error, Denied) else "Error"
        said = str(error).rpartition("denied request: ")[2]
        answer = Answer(ok=False, reason=reason, message=f"{said}\n{next_step(reason)}")
    return CallToolResult(
        content=[TextContent(type="text", text=answer.message)],
        structured_content=answer.model_dump(mode="json", exclude_none=True),
        is_error=not answer.ok,
    )
