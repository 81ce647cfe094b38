import pytest

pytestmark = pytest.mark.xdist_group("faults")


@pytest.mark.parametrize(("shape", "racers"), [("sqlite+folder", 32), ("postgres+s3", 4)])
def test_processes_that_race_for_one_period_make_one_charge(fault_injection, shape, racers):
    deployment = fault_injection(shape)
    period = deployment.new_period()
    ended = deployment.run(*[deployment.job(period)] * racers)
    assert [each.output for each in ended if each.code] == []
    deployment.assert_released_once(period)
    deployment.assert_ledger_verifies()


@pytest.mark.parametrize(("shape", "racers"), [("sqlite+folder", 32), ("postgres+s3", 6)])
def test_processes_that_race_for_the_last_of_a_budget_never_pass_the_cap(fault_injection, shape, racers):
    deployment = fault_injection(shape, epsilon=4.5)
    periods = [deployment.new_period() for _ in range(racers)]
    ended = deployment.run(*map(deployment.job, periods))
    assert sorted(each.code for each in ended) == [0] * 4 + [4] * (racers - 4), [each.output for each in ended]
    winners = [period for period, each in zip(periods, ended, strict=True) if each.code == 0]
    assert sorted(deployment.charged()) == winners
    for period in winners:
        deployment.assert_released_once(period)
    deployment.assert_ledger_verifies()
