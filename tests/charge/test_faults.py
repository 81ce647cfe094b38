import socket
import sys
from contextlib import contextmanager
from itertools import count

import pytest
import sqlalchemy as sa

from harness.ledgers import release, request
from veilpress.charge import database
from veilpress.charge.copies import journal_key
from veilpress.errors import UnavailableError, UsageError
from veilpress.stores.folder import FolderStore

FIRST = release("2024Q1")
only_sqlite = pytest.mark.parametrize("site", ["sqlite"], indirect=True)
only_postgres = pytest.mark.parametrize("site", ["postgres"], indirect=True)


class FailingStore(FolderStore):
    """No write is reported as done. With `lands`, it is done all the same."""

    lands = False

    def create(self, key, content):
        return self.swap(key, None, content)

    def swap(self, key, expected, content):
        if self.lands:
            FolderStore(self.root).swap(key, expected, content)
        raise UnavailableError("The store did not answer.")


@contextmanager
def listening(event, listener):
    sa.event.listen(sa.Engine, event, listener)
    try:
        yield
    finally:
        sa.event.remove(sa.Engine, event, listener)


def assert_charged_once_after_a_retry(site, ledger):
    ledger.charge(request("2024Q1"))
    assert [entry.type for entry in site.mirror()] == ["caps", "charge"]
    assert (ledger.verify().events, ledger.verify().not_copied) == (2, 0)


@pytest.mark.parametrize("lands", [False, True])
@pytest.mark.parametrize("name", ["private", "public"])
def test_a_charge_that_a_store_cut_short_is_mirrored_before_any_draw(site, ledger, name, lands):
    store = FailingStore(site.folder / name)
    store.lands = lands
    with pytest.raises(UnavailableError):
        site.open(**{name: store}).charge(request("2024Q1"))
    if not lands:
        with pytest.raises(UnavailableError):
            site.open(**{name: store}).confirm(FIRST)
        assert (site.public.keys(), ledger.verify().not_copied) == ([], 2)
    ledger.confirm(FIRST)
    assert site.mirror()[-1].release == FIRST
    assert_charged_once_after_a_retry(site, ledger)


def test_a_mark_is_journalled_before_anybody_is_told_of_it(site, ledger):
    ledger.charge(request("2024Q1"))
    with pytest.raises(UnavailableError):
        site.open(private=FailingStore(site.folder / "private")).mark_round(FIRST, 0, "digest")
    assert not site.private.exists(journal_key(3))
    assert ledger.rounds(FIRST) == {0: "digest"}
    site.delete()
    ledger.rebuild()
    assert ledger.rounds(FIRST) == {0: "digest"}


def test_a_missing_key_charges_nothing(site, ledger):
    def no_key():
        raise UsageError("There is no signing key.")

    with pytest.raises(UsageError):
        site.open(signer=no_key).charge(request("2024Q1"))
    assert site.open(signer=no_key).statement().accounts == ()


def test_an_answer_lost_after_any_statement_never_charges_twice(site, ledger):
    committed = []
    for spoiled in count(3):
        numbers = count()

        def lose_answer(cursor, statement, parameters, context, spoiled=spoiled, numbers=numbers):
            if next(numbers) == spoiled:
                cursor.execute(statement, parameters)
                committed.append(statement == "COMMIT")
                raise context.dialect.loaded_dbapi.OperationalError("the connection was lost")

        with listening("do_execute", lose_answer), pytest.raises(UnavailableError, match="nothing is charged twice"):
            ledger.charge(request("2024Q1"))
        assert (ledger.find(FIRST) is not None) == committed[-1]
        if committed[-1]:
            break
    assert_charged_once_after_a_retry(site, ledger)


@only_postgres
def test_a_connection_that_the_server_drops_loses_nothing(site, ledger, postgres_server):
    def drop(cursor, statement, parameters, context):
        if statement == "COMMIT":
            postgres_server.execute(f"SELECT pg_terminate_backend({cursor.connection.info.backend_pid}, 60000)")

    with listening("do_execute", drop), pytest.raises(UnavailableError):
        ledger.charge(request("2024Q1"))
    assert ledger.find(FIRST) is None
    assert_charged_once_after_a_retry(site, ledger)


@only_postgres
def test_a_kept_connection_that_was_dropped_while_idle_is_replaced(site, ledger, postgres_server):
    assert ledger.find(FIRST) is None
    postgres_server.execute(
        f"SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE datname = '{site.url.rpartition('/')[2]}'"
    )
    assert ledger.charge(request("2024Q1")).release == FIRST


@only_sqlite
def test_a_full_disk_loses_nothing(site, ledger):
    def no_more_pages(connection, record):
        connection.execute("PRAGMA max_page_count = 1")

    with listening("connect", no_more_pages), pytest.raises(UnavailableError, match="disk is full"):
        ledger.charge(request("2024Q1", snapshot="long" * 5000))
    assert_charged_once_after_a_retry(site, ledger)


def test_a_lock_that_is_never_freed_is_a_passing_fault(site, ledger, monkeypatch):
    with database.Database(site.url).connected() as connection, database.locked(connection):
        monkeypatch.setattr(database, "PATIENCE", 0.05)
        with pytest.raises(UnavailableError, match="lock"):
            site.open().charge(request("2024Q1"))
        monkeypatch.undo()
    assert_charged_once_after_a_retry(site, ledger)


@only_sqlite
def test_a_damaged_file_says_to_rebuild(site, ledger):
    (site.folder / "ledger.db").write_bytes(b"not a database" * 100)
    with pytest.raises(UsageError, match=r"damaged.*rebuild"):
        ledger.statement()


@only_sqlite
def test_the_file_is_closed_to_others_and_may_have_any_name(site):
    path = site.folder / "a folder #1 100%" / "ledger.db"
    site.open(url=f"sqlite:///{path}").migrate()
    assert path.stat().st_size > 0
    assert path.stat().st_mode & 0o077 == 0


@only_postgres
def test_each_spelling_of_the_url_works(site, ledger):
    for scheme in ("postgres:", "postgresql+psycopg:", "postgresql+psycopg2:"):
        assert site.open(url=site.url.replace("postgresql:", scheme)).find(FIRST) is None


@only_postgres
def test_no_fault_shows_the_password(site, postgres_server):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for url, kind in (
            (site.url.replace(postgres_server.password, "hunter2"), UsageError),
            (f"{site.url}_missing", UsageError),
            (f"postgresql://steward:hunter2@127.0.0.1:{closed.getsockname()[1]}/ledger", UnavailableError),
            (f"postgresql://127.0.0.1:{closed.getsockname()[1]}/ledger?password=hunter2", UnavailableError),
            ("postgresql://steward:p@hunter2@127.0.0.1:port/ledger", UsageError),
            ("mysql://steward:hunter2@127.0.0.1/ledger", UsageError),
            ("hunter2", UsageError),
            ("sqlite://", UsageError),
        ):
            with pytest.raises(kind) as fault:
                site.open(url=url).statement()
            assert "hunter2" not in str(fault.value)
            assert postgres_server.password not in str(fault.value)
            assert fault.value.__cause__ is None


@only_postgres
def test_a_missing_driver_names_the_extra(site, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "psycopg", None)
        with pytest.raises(UsageError, match='extra "postgres"'):
            site.open().statement()
