"""The workbook, as two other libraries read it."""

import io
from dataclasses import replace

import openpyxl
import pyarrow as pa
import pytest
from python_calamine import CalamineWorkbook

from tests.support.releases import flagged_table, pay_table, published, result_of, spec_for
from veilpress.formats.flags import FLAGS
from veilpress.publish.columns import self_contained
from veilpress.publish.result import Figure, Table
from veilpress.publish.workbook.book import workbook
from veilpress.spec.release_id import ReleaseId

RELEASE = ReleaseId.from_path("pay/tables/2024Q1/r1")
SPEC = spec_for(RELEASE).changed(publisher="The office", licence="CC0-1.0", description='=HYPERLINK("x")')
STAFF = replace(flagged_table(), figures={"rows": Figure("Jobs", "rows", measured_in="jobs", decimals=0)})


def made(*tables):
    return workbook(SPEC, RELEASE, "Pay", result_of(*(self_contained(each, RELEASE.period) for each in tables)))


def opened(content):
    return openpyxl.load_workbook(io.BytesIO(content))


def cells(sheet):
    """Those of its one marked-up table."""
    [table] = sheet.tables.values()
    rows = sheet[table.ref]
    assert [cell.value for cell in rows[0]] == [column.name for column in table.tableColumns]
    return rows


def values(sheet):
    return [[cell.value for cell in row] for row in cells(sheet)]


def test_a_release_has_one_workbook_with_contents_notes_and_a_sheet_for_each_table(home):
    release = published(home, result=result_of(STAFF, pay_table()))
    book = opened(home.public.get(f"{release}/pay-tables-2024Q1-r1.xlsx"))
    assert book.sheetnames == ["Cover", "Contents", "Notes", "Columns", "staff", "pay"]
    assert [row[0].hyperlink.location for row in cells(book["Contents"])[3:]] == ["'staff'!A1", "'pay'!A1"]
    assert {f"Flag: {name}" for name in FLAGS} < {subject for subject, _ in values(book["Notes"])}
    assert (book["staff"]["A1"].value, book.properties.title) == ("Staff, 2024Q1", "Pay survey: Tables, 2024Q1")
    assert values(book["staff"]) == [
        [
            "Job",
            "Job (label)",
            "Jobs",
            "Jobs (low end of 90% interval)",
            "Jobs (high end of 90% interval)",
            "Jobs (flags)",
        ],
        ["011", "Bakers", 1200, 1100, 1300, None],
        ["022", "Welders", 5000, 4600, "[x]", "at_least"],
        ["033", "033", "[x]", "[x]", "[x]", "rough"],
        ["044", "044", 40, 5, 90, "rough modelled"],
    ]
    assert values(book["pay"])[-1][:4] == ["011", "Bakers", "All", 50_500]
    assert not any(sheet.merged_cells.ranges or sheet.freeze_panes for sheet in book)


def test_figures_are_numbers_in_their_own_format_and_a_retry_has_the_same_bytes():
    data = {"rate": [0.125, 0.1], "rate_low": [0.118, 0.04], "rate_high": [0.131, 0.2], "wage": [25.5, 1200.0]}
    wage = Figure("Wage", "mean", measured_in="US dollars", decimals=2)
    table = Table("t", pa.table(data), figures={"rate": Figure("Rate", "mean", percent=True), "wage": wage})
    header, *rows = cells(opened(content := made(table))["t"])
    assert [header[0].value, header[3].value] == ["Rate (%)", "Wage (US dollars)"]
    assert [(row[0].value, row[0].number_format, row[3].number_format) for row in rows] == [
        (0.125, "#,##0.0%", "#,##0.00"),
        (0.1, "#,##0%", "#,##0.00"),
    ]
    assert made(table) == content
    assert opened(content).properties.created.year == 2024


def test_text_stays_text():
    codes = ["=1+1", "007", "1E5", "2024-01", "{=A1}", "http://example.org", "#N/A", " a\x07b", "_x0041_", "<r>é</r>"]
    table = Table("t", pa.table({"code": codes}), ("code",), "=2+2", titles={"code": "=3+3\n_x0041_"})
    content = made(table)
    read = CalamineWorkbook.from_filelike(io.BytesIO(content)).get_sheet_by_name("t").to_python()
    assert [row[0] for row in read[-len(codes) :]] == codes
    book = opened(content)
    assert cells(book["t"])[0][0].value.startswith("=3+3")
    assert {cell.data_type for sheet in book for row in sheet for cell in row if cell.value is not None} == {"s"}
    assert {SPEC.description, "The office", "Creative Commons Zero 1.0"} < {cell.value for cell in book["Cover"]["A"]}


@pytest.mark.filterwarnings("error")
def test_awkward_names_and_titles_get_sheets_and_headings_of_their_own():
    names = ["notes", "history", "a" * 40, "a" * 41, "r1c1"]
    twins = replace(pay_table(), titles={"job": "Same", "region": "same"})
    book = opened(made(*(replace(twins, name=name) for name in names), Table("empty", twins.data.slice(0, 0))))
    assert book.sheetnames[4:] == ["notes_2", "history_2", "a" * 31, "a" * 29 + "_2", "r1c1", "empty"]
    assert values(book["r1c1"])[0][:3] == ["Same", "Same (label)", "same_2"]
    assert book["empty"]["A4"].value == "No group has a figure in this release."


def test_a_table_that_is_too_large_keeps_its_totals_and_says_where_the_rest_is(monkeypatch):
    monkeypatch.setattr("veilpress.publish.workbook.book.MOST_CELLS", 100)
    large = Table("large", pa.table({"code": [*map(str, range(99)), None], "rows": range(100)}), ("code",))
    book = opened(made(large, pay_table()))
    assert (len(values(book["pay"])), values(book["large"])[-1]) == (5, ["All", 99])
    assert "Here are 24 of its 100 rows" in book["large"]["A4"].value
    assert "large.csv" in book["large"]["A5"].value
    monkeypatch.setattr("veilpress.publish.workbook.book.MOST_CELLS_OF_A_PART", 20)
    book = opened(made(large, pay_table()))
    assert (len(values(book["pay"])), "Here are 6 of its 100 rows" in book["large"]["A4"].value) == (5, True)
