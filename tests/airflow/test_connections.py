import json

import pytest

from tests.airflow import probes
from veilpress.errors import UnavailableError, UsageError
from veilpress.stores.place import Place

pytestmark = pytest.mark.xdist_group("airflow")

LEDGER = {"conn_type": "postgres", "host": "db.invalid", "login": "ledger", "password": "p@ss/word", "schema": "budget"}
BUCKET = {"conn_type": "aws", "login": "the-id", "password": "the-secret-key"}


def test_the_listed_parts_come_from_connections_and_their_secrets_are_masked(inside, tmp_path):
    home = inside(
        probes.connected_home,
        VEILPRESS_HOME=tmp_path,
        VEILPRESS_CONNECTIONS="ledger, public, signing_key",
        AIRFLOW_CONN_VEILPRESS_LEDGER=json.dumps(LEDGER | {"extra": {"sslmode": "require"}}),
        AIRFLOW_CONN_VEILPRESS_PUBLIC=json.dumps(BUCKET | {"extra": {"url": "s3://site", "region_name": "eu-west-1"}}),
        AIRFLOW_CONN_VEILPRESS_PRIVATE=json.dumps(BUCKET | {"extra": {"url": "s3://not-listed"}}),
        AIRFLOW_CONN_VEILPRESS_SIGNING_KEY=json.dumps({"conn_type": "generic", "password": "the-signing-key"}),
    )
    assert home.ledger_url == "postgresql+psycopg://ledger:p%40ss%2Fword@db.invalid/budget?sslmode=require"
    keys = {"aws_access_key_id": "the-id", "aws_secret_access_key": "the-secret-key", "region_name": "eu-west-1"}
    assert home.places["public"] == Place("s3://site", keys)
    assert home.places["private"] == Place(str(tmp_path / "private"))
    assert home.signing_key == "the-signing-key"
    assert "db.invalid" in home.logged
    assert not [secret for secret in ("word", "the-secret-key", "the-signing-key") if secret in home.logged]


def test_a_sources_connection_is_a_database_or_the_way_to_a_bucket(inside):
    variables = {"AIRFLOW_CONN_HR": json.dumps(LEDGER), "AIRFLOW_CONN_DROP": json.dumps(BUCKET)}
    database, bucket, neither = inside(probes.connected_home, "hr", "drop", "other", **variables).sources
    assert database.url.startswith("postgresql+psycopg://ledger:")
    assert bucket.options["aws_access_key_id"] == "the-id"
    assert neither is None


@pytest.mark.parametrize(
    ("parts", "error", "says"),
    [
        ("ledger", UnavailableError, 'no Connection "veilpress_ledger"'),
        ("legder", UsageError, 'names "legder"'),
        ("public", UsageError, "does not say where its store is"),
        ("signing_key", UsageError, "has no password"),
    ],
)
def test_a_part_that_is_listed_never_falls_back_to_the_local_disk(inside, parts, error, says):
    variables = {
        "AIRFLOW_CONN_VEILPRESS_PUBLIC": json.dumps(BUCKET),
        "AIRFLOW_CONN_VEILPRESS_SIGNING_KEY": "generic://",
    }
    with pytest.raises(error, match=says):
        inside(probes.connected_home, VEILPRESS_CONNECTIONS=parts, **variables)


def source(inside, connection, **extra):
    return inside(probes.connected_home, "it", AIRFLOW_CONN_IT=json.dumps(connection | {"extra": extra})).sources[0]


def test_a_profile_and_a_refusal_to_verify_reach_boto3(inside):
    place = source(inside, {"conn_type": "aws"}, profile_name="open-data", verify=False, role_arn="")
    assert place.options == {"profile_name": "open-data", "verify": False}


def test_postgres_extras_for_the_providers_client_do_not_reach_the_driver(inside, postgres_server):
    import sqlalchemy

    login = {"host": "127.0.0.1", "port": postgres_server.port, "login": "veilpress", "schema": "postgres"}
    connection = LEDGER | login | {"password": postgres_server.password}
    place = source(inside, connection, cursor="dictcursor", iam=False, sqlalchemy_query={"application_name": "hr"})
    with sqlalchemy.create_engine(place.url, poolclass=sqlalchemy.NullPool).connect() as database:
        assert database.exec_driver_sql("SHOW application_name").scalar() == "hr"


@pytest.mark.parametrize(
    ("connection", "extra", "says"),
    [
        (BUCKET, {"role_arn": "arn:aws:iam::1:role/a"}, "has role_arn, .* Install apache-airflow-providers-amazon"),
        (BUCKET, {"service_config": {"s3": {"endpoint_url": "http://127.0.0.1:1"}}}, "has service_config"),
        (LEDGER, {"iam": True}, "has iam, .* Install apache-airflow-providers-postgres"),
        (LEDGER, {"sslmod": "require"}, "has sslmod, "),
    ],
)
def test_an_extra_that_is_not_honoured_is_refused_by_name(inside, connection, extra, says):
    with pytest.raises(UsageError, match=says):
        source(inside, connection, **extra)


def test_a_role_is_left_to_the_amazon_providers_hook_where_that_is_installed(inside):
    extra = {"role_arn": "arn:aws:iam::1:role/a"}
    options = inside(probes.through_amazon_hook, "it", AIRFLOW_CONN_IT=json.dumps(BUCKET | {"extra": extra}))
    assert options == {"session": extra, "endpoint_url": "endpoint of s3", "verify": False}
