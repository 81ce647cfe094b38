"""What all the statistics of a table share."""

import math
from dataclasses import dataclass

from veilpress.arrays import Floats
from veilpress.mechanisms.tallies import Grouping
from veilpress.products.tables.case_weights import CaseWeights
from veilpress.products.tables.grid import Grids
from veilpress.products.tables.groups import Groups
from veilpress.products.tables.history import History
from veilpress.products.tables.population import Population

_UNEVEN_WEIGHTS = 3.0
"""Case weights give units' sizes a heavy tail if their own 1 + CV² is this or more. Those of the CPS have 1.4."""


@dataclass(frozen=True)
class Setting:
    population: Population
    grids: Grids
    groups: Groups
    grouping: Grouping
    """With one contribution from each unit in each of its cells."""
    sample: float
    min_units: int
    max_rows: int | None
    shrinkage: bool
    history: History
    needs_clip: bool
    """Whether a unit can count for more than 1 in all groups together, case weights aside."""
    case_weights: CaseWeights | None = None
    """For the statistics that are weighted."""
    scale: Floats | float = 1.0
    """What a row typically counts for in each group."""
    per_case: Floats | float = 1.0
    """What one of a group's effective rows counts for: Σw² / Σw. Chance goes by their number."""

    @property
    def unevenness(self) -> float:
        """Of what the units count for."""
        return self.case_weights.units.unevenness if self.case_weights else self.population.unevenness

    @property
    def by_case_weight(self) -> float:
        """Roughly, the share of a long unit's length that is there for one row's case weight, and not for many rows."""
        return min(1 / self.population.mean_rows, 1) if self.case_weights else 0.0

    @property
    def giant(self) -> float:
        """What the largest unit to be expected has in the sample, if the sizes have a heavy tail, and otherwise 0."""
        rows, weights = self.population.giant, self.case_weights
        if not (weights and self.population.sizes and (rows or weights.rows.unevenness >= _UNEVEN_WEIGHTS)):
            return rows
        return weights.units.largest * weights.scale if weights.units.seen else math.inf

    @property
    def has_giants(self) -> bool:
        """Whether a unit that the noise hides could have a good part of a cell's rows."""
        return self.giant > 0 and (self.max_rows is None or self.case_weights is not None)

    @property
    def is_open_ended(self) -> bool:
        """Whether nothing public limits such a unit."""
        return self.giant > 0 and self.max_rows is None

    @property
    def odds(self) -> float:
        """The variance that sampling gives a count of rows, for each 1 that is counted."""
        return 1 / self.sample - 1

    @property
    def sampling(self) -> Floats | float:
        """The same for each group's count, whatever its rows weigh."""
        return self.odds * self.per_case
