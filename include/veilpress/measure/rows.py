"""Rows, as measuring code sees them. They go from an engine to an evaluator, and nowhere else.

Invariants: a `Rows` holds all the kept rows of its units and of no other; a dimension is a position in its code
list, or -1; a measure is within its bounds, or NaN; so is a case weight, which is also above 0. A unit's number is a
label, and no result may depend on it.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from veilpress.arrays import Floats, Integers
from veilpress.measure.sampling import SamplingKey
from veilpress.measure.silence import muted
from veilpress.measure.taper import STEPS, UnitWeights
from veilpress.spec.dataset import Spec
from veilpress.spec.levels import most_cells_a_row
from veilpress.spec.products.tables import TablesSpec

UNIT = "_unit"
"""A snapshot's column of unit ids. Where each row is a unit there is none."""
SAMPLED = "_sampled"
"""The column that says which rows are in the sample, where the others are kept too."""

WEIGHT = "_weight"
"""The column that holds each row's unit's weight, in a release on the allowance."""

T = TypeVar("T")


@dataclass(frozen=True)
class Layout:
    """The public description of the columns that are measured."""

    sizes: Mapping[str, int]
    bounds: Mapping[str, tuple[float, float]]
    texts: tuple[str, ...] = ()
    """Identifiers and texts. In `Rows` each value is a `str`, or None where it is missing."""
    row_is_unit: bool = False
    case_weights: tuple[str, ...] = ()
    """Those of `bounds` that have the role `weight`."""
    several: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For a dimension of which a row may have several codes, the columns that hold them. Each is among `sizes`."""
    breadth: int = 1
    """The most cells of one table that a row can be in."""
    needs_every_row: bool = False
    """Rows outside the sample are kept and marked, since the median of some of a unit's rows is not that of all."""

    @classmethod
    def of(cls, spec: Spec, product: str) -> "Layout":
        settings = spec.products[product]
        read, tables = spec.read_by(settings), settings.tables.values() if isinstance(settings, TablesSpec) else ()
        several = {name: columns for name, columns in spec.several.items() if name in read}
        return cls(
            {
                column: len(codes)
                for name, codes in spec.code_lists.items()
                if name in read
                for column in several.get(name, [name])
            },
            {name: measure.bounds for name, measure in spec.measures.items() if name in read},
            tuple(name for name, each in spec.columns.items() if name in read and each.role in ("identifier", "text")),
            spec.unit == "row",
            tuple(name for name, each in spec.columns.items() if name in read and each.role == "weight"),
            several,
            max((most_cells_a_row(table.by, spec.columns) for table in tables), default=1),
            spec.unit != "row" and any(table.measure and table.per == "unit" for table in tables),
        )

    @property
    def names(self) -> list[str]:
        return [*self.sizes, *self.bounds, *self.texts]

    def columns_of(self, dimension: str) -> tuple[str, ...]:
        return self.several.get(dimension, (dimension,))


class Cache(Protocol):
    """Like a dict, but free to keep nothing."""

    def __contains__(self, key: Hashable, /) -> bool: ...

    def __getitem__(self, key: Hashable, /) -> object: ...

    def __setitem__(self, key: Hashable, value: object, /) -> None: ...

    def clear(self) -> None: ...


@dataclass(frozen=True, eq=False, repr=False)
class Rows:
    """One shard: some units, with all their sampled rows, or with all their rows if the layout needs them."""

    unit: NDArray[np.int32]
    """Each row's unit, from 0 to `units` - 1."""
    units: int
    columns: Mapping[str, NDArray[Any]]
    layout: Layout
    sampling_key: SamplingKey
    left_out: NDArray[np.bool_] | None = None
    """The rows that are not in the sample, if there are any."""
    weights: UnitWeights | None = None
    """In a release on the allowance: for each unit, the share of its bound that it has paid for, in `STEPS`."""
    _derived: Cache = field(default_factory=dict[Hashable, object])

    @classmethod
    @muted()
    def from_arrow(cls, table: pa.Table, layout: Layout, sampling_key: SamplingKey) -> "Rows":
        """Settle every value, whatever the table holds."""
        if UNIT in table.column_names:
            if table[UNIT].null_count:
                table = table.filter(pc.is_valid(table[UNIT]))
            encoded = pc.dictionary_encode(table[UNIT].combine_chunks())
            unit, units = encoded.indices.to_numpy(), len(encoded.dictionary)
        else:
            unit, units = np.arange(len(table), dtype=np.int32), len(table)
        columns = {name: table[name].to_numpy() for name in layout.texts}
        for name, size in layout.sizes.items():
            codes = table[name].fill_null(-1).to_numpy()
            columns[name] = np.where((codes >= 0) & (codes < size), codes, -1).astype(np.int32, copy=False)
        for name, (low, high) in layout.bounds.items():
            values = table[name].to_numpy().astype(np.float64, copy=False)
            usable = np.isfinite(values)
            if name in layout.case_weights:  # A row that stands for nobody is not raised to the lower bound.
                usable &= values > 0
            columns[name] = np.where(usable, values.clip(low, high), np.nan)
        left_out = ~table[SAMPLED].to_numpy() if SAMPLED in table.column_names else None
        weights = None
        if WEIGHT in table.column_names:
            weights = np.full(units, STEPS, np.uint16)
            np.minimum.at(weights, unit, table[WEIGHT].fill_null(0).to_numpy().astype(np.uint16, copy=False))
        return cls(unit, units, columns, layout, sampling_key, left_out, weights)

    def __len__(self) -> int:
        return len(self.unit)

    @property
    def stretch(self) -> Floats:
        """For each unit, 1 / its weight. With a weight of 0 it is only very large, and bounding leaves the unit out."""
        assert self.weights is not None
        return np.asarray(STEPS / np.maximum(self.weights, 1 / STEPS, dtype=np.float64))

    def turn_to(self, subject: Hashable) -> None:
        """Drop what was derived for another subject, such as the table before this one, to make room."""
        if ("subject", subject) not in self._derived:
            self._derived.clear()
            self._derived["subject", subject] = None

    def derived(self, key: Hashable, make: Callable[[], T]) -> T:
        """Work that several rounds share, such as grouping, done once where the engine has room to keep it.

        The value must follow from these rows and the key alone, be picklable, and never be changed.
        """
        if key in self._derived:
            return cast(T, self._derived[key])
        self._derived[key] = made = make()
        return made


class Engine(ABC):
    """What holds a snapshot in shards. All that privacy asks of it is that a unit's rows are in one shard."""

    @abstractmethod
    def shards(self) -> Iterator[Rows]:
        """The same shards in the same order, each time."""

    def total(self, of_shard: Callable[[Rows], Integers]) -> Integers:
        """The sum over all shards. On a cluster, nothing else reaches the driver."""
        totals = map(of_shard, self.shards())
        return sum(totals, next(totals))
