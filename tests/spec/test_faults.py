import pytest

from harness.specs import SPEC, write_spec
from veilpress.errors import UsageError
from veilpress.spec import faults
from veilpress.spec.loading import load_spec

PATH = '"{period}.parquet"'


def refusal(folder, *changes):
    with pytest.raises(UsageError) as caught:
        load_spec(write_spec(folder, *changes))
    return str(caught.value)


@pytest.mark.parametrize(
    ("old", "new", "line", "cure"),
    [
        (PATH, "{period}.parquet", 6, "Put quotes round"),
        (PATH, "{period}", 6, "Put quotes round"),
        (PATH, "*.csv", 6, "Put quotes round"),
        (PATH, r'"C:\data\pay.csv"', 6, "backslash"),
        (PATH, r'"data\new.csv"', 6, "backslash"),
        (PATH, "“pay.csv”", 6, "curly"),
        (PATH, '"pay.csv', 6, "not closed"),
        (PATH, "x\n  date_format: %d/%m/%Y", 7, "Put quotes round"),
        (PATH, "x\n  where:\n    pay: >15", 8, "{above: 15}"),
        (PATH, "x\n  where:\n    pay: != 15", 8, "{above: 15}"),
        (PATH, "x\n  where: {job: {not_in: A, B}}", 7, "in brackets"),
        (PATH, "x\n  where: {job: A, B}", 7, "in brackets"),
        (PATH, "x\n  where: {pay: {min: 1,000}}", 7, "no commas"),
        (PATH, "x\n  missing: -1, -9", 7, "in brackets"),
        (PATH, "x\n  missing: NULL", 7, "Put quotes round it"),
        (PATH, "x\ndecimal: ','", 7, 'belongs under "source"'),
        (PATH, "x\n  period: year", 7, "belongs further out"),
        ("{role: unit}", "{role:unit}", 8, 'a space after "role:"'),
        ("{role: unit}", "{Role: unit}", 8, 'in place of "Role"'),
        ("  path:", "\tpath:", 6, "ordinary spaces"),
        ("  path:", "\u00a0\u00a0path:", 6, "ordinary spaces"),
        ("version: 1", "version:\u00a01", 1, "ordinary space"),
        ("version: 1", "```yaml\nversion: 1", 1, "backticks"),
        ("Wages by job", "Wages: by job", 3, "holds a colon"),
        ("period: quarter", "period:quarter", 4, "space after the colon"),
        ("period: quarter", "period = quarter", 4, "key: value"),
        ("scale: log", "scale:log", 10, "space after the colon"),
        ("{role: unit}", "{role: unit", 8, "not closed"),
        ("    min_units", "     min_units", 20, "indented alike"),
        ("[10000, 200000]", "", 10, "Fill it in. The lowest and highest value, from public knowledge"),
        ("[10000, 200000]", "[10,000, 200,000]", 10, "no commas"),
        ("[10000, 200000]", "[10000, 200k]", 10, "digits and a decimal point"),
        ("[10000, 200000]", "[10, 200.000]", 10, "200.000 may mean 200000 or 200"),
        ("min_units: 10", "min_units: 1.000", 20, "1.000 may mean 1000 or 1"),
        ("[01, 02, 03]", '"01, 02"', 9, "in brackets"),
        ("[01, 02, 03]", "[01, null]", 9, "Put quotes round it"),
        ("by: [job]", "by: job", 23, "in brackets"),
        ("name: wages", "name: Wages 2024", 2, "small letters"),
    ],
)
def test_a_slip_that_people_make_gets_its_line_and_its_cure(tmp_path, old, new, line, cure):
    message = refusal(tmp_path, (old, new))
    assert f"line {line}: " in message
    assert cure in message


def test_a_key_that_is_close_to_none_gets_the_keys_and_no_guess(tmp_path):
    message = refusal(tmp_path, ("per: unit", "colour: red"))
    assert "Did you mean" not in message
    assert "The keys here are title, by," in message


def test_only_numbers_can_be_in_doubt_about_thousands(tmp_path):
    spec = load_spec(write_spec(tmp_path, ("[01, 02, 03]", "[250.000, 1.100]"), ("epsilon: 7.0", "epsilon: 7.000")))
    assert spec.code_lists["job"].codes == ("250.000", "1.100")


def test_a_spec_may_be_in_utf16_and_have_a_number_for_a_title(tmp_path):
    (tmp_path / "spec.yaml").write_text(SPEC.replace("Wages by job", "2024"), encoding="utf-16")
    assert load_spec(tmp_path / "spec.yaml").title == "2024"


@pytest.mark.parametrize("entry", ["key{}: 1", "key{}: [1]"])
@pytest.mark.parametrize(("after", "indent"), [("version: 1\n", ""), ("columns:\n", "  ")])
def test_of_thousands_of_faults_only_the_first_are_worked_out(tmp_path, monkeypatch, entry, after, indent):
    located, locate = [], faults._locate
    monkeypatch.setattr(faults, "_locate", lambda *place: located.append(place) or locate(*place))
    message = refusal(tmp_path, (after, after + "".join(f"{indent}{entry.format(n)}\n" for n in range(3000))))
    assert len(message.splitlines()) == 5
    assert len(located) < 50


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("[" * 200_000, "nest"),
        ("[&a0 x" + "".join(f", &a{n + 1} [*a{n}, *a{n}]" for n in range(40)) + "]", "aliases"),
        ("x" * (9 << 20), "8 MB"),
    ],
    ids=["deep", "aliases", "long"],
)
def test_a_spec_past_a_limit_is_refused_before_it_is_built(tmp_path, value, cause):
    assert cause in refusal(tmp_path, ("Wages by job", value))
