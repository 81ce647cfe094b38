from datetime import date

import pytest

from tests.support.extracts import PAY
from veilpress.errors import ExtractError, UsageError

AGE = PAY | {"derive": {"age": {"born": "born"}}}
STAY = PAY | {"derive": {"days": {"start": "start", "end": "end"}}}


def days(folder, cells, **source):
    """Since the last day of February 2024."""
    return folder.read({"start": [date(2024, 2, 29)] * len(cells), "end": cells}, {"x": STAY}, source)["x"]


def ages(folder, cells, **source):
    return folder.read({"born": cells}, {"x": AGE}, source)["x"]


def test_the_dates_of_other_programs_and_languages_need_no_format(extract_folder):
    cells = ["14MAR2024:09:30:00", "14-MAR-2024 09.30.00.000000 AM", "20240314093000", "20240314T0930Z", "20240314.0"]
    cells += ["令和6年3月14日", "14 de março de 2024", "14 maart 2024"]
    assert days(extract_folder, cells) == [14] * len(cells)


def test_digits_that_end_with_the_year_follow_the_date_order(extract_folder):
    assert days(extract_folder, ["03042024", "3042024", "20240314"], date_order="dmy") == [34, 34, 14]
    assert days(extract_folder, [3042024, 3142024], date_order="mdy") == [4, 14]
    assert days(extract_folder, ["03042024"]) == [None]


@pytest.mark.parametrize(
    ("date_format", "cell"),
    [
        ("%m%d%y", "31424"),
        ("%m%d%y", 31424.0),
        ("%y%m%d", "240314"),
        ("%Y%j", "2024074"),
        ("%d/%m/%Y", "14/03/2024 09:30"),
        ("%d%b%Y %Hh%M", "14MAR2024 09h30"),
        ("%d%m%Y", "2024-03-14 09:30:00"),
        ("SAS", 23449),
        ("spreadsheet", "45365,5"),
        ("1970-01-01", "19796"),
        ("seconds since 1970-01-01", 1710408600),
    ],
)
def test_a_date_format_is_a_pattern_or_an_epoch(extract_folder, date_format, cell):
    assert days(extract_folder, [cell], date_format=date_format, first_year=2000) == [14]


def test_a_lost_zero_does_not_shift_the_parts_of_a_date(extract_folder):
    month = {"role": "dimension", "derive": {"date": "month_of_year"}, "date_format": "%m%d%y"}
    assert extract_folder.column([10524, 100524], month, {"first_year": 2000}) == ["01", "10"]


def test_a_cell_that_does_not_fit_the_format_is_not_read_in_another(extract_folder):
    assert days(extract_folder, ["03/14/2024", "45365", "14/03/2024"], date_format="%d/%m/%Y") == [None, None, 14]
    assert days(extract_folder, ["45,365", "9" * 30, "nan", "45365"], date_format="excel") == [None, None, None, 14]
    with pytest.raises(ExtractError, match=r"source\.first_year"):
        days(extract_folder, ["140324"], date_format="%d%m%y")


def test_day_numbers_may_be_small_or_negative(extract_folder):
    assert ages(extract_folder, [10958, 0, -3652, 1950], date_format="sas") == [34, 64, 74, 58]


@pytest.mark.parametrize("cells", [[10958, 14610], [31424, 10524], ["24074", "2000-01-01"]])
def test_five_digits_that_need_not_be_a_spreadsheets_days_are_refused(extract_folder, cells):
    with pytest.raises(ExtractError, match="date_format"):
        ages(extract_folder, cells)


def test_a_spreadsheets_days_need_no_format_where_they_can_be_nothing_else(extract_folder):
    assert ages(extract_folder, [18264, 36526]) == [74, 24]
    columns = {"x": PAY | {"derive": {"age": {"born": "born", "at": "seen"}}}}
    assert extract_folder.read({"born": [18264], "seen": [45365]}, columns)["x"] == [74]


def test_the_days_between_two_day_numbers_need_no_epoch(extract_folder):
    assert extract_folder.read({"start": [23440], "end": [23449]}, {"x": STAY})["x"] == [9]
    assert "date_format" in extract_folder.refusal({"start": [31024], "end": [31424]}, {"x": STAY})
    where = {"where": {"start": {"min": "1900-01-01"}}}
    assert "date_format" in extract_folder.refusal({"start": [23440], "end": [23449]}, {"x": STAY}, where)


def test_a_columns_format_comes_before_the_sources(extract_folder):
    columns = {
        "start": {"role": "text", "date_format": "sas"},
        "x": STAY | {"date_format": "%d%m%Y"},
        "age": AGE,
    }
    read = extract_folder.read(
        {"start": [23440], "end": [14032024], "born": [100]}, columns, {"date_format": "2000-01-01"}
    )
    assert read.rows == [(9, 23)]


@pytest.mark.parametrize("date_format", ["DD/MM/YYYY", "%d/%m", "%d%d%Y", "%Q%Y", "days since 1960-13-01"])
def test_a_format_that_cannot_give_a_date_is_a_fault_of_the_spec(extract_folder, date_format):
    with pytest.raises(UsageError, match="strptime pattern"):
        extract_folder.spec(source={"date_format": date_format})


def test_two_formats_for_one_column_are_a_fault_of_the_spec(extract_folder):
    with pytest.raises(UsageError, match="differ in their date_format"):
        extract_folder.spec({"a": AGE | {"date_format": "sas"}, "b": AGE | {"date_format": "excel"}})


def test_a_placeholder_is_no_date_in_arithmetic_and_still_a_late_one_in_a_condition(extract_folder):
    assert days(extract_folder, ["9999-12-31", "31.12.2999", "4712-12-31", "2024-03-01"]) == [None] * 3 + [1]
    assert days(extract_folder, [date(9999, 12, 31)]) == [None]
    assert ages(extract_folder, ["1900-01-01", "1899-12-30", "0001-01-01", "1900", "1850-06-01"]) == [None] * 3 + [
        124,
        173,
    ]
    cells, current = {"x": [1, 2], "end": ["9999-12-31", "2020-01-01"]}, {"end": {"min": "2024-01-01"}}
    assert extract_folder.read(cells, {"x": PAY}, {"where": current})["x"] == [1]


@pytest.mark.parametrize(("pattern", "cure"), [("%d%M%Y", "minutes"), ("%Y-%M", "minutes"), ("%d%Y", "no month")])
def test_a_pattern_that_would_put_every_date_in_january_is_refused(extract_folder, pattern, cure):
    with pytest.raises(UsageError, match=cure):
        days(extract_folder, ["14032024"], date_format=pattern)


def test_the_open_ends_of_other_databases_are_missing(extract_folder):
    assert days(extract_folder, ["2079-06-06", "2099-01-01", "2024-03-01"]) == [None, None, 1]
