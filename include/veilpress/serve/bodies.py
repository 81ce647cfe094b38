"""The JSON that the API reads and writes."""

import json
from typing import Any

from veilpress.errors import UsageError
from veilpress.products.model.forecaster import Input, InputError
from veilpress.serve.versions import Version
from veilpress.spec.products.model import QUANTILES

Asked = dict[str, Any] | list[dict[str, Any]]

MOST_FORECASTS = 1000


def parse(body: bytes) -> Asked:
    try:
        # Numbers stay as they were written, since 1.10 may be a code.
        asked: Asked = json.loads(body, parse_int=str, parse_float=str, parse_constant=str)
    except (ValueError, RecursionError):
        raise UsageError("The body is not JSON. Send an object with a value for each feature.") from None
    rows = rows_of(asked)
    if not 1 <= len(rows) <= MOST_FORECASTS or not all(isinstance(row, dict) for row in rows):
        raise UsageError(f"Send an object with a value for each feature, or a list of 1 to {MOST_FORECASTS} of them.")
    return asked


def rows_of(asked: Asked) -> list[dict[str, Any]]:
    return asked if isinstance(asked, list) else [asked]


def forecasts(version: Version, asked: Asked) -> dict[str, Any]:
    rows, features = rows_of(asked), version.forecaster.features
    columns = {name: [_text(name, number, row.get(name)) for number, row in enumerate(rows)] for name in features}
    found = [dict(zip(QUANTILES, line, strict=True)) for line in version.forecaster.predict(columns).tolist()]
    return {"version": version.name} | ({"forecasts": found} if isinstance(asked, list) else found[0])


def description(version: Version) -> dict[str, Any]:
    model = version.forecaster
    facts = {"title": model.title, "target": model.target, "version": version.name, "test": version.method["test"]}
    return facts | {"features": [_described(each) for each in model.inputs], "shown": model.shown}


def _described(each: Input) -> dict[str, Any]:
    scale = each.feature.scale
    domain = {"bounds": [scale.low, scale.high]} if scale else {"codes": each.codes, "labels": each.labels}
    return {"name": each.feature.name, "title": each.title, **domain}


def _text(feature: str, row: int, value: object) -> str:
    if isinstance(value, dict | list):
        raise InputError(feature, row, f'"{feature}" takes one text or number.')
    return "" if value is None else json.dumps(value) if isinstance(value, bool) else str(value)
