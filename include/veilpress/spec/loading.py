"""From a YAML file to a `Spec`, or to a message that gives the line of each fault."""

from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from veilpress.errors import UsageError
from veilpress.spec import document, faults
from veilpress.spec.dataset import Spec
from veilpress.spec.section import may_be_thousands, thousands_or_decimals

_SPOILER = "?"


def load_spec(path: str | Path) -> Spec:
    path = Path(path)
    root = document.compose(path)
    read = _validated(document.plain(root, path, document.as_written), path)
    found = _numbers_in_doubt(root, path) if isinstance(read, Spec) else read
    if found or not isinstance(read, Spec):
        raise UsageError("\n".join(f"{path}, {words}" for words in faults.explain(found, root)))
    return read


def json_schema() -> dict[str, Any]:
    """The schema for editors."""
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **Spec.model_json_schema()}


def _validated(values: object, path: Path) -> Spec | list[ErrorDetails]:
    try:
        return Spec.model_validate(values, context={"folder": path.absolute().parent})
    except ValidationError as error:
        return error.errors(include_url=False)


def _numbers_in_doubt(root: yaml.Node, path: Path) -> list[ErrorDetails]:
    """The numbers that are written like 400.000. A code may be written so, and only the models know which is which.

    So each such value is spoilt as a number, and the spec is validated again. Costs are decimals, and are let be.
    """
    doubted = set()

    def spoilt(node: yaml.ScalarNode) -> object:
        if not may_be_thousands(node.value):
            return document.as_written(node)
        doubted.add(node.value + _SPOILER)
        return node.value + _SPOILER

    values = document.plain(root, path, spoilt)
    read = _validated(values, path) if doubted else []
    return [
        fault | {"type": "value_error", "msg": thousands_or_decimals(fault["input"].removesuffix(_SPOILER))}
        for fault in ([] if isinstance(read, Spec) else read)
        if fault["type"] in ("float_parsing", "int_parsing") and fault["input"] in doubted
    ]
