"""The true quartiles, and an estimate's distance from them."""

import duckdb
import numpy as np

from benchmarks.peers import with_duckdb
from benchmarks.peers.work import Work


class Truth:
    """For the whole extract, before sampling, in the cells that have 100 employers or more."""

    def __init__(self, work: Work) -> None:
        query = f"SELECT occupation, region, count(*) FROM ({with_duckdb.CONTRIBUTIONS}) GROUP BY ALL"
        employers = work.by_cell(*zip(*duckdb.execute(query, {"file": work.file}).fetchall(), strict=True))
        self.judged = employers >= 100
        self._quartiles = with_duckdb.estimate(work)[self.judged]

    def errors(self, estimates: np.ndarray) -> np.ndarray:
        return np.abs(estimates[self.judged] / self._quartiles - 1)
