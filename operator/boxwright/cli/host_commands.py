"""host add, with a command for each backend."""

import inspect
from importlib import import_module
from typing import Any

import typer

from boxwright.cli.framework import Call, Command, register
from boxwright.cli.hosts.draft import Draft
from boxwright_backends.registry import BackendChoice


def _with_draft(add: Command) -> Command:
    """From a function of a `Draft` to a command that also takes the draft's options."""
    call, name, *shared = inspect.signature(Draft).parameters.values()
    _draft, *own = inspect.signature(add).parameters.values()

    async def command(call: Call, **arguments: Any) -> None:
        await add(
            Draft(call, **{each.name: arguments.pop(each.name) for each in (name, *shared)}), **arguments
        )

    command.__doc__ = add.__doc__
    command.__dict__["__signature__"] = inspect.Signature([call, name, *own, *shared])
    return command


host = typer.Typer(help="Manage hosts.", no_args_is_help=True)
_add = typer.Typer(help="Add a host, and keep it only if the operator can connect.", no_args_is_help=True)
host.add_typer(_add, name="add")
for _name in BackendChoice.model_fields:
    register(_add, _name, _with_draft(import_module(f"boxwright.cli.hosts.{_name}").add))
