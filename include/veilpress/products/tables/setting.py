"""What all the statistics of a table share."""

from dataclasses import dataclass

import numpy as np

from veilpress.arrays import Floats
from veilpress.mechanisms.tallies import Grouping
from veilpress.products.tables.history import History
from veilpress.products.tables.pieces import Pieces


@dataclass(frozen=True)
class Setting:
    pieces: Pieces
    ballot: Grouping
    sample: float
    shrinkage: bool
    history: History

    @property
    def power(self) -> float:
        """See `Profile.power`."""
        return 1.1 if self.ballot.per_row else 1.7

    def scatter(self, votes: Floats, lost: Floats, lump: float) -> Floats:
        """The variance that sampling and clipping give the average of a measured piece, for votes of variance 1."""
        pieces = self.pieces
        together = np.where(pieces.measured < pieces.cube.cells, 1.0, 2.0)  # A unit may have several votes in a rest.
        if self.ballot.per_row:
            together = np.maximum(together, 0.2 * lump / pieces.weight)
        return np.asarray((1 / self.sample - 1) / votes + 0.48 * lost * np.minimum(together / votes, 0.4))
