"""A parent in `by`, `distinct_units`, and a row in several groups. True values are counted here, with pandas."""

import numpy as np
import pyarrow as pa
import pytest

from tests.support.tables import JOBS, SeededNoise, firms, release, table_spec
from veilpress.assess.truth import Truth
from veilpress.errors import UsageError
from veilpress.pipeline.kinds import measured_kind
from veilpress.products.tables.cube import Cube
from veilpress.products.tables.nesting import Nesting
from veilpress.products.tables.plan import TablePlan
from veilpress.spec.code_lists import CodeList
from veilpress.spec.periods import Period

NO_NOISE = 1e6
FIRMS = firms(1500)
SKILLS = {"role": "dimension", "each_of": ["first", "second", "third"], "codes": list("vwxyz")}


def jobs(folder, first_trade=3, **keys):
    """Four trades in two sectors."""
    trades = [0 if job < first_trade else max(job // 3, 1) for job in range(JOBS)]
    lines = [f"{job:02d},t{trade},Trade {trade},s{trade // 2}\n" for job, trade in enumerate(trades)]
    (path := folder / f"jobs{first_trade}.csv").write_text("job,trade,trade_label,sector\n" + "".join(lines))
    return {"job": {"role": "dimension", "codes": str(path), "parents": ["trade", "sector"]} | keys}


def counting(by, *statistics):
    return {"by": by, "per": "row", "statistics": statistics}


def frames(result):
    return {table.name: table.data.to_pandas().fillna(dict.fromkeys(table.keys, "")) for table in result.tables}


def with_codes(snapshot, name, count):
    """Two further codes, which may be missing or repeat another."""
    random = np.random.default_rng(1)
    for column in (name, f"_2_{name}", f"_3_{name}"):
        if column not in snapshot.column_names:
            codes = random.integers(-2 * (column != name), count, len(snapshot))
            snapshot = snapshot.append_column(column, pa.array(codes, pa.int32(), mask=codes < 0))
    return snapshot


def test_a_parent_makes_the_cells_and_keeps_its_own_parents_labels_and_breaks(tmp_path):
    tables = {"trades": counting(["trade"], "units", "rows"), "jobs": counting(["job"], "rows")}
    first = release(table_spec(columns=jobs(tmp_path), rho=NO_NOISE, tables=tables), FIRMS)
    trades, rows = frames(first)["trades"], FIRMS.to_pandas()
    assert first.tables[0].keys == ("trade", "sector")
    assert first.tables[0].labels["trade"]["t2"] == first.tables[1].labels["trade"]["t2"] == "Trade 2"
    assert list(trades["units"][:4]) == list(rows.groupby(rows["job"] // 3)["_unit"].nunique())
    assert list(trades["rows"]) == list(frames(first)["jobs"]["rows"][JOBS:])

    moved = table_spec(columns=jobs(tmp_path, first_trade=2), rho=NO_NOISE, tables=tables)
    trades = frames(release(moved, FIRMS, "2024Q2", ("2024Q1", first)))["trades"]
    assert list(trades["rows_flag"].fillna("")) == ["break", "break", "", "", "", "", ""]
    assert list(trades["rows_change"][2:]) == [0] * 5


def test_a_level_of_a_hierarchy_is_looked_up_before_the_charge(tmp_path):
    (tmp_path / "jobs.csv").write_text("job,trade\n00,x\n01,x\n02,y\n")
    columns = {"job": {"role": "dimension", "hierarchy": str(tmp_path / "jobs.csv")}}
    assert table_spec({"by": ["job_trade"]}, columns).codes_of("job_trade").codes == ("x", "y")
    with pytest.raises(UsageError, match="Those are: job, job_trade"):
        measured_kind(table_spec({"by": ["job_trad"]}, columns), "pay", Period.parse("2024Q1")).check()


def test_a_parent_must_be_of_one_dimension_and_not_beside_it(tmp_path):
    with pytest.raises(ValueError, match="keep the finer"):
        table_spec({"by": ["job", "trade"]}, jobs(tmp_path))
    with pytest.raises(ValueError, match="parent of both"):
        table_spec({"by": ["trade"]}, jobs(tmp_path) | {"site": jobs(tmp_path)["job"]})


def test_parents_of_one_name_under_different_grandparents_stay_apart():
    towns = CodeList(("a", "b", "c"), {"county": ("Lee", "Lee", "Lee"), "state": ("AL", "GA", "AL")})
    assert (towns.positions(1), towns.coarser(1)) == ([0, 1, 0], CodeList(("Lee", "Lee"), {"state": ("AL", "GA")}))


def test_distinct_units_count_each_unit_once_among_the_tables_own_rows(tmp_path):
    site = np.where(FIRMS["job"].to_numpy() == 0, -1, FIRMS["site"])
    snapshot = FIRMS.drop_columns("site").append_column("site", pa.array(site, pa.int32(), mask=site < 0))
    spec = table_spec(columns=jobs(tmp_path), rho=NO_NOISE, tables={"t": counting(["trade", "site"], "distinct_units")})
    both = Truth(TablePlan(spec, spec.products["pay"], "t"), snapshot).beside(release(spec, snapshot))
    assert list(both["distinct_units"]) == list(both["distinct_units_true"])
    assert both["distinct_units"].iloc[-1] == snapshot.to_pandas().dropna()["_unit"].nunique()


@pytest.mark.parametrize(("rho", "sample", "min_units"), [(0.5, 1, 10), (0.3, 0.8, 0), (0.002, 1, 0)])
def test_distinct_units_lie_between_the_largest_child_and_the_sum_and_agree_across_tables(rho, sample, min_units):
    tables = {"both": counting(["job", "site"], "units", "distinct_units"), "all": counting([], "units")}
    spec = table_spec(rho=rho, sample=sample, min_units=min_units, tables=tables)
    result = release(spec, FIRMS, noise=(noise := SeededNoise()))
    found = frames(result)["both"].set_index(["job", "site"])
    grid, cells = found["distinct_units"].unstack(), found.query("job != '' and site != ''")
    for lines in (grid, grid.T):
        children = lines.drop(index="")
        assert not (lines.loc[""] < children.max()).any()
        assert not (lines.loc[""] > children.sum(skipna=False)).any()
    assert (found["distinct_units"] <= found["units"]).all()
    assert all(cells[f"distinct_units{end}"].equals(cells[f"units{end}"]) for end in ("", "_low", "_high"))
    assert grid.loc["", ""] == frames(result)["all"]["units"][0]
    assert float(sum(noise.spent)) == pytest.approx(rho)
    both = Truth(TablePlan(spec, spec.products["pay"], "both"), FIRMS).beside(result).query("not cell")
    assert both["distinct_units_true"].between(both["distinct_units_low"], both["distinct_units_high"]).mean() > 0.75


@pytest.mark.parametrize("seed", range(20))
def test_any_noisy_values_are_brought_to_nest(seed):
    random = np.random.default_rng(seed)
    cube = Cube({"a": CodeList(tuple("pqrs"), {"b": tuple("xxyy")}), "c": CodeList(tuple("uvw"))})
    shown = random.random(cube.nodes) < 0.7
    rows = np.flatnonzero(shown | cube.above(shown))
    nesting, cells = Nesting.of([(cube, rows)]), random.integers(0, 30, cube.cells).astype(float)
    [number], (least, most) = nesting.numbers, np.zeros((2, len(rows)))
    most[number] = cube.roll(cells)[rows]
    least[number] = most[number] * (rows < cube.cells)
    found = np.full(cube.nodes, np.nan)
    found[rows] = nesting.whole(random.uniform(0, 99, len(rows)), random.uniform(1, 9, len(rows)), least, most)[number]
    assert np.array_equal(found[: cube.cells], np.where(shown[: cube.cells], cells, np.nan), equal_nan=True)
    for level in range(len(cube.levels)):
        nodes = np.flatnonzero(cube.level_of == level)
        for above in np.flatnonzero(np.abs(cube.levels - cube.levels[level]).sum(axis=1) == 1):
            if above > level:
                parent = cube.holding(nodes, above)
                assert not (found[nodes] > found[parent]).any()
                assert not (found[parent] > np.bincount(parent, found[nodes])[parent]).any()


@pytest.mark.parametrize("unit", ["firm", "row"])
def test_a_row_counts_once_under_each_of_its_codes_and_no_total_is_over_them(tmp_path, unit):
    snapshot = with_codes(FIRMS if unit == "firm" else FIRMS.drop_columns("_unit"), "job", JOBS)
    tables = {
        "trades": counting(["trade", "site"], "rows", "distinct_units", "mean") | {"measure": "pay"},
        "sites": counting(["site"], "rows"),
    }
    spec = table_spec(None, jobs(tmp_path, each_of=SKILLS["each_of"]), NO_NOISE, unit, tables=tables)
    result, rows = release(spec, snapshot), snapshot.to_pandas()
    trades, has = frames(result)["trades"], rows[["job", "_2_job", "_3_job"]] // 3
    assert len(trades) == 4 * 5
    assert (trades["trade"] != "").all()
    for trade, own in enumerate(trades.query("site == ''").itertuples()):
        true = rows[(has == trade).any(axis=1)]
        assert (own.rows, own.distinct_units) == (len(true), true["_unit"].nunique() if unit == "firm" else len(true))
        assert own.mean == pytest.approx(true["pay"].mean(), rel=0.01)
    assert frames(result)["sites"]["rows"].iloc[-1] == len(rows)
    both = Truth(TablePlan(spec, spec.products["pay"], "trades"), snapshot).beside(result)
    assert list(both["rows"]) == list(both["rows_true"])
    assert "do not add up" in result.tables[0].descriptions["trade"]
    assert result.method["tables"]["trades"]["overlapping"] == ["trade"]
    assert "overlapping" not in result.method["tables"]["sites"]


def test_max_rows_counts_a_row_once_however_many_groups_it_is_in():
    columns = {"firm": {"role": "unit", "max_rows": 4}, "skill": SKILLS}
    codes = {"skill": 0, "_2_skill": 1, "_3_skill": 2}
    snapshot = pa.table({"_unit": np.arange(800) // 8} | {name: np.full(800, each) for name, each in codes.items()})
    spec = table_spec(None, columns, NO_NOISE, tables={"t": counting(["skill"], "rows")})
    assert list(frames(release(spec, snapshot))["t"]["rows"]) == [400, 400, 400, 0, 0]
