"""The series that `veilpress plan --years` forecasts, beside the same releases of the true series.

A forecast is given the first two extracts, and models the others. The later periods are compared: those of the second
half of the series. Beside it is what repeating the second extract unchanged would have forecast.
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks.targets import figure, markdown
from harness.calibration.cases import QUARTILES, dimension, measure, spec_of
from harness.scoring import read_snapshot
from veilpress.assess.plan.forecast import Horizon, forecast
from veilpress.assess.plan.scoring import Score, pooled
from veilpress.assess.plan.stand_in import StandIn
from veilpress.assess.plan.trials import TrialSetting
from veilpress.demo import simulate
from veilpress.demo.project import SPECS
from veilpress.spec.budget import CostSpec
from veilpress.spec.dataset import Spec
from veilpress.spec.loading import load_spec
from veilpress.spec.periods import Period

GIVEN = 2
FACTOR = 1.5


@dataclass(frozen=True)
class TrueSeries:
    spec: Spec
    first: Period
    snapshots: list[pa.Table]
    setting: TrialSetting

    def later_half(self, rows_of: Callable[[int], pa.Table | None], runs: int) -> dict[str, Score]:
        def later(period: Period) -> pa.Table | None:
            return rows_of((period.first_month - self.first.first_month) // period.months)

        (name,) = self.spec.products
        stand_in, horizon = (
            StandIn(self.snapshots[0], "file", "", later=later),
            Horizon(self.first, len(self.snapshots)),
        )
        years = forecast(self.spec, {name: self.setting}, stand_in, horizon, runs)[name].years
        years = years[len(years) // 2 :]
        return {table: pooled([year.trial.tables[table] for year in years]) for table in years[0].trial.tables}


def simulated(example: str, extracts: Iterator[pa.Table], quarters: int, rho: str) -> TrueSeries:
    spec, first = load_spec(SPECS / f"{example}.yaml"), simulate.FIRST_QUARTER
    (product,) = spec.products.values()
    with TemporaryDirectory() as folder:
        simulate.write_extracts(Path(folder), islice(extracts, quarters), quarters)
        spec = spec.changed(source={"path": f"{folder}/{{period}}.parquet"})
        snapshots = [read_snapshot(spec, first.shifted(number)) for number in range(quarters)]
    return TrueSeries(spec, first, snapshots, TrialSetting(Decimal(rho), product.min_units, product.sample))


def on_allowance(series: TrueSeries) -> TrueSeries:
    """With an allowance of ρ 0.6, and ordinary charges that take another tenth of ε 7 over 40 quarters."""
    ((name, product),), budget = series.spec.products.items(), series.spec.budget
    budget = {"account": budget.account, "caps": [budget.caps[-1]], "allowance": {"rho": "0.6"}}
    product = product.model_copy(update={"cost": CostSpec(rho=Decimal("0.002"), allowance=Decimal("0.08"))})
    setting = replace(series.setting, rho=Decimal("0.602"), allowance_part=Fraction(600, 602))
    return replace(series, spec=series.spec.changed(budget=budget, products={name: product}), setting=setting)


def real(file: Path, periods: str, unit: str, by: list[str], value: dict, table: dict, rho: str) -> TrueSeries:
    """A dimension's codes are the values that the file has 100 times or more. Nothing here is published."""
    counts = {name: pc.value_counts(pq.read_table(file, columns=[name])[name].drop_null()).to_pylist() for name in by}
    columns = {
        name: dimension([each["values"] for each in own if each["counts"] >= 100]) for name, own in counts.items()
    }
    table = {"by": by, "measure": next(iter(value))} | table
    product = {"kind": "tables", "cost": {"rho": rho}, "tables": {"table": table}}
    first = Period.parse(periods.partition("..")[0])
    spec = spec_of(columns | value, unit, product, path=str(file), period_column="period").changed(
        period=first.frequency
    )
    snapshots = [read_snapshot(spec, period) for period in Period.parse_range(periods, first.frequency)]
    return TrueSeries(spec, first, snapshots, TrialSetting(Decimal(rho), 10, 1))


def all_series(data: Path | None) -> Iterator[tuple[str, TrueSeries]]:
    """Each at about the cost at which ε 7 lasts ten years."""
    yield "Simulated payroll, 40 quarters", simulated("example_payroll", simulate.payroll(100_000), 40, "0.0167")
    stays = simulated("example_health", simulate.hospital_stays(30_000), 40, "0.0167")
    yield "Simulated stays on an allowance, 40 quarters", on_allowance(stays)
    if data:
        pay, per_unit = {"salary": measure(5_000, 400_000, "log")}, {"statistics": ["units", *QUARTILES]}
        file = data / "pay_illinois_schools_2009_2012.parquet"
        yield "Illinois schools, 4 years", real(file, "2009..2012", "employer_id", ["position"], pay, per_unit, "0.067")
        paid, per_row = {"payment": measure(-5_000, 100_000)}, {"per": "row", "statistics": ["rows", "mean", "p50"]}
        file, by = data / "health_desynpuf_inpatient_SYNTHETIC.parquet", ["state_ssa"]
        yield "Medicare, 6 quarters", real(file, "2008Q2..2009Q3", "patient_id", by, paid, per_row, "0.0167")
        yield "Medicare, 11 quarters", real(file, "2008Q2..2010Q4", "patient_id", by, paid, per_row, "0.0167")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with the real data sets that docs/method.md names")
    options, factors = parser.parse_args(), []
    print(markdown(["Series", "Figure", "True", "Forecast", "Repeated unchanged"], []))
    for name, series in all_series(options.data):
        rows, runs = series.snapshots, max(1, 40 // len(series.snapshots))
        ways = (
            rows.__getitem__,
            dict(enumerate(rows[:GIVEN])).get,
            lambda number, rows=rows: rows[min(number, GIVEN - 1)],
        )
        scores = [series.later_half(way, runs) for way in ways]
        for table, true in scores[0].items():
            lines = {
                f"Error of {each}": [one[table].statistics[each].error for one in scores] for each in true.statistics
            }
            for what, found in (lines | {"Cells published": [one[table].share for one in scores]}).items():
                factors.append(np.exp(np.abs(np.log(np.divide(found[1:], found[0])))))
                print("|", " | ".join([name, f"{table}: {what}", *(f"{each:.2%}" for each in found)]), "|", flush=True)
    modelled, repeated = np.transpose(factors)
    figure("The largest factor between the forecast and the true series", modelled.max(), at_most=FACTOR)
    figure("  the median factor", np.median(modelled))
    figure("With an extract that is repeated unchanged: the largest factor", repeated.max())
    figure("  the median factor", np.median(repeated))


if __name__ == "__main__":
    main()
