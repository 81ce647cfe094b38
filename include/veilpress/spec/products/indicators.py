"""The `indicators` of a product of tables."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from veilpress.spec.code_lists import Code
from veilpress.spec.section import Encoding, Location, Section

Pair = Annotated[dict[str, tuple[Code, Code]], Field(min_length=1, max_length=1)]
Comparison = Literal["ratio", "difference", "gap"]

_COMPARISONS: tuple[Comparison, ...] = ("ratio", "difference", "gap")
_WAYS = "ratio, difference, gap, divided_by or population"


class Standardisation(Section):
    over: tuple[str, ...] = Field(min_length=1)
    """The dimensions whose mix is held the same in every row, such as `[age]`."""
    standard: Literal["pooled"] | Location = "pooled"
    """`pooled` is the mix of the whole `population`. A CSV file has those dimensions and `population`."""


class IndicatorSpec(Section):
    title: str | None = None
    """The indicator's name for readers."""
    table: str
    """The table of this product that it is worked out from."""
    statistic: str
    """One of that table's statistics, as its column is named."""
    ratio: Pair | None = None
    """A dimension, or a parent of one, and two of its codes: `{sex: [female, male]}` gives female / male."""
    difference: Pair | None = None
    """The same, for the first less the second."""
    gap: Pair | None = None
    """The same, for 1 − the first / the second."""
    divided_by: str | None = None
    """Another statistic of the same row."""
    population: Location | None = None
    """For a rate: a public CSV file with the table's dimensions and `population`, and perhaps `period` or `year`."""
    per: float = Field(default=1, gt=0, le=1e12)
    """What a rate or a quotient is multiplied by, such as 100000."""
    standardise: Standardisation | None = None
    """Makes the rate a directly standardised one."""
    same_population: tuple[str, ...] = ()
    """Dimensions that do not divide the population, such as a diagnosis. Each of their codes has all of it."""
    encoding: Encoding | None = None
    """Of its CSV files, if they are not in UTF-8 and have no byte-order mark."""
    over: Literal["year"] | None = None
    """`year` adds up the year's quarters or months first, and is published with the last of them."""
    max_error: float | None = Field(default=None, gt=0, le=100)
    """Leave a figure empty if half its interval is more than this share of it."""
    measured_in: str | None = None
    """What its figures are in, for readers. By default that follows from the statistics."""
    decimals: int | None = Field(default=None, ge=0, le=12)
    """How many decimals readers see."""
    percent: bool | None = None
    """Whether readers see 0.18 as 18%. By default they do for a gap, and for a difference of percentages."""

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        ways = [key for key in (*_COMPARISONS, "divided_by", "population") if getattr(self, key)]
        if len(ways) > 1:
            raise ValueError(f"{ways[0]} and {ways[1]} are two indicators; give each a name of its own")
        if not ways and not self.over:
            raise ValueError(f"say how it is worked out, with one of {_WAYS}, or with over: year")
        if not self.population and (self.standardise or self.same_population):
            raise ValueError("standardise and same_population are for a rate; name a CSV file with population")
        if self.population and "per" not in self.model_fields_set:
            raise ValueError("say how many people the rate is for, as in per: 100000")
        if self.per != 1 and not (self.population or self.divided_by):
            raise ValueError("per is for population or divided_by; add one, or remove it")
        if self.comparison and len(set(self.comparison[2])) < 2:
            raise ValueError(f"{ways[0]} compares a code with itself; name two codes")
        if self.divided_by == self.statistic:
            raise ValueError("divided_by names the statistic itself; name another")
        return self

    @property
    def comparison(self) -> tuple[Comparison, str, tuple[str, str]] | None:
        """The kind, the column and its two codes."""
        for kind in _COMPARISONS:
            for column, codes in (getattr(self, kind) or {}).items():
                return kind, column, codes
        return None
