"""boxctl's commands, in the order that its help shows them."""

from importlib import import_module

import typer

from boxwright.cli import adopting, looking, panel, planning, resizing, serving, sharing
from boxwright.cli.framework import Command, KubeContext, Namespace, OutputFormat, register
from boxwright_backends.registry import BackendChoice

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode="markdown")


@app.callback()
def boxctl(namespace: Namespace = None, context: KubeContext = None, output: OutputFormat = None) -> None:
    """Resize existing containers and VMs in place."""


_COMMANDS: dict[str, Command] = {
    "list": looking.list_boxes,
    "status": looking.status,
    "kinds": looking.kinds,
    "adopt": adopting.adopt,
    "resize": resizing.resize,
    "restart": resizing.restart,
    "approve": resizing.approve,
    "hold": sharing.hold,
    "plan": planning.plan,
    "verify": resizing.verify,
    "grant": sharing.grant,
    "revoke": sharing.revoke,
    "panel": panel.panel,
    "doctor": looking.doctor,
}
for _name, _command in _COMMANDS.items():
    register(app, _name, _command)
for _server in (serving.up, serving.down, serving.operator, serving.mcp):
    app.command()(_server)

_host = typer.Typer(help="Manage hosts.", no_args_is_help=True)
_add = typer.Typer(help="Add a host, and keep it only if the operator can connect.", no_args_is_help=True)
app.add_typer(_host, name="host")
_host.add_typer(_add, name="add")
for _name in BackendChoice.model_fields:
    register(_add, _name, import_module(f"boxwright.cli.hosts.{_name}").add)
