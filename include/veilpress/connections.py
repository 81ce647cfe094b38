"""The ledger, the stores and the signing key from Airflow Connections, and so from any secrets backend.

`VEILPRESS_CONNECTIONS` lists the parts that come from there. They are not looked for on the off chance, because Airflow
reports a secrets backend that is down as a Connection that does not exist, and falling back would open a second ledger.
"""

import sys
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from airflow.sdk import Connection
from airflow.sdk.exceptions import AirflowNotFoundException
from airflow.sdk.log import mask_secret
from sqlalchemy import URL

from veilpress.errors import UnavailableError, UsageError
from veilpress.stores.place import Place

_STORES = ("private", "restricted", "public")
_PARTS = ("ledger", *_STORES, "signing_key")
_S3_EXTRAS = ("endpoint_url", "region_name", "aws_access_key_id", "aws_secret_access_key", "aws_session_token")
_DRIVERS = {"postgres": "postgresql+psycopg", "postgresql": "postgresql+psycopg"}


@dataclass(frozen=True, repr=False)
class Parts:
    """The parts of a home that Connections give."""

    ledger_url: str | None
    places: dict[str, Place]
    signing_key: str | None


def read_parts(parts: str) -> Parts:
    """Each of the listed parts from the Connection `veilpress_<part>`."""
    wanted = parts.replace(",", " ").split()
    if unknown := [part for part in wanted if part not in _PARTS]:
        raise UsageError(f'VEILPRESS_CONNECTIONS names "{unknown[0]}". It may list: {", ".join(_PARTS)}.')
    found = {part: _required(f"veilpress_{part}") for part in wanted}
    if "signing_key" in found and not found["signing_key"].password:
        raise UsageError('The Connection "veilpress_signing_key" has no password. Put the secret key there.')
    return Parts(
        ledger_url=_database(found["ledger"]) if "ledger" in found else None,
        places={name: _store(found[name]) for name in _STORES if name in found},
        signing_key=found["signing_key"].password if "signing_key" in found else None,
    )


def source_place(name: str) -> Place | None:
    """A source's Connection: a database to query, or the way to a bucket."""
    found = _find(name)
    if found is None:
        return None
    if found.conn_type in ("aws", "s3"):
        return Place(found.extra_dejson.get("url", ""), _s3_options(found))
    return Place(_database(found))


def _store(connection: Any) -> Place:
    url = connection.extra_dejson.get("url")
    if not url:
        raise UsageError(
            f'The Connection "{connection.conn_id}" does not say where its store is. '
            'Add {"url": "s3://bucket/prefix"} to its extras.'
        )
    return Place(url, _s3_options(connection))


def _s3_options(connection: Any) -> dict[str, str]:
    """As the Amazon provider reads them, so that a Connection made for it will do."""
    options = {"aws_access_key_id": connection.login, "aws_secret_access_key": connection.password}
    options |= {key: value for key, value in connection.extra_dejson.items() if key in _S3_EXTRAS}
    mask(options["aws_secret_access_key"])
    mask(options.get("aws_session_token"))
    return {key: value for key, value in options.items() if value}


def _database(connection: Any) -> str:
    if not connection.conn_type:
        raise UsageError(f'The Connection "{connection.conn_id}" has no type. Give it one, such as postgres.')
    if connection.conn_type == "sqlite":
        return f"sqlite:///{connection.host or connection.schema}"
    mask(connection.password)
    return URL.create(
        _DRIVERS.get(connection.conn_type, connection.conn_type),
        connection.login,
        connection.password,
        connection.host,
        connection.port,
        connection.schema,
        {key: str(value) for key, value in connection.extra_dejson.items()},
    ).render_as_string(hide_password=False)


def _required(name: str) -> Any:
    found = _find(name)
    if found is None:
        raise UnavailableError(
            f'Airflow has no Connection "{name}", or its secrets backend did not answer. '
            "Add the Connection, or take its part out of VEILPRESS_CONNECTIONS."
        )
    return found


def _find(name: str) -> Any:
    """A task asks its supervisor. The API server and the command line have none, and ask the backends themselves."""
    try:
        if hasattr(sys.modules.get("airflow.sdk.execution_time.task_runner"), "SUPERVISOR_COMMS"):
            return Connection.get(name)
        from airflow.models.connection import Connection as StoredConnection

        return StoredConnection.get_connection_from_secrets(name)
    except AirflowNotFoundException:
        return None


def mask(secret: str | None) -> None:
    """Keeps a secret out of Airflow's logs."""
    if secret:
        for spelling in {secret, quote(secret, safe="")}:
            mask_secret(spelling)
