"""What a product hands over to be published."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    import pyarrow as pa

    from veilpress.arrays import Arrays

Audience = Literal["public", "restricted", "private"]


@dataclass(frozen=True)
class Figure:
    """What a column of estimates holds. Its interval, change and flags are in the columns that start with its name."""

    title: str
    """Such as "Annual pay: median employer"."""
    statistic: str
    """Such as `units`, `rows`, `sum`, `mean`, `quantile` or `bin`."""
    measure: str | None = None
    measure_title: str | None = None
    per: Literal["unit", "row"] | None = None
    """Whether each unit counts once, with the median of its rows, or each row does."""
    weighted: bool = False
    measured_in: str | None = None
    """Such as "US dollars a year". Of a count, what it counts."""
    decimals: int | None = None
    """The most decimal places to show, of the percentage if it is one. None leaves that to the noise."""
    percent: bool = False
    """The column holds 0.125, and readers are shown 12.5%."""
    level: float | None = None
    """Of a quantile: 0.5 for the median."""
    edges: tuple[float, float] | None = None
    """Of a bin, which holds its lower edge. The first and the last also hold all that is beyond them."""
    divisor: float | None = None
    """Where it repeats another column on a further scale."""
    definition: Mapping[str, Any] | None = None
    """Of an indicator: the keys of the spec that say what it is."""


@dataclass(frozen=True)
class Table:
    name: str
    data: "pa.Table"
    keys: tuple[str, ...] = ()
    """The columns that say which cell a row is about. In a roll-up row the finer ones are null."""
    title: str = ""
    descriptions: Mapping[str, str] = field(default_factory=dict)
    """What each column means, for readers."""
    labels: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """For a key column, the label of each code."""
    figures: Mapping[str, Figure] = field(default_factory=dict)
    """By the name of the column with the estimate itself."""
    titles: Mapping[str, str] = field(default_factory=dict)
    """Of the columns that belong to no figure. By default a title is made from the name."""
    parents: Mapping[str, str] = field(default_factory=dict)
    """For a key column that groups the codes of another, the finest of those."""
    period: str | None = None
    """Where its figures are not for the release's own period, as a year's are not."""
    added: Mapping[str, str | None] = field(default_factory=dict)
    """The columns that publishing adds, each with the key whose labels it holds, or None for the period."""


@dataclass(frozen=True)
class Result:
    summary: str
    """The method in plain words."""
    method: Mapping[str, Any]
    """The method's parameters, as JSON values for the manifest."""
    tables: tuple[Table, ...] = ()
    files: Mapping[str, bytes] = field(default_factory=dict)
    """Further files of the release, by name."""
    carried: "Arrays" = field(default_factory=dict)
    """Noisy values for the next period's release. They stay in the private store."""
