"""The way to a bucket, from a Connection that was made for the Amazon provider."""

from collections.abc import Mapping
from functools import partial
from importlib import import_module
from typing import Any

from airflow.sdk import Connection
from airflow.sdk.configuration import conf

from veilpress.connections.extras import extras_of, is_installed, mask, not_honoured

_KEYS = ("aws_access_key_id", "aws_secret_access_key", "aws_session_token")
_PLAIN = ("endpoint_url", "region_name", "profile_name", "verify", *_KEYS)
"""The extras that boto3 takes as they are."""
_PROVIDER = "airflow.providers.amazon.aws"


def s3_options(connection: Any) -> dict[str, Any]:
    """For `Place.options`. A plain Connection gives plain values, so that Spark's executors need no Airflow."""
    extras = {key: value for key, value in extras_of(connection).items() if key != "url"}
    for secret in (connection.password, extras.get("aws_secret_access_key"), extras.get("aws_session_token")):
        mask(secret)
    others = [key for key in extras if key not in _PLAIN]
    if not others and not conf.get("aws", "session_factory", fallback=None):
        login = {"aws_access_key_id": connection.login, "aws_secret_access_key": connection.password}
        return {key: value for key, value in login.items() if value} | extras
    if not is_installed(_PROVIDER):
        raise not_honoured(connection, others or ["[aws] session_factory"], "apache-airflow-providers-amazon")
    fields = {name: getattr(connection, name) for name in ("conn_id", "login", "password", "extra")}
    hook = _hook(fields)
    options = {
        "session": partial(_session, fields),
        "endpoint_url": hook.conn_config.get_service_endpoint_url("s3"),
        "verify": hook.verify,
        "config": hook.conn_config.botocore_config,
    }
    return {key: value for key, value in options.items() if value is not None}


def _session(fields: Mapping[str, Any]) -> Any:
    """The provider's boto3 session, which assumes a role and renews its credentials."""
    return _hook(fields).get_session()


def _hook(fields: Mapping[str, Any]) -> Any:
    """It is handed the Connection. If it looked for it and failed, it would carry on under the worker's own role."""
    hooks = import_module(f"{_PROVIDER}.hooks.base_aws")
    hook = hooks.AwsBaseHook(aws_conn_id=None, client_type="s3")
    hook.conn_config = hooks.AwsConnectionWrapper(conn=Connection(conn_type="aws", **fields))
    return hook
