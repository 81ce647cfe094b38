"""Synthetic rows, and a table that says how faithful they are."""

import json
import math
from collections.abc import Sequence
from functools import cached_property
from importlib.util import find_spec

import numpy as np
import pyarrow as pa

from veilpress.arrays import Arrays, Integers
from veilpress.errors import UsageError
from veilpress.mechanisms.marginals import Grid
from veilpress.mechanisms.protocol import Measurer
from veilpress.products.kind import Kind
from veilpress.products.synthetic.graphical_model import Marginal, draw_rows
from veilpress.products.synthetic.selection import measure_marginals
from veilpress.publish.result import Result, Table
from veilpress.spec.products.synthetic import SyntheticSpec

_MOST_CODES = 2000

_FIDELITY = {
    "columns": "The columns whose joint distribution is compared.",
    "fitted": "Whether the model was fitted to this marginal. Those that it was not fitted to are the fairer test.",
    "distance": "The total variation distance between the synthetic rows and a noisy count of the real ones.",
    "noise": "The distance that the count's noise alone would give, on average.",
}


class Synthetic(Kind[SyntheticSpec]):
    """The planner and estimator of synthetic rows."""

    def check(self) -> None:
        if find_spec("mbi") is None:
            raise UsageError('Synthetic rows need the library mbi. Install Veilpress with its extra "synthetic".')
        for name, size in self._grid.sizes.items():
            if not 1 <= size <= _MOST_CODES:
                raise UsageError(
                    f'"{name}" has {size} codes or bins, and synthetic rows take from 1 to {_MOST_CODES}. '
                    "Use a coarser column, or bounds that hold a whole number."
                )

    def plan(self, measurer: Measurer) -> Arrays:
        marginals = measure_marginals(measurer, self._grid)
        listing = json.dumps([[each.clique, each.sd, each.fitted] for each in marginals])
        return {"marginals": np.array(listing)} | {str(number): each.counts for number, each in enumerate(marginals)}

    def estimate(self, measurement: Arrays) -> Result:
        marginals = [
            Marginal(tuple(clique), measurement[str(number)], sd, fitted)
            for number, (clique, sd, fitted) in enumerate(json.loads(measurement["marginals"].item()))
        ]
        fitted = [each for each in marginals if each.fitted]
        codes = draw_rows(self._grid, fitted, self.product.rows)
        columns = {name: self._values(name, each) for name, each in codes.items()}
        rows = pa.table({"synthetic": np.ones(len(codes[self.product.columns[0]]), bool)} | columns)
        return Result(
            "These rows are synthetic: none of them describes anybody. They were drawn from a model that was fitted "
            "to noisy counts of single columns and of some pairs. Other relations between columns may be lost or "
            "false; the fidelity table says how close the rows come.",
            {
                "synthetic": True,
                "marginals": [list(clique) for clique in dict.fromkeys(each.clique for each in fitted)],
                "edges": {name: list(edges) for name, edges in self._grid.edges.items()},
                "rows_per_unit": self._grid.rows_per_unit,
                "sample": self.product.sample,
            },
            (
                Table("synthetic_rows", rows, descriptions={"synthetic": "Always true: this row is made up."}),
                Table("fidelity", _fidelity(marginals, codes), ("columns",), descriptions=_FIDELITY),
            ),
        )

    @cached_property
    def _grid(self) -> Grid:
        edges = {name: self._edges(name) for name in self.product.columns if name in self.spec.measures}
        sizes = {
            name: len(edges[name]) - 1 if name in edges else len(self.spec.code_lists[name])
            for name in self.product.columns
        }
        return Grid(sizes, edges, 1 if self.spec.unit == "row" else self.product.rows_per_unit)

    def _edges(self, name: str) -> tuple[float, ...]:
        measure, whole = self.spec.measures[name], name in self.product.whole_numbers
        low, high = measure.bounds
        if whole:
            low, high = math.ceil(low), math.floor(high) + 1
        edges = (np.geomspace if measure.scale == "log" else np.linspace)(low, high, self.product.bins + 1)
        return tuple((np.unique(edges.round()) if whole else edges).tolist())

    def _values(self, name: str, codes: Integers) -> pa.Array:
        """A measure's value is drawn evenly from its bin."""
        if name not in self._grid.edges:
            return pa.array(self.spec.code_lists[name].codes).take(codes)
        edges, random = np.array(self._grid.edges[name]), np.random.default_rng()
        if name in self.product.whole_numbers:
            return pa.array(random.integers(edges[codes].astype(np.int64), edges[codes + 1].astype(np.int64)))
        digits = 3 - math.floor(math.log10(np.diff(edges).min()))
        return pa.array(random.uniform(edges[codes], edges[codes + 1]).round(digits).clip(edges[0], edges[-1]))


def _fidelity(marginals: Sequence[Marginal], codes: Arrays) -> pa.Table:
    total = max(1.0, float(min(marginals, key=lambda each: each.counts.size * each.sd**2).counts.sum()))
    lines = {}
    for each in sorted(marginals, key=lambda each: -each.sd):  # Of two counts of one marginal, the better one stays.
        cell = np.ravel_multi_index([codes[name] for name in each.clique], each.counts.shape)
        shares = np.bincount(cell, minlength=each.counts.size) / len(cell)
        lines[each.clique] = {
            "columns": " × ".join(each.clique),
            "fitted": each.fitted,
            "distance": round(float(np.abs(shares - each.counts.ravel() / total).sum()) / 2, 4),
            "noise": round(math.sqrt(2 / math.pi) * each.sd * each.counts.size / total / 2, 4),
        }
    return pa.Table.from_pylist([lines[clique] for clique in sorted(lines, key=lambda clique: (len(clique), clique))])
