import pytest
from openpyxl.styles import Font

from tests.support.extracts import CLEAN, COLUMNS, ROWS
from tests.support.files import cells_by_line, workbook, zipped
from veilpress.tabular import opening

HEADER = list(COLUMNS)
SHEET = [HEADER, *ROWS]


def merged(*ranges):
    return lambda sheet: [sheet.merge_cells(each) for each in ranges]


def test_a_read_column_that_is_merged_over_rows_is_refused(extract_folder):
    rows = [[None, "n", *HEADER], *([None, "a", *row] for row in ROWS)]
    assert 'column "job"' in extract_folder.refusal(workbook(merged("D2:D3"), a=rows))
    assert extract_folder.read(workbook(merged("B2:B4", "B6:E7"), a=rows)).rows == ROWS


def test_a_header_that_is_merged_over_two_rows_is_read_once_the_spec_says_so(extract_folder, veilpress):
    content = workbook(merged("A1:A2", "B1:C1"), a=[["employer", "Post"], [None, "job", "pay"], *ROWS])
    assert "two rows" in extract_folder.refusal(content)
    assert extract_folder.read(source={"header_rows": 2}).rows == ROWS
    draft = veilpress("init", "--from", extract_folder.folder / "extract").out
    assert all(f"  {line}" in draft for line in ("header_rows: 2", "employer:", "job:", "pay:"))


def test_rows_that_run_on_in_another_sheet_are_refused_until_both_have_the_header_and_are_listed(extract_folder):
    assert "run on" in extract_folder.refusal(workbook(a=SHEET[:3], b=SHEET[3:]))
    assert "run on" in extract_folder.refusal(workbook(a=SHEET[:3], b=[["Payroll, continued"], *SHEET[3:]]))
    assert "run on" in extract_folder.refusal(workbook(a=SHEET[:3], b=[HEADER, *SHEET[3:]]))
    assert extract_folder.read(source={"sheet": ["a", "b"]}).rows == ROWS


def test_a_sheet_of_something_else_is_no_continuation(extract_folder):
    assert extract_folder.read(workbook(a=SHEET, b=[["job", "title", "grade"], ["01", "Clerk", 3]])).rows == ROWS


def test_hidden_rows_are_read_and_a_percentage_is_its_fraction(extract_folder):
    def format_cells(sheet):
        sheet.row_dimensions[2].hidden = True
        sheet["C2"].number_format = "0%"

    assert extract_folder.read(workbook(format_cells, a=[HEADER, [7, "01", 0.5]]))["pay"] == [0.5]


def test_rows_have_their_numbers_in_the_sheet(extract_folder):
    path = extract_folder.write(workbook(a=[[], [], [None, "n"], [None, 4], [], [None, 6]]))
    assert cells_by_line(path, ["n"]) == {4: ("4",), 6: ("6",)}


def test_a_value_far_from_the_table_is_refused_and_mere_formatting_there_is_not(extract_folder):
    assert "stray cell" in extract_folder.refusal(workbook(lambda sheet: sheet.cell(3000, 16384, "x"), a=SHEET))
    formatted = workbook(lambda sheet: setattr(sheet["XFD3000"], "font", Font(bold=True)), a=SHEET)
    assert extract_folder.read(formatted).rows == ROWS


@pytest.mark.parametrize("outer", [1, 2])
def test_an_archive_of_too_many_files_is_refused_before_any_is_read(extract_folder, outer):
    inner = zipped(**{str(number): "" for number in range(opening.MOST_FILES // outer + 1)})
    assert "10,000 files" in extract_folder.refusal(inner if outer == 1 else zipped(a=inner, b=CLEAN))
