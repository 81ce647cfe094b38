import shutil
import subprocess
import sys
from datetime import timedelta

import pyarrow.parquet
import pytest

import veilpress as consumer
from tests.support.releases import contents, key_file, pay_table, published, result_of
from tests.support.web import served
from veilpress.formats.documents import now
from veilpress.publish.releasing import withdraw
from veilpress.signing.keys import Signer
from veilpress.stores import open_store


@pytest.fixture
def ask(home, veilpress):
    return lambda command, *words, at="": veilpress(command, home.public.url(at), "--key", key_file(home), *words)


@pytest.fixture(params=["folder", "file", "s3", "http"])
def address(request, home):
    """The store's URL, and a way to write to it."""
    published(home)
    if request.param == "s3":
        copy = open_store(request.getfixturevalue("s3_url"))
        for key, content in contents(home.public).items():
            copy.put(key, content)
        yield copy.url(), copy
    elif request.param == "http":
        with served(home.folder) as url:
            yield f"{url}/public/", home.public
    else:
        yield (home.public.root.as_uri() if request.param == "file" else home.public.url()), home.public


def test_a_table_comes_verified_from_any_kind_of_store_until_it_is_changed(home, veilpress, address):
    url, store = address
    page = f"{url.rstrip('/')}/pay/tables/2024Q1/r1/index.html#method"
    for each in (url, page):
        assert veilpress("verify", each, "--key", key_file(home)).code == 0
        frame = consumer.fetch(each, key_file(home))
        assert (list(frame["job"]), frame.attrs["veilpress"]["period"]) == (["011", "011", "022", "011"], "2024Q1")
    store.put("pay/tables/2024Q1/r1/pay.csv", b"job,p50\n011,1\n")
    for command in ("verify", "fetch"):
        outcome = veilpress(command, url, "--key", key_file(home))
        assert (outcome.code, outcome.out, "pay.csv has been changed" in outcome.err) == (5, "", True)


def test_fetch_takes_the_latest_period_and_revision_that_stands(home, ask):
    for path, median in {"2024Q2/r1": 21, "2024Q2/r2": 22, "2024Q3/r1": 31, "2024Q1/r1": 11}.items():
        release = published(home, f"pay/tables/{path}", result_of(pay_table(median)))
        if median == 31:
            withdraw(home, release, "wrong", "Use 2024Q2.")

    def median(*words):
        return ask("fetch", *words).out.splitlines()[1].split(",")[2]

    assert (median(), median("--period", "2024q1"), median("--period", "2024Q2", "--revision", 1)) == ("22", "11", "21")
    for outcome in (ask("fetch", "--period", "2024Q3"), ask("verify", at="pay/tables/2024Q3/r1")):
        assert (outcome.code, "Use 2024Q2." in outcome.err) == (5, True)


def test_fetch_names_the_choices_where_there_are_several(home, ask, tmp_path):
    published(home, result=result_of(pay_table(), pay_table(7, "bonus")))
    published(home, "hours/tables/2024Q1/r1")
    for words, choices in {
        (): "--dataset: pay, hours",
        ("--dataset", "pay"): "--table: pay, bonus",
        ("--dataset", "wages"): "It has: pay, hours",
        ("--dataset", "pay", "--period", "2020Q1"): "It has: 2024Q1",
    }.items():
        outcome = ask("fetch", *words)
        assert (outcome.code, choices in outcome.err) == (2, True), outcome.err
    assert ask("fetch", "--period", "2024Q2", at="hours/tables/2024Q1/r1").code == 2
    assert ask("fetch", "--table", "bonus", "--output", tmp_path / "out.parquet").code == 0
    bonus = pay_table(7).data
    assert pyarrow.parquet.read_table(tmp_path / "out.parquet", columns=bonus.column_names) == bonus


def test_a_workbook_is_fetched_as_it_was_signed_or_not_at_all(home, ask, tmp_path):
    published(home, result=result_of(pay_table(), pay_table(7, "bonus")))
    [workbook] = (key for key in home.public.keys("pay/tables/2024Q1/r1") if key.endswith(".xlsx"))
    assert ask("fetch", "--output", tmp_path / "out.XLSX").code == 0
    assert (tmp_path / "out.XLSX").read_bytes() == home.public.get(workbook)
    home.public.put(workbook, b"changed")
    assert [ask("fetch", "--output", tmp_path / name).code for name in ("no.xlsx", "no.ods")] == [5, 2]
    assert list(tmp_path.glob("no.*")) == []


def test_an_expired_index_stops_neither_a_release_nor_its_path_and_renewal_ends_it(home, ask, veilpress, monkeypatch):
    def long_ago(action):
        with monkeypatch.context() as patch:
            patch.setattr("veilpress.publish.committing.now", lambda: now() - timedelta(days=15))
            action()

    long_ago(lambda: published(home))
    assert [ask(command).code for command in ("verify", "fetch")] == [5, 5]
    assert [ask(command, at="pay/tables/2024Q1/r1").code for command in ("verify", "fetch")] == [0, 0]
    long_ago(lambda: published(home, "pay/tables/2024Q2/r1"))
    assert (ask("verify").code, veilpress("renew").code, ask("verify").code) == (5, 0, 0)


def test_a_state_file_notices_a_store_that_went_back_as_a_whole(home, ask, tmp_path):
    published(home)
    shutil.copytree(home.public.url(), tmp_path / "then")
    state = ("--state", tmp_path / "state.json")
    assert ask("verify", *state).code == 0
    published(home, "pay/tables/2024Q2/r1")
    assert ask("fetch", *state).code == 0
    shutil.rmtree(home.public.url())
    shutil.copytree(tmp_path / "then", home.public.url())
    assert (ask("verify").code, ask("verify", *state).code, ask("fetch", *state).code) == (0, 5, 5)
    assert ask("verify", "--state", key_file(home)).code == 2


def test_a_release_that_was_copied_away_verifies_on_its_own(home, veilpress, tmp_path):
    shutil.copytree(home.public.url(published(home).path), tmp_path / "download")
    outcome = veilpress("verify", tmp_path / "download", "--key", key_file(home))
    assert (outcome.code, "whether it was withdrawn" in outcome.err) == (0, True)
    assert len(consumer.fetch(tmp_path / "download", key_file(home))) == 4


def test_a_file_slipped_into_a_release_fails_and_one_elsewhere_is_named(home, ask):
    release = published(home)
    home.public.put("robots.txt", b"")
    assert (ask("verify").code, "robots.txt" in ask("verify").err) == (0, True)
    home.public.put(f"{release}/corrected.csv", b"")
    assert ask("verify").code == 5


def test_a_wrong_key_or_address_gets_one_line_and_its_exit_code(home, veilpress, tmp_path):
    published(home)
    (tmp_path / "other.pub").write_text(Signer.generate().public.text)
    for url, key, code in (
        (home.public.url(), tmp_path / "other.pub", 5),
        (home.public.url(), tmp_path / "absent.pub", 2),
        (home.public.url(), key_file(home).with_suffix(".key"), 2),
        (home.public.url(), home.signer.secret_text, 2),
        (tmp_path / "nowhere", key_file(home), 5),
        (home.public.url("pay/tables/2030Q1/r1"), key_file(home), 5),
    ):
        outcome = veilpress("verify", url, "--key", key)
        assert (outcome.code, outcome.err.count("\n")) == (code, 1), outcome.err
    assert not (tmp_path / "nowhere").exists()


def test_a_consumer_imports_nothing_of_the_publisher_s(home):
    published(home)
    code = """
import sys, veilpress
from veilpress.cli import main
assert [main([command, sys.argv[1], "--key", sys.argv[2]]) for command in ("verify", "fetch")] == [0, 0]
assert not {"pyarrow", "pandas", "boto3"} & set(sys.modules)
veilpress.fetch(*sys.argv[1:])
assert not {"airflow", "great_expectations", "sqlalchemy", "duckdb", "opendp"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code, home.public.url(), key_file(home)], check=True)
