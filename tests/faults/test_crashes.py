import random

import pytest

from harness.fault_injection import SHAPES
from harness.forks import KILLED, STEPS

pytestmark = pytest.mark.xdist_group("faults")


@pytest.mark.parametrize(("shape", "steps"), [("sqlite+folder", STEPS[1:]), ("postgres+s3", ["measure", "publish"])])
def test_a_kill_at_a_step_boundary_loses_nothing(fault_injection, shape, steps):
    deployment = fault_injection(shape)
    for step in steps:
        period = deployment.new_period()
        assert deployment.run(deployment.job(period, die_before_step=step))[0].code == KILLED
        deployment.recover(period)
    deployment.assert_ledger_verifies()


@pytest.mark.parametrize("shape", SHAPES)
def test_a_kill_within_a_step_loses_nothing(fault_injection, shape):
    deployment, rng = fault_injection(shape), random.Random(shape)
    period = deployment.new_period()
    assert deployment.run(deployment.job(period, die_after_write=rng.randrange(10, 30)))[0].code == KILLED
    [rest] = deployment.run(deployment.job(period))
    deployment.assert_released_once(period)
    period = deployment.new_period()
    deployment.run(deployment.job(period, kill_after=rng.uniform(0.3, 1) * rest.seconds))
    deployment.recover(period)
    deployment.assert_ledger_verifies()
