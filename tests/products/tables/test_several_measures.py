"""A table whose `measure` is a list. Rows and noise are seeded, so there is no false alarm."""

import numpy as np
import pytest
from pydantic import ValidationError

from tests.support.tables import SeededNoise, firms, frame, release, table_spec
from veilpress.assess.plan.scoring import score
from veilpress.assess.truth import Truth
from veilpress.errors import UsageError
from veilpress.products.tables.plan import TablePlan

HOURS = {"hours": {"role": "measure", "bounds": [0, 100]}}
TABLE = {
    "by": ["site"],
    "measure": ["pay", "hours"],
    "statistics": ["units", "sum", "mean", "p50", "histogram"],
    "edges": {"pay": [40_000], "hours": [30, 40]},
    "also_in": {"pay": {"monthly": 12}},
}
SPEC = table_spec(TABLE, HOURS, rho=20, min_units=20)
PLAN = TablePlan(SPEC, SPEC.products["pay"], "pay")


def with_hours(more=0.0):
    """No row of the last site has hours, nor does a tenth of the others."""
    rows, random = firms(2500), np.random.default_rng(0)
    lacking = (rows["site"].to_numpy() == 3) | (random.random(len(rows)) < 0.1)
    return rows.append_column("hours", [np.where(lacking, np.nan, random.normal(35 + more, 6, len(rows)))])


@pytest.fixture(scope="module")
def first():
    noise = SeededNoise()
    result = release(SPEC, with_hours(), noise=noise)
    assert sum(noise.spent) == 20
    return result


def test_each_measure_has_its_own_columns_beside_one_count(first):
    assert [name for name in frame(first) if not name.endswith(("_low", "_high", "_flag"))] == [
        *("site", "units", "pay_sum", "pay_mean", "pay_p50", "pay_histogram_1", "pay_histogram_2"),
        *("hours_sum", "hours_mean", "hours_p50", "hours_histogram_1", "hours_histogram_2", "hours_histogram_3"),
        *("pay_sum_monthly", "pay_mean_monthly", "pay_p50_monthly"),
    ]
    assert first.tables[0].figures["hours_p50"].measure == "hours"
    assert first.method["tables"]["pay"]["measures"]["hours"] == {"bounds": [0, 100], "edges": [0, 30, 40, 100]}


def test_every_figure_is_of_the_rows_that_have_all_the_measures(first):
    truth = Truth(PLAN, with_hours())
    both = truth.beside(first)
    assert both["site"].dropna().tolist() == ["a", "b", "c"]
    for name in PLAN.statistics:
        assert both[name].tolist() == pytest.approx(
            both[f"{name}_true"].tolist(), rel=0.03, abs=5 * PLAN.is_whole(name)
        )
    assert {"units", "pay_histogram", "hours_p50"} < score(truth, [first], 20).statistics.keys()


def test_sums_and_bins_of_each_measure_agree_with_the_one_count(first):
    rows = frame(first)[:3]
    for measure in ("pay", "hours"):
        assert rows.filter(regex=rf"^{measure}_histogram_\d$").sum(axis=1).tolist() == rows["units"].tolist()
        assert (rows[f"{measure}_sum"] / rows["units"]).tolist() == pytest.approx(rows[f"{measure}_mean"], rel=1e-3)


def test_each_measure_has_its_own_history_and_change_in_whatever_order_they_are_listed(first):
    spec = table_spec(TABLE | {"measure": ["hours", "pay"]}, HOURS, rho=20, min_units=20)
    second = release(spec, with_hours(3), "2024Q2", ("2024Q1", first))
    total = frame(second).iloc[-1]
    assert second.method["history"]
    assert [total["hours_p50_change"], total["hours_mean_change"]] == pytest.approx([3, 3], abs=0.3)
    assert abs(total["pay_p50_change"]) < 0.01 * total["pay_p50"]


def test_a_figure_that_another_table_has_under_its_plain_name_is_one_number():
    table = {"per": "row", "statistics": ["mean"]}
    both, one = {"by": ["site"], "measure": ["pay", "hours"]}, {"by": [], "measure": "hours"}
    spec = table_spec(None, HOURS, tables={"both": table | both, "one": table | one})
    totals = [each.data.to_pandas().iloc[-1] for each in release(spec, with_hours()).tables]
    assert totals[0]["hours_mean"] == totals[1]["mean"]


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ({"measure": ["pay", "pay", "hours"]}, "measure lists a name twice"),
        ({"measure": ["pay", "hours", "job"]}, '"job" is not a column with the role measure'),
        ({"edges": {"days": [1]}}, 'edges names "days"'),
        ({"edges": {"hours": [40, 30]}}, "above the one before"),
        ({"also_in": {"days": {"weekly": 7}}}, 'also_in names "days"'),
        ({"edges": [40_000]}, "outside its measure's bounds"),
    ],
)
def test_keys_that_do_not_fit_the_measures_are_refused(table, words):
    with pytest.raises((ValidationError, UsageError), match=words):
        release(table_spec(TABLE | table, HOURS), with_hours())
