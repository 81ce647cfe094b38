import pytest

from tests.support.microdata import Clinic
from veilpress.home import Home


@pytest.fixture
def clinic(tmp_path, _own_home):
    return Clinic(tmp_path, Home.from_environment())
