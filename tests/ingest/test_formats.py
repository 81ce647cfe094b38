import gzip
from datetime import datetime
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest

from tests.support.extracts import CLEAN, COLUMNS, JOB, ROWS, TABLE
from tests.support.files import parquet, workbook, zipped
from veilpress.tabular import delimited, opening

SECRET = "Nightjar"


HEADER, *LINES = CLEAN.splitlines(keepends=True)
SHEET = [list(COLUMNS), [7, 1, 1234.5], ["008", "02", 52000], [7.0, "Bäcker", -3.25]]
SAME = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-be"),
    "utf-32": CLEAN.encode("utf-32"),
    "gzip": gzip.compress(CLEAN.encode()),
    "zip": zipped(**{"a.csv": CLEAN, "__MACOSX/._a.csv": "\0", "README.txt": "Pay"}),
    "zip of two": zipped(b=HEADER + LINES[2], a=HEADER + LINES[0] + LINES[1]),
    "zipped parquet": zipped(a=parquet(TABLE)),
    "header case and spacing": " EMPLOYER ,Job,pay \n" + "".join(LINES),
    "title": "Löhne, 2024\nsep=,\n,,\n\n" + CLEAN,
    "empty rows": HEADER + "\n,,\n  \n" + "".join(LINES) + "\n\n,,\n",
    "totals row": CLEAN + "Total,,53231.25\n",
    "short totals row": CLEAN + "Total:,53231.25",
    "totals label among the codes": CLEAN + ",Summe,53231.25\n",
    "totals label in an unread column": "n,employer,job,pay\n"
    + "".join(f"a,{line}" for line in LINES)
    + "Total,22,3,1\n",
    "repeated header": HEADER + LINES[0] + HEADER + LINES[1] + LINES[2],
    "decimal commas": "employer;job;pay\n7;01;1.234,50\n8;02;52 000\n7;Bäcker;-3,25\n",
    "currency": 'employer,job,pay\n7,01,"$1,234.50"\n8,02,52000 EUR\n7,Bäcker,($3.25)\n',
    "dropped zeros and stray spellings": "employer,job,pay\n007,1,1234.5\n 8 ,2.0,52000\n7.0, BÄCKER,-3.25\n",
    "a wrapped heading": '"employer","job","pay","a\nb"\n7,"01",1234.5,"x\ny"\n8,02,52000,\n7,Bäcker,-3.25,\n',
    "other bytes in an unread column": b"employer,job,pay,n\n7,01,1234.5,\xe9\n8,02,52000,\n7,B\xc3\xa4cker,-3.25,\n",
    "parquet": TABLE,
    "parquet of other types": {
        "employer": pa.array([7, 8, 7], pa.float32()),
        "job": pa.array(["1", "2", "Bäcker"], pa.large_string()).dictionary_encode(),
        "pay": [Decimal("1234.50"), Decimal("52000"), Decimal("-3.25")],
    },
    "workbook": workbook(notes=[["Pay"]], data=[["Pay 2024"], [], *SHEET[:2], [], *SHEET[2:], ["Total", None, 1]]),
}


@pytest.mark.parametrize("form", SAME)
def test_a_file_as_people_save_it_gives_the_clean_files_snapshot_and_fingerprint(extract_folder, form):
    clean, messy = extract_folder.read(CLEAN), extract_folder.read(SAME[form])
    assert messy.rows == ROWS
    assert messy.extract.rows.read_bytes() == clean.extract.rows.read_bytes()
    assert messy.extract.fingerprint == clean.extract.fingerprint
    assert messy.profile["bad"] == 0


@pytest.mark.parametrize(
    ("encoding", "code"), [("windows-1252", "Bäcker"), ("shift-jis", "表計算"), ("cp949", "간호사")]
)
def test_a_legacy_encoding_is_refused_until_the_spec_names_it(extract_folder, encoding, code):
    content, columns = CLEAN.replace("Bäcker", code).encode(encoding), COLUMNS | {"job": JOB | {"codes": [1, 2, code]}}
    assert "source.encoding" in extract_folder.refusal(content, columns)
    assert extract_folder.read(content, columns, {"encoding": encoding})["job"] == ["1", "2", code]


def test_a_header_that_fits_in_one_encoding_alone_settles_it(extract_folder):
    columns = {"職種": {"role": "dimension", "codes": ["看護師"]}}
    assert extract_folder.read("職種,x\n看護師,1\n".encode("cp932"), columns)["職種"] == ["看護師"]


def test_the_spec_can_name_an_unusual_delimiter(extract_folder):
    assert "source.delimiter" in extract_folder.refusal(CLEAN.replace(",", "~"))
    assert extract_folder.read(source={"delimiter": "~"}).rows == ROWS


def test_a_workbook_keeps_its_numbers_and_dates_whatever_the_decimal_mark(extract_folder):
    columns = {"pay": COLUMNS["pay"], "day": {"role": "dimension", "derive": {"date": "month_of_year"}}}
    rows = [["pay", "day"], [1.234, datetime(2024, 3, 4, 9)], ["1.234", 45323]]  # noqa: DTZ001
    assert extract_folder.read(workbook(a=rows), columns, {"decimal": ","}).rows == [(1.234, "03"), (1234, "02")]


def test_two_fitting_sheets_are_refused_until_the_spec_names_one(extract_folder):
    assert "source.sheet" in extract_folder.refusal(workbook(a=SHEET[:2], b=SHEET))
    assert extract_folder.read(source={"sheet": "b"}).rows == ROWS
    assert 'no sheet "c"' in extract_folder.refusal(source={"sheet": "c"})


REFUSED = {
    "empty": ("", "is empty"),
    "blank": ("\n\n", "is empty"),
    "header alone": (HEADER, "no rows"),
    "parquet without rows": (TABLE[:0], "no rows"),
    "empty archive": (zipped(), "is empty"),
    "missing column": (f"employer,job\n{SECRET},01\n", 'no column "pay"'),
    "missing parquet column": (TABLE.drop_columns("job"), 'no column "job"'),
    "no header": (f"{SECRET},01,5\n", 'no column "employer"'),
    "column twice": (f"employer,job,Pay,PAY\n{SECRET},01,1,2\n", "more than one column"),
    "truncated": (CLEAN + f"{SECRET},0", "truncated"),
    "truncated parquet": (parquet(TABLE)[:-20], "truncated"),
    "truncated gzip": (gzip.compress(CLEAN.encode())[:-9], "truncated"),
    "truncated workbook": (workbook(a=SHEET)[:-99], "truncated"),
    "picture": (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)), "not Parquet, CSV or a workbook"),
    "lists": (TABLE.set_column(2, "pay", pa.array([[SECRET]] * 3)), "lists or records"),
    "bytes": (TABLE.set_column(1, "job", pa.array([SECRET.encode() + b"\xff"] * 3)), "Export it as text"),
    "unquoted delimiters": (f"{HEADER}{SECRET},01,1,5\n", "as many cells"),
    "no units": (f"{HEADER},01,5\n", "no row with a unit"),
    "nested archives": (zipped(a=zipped(a=zipped(a=CLEAN))), "Unpack it"),
    "a member named after a unit": (zipped(A=CLEAN, **{SECRET: "x\n1\n"}), "File 2 in"),
}


@pytest.mark.parametrize("form", REFUSED)
def test_a_bad_file_is_refused_with_its_cause_and_none_of_its_values(extract_folder, form):
    content, cause = REFUSED[form]
    message = extract_folder.refusal(content)
    assert cause in message
    assert SECRET not in message


def test_the_details_of_a_refusal_are_in_the_private_report_that_it_names(extract_folder):
    report = Path(extract_folder.refusal(CLEAN + f"{SECRET},0").rpartition("Details are in ")[2])
    assert report.is_relative_to(extract_folder.home.folder / "private")
    assert "line 5: x,0" in report.read_text()


def test_an_unforeseen_error_does_not_carry_its_message_out(extract_folder, monkeypatch):
    def fail(*_):
        raise KeyError(SECRET)

    monkeypatch.setattr("veilpress.ingest.cleaning.Cleaner.clean", fail)
    with pytest.raises(Exception, match="KeyError") as caught:
        extract_folder.read(CLEAN)
    assert SECRET not in str(caught.value)
    assert caught.value.__context__ is None


@pytest.mark.parametrize(
    "lines",
    [
        '7,"01,5\n8,02,6\n7,01",7\n',
        '7,01,"5\n8,02,6\n',
        '7,"01,5\n8,02,6\n',
        '7,"01,5\n8,02,6"\n9,01,1\n',
    ],
)
def test_one_units_stray_quote_never_swallows_anothers_row(extract_folder, lines):
    assert "source.quotes" in extract_folder.refusal(HEADER + lines)
    assert 8 in extract_folder.read(source={"quotes": "none"})["_unit"]


def test_a_ragged_line_is_set_aside_as_a_bad_row(extract_folder):
    read = extract_folder.read(HEADER + "9,01\n9,01,1,5\n" + "".join(LINES))
    assert read.rows == ROWS
    assert (read.profile["bad"], read.profile["set_aside"]["malformed"]) == (2, 2)


def test_a_firm_that_is_called_total_is_no_totals_row(extract_folder):
    assert extract_folder.read(HEADER + "Total,01,5\nTotal,,5\n").rows == [("total", "01", 5)]


@pytest.mark.parametrize("pack", [gzip.compress, lambda content: zipped(a=content)])
def test_an_archive_that_grows_too_much_is_refused(extract_folder, monkeypatch, pack):
    monkeypatch.setattr(opening, "_ANY_EXPANSION_UP_TO", 1000)
    assert "too large" in extract_folder.refusal(pack(CLEAN.encode() + b"\n" * 2_000_000))


def test_a_file_past_the_limit_is_refused_unread(extract_folder, monkeypatch):
    monkeypatch.setattr(opening, "MOST_BYTES", 10)
    assert "too large" in extract_folder.refusal(CLEAN)


def test_the_snapshot_does_not_depend_on_where_batches_end(extract_folder, monkeypatch):
    content = HEADER + "".join(f"{number},01,{number}\n" for number in range(200)) + "acme,02,1\n007,02,2\n"
    whole = extract_folder.read(content)
    monkeypatch.setattr(delimited, "_BLOCK", 256)
    cut = extract_folder.read()
    assert cut["_unit"] == [*map(str, range(200)), "acme", "7"]
    assert cut.extract.rows.read_bytes() == whole.extract.rows.read_bytes()
    assert cut.extract.fingerprint == whole.extract.fingerprint
