"""Dates and periods as people write them. Each text is read alone: one that can mean two dates refuses the extract."""

import re
from datetime import date, timedelta
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from veilpress.spec.source import Source
from veilpress.tabular.refusal import Refusal
from veilpress.text.spelling import Spelt, fold

Dates = NDArray[np.datetime64]

_MONTHS = (
    "january januar janvier janv enero ene",
    "february februar février févr febrero",
    "march märz mär mrz mars marzo",
    "april avril avr abril abr",
    "may mai mayo",
    "june juni juin junio",
    "july juli juillet juil julio",
    "august août agosto ago",
    "september sept septembre septiembre",
    "october oktober okt octobre octubre",
    "november novembre noviembre",
    "december dezember dez décembre déc diciembre dic",
)
_MONTH = {name: number for number, names in enumerate(_MONTHS, 1) for name in (names[:3], *names.split())}
_TIME = r"[t ,]+\d{1,2}:\d\d(:\d\d([.,]\d+)?)? ?([ap]\.?m\.?)? ?(z|utc|gmt|[+-]\d\d(:?\d\d)?)?$"
_FILLER = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\b|(?<=\d)(st|nd|rd|th)\b|\b(of|de)\b|[年月日년월일]")
_SPREADSHEET_EPOCH = date(1899, 12, 30)


class DateSpan(NamedTuple):
    first_day: date
    months: int
    """0 for one day."""


def from_typed(cells: pa.Array) -> Dates:
    if pa.types.is_timestamp(cells.type) and cells.type.tz:
        cells = pc.local_timestamp(cells)
    days: Dates = cells.cast(pa.date32(), safe=False).to_numpy(zero_copy_only=False)
    return days


def from_text(spelt: Spelt, column: str, source: Source, most_months: int) -> Dates:
    """The first day of what each cell names, if that is no longer than `most_months`."""
    bare = Spelt.of(pc.replace_substring_regex(fold(spelt.texts), _TIME, ""))
    texts = bare.texts.to_pylist()
    days: Dates = np.full(len(texts), np.datetime64("NaT", "D"))
    index: NDArray[np.intp] = bare.index[spelt.index].astype(np.intp, copy=False)
    for place in np.flatnonzero(np.bincount(index, minlength=len(texts))):
        span = _read(texts[place], source.date_order, source.first_year)
        if isinstance(span, str):
            raise Refusal(f'"{column}" has dates {span}.', f"For example: {texts[place]!r}")
        if span and span.months <= most_months:
            days[place] = span.first_day
    return days.take(index)


@lru_cache(maxsize=1 << 16)
def _read(text: str, order: str | None, first_year: int | None) -> DateSpan | str | None:
    """A text in place of a span says what is in doubt."""
    if found := re.fullmatch(r"(?P<y>\d{4})[-/ ]?q(?P<q>[1-4])", text) or re.fullmatch(
        r"q(?P<q>[1-4])[-/ ]?(?P<y>\d{4})", text
    ):
        return _span(int(found["y"]), int(found["q"]) * 3 - 2, 1, 3)
    if found := re.fullmatch(r"((?:1[89]|2[01])\d\d)(?:\.0|m?(\d\d)(\d\d)?)?", text):
        return _span(int(found[1]), int(found[2] or 1), int(found[3] or 1), 0 if found[3] else 1 if found[2] else 12)
    if found := re.fullmatch(r"(\d{5})([.,]\d+)?", text):
        return DateSpan(_SPREADSHEET_EPOCH + timedelta(int(found[1])), 0)
    parts = re.findall(r"[0-9]+|[^\W\d_]+", _FILLER.sub(" ", text))
    if len(parts) not in (2, 3) or not all(part in _MONTH or re.fullmatch("[0-9]{1,4}", part) for part in parts):
        return None
    if len(parts) == 2:
        layouts = ["ym", "my"]
    elif len(parts[0]) == 4:
        layouts = ["ymd"]
    elif parts[0] in _MONTH:
        layouts = ["mdy"]
    elif parts[1] in _MONTH:
        layouts = ["ymd" if order == "ymd" and len(parts[2]) < 4 else "dmy"]
    elif order:
        layouts = [order]
    else:
        # Nobody writes the month first with full stops.
        layouts = ["dmy"] + ["mdy"] * ("." not in text) + ["ymd"] * (len(parts[2]) < 4)
    readings = {_laid_out(dict(zip(layout, parts, strict=True)), first_year or 2000) for layout in layouts} - {None}
    if len(parts) == 2 and not any(len(part) == 4 or part in _MONTH for part in parts):
        return None
    if len(readings) > 1:
        return "whose day and month could be either way round. Set source.date_order to dmy, mdy or ymd"
    if readings and first_year is None and not any(len(part) == 4 and part.isdigit() for part in parts):
        return "with a year of two digits. Set source.first_year to the earliest year that they can mean"
    return next(iter(readings), None)


def _laid_out(parts: dict[str, str], first_year: int) -> DateSpan | None:
    year, month, day = parts["y"], parts["m"], parts.get("d", "1")
    if not (year.isdigit() and len(year) in (2, 4) and day.isdigit()):
        return None
    full = int(year) if len(year) == 4 else first_year + (int(year) - first_year) % 100
    return _span(full, _MONTH.get(month) or int(month), int(day), 0 if "d" in parts else 1)


def _span(year: int, month: int, day: int, months: int) -> DateSpan | None:
    try:
        return DateSpan(date(year, month, day), months)
    except ValueError:
        return None


def month_numbers(days: Dates) -> NDArray[np.int64]:
    """Months since January of the year 0, as periods count them. Meaningless where the date is missing."""
    return days.astype("datetime64[M]").astype(np.int64) + 1970 * 12
