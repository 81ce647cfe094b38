"""A product's first rounds: how many units there are, how uneven they are, and which columns have gaps."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from veilpress.mechanisms.tallies import Gaps, UnitRows
from veilpress.products.tables.budget import SubBudget
from veilpress.products.tables.case_weights import CaseWeights
from veilpress.products.tables.outliers import measure_sizes
from veilpress.products.tables.profile import Outliers, Profile

_COUNT_SD, _COUNT_SHARES = 40, (0.001, 0.02)
"""The noise that is wanted in the number of units, and the least and the most that it may take of the cost."""
_PROFILE_UNITS, _PROFILE_SHARES = 2000, (0.005, 0.03)
"""The same for a class of sizes, as one in so many of all the units."""
_GAP_SHARE, _GAP_SURE = 0.01, 4.0
"""What looking for gaps takes, and the standard deviations from which a column is believed to have some."""


@dataclass(frozen=True)
class Population:
    units: float
    sizes: Profile | None
    """The units by their sampled rows. There is none where each row is a unit."""
    gaps: frozenset[str]
    """The columns that some rows were seen to lack."""
    case_weights: Mapping[str, CaseWeights] = field(default_factory=dict)
    outliers: Outliers | None = None

    @classmethod
    def survey(
        cls, budget: SubBudget, row_is_unit: bool, columns: tuple[str, ...], weights: Mapping[str, float]
    ) -> "Population":
        """`columns` are those that some tables use and others do not. `weights` has each weight's upper bound."""
        answer = budget.ask(UnitRows(), 1.0, budget.share_for(_COUNT_SD, *_COUNT_SHARES))
        units, sizes, gaps = max(float(answer.values[0, 0]), answer.sd), None, frozenset[str]()
        outliers = None
        if not row_is_unit:
            sizes, outliers = measure_sizes(budget, budget.share_for(units / _PROFILE_UNITS, *_PROFILE_SHARES))
        if columns:
            answer = budget.ask(Gaps(columns), 1.0, _GAP_SHARE)
            found = answer.values[0] > _GAP_SURE * answer.sd
            gaps = frozenset(name for name, lacking in zip(columns, found, strict=True) if lacking)
        seen = {name: CaseWeights.survey(budget, name, most, units, row_is_unit) for name, most in weights.items()}
        return cls(units, sizes, gaps, seen, outliers)

    @property
    def unevenness(self) -> float:
        return self.sizes.unevenness if self.sizes else 1.0

    @property
    def mean_rows(self) -> float:
        return self.sizes.mean if self.sizes else 1.0

    @property
    def giant(self) -> float:
        """The sampled rows of the largest unit to be expected, if the sizes have a heavy tail, and otherwise 0.

        Sizes that the noise hides altogether may be anything.
        """
        if self.sizes is None:
            return 0.0
        if not self.sizes.seen:
            return math.inf
        return self.sizes.largest if self.sizes.has_heavy_tail else 0.0
