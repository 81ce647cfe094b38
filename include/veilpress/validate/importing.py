"""Importing Great Expectations quickly, which is most of what validating an extract costs.

All of this changes the interpreter for good, so only the worker process, which runs nothing else, may call it.
"""

import copy
import importlib
import sys
from types import ModuleType
from typing import Any

_UNUSED = ("pyspark", "py4j", "sqlalchemy", "boto3", "botocore", "google", "azure", "IPython")
"""Back ends that it takes for not installed."""
_SELDOM_USED = ("scipy.stats", "altair", "jsonschema", "mistune")


def prepare() -> None:
    from pydantic.v1.fields import ModelField

    sys.modules.update(dict.fromkeys(_UNUSED))  # type: ignore[arg-type]
    sys.modules.update({name: _Deferred(name) for name in _SELDOM_USED})
    ModelField.__deepcopy__ = _copy_field  # type: ignore[attr-defined]


class _Deferred(ModuleType):
    """Stands for a module until something in it is used."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]
        return getattr(importlib.import_module(self.__name__), name)


def _copy_field(field: Any, memo: dict[int, Any]) -> Any:
    """A copy of a pydantic field with its own settings, validators and sub-fields.

    Each of some 370 models deep-copies the fields that it inherits. It changes no more of them than this, and copying
    their types and defaults too takes a third of the import.
    """
    made = object.__new__(type(field))
    for name in field.__slots__:
        value = getattr(field, name)
        if name in ("sub_fields", "sub_fields_mapping", "key_field"):
            value = value and copy.deepcopy(value, memo)
        elif name == "field_info" or isinstance(value, list | dict):
            value = copy.copy(value)
        setattr(made, name, value)
    return made
