from datetime import datetime

import pytest

from harness.specs import write_spec
from veilpress.airflow.run_parameters import read_parameters
from veilpress.airflow.specs import Dataset
from veilpress.errors import UsageError
from veilpress.spec.loading import load_spec


@pytest.fixture
def parameters(tmp_path):
    def read(run_type, date=None, frequency="quarter", **conf):
        file = write_spec(tmp_path, ("period: quarter", f"period: {frequency}"))
        return read_parameters(Dataset(load_spec(file), file), run_type, date and datetime.fromisoformat(date), conf)

    return read


@pytest.mark.parametrize("run_type", ["scheduled", "backfill"])
@pytest.mark.parametrize(
    ("frequency", "date", "period"),
    [
        ("quarter", "2024-04-01T00:00Z", "2024Q1"),
        ("quarter", "2024-06-30T23:59Z", "2024Q1"),
        ("quarter", "2025-01-15T06:00Z", "2024Q4"),
        ("quarter", "2024-03-31T20:00-04:00", "2024Q1"),
        ("month", "2024-01-01T00:00Z", "2023-12"),
        ("month", "2024-03-10T06:00Z", "2024-02"),
        ("year", "2025-01-01T00:00Z", "2024"),
    ],
)
def test_a_timed_run_releases_the_period_that_has_just_ended(parameters, run_type, frequency, date, period):
    assert parameters(run_type, date, frequency, period=None).period == period


@pytest.mark.parametrize("run_type", ["manual", "operator_triggered", "asset_triggered"])
@pytest.mark.parametrize("date", [None, "2024-04-01T00:00Z"])
def test_a_triggered_run_never_takes_its_period_from_a_date(parameters, run_type, date):
    """apache/airflow#41014: a manual run got the previous interval."""
    assert parameters(run_type, date, period="2023q3").period == "2023Q3"
    for unsaid in ({}, {"period": None}, {"period": ""}):
        with pytest.raises(UsageError, match="does not say which period"):
            parameters(run_type, date, **unsaid)


def test_a_backfill_cannot_give_all_its_runs_one_period(parameters):
    with pytest.raises(UsageError, match="stands for 2024Q2, not 2024Q1"):
        parameters("backfill", "2024-07-01T00:00Z", period="2024Q1")


@pytest.mark.parametrize("conf", [{"dryrun": True}, {"dry_run": "no"}, {"revision": "2"}, {"revision": True}])
def test_a_slip_in_the_configuration_is_refused_rather_than_ignored(parameters, conf):
    with pytest.raises(UsageError, match=f'wrong at "{next(iter(conf))}"'):
        parameters("manual", period="2024Q1", **conf)


def test_a_relative_input_starts_at_the_specs_folder(parameters, tmp_path):
    assert parameters("manual", period="2024Q1", input="late.csv").input == str(tmp_path / "late.csv")
    assert parameters("manual", period="2024Q1", input="/data/late.csv").input == "/data/late.csv"
    assert parameters("manual", period="2024Q1", input="s3://drop/late.csv").input == "s3://drop/late.csv"
    assert parameters("manual", period="2024Q1", input=" ").input is None
