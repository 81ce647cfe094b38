"""Error and coverage of each aggregate of `veilpress query`, against the exact answer, with real noise."""

import argparse
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow.parquet as pq

from benchmarks.targets import markdown
from veilpress.home import Home
from veilpress.ingest.reading import read_extract
from veilpress.pipeline.rehearsal import rehearse
from veilpress.products.query.deriving import PRODUCT, with_query
from veilpress.spec.loading import load_spec
from veilpress.spec.periods import Period


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("spec", "period", "dimension", "measure"):
        parser.add_argument(name)
    parser.add_argument("--rho", type=Decimal, default=Decimal("0.1"))
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--least", type=int, default=200, help="score the groups with at least this many units")
    options = parser.parse_args()
    spec, period, measure = load_spec(options.spec), Period.parse(options.period), options.measure
    with TemporaryDirectory() as scratch:
        home = Home.from_environment({"VEILPRESS_HOME": f"{scratch}/home"})
        rows = pq.read_table(read_extract(spec, period, None, Path(scratch), home).rows)
    frame = rows.to_pandas()
    frame[measure] = frame[measure].clip(*spec.measures[measure].bounds)
    groups = frame.groupby(options.dimension)
    units = groups["_unit"].nunique()
    exact = {
        f"COUNT(DISTINCT {spec.unit_name})": units,
        "COUNT(*)": groups.size(),
        f"SUM({measure})": groups[measure].sum(),
        f"AVG({measure})": groups[measure].mean(),
        f"MEDIAN({measure})": groups[measure].median(),
    }
    scored, lines = units.index[units >= options.least], []
    for aggregate, truth in exact.items():
        sql = f"SELECT {options.dimension}, {aggregate} FROM {spec.name} GROUP BY 1"
        derived, true = with_query(spec, sql, rho=options.rho), truth[scored].to_numpy()
        answers = [rehearse(derived, PRODUCT, period, rows).tables[0].data for _ in range(options.runs)]
        value, low, high = (
            np.array([each[f"value_1{end}"].to_numpy()[scored.astype(int)] for each in answers], float)
            for end in ("", "_low", "_high")
        )
        error = np.median(np.nan_to_num(np.abs(value / true - 1), nan=1))
        lines.append([f"`{aggregate}`", f"{error:.1%}", f"{((low <= true) & (true <= high)).mean():.0%}"])
    print(f"{len(scored)} groups")
    print(markdown(["Aggregate", "Median error", "Intervals that hold the exact value"], lines))


if __name__ == "__main__":
    main()
