"""The base of what an administrator declares about a host."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Annotated, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, GetJsonSchemaHandler
from pydantic.alias_generators import to_camel
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema

from boxwright_backends.contract import Backend
from boxwright_backends.field_docs import field_docs

Secrets: TypeAlias = Mapping[str, Mapping[str, bytes]]
"""The keys of each secret, by the secret's name."""

SecretName = Annotated[str, Field(max_length=253, pattern=r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$")]


class Model(BaseModel):
    """Written in camelCase. A field's docstring is its description in `kubectl explain`."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        frozen=True,
        # A command uses few of the models, and starts sooner for building only those.
        defer_build=True,
    )

    @classmethod
    def __get_pydantic_json_schema__(cls, core: CoreSchema, handler: GetJsonSchemaHandler) -> JsonSchemaValue:
        """pydantic's `use_attribute_docstrings` would read the source at each import, which is slow."""
        schema = handler(core)
        properties = handler.resolve_ref_schema(schema)["properties"]
        declaring = [base for base in reversed(cls.__mro__) if issubclass(base, Model)]
        docs = {name: text for base in declaring for name, text in field_docs(base).items()}
        for name, field in cls.model_fields.items():
            if docs.get(name) and field.alias in properties:
                properties[field.alias].setdefault("description", docs[name])
        return schema


class BackendSettings(Model):
    def secret_names(self) -> list[str]:
        return []

    @abstractmethod
    def connect(self, secrets: Secrets) -> Backend:
        """Make the backend, calling nothing yet. Raises `Refused` for settings that cannot work.

        Import the backend in here, so that reading a resource loads no client library.
        """
