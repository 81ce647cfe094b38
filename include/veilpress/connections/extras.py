"""What the readers of Connections share."""

from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any
from urllib.parse import quote

from airflow.sdk.log import mask_secret

from veilpress.errors import UsageError


def extras_of(connection: Any) -> dict[str, Any]:
    """Without the fields that Airflow's form saves empty."""
    return {key: value for key, value in connection.extra_dejson.items() if value not in (None, "", {}, [])}


def is_installed(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except ModuleNotFoundError:  # Its parent is missing.
        return False


def not_honoured(connection: Any, extras: Sequence[str], provider: str | None = None) -> UsageError:
    way_out = f"Install {provider}, or take that out." if provider else "Take that out."
    return UsageError(
        f'The Connection "{connection.conn_id}" has {", ".join(extras)}, which Veilpress cannot honour here. {way_out}'
    )


def mask(secret: str | None) -> None:
    """Keeps a secret out of Airflow's logs."""
    if secret:
        for spelling in {secret, quote(secret, safe="")}:
            mask_secret(spelling)
