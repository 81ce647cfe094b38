import json
import re
from importlib.metadata import version

import pytest

from tests.airflow.deployment import ROOT, compose_config, example_secrets


@pytest.fixture(scope="module")
def secrets():
    return example_secrets()


@pytest.fixture(scope="module")
def services(secrets):
    checked = compose_config(secrets)
    assert (checked.returncode, checked.stderr) == (0, "")
    return json.loads(checked.stdout)["services"]


def test_images_are_pinned_and_airflow_is_the_one_that_is_tested(services):
    assert all(re.search(r":\d+\.\d+", service["image"]) for service in services.values() if "build" not in service)
    assert f"FROM apache/airflow:slim-{version('apache-airflow')}-" in (ROOT / "Dockerfile").read_text()


def test_every_lasting_service_has_a_health_check_and_ports_are_on_loopback(services):
    assert {name for name, service in services.items() if "healthcheck" not in service} == {"init"}
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {"127.0.0.1"}


def test_no_secret_has_a_default(secrets, services):
    for name in secrets:
        refused = compose_config(secrets | {name: ""})
        assert refused.returncode != 0
        assert name in refused.stderr
    for service in services.values():
        for name, value in service.get("environment", {}).items():
            if re.search("PASSWORD|SECRET|_KEY|SQL_ALCHEMY", name):
                assert any(secret in value for secret in secrets.values()), name


def test_only_what_signs_has_the_signing_key(secrets, services):
    key = secrets["VEILPRESS_SIGNING_KEY"]
    assert {name for name, service in services.items() if key in json.dumps(service)} == {"init", "scheduler"}
