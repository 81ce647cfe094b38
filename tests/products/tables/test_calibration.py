"""A quick part of the calibration benchmark. Rows and noise are seeded, so there is no false alarm; the limits leave
room for another seed, under which each would fail by chance less than once in a thousand."""

import numpy as np
import pytest

from harness.calibration.cases import QUARTILES
from harness.calibration.scores import calibrate
from harness.calibration.shapes import simulated

CASES = [
    ("rare flag", ("mean", "sum"), 0.02),
    ("mostly zero", ("mean",), 0.05),
    ("one odd cell", ("rows", "mean"), 0.05),
    ("heavy tail", ("sum",), 0.05),
    ("heavy tail", ("p1", "p50", "p99"), 0.0002),
    ("a heap in each cell", QUARTILES, 0.05),
    ("very uneven units", ("rows", "mean"), 0.1),
    ("pay rises with size, per unit", ("units", "histogram"), 0.1),
    ("weights by stratum, loose bounds", ("weighted", "mean", "p50"), 0.2),
]


@pytest.mark.parametrize(("shape", "statistics", "rho"), CASES)
def test_intervals_hold_and_hardly_any_figure_is_badly_wrong(shape, statistics, rho):
    case = simulated(shape, share=0.4)
    scores = list(calibrate(case.spec(statistics, rho), case.snapshots[:1], 8, beside_plain=False))
    assert {(each.kind, each.rows): each.coverage for each in scores if each.coverage < 0.76} == {}
    figures = [each.figures for each in scores]
    assert np.average([each.coverage for each in scores], weights=figures) > 0.84
    assert np.average([each.badly_wrong for each in scores], weights=figures) < 0.015


def test_a_change_holds_the_true_change_and_the_error_is_below_the_plain_estimators():
    case = simulated("heaped", share=0.4)
    scores = {(each.kind, each.rows): each for each in calibrate(case.spec(("mean",), 0.05), case.snapshots, 6)}
    assert scores["mean change", "cells"].coverage > 0.82
    assert scores["mean", "cells"].error < scores["mean", "cells"].plain_error / 2
