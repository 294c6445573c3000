"""host add pool"""

from typing import Annotated

import typer

from boxwright.api.names import OPERATOR_NAMESPACE
from boxwright.cli.framework import Call, Yes
from boxwright.cli.hosts.draft import Draft, Guests, Name, Pins, SecretsNamespace, SshKey, pairs


async def add(
    call: Call,
    name: Name,
    machines: Annotated[
        list[str], typer.Option("--machine", metavar="NAME=USER@HOST", help="One for each machine.")
    ],
    windows: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A machine that runs Windows.")
    ] = None,
    macos: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A machine that runs macOS.")
    ] = None,
    ssh_key: SshKey = None,
    pins: Pins = None,
    guests: Guests = None,
    secrets_namespace: SecretsNamespace = OPERATOR_NAMESPACE,
    yes: Yes = False,
) -> None:
    """Add whole machines, over SSH."""
    draft = Draft(call, name, ssh_key, pins, yes)
    systems = dict.fromkeys(macos or (), "macos") | dict.fromkeys(windows or (), "windows")
    listed = [
        {
            "name": machine,
            "ssh": await draft.ssh(login),
            "os": systems.get(machine, "linux"),
        }
        for machine, login in pairs(machines)
    ]
    draft.caveats.append("A whole machine's size is read, and cannot change.")
    await draft.add("pool", {"machines": listed}, guests, secrets_namespace)
