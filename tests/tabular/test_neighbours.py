"""One unit's rows may have the extract refused, and never change how another's are read."""

import random

import pytest

from tests.support.extracts import COLUMNS, JOB, PAY
from tests.support.files import cells_by_line, workbook
from veilpress.tabular.refusal import Refusal

HEADER = "employer,job,pay\n"
HONEST = [
    "8,02,6",
    '"8","02","6"',
    '8,"a\nb",6',
    '8,02,"\nb"',
    '8,02,"a\n"',
    '8,"a,b",6',
    '8,12",6',
    '8,",",6',
    '"",02,6',
    '8,02,"a ""b""\r\nc"',
    '\ufeff"8,8",02',
    "8,Bäcker,6",
]
PIECES = ['"', '"', '"', ",", ",", "7", "target", '""', " ", "\0", "\r", "\n", "\ufeff", "\udcc3"]


def rows_of(path, text, **dialect):
    path.write_bytes(text.encode(errors="surrogateescape"))
    try:
        return list(cells_by_line(path, list(COLUMNS), **dialect).values())
    except Refusal:
        return None


@pytest.mark.parametrize("dialect", [{}, {"trailing_delimiter": True}, {"quotes": "none"}])
def test_no_lines_of_one_unit_change_the_cells_of_another(tmp_path, dialect):
    chance, path, accepted = random.Random(1), tmp_path / "extract", 0
    alone = {line: rows_of(path, f"{HEADER}{line}\n", **dialect) for line in HONEST}
    assert None not in alone.values()
    for _ in range(400):
        honest = chance.choices(HONEST, k=2)
        first, last = ("".join(chance.choices(PIECES, k=chance.randrange(7))) for _ in range(2))
        lines = [first, honest[0], last, honest[1]][chance.randrange(2) :]
        if (rows := rows_of(path, HEADER + "\n".join(lines) + "\n", **dialect)) is not None:
            accepted += 1
            others = [row for row in rows if any("8" in cell or "6" in cell for cell in row)]
            assert others == alone[honest[0]] + alone[honest[1]], lines
    assert accepted > 100


@pytest.mark.parametrize("victim", ['"8",02,6', '"8","02","6"', '8",02,6', '",8",02,6', '8,"02",6', '"8","a\nb",6'])
@pytest.mark.parametrize("cut", ['"target', '7,"target', '7,01,"target'])
def test_a_line_that_is_cut_off_within_quotes_has_the_extract_refused(extract_folder, cut, victim):
    assert "quotation mark" in extract_folder.refusal(f"{HEADER}{cut}\n{victim}\n9,01,1\n")


def test_a_last_line_that_is_left_open_is_refused_before_another_units_line_can_close_it(extract_folder):
    assert "quotation mark" in extract_folder.refusal(f'{HEADER}8,02,"6')


def test_a_quotation_mark_in_the_header_draws_no_row_into_it(extract_folder):
    assert extract_folder.read('employer,job,pay,size"\n8,02,6,\n7,01,5,12"\n')["_unit"] == [8, 7]
    assert "quotation mark" in extract_folder.refusal('employer,job,pay,"size\n8,02,6,\n7,01,5,12"\n9,01,1,\n')


def test_a_row_that_is_spelt_like_the_header_in_another_encoding_does_not_become_it(extract_folder):
    columns = {"größe": PAY}
    content = "größe,n\n1,a\n2,b\n".encode("cp1252") + "größe,n\n".encode() + b"3,c\n"
    assert "source.encoding" in extract_folder.refusal(content, columns)


def test_a_byte_that_is_lost_from_utf16_has_the_extract_refused(extract_folder):
    cut, rest = "7,01,5".encode("utf-16-le")[:-1], "\n8,02,6\n".encode("utf-16-le")
    assert "damaged" in extract_folder.refusal(HEADER.encode("utf-16") + cut + rest + cut + rest)


@pytest.mark.parametrize("lost", [1, 2, 3])
def test_bytes_that_are_lost_from_utf32_have_the_extract_refused(extract_folder, lost):
    cut, rest = "7,01,5,note".encode("utf-32-le")[:-lost], "\n8,02,6,\n".encode("utf-32-le")
    assert "damaged" in extract_folder.refusal("employer,job,pay,more\n".encode("utf-32") + cut + rest)


@pytest.mark.parametrize(("encoding", "lost"), [("iso-2022-jp", 3), ("hz", 2), ("utf-7", 2)])
def test_a_line_that_is_cut_off_while_shifted_has_the_extract_refused(extract_folder, encoding, lost):
    """The lines after it would be decoded in its character set, and set aside."""
    head, own, rest = (text.encode(encoding) for text in ("employer,job,pay,more\n", "7,01,5,日本", "\n8,02,6,\n"))
    assert extract_folder.read(head + own + rest, source={"encoding": encoding})["_unit"] == [7, 8]
    assert "UTF-8" in extract_folder.refusal(head + own[:-lost] + rest, source={"encoding": encoding})


@pytest.mark.parametrize("line", ['8,x",02,6', '8,12",02,6', '8,a""b" ,02,6'])
def test_a_malformed_line_that_a_cut_off_one_would_make_a_row_of_has_the_extract_refused(extract_folder, line):
    """Otherwise one unit's cut-off lines would add as many units, with other units' values."""
    assert len(extract_folder.read(f'{HEADER}"7\n{line}\n9,01,1\n').rows) == 2
    assert "never opened" in extract_folder.refusal(f"{HEADER}{line}\n9,01,1\n")


@pytest.mark.parametrize("columns", [COLUMNS, {"job": JOB, "pay": PAY}, {"pay": PAY}])
@pytest.mark.parametrize("note", [["see HR", None], ["Total", None], [None, "see HR"]])
def test_a_note_beside_one_units_row_moves_no_other_row_of_a_sheet(extract_folder, columns, note):
    def sheet(*more):
        rows = [["kind", *COLUMNS], ["a", 1, "01", 10], ["a", 2, "01", 25], ["Subtotal", 2, None, 35]]
        return workbook(pay=[*([None, *row] for row in rows), *more])

    without = extract_folder.read(sheet(), columns).rows
    assert extract_folder.read(sheet([note[0], "b", 9, "02", 7, note[1]]), columns).rows[: len(without)] == without
    assert [row[-1] for row in without] == [10, 25]


def test_a_note_beside_a_single_column_does_not_make_notes_of_its_rows(extract_folder):
    rows, columns = [[None, "firm"], [None, "Acme: North"]], {"firm": {"role": "unit"}}
    assert extract_folder.read(workbook(a=[*rows, ["see HR", "Cole"]]), columns)["_unit"] == ["acme: north", "cole"]


def test_one_rows_blank_first_cell_does_not_make_a_total_of_another(extract_folder):
    content, source = f"{HEADER}7,01,5\nTotal,,5\n", {"missing": ["Total"]}
    without = extract_folder.read(content, source=source).profile["passed_over"]
    assert extract_folder.read(content + ",01,3\n", source=source).profile["passed_over"] == without
