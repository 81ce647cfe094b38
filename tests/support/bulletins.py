"""A pay survey and a hospital's stays, small enough to release for real. Each group is far from the minimum size."""

import json

import numpy as np
import pyarrow as pa
import yaml

JOBS = {
    "15-1252": ("Software Developers", 130_000),
    "15-1254": ("Web Developers", 90_000),
    "29-1141": ("Registered Nurses", 80_000),
    "29-1161": ("Nurse Midwives", None),
    "15-2011": ("Actuaries", 110_000),
}
STATES = {
    "WV": ("West Virginia", "South", 0.7),
    "CA": ("California", "West", 1.3),
    "TX": ("Texas", "South", 1.0),
    "VA": ("Virginia", "South", 1.1),
    "WY": ("Wyoming", "West", None),
}
"""Nobody works where the last figure is None."""


def pay_spec(folder):
    jobs = [f"{code},{title}" for code, (title, _) in JOBS.items()]
    states = [f"{code},{name},{region}" for code, (name, region, _) in STATES.items()]
    (folder / "jobs.csv").write_text("\n".join(["job,title", *jobs]))
    (folder / "states.csv").write_text("\n".join(["state,name,region", *states]))
    (folder / "states.geojson").write_text(json.dumps(squares(STATES)))
    columns = {
        "employer_id": {"role": "unit"},
        "job": {"role": "dimension", "title": "Occupation", "codes": "jobs.csv"},
        "state": {"role": "dimension", "codes": "states.csv", "parents": ["region"], "geojson": "states.geojson"},
        "wage": {"role": "measure", "title": "Annual pay", "bounds": [20_000, 400_000], "scale": "log"}
        | {"measured_in": "US dollars a year"},
    }
    table = {"by": ["job", "state"], "measure": "wage", "statistics": ["units", "p25", "p50", "p75", "histogram"]}
    tables = {"by_job": table | {"edges": [60_000, 90_000, 120_000, 160_000]}}
    return _written(folder, "pay", "Pay by occupation and state", "job", columns, tables)


def pay_rows(seed, level=1.0, count=4_000):
    rng = np.random.default_rng(seed)
    job = rng.choice([code for code, (_, pay) in JOBS.items() if pay], count)
    state = rng.choice([code for code, (*_, factor) in STATES.items() if factor], count)
    usual = np.array([JOBS[one][1] * STATES[other][2] for one, other in zip(job, state, strict=True)])
    wage = (level * usual * rng.lognormal(0, 0.2, count)).round()
    return pa.table({"employer_id": np.arange(count), "job": job, "state": state, "wage": wage})


def hospital_spec(folder):
    columns = {
        "patient_id": {"role": "unit"},
        "sex": {"role": "dimension", "codes": ["female", "male"]},
        "age": {"role": "dimension", "codes": ["under 50", "50-79", "80+"]},
        "nights": {"role": "measure", "title": "Length of stay", "bounds": [0, 30], "measured_in": "nights"},
        "back": {"role": "measure", "title": "Readmitted within 30 days", "bounds": [0, 1]}
        | {"derive": {"flag": {"returned": "yes"}}},
    }
    stays = {"by": ["age", "sex"], "per": "row"}
    tables = {
        "length": stays | {"title": "Time in hospital", "measure": "nights", "statistics": ["units", "mean"]},
        "returns": stays | {"title": "Back in hospital", "measure": "back", "statistics": ["mean"]},
    }
    return _written(folder, "hospital", "Hospital stays", "stay", columns, tables)


def hospital_rows(count=3_000):
    rng = np.random.default_rng(0)
    columns = {"patient_id": np.arange(count), "sex": rng.choice(["female", "male"], count)}
    columns |= {"age": rng.choice(["under 50", "50-79", "80+"], count), "nights": rng.poisson(4, count)}
    return pa.table(columns | {"returned": rng.choice(["yes", "no"], count, p=[0.15, 0.85])})


def squares(codes, key="postal"):
    """GeoJSON with a square for each code, from west to east."""

    def square(west):
        return {"type": "Polygon", "coordinates": [[[west, 0], [west + 1, 0], [west + 1, 1], [west, 1], [west, 0]]]}

    features = [{"properties": {key: code}, "geometry": square(place)} for place, code in enumerate(codes)]
    return {"type": "FeatureCollection", "features": [{"type": "Feature", **each} for each in features]}


def _written(folder, name, title, row, columns, tables):
    spec = {
        "version": 1,
        "name": name,
        "title": title,
        "called": {"row": row},
        "period": "quarter",
        "source": {"path": "unused.csv"},
        "columns": columns,
        "budget": {"account": name, "caps": [{"epsilon": 50, "delta": 1e-6}]},
        "products": {"figures": {"kind": "tables", "cost": {"rho": 2}, "min_units": 30, "tables": tables}},
    }
    (folder / f"{name}.yaml").write_text(yaml.safe_dump(spec, sort_keys=False))
    return folder / f"{name}.yaml"
