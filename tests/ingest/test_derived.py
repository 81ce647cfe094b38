from datetime import date, datetime
from pathlib import Path

import pytest
import yaml

from tests.support.extracts import COLUMNS, JOB, PAY
from veilpress.errors import UsageError
from veilpress.spec.periods import Period


def grouped(codes=None, **derive):
    return {"role": "dimension", "derive": derive} | ({"codes": codes} if codes else {})


def calculated(extract_folder, cells, **derive):
    return extract_folder.read(cells, {"made": PAY | {"derive": derive}})["made"]


def test_bands_name_themselves_and_hold_their_lower_edge(extract_folder):
    found = extract_folder.column([-1, 0, 17.9, 18, 19, 200, None], grouped(bands=[0, 18, 19, 65]))
    assert found == [None, "0-17", "0-17", "18", "19-64", "65+", None]
    assert extract_folder.column(["0,5", "2"], grouped(["low", "high"], bands=[0, 1.5])) == ["low", "high"]


def test_age_is_in_whole_years(extract_folder):
    cells = {
        "born": ["2000-03-01", "2000-03-02", "2000-02-29", "1950", "2030-01-01", None],
        "seen": [date(2023, 3, 1)] * 2 + [date(2023, 2, 28)] * 4,
    }
    assert calculated(extract_folder, cells, age={"born": "born", "at": "seen"}) == [23, 22, 22, 73, None, None]
    assert calculated(extract_folder, {"born": [1950, 2024]}, age={"born": "born"}) == [74, 0]


def test_a_length_of_stay_is_never_negative(extract_folder):
    cells = {"a": ["2024-02-28", "2024-03-01", "2024-03-02"], "b": ["2024-03-01"] * 3}
    assert calculated(extract_folder, cells, days={"start": "a", "end": "b"}) == [2, 0, None]
    assert calculated(extract_folder, cells, days={"start": "a", "end": "b", "inclusive": True}) == [3, 1, None]


@pytest.mark.parametrize(("part", "code"), [("year", "2024"), ("quarter", "2024Q2"), ("month", "2024-05")])
def test_a_date_becomes_its_month_quarter_or_year(extract_folder, part, code):
    assert extract_folder.column(["31 May 2024", "2023-05-31", ""], grouped([code], date=part)) == [code, None, None]


def test_a_prefix_is_taken_after_dropped_zeros_are_back(extract_folder):
    assert extract_folder.column([1067, 10115, None], grouped(["01", "10"], digits=5, prefix=2)) == ["01", "10", None]
    assert extract_folder.column(["sw1a 1aa", "N1 9GU"], grouped(["SW1", "N1"], prefix=3)) == ["SW1", "N1"]


def test_diagnoses_fall_into_their_chapters(extract_folder):
    extract_folder.write(
        "start,end,chapter\n001,139,Infectious\n240,279,Endocrine\nV01,V99,Other\nE000,E999,External\n", "icd.csv"
    )
    cells = ["38", "8.45", "0389", "250.83", "27901", "v57", "E8490", "140", "1A0", "V", "?", "Other"]
    expected = ["Infectious"] * 3 + ["Endocrine"] * 2 + ["Other", "External"] + [None] * 5
    assert extract_folder.column(cells, grouped(ranges="icd.csv")) == expected


def test_a_flag_is_one_or_zero_and_missing_where_that_is_not_known(extract_folder):
    cells = {"back": ["<30", ">30", "NO", None, None], "died": [False, False, False, False, True]}
    assert calculated(extract_folder, cells, flag={"back": "<30"}) == [1, 0, 0, None, None]
    assert calculated(extract_folder, cells, flag=[{"back": "<30"}, {"died": True}]) == [1, 0, 0, None, 1]


def test_pay_becomes_that_of_a_full_time_year(extract_folder):
    cells = {
        "rate": [20, 2000, 1000, 50000, 100, 100, 3000],
        "per": ["Hourly", "month", "Bi-Weekly", "per annum", "week", "lunar", "M"],
        "hours": [None, 20, 40, 40, 0, 40, 40],
    }
    rule = {"pay": "rate", "per": "per", "hours": "hours", "periods": {"M": "month"}}
    assert calculated(extract_folder, cells, annual_pay=rule) == [41600, 48000, 26000, 50000, None, None, 36000]
    assert calculated(
        extract_folder, {"rate": [10]}, annual_pay={"pay": "rate", "per": "hour", "full_time_hours": 35}
    ) == [18200]


def test_a_made_column_can_feed_another_and_the_filter(extract_folder):
    columns = {
        "years": PAY | {"derive": {"age": {"born": "born"}}},
        "band": grouped(bands=[0, 65]) | {"source": "years"},
        "old": grouped(flag={"band": "65+"}),
    }
    read = extract_folder.read({"born": [1950, 1990, 2020]}, columns, {"where": {"years": {"min": 18}}})
    assert read.rows == [(74, "65+", "1"), (34, "0-64", "0")]


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ({"state": ["ca", "NY"]}, [1, 2]),
        ({"state": {"not_in": "CA"}}, [2, 3]),
        ({"state": {"starts_with": "N"}}, [2, 3]),
        ({"state": {"missing": True}}, [4]),
        ({"x": {"above": 1, "max": 3}, "state": {"missing": False}}, [2, 3]),
        ([{"x": 1}, {"day": {"min": "2024-01-04"}}], [1, 4]),
    ],
)
def test_where_keeps_the_rows_that_meet_it(extract_folder, where, kept):
    cells = {"x": [1, 2, 3, 4], "state": ["CA", "NY", "NV", None], "day": [date(2024, 1, day) for day in (1, 2, 3, 4)]}
    read = extract_folder.read(cells, {"x": PAY}, {"where": where})
    assert (read["x"], read.profile["bad"]) == (kept, 0)


def test_a_row_that_the_filter_cannot_read_is_bad(extract_folder):
    read = extract_folder.read(
        {"x": [1, 2, 3], "age": ["30", "thirty", ""]}, {"x": PAY}, {"where": {"age": {"min": 18}}}
    )
    assert (read["x"], read.profile["bad"]) == ([1], 1)


def test_duplicates_go_within_a_unit_and_never_across_units(extract_folder):
    content = "employer,job,pay,slip\n7,01,5,a\n8,01,5,a\n007,1,5.0,b\n7,02,6,A\n9,01,5,c\n"
    columns = COLUMNS | {"employer": {"role": "unit", "recode": {9: 8}}}
    read = extract_folder.read(content, columns, {"drop_duplicates": True})
    assert read.rows == [(7, "01", 5), (8, "01", 5), (7, "02", 6)]
    assert read.profile["passed_over"]["duplicates"] == 2
    assert extract_folder.read(content, source={"drop_duplicates": ["slip"]})["_unit"] == [7, 8, 7, 9]


def test_rows_at_different_times_of_one_day_are_no_duplicates(extract_folder):
    cells = {"id": [1, 1, 1], "at": [datetime(2024, 1, 1, hour) for hour in (8, 9, 9)]}  # noqa: DTZ001
    assert extract_folder.read(cells, {"id": {"role": "unit"}}, {"drop_duplicates": ["at"]})["_unit"] == [1, 1]


def test_a_code_list_changes_from_its_period_on_and_leaves_earlier_plans_alone(extract_folder):
    changing = JOB | {"changes": {"2025Q1": {"codes": ["10"], "recode": {"01": "10"}}, "2026Q1": {"codes": ["11"]}}}
    found = [extract_folder.column(["01"], changing, at=period) for period in ("2024Q4", "2025Q1", "2025Q4", "2026Q1")]
    assert found == [["01"], ["10"], ["10"], [None]]
    before, after = extract_folder.spec({"x": JOB}), extract_folder.spec({"x": changing})
    assert after.at(Period.parse("2024Q4")).plan("pay") == before.plan("pay")
    assert after.at(Period.parse("2025Q1")).plan("pay") != before.plan("pay")


def test_the_plan_covers_how_rows_are_chosen_and_no_path(extract_folder):
    sources = [{}, {"where": {"job": 1}}, {"where": {"job": 2}}, {"drop_duplicates": True}, {"decimal": ","}]
    assert len({extract_folder.spec(source=source).plan("pay") for source in sources}) == len(sources)
    assert extract_folder.spec(source={"path": "elsewhere", "encoding": "cp949"}).plan(
        "pay"
    ) == extract_folder.spec().plan("pay")
    plans = []
    for name, end in (("a.csv", 5), ("b.csv", 5), ("a.csv", 6)):
        extract_folder.write(f"start,end,code\n1,{end},low\n", name)
        plans.append(extract_folder.spec({"x": grouped(ranges=name)}).plan("pay"))
    assert plans[0] == plans[1] != plans[2]


@pytest.mark.parametrize(
    ("columns", "source", "cause"),
    [
        ({"x": JOB}, {"drop_duplicates": True}, "would compare units"),
        ({"x": JOB}, {"where": "pay > (select avg(pay))"}, "maps columns"),
        ({"x": JOB}, {"encoding": "klingon"}, "no encoding"),
        ({"x": grouped(bands=[5, 1])}, {}, "must rise"),
        ({"x": grouped(["one"], bands=[1, 5])}, {}, "as many"),
        ({"x": grouped(prefix=2)}, {}, "public knowledge"),
        ({"x": grouped(ranges={"a": [1, 5], "b": [45, 60]})}, {}, "overlap"),
        ({"x": grouped(ranges={"a": [1, 50]})}, {}, "same length"),
        ({"x": JOB | {"source": "y"}, "y": JOB | {"source": "x"}}, {}, "made from each other"),
        ({"x": JOB | {"changes": {"2025": {"codes": [1]}}}}, {}, "not a quarter"),
        ({"_unit": JOB}, {}, "cannot name a column"),
    ],
)
def test_a_faulty_derivation_is_a_fault_of_the_spec(extract_folder, columns, source, cause):
    with pytest.raises(UsageError, match=cause):
        extract_folder.spec(columns, source).plan("pay")


def test_the_manuals_example_reads_as_it_says(extract_folder):
    manual = (Path(__file__).parents[2] / "docs" / "values.md").read_text(encoding="utf-8")
    example = yaml.safe_load(manual.partition("## Derived columns\n\n```yaml")[2].partition("```")[0])
    extract_folder.write("start,end,chapter\n001,139,Infectious\n", "icd_chapters.csv")
    extract_folder.write("area\n01\n", "areas.csv")
    extract_folder.write("job\n15-1252\n", "jobs_2018.csv")
    header = (
        "id,claim_id,full_time,drg,birth_date,admitted,discharged,diagnosis,postcode,readmitted,rate,basis,hours,job\n"
    )
    line = "7,c1,yes,001,1950-06-01,2024-02-01,2024-02-04,38,1067,<30,20,hour,40,15-1132\n"
    content = header + line * 2 + line.replace("c1,yes", "c2,no")
    read = extract_folder.read(content, {"id": {"role": "unit"}} | example["columns"], example["source"])
    assert read.rows == [(7, 73, "65+", "Infectious", "01", "02", 3, 1, 41600, "15-1252")]
