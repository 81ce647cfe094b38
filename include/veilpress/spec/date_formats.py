"""The `date_format` key: a `strptime` pattern, or the epoch from which numbers count."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime
from typing import Annotated, NamedTuple

from pydantic import AfterValidator

SAMPLE = datetime(2000, 10, 10, 10, 10, 10, tzinfo=UTC)
"""A moment whose parts all have their full width."""

_IN_A_DAY = {"days": 1, "seconds": 86_400, "milliseconds": 86_400_000}
_PROGRAMS = {"spreadsheet": "1899-12-30", "excel": "1899-12-30", "sas": "1960-01-01", "stata": "1960-01-01"}


class Epoch(NamedTuple):
    day: date
    """The day whose number is 0."""
    steps_in_a_day: int


def epoch(date_format: str) -> Epoch | None:
    """None for a pattern."""
    words = _PROGRAMS.get(date_format.lower(), date_format.lower())
    if found := re.fullmatch(rf"(?:({'|'.join(_IN_A_DAY)}) since )?(\d{{4}}-\d\d-\d\d)", words):
        return Epoch(date.fromisoformat(found[2]), _IN_A_DAY[found[1] or "days"])
    return None


def _usable(date_format: str) -> str:
    if "%M" in date_format and not re.search("%[HI]", date_format):
        raise ValueError("%M stands for minutes. The month is %m")
    if "%d" in date_format and not re.search("%[mbB]", date_format):
        raise ValueError("this strptime pattern has a day and no month. The month is %m, or %b for its name")
    with suppress(ValueError, re.error):
        if epoch(date_format) or datetime.strptime(SAMPLE.strftime(date_format), date_format).year == SAMPLE.year:  # noqa: DTZ007
            return date_format
    raise ValueError(
        'write a strptime pattern with a year, such as "%d%m%Y" for 14032024 or "%m/%d/%y" for 03/14/24; or for day '
        'numbers, spreadsheet, sas, stata, or an epoch such as "days since 1970-01-01"'
    )


DateFormat = Annotated[str, AfterValidator(_usable)]
