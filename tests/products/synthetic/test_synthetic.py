import json
from fractions import Fraction

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from harness.specs import SPEC, write_extracts, write_spec
from tests.support.manual import examples
from veilpress.charge.cost import Cost
from veilpress.engines.memory import MemoryEngine
from veilpress.measure.evaluators.table import evaluate
from veilpress.measure.measurer import TrustedMeasurer
from veilpress.measure.noise import Noise
from veilpress.measure.rounds import UnkeptRounds
from veilpress.measure.rows import UNIT, Layout
from veilpress.measure.sampling import SamplingKey
from veilpress.mechanisms.marginals import Grid, Marginals, Misfits
from veilpress.products.synthetic.selection import measure_marginals

PRODUCTS = (
    SPEC[SPEC.index("products:") :],
    examples("synthetic")["yaml"][0].replace("share: 0.8, periods: 40", "rho: 0.095"),
)


class Watched(Noise):
    def gaussian(self, totals, sensitivity, rho):
        self.totals, self.sensitivity = totals, sensitivity
        return totals


def engine(columns, sizes, bounds=None):
    return MemoryEngine(pa.table(columns), Layout(sizes, bounds or {}), 1, SamplingKey(b""))


def test_the_manuals_example_gives_marked_rows_that_keep_a_relation(home, veilpress, tmp_path):
    """False alarms: far under 1e-9, as a thousand rows of each job meet noise of about 5 in a cell."""
    write_extracts(tmp_path, "2024Q1")
    spec = write_spec(tmp_path, PRODUCTS, ("rows_per_unit: 2", "rows_per_unit: 2\n    whole_numbers: [pay]"))
    assert veilpress("release", spec, "--period", "2024Q1").code == 0
    folder = home.folder / "public/wages/rows/2024Q1/r1"
    rows = pd.read_parquet(folder / "synthetic_rows.parquet")
    assert (list(rows), rows.synthetic.all(), rows.pay.dtype) == (["synthetic", "job", "pay"], True, np.int64)
    assert rows.pay.between(10000, 200000).all()
    assert rows.groupby("job").pay.median().to_list() == pytest.approx([30000, 60000, 90000], rel=0.15)
    assert pd.read_parquet(folder / "fidelity.parquet").set_index("columns").distance["job × pay"] < 0.2
    assert json.loads(veilpress("budget", "--json").out)["accounts"][0]["charges"][0]["rho"] == 0.095
    assert veilpress("verify", home.folder / "public", "--key", home.folder / "keys/release.pub").code == 0


def test_related_pairs_are_chosen_and_the_whole_charge_is_spent():
    """False alarms: far under 1e-9, as the related pairs' misfit is thousands of times their noise."""
    a, c = np.random.default_rng(0).integers(0, 4, (2, 5000), np.int32)
    sizes = dict.fromkeys("abcd", 4)
    rows = engine({"a": a, "b": a, "c": c, "d": 3 - c}, sizes)
    measurer = TrustedMeasurer(Cost(Fraction(1)), lambda: rows, UnkeptRounds(), Noise())
    found = measure_marginals(measurer, Grid(sizes, {}, 1))
    assert {each.clique for each in found[4:6]} == {("a", "b"), ("c", "d")}
    assert not {each.clique for each in found if each.fitted} & {each.clique for each in found if not each.fitted}
    assert measurer.rho_left == 0


@pytest.mark.parametrize("spread", [1, 3])
@pytest.mark.parametrize("form", [Marginals, Misfits])
def test_a_hostile_unit_moves_a_round_by_at_most_its_declared_sensitivity(form, spread):
    grid, count = Grid({"job": 3, "pay": 2}, {"pay": (0, 5, 10)}, 2), 100_000
    more = {"expected": np.zeros(11)} if form is Misfits else {}
    question = form(rho=Fraction(1), grid=grid, cliques=(("job",), ("pay",), ("job", "pay")), **more)
    hostile = {
        UNIT: np.r_[1, np.zeros(count, int)],
        "job": np.arange(count + 1, dtype=np.int32) % spread,
        "pay": np.resize([7, np.nan, np.inf, -np.inf, 1e300], count + 1),
    }
    seen = [Watched(), Watched()]
    for noise, kept in zip(seen, (1, None), strict=True):
        evaluate(question, engine({k: v[:kept] for k, v in hostile.items()}, {"job": 3}, {"pay": (0, 10)}), noise)
    assert 0.5 < np.linalg.norm(seen[1].totals - seen[0].totals) / seen[0].sensitivity <= 1


def test_a_column_with_too_many_codes_is_refused_before_the_charge(veilpress, tmp_path):
    refused = veilpress("check", write_spec(tmp_path, PRODUCTS, ("[01, 02, 03]", str(list(range(2001))))))
    assert (refused.code, "Use a coarser column" in refused.err) == (2, True)
