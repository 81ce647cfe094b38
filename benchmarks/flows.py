"""Error and coverage of hires, leavers, pay growth and readmissions on real records.

    python -m benchmarks.flows FOLDER [--draws 10] [--rho 0.095]

The folder holds the Illinois school staff and the synthetic Medicare stays that docs/method.md names. The true values
come from the files by SQL that shares no code with the pipeline, so a fault in the linking counts as error. The
last lines judge the same draws as `benchmarks.calibration` does, against the linked rows.
"""

import argparse
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa

from benchmarks.calibration import report
from benchmarks.targets import markdown
from harness.calibration import scores
from harness.scoring import covered, errors, read_snapshot
from veilpress.assess.simulated_noise import SimulatedNoise
from veilpress.pipeline.rehearsal import rehearse
from veilpress.publish.result import Result
from veilpress.spec.dataset import Spec
from veilpress.spec.periods import Period

_MIN_UNITS = 30
_RATE = {"role": "measure", "bounds": [0, 1]}

# Somebody counts in their best-paid row. Which of several such rows is the pipeline's choice, so each counts in part.
_FLOWS = """
    WITH jobs AS (
        SELECT period, {unit} AS unit, employee_id AS id, position, salary,
            1 / count(*) OVER (PARTITION BY period, {unit}, employee_id, salary) AS part,
            min(salary) OVER person = max(salary) OVER person AS has_one_salary
        FROM read_parquet($file) WINDOW person AS (PARTITION BY period, {unit}, employee_id)
        QUALIFY salary = max(salary) OVER person
    ), this AS (FROM jobs WHERE period = $period), before AS (FROM jobs WHERE period = $before)
    SELECT position, part, hire, CASE WHEN hire = 0 THEN 0 END AS leaver, if(hire = 1, 'hire', 'stayer') AS flow,
        (SELECT greatest(least(this.salary / min(b.salary) - 1, 0.5), -0.5) FROM before b
            WHERE b.unit = this.unit AND b.id = this.id AND b.has_one_salary AND this.has_one_salary
            HAVING min(b.salary) > 0) AS growth
    FROM (SELECT *, ((unit, id) NOT IN (SELECT (unit, id) FROM before))::INT AS hire FROM this) AS this
    UNION ALL
    SELECT position, part, NULL, 1, 'leaver', NULL FROM before ANTI JOIN this USING (unit, id)
"""
_READMISSIONS = """
    WITH stays AS (FROM read_parquet($file)), spells AS (
        SELECT DISTINCT patient_id, sex, birth_year, discharge_date FROM stays s WHERE period = $period AND NOT EXISTS (
            FROM stays t WHERE t.patient_id = s.patient_id
                AND t.admission_date <= s.discharge_date AND t.discharge_date > s.discharge_date
        )
    )
    SELECT sex, 1 AS part, CASE WHEN birth_year < 1930 THEN 'a' WHEN birth_year < 1940 THEN 'b' ELSE 'c' END AS born,
        (EXISTS (FROM stays t WHERE t.patient_id = s.patient_id
            AND t.admission_date::DATE - s.discharge_date::DATE BETWEEN 1 AND 30))::INT AS readmitted
    FROM spells s
"""


@dataclass(frozen=True)
class Case:
    name: str
    spec: Spec
    period: Period
    rows: pd.DataFrame
    """The true rows, each with the `part` of a person or stay that it is."""


def cases(folder: Path, rho: float) -> Iterator[Case]:
    staff, stays = (
        folder / "pay_illinois_schools_2009_2012.parquet",
        folder / "health_desynpuf_inpatient_SYNTHETIC.parquet",
    )
    # A real release takes its codes from a public list. Nothing here is published.
    common = "SELECT position FROM read_parquet($file) GROUP BY 1 HAVING count(DISTINCT period) = 4 AND count(*) > 200"
    positions = sorted(_sql(common, file=staff)["position"])
    followed = {"id": "employee_id", "main": "salary"}
    for unit, words in (("employee_id", "each employee"), ("employer_id", "each district")):
        columns = {"employee_id": {"role": "identifier"}} | {
            unit: {"role": "unit"},
            "position": {"role": "dimension", "codes": positions, "unknown": "other"},
            "salary": {"role": "measure", "bounds": [0, 400_000]},
            "flow": {"role": "dimension", "derive": {"flow": followed}},
            "hire": _RATE | {"derive": {"hire": followed}},
            "leaver": _RATE | {"derive": {"leaver": followed}},
            "growth": {"role": "measure", "bounds": [-0.5, 0.5], "derive": {"growth": followed | {"of": "salary"}}},
        }
        tables = {"flows": {"by": ["position", "flow"], "statistics": ["rows"]}}
        tables |= {name: _table(["position"], name, "mean") for name in ("hire", "leaver")}
        tables |= {"growth": _table(["position"], "growth", "mean", "p50")}
        for year in (2010, 2012):
            rows = _sql(_FLOWS.format(unit=unit), file=staff, period=year, before=year - 1)
            rows["position"] = rows["position"].where(rows["position"].isin(positions), "other")
            spec = _spec(staff, "year", columns, tables, rho)
            yield Case(f"Illinois, protecting {words}", spec, Period.parse(str(year)), rows)
    for cut_short in (False, True):
        dates = {"admitted": "admission_date", "discharged": "discharge_date"}
        columns = {
            "patient_id": {"role": "unit"},
            "sex": {
                "role": "dimension",
                "codes": sorted(_sql("SELECT DISTINCT sex FROM read_parquet($file)", file=stays)["sex"]),
            },
            "born": {
                "role": "dimension",
                "source": "birth_year",
                "codes": list("abc"),
                "derive": {"bands": [1900, 1930, 1940]},
            },
            "readmitted": _RATE | {"derive": {"readmission": dates | {"within_days": 30, "cut_short": cut_short}}},
        }
        spec = _spec(
            stays, "quarter", columns, {"readmitted": _table(["sex", "born"], "readmitted", "mean", "sum")}, rho
        )
        for quarter in ("2008Q2", "2008Q4", "2009Q2", "2010Q1"):
            rows = _sql(_READMISSIONS, file=stays, period=quarter)
            yield Case("Medicare" + ", cut short" * cut_short, spec, Period.parse(quarter), rows)


def against_the_files(case: Case, snapshot: pa.Table, results: list[Result]) -> Iterator[pd.DataFrame]:
    tables = case.spec.products["all"].tables
    truths = {name: _truth(case.rows, table.by, table.measure) for name, table in tables.items()}
    measures = [name for name in tables if name in case.spec.measures]
    linked = snapshot.select(measures).to_pandas()
    apart = (
        linked[name].clip(*case.spec.measures[name].bounds).sum() - (case.rows[name] * case.rows["part"]).sum()
        for name in measures
    )
    print(f"{case.name}, {case.period}: before noise, totals differ from the true ones by {max(map(abs, apart)):,.2f}")
    for result in results:
        for table in result.tables:
            keys = list(table.keys)
            released = table.data.to_pandas().fillna(dict.fromkeys(keys, ""))
            both = released.merge(truths[table.name], on=keys, validate="one_to_one")
            for statistic in tables[table.name].statistics:
                yield pd.DataFrame(
                    {
                        "Data": case.name,
                        "Figure": f"`{statistic}` of {table.name}",
                        "error": errors(both, statistic)[0],
                        "held": covered(both, statistic)[0],
                        "is_total": (both[[key for key in keys if key != "flow"]] == "").all(axis=1),
                        "at_least": both[f"{statistic}_high"].isna(),
                    }
                )


def _truth(rows: pd.DataFrame, by: tuple[str, ...], measure: str | None) -> pd.DataFrame:
    def figures(cell: pd.DataFrame) -> dict[str, float]:
        if measure is None:
            return {"rows_true": cell["part"].sum()}
        values, parts = cell[measure].to_numpy(float), cell["part"].to_numpy(float)
        median = float(np.quantile(values, 0.5, weights=parts, method="inverted_cdf"))
        return {"sum_true": values @ parts, "mean_true": values @ parts / parts.sum(), "p50_true": median}

    rows, found = rows.dropna(subset=measure) if measure else rows, []
    for kept in np.ndindex(*[2] * len(by)):
        coarser = rows.assign(**{name: "" for name, is_kept in zip(by, kept, strict=True) if not is_kept})
        groups = coarser.astype(dict.fromkeys(by, str)).groupby(list(by))
        found += [dict(zip(by, codes, strict=True)) | figures(cell) for codes, cell in groups]
    return pd.DataFrame(found)


def _table(by: list[str], measure: str, *statistics: str) -> dict[str, Any]:
    return {"by": by, "measure": measure, "per": "row", "statistics": statistics}


def _spec(path: Path, period: str, columns: dict[str, Any], tables: dict[str, Any], rho: float) -> Spec:
    return Spec.model_validate(
        {
            "version": 1,
            "name": "flows",
            "period": period,
            "source": {"path": str(path), "period_column": "period"},
            "columns": columns,
            "budget": {"account": "nobody", "caps": [{"epsilon": 10, "delta": 1e-6}]},
            "products": {"all": {"kind": "tables", "cost": {"rho": rho}, "min_units": _MIN_UNITS, "tables": tables}},
        }
    )


def _sql(query: str, **parameters: object) -> pd.DataFrame:
    return duckdb.execute(query, {name: str(value) for name, value in parameters.items()}).df()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--draws", type=int, default=10)
    parser.add_argument("--rho", type=float, default=0.095)
    options = parser.parse_args()
    figures, calibration = [], []
    for case in cases(options.folder, options.rho):
        snapshot, noises = read_snapshot(case.spec, case.period), map(SimulatedNoise, range(options.draws))
        results = [rehearse(case.spec, "all", case.period, snapshot, noise=noise) for noise in noises]
        figures += against_the_files(case, snapshot, results)
        for each in scores.scored(case.spec, case.spec.products["all"], [snapshot], results):
            calibration.append(asdict(each) | {"data": case.name, "case": f"{case.name}, {each.table}"})
    rows = [
        [
            *names,
            len(own),
            f"{own['error'][own['is_total']].median():.1%}",
            f"{own['error'].median():.1%}",
            f"{own['held'].mean():.0%}",
            f"{own['at_least'].mean():.0%}",
        ]
        for names, own in pd.concat(figures).groupby(["Data", "Figure"], sort=False)
    ]
    header = ["Data", "Figure", "Figures", "Median error of totals", "Of all rows", "Intervals that hold", "`at_least`"]
    print(markdown(header, rows))
    for name, own in pd.DataFrame(calibration).groupby("data", sort=False):
        print(f"\n{name}\n")
        report(own.assign(heaped=False))


if __name__ == "__main__":
    main()
