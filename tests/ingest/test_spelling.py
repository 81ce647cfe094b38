from decimal import Decimal

import pyarrow as pa
import pytest

from tests.support.extracts import PAY
from veilpress.errors import UsageError
from veilpress.products.query.deriving import with_query

PARTED = ["900 000 0001", "9000000001", "012-34-5678", "12345678", "Acme, Inc.", "ACME INC"]


def unit(spelling=None, **keys):
    return {"role": "unit"} | ({"spelling": spelling} if spelling else {}) | keys


def units(folder, cells, spelling=None, **keys):
    return folder.read({"x": cells}, {"x": unit(spelling, **keys)})["_unit"]


def test_alphanumeric_ids_are_one_unit_whatever_separates_their_parts(extract_folder):
    found = units(extract_folder, [*PARTED, "-7", "7.0", "N/A", "\\N", "--"], "alphanumeric")
    assert found == ["9000000001"] * 2 + ["12345678"] * 2 + ["acmeinc"] * 2 + ["-7", "7"]


@pytest.mark.parametrize("cells", [["aB3", "Ab3", "007", "7"], ["007", "07", "7", "0"]])
def test_exact_ids_stay_apart_by_case_and_zeros(extract_folder, cells):
    assert units(extract_folder, [*cells, f" {cells[0]} ", "NULL"], "exact") == [*cells, cells[0]]


def test_exact_ids_are_the_same_in_a_typed_file(extract_folder):
    assert units(extract_folder, [7, 8, None], "exact") == units(extract_folder, ["7", "8", ""], "exact") == [7, 8]


@pytest.mark.parametrize("twins", [PARTED[:2], PARTED[2:4], PARTED[4:], ["900-00-0002", "900 00 0002"], ["E-1", "e1"]])
def test_ids_that_differ_only_in_separators_are_refused_until_the_spec_says_what_they_are(extract_folder, twins):
    message = extract_folder.refusal({"x": ["5", *twins]}, {"x": unit()})
    assert "columns.x.spelling" in message
    assert not [each for each in twins if each.lower() in message.partition("Details")[0].lower()]
    assert len(set(units(extract_folder, twins, "usual"))) == 2
    assert len(set(units(extract_folder, twins, "alphanumeric"))) == 1


def test_twins_are_found_across_files_of_different_types(extract_folder):
    extract_folder.write({"x": [9000000001, 5]}, "extract/1.parquet")
    extract_folder.write("x\n900 000 0001\n", "extract/2.csv")
    assert "spelling" in extract_folder.refusal(None, {"x": unit()})


@pytest.mark.parametrize("ids", [["1-23", "12-3"], ["123-45-6789", "987-65-4321"], ["a.b@x.org", "ab@x.org"]])
def test_ids_with_separators_and_no_twin_are_read_as_they_are(extract_folder, ids):
    assert units(extract_folder, ids) == ids


def test_aliases_and_conditions_name_units_in_their_spelling(extract_folder):
    assert units(extract_folder, ["1 1", "22"], "alphanumeric", recode={"1-1": "2.2"}) == [22, 22]
    assert units(extract_folder, ["ab", "AB"], "exact", recode={"ab": "cd"}) == ["cd", "AB"]
    for spelling, cells, kept in (("alphanumeric", ["A 1", "a1", "b"], ["b"]), ("exact", ["A-1", "a-1"], ["a-1"])):
        read = extract_folder.read({"x": cells}, {"x": unit(spelling)}, {"where": {"x": {"not_in": "A-1"}}})
        assert read["_unit"] == kept


def test_duplicates_are_sought_within_the_unit_as_it_is_spelt(extract_folder):
    cells = {"x": ["a-1", "A1", "a1"], "pay": [5, 5, 5]}
    for spelling, rows in (("alphanumeric", 1), ("usual", 2), ("exact", 3)):
        read = extract_folder.read(cells, {"x": unit(spelling), "pay": PAY}, {"drop_duplicates": True})
        assert len(read.rows) == rows


def test_the_spelling_is_in_the_plan_and_not_in_the_fingerprint(extract_folder):
    cells = {"x": pa.array(["A-1", "007"])}
    reads = [extract_folder.read(cells, {"x": unit(each)}) for each in (None, "exact", "alphanumeric")]
    assert len({read.spec.plan("pay") for read in reads}) == 3
    assert len({read.extract.fingerprint for read in reads}) == 1


def test_the_source_pseudonymises_ids_in_the_spelling_that_it_is_given(tmp_path, veilpress):
    (tmp_path / "in.csv").write_text("id\n900 0001\n9000001\n09000001\n")
    veilpress("pseudonyms", "new-key", tmp_path / "key")

    def make(copy, *flags):
        words = ("pseudonyms", "make", tmp_path / "in.csv", tmp_path / copy, "--key", tmp_path / "key")
        return veilpress(*words, "--column", "id", *flags)

    assert "--spelling" in make("refused").err
    for spelling, pseudonyms in (("alphanumeric", 1), ("usual", 2), ("exact", 3)):
        assert make(spelling, "--spelling", spelling).code == 0
        assert len(set((tmp_path / spelling).read_text().splitlines()[1:])) == pseudonyms


def test_datasets_are_joined_only_if_their_units_are_spelt_alike(extract_folder):
    def joined(*spellings):
        one, other = (extract_folder.spec({"x": unit(each)}) for each in spellings)
        sql = "SELECT COUNT(*) FROM wages JOIN staff USING (x)"
        return with_query(one, sql, rho=Decimal("0.1"), others=[other.changed(name="staff")])

    assert joined("alphanumeric", "alphanumeric").unit_spelling == "alphanumeric"
    assert joined(None, "usual").unit_spelling is None
    with pytest.raises(UsageError, match="different spellings"):
        joined(None, "exact")
