"""One release's figures of a table, as operands."""

from dataclasses import dataclass

import numpy as np

from veilpress.arrays import Arrays, Integers
from veilpress.products.tables.carried import carried_as, figures_of, is_format_1
from veilpress.products.tables.figures import Spread
from veilpress.products.tables.history import aligned
from veilpress.products.tables.indicators.operands import Operand
from veilpress.products.tables.layout import relative_error
from veilpress.products.tables.plan import TablePlan

_SHARED_IN_AVERAGES = 0.5
"""How much of the bias of a mean or a quantile other rows have too. Tuned on the calibration benchmark."""


@dataclass(frozen=True)
class Source:
    table: TablePlan
    carried: Arrays
    """What the table passed on in that release."""

    @property
    def names(self) -> Integers:
        found: Integers = self.carried["names"]
        return found

    def has(self, column: str) -> bool:
        return carried_as(self.table, column) in self.carried

    def coverage(self, names: Integers) -> Integers | None:
        """Version 0.1.0 did not record what its rows covered."""
        if "coverage" not in self.carried:
            return None
        order = np.argsort(self.names)
        found: Integers = self.carried["coverage"][order[np.searchsorted(self.names, names, sorter=order)]]
        return found

    def operand(self, column: str, names: Integers, covers: Integers | None, mean: bool) -> Operand:
        """For rows that the release has. One that `covers` something else today is broken.

        With `mean` it is what each contribution adds: the mean behind a sum, and 1 for a count.
        """
        stored = self.carried[carried_as(self.table, column)]
        figures, unchecked = figures_of(stored, later=figures_of(stored)), is_format_1(stored)
        empty = relative_error(figures) > self.carried.get("max_error", np.inf)
        spread = self.carried.get(carried_as(self.table, column, "spread"))
        if mean:
            is_sum, ones = self.table.resolve(column)[1] == "sum", np.ones(len(self.names))
            stand_in = np.outer([1, -np.inf, np.inf, 1, 0, 0] if is_sum else [1, 1, 1, 1, 0, 0], ones)
            figures, spread = figures_of(self.carried.get(carried_as(self.table, column, "mean"), stand_in)), None
        if spread is None:
            reaches = [figures.direct, figures.direct - figures.low, figures.high - figures.direct]
            shared = 1.0 if unchecked else _SHARED_IN_AVERAGES * figures.lasting
        else:
            *reaches, shared = Spread.unpacked(spread, figures.direct)
        lines = np.broadcast_arrays(
            np.where(empty, np.nan, figures.value),
            figures.low,
            figures.high,
            *reaches,
            figures.lasting,
            shared,
            figures.borrowed,
            np.isinf(figures.high) & np.isfinite(figures.low),
            self.carried.get(carried_as(self.table, column, "broken"), False),
            unchecked,
            self.carried.get("follow_up_cut_short", False),
        )
        found = Operand(*aligned(np.array(lines, np.float64), self.names, names))
        if covers is not None and (covered := self.coverage(names)) is not None:
            found.broken[covered != covers] = 1
        return found
