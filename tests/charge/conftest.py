import pytest

from harness.ledgers import Site
from veilpress.signing.keys import Signer


@pytest.fixture(params=["sqlite", "postgres"])
def site(request, tmp_path):
    url = request.getfixturevalue("postgres_url") if request.param == "postgres" else f"sqlite:///{tmp_path}/ledger.db"
    return Site(url, tmp_path, Signer.generate())


@pytest.fixture
def ledger(site):
    made = site.open()
    made.migrate()
    return made
