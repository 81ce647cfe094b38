import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from harness.calibration.indicators import calibrate_indicators, last_release, spec_with_indicators, with_indicators
from harness.calibration.shapes import simulated
from tests.support.tables import JOBS, firms, release, table_spec
from veilpress.errors import UsageError
from veilpress.pipeline.kinds import measured_kind
from veilpress.products.quotients import Interval, quotient
from veilpress.spec.periods import Period

PER_ROW = {"per": "row", "statistics": ["rows", "sum", "mean", "p50", "histogram"], "edges": [40_000]}
SITES = {"site": ["a", "b"]}


def spec_of(indicators, table=PER_ROW, **keys):
    usual = {"table": "pay", "statistic": "rows"}
    return with_indicators(table_spec(table, **keys), {name: usual | each for name, each in indicators.items()})


def frames(result):
    """By table, with "" for the code of a total."""
    found = {each.name: each.data.to_pandas().fillna(dict.fromkeys(each.keys, "")) for each in result.tables}
    return {each.name: found[each.name].set_index(list(each.keys) or None) for each in result.tables if each.keys}


def people(rows=3000, seed=0):
    return firms(rows // 3, seed).drop_columns("_unit")


@pytest.fixture
def census(tmp_path):
    index = pd.MultiIndex.from_product([[f"{job:02d}" for job in range(JOBS)], list("abcd")], names=["job", "site"])
    population = pd.Series(np.random.default_rng(0).integers(500, 9000, len(index)), index, name="population")
    population.to_csv(tmp_path / "census.csv")
    return population, {"population": str(tmp_path / "census.csv"), "per": 1000}


def test_each_indicator_is_its_formula_on_the_published_figures(census, tmp_path):
    (population, rate), standard = census, pd.Series({"a": 1, "b": 2, "c": 0, "d": 5})
    standard.rename_axis("site").rename("population").to_csv(tmp_path / "standard.csv")
    population.groupby("site").sum().to_csv(tmp_path / "sites.csv")
    indicators = {kind: {"statistic": "p50", kind: SITES} for kind in ("ratio", "gap", "difference")} | {
        "share": {"statistic": "histogram_2", "divided_by": "rows"},
        "each": {"statistic": "sum", "divided_by": "rows", "per": 10},
        "crude": rate,
        "pooled": rate | {"standardise": {"over": ["site"]}},
        "given": rate | {"standardise": {"over": ["site"], "standard": str(tmp_path / "standard.csv")}},
        "of_all": rate | {"population": str(tmp_path / "sites.csv"), "same_population": ["job"]},
    }
    found = frames(release(spec_of(indicators, unit="row", rho=20), people()))
    table = found["pay"]
    a, b = (table["p50"].xs(site, level="site") for site in "ab")
    by_site = population.groupby("site").sum()
    population = population.unstack().assign(**{"": population.groupby("job").sum()})
    population.loc[""] = population.sum()
    rates = 1000 * table["rows"].unstack() / population
    expected = {"ratio": a / b, "gap": 1 - a / b, "difference": a - b, "crude": rates.stack()}
    expected |= {"share": table["histogram_2"] / table["rows"], "each": 10 * table["mean"]}
    expected |= {"pooled": (rates * by_site / by_site.sum()).sum(axis=1), "given": (rates * standard / 8).sum(axis=1)}
    expected["of_all"] = (1000 * table["rows"].unstack() / population.loc[""]).stack()
    for name, values in expected.items():
        own = found[name]
        assert list(own) == ["value", "value_low", "value_high", "value_flag"]
        assert len(own) == len(values)
        # Figures are published to their noise, so the two agree within a small part of the interval.
        assert ((own["value"] - values).abs() <= (own["value_high"] - own["value_low"]) / 8 + 1e-3 * values.abs()).all()
        assert own["value"].between(own["value_low"], own["value_high"]).all()
    each, width = found["each"], 10 * (table["mean_high"] - table["mean_low"])
    assert ((each["value_high"] - each["value_low"]) / width).median() == pytest.approx(1, abs=0.05)


def test_parents_can_be_compared_and_stay_as_keys(tmp_path):
    (tmp_path / "jobs.csv").write_text("job,family\n" + "".join(f"{job:02d},{'xy'[job % 2]}\n" for job in range(JOBS)))
    jobs = {"job": {"role": "dimension", "codes": str(tmp_path / "jobs.csv"), "parents": ["family"]}}
    indicators = {"families": {"difference": {"family": ["y", "x"]}}, "sites": {"difference": SITES}}
    found = frames(release(spec_of(indicators, {"statistics": ["rows"]}, columns=jobs, unit="row"), people()))
    rows = found["pay"]["rows"]
    assert found["families"]["value"].equals(rows.xs(("", "y"), level=[0, 1]) - rows.xs(("", "x"), level=[0, 1]))
    assert found["sites"]["value"].equals(rows.xs("a", level="site") - rows.xs("b", level="site"))


def test_a_weighted_table_of_two_measures_by_a_parent_of_overlapping_codes(tmp_path):
    (tmp_path / "jobs.csv").write_text("job,family\n" + "".join(f"{job:02d},{'xy'[job % 2]}\n" for job in range(JOBS)))
    (tmp_path / "sites.csv").write_text("site,population\na,100\nb,200\nc,300\nd,400\n")
    jobs = {"codes": str(tmp_path / "jobs.csv"), "parents": ["family"], "each_of": ["first", "second"]}
    columns = {"job": {"role": "dimension"} | jobs, "hours": {"role": "measure", "bounds": [0, 60]}}
    columns["workers"] = {"role": "weight", "bounds": [0, 10]}
    table = {"by": ["family", "site"], "measure": ["pay", "hours"], "weight": "workers", "per": "row"}
    rate = {"population": str(tmp_path / "sites.csv"), "per": 10, "same_population": ["family"]}
    indicators = {
        "gap": {"statistic": "hours_mean", "gap": {"family": ["x", "y"]}},
        "hourly": {"statistic": "pay_sum", "divided_by": "hours_sum"},
        "rate": {"statistic": "weighted", "standardise": {"over": ["site"]}} | rate,
        "year": {"statistic": "hours_sum", "divided_by": "weighted", "over": "year"},
    }
    spec = spec_of(indicators, table | {"statistics": ["weighted", "sum", "mean"]}, columns=columns, rho=1e4)
    rows, random = firms(300).to_pandas(), np.random.default_rng(0)
    rows["_2_job"] = random.integers(0, JOBS, len(rows), np.int32)
    rows["hours"], rows["workers"] = random.uniform(10, 30, len(rows)) + 2 * rows["job"], 1.0 + rows["site"]
    found = frames(last_release(spec, [pa.Table.from_pandas(rows)] * 4, 0))

    families = [rows[(rows[["job", "_2_job"]] % 2 == odd).any(axis=1)] for odd in (0, 1)]
    workers = np.array([each["workers"].sum() for each in families])
    pay, hours = (np.array([each[name] @ each["workers"] for each in families]) for name in ("pay", "hours"))
    means = hours / workers
    assert found["gap"]["value"][""] == pytest.approx(1 - means[0] / means[1], abs=0.003)
    assert list(found["hourly"]["value"].xs("", level="site")) == pytest.approx(pay / hours, rel=0.01)
    assert list(found["year"]["value"].xs("", level="site")) == pytest.approx(means, rel=0.01)
    assert found["rate"]["value"].to_dict() == pytest.approx({"x": workers[0] / 100, "y": workers[1] / 100}, rel=0.01)


def test_there_is_no_row_where_an_input_has_none_and_no_figure_where_one_is_empty(census):
    indicators = {"ratio": {"ratio": SITES}, "rate": census[1] | {"standardise": {"over": ["site"]}}}
    spec = spec_of(indicators, {"statistics": ["rows"], "max_error": 0.04}, unit="row", min_units=25, rho=0.5)
    found = frames(release(spec, people()))
    rows = found["pay"].assign(shown=lambda table: table["rows"].notna())["shown"].unstack()
    for name, needed in (("ratio", rows[["a", "b"]]), ("rate", rows[list("abcd")])):
        shown = needed.dropna().all(axis=1)
        assert 0 < shown.sum() < len(shown) < len(rows)
        assert found[name]["value"].notna().to_dict() == found[name]["value_low"].notna().to_dict() == shown.to_dict()
        assert found[name]["value_flag"][~shown].str.contains("rough").all()


def test_a_bottom_that_may_be_0_leaves_the_interval_open():
    rows = people()
    rows = rows.filter(pa.array((rows["site"].to_numpy() != 1) | (rows["job"].to_numpy() > 3)))
    spec = spec_of({"ratio": {"ratio": SITES}, "gap": {"gap": SITES}}, {"statistics": ["rows"]}, unit="row", rho=0.1)
    found = frames(release(spec, rows))
    in_doubt = found["pay"]["rows_low"].xs("b", level="site") == 0
    assert in_doubt.sum() >= 3
    assert found["ratio"]["value_high"].isna().equals(in_doubt)
    assert found["gap"]["value_low"].isna().equals(in_doubt)
    assert (found["ratio"]["value_low"] > 0).all()
    assert found["ratio"]["value_flag"][in_doubt].str.fullmatch("rough( modelled)?").all()


def test_a_sum_that_is_published_as_0_is_not_divided_by():
    rows = people()
    rows = rows.filter(pa.array(rows["site"].to_numpy() != 1))
    spec = spec_of({"ratio": {"statistic": "sum", "ratio": SITES}}, {"statistics": ["rows", "sum", "mean"]}, unit="row")
    found = frames(release(spec, rows))
    is_0 = found["pay"]["sum"].xs("b", level="site") == 0
    assert is_0.sum() >= 3
    assert found["ratio"]["value"].isna().equals(is_0)


def test_at_least_and_break_carry_over(census):
    case, rate = simulated("very uneven units", share=0.3), census[1] | {"standardise": {"over": ["site"]}}
    indicators = {"rate": rate, "ratio": {"ratio": SITES}, "mean": {"statistic": "sum", "divided_by": "rows"}}
    table, rows = {"per": "row", "statistics": ["rows", "sum"]}, case.snapshots[0].rename_columns({"value": "pay"})
    first = release(spec_of({}, table), rows)
    merged = {"site": {"role": "dimension", "codes": list("abcd"), "recode": {"e": "c"}}}
    found = frames(release(spec_of(indicators, table, columns=merged), rows, "2024Q2", ("2024Q1", first)))
    is_open = found["pay"]["rows_high"].isna().unstack()
    assert is_open.loc["03"].all()
    assert found["rate"]["value_high"].isna().to_dict() == is_open[list("abcd")].any(axis=1).to_dict()
    assert found["rate"]["value_flag"]["03"].endswith("at_least break")
    assert found["ratio"].loc["03", "value_low"] == 0
    assert found["ratio"].loc["03", "value_flag"] == "rough at_least"
    assert found["mean"]["value_high"].notna().equals(found["pay"]["rows"] > 0)


def test_a_year_is_the_sum_of_its_quarters_and_its_mean_their_weighted_mean():
    indicators = {"year": {"over": "year"}, "mean": {"statistic": "sum", "divided_by": "rows", "over": "year"}}
    spec = spec_of(indicators, {"by": ["site"], "per": "row", "statistics": ["rows", "sum"]}, unit="row", rho=5)
    snapshots = [people(1500 * (1 + seed), seed) for seed in range(4)]
    quarters = [frames(last_release(spec, snapshots[: 1 + number], 0)) for number in range(4)]
    assert [list(each) for each in quarters] == [["pay"]] * 3 + [["pay", "year", "mean"]]
    rows, total = (sum(each["pay"][name] for each in quarters) for name in ("rows", "sum"))
    assert quarters[-1]["year"]["value"].equals(rows.rename("value"))
    assert quarters[-1]["mean"]["value"].to_numpy() == pytest.approx(total / rows, rel=1e-3)


@pytest.mark.parametrize(("shape", "year"), [("heaped", False), ("one odd cell", True)])
def test_intervals_hold_the_truth(shape, year, tmp_path):
    """The noise is seeded, so there are no false alarms."""
    case = simulated(shape, share=0.02 + 0.1 * year)
    spec = spec_with_indicators(case, ("rows", "sum"), tmp_path, year, rho=0.3)
    scores = pd.DataFrame(
        calibrate_indicators(spec, (case.snapshots * 2)[: 4 if year else 1], 4 if year else 16, False)
    )
    held = (scores["coverage"] * scores["figures"]).groupby(scores["kind"]).sum() / scores.groupby("kind")[
        "figures"
    ].sum()
    assert held.min() > 0.8
    assert held.mean() > 0.86


def test_a_quotients_interval_holds_just_the_ratios_that_the_two_intervals_allow():
    random, ratios = np.random.default_rng(0), np.linspace(-30, 30, 6001)[:, None]
    (a, b), (below_a, above_a, below_b, above_b) = random.normal(0, 3, (2, 200)), random.uniform(0.1, 2, (4, 200))
    correlation = random.uniform(-0.8, 0.8, 200)
    _, low, high = quotient(Interval(a, a - below_a, a + above_a), Interval(b, b - below_b, b + above_b), correlation)

    def reach(of_a, of_b):
        return np.sqrt(of_a**2 + (ratios * of_b) ** 2 - 2 * correlation * ratios * of_a * of_b)

    down, up = (
        reach(below_a, np.where(ratios > 0, above_b, below_b)),
        reach(above_a, np.where(ratios > 0, below_b, above_b)),
    )
    allowed, signed = (a - ratios * b - down <= 0) & (a - ratios * b + up >= 0), (b > below_b) | (b < -above_b)
    assert (allowed == ((low <= ratios) & (ratios <= high)))[:, signed].all()
    assert np.isinf([low[~signed], high[~signed]]).all()


def test_indicators_are_no_part_of_the_plan():
    assert spec_of({"ratio": {"ratio": SITES}}).plan("pay") == spec_of({}).plan("pay")


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({}, "say how it is worked out"),
        ({"ratio": SITES, "gap": SITES}, "two indicators"),
        ({"ratio": SITES, "table": "other"}, '"other" is not a table'),
        ({"ratio": SITES, "statistic": "p90"}, "It has: units, rows, sum, p50"),
        ({"ratio": {"site": ["a", "z"]}}, '"z", which is no code'),
        ({"ratio": {"sex": ["a", "b"]}}, "It has: job, site"),
        ({"ratio": {"site": ["a", "a"]}}, "with itself"),
        ({"population": "census.csv"}, "per: 100000"),
        ({"population": "census.csv", "per": 1}, "cannot be read"),
        ({"population": "census.csv", "per": 1, "statistic": "p50"}, "only a count or a sum"),
        ({"population": "census.csv", "per": 1, "standardise": {"over": ["age"]}}, 'not in "by"'),
        ({"statistic": "sum", "divided_by": "rows"}, 'counts each unit once in a cell.*Use "units"'),
        ({"over": "year", "statistic": "p50"}, "only totals add up"),
        ({"over": "year", "statistic": "units"}, "once for each period"),
        ({"over": "year", "statistic": "sum"}, "once for each period"),
    ],
)
def test_an_indicator_that_cannot_be_worked_out_is_refused_in_any_period(keys, said):
    table = {"per": "unit", "statistics": ["units", "rows", "sum", "p50"]}
    with pytest.raises((UsageError, ValueError), match=said):
        measured_kind(spec_of({"wrong": keys}, table), "pay", Period.parse("2024Q1")).check()


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"statistic": "sum", "divided_by": "rows"}, 'is weighted.*Use "weighted"'),
        ({"statistic": "units", "divided_by": "sum"}, 'is weighted.*Use "weighted"'),
        ({"per": 1, "same_population": ["site"]}, 'has a column "site", and adding up'),
        ({"per": 1, "table": "sites"}, 'has a column "job", and adding up'),
        ({"per": 1, "standardise": {"over": ["job"]}}, "a row may be in several of its groups"),
    ],
)
def test_what_would_mix_weights_or_count_people_twice_is_refused(keys, said, census):
    job = {"role": "dimension", "codes": [f"{job:02d}" for job in range(JOBS)], "each_of": ["first", "second"]}
    columns = {"job": job, "workers": {"role": "weight", "bounds": [0, 10]}}
    table = {"measure": "pay", "weight": "workers", "statistics": ["units", "rows", "sum"]}
    tables = {"pay": table | {"by": ["job", "site"]}, "sites": table | {"by": ["site"]}}
    keys = census[1] | keys if "per" in keys else keys
    spec = spec_of({"wrong": keys}, columns=columns, unit="row", tables=tables)
    with pytest.raises(UsageError, match=said):
        measured_kind(spec, "pay", Period.parse("2024Q1")).check()
