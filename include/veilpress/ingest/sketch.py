"""A sketch of an extract's rows: a few small counts, taken while reading, by which periods are compared.

Sketches of the parts of an extract add up to the sketch of the whole, in any order. No row depends on a sketch.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from veilpress.ingest.hashing import Hashes
from veilpress.spec.dataset import Spec

PERCENTILE_STEP = 5
"""A measure is described by its 5th, 10th, ... and 95th percentile."""

_UNIT_HASHES = 4096
"""Units are counted from this many least hashes (Beyer et al. 2007): exactly up to it, and to about 1.6% beyond."""
_DROPPED_BITS = 46
"""Of a double's 52 bits of fraction. The 6 that stay make bins under 1.6% wide, and keep whole numbers up to 128."""


@dataclass(repr=False)
class Sketch:
    codes: defaultdict[str, Counter[int]] = field(default_factory=lambda: defaultdict(Counter))
    """By dimension, the rows of each place in the code list."""
    bins: defaultdict[str, Counter[int]] = field(default_factory=lambda: defaultdict(Counter))
    """By measure, the rows whose values have the same leading bits. The bins do not depend on the spec's bounds."""
    days: Counter[int] = field(default_factory=Counter)
    """The rows of each day of the period, from 0, where a column gives the period."""
    buckets: Counter[int] = field(default_factory=Counter)
    """The rows whose keyed hashes end in each byte. Extracts that share nearly all rows have nearly the same counts."""
    least_units: Hashes = field(default_factory=lambda: np.empty(0, np.uint64))
    """The least distinct hashes of units, in order. They are never stored."""

    def add_rows(self, spec: Spec, rows: pa.RecordBatch, hashes: Hashes) -> None:
        for name in spec.code_lists:
            for column in spec.several.get(name, [name]):
                self.codes[name].update(_counted(rows[column].drop_null().to_numpy()))
        for name in spec.measures:
            leading = rows[name].drop_null().to_numpy().view(np.uint64) >> np.uint64(_DROPPED_BITS)
            self.bins[name].update(_counted(leading.view(np.int64)))
        self.buckets.update(_counted(hashes.astype(np.uint8)))

    def add_days(self, since_first_day: NDArray[np.timedelta64]) -> None:
        self.days.update(_counted(since_first_day.view(np.int64)))

    def add_units(self, hashes: Hashes) -> None:
        if len(self.least_units) == _UNIT_HASHES:
            hashes = hashes[hashes < self.least_units[-1]]
        distinct = pc.unique(pa.array(np.concatenate([self.least_units, hashes]))).to_numpy()
        self.least_units = np.sort(distinct)[:_UNIT_HASHES]

    def __iadd__(self, other: "Sketch") -> Self:
        for own, others in ((self.codes, other.codes), (self.bins, other.bins)):
            for name, counts in others.items():
                own[name].update(counts)
        self.days.update(other.days)
        self.buckets.update(other.buckets)
        self.add_units(other.least_units)
        return self

    def as_json(self, spec: Spec, rows: int) -> dict[str, Any]:
        """With codes by name, since their places mean nothing under another period's code list."""
        return {
            "units": rows if spec.unit == "row" else min(self._units(), rows),
            "codes": {
                name: {spec.code_lists[name].codes[place]: count for place, count in sorted(counts.items())}
                for name, counts in self.codes.items()
            },
            "measures": {name: _distribution(bins) for name, bins in self.bins.items() if bins},
            "days": sorted(map(list, self.days.items())),
            "buckets": [self.buckets[byte] for byte in range(256)],
        }

    def _units(self) -> int:
        if len(self.least_units) < _UNIT_HASHES:
            return len(self.least_units)
        return round((_UNIT_HASHES - 1) * 2**64 / int(self.least_units[-1]))


def _counted(numbers: NDArray[np.integer[Any]]) -> dict[int, int]:
    counts = np.bincount(numbers)
    (found,) = (counts > 0).nonzero()
    return dict(zip(found.tolist(), counts[found].tolist(), strict=True))


def _distribution(bins: Counter[int]) -> dict[str, Any]:
    values = (np.array(list(bins), np.uint64) << np.uint64(_DROPPED_BITS)).view(np.float64)
    counts, shares = np.array(list(bins.values())), np.arange(PERCENTILE_STEP, 100, PERCENTILE_STEP) / 100
    return {
        "count": int(counts.sum()),
        "zeros": int(counts[values == 0].sum()),
        "is_flag": bool(np.isin(values, (0, 1)).all()),
        "quantiles": np.quantile(values, shares, weights=counts, method="inverted_cdf").tolist(),
    }
