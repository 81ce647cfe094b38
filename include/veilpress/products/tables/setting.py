"""What all the statistics of a table share."""

from dataclasses import dataclass

from veilpress.mechanisms.tallies import Grouping
from veilpress.products.tables.grid import Grids
from veilpress.products.tables.groups import Groups
from veilpress.products.tables.history import History
from veilpress.products.tables.population import Population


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

    @property
    def has_giants(self) -> bool:
        """Whether a unit that the noise hides could have a good part of a cell's rows."""
        return self.max_rows is None and self.population.giant > 0

    @property
    def odds(self) -> float:
        """The variance that sampling gives a count, for each 1 that is counted."""
        return 1 / self.sample - 1
