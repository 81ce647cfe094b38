"""A released model, which answers for values as people write them. It needs its two files and no spec."""

import difflib
import json
import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from veilpress.arrays import Floats, pack, unpack
from veilpress.errors import UsageError
from veilpress.mechanisms.model.forecasts import Forecast
from veilpress.mechanisms.model.scores import Feature, Scale
from veilpress.products.model.stored import arrays_of, forecast_of
from veilpress.spec.columns import OTHER

FILES = ("model.json", "weights.npz")

_FORMAT = 1
_CODES_SHOWN = 12


class InputError(UsageError):
    """A value that the model cannot use. The message does not repeat it, because messages reach logs."""

    def __init__(self, feature: str, row: int, message: str) -> None:
        super().__init__(message)
        self.feature, self.row = feature, row


@dataclass(frozen=True)
class Input:
    """A feature, with the spellings by which a caller may give its value."""

    feature: Feature
    title: str
    codes: Sequence[str] = ()
    labels: Sequence[str] = ()
    recode: Mapping[str, str] = field(default_factory=dict)
    missing: Sequence[str] = ()
    takes_unknown: bool = False
    """Whether a code outside the list counts as `other`."""

    def levels(self, texts: Sequence[str]) -> np.typing.NDArray[np.int32]:
        numbers = {}
        for text in dict.fromkeys(texts):
            try:
                numbers[text] = self._number(text.strip())
            except ValueError as fault:
                raise InputError(self.feature.name, texts.index(text), f'"{self.feature.name}" {fault}') from None
        return self.feature.levels(np.array([numbers[text] for text in texts], np.float64))

    def _number(self, text: str) -> float:
        if not text or text in self.missing:
            raise ValueError("is missing. A forecast needs a value for every feature.")
        text = self.recode.get(text, text)
        if self.feature.scale is None:
            return self._position(text)
        try:
            number = float(text)
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            raise ValueError("is not a number. Write it like 12 or 37.5.")
        return number

    def _position(self, code: str) -> int:
        for spelling in (code, _loosely(code), *([OTHER] if self.takes_unknown else [])):
            if spelling in self._positions:
                return self._positions[spelling]
        if len(self.codes) <= _CODES_SHOWN:
            raise ValueError(f"has an unknown code. The codes are: {', '.join(self.codes)}.")
        nearest = difflib.get_close_matches(code[:100], self.codes, 3, 0)
        raise ValueError(f"has an unknown code. The nearest of its {len(self.codes)} codes are: {', '.join(nearest)}.")

    @cached_property
    def _positions(self) -> dict[str | tuple[str], int]:
        """Of each code, and of each loose spelling that fits only one."""
        loose = [_loosely(code) for code in self.codes]
        times: Counter[str | tuple[str]] = Counter(loose)
        spellings = enumerate(zip(self.codes, loose, strict=True))
        return {each: position for position, both in spellings for each in both if times[each] <= 1}


def _loosely(code: str) -> tuple[str]:
    """Spreadsheets and data frames write TRUE for true, and 7 or 7.0 for 007. It never equals an exact code."""
    whole = re.fullmatch(r"([0-9]+)(\.0*)?", code)
    return (whole[1].lstrip("0") if whole else " ".join(code.casefold().split()),)


@dataclass(frozen=True, eq=False)
class Forecaster:
    """A released model, with all that it takes to answer a caller."""

    title: str
    target: str
    inputs: tuple[Input, ...]
    forecast: Forecast
    shown: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """For the target and each numeric feature, its `title`, `measured_in`, `decimals` and `percent`."""

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> "Forecaster":
        facts = json.loads(files["model.json"])
        if facts["format"] > _FORMAT:
            raise UsageError("A newer Veilpress trained this model. Upgrade Veilpress to use it.")
        inputs = []
        for each in facts["inputs"]:
            name, size, scale = (each["feature"][key] for key in ("name", "size", "scale"))
            inputs.append(Input(**each | {"feature": Feature(name, size, scale and Scale(**scale))}))
        forecast = forecast_of(unpack(files["weights.npz"]))
        return cls(facts["title"], facts["target"], tuple(inputs), forecast, facts.get("shown", {}))

    def files(self) -> dict[str, bytes]:
        facts = {"format": _FORMAT, "title": self.title, "target": self.target, "shown": self.shown}
        described = json.dumps(facts | {"inputs": [asdict(each) for each in self.inputs]})
        return {"model.json": described.encode(), "weights.npz": pack(arrays_of(self.forecast))}

    @property
    def features(self) -> list[str]:
        return [each.feature.name for each in self.inputs]

    def predict(self, columns: Mapping[str, Sequence[str]]) -> Floats:
        """p10, p50 and p90, with a line for each row. A measure outside its bounds is clamped, as in training."""
        forecasts = self.forecast.at(np.stack([each.levels(columns[each.feature.name]) for each in self.inputs]))
        scale = self.forecast.scale
        decimals = max(2, 4 - math.floor(math.log10(scale.low if scale.log else scale.high - scale.low)))
        return forecasts.T.round(decimals)
