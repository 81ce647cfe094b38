"""A database's URL, from a Connection."""

from importlib import import_module
from typing import Any

from airflow.sdk.exceptions import AirflowException
from sqlalchemy import URL, make_url

from veilpress.connections.extras import extras_of, is_installed, mask, not_honoured
from veilpress.errors import UsageError

_POSTGRES_PROVIDER = "airflow.providers.postgres"
_FOR_THE_HOOKS_CLIENT = ("cursor", "sqlalchemy_scheme")
"""They choose the shape of rows and the driver in the provider's own hook, and not where or as whom it connects."""
_FOR_IAM = ("iam", "aws_conn_id", "azure_conn_id", "redshift", "redshift-serverless")
_FOR_REDSHIFT = ("cluster-identifier", "workgroup-name")


def database_url(connection: Any) -> str:
    if not connection.conn_type:
        raise UsageError(f'The Connection "{connection.conn_id}" has no type. Give it one, such as postgres.')
    if connection.conn_type == "sqlite":
        return f"sqlite:///{connection.host or connection.schema}"
    url = _postgres(connection) if connection.conn_type in ("postgres", "postgresql") else _other(connection)
    mask(url.password)
    return url.render_as_string(hide_password=False)


def _postgres(connection: Any) -> URL:
    """The provider's hook gives the login where there is a token to fetch. Its own URL would drop `sslmode`."""
    extras = extras_of(connection)
    login = connection.login, connection.password, connection.port
    if extras.get("iam"):
        if not is_installed(_POSTGRES_PROVIDER):
            raise not_honoured(connection, ["iam"], "apache-airflow-providers-postgres")
        hook = import_module(f"{_POSTGRES_PROVIDER}.hooks.postgres").PostgresHook(connection=connection)
        login = hook.get_iam_token(connection)
    passed_over = (*_FOR_THE_HOOKS_CLIENT, *_FOR_IAM, *_FOR_REDSHIFT, "sqlalchemy_query")
    query = {key: value for key, value in extras.items() if key not in passed_over} | extras.get("sqlalchemy_query", {})
    if is_installed("psycopg"):  # Otherwise opening the database says that the driver is missing.
        known = {option.keyword.decode() for option in import_module("psycopg.pq").Conninfo.get_defaults()}
        if unknown := [key for key in query if key not in known]:
            raise not_honoured(connection, unknown)
    return _url("postgresql+psycopg", connection, *login, query)


def _other(connection: Any) -> URL:
    """As the type's own hook writes it, or else with the type as SQLAlchemy's dialect."""
    try:
        return make_url(connection.get_hook().sqlalchemy_url)
    except (AirflowException, AttributeError, NotImplementedError):  # It has no hook, or none that knows its URL.
        login = connection.login, connection.password, connection.port
        return _url(connection.conn_type, connection, *login, extras_of(connection))


def _url(driver: str, connection: Any, user: str, password: str, port: int, query: dict[str, Any]) -> URL:
    texts = {key: str(value) for key, value in query.items()}
    return URL.create(driver, user, password, connection.host, port, connection.schema, texts)
