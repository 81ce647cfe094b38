"""Periods of data: 2024Q1, 2024-01 or 2024. All of them are runs of whole months, so any two can share a window."""

import re
from dataclasses import dataclass
from datetime import date
from typing import Literal

from veilpress.errors import UsageError

Frequency = Literal["month", "quarter", "year"]

MONTHS: dict[Frequency, int] = {"month": 1, "quarter": 3, "year": 12}
_EXAMPLES: dict[Frequency, str] = {"month": "2024-01", "quarter": "2024Q1", "year": "2024"}
_PATTERNS: dict[Frequency, str] = {
    "month": r"([12][0-9]{3})-(0[1-9]|1[0-2])",
    "quarter": r"([12][0-9]{3})Q([1-4])",
    "year": r"([12][0-9]{3})()",
}
_LONGEST_RANGE = 600  # Fifty years of months.


@dataclass(frozen=True, order=True)
class Period:
    first_month: int
    """Months since January of the year 0."""
    frequency: Frequency

    @classmethod
    def parse(cls, text: str, frequency: Frequency | None = None) -> "Period":
        text = str(text)  # A caller of the API may give a year as a number, or a pandas Period.
        allowed = [frequency] if frequency else list(_PATTERNS)
        for each in allowed:
            if found := re.fullmatch(_PATTERNS[each], text.strip().upper()):
                return cls(int(found[1]) * 12 + (int(found[2] or 1) - 1) * MONTHS[each], each)
        examples = " or ".join(_EXAMPLES[each] for each in allowed)
        if ".." in text:
            raise UsageError(f'"{text}" is a range, and one period is needed here. Write it like {examples}.')
        raise UsageError(f'"{text}" is not a {frequency or "period"}. Write it like {examples}.')

    @classmethod
    def parse_range(cls, text: str, frequency: Frequency) -> tuple["Period", ...]:
        """The periods of `2024Q1..2024Q4`, both ends included. One period is a range too."""
        start, dots, end = str(text).partition("..")
        first, last = cls.parse(start, frequency), cls.parse(end if dots else start, frequency)
        count = (last.first_month - first.first_month) // first.months + 1
        if count < 1:
            raise UsageError(f"The range {first}..{last} runs backwards. Write {last}..{first}.")
        if count > _LONGEST_RANGE:
            raise UsageError(f"The range {first}..{last} has more than {_LONGEST_RANGE} periods. Check its years.")
        return tuple(map(first.shifted, range(count)))

    @classmethod
    def containing(cls, day: date, frequency: Frequency) -> "Period":
        month = day.year * 12 + day.month - 1
        return cls(month - month % MONTHS[frequency], frequency)

    @property
    def months(self) -> int:
        return MONTHS[self.frequency]

    @property
    def last_month(self) -> int:
        return self.first_month + self.months - 1

    @property
    def first_day(self) -> date:
        return date(self.first_month // 12, self.first_month % 12 + 1, 1)

    @property
    def year(self) -> tuple["Period", ...]:
        """The periods of its calendar year."""
        january = self.first_month - self.first_month % 12
        return tuple(Period(month, self.frequency) for month in range(january, january + 12, self.months))

    def shifted(self, periods: int) -> "Period":
        return Period(self.first_month + periods * self.months, self.frequency)

    def __str__(self) -> str:
        year, month = divmod(self.first_month, 12)
        if self.frequency == "year":
            return str(year)
        return f"{year}Q{month // 3 + 1}" if self.frequency == "quarter" else f"{year}-{month + 1:02d}"
