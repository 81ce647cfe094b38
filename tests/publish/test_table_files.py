import csv
import io
import json
from datetime import date

import frictionless
import pyarrow as pa
import pytest

from tests.support.releases import flagged_table, key_file, pay_table, published, result_of
from veilpress import fetch
from veilpress.formats.parquet import as_parquet, from_parquet
from veilpress.publish.columns import self_contained
from veilpress.publish.result import Table
from veilpress.publish.table_files import as_csv
from veilpress.spec.periods import Period

FORMULAS = ["=1+1", "+1+1", "-1+1", "@SUM(A1)", "\t=1", "\r=1", " =1", "\N{FULLWIDTH EQUALS SIGN}1", "-1\n=1"]
PLAIN = ["007", "-1", "-2.5", "250+", 'a "b", c', "é;=1"]


def read_back(data):
    return list(csv.reader(io.StringIO(as_csv(data).decode(), newline="")))


@pytest.mark.parametrize("encode", [pa.array, lambda codes: pa.array(codes).dictionary_encode()])
def test_no_text_can_run_as_a_formula_and_numbers_stay_numbers(encode):
    data = pa.table({"=code": encode(FORMULAS + PLAIN), "change": [-1.5] * len(FORMULAS + PLAIN)})
    header, *rows = read_back(data)
    assert header == ["'=code", "change"]
    assert rows == [[f"'{code}", "-1.5"] for code in FORMULAS] + [[code, "-1.5"] for code in PLAIN]
    assert from_parquet(as_parquet(data))["=code"].to_pylist() == FORMULAS + PLAIN


def test_a_fetched_table_keeps_its_flags_and_its_empty_figures(home, veilpress):
    published(home, result=result_of(flagged_table()))
    frame = fetch(home.public.url(), key_file(home))
    assert frame["rows_flag"].fillna("").tolist() == ["", "at_least", "rough", "rough modelled"]
    assert (frame["rows"].sum(), frame["rows_high"].isna().tolist()) == (6_240, [False, True, True, False])
    lines = veilpress("fetch", home.public.url(), "--key", key_file(home)).out.splitlines()
    assert lines[2:4] == ['"022",5000,4600,,"at_least","Welders","2024Q1"', '"033",,,,"rough","033","2024Q1"']
    assert lines[0].endswith('"rows_flag","job_label","period"')
    assert list(frame) == next(csv.reader(lines))


def test_an_added_column_gives_way_to_one_of_the_same_name():
    table = Table("t", pa.table({"Period": ["am"], "sum": [1.23e10]}), ("Period",), labels={"Period": {"am": "=Early"}})
    assert read_back(self_contained(table, Period.parse("2024")).data) == [
        ["Period", "sum", "Period_label", "release_period"],
        ["am", "12300000000", "'=Early", "2024"],
    ]


def test_frictionless_accepts_roll_ups_empty_tables_odd_values_and_other_files(home):
    odd = {
        "code": pa.array(["=1", "a\nb;c", None]).dictionary_encode(),
        "number": [float("nan"), 1e21, None],
        "flag": [True, False, None],
        "day": [date(2024, 1, 1), None, None],
        "bins": [[1, 2], [], None],
        "nothing": pa.nulls(3),
    }
    tables = [
        pay_table(),
        flagged_table(),
        Table("empty", pay_table().data.slice(0, 0), ("job", "region")),
        Table("odd", pa.table(odd)),
        Table("narrow", pa.table({"code": ["a;b", None, "c;d"]})),
    ]
    release = published(home, result=result_of(*tables, **{"report.html": b"<p>", "scores.json": b"{}", "W.npz": b"x"}))
    report = frictionless.validate(home.public.url(f"{release}/datapackage.json"))
    assert report.valid, report.flatten(["type", "message"])
    assert len(report.tasks) == 14
    package = json.loads(home.public.get(f"{release}/datapackage.json"))
    profiles = {(each["profile"], "schema" in each, "type" in each) for each in package["resources"]}
    assert package["profile"] == "data-package"
    assert profiles == {("tabular-data-resource", True, False), ("data-resource", False, False)}
    home.public.put(f"{release}/pay.parquet", b"changed")
    assert not frictionless.validate(home.public.url(f"{release}/datapackage.json")).valid
