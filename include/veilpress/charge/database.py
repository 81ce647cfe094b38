"""Reaching the ledger's database: SQLite or PostgreSQL.

On SQLite each operation opens its own connection: a kept one would go on writing to a file that was deleted or
restored. On PostgreSQL, where logging in takes a third of a charge, each process keeps one, and a fork never uses its
parent's.

Outside `locked`, each statement sees all that was committed before it.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from urllib.parse import quote

import sqlalchemy as sa
from sqlalchemy.exc import ArgumentError, DBAPIError

from veilpress.errors import MOVED_OR_NEW, UnavailableError, UsageError, VeilpressError

SCHEMA = "0001"
"""The last of the migrations."""
VERSION_TABLE = "veilpress_version"
"""Not Alembic's usual name, which Airflow has in a shared database."""

PATIENCE = 120
"""Seconds to wait for the lock."""

_LOCK = int.from_bytes(b"veilpres")
_BAD_URL = "The ledger's URL must look like sqlite:////path/ledger.db or postgresql://user:password@host/database."
_SET_UP_WRONG = ("authentication failed", "no password supplied", "does not exist", "permission denied", "pg_hba.conf")
_DAMAGED = ("SQLITE_CORRUPT", "SQLITE_NOTADB")


class NoTablesError(UsageError):
    """The database is not there, or has no ledger in it."""


class Database:
    def __init__(self, url: str) -> None:
        try:
            self._url = sa.make_url(url)
        except (ArgumentError, ValueError):
            raise UsageError(_BAD_URL) from None
        backend = self._url.get_backend_name()
        if backend == "sqlite" and self._url.database not in (None, "", ":memory:"):
            self._file: Path | None = Path(str(self._url.database)).expanduser().absolute()
        elif backend in ("postgresql", "postgres") and "@" not in (self._url.host or ""):
            self._file = None
        else:  # An @ in the host is the tail of a password that was not quoted.
            raise UsageError(f"{_BAD_URL} Write an @ in a password as %40.")

    def __str__(self) -> str:
        """Where it is, without the user or any password."""
        return str(self._file or f"postgresql://{self._url.host or ''}/{self._url.database or ''}")

    @contextmanager
    def connected(self) -> Iterator[sa.Connection]:
        missing = NoTablesError(f"There is no ledger at {self}. {MOVED_OR_NEW}")
        if self._file and not self._file.exists():
            raise missing
        with self._connection() as connection:
            version = self._version(connection)
            if version is None:
                raise missing
            if version != SCHEMA:
                raise UsageError(f'The ledger at {self} has older tables. Run "veilpress init" to upgrade them.')
            yield connection

    def migrate(self) -> None:
        if self._file:
            try:
                self._file.parent.mkdir(parents=True, exist_ok=True)
                if not self._file.exists():  # Closing a file would drop the locks that other threads hold on it.
                    os.close(os.open(self._file, os.O_CREAT | os.O_WRONLY, 0o600))
            except OSError as error:
                raise UnavailableError(f"The ledger at {self} cannot be made ({error.strerror}).") from None
        with self._connection() as connection, locked(connection):
            if self._version(connection) != SCHEMA:
                from veilpress.charge.migrations import upgrade

                upgrade(connection, VERSION_TABLE)

    def _version(self, connection: sa.Connection) -> str | None:
        if not sa.inspect(connection).has_table(VERSION_TABLE):
            return None
        version: str | None = connection.exec_driver_sql(f"SELECT version_num FROM {VERSION_TABLE}").scalar()
        if version is not None and version > SCHEMA:
            raise UsageError(f"The ledger at {self} was made by a newer Veilpress. Upgrade this one.")
        return version

    @contextmanager
    def _connection(self) -> Iterator[sa.Connection]:
        try:
            with self._engine.connect() as connection:
                if self._file:
                    connection.exec_driver_sql("PRAGMA synchronous = EXTRA")
                yield connection
        except DBAPIError as error:
            raise self._explained(error) from None

    @property
    def _engine(self) -> sa.Engine:
        if self._file:
            url = sa.URL.create(
                "sqlite", database=f"file:{quote(str(self._file))}", query={"mode": "rw", "uri": "true"}
            )
            arguments: dict[str, object] = {"timeout": PATIENCE}
        else:
            defaults = {"connect_timeout": "20", "keepalives_idle": "30", "application_name": "veilpress"}
            url = self._url.set(drivername="postgresql+psycopg", query={**defaults, **self._url.query})
            arguments = {"prepare_threshold": None}  # PgBouncer may hand each statement to another session.
        try:
            return _shared_engine(url, os.getpid(), **arguments)
        except ImportError:
            raise UsageError('A PostgreSQL ledger needs its driver: install the extra "postgres".') from None
        except (ArgumentError, ValueError):
            raise UsageError(_BAD_URL) from None

    def _explained(self, error: DBAPIError) -> VeilpressError:
        cause = str(error.orig).strip().partition("\n")[0]
        for password in (self._url.password, *self._url.normalized_query.get("password", ())):
            cause = cause.replace(password, "***") if password else cause
        if getattr(error.orig, "sqlite_errorname", "") in _DAMAGED:
            return UsageError(
                f'The ledger at {self} is damaged ({cause}). Move it aside and run "veilpress ledger rebuild".'
            )
        if isinstance(error, sa.exc.ProgrammingError) or any(words in cause for words in _SET_UP_WRONG):
            return UsageError(f"The ledger at {self} cannot be used ({cause}). Check its URL and the user's rights.")
        return UnavailableError(
            f"The ledger at {self} is not available ({cause}). Run the same command again: nothing is charged twice."
        )


@lru_cache(maxsize=8)
def _shared_engine(url: sa.URL, process: int, **arguments: object) -> sa.Engine:
    kept = {"pool_size": 1, "max_overflow": -1, "pool_pre_ping": True}
    pool = {"poolclass": sa.NullPool} if url.get_backend_name() == "sqlite" else kept
    return sa.create_engine(url, connect_args=arguments, isolation_level="AUTOCOMMIT", hide_parameters=True, **pool)


def server_time(connection: sa.Connection) -> datetime | None:
    if connection.dialect.name == "sqlite":
        return None
    moment: datetime = connection.exec_driver_sql("SELECT now()").scalar_one()
    return moment.astimezone(UTC)


@contextmanager
def locked(connection: sa.Connection, *, keep: bool = True) -> Iterator[None]:
    """One writer at a time, in one transaction. Without `keep`, what it wrote is undone."""
    try:
        if connection.dialect.name == "sqlite":
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        else:
            # A server's stricter default would take its snapshot before the lock is won, and miss the last writer.
            connection.exec_driver_sql(
                f"BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '{PATIENCE}s'; "
                f"SET LOCAL idle_in_transaction_session_timeout = '{PATIENCE}s'; SELECT pg_advisory_xact_lock({_LOCK})"
            )
        yield
        connection.exec_driver_sql("COMMIT" if keep else "ROLLBACK")
    except BaseException:
        with suppress(sa.exc.SQLAlchemyError):
            connection.exec_driver_sql("ROLLBACK")
        raise
