"""Values planted in an extract reach no output and no public file. The Airflow tests do the same for logs and XCom."""

import logging
from zipfile import ZipFile

import pyarrow.parquet as pq
import pytest

from harness.specs import wages, write_spec

UNIT, CODE, PAY, ROWS = "marked-employer", "marked-code", "77123.45", 2873
EXPECTATION = (
    "budget:",
    "validation:\n  expectations:\n    - {type: expect_column_values_to_be_between, column: pay, max_value: 70000}\n"
    "budget:",
)


def extract(last=""):
    rows = [f"{row['employer']},{row['job']},{row['pay']}" for row in wages(rows=ROWS - 3).to_pylist()]
    planted = [f"{UNIT},01,{PAY}", f"{UNIT},{CODE},{PAY}", f"{UNIT},02,{CODE}"]
    return "\n".join(["employer,job,pay", *rows, *planted, last]).encode()


@pytest.mark.parametrize(
    ("content", "changes", "code"),
    [
        (extract(), [], 0),
        (extract(), [("budget:", "validation: {max_bad_rows: 0}\nbudget:")], 3),
        (extract(), [EXPECTATION], 3),
        (extract(f'{UNIT},"{CODE},{PAY}'), [], None),
        (extract(f"{UNIT},01,{PAY},{CODE},{CODE}"), [], None),
        (extract() + f"{UNIT}\xff,01,{PAY}".encode("latin-1"), [], None),
        (f"{UNIT},{CODE},{PAY}\n".encode() * 9, [], 3),
    ],
    ids=["released", "bad rows", "expectation", "open quote", "long line", "encoding", "no header"],
)
def test_marked_values_stay_private(home, veilpress, tmp_path, caplog, content, changes, code):
    caplog.set_level(logging.DEBUG)
    (tmp_path / "extract.csv").write_bytes(content)
    ended = veilpress(
        "release", write_spec(tmp_path, *changes), "--period", "2024Q1", "--input", tmp_path / "extract.csv"
    )
    assert ended.code in ((0, 3) if code is None else (code,))
    shown = [ended.out, ended.err, caplog.text, veilpress("budget", "--json").out]
    for path in (home.folder / "public").rglob("*.*"):
        if path.suffix == ".xlsx":
            with ZipFile(path) as workbook:
                shown += [workbook.read(name).decode() for name in workbook.namelist()]
        elif path.is_file():
            shown.append(str(pq.read_table(path)) if path.suffix == ".parquet" else path.read_text())
    assert [mark for mark in (UNIT, CODE, PAY) for text in shown if mark in text] == []
    assert [count for count in (f" {ROWS} ", f"{ROWS:,}") if count in ended.out + ended.err] == []
