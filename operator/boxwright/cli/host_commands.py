"""host add, with a command for each backend."""

from importlib import import_module

import typer

from boxwright.cli.framework import register
from boxwright_backends.registry import BackendChoice

host = typer.Typer(help="Manage hosts.", no_args_is_help=True)
_add = typer.Typer(help="Add a host, and keep it only if the operator can connect.", no_args_is_help=True)
host.add_typer(_add, name="add")
for _name in BackendChoice.model_fields:
    register(_add, _name, import_module(f"boxwright.cli.hosts.{_name}").add)
