"""A backend joins the suite with a file named *_subjects.py, whose SUBJECTS names its fixtures."""

from importlib import import_module
from pathlib import Path

import pytest

_NAMES = []
for _path in sorted(Path(__file__).parent.glob("*_subjects.py")):
    _module = import_module(f"tests.conformance.{_path.stem}")
    _NAMES += _module.SUBJECTS
    globals().update({name: getattr(_module, name) for name in _module.SUBJECTS})


@pytest.fixture(params=_NAMES)
def subject(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=[name for name in _NAMES if name != "pool"])
def resizable_subject(request):
    """A pool's machines never change, so their resize has no step."""
    return request.getfixturevalue(request.param)
