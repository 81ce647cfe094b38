"""Tables to try the method on: real pay and health data, and values that are made to be awkward."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from harness.scoring import read_snapshot
from veilpress.spec.dataset import Spec

STATISTICS = ("units", "rows", "mean", "p25", "p50", "p75")
MIN_UNITS = 30


@dataclass(frozen=True)
class Case:
    name: str
    spec: Spec
    snapshot: pa.Table


def table_spec(path: Path | str, unit: str | None, columns: dict[str, Any], per: str, **source: Any) -> Spec:
    """One table of the last column by all the others."""
    *by, measure = columns
    table = {"by": by, "measure": measure, "per": per, "statistics": STATISTICS}
    product = {"kind": "tables", "cost": {"rho": 1}, "min_units": MIN_UNITS, "tables": {"table": table}}
    return Spec.model_validate(
        {
            "version": 1,
            "name": "case",
            "period": "quarter",
            "unit": None if unit else "row",
            "source": {"path": str(path), **source},
            "columns": ({unit: {"role": "unit"}} if unit else {}) | columns,
            "budget": {"account": "case", "caps": [{"epsilon": 1, "delta": 1e-6}]},
            "products": {"product": product},
        }
    )


def real(folder: Path) -> Iterator[Case]:
    def case(name: str, file: str, unit: str | None, per: str, where: Any = None, **columns: Any) -> Case:
        path = folder / f"{file}.parquet"
        for column, each in columns.items():
            if each is COMMON:
                # A real release takes its codes from a public list. Nothing here is published.
                counts = pc.value_counts(pq.read_table(path, columns=[column])[column].drop_null())
                common = counts.field("values").filter(pc.greater_equal(counts.field("counts"), 20))
                columns[column] = dimension([code for code in map(str, common.to_pylist()) if code != "?"])
        spec = table_spec(path, unit, columns, per, **({"where": where} if where else {}))
        return Case(name, spec, read_snapshot(spec, None))

    jobs = dimension(str(folder / "codes_soc2018.csv"), parents=["soc_major"])
    states = dimension(str(folder / "codes_us_states.csv"), parents=["census_division"])
    wages = {"soc_code": jobs, "state": states, "annual_wage": measure(15_000, 600_000, "log")}
    yield case("H-1B wages", "pay_h1b_fy2024q1", "employer_id", "unit", **wages)
    yield case("H-1B wages, per row", "pay_h1b_fy2024q1", "employer_id", "row", **wages)
    yield case("H-1B data jobs", "pay_h1b_fy2025_data_jobs", "employer_id", "unit", **wages | {"soc_code": COMMON})

    schools = {"position": COMMON, "degree": COMMON, "salary": measure(5_000, 400_000, "log")}
    file, year = "pay_illinois_schools_2009_2012", {"period": "2012"}
    yield case("School pay, by district", file, "employer_id", "unit", year, **schools)
    yield case("School pay, by employee", file, "employee_id", "row", year, **schools)

    salaries = {"occupation": COMMON, "economic_region": COMMON, "salary": measure(0, 750_000)}
    yield case("Government salaries", "wage_acs2018_government", None, "row", **salaries)

    diagnosis = {"role": "dimension", "source": "diag_1", "derive": {"ranges": str(folder / "codes_icd9_chapters.csv")}}
    stays = {"chapter": diagnosis, "age": COMMON, "gender": dimension(["Female", "Male"])}
    readmitted = measure(0, 1) | {"derive": {"flag": {"readmitted": "<30"}}}
    yield case("Days in hospital", "health_diabetes130", "patient_id", "row", **stays, time_in_hospital=measure(1, 14))
    yield case("Readmission", "health_diabetes130", "patient_id", "row", **stays, back=readmitted)

    claims = {"drg": COMMON, "sex": COMMON, "payment": measure(-5_000, 100_000)}
    yield case("Payments (synthetic)", "health_desynpuf_inpatient_SYNTHETIC", "patient_id", "row", **claims)

    people = {"occupation": COMMON, "education": COMMON, "age": measure(15, 100)}
    yield case("Adult ages", "adult", None, "row", **people)


def awkward(rows: int = 60_000, cells: int = 60) -> Iterator[Case]:
    rng = np.random.default_rng(0)
    cell = rng.choice(cells, rows, p=(odds := 1 / np.arange(3, cells + 3)) / odds.sum())
    level, other = np.exp(rng.normal(10.8, 0.35, (2, cells)))[:, cell]
    smooth = level * rng.lognormal(0, 0.25, rows)
    values = {
        "Heaped at round numbers": np.where(rng.random(rows) < 0.7, np.round(smooth, -4), smooth),
        "A heap in each cell": np.where(rng.random(rows) < 0.4, level * 0.9, smooth),
        "Two peaks": np.where(rng.random(rows) < rng.uniform(0.1, 0.9, cells)[cell], level, other * 3)
        * rng.lognormal(0, 0.08, rows),
        "Heavy tails": level * (0.2 + rng.pareto(1.5, rows)),
    }
    columns = {"group": dimension(list(map(str, range(cells)))), "value": measure(1_000, 10_000_000, "log")}
    spec = table_spec("none", "unit", columns, "row")
    for name, value in values.items():
        unit = rng.integers(0, rows, rows)
        yield Case(name, spec, pa.table({"_unit": unit, "group": cell.astype(np.int32), "value": value}))


def dimension(codes: Any, **keys: Any) -> dict[str, Any]:
    return {"role": "dimension", "codes": codes, **keys}


def measure(low: float, high: float, scale: str = "linear") -> dict[str, Any]:
    return {"role": "measure", "bounds": [low, high], "scale": scale}


COMMON = object()
"""In place of a column's spec: a dimension of the values that the file has 20 times or more."""
