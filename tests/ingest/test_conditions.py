import pytest

from tests.support.extracts import PAY
from veilpress.errors import ExtractError, UsageError


def dimension(*codes, **keys):
    return {"role": "dimension", "codes": list(codes)} | keys


def flag(folder, cells, wanted, column=None, **source):
    columns = {"made": PAY | {"derive": {"flag": {"x": wanted}}}} | ({"x": column} if column else {})
    return folder.read({"x": cells}, columns, source)["made"]


@pytest.mark.parametrize(
    ("cells", "wanted", "column", "cure"),
    [
        ([10, 20], ">15", PAY, "above"),
        ([10, 20], "high", PAY, "is no number"),
        ([10, 20], ">= 15", None, "above"),
        ([10, 20], "18-65", None, "min: 18"),
        (["B", "C"], {"not_in": "B, C"}, None, "brackets"),
        (["B", "C"], {"not_in": "B, C"}, dimension("B", "C"), "not in the code list.*brackets"),
        (["B", "C"], ["B", "D"], dimension("B", "C"), "not in the code list"),
        (["B", "C"], {"starts_with": "D"}, dimension("B", "C"), "not in the code list"),
        (["B", "C"], "A", dimension("B", "C", recode={"A": "B"}), "not in the code list"),
        (["I21", "C50"], "I20-I25", None, "range of codes"),
        (["E110", "I10"], "E11*", None, "starts_with"),
        (["E110", "I10"], {"starts_with": "E10, E11"}, None, "brackets"),
        (["04.01.2024"], "2024-01-04", None, "min and max"),
        (["igen", "nem"], "yes", None, "truth value"),
        (["TRUE", "FALSE"], "ja", None, "truth value"),
    ],
)
def test_a_condition_that_cannot_match_is_refused_with_what_was_meant(extract_folder, cells, wanted, column, cure):
    with pytest.raises(ExtractError, match=cure):
        flag(extract_folder, cells, wanted, column)


@pytest.mark.parametrize(
    ("cells", "wanted", "column", "found"),
    [
        ([">30", "NO"], "<30", None, [0, 0]),
        (["<30", "NO"], "NO", None, [0, 1]),
        (["Smith, Inc", "Jones"], "Brown, Inc", None, [0, 0]),
        (["A", "B"], "C", None, [0, 0]),
        (["B", "PR"], {"not_in": ["PR", "GU"]}, dimension("B"), [1, 0]),
        (["<1", "2"], "<1", PAY, [1, 0]),
        (["yes", "maybe"], "yes", None, [1, 0]),
        (["B"], ["B", "D"], dimension("B", changes={"2025Q1": {"codes": ["D"]}}), [1]),
    ],
)
def test_a_condition_that_could_match_is_answered(extract_folder, cells, wanted, column, found):
    assert flag(extract_folder, cells, wanted, column) == found


@pytest.mark.parametrize(
    ("cells", "wanted", "column"),
    [
        (["01", "02"], 1, dimension("01", "02")),
        (["CA", "NY"], "ca", dimension("CA", "NY")),
        (["Y", "N"], True, dimension("Y", "N")),
        (["Z", "A"], "other", dimension("A", unknown="other")),
        (["$1,000.00", "10"], 1000, PAY),
    ],
)
def test_a_condition_names_a_value_in_any_spelling_that_its_column_reads(extract_folder, cells, wanted, column):
    assert flag(extract_folder, cells, wanted, column) == [1, 0]


def test_a_word_that_is_neither_true_nor_false_gives_no_answer_and_a_bad_row(extract_folder):
    cells = ["Ja", "Oui", "Sim", "VERDADERO", "Nein", "0", "-1", "igen", ""]
    assert flag(extract_folder, cells, True) == [1, 1, 1, 1, 0, 0, None, None, None]
    read = extract_folder.read({"x": cells, "pay": [1] * 9}, {"pay": PAY}, {"where": {"x": True}})
    assert (read.profile["kept"], read.profile["set_aside"]["no_answer"]) == (4, 2)
    assert flag(extract_folder, ["true", "unknown"], True, dimension(True, False, "unknown")) == [1, 0]


def test_a_code_that_a_made_column_lacks_is_refused_without_an_extract(extract_folder, veilpress):
    columns = {"band": {"role": "dimension", "source": "age", "derive": {"bands": [0, 65]}}}
    outcome = veilpress("check", extract_folder.write_spec(columns, {"where": {"band": "65-99"}}))
    assert outcome.code == 2
    assert "not in the code list" in outcome.err


def test_an_amount_that_may_be_thousands_is_a_fault_of_the_spec(extract_folder):
    with pytest.raises(UsageError, match="may mean 45000 or 45"):
        flag(extract_folder, [45000], "45.000", PAY)


def test_a_refusal_does_not_quote_an_id_that_a_condition_names(extract_folder):
    message = extract_folder.refusal({"x": [1]}, {"x": {"role": "unit"}}, {"where": {"x": {"not_in": "wren, finch"}}})
    assert "brackets" in message
    assert "wren" not in message


@pytest.mark.parametrize("wanted", [[], {"min": 5, "max": 1}, {"above": 5, "max": 5}])
def test_a_comparison_that_no_cell_can_pass_is_a_fault_of_the_spec(extract_folder, wanted):
    with pytest.raises(UsageError, match="no cell"):
        extract_folder.spec(source={"where": {"pay": wanted}})


@pytest.mark.parametrize(
    ("cells", "code"),
    [(["042", "0042"], "042"), (["0042", "4019"], "042"), (["0389", "389"], "389"), (["389", "042", "0389"], "0389")],
)
def test_zeros_that_may_tell_codes_apart_are_refused_until_the_spec_settles_them(extract_folder, cells, code):
    listed = dimension(code, unknown="other")
    for read in (flag, lambda *_: extract_folder.column(cells, listed)):
        with pytest.raises(ExtractError, match="zeros_in_codes"):
            read(extract_folder, cells, code)
    assert flag(extract_folder, cells, code, zeros_in_codes="significant") == [cell == code for cell in cells]
    assert flag(extract_folder, cells, code, zeros_in_codes="ignored") == [int(cell) == int(code) for cell in cells]


def test_zeros_that_only_pad_or_were_lost_are_ignored(extract_folder):
    assert flag(extract_folder, ["01", "02", "10"], 1) == [1, 0, 0]
    assert flag(extract_folder, [42, 250], "042") == [1, 0]
    assert extract_folder.column(["1", "01", "10"], dimension(1, 10)) == ["1", "1", "10"]


@pytest.mark.parametrize(("codes", "outsider"), [(["001", "002"], "OTH"), (["CA", "NY"], "ZZ"), (["B", "C"], "-1")])
def test_not_in_may_guard_against_a_text_that_this_extract_lacks(extract_folder, caplog, codes, outsider):
    assert flag(extract_folder, codes, {"not_in": [outsider]}, dimension(*codes)) == [1, 1]
    assert "not in the code list" in caplog.text
    assert flag(extract_folder, [5, 7], {"not_in": ["withheld"]}, PAY) == [1, 1]


@pytest.mark.parametrize("slip", ["03", "O1", "01, 02"])
def test_not_in_with_what_may_be_meant_for_a_listed_code_is_refused(extract_folder, slip):
    with pytest.raises(ExtractError, match="not in the code list"):
        flag(extract_folder, ["01", "02"], {"not_in": [slip]}, dimension("01", "02"))


def test_a_code_that_only_some_extracts_have_can_be_left_out_as_missing(extract_folder):
    columns, where = {"x": dimension("CA", missing=["PR"])}, {"where": {"x": {"missing": False}}}
    for cells in (["CA"], ["CA", "PR"]):
        read = extract_folder.read({"x": cells}, columns, where)
        assert (read["x"], read.profile["bad"]) == (["CA"], 0)


@pytest.mark.parametrize(
    ("names", "wanted", "found"),
    [
        (("main", "second"), {"starts_with": "250"}, [1, 1, 0, 0, None]),
        (("diag_1", "diag_2"), ["250.1", "250"], [1, 1, 0, 0, None]),
        (("home", "work"), ["250.1", "250"], [1, 1, None, None, None]),
        (("asked_1", "asked_2"), "1", [None, None, 1, None, None]),
    ],
)
def test_a_search_through_several_columns_is_open_only_where_all_are_empty(extract_folder, names, wanted, found):
    cells = dict(zip(names, (["250.1", "", "1", "?", ""], ["", "250", "", "401", "?"]), strict=True))
    columns = {"made": PAY | {"derive": {"flag": [{name: wanted} for name in names]}}}
    assert extract_folder.read(cells, columns)["made"] == found
