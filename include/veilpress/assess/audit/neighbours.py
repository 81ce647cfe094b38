"""Snapshots made from a spec: ordinary units, and hostile ones to add to them.

Ordinary units never use a column's last code or text, or the ends of a measure's range, so that code which reads its
domain from the rows behaves differently once a hostile unit does.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from veilpress.arrays import Floats
from veilpress.assess.plan.simulation import value_at
from veilpress.client import RandomisedResponse, Rappor
from veilpress.measure.rows import UNIT, Layout
from veilpress.spec.dataset import Spec
from veilpress.spec.products.local import LocalSpec

_GIANT = 600
_WORDS = ("alpha", "beta", "gamma", "omega")

Columns = Mapping[str, NDArray[Any]]


class Neighbours:
    def __init__(self, spec: Spec, product: str, seed: int) -> None:
        self.layout = Layout.of(spec, product)
        self._spec, self._product = spec, spec.products[product]
        self._random = np.random.default_rng(seed)

    def ordinary(self, units: int) -> pa.Table:
        """The columns go together, and a few cells are large, so that a planner finds things to follow up."""
        sizes = np.ones(units, int) if self._spec.unit == "row" else self._random.geometric(0.4, units)
        unit = np.repeat(np.arange(units), sizes)
        lean = self._random.random(units)[unit]

        def position() -> Floats:
            return np.where(self._random.random(len(unit)) < 0.6, lean, self._random.random(len(unit)))

        columns: dict[str, NDArray[Any]] = {
            name: position() ** max(1, np.log(size)) * max(size - 1, 1) for name, size in self.layout.sizes.items()
        }
        columns |= {name: self._value(name, 0.2 + 0.6 * position()) for name in self.layout.bounds}
        columns |= {name: self._random.choice(self._texts(name)[:-1], len(unit)) for name in self.layout.texts}
        return self._table(unit, columns)

    def hostile(self, first_id: int) -> Iterator[tuple[str, pa.Table]]:
        """What each is, and its rows. Where each row is a unit, it has just the first of them."""
        anywhere, common = self._rows(_GIANT), self._rows(_GIANT, 0, 0.5)
        broken = {name: np.resize([size, -1, 2**31 - 1, 0], _GIANT) for name, size in self.layout.sizes.items()}
        broken |= {name: np.resize([np.nan, np.inf, -np.inf, 1e308, -1e308], _GIANT) for name in self.layout.bounds}
        broken |= {name: np.resize(np.array([None, *self._texts(name)]), _GIANT) for name in self.layout.texts}
        units = {
            "a giant at the top of the commonest cell": (_GIANT, self._rows(_GIANT, 0, 1)),
            "a giant at the bottom of the commonest cell": (_GIANT, self._rows(_GIANT, 0, 0)),
            "a giant that is everywhere": (_GIANT, anywhere),
            "a unit with codes that no other has": (40, self._rows(40, 1, 1)),
            "a unit with one row": (1, common),
            "a unit beyond the bounds": (40, self._rows(40, 0, 3)),
            "a unit with NaN and infinities": (_GIANT, {**common, **{n: broken[n] for n in self.layout.bounds}}),
            "a unit with codes outside the lists": (_GIANT, {**anywhere, **broken}),
        }
        for number, (what, (rows, columns)) in enumerate(units.items()):
            unit = np.full(1 if self._spec.unit == "row" else rows, first_id + number)
            yield what, self._table(unit, {name: values[: len(unit)] for name, values in columns.items()})

    def reordered(self, table: pa.Table, shuffle: bool) -> pa.Table:
        """The same units under other ids."""
        if UNIT in table.column_names:
            ids = table[UNIT].to_numpy()
            table = table.set_column(0, UNIT, pa.array(self._random.permutation(ids.max() + 1)[ids]))
        return table.take(self._random.permutation(len(table))) if shuffle else table

    def _rows(self, count: int, code: float | None = None, value: float | None = None) -> Columns:
        """Rows at one position in each code list and range, from 0 to 1, or else anywhere."""

        def at(position: float | None) -> Floats:
            return self._random.random(count) if position is None else np.full(count, float(position))

        def picked(size: int) -> NDArray[Any]:
            return np.minimum(at(code) * size, size - 1).astype(int)

        columns = {name: picked(size) for name, size in self.layout.sizes.items()}
        columns |= {name: self._value(name, at(value)) for name in self.layout.bounds}
        return columns | {
            name: np.array(self._texts(name))[picked(len(self._texts(name)))] for name in self.layout.texts
        }

    def _value(self, name: str, position: Floats) -> Floats:
        return value_at(self._spec.measures[name], position)

    def _texts(self, name: str) -> list[str]:
        """What a text column may hold. In a survey that is reports, the heaviest first, and a malformed one."""
        surveys = self._product.questions.values() if isinstance(self._product, LocalSpec) else ()
        reports: list[str] = []
        for mechanism in (survey.randomiser() for survey in surveys if survey.column == name):
            if isinstance(mechanism, RandomisedResponse):
                reports += mechanism.answers
            else:
                bits = mechanism.bits if isinstance(mechanism, Rappor) else len(mechanism.answers)
                reports += [f"c0b{(pattern * bits)[:bits]}" for pattern in ("1", "0", "10", "001")]
        return [*reports, "c9999b1"] if reports else list(_WORDS)

    def _table(self, unit: NDArray[Any], columns: Columns) -> pa.Table:
        arrays = {} if self._spec.unit == "row" else {UNIT: pa.array(unit, pa.int64())}
        arrays |= {name: pa.array(columns[name].astype(np.int32)) for name in self.layout.sizes}
        arrays |= {name: pa.array(columns[name], pa.float64()) for name in self.layout.bounds}
        arrays |= {name: pa.array(columns[name].tolist(), pa.string()) for name in self.layout.texts}
        return pa.table(arrays or {"_row": pa.array(unit)})
