"""Each wrong extract fails the check that names it, and honest ones pass. All the data is seeded."""

import functools
from datetime import date, timedelta

import numpy as np
import pytest

from veilpress.spec.periods import Period
from veilpress.validate import changes, plausibility
from veilpress.validate.review import Review
from veilpress.validate.summary import Summary

REGIONS = ["north", "south", "east", "isles"]
COLUMNS = {
    "firm": {"role": "unit"},
    "region": {"role": "dimension", "codes": REGIONS, "unknown": "other"},
    "pay": {"role": "measure", "bounds": [0, 400000]},
    "nights": {"role": "measure", "bounds": [0, 40]},
    "ill": {"role": "measure", "bounds": [0, 1], "derive": {"flag": {"absent": "yes"}}},
}
SOURCE = {"period_column": "day", "where": {"status": ["staff", "temp"]}}


def staff(at="2024Q1", rows=4000, seed=0):
    rng, first = np.random.default_rng([seed, *at.encode()]), Period.parse(at).first_day
    return {
        "firm": rng.integers(0, rows // 4, rows),
        "region": rng.choice(REGIONS, rows, p=[0.5, 0.3, 0.17, 0.03]).astype(object),
        "pay": np.round(40000 * rng.lognormal(0, 0.5, rows)),
        "nights": rng.integers(1, 3, rows),
        "absent": rng.choice(["yes", "no"], rows, p=[0.08, 0.92]).astype(object),
        "status": rng.choice(["staff", "temp", "left"], rows, p=[0.8, 0.1, 0.1]).astype(object),
        "day": np.datetime64(first) + rng.integers(0, 90, rows),
    }


def only(rows, keep):
    return {name: values[keep] for name, values in rows.items()}


def renamed(rows, column, old, new):
    return rows | {column: np.where(rows[column] == old, new, rows[column])}


@pytest.fixture
def summarise(extract_folder):
    def read(rows, at, columns=COLUMNS, source=SOURCE, **keys):
        found = extract_folder.read(rows, columns, source, at, **keys)
        summary = Summary.of(Period.parse(at), found.extract.fingerprint, found.profile)
        return found.spec, Summary.parse(summary.encode())

    return read


def exceeded(checks):
    return [check.name for check in checks if check.value > check.limit]


@pytest.fixture
def failed(summarise):
    """The checks that a second quarter fails against a first."""

    def compare(first, second, columns=COLUMNS, source=SOURCE, then=None, **keys):
        _, before = summarise(first, "2024Q1", columns, source)
        spec, now = summarise(second, "2024Q2", then or columns, source, **keys)
        return exceeded([*changes.compare(spec, now, before), *changes.copies(spec, now, [before])])

    return compare


MISTAKES = {
    "number of units": lambda rows: only(rows, rows["firm"] % 2 == 0),
    "number of rows": lambda rows: {name: np.tile(values, 2) for name, values in rows.items()},
    'codes of "region"': lambda rows: only(rows, rows["region"] != "isles"),
    "number of months": lambda rows: rows | {"day": np.minimum(rows["day"], np.datetime64("2024-05-31"))},
    '"region" that counts as other': lambda rows: renamed(rows, "region", "east", "Eastern"),
    'share of a code of "region"': lambda rows: rows | {"region": np.where(rows["firm"] % 4, "east", rows["region"])},
    "source.where drops": lambda rows: renamed(rows, "status", "temp", "temporary"),
    'median of "pay"': lambda rows: rows | {"pay": rows["pay"] * 1.25},
    'spread of "pay"': lambda rows: rows | {"pay": rows["pay"] * np.where(rows["region"] == "south", 100, 1)},
    'spread of "nights"': lambda rows: rows | {"nights": np.full_like(rows["nights"], 2)},
    'zeros in "pay"': lambda rows: rows | {"pay": rows["pay"] * (rows["firm"] % 10 > 0)},
    'without a value in "pay"': lambda rows: rows | {"pay": np.where(rows["firm"] % 10, rows["pay"], np.nan)},
    'rate of "ill"': lambda rows: rows | {"absent": np.where(rows["firm"] % 5, "no", rows["absent"])},
}


@pytest.mark.parametrize("check", MISTAKES)
def test_a_wrong_extract_fails_the_check_that_names_it(failed, check):
    assert [name for name in failed(staff(), MISTAKES[check](staff("2024Q2"))) if check in name]


@pytest.mark.parametrize("rows", [12, 60, 400, 4000])
def test_honest_periods_pass_whatever_their_size(failed, rows):
    """The median of `nights` falls on 1 or 2 by chance. Unseeded, about one small pair in fifty would fail."""
    for seed in range(3):
        second = staff("2024Q2", rows + rows // 10, seed)
        assert failed(staff(rows=rows, seed=seed), second | {"pay": second["pay"] * 1.04}) == []


def again(rows, changed):
    """The same rows a quarter later, of which the first few are paid more."""
    return rows | {"day": rows["day"] + 91, "pay": rows["pay"] + (np.arange(len(rows["pay"])) < changed)}


@pytest.mark.parametrize(("rows", "changed"), [(40, 1), (4000, 1), (4000, 20)])
def test_the_last_periods_rows_with_a_few_changed_are_a_copy_in_any_order(failed, rows, changed):
    first = renamed(staff(rows=rows), "status", "left", "staff")
    second = only(again(first, changed), np.random.default_rng(0).permutation(rows))
    assert failed(first, second) == ["the rows that are unchanged from 2024Q1"]


def test_the_last_periods_rows_under_new_ids_are_a_copy(failed):
    second = again(staff(), 0)
    second["firm"] += 5000
    assert failed(staff(), second) == ["the figures of 2024Q1"]
    assert failed(staff(), second, validation={"max_unchanged_rows": 1}) == []


def test_a_quota_sample_of_scores_has_the_same_figures_and_is_no_copy(failed):
    columns = {name: COLUMNS[name] for name in ("firm", "region", "nights")}
    first = {"firm": np.arange(600), "region": np.tile(REGIONS, 150), "nights": np.tile([1, 2, 3], 200)}
    assert failed(first, first | {"firm": first["firm"] + 600}, columns, {}) == []


def test_a_payroll_in_which_most_pay_stayed_the_same_is_no_copy(failed):
    assert failed(staff(), again(staff(), 100)) == []
    assert failed(staff(), again(staff(), 20), validation={"max_unchanged_rows": 0.999}) == []


def test_periods_that_have_only_a_few_kinds_of_row_are_no_copies(failed):
    codes = [f"c{number}" for number in range(12)]
    first, second = ({"x": np.random.default_rng(seed).choice(codes, 200_000)} for seed in (1, 2))
    assert failed(first, second, {"x": {"role": "dimension", "codes": codes}}, {}) == []


def test_a_code_list_that_changed_with_the_extract_is_no_change(failed):
    region = {"role": "dimension", "codes": ["west", "east", "south", "north"], "unknown": "other"}
    then = COLUMNS | {"region": region, "hours": {"role": "measure", "source": "nights", "bounds": [0, 9]}}
    assert failed(staff(), renamed(staff("2024Q2"), "region", "isles", "west"), then=then) == []


def test_a_dimension_of_months_moves_on_and_may_not_lose_one(failed):
    columns = COLUMNS | {"paid": {"role": "dimension", "source": "day", "derive": {"date": "month_of_year"}}}
    compare, second = functools.partial(failed, columns=columns, source={}), staff("2024Q2")
    assert compare(staff(), second) == []
    second["day"] = np.minimum(second["day"], np.datetime64("2024-05-31"))
    assert compare(staff(), second) == ['the number of codes of "paid" that have rows']


@pytest.mark.parametrize(
    ("at", "days", "warned"),
    [
        ("2024Q1", [date(2024, 1, 1) + timedelta(day) for day in (*range(31), *range(60, 90))], True),
        ("2024Q1", ["2024-01", "2024-02"], True),
        ("2024Q1", ["2024-01", "2024-02", "2024-03"], False),
        ("2024Q1", ["2024Q1"], False),
        ("2024Q1", ["2024-03-31"], False),
        ("2024", ["2024-03-31", "2024-06-30", "2024-09-30", "2024-12-31"], False),
        ("2024", ["2024Q1", "2024Q2", "2024Q4"], True),
    ],
)
def test_a_missing_month_is_told_from_a_column_that_names_longer_periods(summarise, at, days, warned):
    rows = {"firm": range(600), "day": [days[row % len(days)] for row in range(600)]}
    spec, summary = summarise(rows, at, {"firm": {"role": "unit"}}, {"period_column": "day"})
    assert bool(exceeded(plausibility.coverage(spec, summary))) == warned


def test_codes_that_the_spec_swallows_are_noticed_in_a_first_period(summarise):
    rows = renamed(staff(), "region", "isles", "The Isles")
    found = exceeded(plausibility.coverage(*summarise(rows, "2024Q1", source={"where": {"region": REGIONS}})))
    assert found == ['the codes of "region" that source.where asks for in vain']
    rows["region"] = np.where(rows["firm"] % 4, "N", rows["region"])
    assert exceeded(plausibility.coverage(*summarise(rows, "2024Q1"))) == ['the unknown codes of "region"']


@pytest.mark.parametrize(
    ("sizes", "outcome"),
    [
        ((1000, 2500, 1000, 2500), "seen before"),
        ((1000, 1000, 1000, 2500), "failed"),
        ((250, 500, 1000, 2500), "failed"),
    ],
    ids=["seasonal", "new", "growing"],
)
def test_a_change_passes_if_the_same_season_showed_it_a_year_before(summarise, sizes, outcome):
    periods = ("2023Q2", "2023Q3", "2024Q2", "2024Q3")
    read = [
        summarise(staff(at, rows), at, validation={"changes": "refuse"})
        for at, rows in zip(periods, sizes, strict=True)
    ]
    (spec, now), history = read[-1], {summary.period: summary for _, summary in read[:-1]}
    spec = spec.changed(columns={name: each for name, each in spec.columns.items() if name != "nights"})  # Since gone.
    review = Review.of(spec, now, [], history, accept_changes=False)
    judged = review.judged([check.value <= check.limit for check in review.checks])
    assert {own for _, own in judged.outcomes} == {"passed", outcome}
