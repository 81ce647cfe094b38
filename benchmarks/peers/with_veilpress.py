"""Veilpress's own reading, planning, measuring and estimating, with suppression off and no ledger."""

from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import opendp.measurements  # noqa: F401 - Veilpress imports late, and no contender's imports are timed
import pandas  # noqa: F401 - PyArrow imports it late

from benchmarks.peers.work import PERIOD, QUANTILES, RHO, SAMPLE, Work, perform
from veilpress.home import Home
from veilpress.ingest.reading import read_extract
from veilpress.pipeline.rehearsal import rehearse
from veilpress.products.tables import kind, table  # noqa: F401
from veilpress.spec.budget import CostSpec
from veilpress.spec.loading import load_spec
from veilpress.spec.periods import Period


def estimate(work: Work) -> np.ndarray:
    spec, period = load_spec(work.folder / "payroll.yaml"), Period.parse(PERIOD)
    same_work = {"cost": CostSpec(rho=Decimal(str(RHO))), "sample": SAMPLE, "min_units": 0}
    spec = spec.changed(products={"pay": spec.products["pay"].model_copy(update=same_work)})
    with TemporaryDirectory() as scratch:
        extract = read_extract(spec, period, None, Path(scratch), Home.from_environment({"VEILPRESS_HOME": scratch}))
        [released] = rehearse(spec, "pay", period, extract.rows).tables
    cells = released.data.select(["occupation", "region", *(f"p{q * 100:.0f}" for q in QUANTILES)]).drop_null()
    occupations, regions, *quartiles = cells.columns
    return work.by_cell(occupations.to_pylist(), regions.to_pylist(), np.column_stack(quartiles))


if __name__ == "__main__":
    perform(estimate)
