"""host add pool"""

from typing import Annotated

import typer

from boxwright.cli.hosts.draft import Draft, pairs
from boxwright.client.errors import BadRequest


async def add(
    draft: Draft,
    machines: Annotated[
        list[str], typer.Option("--machine", metavar="NAME=USER@HOST", help="One for each machine.")
    ],
    windows: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A machine that runs Windows.")
    ] = None,
    macos: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A machine that runs macOS.")
    ] = None,
) -> None:
    """Add whole machines, over SSH."""
    systems = _systems([machine for machine, _ in pairs(machines)], windows or [], macos or [])
    listed = [
        {
            "name": machine,
            "ssh": await draft.ssh(login),
            "os": systems.get(machine, "linux"),
        }
        for machine, login in pairs(machines)
    ]
    draft.caveats.append("A whole machine's size is read, and cannot change.")
    await draft.add("pool", {"machines": listed})


def _systems(machines: list[str], windows: list[str], macos: list[str]) -> dict[str, str]:
    systems = dict.fromkeys(windows, "windows") | dict.fromkeys(macos, "macos")
    for name, system in systems.items():
        if name not in machines:
            raise BadRequest(f"--{system} {name} names no --machine. Choose from {', '.join(machines)}.")
        if name in windows and name in macos:
            raise BadRequest(f"Both --windows and --macos name {name}. Keep one.")
    return systems
