"""Letting stored objects share what they have in common, which is most of a Box's memory."""

from functools import cache, lru_cache
from typing import TypeVar

from pydantic import BaseModel

from boxwright.api.quantities import ShownSize, Ways

M = TypeVar("M", bound=BaseModel)


def compact(model: M) -> M:
    """In place. Our models are frozen, so what is shared never changes."""
    values = model.__dict__
    for name, value in values.items():
        if type(value) in (ShownSize, Ways):
            values[name] = _first_equal(value)
        elif isinstance(value, BaseModel):
            compact(value)
        elif type(value) is list and value and isinstance(value[0], BaseModel):
            values[name] = [compact(each) for each in value]
    object.__setattr__(model, "__pydantic_fields_set__", _shared_set(frozenset(model.model_fields_set)))
    return model


@lru_cache(maxsize=4096)
def _first_equal(value: ShownSize | Ways) -> ShownSize | Ways:
    return value


@cache
def _shared_set(names: frozenset[str]) -> set[str]:
    return set(names)
