import pytest

from tests.support.spending import Hospital


@pytest.fixture
def hospital(request, tmp_path):
    """On SQLite, unless its parameter is "postgres"."""
    on_postgres = getattr(request, "param", "") == "postgres"
    environment = {"VEILPRESS_LEDGER_URL": request.getfixturevalue("postgres_url")} if on_postgres else {}
    with Hospital(tmp_path, environment).watched() as watched:
        yield watched
