from pathlib import Path

import pytest

from tests.support.extracts import CLEAN, COLUMNS, JOB, PAY, ROWS
from tests.support.files import cells_by_line
from veilpress.tabular import delimited
from veilpress.validate import suite

HEADER, *LINES = CLEAN.splitlines(keepends=True)
BODY = "".join(LINES)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN + "\0" * 3000,
        CLEAN.rstrip() + "\0" * 3000,
        CLEAN + "\x1a" * 100,
        CLEAN.replace(",01", ",01\0\0"),
        HEADER + "--------,---,---\n" + BODY + "\n(3 rows affected)",
        CLEAN + "Source: payroll, March",
        CLEAN.replace("\n", ",\n"),
        HEADER + LINES[0] + '\ufeff"Employer","Job","Pay"\n' + "".join(LINES[1:]),
    ],
    ids=["nuls", "nuls at once", "dos", "nuls in a cell", "rule", "note", "trailing", "header again"],
)
def test_what_programs_put_round_a_table_is_no_row(extract_folder, content):
    read = extract_folder.read(content)
    assert (read.rows, read.profile["bad"]) == (ROWS, 0)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("employer  job     pay\n7         01   1234.5\n", "fixed width"),
        ("<HTML><table><tr><td>employer</td></tr></table>", "web page"),
        ('<?xml version="1.0"?>\n<Workbook>'.encode("utf-16"), "is XML"),
        ('[{"employer": 7, "job": "01", "pay": 5}]', "is JSON"),
        (CLEAN + "employer,pay,job\n9,5,01\n", "second header"),
        (CLEAN + "Pay,Job,Employer\n5,01,9\n", "second header"),
        (CLEAN + "n,employer,job,pay\n1,9,01,5\n", "second header"),
        (HEADER + LINES[0] + "\0" * 4096 + LINES[2], "overwritten with NULs"),
        (CLEAN + "Confidential", "or with a note"),
        (HEADER + "7;01;5\n", "the header's delimiter"),
        (",".join(f"c{n}" for n in range(300_000)) + "\n1\n", "50,000 columns"),
        (HEADER.strip() + "," * 60_000 + "\n", "50,000 columns"),
        ("x" * (2 << 20) + "\n" + CLEAN, "limit of 1 MB"),
        (HEADER + "x" * (9 << 20) + "\n" + BODY, "limit of 4 MB"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 25 else "",
)
def test_a_refusal_names_the_true_cause(extract_folder, content, cause):
    assert cause in extract_folder.refusal(content)


@pytest.mark.parametrize("content", [HEADER.replace("\n", ",\n") + BODY, HEADER + BODY.replace("\n", ", ,\r\n")])
def test_trailing_delimiters_on_one_side_are_refused_until_the_spec_allows_them(extract_folder, veilpress, content):
    assert "source.trailing_delimiter" in extract_folder.refusal(content)
    assert extract_folder.read(source={"trailing_delimiter": True}).rows == ROWS
    assert "trailing_delimiter: true" in veilpress("init", "--from", extract_folder.folder / "extract").out


def test_the_advice_on_malformed_lines_follows_what_is_wrong_with_them(extract_folder):
    read = extract_folder.read(CLEAN + "9,01,5,\n")
    assert any("source.trailing_delimiter" in limit.advice for limit in suite.generated(read.spec, read.profile))


def test_trailing_delimiters_do_not_let_an_unquoted_one_through(extract_folder):
    read = extract_folder.read(HEADER + '7,"0,1",5,\n8,02,1,234,\n', source={"trailing_delimiter": True})
    assert (read["pay"], read.profile["set_aside"]["malformed"]) == ([5], 1)


def test_a_header_over_two_rows_is_refused_until_the_spec_says_so(extract_folder):
    columns = COLUMNS | {"pay": PAY | {"source": "March pay"}}
    content = "Pay\nemployer,Post,February,,March,\n,job,pay,tax,pay,tax\n7,01,1,0,5,0\n"
    assert "source.header_rows" in extract_folder.refusal(content, columns)
    assert extract_folder.read(None, columns, {"header_rows": 2}).rows == [(7, "01", 5)]
    assert extract_folder.read(CLEAN, source={"header_rows": 2}).rows == ROWS


@pytest.mark.parametrize(
    ("encoding", "code"), [("windows-1252", "Küche"), ("shift-jis", "看護師"), ("cp949", "간호사")]
)
def test_utf8_under_an_older_encoding_is_refused(extract_folder, encoding, code):
    columns, source = COLUMNS | {"job": JOB | {"codes": [code], "unknown": "other"}}, {"encoding": encoding}
    assert "UTF-8" in extract_folder.refusal(f"{HEADER}7,{code},5\n", columns, source)
    assert "UTF-8" in extract_folder.refusal(f"{code}\n5\n", {code: PAY}, source)
    assert extract_folder.read(f"employer,job,pay,n\n7,1,5,{code}\n", columns, source)["pay"] == [5]


@pytest.mark.parametrize("block", [64, 1 << 20])
def test_rows_have_the_numbers_of_their_lines(tmp_path, monkeypatch, block):
    monkeypatch.setattr(delimited, "_BLOCK", block)
    lines = ["Title", "", "n,note"]
    for _ in range(20):
        lines += [f"{len(lines) + 1},", "", "a,b,c", "x", f'{len(lines) + 5},"one', 'two"', ",", "n,note"]
    (path := tmp_path / "extract").write_text("\r\n".join(lines))
    found = cells_by_line(path, ["n"])
    assert len(found) == 40
    assert all(cells == (str(line),) for line, cells in found.items())


def test_a_malformed_line_is_reported_by_its_number_and_shape(extract_folder):
    assert extract_folder.read(f"\n{CLEAN}\nWren,01,1,5\n").profile["malformed_lines"] == ["line 7: x,0,0,0"]
    report = Path(extract_folder.refusal(f'{CLEAN}"Wren\n"8",02,6\n').rpartition("Details are in ")[2])
    assert 'Line 5: "x' in report.read_text()


@pytest.mark.parametrize(
    "second", ["Full name,employer,job,bonus,pay,a,b", "name,employer,job,x,y,z,pay", "NO.,EMPLOYER,JOB,B,PAY,A,C"]
)
def test_a_second_header_is_refused_though_its_other_headings_are_new(extract_folder, second):
    content = f"name,employer,job,pay,bonus,a,b\nx,7,01,100,5,5,5\n{second}\ny,8,01,5,100,5,5\n"
    assert "second header" in extract_folder.refusal(content)
