"""Fixtures for a real PostgreSQL server."""

import pytest

from harness.postgres import find_programs, postgres
from tests.support.programs import missing


@pytest.fixture(scope="session")
def postgres_server():
    if find_programs() is None:
        missing("PostgreSQL")
    with postgres() as server:
        yield server


@pytest.fixture
def postgres_url(postgres_server):
    """An empty database."""
    url = postgres_server.new_url()
    yield url
    postgres_server.execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")
