"""The options that may stand before or after a command's name."""

from enum import StrEnum
from typing import Annotated

import typer


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"
    YAML = "yaml"


Namespace = Annotated[str | None, typer.Option("--namespace", "-n", help="Default: the context's.")]
KubeContext = Annotated[str | None, typer.Option("--context", help="The kubeconfig context to use.")]
OutputFormat = Annotated[Format | None, typer.Option("--output", "-o", help="Default: text.")]
