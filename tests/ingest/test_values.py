import math
import random
import uuid
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from tests.support.extracts import COLUMNS, PAY
from veilpress.errors import UsageError
from veilpress.ingest.cleaning import Cleaner
from veilpress.tabular.batch import Batch

UNIT = {"role": "unit"}


def units(extract_folder, cells, **keys):
    return extract_folder.read({"x": cells}, {"x": UNIT | keys})["_unit"]


def dimension(*codes, **keys):
    return {"role": "dimension", "codes": list(codes)} | keys


def test_one_unit_spelt_in_many_ways_is_one_unit(extract_folder):
    assert set(
        units(extract_folder, ["007", "7", "7.0", "7,00", " 7\xa0", "+7", '="007"', "'007", "\uff17", "\ufeff7"])
    ) == {7}
    assert set(units(extract_folder, ["100000", "1e+05", "100,000", "100 000"])) == {100000}
    assert set(units(extract_folder, ["Müller  AG", " MÜLLER AG", "mu\u0308ller\tag"])) == {"müller ag"}


def test_different_ids_stay_apart_however_long(extract_folder):
    ids = ["9007199254740992", "9007199254740993", "1" * 30, "1" * 29 + "2", "1.1", "1.10", "12e3", "12000", "-7", "7"]
    assert units(extract_folder, ids) == ids
    assert units(extract_folder, pa.array([2**64 - 1, 2**64 - 2], pa.uint64())) == [str(2**64 - 1), str(2**64 - 2)]
    assert units(extract_folder, pa.array([uuid.UUID(int=1).bytes], pa.uuid())) == [str(uuid.UUID(int=1))]


@pytest.mark.parametrize("cells", [["1.23457E+17"], [2.0**53], pa.array([2.0**24], pa.float32())])
def test_ids_that_have_lost_digits_are_refused(extract_folder, cells):
    assert "lost digits" in extract_folder.refusal({"x": cells}, {"x": UNIT})


def test_a_row_without_a_unit_is_set_aside_and_bad(extract_folder):
    read = extract_folder.read({"x": ["1", None, " ", "NULL", "n/a", "0000"]}, {"x": UNIT | {"missing": [0]}})
    assert read["_unit"] == [1]
    assert (read.profile["rows"], read.profile["bad"]) == (6, 5)
    assert units(extract_folder, [1.0, math.nan, None]) == [1]


def test_aliases_are_followed_to_their_end(extract_folder):
    assert units(extract_folder, [1, 2, 3, 4], recode={"001": 2, 2: 3}) == [3, 3, 3, 4]
    assert units(extract_folder, ["old co", "New Co"], recode={"Old Co": "NEW CO"}) == ["new co", "new co"]
    with pytest.raises(UsageError, match="circle"):
        units(extract_folder, [1], recode={1: 2, 2: 1})


@pytest.mark.parametrize(
    ("cells", "codes", "found"),
    [
        ([1, 20], ["001", "020"], ["001", "020"]),
        ([38.9, 250.0], ["038.90", "250"], ["038.90", "250"]),
        ([True, False], [True, False], ["true", "false"]),
        (["TRUE", "0", "Yes", "maybe"], [True, False], ["true", "false", "true", None]),
        ([True, False], ["N", "Y"], ["Y", "N"]),
        (["F", "1"], [0, 1], [None, "1"]),
        (["1", "01", "001"], ["01", "001"], [None, "01", "001"]),
        (["ab", "AB", "Ab"], ["ab", "AB"], ["ab", "AB", None]),
        (["NA", "n/a", "None"], ["NA", "none"], ["NA", None, "none"]),
        ([date(2024, 1, 2)], ["2024-01-02"], ["2024-01-02"]),
        (pa.nulls(1), ["a"], [None]),
    ],
)
def test_a_code_is_found_in_any_spelling_that_the_list_leaves_unambiguous(extract_folder, cells, codes, found):
    assert extract_folder.column(cells, dimension(*codes)) == found


def test_unknown_codes_can_count_as_other_and_missing_ones_cannot(extract_folder):
    column = dimension("a", unknown="other", missing="unk", recode={"old": "a"})
    read = extract_folder.read({"x": ["a", "OLD", "b", "Unk", None]}, {"x": column})
    assert read["x"] == ["a", "a", "other", None, None]
    assert read.profile["bad"] == 2


def test_a_listed_code_is_never_taken_for_a_loose_spelling_of_another(extract_folder):
    assert extract_folder.column(["1", "01"], dimension("01", "x", recode={1: "x"})) == ["x", "01"]
    assert extract_folder.column(["99", "099"], dimension("099", missing=99)) == [None, "099"]
    assert extract_folder.column(["01", "001"], dimension("01", "001"), {"where": {"x": "01"}}) == ["01"]


NUMBERS = {
    "1,234.50": 1234.5,
    "1.234,50": 1234.5,
    "1 234,5": 1234.5,
    "1\u202f234": 1234,
    "1'234.5": 1234.5,
    "1,234,567": 1234567,
    "1.234.567": 1234567,
    "12,34,567": 1234567,
    "0,123": 0.123,
    "€ 12": 12,
    "12,- €": 12,
    "-$5": -5,
    "$-5": -5,
    "USD 5": 5,
    "5000円": 5000,
    "(5)": -5,
    "5-": -5,
    "−5": -5,
    "1.5E3": 1500,
    "50%": 50,
    "1,23,4": None,
    "1 2": None,
    "5k": None,
    "N": None,
    "10-20": None,
    "#DIV/0!": None,
    "inf": None,
    "1e999": None,
}


def test_numbers_are_read_as_people_write_them(extract_folder):
    assert dict(zip(NUMBERS, extract_folder.column(list(NUMBERS), PAY), strict=True)) == NUMBERS


def test_typed_numbers_are_what_their_text_would_be_and_not_yet_clamped(extract_folder):
    assert extract_folder.column([math.nan, math.inf, -math.inf, None, 1e9], PAY) == [None] * 4 + [1e9]
    assert (
        extract_folder.column(pa.array([0.1], pa.float32()), PAY)
        == extract_folder.column([Decimal("0.1")], PAY)
        == [0.1]
    )


def test_markers_and_renamings_apply_to_measures(extract_folder):
    column = PAY | {"missing": [-1, "refused"], "recode": {"<1": 0.5}}
    assert extract_folder.column(["-1.0", "Refused", "<1", "2"], column) == [None, None, 0.5, 2]
    assert extract_folder.column([-1, 2], column) == [None, 2]


@pytest.mark.parametrize("content", ["x;y\n45.000;\n", "x;y\n45.000;\n1,5;\n", 'x,y\n45.000,\n"1,5",\n'])
def test_a_decimal_mark_in_doubt_is_refused_until_the_spec_settles_it(extract_folder, content):
    assert "source.decimal" in extract_folder.refusal(content, {"x": PAY})
    assert extract_folder.read(content, {"x": PAY}, {"decimal": ","})["x"][0] == 45000
    assert extract_folder.read(content, {"x": PAY}, {"decimal": "."})["x"][0] == 45


@pytest.mark.parametrize("content", ["x,y\n45.125,\n", "x;y\n45.125;\n1.5;\n"])
def test_a_point_is_a_decimal_mark_where_nothing_speaks_against_it(extract_folder, content):
    assert extract_folder.read(content, {"x": PAY})["x"][0] == 45.125


def days(extract_folder, cells, **source):
    """Since the last day of February 2024."""
    column = PAY | {"derive": {"days": {"start": "start", "end": "end"}}}
    return extract_folder.read({"start": [date(2024, 2, 29)] * len(cells), "end": cells}, {"x": column}, source)["x"]


def test_dates_are_read_as_people_write_them(extract_folder):
    spellings = ["2024-03-14", "2024/3/14", "20240314", "14.03.2024", "14/03/2024", "3/14/2024 5:00 PM", "45365"]
    spellings += [
        "14-Mar-2024",
        "Thursday, March 14th, 2024",
        "14. März 2024",
        "2024年3月14日",
        "2024-03-14T23:00:00-05:00",
    ]
    assert set(days(extract_folder, spellings)) == {14}
    assert days(extract_folder, ["2024-02-30", "2024-03", "soon", "", "1/2/3/4"]) == [None] * 5
    assert days(extract_folder, pa.array([datetime(2024, 3, 13, 23, tzinfo=UTC)], pa.timestamp("us", "+09:00"))) == [14]


def test_other_rows_never_settle_the_order_of_day_and_month(extract_folder):
    with pytest.raises(Exception, match=r"source\.date_order"):
        days(extract_folder, ["25/03/2024", "04/03/2024"])
    assert days(extract_folder, ["25/03/2024", "04/03/2024"], date_order="dmy") == [25, 4]
    assert days(extract_folder, ["25/03/2024", "04/03/2024"], date_order="mdy") == [None, 34]


def test_a_year_of_two_digits_needs_its_century(extract_folder):
    with pytest.raises(Exception, match=r"source\.first_year"):
        days(extract_folder, ["14-Mar-24"])
    assert days(extract_folder, ["14-Mar-24"], first_year=1930) == [14]


@pytest.mark.parametrize("source", [{}, {"decimal": ","}, {"decimal": ".", "missing": ["1,000", "5"]}])
def test_a_row_is_cleaned_alone_as_it_is_in_any_company(extract_folder, source):
    """The fast paths are chosen by what a batch holds, so each must agree with the general one."""
    rng, cleaner = random.Random(1), Cleaner(extract_folder.spec(COLUMNS, source), None, b"")
    texts = ["1", "01", "+1", "1.", ".5", "1.0", "1.234", "1,234", "1e3", "1E0003", "-0", "nan", "Infinity", "0x10"]
    texts += ["1_0", "1 000", "5", "-5", "9" * 18, "9" * 19, "0" * 19 + "1", "bäcker", "1,5", "1.234,5", "$2"]
    texts += ["".join(rng.choices("0012.,-+e ", k=rng.randint(1, 5))) for _ in range(50)]
    texts = [text for text in texts if "e+" not in text]

    def cleaned(some):
        ids = [text if text.strip("-. ") and text not in ("nan", "5") else "x" for text in some]
        rows = cleaner.clean(Batch(pa.record_batch({"employer": ids, "job": some, "pay": some})))
        return [(str(row["_unit"]), row["job"], row["pay"]) for row in rows.to_pylist()] if rows else []

    together = cleaned(texts)
    summed, cleaner.tally.hash = cleaner.tally.hash, 0
    assert [row for text in texts for row in cleaned([text])] == together
    assert cleaner.tally.hash % 2**64 == summed


def test_missing_cells_can_be_given_a_code(extract_folder):
    assert extract_folder.column([None, "?", "a"], dimension("a", "unknown", missing="?", recode={"": "unknown"})) == [
        "unknown",
        "unknown",
        "a",
    ]
