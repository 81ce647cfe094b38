"""The `columns` section: which columns of an extract are read, and what each is for."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from veilpress.spec import code_lists
from veilpress.spec.code_lists import Code, CodeList
from veilpress.spec.conditions import Markers
from veilpress.spec.date_formats import DateFormat
from veilpress.spec.derived import Calculation, Derivation
from veilpress.spec.periods import Period
from veilpress.spec.readers import Words
from veilpress.spec.section import Encoding, Location, Section
from veilpress.text import Spelling

OTHER = "other"
MOST_CODES_A_ROW = 64
"""Of the cells of one table that a row can be in. Hospital extracts have up to about 40 columns of diagnoses."""


class _Column(Section):
    title: str | None = None
    """The column's name for readers."""
    source: str | None = None
    """The extract's column, where it has another name. Case, spaces and punctuation do not matter."""
    missing: Markers = ()
    """Texts that stand for a missing value, besides the empty one and the usual ones such as `NA` and `NULL`."""
    recode: dict[Code, Code] = Field(default_factory=dict)
    """Old codes, or a unit's aliases, and what each becomes."""
    date_format: DateFormat | None = None
    """In place of `source.date_format`, for the dates that this column is made from."""

    @property
    def calculation(self) -> Calculation | None:
        """How the value is worked out, unless it comes from one cell."""
        derive: Calculation | None = getattr(self, "derive", None)
        return derive if derive and derive.inputs else None

    def sources(self, name: str) -> tuple[str, ...]:
        """The names that it is read from, unless it is calculated. `name` is its own."""
        return getattr(self, "each_of", None) or (self.source or name,)

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if self.calculation and (self.source or self.missing or self.recode):
            raise ValueError("a calculated column names its own inputs, and takes no source, missing or recode")
        return self


class UnitColumn(_Column):
    role: Literal["unit"]
    """Names the protected unit. A row without one is set aside."""
    spelling: Spelling | None = None
    """Which ids are one unit. `usual` ignores case, repeated spaces and a number's leading zeros. `alphanumeric` also
    ignores all spaces and punctuation, and `exact` ignores nothing. Without the key it is `usual`, and an extract
    with ids that differ only in separators is refused."""
    max_rows: int | None = Field(default=None, ge=1, le=10**9)
    """The most rows that a unit counts for in a table, from public knowledge. A larger unit counts as this large, so
    totals of rows have an upper end, and are not flagged `at_least`."""


class IdentifierColumn(_Column):
    role: Literal["identifier"]
    """Names somebody. It is never measured, and reaches microdata only as a pseudonym."""


class TextColumn(_Column):
    role: Literal["text"]
    """Kept as it is written, for microdata alone."""


class Change(Section):
    """What is given replaces the dimension's own key."""

    codes: tuple[Code, ...] | Location | None = None
    """The new list, or its CSV file."""
    hierarchy: Location | None = None
    """The new hierarchy."""
    recode: dict[Code, Code] | None = None
    """The new renamings."""


class Dimension(_Column):
    role: Literal["dimension"]
    """Has a public list of codes, which make the cells of a table."""
    each_of: tuple[str, ...] | None = Field(default=None, min_length=2, max_length=MOST_CODES_A_ROW)
    """In place of `source`: columns that each hold a code, such as a stay's diagnoses. Tables count the row once under
    each different code, and give no total over them. Empty cells are passed over."""
    codes: tuple[Code, ...] | Location | None = None
    """A list, or a CSV file with this column, its `parents` and perhaps a `label`, `title` or `name`."""
    parents: tuple[str, ...] = ()
    """Columns of the `codes` file that group the codes, finest first."""
    hierarchy: Location | None = None
    """In place of `codes`: a CSV file whose first column holds the codes, and each further one generalises them."""
    encoding: Encoding | None = None
    """Of its CSV files of codes, hierarchy or ranges, if they are not in UTF-8 and have no byte-order mark."""
    unknown: Literal["bad", "other"] = "bad"
    """A code outside the list makes a bad row, or counts under the added code `other`."""
    derive: Derivation | None = None
    """How the code is worked out from the row."""
    changes: dict[Code, Change] = Field(default_factory=dict)
    """Periods from which the codes are different. Earlier periods are not affected."""
    geojson: Location | None = Field(default=None, exclude=True)
    """A GeoJSON file of the codes' areas, from which the site draws a map. Each feature has its code, or its label,
    as its `id` or as a property. It is no part of the plan."""

    @model_validator(mode="after")
    def _has_domain(self) -> Self:
        given = (self.codes is not None) + (self.hierarchy is not None)
        if given > 1 or not (given or (self.derive and self.derive.implies_codes)):
            raise ValueError("a dimension needs either codes or hierarchy; fill in one, from public knowledge")
        if isinstance(self.codes, str) and re.fullmatch(r"[^.]*,[^.]*", Path(self.codes).name):
            raise ValueError("write the codes in brackets, as in [A, B], or name a CSV file")
        if self.parents and not isinstance(self.codes, str):
            raise ValueError("parents are columns of a CSV file, so codes must name one")
        bands = self.derive and self.derive.bands
        for codes in (self.codes, *(change.codes for change in self.changes.values())):
            if bands and isinstance(codes, tuple) and len(codes) != len(bands):
                raise ValueError("codes name the bands in order, so there must be as many of each")
        for start, change in self.changes.items():
            if (change.codes and self.hierarchy) or (change.hierarchy and not self.hierarchy):
                raise ValueError(f"the change of {start} must give its codes by the same key as the dimension")
            if self.parents and isinstance(change.codes, tuple):
                raise ValueError(f"parents are columns of a CSV file, so the codes from {start} must name one")
        return self

    @model_validator(mode="after")
    def _each_of_fits(self) -> Self:
        if self.each_of and (self.source or self.calculation):
            raise ValueError("each_of names the columns that are read, so give no source and no calculation")
        if self.each_of and len(set(self.each_of)) < len(self.each_of):
            raise ValueError("each_of lists a name twice; list each once")
        return self

    def at(self, period: Period) -> "Dimension":
        keys: dict[str, object] = {"changes": {}}
        for start in sorted(self.changes, key=Period.parse):
            if Period.parse(start).first_month <= period.first_month:
                keys |= {key: value for key, value in self.changes[start] if value is not None}
        return self.model_copy(update=keys)

    def code_list(self, name: str) -> CodeList:
        if self.hierarchy is not None:
            found = code_lists.from_hierarchy(name, self.hierarchy, self.encoding)
        elif isinstance(self.codes, str):
            found = code_lists.from_csv(name, self.codes, self.parents, self.encoding)
        elif self.codes is None and self.derive:
            found = code_lists.listed(name, self.derive.implied_codes(name, self.encoding))
        else:
            found = code_lists.listed(name, self.codes or ())
        return found.with_code(OTHER) if self.unknown == "other" else found


class Measure(_Column):
    role: Literal["measure"]
    """A number. NaN and infinities count as missing."""
    bounds: tuple[float, float]
    """The lowest and highest value, from public knowledge. A value outside them is clamped."""
    scale: Literal["linear", "log"] = "linear"
    """`log` suits values that differ by factors, such as pay."""
    derive: Calculation | None = None
    """How the number is worked out from the row."""
    # Left out of every dump, and so of every plan.
    measured_in: Words | None = Field(default=None, exclude=True)
    """What readers are told that the numbers are in, such as `US dollars a year` or `days`."""
    decimals: int | None = Field(default=None, ge=0, le=12, exclude=True)
    """The most decimal places that a figure has, or with `percent` its percentage. A noisy figure has fewer."""
    percent: bool | None = Field(default=None, exclude=True)
    """Show 0.125 as 12.5% on pages and in the workbook. By default a derived rate or `growth` is shown so."""

    @property
    def is_flag(self) -> bool:
        """Whether it is worked out as 0 or 1, so that its mean is a rate."""
        return bool(self.derive and self.derive.is_flag)

    @property
    def is_share(self) -> bool:
        by_default = self.is_flag or bool(self.derive and self.derive.growth)
        return by_default if self.percent is None else self.percent

    @property
    def decimals_of_a_sum(self) -> int | None:
        """A sum of flags is a count. The `decimals` of a percentage say nothing about a sum."""
        return 0 if self.is_flag else None if self.is_share else self.decimals

    @model_validator(mode="after")
    def _bounds_fit(self) -> Self:
        low, high = self.bounds
        if not -1e15 <= low < high <= 1e15:
            raise ValueError("bounds are [lowest, highest], the first below the second, and both within ±1e15")
        if self.scale == "log" and low <= 0:
            raise ValueError("scale: log needs a lower bound above 0")
        if self.percent and high >= 100:
            raise ValueError('percent shows 0.125 as 12.5%; for values that are percentages, write measured_in: "%"')
        return self


class Weight(Measure):
    role: Literal["weight"]  # type: ignore[assignment]
    """A survey weight, or the number of people that a row stands for, for a table's `weight`. A row whose weight is
    missing, 0 or negative is left out of such a table."""
    bounds: tuple[float, float]
    """The lowest and highest weight, from public knowledge. A positive weight outside them is clamped."""

    @model_validator(mode="after")
    def _bounds_suit_a_weight(self) -> Self:
        if self.bounds[0] < 0 or not 1e-3 <= self.bounds[1] <= 1e9:
            raise ValueError("a weight's lower bound is 0 or more, and its upper bound is from 0.001 to 1e9")
        return self


Column = Annotated[
    UnitColumn | IdentifierColumn | TextColumn | Dimension | Measure | Weight, Field(discriminator="role")
]
