"""The calibration benchmark's real tables. The folder holds the public data sets that docs/method.md names."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow.compute as pc
import pyarrow.parquet as pq

from harness.calibration.cases import QUARTILES, Case, dimension, measure, numbers_of, spec_of, weight
from harness.scoring import read_snapshot
from veilpress.spec.periods import Period

SET_ASIDE = ("Illinois", "Government", "Medicare")
"""Tables whose names start so were not used for tuning."""

COMMON = object()
"""In place of a column's spec: a dimension of the values that the file has 20 times or more."""

_PAY = [("units",), ("rows",), ("sum",), ("mean",), QUARTILES, ("histogram",)]
_PER_UNIT, _RATE = [("units", *QUARTILES), ("mean",)], [("mean",), ("sum",)]
_DISTINCT = [("distinct_units",)]


def real_tables(folder: Path) -> dict[str, Callable[[], Case]]:
    def case(
        name: str,
        file: str,
        unit: str | None,
        statistics: list,
        columns: dict,
        periods: Sequence[str] = (),
        **keys: Any,
    ) -> Case:
        path, columns = folder / f"{file}.parquet", dict(columns)
        for column in [column for column, each in columns.items() if each is COMMON]:
            # A real release takes its codes from a public list. Nothing here is published.
            counts = pc.value_counts(pq.read_table(path, columns=[column])[column].drop_null())
            common = counts.field("values").filter(pc.greater_equal(counts.field("counts"), 20))
            columns[column] = dimension([code for code in map(str, common.to_pylist()) if code not in ("?", "NA")])
        product = {"kind": "tables", "cost": {"rho": 1}, "tables": {"table": {"by": [], "statistics": ["rows"]}}}
        dimensions = [column for column, each in columns.items() if each["role"] == "dimension"]
        product["tables"]["table"] |= {"by": dimensions, "per": "row", "statistics": statistics[0]} | numbers_of(
            columns
        )
        sources = [{"where": {"period": period}} for period in periods] or [{}]
        snapshots = [read_snapshot(spec_of(columns, unit, product, path=str(path), **each), None) for each in sources]
        return Case(name, columns, snapshots, statistics, **{"min_units": 10} | keys)

    states = dimension(str(folder / "codes_us_states.csv"), parents=["census_division"])
    jobs = dimension(str(folder / "codes_soc2018.csv"), parents=["soc_major"])
    wages = {"soc_code": jobs, "state": states, "annual_wage": measure(15_000, 600_000, "log")}
    h1b = partial(case, file="pay_h1b_fy2024q1", unit="employer_id", columns=wages, min_units=30)
    data_jobs = partial(h1b, file="pay_h1b_fy2025_data_jobs", columns=wages | {"soc_code": COMMON})
    data_jobs = partial(data_jobs, periods=["2025Q1", "2025Q2", "2025Q3", "2025Q4"])

    staff = {"position": COMMON, "degree": COMMON, "salary": measure(5_000, 400_000, "log")}
    pennsylvania = partial(case, file="pay_pennsylvania_schools_2012", unit="district", columns=staff)
    illinois = partial(
        case, file="pay_illinois_schools_2009_2012", columns=staff, periods=["2009", "2010", "2011", "2012"]
    )

    chapter = {"role": "dimension", "source": "diag_1", "derive": {"ranges": str(folder / "codes_icd9_chapters.csv")}}
    stays = partial(case, file="health_diabetes130", unit="patient_id", heaped=True)
    by_chapter = {"chapter": chapter, "age": COMMON}
    by_diagnosis = {"chapter": chapter | {"source": None, "each_of": ["diag_1", "diag_2", "diag_3"]}, "age": COMMON}
    back = measure(0, 1, derive={"flag": {"readmitted": "<30"}})
    died = measure(0, 1, derive={"flag": {"discharge_disposition_id": [11, 19, 20, 21]}})

    claims = {"state_ssa": COMMON, "sex": COMMON, "payment": measure(-5_000, 100_000)}
    hourly = {"occ": COMMON, "region": COMMON, "sex": COMMON, "wage": measure(3, 700, "log")}
    salaries = {"education_level": COMMON, "economic_region": COMMON, "salary": measure(0, 750_000)}
    ages = {"occupation": COMMON, "education": COMMON, "age": measure(15, 100)}
    cases = {"county": dimension(str(folder / "codes_pennsylvania_counties.csv"))}
    cases |= {"age": COMMON, "gender": COMMON}
    tables = {
        "H-1B wages by employer": partial(h1b, statistics=_PER_UNIT, per="unit"),
        "H-1B wages by job": partial(h1b, statistics=_PAY[1:]),
        "H-1B data jobs by employer": partial(data_jobs, statistics=_PER_UNIT, per="unit"),
        "H-1B data jobs by job": partial(data_jobs, statistics=[("rows",), ("mean",), QUARTILES]),
        "Pennsylvania schools by district": partial(pennsylvania, statistics=_PER_UNIT, per="unit"),
        "Pennsylvania schools by job": partial(pennsylvania, statistics=_PAY[1:]),
        "Illinois schools by district": partial(illinois, unit="employer_id", statistics=_PER_UNIT, per="unit"),
        "Illinois schools by job": partial(illinois, unit="employer_id", statistics=_PAY[1:5]),
        "Illinois staff": partial(illinois, unit="employee_id", statistics=_PAY[1:]),
        "Days in hospital": partial(stays, statistics=_PAY, columns=by_chapter | {"time_in_hospital": measure(1, 14)}),
        "Readmissions": partial(stays, statistics=_RATE, columns=by_chapter | {"back": back}),
        "Deaths in hospital": partial(stays, statistics=_RATE, columns=by_chapter | {"died": died}),
        "Groups: H-1B employers by parents": partial(
            h1b, statistics=[*_DISTINCT, QUARTILES], per="unit", by=("soc_major", "census_division")
        ),
        "Groups: Pennsylvania districts": partial(pennsylvania, statistics=_DISTINCT),
        "Groups: Illinois districts": partial(illinois, unit="employer_id", statistics=_DISTINCT),
        "Groups: patients by any diagnosis": partial(
            stays, statistics=[*_DISTINCT, ("rows",), ("mean",)], columns=by_diagnosis | {"back": back}
        ),
        "Groups: stays by any diagnosis": partial(
            stays, unit=None, statistics=_PAY[1:5], columns=by_diagnosis | {"time_in_hospital": measure(1, 14)}
        ),
        "Medicare payments": partial(
            case, file="health_desynpuf_inpatient_SYNTHETIC", unit="patient_id", statistics=_PAY, columns=claims,
            periods=[str(each) for each in Period.parse_range("2008Q2..2010Q4", "quarter")], heaped=True,
        ),
        "Hourly wages": partial(case, file="wage_cps2015", unit=None, statistics=_PAY[1:], columns=hourly, heaped=True),
        "Hourly wages, weighted": partial(
            case, file="wage_cps2015", unit=None, statistics=[("weighted",), *_PAY[2:]], heaped=True,
            columns=hourly | {"weight": weight(11_000)},
        ),
        "Days and medicines in hospital": partial(
            stays, statistics=[("rows", "mean", "p50")],
            columns=by_chapter | {"time_in_hospital": measure(1, 14), "num_medications": measure(0, 100)},
        ),
        "Government salaries": partial(
            case, file="wage_acs2018_government", unit=None, statistics=_PAY[1:], columns=salaries, heaped=True
        ),
        "Adult ages": partial(case, file="adult", unit=None, statistics=_PAY[1:], columns=ages, heaped=True),
        "Lung cancer cases": partial(
            case, file="health_pennsylvania_lung_cancer_2002", unit=None, statistics=[("rows",)], columns=cases,
            min_units=0,
        ),
    }  # fmt: skip
    return {name: partial(make, name) for name, make in tables.items()}
