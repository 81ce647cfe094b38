"""The exact answer by a bare DuckDB query, with no privacy. Speed is measured against it."""

import duckdb
import numpy as np

from benchmarks.peers.work import QUANTILES, Work, perform

CONTRIBUTIONS = """
    SELECT employer_id, occupation, region, median(annual_pay) AS pay
    FROM read_parquet($file) GROUP BY employer_id, occupation, region
"""


def estimate(work: Work) -> np.ndarray:
    query = f"SELECT occupation, region, quantile_cont(pay, {list(QUANTILES)}) FROM ({CONTRIBUTIONS}) GROUP BY ALL"
    return work.by_cell(*zip(*duckdb.execute(query, {"file": work.file}).fetchall(), strict=True))


if __name__ == "__main__":
    perform(estimate)
