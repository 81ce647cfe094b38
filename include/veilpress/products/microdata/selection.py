"""Which rows a recipient may have, given those that they already have."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from veilpress.arrays import Integers
from veilpress.errors import ExtractError
from veilpress.products.microdata.columns import Columns
from veilpress.products.microdata.footprints import Footprint, Marks, Terms
from veilpress.products.microdata.generalising import Generalisation, allowance, generalise, requirements_of
from veilpress.products.microdata.grouping import Flags, extent
from veilpress.products.microdata.intersection import View, exposed, view_of


@dataclass(frozen=True)
class Selection:
    kept: Flags
    """For each row of the snapshot."""
    overlapping: tuple[str, ...]
    """The recipient's earlier releases that have some of these units."""


@dataclass(frozen=True)
class Draft:
    """A snapshot that has been generalised. It depends on no other release, so a process need make it only once."""

    columns: Columns
    marks: Marks
    generalisation: Generalisation

    @classmethod
    def of(cls, columns: Columns, key: bytes) -> "Draft":
        return cls(columns, Marks(columns, key), generalise(columns))

    @cached_property
    def units(self) -> Integers:
        units = self.columns.records.units
        return np.arange(len(self.columns)) if units is None else units

    def select(self, terms: Terms, earlier: Sequence[Footprint]) -> Selection:
        """Withhold the units that the earlier releases would expose, and those that their going exposes in turn."""
        views = [view for footprint in earlier if (view := view_of(footprint, terms, self.marks, self.units))]
        current, requirements = self.generalisation, requirements_of(self.columns.product)
        while views and current.kept.any():
            new = View(terms, self.units[current.kept], current.classes[current.kept], self._sensitive(current.kept))
            at_risk = exposed(new, views, extent(self.units))
            if not at_risk.any():
                break
            current = current.without(at_risk[self.units], self.columns.records, requirements)
        return Selection(current.kept, tuple(view.terms.release for view in views))

    def check(self, selection: Selection, report: str) -> None:
        product, withheld = self.columns.product, np.count_nonzero(self.generalisation.kept & ~selection.kept)
        if withheld > allowance(product.max_withheld, len(self.columns)) or not selection.kept.any():
            raise ExtractError(
                f'"{product.recipient}" already has {", ".join(selection.overlapping)}, and intersecting that with '
                "these rows would break k or l for some units. Nothing was released. Generalise as before or more "
                f"coarsely, or raise max_withheld to leave those units out. The report at {report} says how many."
            )

    def footprint(self, terms: Terms, kept: Flags) -> Footprint:
        tokens = np.array([self.marks.tokens(mark) for mark in terms.marks])[:, kept]
        return Footprint(terms, tokens, self.generalisation.classes[kept], self._sensitive(kept))

    def _sensitive(self, kept: Flags) -> Integers:
        columns = [column.values for column in self.columns.records.sensitive]
        return np.array(columns, np.int64).reshape(len(columns), len(kept))[:, kept]
