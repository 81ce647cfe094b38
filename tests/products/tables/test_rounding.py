"""Figures show no digits far below their noise, and still agree with each other."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from tests.support.tables import firms, frame, release, table_spec
from veilpress.products.rounding import rounded
from veilpress.products.tables.rounding import rounded_tables
from veilpress.publish.result import Figure, Table


@pytest.mark.parametrize(
    ("given", "most", "expected"),
    [
        ((32_200.46, 31_251.7, 33_148.2), None, (32_200, 31_250, 33_150)),
        ((157_349.9, 151_299.0, 163_901.0), None, (157_300, 151_200, 164_000)),
        ((0.123456, 0.11019, 0.13601), None, (0.1235, 0.1101, 0.1361)),
        ((25.4567, 25.4411, 25.4701), 2, (25.46, 25.44, 25.48)),
        ((7.25, 7.25, 7.25), None, (7.25, 7.25, 7.25)),
        ((-3.2, -5_001.0, 4_999.0), None, (0, -5_100, 5_000)),
        ((3_141.0, 1_000.0, 1e6), None, (3_100, 1_000, 1e6)),
        ((98_765.4, 90_001.0, np.inf), None, (98_800, 90_000, np.inf)),
        ((98_765.4, np.nan, np.nan), None, (99_000, np.nan, np.nan)),
        ((np.nan, 1.2345, 9.8765), None, (np.nan, 1.2, 9.9)),
        ((0.0, 0.0, 0.0), None, (0, 0, 0)),
        ((3.14159e-7, 1.2345e-7, 5.4321e-7), None, (3.1e-7, 1.2e-7, 5.5e-7)),
        ((0.0003, 0.0001, 0.0008), 0, (0, 0, 1)),
        ((24.9996, 24.9992, 24.9999), 0, (25, 24, 25)),
        ((0.3, 0.1 + 0.2 - 1e-16, 0.1 + 0.2), 2, (0.3, 0.3, 0.3)),
    ],
)
def test_a_figure_is_rounded_to_its_noise_and_its_interval_outwards(given, most, expected):
    np.testing.assert_array_equal(np.ravel(rounded(*np.array(given)[:, None], most)), expected)


@pytest.mark.parametrize("most", [None, 0, 2])
def test_at_any_scale_a_rounded_interval_holds_the_exact_one_and_the_rounded_figure(most):
    random = np.random.default_rng(0)
    value = random.choice([-1, 1], 20_000) * 10 ** random.uniform(-9, 13, 20_000)
    low, high = (value + side * np.abs(value) * 10 ** random.uniform(-9, 2, 20_000) for side in (-1, 1))
    shown, lower, upper = rounded(value, low, high, most)
    arithmetic = 1e-14 * np.abs(value)
    assert ((lower <= low + arithmetic) & (high - arithmetic <= upper)).all()
    assert ((lower <= shown) & (shown <= upper) & (lower < upper)).all()


def table_of(regions, **figures):
    """Each figure is a list of values with half their intervals."""
    data = {"region": pa.array(regions, pa.string())}
    for name, pairs in figures.items():
        value, half = np.array(pairs, float).T
        data |= {name: value, f"{name}_low": value - half, f"{name}_high": value + half}
    about = {name: Figure(name, "quantile", "pay", level=int(name[1:]) / 100) for name in figures}
    return Table("t", pa.table(data), ("region",), figures=about)


def test_a_rough_figure_gets_another_place_where_it_would_pass_a_quantile_or_its_roll_up():
    p25 = [(52_360, 3_000), (40_123, 3_000), (45_678, 300)]
    p50 = [(52_380, 300), (60_440, 3_000), (60_420, 300)]
    [table] = rounded_tables([table_of(["a", "b", None], p25=p25, p50=p50)])
    assert table.data["p25"].to_pylist() == [52_360, 40_100, 45_680]
    assert table.data["p50"].to_pylist() == [52_380, 60_440, 60_420]


def test_a_total_is_not_rounded_below_one_of_its_parts():
    table = table_of(["a", "b", None], p50=[(52_340, 300), (5, 300), (52_345, 3_000)])
    [table] = rounded_tables([replace(table, figures={"p50": Figure("Pay", "sum", "pay")})])
    assert table.data["p50"].to_pylist() == [52_340, 0, 52_340]


def test_a_number_that_two_tables_share_stays_one_number():
    tables = rounded_tables([table_of([None], p50=[(52_368, half)]) for half in (3_000, 300)])
    assert [(each.data["p50"][0].as_py(), each.data["p50_low"][0].as_py()) for each in tables] == [
        (52_370, 49_300),
        (52_370, 52_060),
    ]


def test_a_release_keeps_to_its_decimals_and_its_flags_go_by_the_intervals_that_readers_see():
    pay = {"role": "measure", "bounds": [1000, 1_000_000], "scale": "log", "decimals": 0}
    rows = frame(release(table_spec({"statistics": ["units", "sum", "p50"]}, {"pay": pay}, rho=0.05), firms(1500)))
    for name in ("sum", "p50"):
        half = (rows[f"{name}_high"] - rows[f"{name}_low"]) / 2
        assert (rows[f"{name}_low"] % 10 ** np.floor(np.log10(half / 300)) == 0).all()
        assert ((half > rows[name] / 4) == rows[f"{name}_flag"].str.contains("rough")).all()
    assert (rows["p50"] % 10 == 0).all()
    assert len(rows.dropna()) == 48
