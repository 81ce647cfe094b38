import json
import sqlite3
from contextlib import closing
from dataclasses import replace
from datetime import date

import pytest
import sqlalchemy

from tests.support.extracts import CLEAN, ROWS, TABLE
from veilpress.errors import ExtractMissingError, UnavailableError, UsageError
from veilpress.ingest.reading import extract_exists
from veilpress.spec.periods import Period
from veilpress.stores import open_store
from veilpress.stores.place import Place

LAST = "pay;job;employer\n-3,25;Bäcker;7\n"


def exists(extract_folder, source, period="2024Q1"):
    return extract_exists(extract_folder.spec(source=source), Period.parse(period), None, extract_folder.home)


@pytest.mark.parametrize("path", ["{period}", "{period}/*", "**/part-?.*"])
def test_several_files_of_any_format_make_one_extract_in_the_order_of_their_names(extract_folder, path):
    extract_folder.write(LAST, "2024Q1/part-2.csv")
    extract_folder.write(TABLE[:2], "2024Q1/part-1.parquet")
    extract_folder.write("", "2024Q1/_SUCCESS")
    assert extract_folder.read(source={"path": path}).rows == ROWS


def test_a_file_that_may_be_named_after_a_unit_is_named_in_the_report_alone(extract_folder):
    extract_folder.write("", "in/acme.csv")
    message = extract_folder.refusal(source={"path": "in/*.csv"})
    assert "acme" not in message
    [report] = extract_folder.home.private.keys("reports/")
    assert b"acme.csv" in extract_folder.home.private.get(report)


def test_a_missing_extract_is_one_that_a_scheduled_run_can_wait_for(extract_folder):
    source = {"path": "{period}.csv"}
    with pytest.raises(ExtractMissingError, match=r"2024Q1\.csv"):
        extract_folder.read(source=source)
    assert not exists(extract_folder, source)
    extract_folder.write(CLEAN, "2024Q1.csv")
    assert exists(extract_folder, source)


def test_a_period_column_picks_the_periods_rows_in_any_spelling(extract_folder):
    spellings = ["2024Q1", "2024-q1", "Q1 2024", "2024-03", "202402", "31.03.2024", "2024Q2", "2024-04-01", "2024", ""]
    cells = {"employer": range(10), "job": ["01"] * 10, "pay": [1] * 10, "when": spellings}
    source = {"period_column": "when"}
    read = extract_folder.read(cells, source=source)
    assert (read["_unit"], read.profile["bad"]) == ([0, 1, 2, 3, 4, 5], 2)
    assert [exists(extract_folder, source, period) for period in ("2024Q2", "2024Q3")] == [True, False]
    with pytest.raises(ExtractMissingError, match="no rows of 2024Q3"):
        extract_folder.read(source=source, at="2024Q3")


def test_an_extract_is_read_from_a_bucket_through_a_connection(extract_folder, s3_server, s3_url, monkeypatch):
    bucket = open_store(s3_url)
    bucket.put("2024Q1/a.parquet", extract_folder.write(TABLE[:2]))
    bucket.put("2024Q1/b.csv", LAST.encode())
    bucket.put("2024Q10/a.csv", LAST.encode())
    for path in ("{period}", "{period}/*"):
        assert extract_folder.read(source={"path": f"{s3_url}/{path}"}).rows == ROWS
    assert not exists(extract_folder, {"path": s3_url + "/{period}/a.parquet"}, "2024Q2")

    secret = s3_server.environment["AWS_SECRET_ACCESS_KEY"]
    options = {"aws_access_key_id": s3_server.environment["AWS_ACCESS_KEY_ID"], "aws_secret_access_key": secret}
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    monkeypatch.setenv("VEILPRESS_CONNECTION_LAKE", json.dumps(options))
    assert extract_folder.read(source={"path": f"{s3_url}/2024Q1/a.parquet", "connection": "lake"}).rows == ROWS[:2]


@pytest.fixture
def query(extract_folder, monkeypatch):
    with closing(sqlite3.connect(extract_folder.folder / "hr.db")) as database, database:
        database.execute("CREATE TABLE pay (employer, job, pay, period)")
        rows = [("007", 1, 1234.5), (8.0, "02", 52000), (7, "Bäcker", "-3.25")]
        database.executemany("INSERT INTO pay VALUES (?, ?, ?, '2024Q1')", rows)
    monkeypatch.setenv("VEILPRESS_CONNECTION_HR", f"sqlite:///{extract_folder.folder / 'hr.db'}")
    return {"connection": "hr", "query": "SELECT * FROM pay WHERE period = :period"}


def test_a_query_gives_the_files_rows_and_fingerprint(extract_folder, query):
    read = extract_folder.read(source=query)
    assert read.rows == ROWS
    assert read.extract.fingerprint == extract_folder.read(CLEAN).extract.fingerprint
    assert [exists(extract_folder, query, period) for period in ("2024Q1", "2024Q2")] == [True, False]


def test_one_units_cell_of_another_type_changes_no_other_units_row(extract_folder, query):
    source = query | {"query": "SELECT * FROM dated", "period_column": "day"}
    with closing(sqlite3.connect(extract_folder.folder / "hr.db", isolation_level=None)) as database:
        database.execute("CREATE TABLE dated (employer, job, pay, day)")
        database.execute("INSERT INTO dated VALUES (1, '01', 0.1, 20240131.0), (2, '02', NULL, 20240229.0)")
        without = extract_folder.read(source=source).rows
        database.execute("INSERT INTO dated VALUES (3, '01', '7', '2024-03-31')")
    assert without == [(1, "01", 0.1), (2, "02", None)]
    assert extract_folder.read(source=source).rows == [*without, (3, "01", 7)]


def test_a_query_runs_on_postgresql_and_its_errors_quote_no_row(extract_folder, postgres_url):
    engine = sqlalchemy.create_engine(postgres_url, poolclass=sqlalchemy.NullPool)
    with engine.begin() as database:
        database.exec_driver_sql("CREATE TABLE pay (employer bigint, job text, pay numeric(9, 3), day date)")
        rows = [(*row, date(2024, 3, 31)) for row in ROWS] + [(9, "01", 1, date(2024, 4, 1))]
        database.exec_driver_sql("INSERT INTO pay VALUES (%s, %s, %s, %s)", rows)
    extract_folder.home = replace(extract_folder.home, connection={"hr": Place(postgres_url)}.get)
    source = {"connection": "hr", "query": "SELECT * FROM pay WHERE day >= :period_start AND day < :period_end"}
    assert extract_folder.read(source=source).rows == ROWS
    message = extract_folder.refusal(
        source=source | {"query": "SELECT employer, job, CAST(job AS int) AS pay FROM pay"}
    )
    assert "source.query" in message
    assert "Bäcker" not in message


def test_a_connection_that_is_missing_or_down_is_named_without_its_secrets(extract_folder, query, monkeypatch):
    with pytest.raises(UsageError, match="VEILPRESS_CONNECTION_PAY_ROLL"):
        extract_folder.read(source=query | {"connection": "pay-roll"})
    with pytest.raises(UsageError, match=":quarter"):
        extract_folder.read(source=query | {"query": "SELECT :quarter"})
    monkeypatch.setenv("VEILPRESS_CONNECTION_HR", f"sqlite:///{extract_folder.folder}/hunter2/none.db")
    with pytest.raises(UnavailableError) as caught:
        extract_folder.read(source=query)
    assert "hunter2" not in str(caught.value)
    assert caught.value.__context__ is None
