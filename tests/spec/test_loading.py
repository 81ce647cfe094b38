import json
from decimal import Decimal

import jsonschema
import pytest
import yaml

from harness.specs import SPEC, write_spec
from veilpress.errors import UsageError
from veilpress.spec.loading import load_spec


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("title:", "titel:", 'line 3: unknown key "titel". Did you mean "title"?'),
        ("bounds:", "bouns:", 'line 10: unknown key "columns.pay.bouns". Did you mean "bounds"?'),
        ("months:", "month:", 'line 14: unknown key "budget.caps.0.month". Did you mean "months"?'),
        ("min_units:", "min_unit:", 'line 20: unknown key "products.pay.min_unit". Did you mean "min_units"?'),
        ("per: unit", "pre: unit", 'line 25: unknown key "products.pay.tables.by_job.pre". Did you mean "per"?'),
        ("kind: tables", "kind: table", 'line 17: products.pay: "kind" must be one of'),
        ("{role: unit}", "{}", 'line 8: columns.employer: "role" is missing'),
        ("{role: unit}", "{role: identifier}", "say what is protected"),
        ("period: quarter", "period: quarter\nunit: row", "say what is protected"),
        ("period: quarter", "period: quarter\nperiod: year", 'line 5: "period" is given twice'),
        ("    - {epsilon: 7.0, delta: 1.0e-6}\n", "", "lifetime cap"),
        ("[10000, 200000]", "[0, 200000]", "line 10: columns.pay: scale: log needs a lower bound above 0"),
        ("[10000, 200000]", "[10000, .inf]", "line 10: columns.pay.bounds.1"),
        ("rho: 0.095", "rho: -1", "line 19: products.pay.cost.rho"),
        ("rho: 0.095", "epsilon: 1", "either rho, or both epsilon and delta"),
        ("by: [job]", "by: [jobs]", 'line 17: products.pay: "jobs" is not a column with the role dimension'),
        ("name: wages", "name: ../wages", "line 2: name"),
        ("version: 1", "version: 2", "line 1: version"),
        ('"{period}.parquet"', "{period}.parquet", "line 6: this is not YAML"),
        ("title: Wages by job", "title: &a [*a]", "refers to itself"),
    ],
)
def test_a_bad_spec_is_explained_with_its_line(tmp_path, old, new, message):
    with pytest.raises(UsageError) as refusal:
        load_spec(write_spec(tmp_path, (old, new)))
    assert message in str(refusal.value)


@pytest.mark.parametrize("content", [None, b"", b"- a list", b"\xff\xfe\x00"])
def test_a_file_that_is_no_spec_is_named(tmp_path, content):
    if content is not None:
        (tmp_path / "odd.yaml").write_bytes(content)
    with pytest.raises(UsageError, match=r"odd\.yaml"):
        load_spec(tmp_path / "odd.yaml")


def test_codes_stay_as_they_are_written(tmp_path):
    spec = load_spec(write_spec(tmp_path, ("[01, 02, 03]", "[007, 010, NO, 1.10, 12, true, 1e3, 2024-01-01]")))
    assert spec.code_lists["job"].codes == ("007", "010", "NO", "1.10", "12", "true", "1e3", "2024-01-01")


def test_a_cost_is_read_exactly(tmp_path):
    assert load_spec(write_spec(tmp_path)).products["pay"].cost.rho == Decimal("0.095")


def test_paths_are_relative_to_the_spec(tmp_path):
    assert load_spec(write_spec(tmp_path)).source.path == str(tmp_path / "{period}.parquet")


def test_the_plan_ignores_names_and_paths_and_sees_all_that_is_measured(tmp_path):
    def plan(*changes):
        return load_spec(write_spec(tmp_path, *changes)).plan("pay")

    assert plan(("name: wages", "name: pay"), ("Wages by job", "Pay"), ("{period}.parquet", "x.csv")) == plan()
    assert plan(("0.095", "0.0950")) == plan()
    for change in [("0.095", "0.09"), ("200000", "300000"), ("03]", "03, 04]"), ("p50", "p25"), ("s: 10", "s: 11")]:
        assert plan(change) != plan()


def test_the_json_schema_accepts_a_spec_and_refuses_an_unknown_key(veilpress):
    schema = json.loads(veilpress("schema").out)
    document = yaml.safe_load(SPEC)
    jsonschema.validate(document, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({**document, "titel": "x"}, schema)
