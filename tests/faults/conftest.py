import pytest

from harness.fault_injection import FaultInjection
from harness.forks import forks


@pytest.fixture(scope="session")
def run_forks():
    with forks() as run:
        yield run


@pytest.fixture
def fault_injection(request, tmp_path, run_forks):
    def made(shape, **keys):
        servers = {name: request.getfixturevalue(f"{name}_server") for name in ("postgres", "s3") if name in shape}
        return FaultInjection(tmp_path, run_forks, **servers, **keys)

    return made
