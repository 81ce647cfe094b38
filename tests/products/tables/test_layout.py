"""The rows and columns of a table, and the specs that are refused."""

import json

import numpy as np
import pyarrow as pa
import pytest
from pydantic import ValidationError

from tests.support.tables import EVERYTHING, QUARTILES, firms, frame, release, rounding_of, table_spec, with_pay
from veilpress.errors import UsageError
from veilpress.products.tables.kind import Tables
from veilpress.spec.periods import Period


@pytest.fixture
def grouped_jobs(tmp_path):
    path = tmp_path / "jobs.csv"
    path.write_text("job,group,label\n" + "".join(f"{job:02d},g{job // 4},Job {job}\n" for job in range(12)))
    return {"job": {"role": "dimension", "codes": str(path), "parents": ["group"]}}


def check(spec):
    Tables(spec, spec.products["pay"], Period.parse("2024Q1")).check()


def test_keys_and_their_parents_come_first_as_text_and_roll_ups_leave_the_finer_ones_empty(grouped_jobs):
    result = release(table_spec({"statistics": ["units", "p50"]}, grouped_jobs), firms(500))
    [table] = result.tables
    assert table.keys == ("job", "group", "site")
    figures = ["units", "units_low", "units_high", "p50", "p50_low", "p50_high"]
    assert table.data.column_names == [*table.keys, *figures, "units_flag", "p50_flag"]
    assert list(table.descriptions) == table.data.column_names
    assert table.labels["job"]["03"] == "Job 3"
    keys = [tuple(row.values()) for row in table.data.select(table.keys).to_pylist()]
    assert len(set(keys)) == len(keys) == (12 + 3 + 1) * (4 + 1)
    assert {("00", "g0", "a"), ("11", "g2", None), (None, "g1", "d"), (None, None, None)} < set(keys)
    json.dumps(result.method, allow_nan=False)


@pytest.mark.parametrize("count", [0, 60, 3000])
@pytest.mark.parametrize("per", ["unit", "row"])
def test_figures_are_ordered_and_roll_ups_agree_with_their_cells(grouped_jobs, per, count):
    rows = frame(release(table_spec({"statistics": EVERYTHING, "per": per}, grouped_jobs, rho=0.5), firms(count)))
    bins = list(rows.filter(regex=r"^histogram_\d+$"))
    for name in ["units", "rows", "sum", "mean", *bins, *QUARTILES]:
        assert rows[name].between(rows[f"{name}_low"], rows[f"{name}_high"].fillna(np.inf)).all()
        assert (rows[f"{name}_low"] >= 0).all()
    assert (np.diff(rows[QUARTILES]) >= 0).all()
    assert rows[bins].sum(axis=1).tolist() == rows[f"{per}s"].tolist()

    rows["rounding"] = rounding_of(rows, "sum")
    cells = rows.dropna(subset=["job", "site"]).groupby("group")
    totals = rows[rows["job"].isna() & rows["site"].isna()].dropna(subset="group").set_index("group")
    for name in ["units", "rows", *bins]:
        assert totals[name].tolist() == cells[name].sum().tolist()
    assert ((totals["sum"] - cells["sum"].sum()).abs() <= totals["rounding"] + cells["rounding"].sum()).all()
    for name in ["mean", *QUARTILES]:
        assert totals[name].between(cells[name].min(), cells[name].max()).all()


def test_a_table_needs_neither_dimensions_nor_a_measure_nor_a_unit_column():
    spec = table_spec({"by": [], "measure": None, "statistics": ["rows", "units"]}, rho=1000, unit="row")
    snapshot = firms(200).drop_columns("_unit")
    [row] = release(spec, snapshot).tables[0].data.to_pylist()
    assert row["rows"] == row["units"] == len(snapshot)


def test_roll_ups_can_be_left_out():
    assert len(frame(release(table_spec({"roll_ups": False}, min_units=5), firms()))) == 48


def test_a_second_scale_is_the_same_figure_divided():
    rows = frame(release(table_spec({"statistics": ["units", "p50"], "also_in": {"monthly": 12}}), firms(500)))
    assert "units_monthly" not in rows
    for end in ("", "_low", "_high"):
        apart = (rows[f"p50_monthly{end}"] - rows[f"p50{end}"] / 12).abs()
        assert (apart <= 2 * rounding_of(rows, "p50_monthly")).all()


@pytest.mark.parametrize(
    ("bounds", "edges", "expected"),
    [
        ([0, 10], [2.3, 7], {"edges": [0, 2.3, 7, 10], "counts": [100, 200, 100]}),
        ([1, 3], None, {"edges": [1, 2, 3, 3], "counts": [100, 200, 100]}),
        ([-50, 50], None, {"edges": list(range(-50, 51, 10)), "counts": [0] * 5 + [400] + [0] * 4}),
    ],
)
def test_a_histogram_bin_holds_its_lower_edge(bounds, edges, expected):
    table = {"by": [], "statistics": ["histogram"], "edges": edges}
    spec = table_spec(table, {"pay": {"role": "measure", "bounds": bounds}}, rho=10_000, unit="row")
    result = release(spec, pa.table({"pay": np.repeat([1, 2.3, 2.3, 7], 100)}))
    counts = frame(result).filter(regex=r"^histogram_\d+$").iloc[0].tolist()
    assert {"edges": result.method["tables"]["pay"]["edges"], "counts": counts} == expected


def test_rows_without_the_measure_are_left_out_of_its_table_only():
    snapshot = firms(300)
    snapshot = with_pay(snapshot, np.where(np.arange(len(snapshot)) < 100, np.nan, 3e4))
    tables = {"all": {"by": [], "statistics": ["rows"]}, "paid": {"by": [], "measure": "pay", "statistics": ["rows"]}}
    result = release(table_spec(tables=tables, rho=1_000_000), snapshot)
    assert [table.data["rows"][0].as_py() for table in result.tables] == [len(snapshot), len(snapshot) - 100]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"statistics": ["median"]}, "not a statistic"),
        ({"statistics": ["p100"]}, "not a statistic"),
        ({"measure": None}, "describes a measure"),
        ({"by": ["job", "job"]}, "twice"),
        ({"by": ["pay"]}, "both in by and as a measure"),
        ({"edges": [1, 2]}, "for a histogram"),
        ({"statistics": ["histogram"], "edges": [2, 2]}, "above the one before"),
        ({"statistics": ["units"], "also_in": {"monthly": 12}}, "also_in converts"),
    ],
)
def test_a_table_that_makes_no_sense_is_refused(table, message):
    with pytest.raises(ValidationError, match=message):
        table_spec(table)


def dimensions(names, size):
    return {name: {"role": "dimension", "codes": list(range(size))} for name in names}


@pytest.mark.parametrize(
    ("table", "columns", "message"),
    [
        ({"by": list("abcd")}, dimensions("abcd", 1000), "may have 2,000,000 cells"),
        ({"by": list("abcdefghi")}, dimensions("abcdefghi", 2), "rolled up in 512 ways"),
        ({"by": ["p50_low"]}, dimensions(["p50_low"], 2), 'two columns named "p50_low"'),
        ({"also_in": {"change": 2}}, None, 'two columns named "p25_change"'),
        ({}, {"pay": {"role": "measure", "bounds": [5e-324, 1e15], "scale": "log"}}, "beyond what a table can resolve"),
        (
            {"by": list("ab"), "statistics": [f"p{each}" for each in range(5, 100, 5)]},
            dimensions("ab", 700),
            "GB of memory, and a release may take 4",
        ),
        ({"statistics": ["histogram"], "edges": [5]}, None, "outside its measure's bounds"),
    ],
)
def test_what_would_fail_later_is_refused_before_the_charge(table, columns, message):
    with pytest.raises(UsageError, match=message):
        check(table_spec(table, columns))
