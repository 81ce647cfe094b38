import pyarrow as pa
import pytest

from harness.specs import write_spec
from veilpress.assess.plan.scoring import score
from veilpress.assess.truth import Truth
from veilpress.products.tables.plan import TablePlan
from veilpress.publish.result import Result, Table
from veilpress.spec.loading import load_spec

RATE = [("[10000, 200000], scale: log", "[0, 1]"), ("[units, p50]", "[units, mean]")]


@pytest.fixture
def scored(tmp_path):
    """The job 01 has the first 100 units, the job 02 the next 100, and the job 03 none."""

    def scored(values, published, changes=RATE, min_units=0):
        spec = load_spec(write_spec(tmp_path, *changes))
        rows = pa.table({"_unit": range(200), "job": [0] * 100 + [1] * 100, "pay": [float(each) for each in values]})
        truth = Truth(TablePlan(spec, spec.products["pay"], "by_job"), rows)
        return score(truth, [Result("", {}, (Table("by_job", pa.table(published)),))], min_units)

    return scored


def test_a_rare_rate_that_is_published_as_0_is_wholly_wrong_whatever_stands_beside_it(scored):
    found = scored([1] + [0] * 199, {"job": ["01", "02"], "units": [100, 100], "mean": [0.0, 0.0]})
    assert (found.worst, found.error, found.statistics["units"].error) == ("mean", 1, 0)


def test_a_cell_whose_rate_is_0_counts_by_its_miss(scored):
    found = scored([1] * 10 + [0] * 190, {"job": ["01", "02"], "units": [100, 100], "mean": [0.1, 0.02]})
    assert (found.error, found.statistics["mean"].miss) == pytest.approx((0.2, 0.01))


def test_a_cell_without_rows_has_a_true_count_but_no_true_mean_and_roll_ups_do_not_count(scored):
    found = scored([1] * 200, {"job": ["01", "03", None], "units": [100, 7, 900], "mean": [1.0, 0.5, 0.0]})
    assert (found.statistics["units"].error, found.statistics["mean"].error) == pytest.approx((0.07, 0))
    assert (found.published, found.eligible) == (1, 2)


def test_a_statistic_that_is_0_everywhere_has_no_error_and_so_meets_no_goal(scored):
    found = scored([0] * 200, {"job": ["01", "02"], "units": [100, 100], "mean": [0.1, 0.0]})
    assert (found.worst, found.error) == ("mean", None)


def test_an_empty_figure_is_a_cell_that_was_not_published_and_flags_are_counted(scored):
    published = {"job": ["01", "02"], "units": [100, 100], "units_flag": ["rough", None], "mean": [1.0, None]}
    found = scored([1] * 200, published)
    assert (found.share, found.statistics["units"].flagged, found.statistics["mean"].flagged) == (0.5, 0.5, 0)


def test_a_histograms_bins_count_as_one_statistic(scored):
    changes = [RATE[0], ("[units, p50]", "[histogram]")]
    found = scored([1] * 200, {"job": ["01"], "histogram_1": [4], "histogram_2": [94]}, changes)
    assert (list(found.statistics), found.error) == (["histogram"], pytest.approx(0.1))
