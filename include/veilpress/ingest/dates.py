"""Dates and periods as people write them. Each text is read alone: one that can mean two dates refuses the extract."""

import math
import re
from collections.abc import Callable
from datetime import date, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from veilpress.ingest.profile import Signs
from veilpress.spec import date_formats
from veilpress.spec.source import Source
from veilpress.tabular.refusal import Refusal
from veilpress.text.spelling import Spelt, fold

Dates = NDArray[np.datetime64]

SPREADSHEET_DAY = "spreadsheet day"
"""The sign of a number that can be nothing else."""

_MONTHS = (
    "january januar janvier janv enero ene janeiro gennaio gen januari",
    "february februar février févr fév febrero fevereiro fev febbraio februari",
    "march märz mär mrz mars marzo março maart mrt",
    "april avril avr abril abr aprile",
    "may mai mayo maio maggio mag mei",
    "june juni juin junio junho giugno giu",
    "july juli juillet juil julio julho luglio lug",
    "august août agosto ago augustus",
    "september sept septembre septiembre setembro settembre set",
    "october oktober okt octobre octubre outubro out ottobre ott",
    "november novembre noviembre novembro",
    "december dezember dez décembre déc diciembre dic dezembro dicembre",
)
_MONTH = {name: number for number, names in enumerate(_MONTHS, 1) for name in (names[:3], *names.split())}
_TIME = r"[t ,]+\d{1,2}:\d\d(:\d\d([.,]\d+)?)? ?([ap]\.?m\.?)? ?(z|utc|gmt|[+-]\d\d(:?\d\d)?)?$"
_OTHER_TIME = (
    r"^(\d\d?[a-z]{3}\d{2,4}):\d\d.*$"  # SAS: 14MAR2024:09:30:00
    r"|^(.*\d) \d\d?\.\d\d\.\d\d(?:[.,]\d+)?(?: [ap]m)?$"  # Oracle: 14-MAR-24 09.30.00.000000 AM
    r"|^((?:19|20)\d\d[01]\d[0-3]\d)t?\d{4}(?:\d\d(?:\.\d+)?)?(?:z|[+-]\d{4})?$"  # HL7: 20240314093000
)
_FILLER = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\b|(?<=\d)(st|nd|rd|th)\b|\b(of|de)\b|[年月日년월일]")
_ERAS = {"令和": 2018, "平成": 1988, "昭和": 1925, "大正": 1911}
"""The year before each Japanese era's first."""
_YEAR_FIRST = re.compile(r"\d{4}-\d\d(-\d\d)?|\d{4}[-/ ]?q\d|q\d[-/ ]?\d{4}")
_DAY_NUMBER = re.compile(r"(\d{5})([.,]\d+)?")
_SPREADSHEET_EPOCH = date(1899, 12, 30)
_SPREADSHEET_DAYS = range(30_000, 55_000)
"""1982 to 2050 in a spreadsheet. Counted from 1960 or 1970, they would be after 2041."""
_FIRST_DAYS = np.array(["0001-01-01", "1753-01-01", "1800-01-01", "1899-12-30", "1899-12-31", "1900-01-01"], "M8[D]")
"""What databases and spreadsheets show for an empty or zero date."""
_LAST_SMALL_DATE = np.datetime64("2079-06-06")
"""The last day of SQL Server's `smalldatetime`, and so its open end."""
_NEVER = np.datetime64("2099-01-01")
"""From here on a date stands for an open end, as 2999-12-31, 4712-12-31 and 9999-12-31 do."""
_TWO_DIGIT_YEAR = "with a year of two digits. Set source.first_year to the earliest year that they can mean"


class DateSpan(NamedTuple):
    first_day: date
    months: int
    """0 for one day."""


def from_typed(cells: pa.Array) -> Dates:
    if pa.types.is_timestamp(cells.type) and cells.type.tz:
        cells = pc.local_timestamp(cells)
    days: Dates = cells.cast(pa.date32(), safe=False).to_numpy(zero_copy_only=False)
    return days


def from_text(
    spelt: Spelt, column: str, source: Source, date_format: str | None, most_months: int
) -> tuple[Dates, Signs]:
    """The first day of what each cell names, if that is no longer than `most_months`; and what day numbers show."""
    bare = Spelt.of(fold(spelt.texts))
    if not (date_format and (date_formats.epoch(date_format) or re.search("%[HITX]", date_format))):
        bare = _without(_without(bare, _TIME, ""), _OTHER_TIME, r"\1\2\3")
    texts, signs = bare.texts.to_pylist(), {}
    days: Dates = np.full(len(texts), np.datetime64("NaT", "D"))
    index: NDArray[np.intp] = bare.index[spelt.index].astype(np.intp, copy=False)
    for place in np.flatnonzero(np.bincount(index, minlength=len(texts))):
        text = texts[place]
        if date_format:
            span = _in_format(text, date_format, source.first_year)
        else:
            span = _read(text, source.date_order, source.first_year)
            if number := _DAY_NUMBER.fullmatch(text):
                signs[_day_number_sign(number[1])] = text
        if isinstance(span, str):
            raise Refusal(f'"{column}" has dates {span}.', f"For example: {text!r}")
        if span and span.months <= most_months:
            days[place] = span.first_day
    return days.take(index), signs


def is_in_doubt(signs: Signs, is_only_subtracted: bool) -> bool:
    """Whether it matters that numbers were read as a spreadsheet's days, where none is a `SPREADSHEET_DAY`.

    The epoch does not matter to the days between two dates.
    """
    return bool(signs) and not (is_only_subtracted and "day number" in signs)


def without_placeholders(read: Callable[[int], Dates], most_months: int) -> Dates:
    """Without the dates that stand for none. `read` gives those that are known to within so many months."""
    days = read(most_months)
    is_placeholder = (days >= _NEVER) | (days == _LAST_SMALL_DATE)
    if (days <= _FIRST_DAYS[-1]).any():
        is_placeholder |= np.isin(read(0), _FIRST_DAYS)  # The year 1900 alone is a real one.
    return np.where(is_placeholder, np.datetime64("NaT", "D"), days) if is_placeholder.any() else days


def _without(spelt: Spelt, pattern: str, kept: str) -> Spelt:
    shorter = Spelt.of(pc.replace_substring_regex(spelt.texts, pattern, kept))
    return Spelt(shorter.texts, shorter.index[spelt.index])


def _day_number_sign(digits: str) -> str:
    """31424 may be 03/14/24 without its zero."""
    first, second = int(digits[0]), int(digits[1:3])
    if first and 1 <= second <= 31:
        return "date or day number"
    return SPREADSHEET_DAY if int(digits) in _SPREADSHEET_DAYS else "day number"


@lru_cache(maxsize=1 << 16)
def _in_format(text: str, date_format: str, first_year: int | None) -> DateSpan | str | None:
    """Only an ISO date or a quarter may be written otherwise. A workbook's own dates come so."""
    epoch = date_formats.epoch(date_format)
    try:
        return _counted(text, epoch) if epoch else _by_pattern(text, date_format, first_year)
    except (ValueError, OverflowError):
        day = re.sub(_TIME, "", text)
        return _read(day, None, None) if _YEAR_FIRST.fullmatch(day) else None


def _counted(text: str, epoch: date_formats.Epoch) -> DateSpan:
    if re.fullmatch(r"-?[1-9]\d{0,2}[.,]\d{3}", text):
        raise ValueError("The mark may separate thousands.")
    return DateSpan(epoch.day + timedelta(math.floor(float(text.replace(",", ".")) / epoch.steps_in_a_day)), 0)


def _by_pattern(text: str, pattern: str, first_year: int | None) -> DateSpan | str | None:
    sample = date_formats.SAMPLE.strftime(pattern)
    if sample.isdigit() and (digits := re.fullmatch(r"(\d+)([.,]0+)?", text)):
        text = digits[1].zfill(len(sample))  # Or strptime would read 10524, which was 010524, as 10/5/24.
    day = datetime.strptime(text, pattern)  # noqa: DTZ007 - the day counts as it is written
    year = day.year
    if re.search("%[yD]", pattern):
        if first_year is None:
            return _TWO_DIGIT_YEAR
        year = _in_century(year, first_year)
    months = 0 if re.search("%[djeDF]", pattern) else 1 if re.search("%[mbB]", pattern) else 12
    return _span(year, day.month, day.day, months)


@lru_cache(maxsize=1 << 16)
def _read(text: str, order: str | None, first_year: int | None) -> DateSpan | str | None:
    """A text in place of a span says what is in doubt."""
    if found := re.fullmatch(r"(?P<y>\d{4})[-/ ]?q(?P<q>[1-4])", text) or re.fullmatch(
        r"q(?P<q>[1-4])[-/ ]?(?P<y>\d{4})", text
    ):
        return _span(int(found["y"]), int(found["q"]) * 3 - 2, 1, 3)
    if order in ("dmy", "mdy") and (found := re.fullmatch(r"(\d\d?)(\d\d)((?:19|20)\d\d)(\.0)?", text)):
        # No date with the year first looks like this, since its month would be 19 or 20.
        return _laid_out(dict(zip(order, found.groups()[:3], strict=True)), 0)
    if found := re.fullmatch(r"((?:1[89]|2[01])\d\d)(?:m?(\d\d)(\d\d)?)?(?:\.0)?", text):
        return _span(int(found[1]), int(found[2] or 1), int(found[3] or 1), 0 if found[3] else 1 if found[2] else 12)
    if found := _DAY_NUMBER.fullmatch(text):
        return DateSpan(_SPREADSHEET_EPOCH + timedelta(int(found[1])), 0)
    if found := re.match(rf"({'|'.join(_ERAS)}) ?(\d\d?|元)(?=年)", text):
        text = f"{_ERAS[found[1]] + int(found[2].replace('元', '1'))}{text[found.end() :]}"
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
        return _TWO_DIGIT_YEAR
    return next(iter(readings), None)


def _laid_out(parts: dict[str, str], first_year: int) -> DateSpan | None:
    year, month, day = parts["y"], parts["m"], parts.get("d", "1")
    if not (year.isdigit() and len(year) in (2, 4) and day.isdigit()):
        return None
    full = int(year) if len(year) == 4 else _in_century(int(year), first_year)
    return _span(full, _MONTH.get(month) or int(month), int(day), 0 if "d" in parts else 1)


def _in_century(year: int, first_year: int) -> int:
    return first_year + (year - first_year) % 100


def _span(year: int, month: int, day: int, months: int) -> DateSpan | None:
    try:
        return DateSpan(date(year, month, day), months)
    except ValueError:
        return None


def month_numbers(days: Dates) -> NDArray[np.int64]:
    """Months since January of the year 0, as periods count them. Meaningless where the date is missing."""
    return days.astype("datetime64[M]").astype(np.int64) + 1970 * 12
