"""The ledger, the stores and the signing key from Airflow Connections, and so from any secrets backend.

`VEILPRESS_CONNECTIONS` lists the parts that come from there. They are not looked for on the off chance, because Airflow
reports a secrets backend that is down as a Connection that does not exist, and falling back would open a second ledger.
"""

import sys
from dataclasses import dataclass
from typing import Any

from airflow.sdk import Connection
from airflow.sdk.exceptions import AirflowNotFoundException

from veilpress.connections.aws import s3_options
from veilpress.connections.database import database_url
from veilpress.errors import UnavailableError, UsageError
from veilpress.stores.place import Place

_STORES = ("private", "restricted", "public")
_PARTS = ("ledger", *_STORES, "signing_key")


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
        ledger_url=database_url(found["ledger"]) if "ledger" in found else None,
        places={name: _store(found[name]) for name in _STORES if name in found},
        signing_key=found["signing_key"].password if "signing_key" in found else None,
    )


def source_place(name: str) -> Place | None:
    """A source's Connection: a database to query, or the way to a bucket."""
    found = _find(name)
    if found is None:
        return None
    if found.conn_type in ("aws", "s3"):
        return Place(found.extra_dejson.get("url", ""), s3_options(found))
    return Place(database_url(found))


def _store(connection: Any) -> Place:
    url = connection.extra_dejson.get("url")
    if not url:
        raise UsageError(
            f'The Connection "{connection.conn_id}" does not say where its store is. '
            'Add {"url": "s3://bucket/prefix"} to its extras.'
        )
    return Place(url, s3_options(connection))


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
