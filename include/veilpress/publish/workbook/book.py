"""A release's workbook: a cover, the contents, notes, what each column means, and a sheet for each table."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime, time
from itertools import islice
from typing import TYPE_CHECKING

from veilpress.formats.flags import FLAGS
from veilpress.publish.result import Result, Table
from veilpress.publish.workbook.columns import NOT_AVAILABLE, TOTAL, sheet_columns
from veilpress.publish.workbook.sheets import LONGEST_SHEET_NAME, MOST_COLUMNS, Book, Column, distinct, headings
from veilpress.spec.readers import as_title
from veilpress.spec.release_id import ReleaseId

if TYPE_CHECKING:
    from veilpress.spec.dataset import Spec

MOST_CELLS = 500_000
"""In all the tables together. It bounds time and memory, and keeps every sheet within Excel's 1,048,576 rows."""
MOST_CELLS_OF_A_PART = 100_000
"""Of a table that does not fit. Its readers need the CSV file anyway, so more would only slow the release."""

_RESERVED = ("Cover", "Contents", "Notes", "Columns", "History")
"""The last is Excel's own."""
_ONE_TABLE = "This sheet has one table."


def workbook(spec: "Spec", release: ReleaseId, title: str, result: Result) -> bytes:
    """The result's tables have their labels, as in the CSV files."""
    names = distinct((table.name for table in result.tables), LONGEST_SHEET_NAME, _RESERVED)
    tables = dict(zip(names, result.tables, strict=True))
    sheets = {name: _columns(tables[name], rows) for name, rows in _rows_that_fit(tables).items()}
    sheets = {name: sheets[name] for name in names}
    when = f"{release.period}" + f", revision {release.revision}" * (release.revision > 1)
    # No clock is read, so that a retry makes the same bytes.
    created = datetime.combine(release.period.first_day, time(), UTC)
    book = Book(
        {"title": f"{title}, {when}", "author": spec.publisher.name if spec.publisher else "", "created": created}
    )

    book.add_prose("Cover", f"{title}, {when}", _cover(spec, release, result))
    titles = {name: f"{table.title or as_title(table.name)}, {table.period or when}" for name, table in tables.items()}
    listed = {"Notes": "How to read the figures, and their flags", "Columns": "What each column means", **titles}
    contents = [Column("Sheet", list(listed), links_to_sheets=True), Column("What it holds", list(listed.values()))]
    book.add_table("Contents", "Contents", [_ONE_TABLE], contents)
    notes = _notes(spec, result)
    book.add_table("Notes", "Notes", [_ONE_TABLE], [Column("Subject", list(notes)), Column("Note", [*notes.values()])])
    book.add_table("Columns", "What each column means", [_ONE_TABLE], _meanings(tables, sheets))
    for name, columns in sheets.items():
        book.add_table(name, titles[name], _sentences(tables[name], columns), list(columns.values()))
    return book.close()


def _rows_that_fit(tables: Mapping[str, Table]) -> dict[str, int]:
    """Small tables are whole, and the large ones share the room that is left."""
    found, room = dict[str, int](), MOST_CELLS
    for name, table in sorted(tables.items(), key=lambda each: each[1].data.num_rows * each[1].data.num_columns):
        (rows, columns), share = table.data.shape, room // (len(tables) - len(found))
        found[name] = rows if rows * columns <= share else min(share, MOST_CELLS_OF_A_PART) // columns
        room -= found[name] * columns
    return found


def _columns(table: Table, rows: int) -> dict[str, Column]:
    columns = dict(islice(sheet_columns(table, rows).items(), MOST_COLUMNS))
    shown = headings(column.heading for column in columns.values())
    return {name: replace(column, heading=text) for (name, column), text in zip(columns.items(), shown, strict=True)}


def _sentences(table: Table, columns: Mapping[str, Column]) -> list[str]:
    found = [
        f"{_ONE_TABLE} Its figures are estimates. The sheets Notes and Columns explain them.",
        f"{NOT_AVAILABLE} means not available. {TOTAL} marks a total. An empty cell of flags means no caution.",
    ]
    shown, rows = len(next(iter(columns.values())).values), table.data.num_rows
    if shown < rows:
        found.append(f"The table is too large for a workbook. Here are {shown:,} of its {rows:,} rows, totals first.")
    if len(columns) == MOST_COLUMNS:
        found.append(f"Excel holds only its first {MOST_COLUMNS:,} columns.")
    if shown < rows or len(columns) == MOST_COLUMNS:
        found.append(f"The release's file {table.name}.csv has all of it.")
    return found if rows else [*found, "No group has a figure in this release."]


def _cover(spec: "Spec", release: ReleaseId, result: Result) -> dict[str, list[str]]:
    publisher, licence, unit = spec.publisher, spec.licence, spec.unit_noun
    address = f"{spec.site_url.rstrip('/')}/{release}/index.html" if spec.site_url else None
    sections: dict[str, list[str | None]] = {
        "About": [spec.description, f"This is the release for {release.period}. The sheet Contents lists the tables."],
        "Whom this release protects": [
            f"Random noise hides what any one {unit.one} adds to a figure (differential privacy). So every figure is "
            "an estimate, and comes with an interval."
        ],
        "Method": [result.summary],
        "This release": [
            f"It is {release}. Its page says whether it has since been revised or withdrawn.",
            address,
            "The signed file datapackage.json holds this workbook's SHA-256, the privacy cost and the full method.",
        ],
        "Publisher": [publisher.name, publisher.url, publisher.email] if publisher else [],
        "Licence": [licence.title, licence.url] if licence else [],
    }
    return {heading: [each for each in texts if each] for heading, texts in sections.items() if texts}


def _notes(spec: "Spec", result: Result) -> dict[str, str]:
    notes = {
        "90% interval": "About 9 in 10 of these intervals hold the true figure. An interval shows how sure a figure "
        "is. It does not show how much the values behind the figure differ.",
        "Rounding": "Figures are rounded to suit their noise, and intervals outwards. Amounts may not add up exactly.",
        "Change": "The difference from the release before. If its interval holds 0, it may be only noise.",
        TOTAL: "The row is a total over this column. The CSV file leaves it empty.",
        NOT_AVAILABLE: "Not available: the figure is too rough to publish, the interval has no such end, or there is "
        "nothing to compare with. It does not mean 0.",
    }
    if least := result.method.get("min_units"):
        notes["Groups with no row"] = (
            f"A group has no row unless its noisy count shows that it has {least:,} or more {spec.unit_noun.many}. It "
            "still counts in the totals."
        )
    return notes | {f"Flag: {name}": f"{as_title(flag.words)}. {flag.meaning}" for name, flag in FLAGS.items()}


def _meanings(tables: Mapping[str, Table], sheets: Mapping[str, Mapping[str, Column]]) -> Sequence[Column]:
    """The ends of intervals and the flags mean the same everywhere, so the notes explain them once."""
    lines = [
        (sheet, column.heading, name, tables[sheet].descriptions.get(name, column.heading))
        for sheet, columns in sheets.items()
        for name, column in columns.items()
        if name in tables[sheet].keys or not name.endswith(("_low", "_high", "_flag"))
    ]
    titles = ("Sheet", "Column", "Name in the CSV file", "Meaning")
    return [Column(title, [line[place] for line in lines]) for place, title in enumerate(titles)]
