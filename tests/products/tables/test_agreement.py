"""A row that two tables share is one number, and each table still adds up."""

from itertools import combinations

import numpy as np
import pyarrow as pa
import pytest

from tests.support.tables import SeededNoise, firms, release, table_spec, with_pay

SHIFT = {"shift": {"role": "dimension", "codes": list("xyz")}}
BY = [["job", "site"], ["job", "shift"], ["site", "shift"], ["job"], []]


def with_shift(snapshot):
    return snapshot.append_column("shift", pa.array(np.arange(len(snapshot), dtype=np.int32) % 3))


def by_key(table, statistic):
    rows = table.data.to_pylist()
    return {frozenset((key, row[key]) for key in table.keys if row[key]): row[statistic] for row in rows}


@pytest.mark.parametrize("min_units", [0, 40])
@pytest.mark.parametrize("unit", ["firm", "row"])
def test_every_row_that_two_tables_have_is_the_same_in_both(unit, min_units):
    table = {"measure": "pay", "per": "row", "statistics": ["rows", "sum", "mean", "p50", "histogram"], "edges": [4e4]}
    tables = {f"t{number}": table | {"by": by} for number, by in enumerate(BY)}
    snapshot = with_shift(firms()).drop_columns(["_unit"] * (unit == "row"))
    result = release(table_spec(None, SHIFT, 0.5, unit, tables=tables, min_units=min_units), snapshot)
    for statistic in ("rows", "sum", "mean", "p50", "histogram_1"):
        for one, other in combinations([by_key(each, statistic) for each in result.tables], 2):
            shared = one.keys() & other.keys()
            assert shared
            assert [one[key] for key in shared] == [other[key] for key in shared]
    for each in result.tables if not min_units else ():
        rows = by_key(each, "rows")
        cells = {key: value for key, value in rows.items() if len(key) == len(each.keys)}
        assert rows == {key: sum(value for cell, value in cells.items() if key <= cell) for key in rows}


def test_tables_of_other_measures_agree_on_rows_unless_some_rows_lack_one():
    tables = {
        "paid": {"by": ["job"], "measure": "pay", "statistics": ["rows"]},
        "all": {"by": ["site"], "statistics": ["rows"]},
    }
    spec, snapshot = table_spec(tables=tables, rho=0.3), firms()
    lacking = with_pay(snapshot, np.where(np.arange(len(snapshot)) % 4, snapshot["pay"], np.nan))
    (paid, every), (fewer, still) = (
        [table.data["rows"][-1].as_py() for table in release(spec, each, noise=SeededNoise(3)).tables]
        for each in (snapshot, lacking)
    )
    assert paid == every
    assert fewer / still == pytest.approx(0.75, abs=0.08)
