"""Local collection on real answers: the variance that the real client and product show, beside the formula's."""

import argparse
import json
import secrets
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.targets import figure
from veilpress.client import Rappor
from veilpress.intervals import Z90
from veilpress.pipeline.rehearsal import rehearse
from veilpress.spec.loading import load_spec
from veilpress.spec.periods import Period

RESPONDENTS = 1000


def reports(mechanism, truths):
    """What as many new devices would send, without the time that their budget files take."""
    if not isinstance(mechanism, Rappor):
        return list(map(mechanism._randomise, truths))
    cohorts = [secrets.randbelow(mechanism.cohorts) for _ in truths]
    return [mechanism._report(mechanism._memory(t, c), c) for t, c in zip(truths, cohorts, strict=True)]


def survey(question):
    spec = {
        "version": 1,
        "name": "survey",
        "period": "year",
        "unit": "row",
        "source": {"path": "reports.csv"},
        "columns": {"report": {"role": "text"}},
        "budget": {"account": "people", "caps": [{"epsilon": 4.5, "delta": 1e-6}]},
        "products": {"answers": {"kind": "local", "cost": {"rho": 0.3}, "questions": {"asked": question}}},
    }
    with TemporaryDirectory() as folder:
        Path(folder, "survey.yaml").write_text(json.dumps(spec))
        return load_spec(Path(folder, "survey.yaml"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("adult", type=Path, help="the Adult table, in Parquet")
    parser.add_argument("--runs", type=int, default=200)
    options = parser.parse_args()
    people = pq.read_table(options.adult).slice(0, RESPONDENTS).to_pydict()
    rich, status = ["yes" if pay == ">50K" else "no" for pay in people["salary-class"]], people["marital-status"]
    listed = {"answers": sorted(set(status))}
    for name, truths, keys in [
        ("two_coins", rich, {}),
        ("randomised_response", status, listed | {"epsilon": 2}),
        ("unary", status, listed | {"epsilon": 2}),
        ("rappor", status, listed | {"rappor": {"bits": 16}}),
    ]:
        spec = survey({"column": "report", "mechanism": name} | keys)
        mechanism, errors = spec.products["answers"].questions["asked"].randomiser(), []
        for _ in range(options.runs):
            snapshot = pa.table({"report": reports(mechanism, truths)})
            table = rehearse(spec, "answers", Period.parse("2024"), snapshot).tables[0].data.to_pandas()
            errors += list((table.units - table.answer.map(truths.count)) / (table.units_high - table.units))
        figure(f"{name}: variance over the formula's", np.mean(np.square(errors)) * Z90**2, "{:.2f}", 1.25, 0.75)
        figure(f"{name}: 90% intervals that hold the truth", np.mean(np.abs(errors) <= 1), "{:.1%}")


if __name__ == "__main__":
    main()
