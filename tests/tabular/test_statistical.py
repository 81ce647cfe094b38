import sys
from datetime import date

import pandas as pd
import pyreadstat
import pytest

from tests.support.extracts import CLEAN, COLUMNS, ROWS, TABLE
from veilpress.errors import UsageError
from veilpress.tabular import statistical

WRITERS = {
    "SAS": pyreadstat.write_sas7bdat,
    "SAS transport": pyreadstat.write_xport,
    "Stata": pyreadstat.write_dta,
    "Stata 12": lambda frame, path: frame.to_stata(path, version=114, write_index=False),
    "SPSS": pyreadstat.write_sav,
    "SPSS, compressed": lambda frame, path: pyreadstat.write_sav(frame, path, compress=True),
}


@pytest.fixture
def path(extract_folder):
    return str(extract_folder.folder / "extract")


@pytest.mark.parametrize("cells", [3, 6])
@pytest.mark.parametrize("form", WRITERS)
def test_a_statistical_file_gives_the_clean_files_snapshot(extract_folder, path, monkeypatch, form, cells):
    clean = extract_folder.read(CLEAN).extract
    monkeypatch.setattr(statistical, "_CELLS", cells)
    WRITERS[form](TABLE.to_pandas().rename(columns=str.upper), path)
    read = extract_folder.read()
    assert read.rows == ROWS
    assert (read.extract.rows.read_bytes(), read.extract.fingerprint) == (clean.rows.read_bytes(), clean.fingerprint)


@pytest.mark.parametrize("form", ["SAS", "SAS transport", "Stata", "SPSS"])
def test_dates_are_counted_from_the_formats_own_epoch(extract_folder, path, form):
    WRITERS[form](pd.DataFrame({"born": [date(1990, 1, 1), None, date(1950, 6, 1)], "n": [1, 2, 3]}), path)
    age = {"role": "measure", "bounds": [0, 110], "derive": {"age": {"born": "born"}}}
    assert extract_folder.read(columns={"age": age})["age"] == [34, None, 73]


def test_codes_are_read_without_their_labels_and_declared_missing_values_are_missing(extract_folder, path):
    frame = pd.DataFrame({"employer": [7, 8], "job": [1, 2], "pay": [5, 999]})
    pyreadstat.write_sav(frame, path, variable_value_labels={"job": {1: "Clerk"}}, missing_ranges={"pay": [999]})
    assert extract_folder.read(columns=COLUMNS).rows == [(7, "01", 5), (8, "02", None)]


@pytest.mark.parametrize("form", WRITERS)
def test_a_truncated_file_is_refused(extract_folder, path, form):
    WRITERS[form](pd.concat([TABLE.to_pandas()] * 100), path)
    content = (extract_folder.folder / "extract").read_bytes()
    assert "truncated" in extract_folder.refusal(content[: len(content) - 101])


def test_without_its_reader_the_extra_is_named(extract_folder, path, monkeypatch):
    pyreadstat.write_dta(TABLE.to_pandas(), path)
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(UsageError, match='extra "readstat"'):
        extract_folder.read()
