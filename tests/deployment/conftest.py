import shutil

import pytest

from harness.recovery import release, write_survey
from veilpress.home import Home
from veilpress.pipeline.setup import initialise


@pytest.fixture(scope="session")
def _surveyed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("survey")
    home, spec = Home.from_environment({"VEILPRESS_HOME": str(folder / "home")}), write_survey(folder, 2020)
    initialise(home)
    for product in spec.products:
        release(home, spec, 2020, product)
    return home.folder.rename(folder / "kept")  # A store that is still at its first place cannot be given up.


@pytest.fixture
def home(_surveyed, tmp_path):
    """One that has released 2020 to the public and to a recipient."""
    shutil.copytree(_surveyed, tmp_path / "home")
    return Home.from_environment()


@pytest.fixture
def new_home():
    initialise(home := Home.from_environment())
    return home


@pytest.fixture
def survey(tmp_path):
    """The home's spec, with extracts up to 2023."""
    return write_survey(tmp_path, *range(2020, 2024))


@pytest.fixture
def release_next(survey, veilpress, tmp_path):
    """The release command for 2021."""
    return lambda: veilpress("release", tmp_path / "survey.yaml", "--period", "2021")
