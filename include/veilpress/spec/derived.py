"""The `derive` key: columns that are worked out from other cells of the same row, or linked to other rows."""

from itertools import pairwise
from typing import Literal, Self

from pydantic import Field, model_validator

from veilpress.spec import code_lists
from veilpress.spec.code_lists import Code, CodeRange
from veilpress.spec.conditions import Condition
from veilpress.spec.links import FLOWS, Link
from veilpress.spec.section import Location, Section

PayPeriod = Literal["hour", "day", "week", "fortnight", "half_month", "four_weeks", "month", "quarter", "year"]


class Age(Section):
    born: str
    """The column with the date of birth. A year alone stands for its first day."""
    at: str | None = None
    """The column with the date on which the age is taken. Without it, the period's first day."""


class Days(Section):
    start: str
    """The column with the first date."""
    end: str
    """The column with the last date. If it is before the first, the value is missing."""
    inclusive: bool = False
    """Count both days, so that a stay within one day is 1 and not 0."""


class AnnualPay(Section):
    pay: str
    """The column with the pay for one pay period."""
    per: str
    """The pay period (`hour`, `day`, `week`, `fortnight`, `half_month`, `four_weeks`, `month`, `quarter` or `year`),
    or the column that names it."""
    hours: str | None = None
    """The column with the hours worked in a week. Without it, every job counts as full-time."""
    full_time_hours: float = Field(default=40, gt=0, le=168)
    """The hours of a full-time week."""
    periods: dict[Code, PayPeriod] = Field(default_factory=dict)
    """The extract's own words for pay periods, and what each means."""

    @property
    def per_column(self) -> str | None:
        return None if self.per in PayPeriod.__args__ else self.per  # type: ignore[attr-defined]


class Calculation(Link):
    """At most one way to work out a number."""

    age: Age | None = None
    """Whole years since a birth date."""
    days: Days | None = None
    """Days between two dates, such as a length of stay."""
    annual_pay: AnnualPay | None = None
    """What the job would pay for a full-time year of 52 weeks."""
    flag: Condition | None = None
    """1 where the condition holds and 0 where it does not, so that the mean is a rate."""

    @model_validator(mode="after")
    def _one_calculation(self) -> Self:
        if len(given := [key for key in Calculation.model_fields if getattr(self, key) is not None]) > 1:
            raise ValueError(f"give only one of {' and '.join(given)}")
        return self

    @property
    def inputs(self) -> list[str]:
        """The columns that the calculation reads: none if there is no calculation."""
        names: list[str | None] = [name for choice in self.flag or () for name in choice]
        if self.age:
            names += [self.age.born, self.age.at]
        if self.days:
            names += [self.days.start, self.days.end]
        if self.annual_pay:
            names += [self.annual_pay.pay, self.annual_pay.per_column, self.annual_pay.hours]
        return [name for name in names if name] + self.link_inputs

    @property
    def is_flag(self) -> bool:
        """Whether the number is 0 or 1."""
        return bool(self.flag or self.readmission or self.first or self.latest or self.hire or self.leaver)


class Derivation(Calculation):
    """A calculation or the column's own cell, then at most one way to turn it into a code."""

    bands: tuple[float, ...] | None = Field(default=None, min_length=1)
    """The lowest value of each band; the last is open. [0, 18, 65] gives the codes 0-17, 18-64 and 65+, unless
    `codes` lists other names."""
    date: Literal["year", "quarter", "month", "month_of_year"] | None = None
    """A date becomes 2024, 2024Q1, 2024-01 or 01."""
    prefix: int | None = Field(default=None, ge=1, le=100)
    """Keep this many characters from the start, as for a postcode's area."""
    ranges: dict[Code, tuple[Code, Code]] | Location | None = None
    """Each code with the first and last value that it covers, or a CSV file with `start`, `end` and the code. A value
    is compared by as many characters as `start` has, so 250.83 and 25083 are both within 240 to 279."""
    digits: int | None = Field(default=None, ge=1, le=100)
    """First give a number back the leading zeros that it needs to have this many digits before any point."""

    @model_validator(mode="after")
    def _one_grouping(self) -> Self:
        if sum(each is not None for each in (self.bands, self.date, self.prefix, self.ranges)) > 1:
            raise ValueError("give only one of bands, date, prefix and ranges")
        if self.inputs and (self.date or self.prefix or self.ranges or self.digits):
            raise ValueError("a calculated number can be grouped only by bands")
        if any(low >= high for low, high in pairwise(self.bands or ())):
            raise ValueError("bands must rise")
        return self

    @property
    def band_names(self) -> list[str]:
        edges = self.bands or ()
        whole = all(edge.is_integer() and edge >= 0 for edge in edges)
        names = [
            f"{low:.15g} to <{high:.15g}" if not whole else f"{low:.0f}" + f"-{high - 1:.0f}" * (high - low > 1)
            for low, high in pairwise(edges)
        ]
        return [*names, f"{edges[-1]:.15g}+"]

    def code_ranges(self, column: str, encoding: str | None) -> list[CodeRange]:
        if isinstance(self.ranges, str):
            return code_lists.ranges_from_csv(column, self.ranges, self.digits, encoding)
        return code_lists.ranges(column, [CodeRange(*ends, code) for code, ends in (self.ranges or {}).items()])

    @property
    def implies_codes(self) -> bool:
        return bool(self.bands or self.ranges or self.is_flag or self.flow or self.date == "month_of_year")

    def implied_codes(self, column: str, encoding: str | None) -> list[str]:
        if self.bands:
            return self.band_names
        if self.ranges:
            return list(dict.fromkeys(each.code for each in self.code_ranges(column, encoding)))
        if self.flow:
            return list(FLOWS)
        return ["0", "1"] if self.is_flag else [f"{month:02d}" for month in range(1, 13)]
