import pytest

from tests.support.extracts import PAY


def test_a_value_that_shows_its_decimal_mark_is_read_by_it(extract_folder):
    assert extract_folder.column(["45.000,-", "52.500,– €", "1.234,--", "45,000.-"], PAY) == [45000, 52500, 1234, 45000]


def test_round_thousands_are_in_doubt_where_the_bounds_have_room_for_them(extract_folder):
    content = "x,y\n45.000,\n52.125,\n"
    assert "source.decimal" in extract_folder.refusal(content, {"x": PAY})
    assert extract_folder.read(content, {"x": PAY | {"bounds": [0, 100]}})["x"] == [45, 52.125]
    assert extract_folder.read(content + "1250.000,\n", {"x": PAY})["x"] == [45, 52.125, 1250]


def test_a_dash_beside_a_currency_is_zero_and_a_dash_alone_is_what_the_spec_says(extract_folder):
    cells = [" $-   ", "- €", "£ –", "-", "$60.00"]
    assert extract_folder.column(cells, PAY) == [0, 0, 0, None, 60]
    assert extract_folder.column(cells, PAY | {"recode": {"-": 0}}) == [0, 0, 0, 0, 60]
    assert extract_folder.column(cells, PAY | {"missing": "$-"})[0] is None


def test_a_dash_for_zero_has_the_fingerprint_that_ledgers_hold_for_it(extract_folder):
    one, other = (extract_folder.read({"x": [cell, "5"]}, {"x": PAY}) for cell in ("$-", ""))
    assert one.extract.fingerprint == other.extract.fingerprint


@pytest.mark.parametrize(
    ("header", "source", "place"),
    [
        ("Bonus %,Bonus £", "bonus (£)", 2),
        ("Bonus %,Bonus", "bonus", 2),
        ("Rate (%),x", "rate", 1),
        ("Pay,x", "Pay £", 1),
    ],
)
def test_a_sign_in_a_heading_tells_columns_apart(extract_folder, header, source, place):
    assert extract_folder.read(f"{header}\n1,2\n", {"pay": PAY | {"source": source}})["pay"] == [place]


@pytest.mark.parametrize(
    ("heading", "source"),
    [("Bonus %", "Bonus £"), ("Pay ($)", "Pay (€)"), ("Bonus", "Bonus %"), ("Age <18", "Age >18")],
)
def test_a_heading_with_another_sign_is_another_column(extract_folder, heading, source):
    assert "has no column" in extract_folder.refusal(f"{heading},y\n1,2\n", {"pay": PAY | {"source": source}})
