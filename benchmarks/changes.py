"""Which ordinary changes of real series pass the comparison with the period before, and which mistakes are caught."""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.targets import figure, markdown
from harness.calibration.cases import dimension, measure, spec_of
from veilpress.home import Home
from veilpress.ingest.reading import read_extract
from veilpress.spec.dataset import Spec
from veilpress.spec.periods import Period
from veilpress.validate.review import Review
from veilpress.validate.summary import Summary

Mistake = Callable[[pd.DataFrame, pd.DataFrame], pd.DataFrame]
"""From the period's rows and those of the period before, the wrong extract."""


def series(folder: Path) -> Iterator[tuple[str, Spec, pd.DataFrame]]:
    """Each spec has the unit first, then the dimension in which mistakes are made, and the measure last."""

    def spec(unit: str, columns: dict[str, object], period: str = "quarter", **source: str) -> Spec:
        *by, value = columns
        table = {"by": by, "measure": value, "per": "row", "statistics": ["rows", "p50"]}
        product = {"kind": "tables", "cost": {"rho": 1}, "min_units": 30, "tables": {"table": table}}
        return spec_of(columns, unit, product, **source).changed(period=period)

    def listed(values: pd.Series) -> dict[str, object]:
        """A real release takes its codes from a public list. Nothing here is published."""
        counts = values.value_counts()
        return dimension(list(counts.index[counts >= 200]), unknown="other")

    rows = pd.read_parquet(folder / "pay_h1b_fy2025_data_jobs.parquet")
    columns = {
        "state": dimension(str(folder / "codes_us_states.csv"), unknown="other"),
        "soc_code": dimension(str(folder / "codes_soc2018.csv"), unknown="other"),
        "wage_level": listed(rows["wage_level"]),
        "annual_wage": measure(15_000, 600_000, "log"),
    }
    yield "H-1B data jobs", spec("employer_id", columns), rows

    rows = pd.read_parquet(folder / "pay_illinois_schools_2009_2012.parquet")
    columns = {name: listed(rows[name]) for name in ("position", "degree")} | {"salary": measure(5_000, 400_000, "log")}
    yield "Illinois schools", spec("employer_id", columns, "year"), rows

    rows = pd.read_parquet(folder / "health_desynpuf_inpatient_SYNTHETIC.parquet")
    columns = {name: listed(rows[name]) for name in ("state_ssa", "sex", "drg")}
    columns["nights"] = measure(0, 60) | {"derive": {"days": {"start": "admission_date", "end": "discharge_date"}}}
    columns["payment"] = measure(0, 60_000)
    made = spec(
        "patient_id", {name: columns[name] for name in ("state_ssa", "payment")}, period_column="discharge_date"
    )
    yield "DE-SynPUF", made.changed(columns={"patient_id": {"role": "unit"}} | columns), rows


def mistakes(spec: Spec) -> dict[str, Mistake]:
    unit, coded, *_, amount = spec.columns

    def fifth_commonest(rows: pd.DataFrame) -> str:
        return rows[coded].value_counts().index[4]

    def one_changed(_: pd.DataFrame, before: pd.DataFrame) -> pd.DataFrame:
        return before.assign(**{amount: before[amount] + (np.arange(len(before)) == 0)})

    found: dict[str, Mistake] = {
        "half the units": lambda rows, _: rows[rows[unit] % 2 == 0],
        "a code gone": lambda rows, _: rows[rows[coded] != fifth_commonest(rows)],
        "a code renamed": lambda rows, _: rows.replace({coded: {fifth_commonest(rows): "renamed"}}),
        "values up by 30%": lambda rows, _: rows.assign(**{amount: rows[amount] * 1.3}),
    }
    if day := spec.source.period_column:  # The period before would be refused as having no rows of this one.
        return found | {"a month gone": lambda rows, _: rows[pd.to_datetime(rows[day]).dt.month % 3 != 2]}
    return found | {"the file before, one value changed": one_changed}


def summary(spec: Spec, period: Period, rows: pd.DataFrame, folder: Path) -> Summary:
    rows.to_parquet(path := folder / "extract.parquet")
    extract = read_extract(spec, period, str(path), folder, Home.from_environment({"VEILPRESS_HOME": str(folder)}))
    return Summary.of(period, extract.fingerprint, extract.profile)


def changes(spec: Spec, now: Summary, history: dict[Period, Summary]) -> dict[str, str]:
    review = Review.of(spec, now, [], history, accept_changes=False)
    outcomes = review.judged([check.value <= check.limit for check in review.checks]).outcomes
    return {check.name: check.found for check, outcome in outcomes if outcome == "warning"}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.changes", description=__doc__)
    parser.add_argument("folder", type=Path, help="the real data sets, and their code lists")
    lines, caught = [], {}
    with tempfile.TemporaryDirectory() as scratch:
        for name, spec, rows in series(parser.parse_args().folder):
            history, before = {}, None
            for label, own in rows.groupby("period"):
                period = Period.parse(str(label))
                now = summary(spec, period, own, Path(scratch))
                if before is not None:
                    ordinary = changes(spec, now, history)
                    said = "; ".join(f"{check} ({found})" for check, found in ordinary.items())
                    lines.append([name, period, said or "passes"])
                    for mistake, make in () if ordinary else mistakes(spec).items():
                        wrong = changes(spec, summary(spec, period, make(own, before), Path(scratch)), history)
                        caught.setdefault(mistake, []).append(bool(wrong))
                history[period], before = now, own
    print(markdown(["Series", "Period", "Needs --accept-changes for"], lines), end="\n\n")
    figure(f"Real periods that pass, of {len(lines)}", sum(line[2] == "passes" for line in lines), "{:.0f}")
    for mistake, outcomes in caught.items():
        figure(f"Caught in {len(outcomes)} of those: {mistake}", sum(outcomes), "{:.0f}")


if __name__ == "__main__":
    main()
