from datetime import datetime
from pathlib import Path

import pytest

from harness.specs import write_spec
from veilpress.airflow.run_parameters import RunOrigin, read_arguments, read_form
from veilpress.airflow.specs import Dataset
from veilpress.errors import UsageError
from veilpress.spec.loading import load_spec


@pytest.fixture
def parameters(tmp_path):
    def read(run_type, date=None, frequency="quarter", *, events=(), group=None, host=None, given=None, **conf):
        """`group` has a task group's arguments and `host` its DAG's params; `given` has those of `release_dag`."""
        file = write_spec(tmp_path, ("period: quarter", f"period: {frequency}"))
        dataset = Dataset(load_spec(file), file)
        origin = RunOrigin(run_type, date and datetime.fromisoformat(date), conf, events)
        if group is None:
            return read_form(dataset, origin, given, others=host or ())
        return read_arguments(dataset, origin, group, host or {})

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
    assert parameters(run_type, date, frequency, period=None).periods == (period,)


@pytest.mark.parametrize("run_type", ["manual", "operator_triggered", "asset_triggered"])
@pytest.mark.parametrize("date", [None, "2024-04-01T00:00Z"])
def test_a_triggered_run_never_takes_its_period_from_a_date(parameters, run_type, date):
    """apache/airflow#41014: a manual run got the previous interval."""
    assert parameters(run_type, date, period="2023q3").periods == ("2023Q3",)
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


def test_a_range_is_several_periods_and_a_backfills_run_is_one_of_its_range(parameters):
    assert parameters("manual", period="2024Q3..2025Q1").periods == ("2024Q3", "2024Q4", "2025Q1")
    one = parameters("backfill", "2024-07-01T00:00Z", period="2024Q1..2024Q2")
    assert (one.periods, one.budgeted) == (("2024Q2",), ("2024Q1", "2024Q2"))
    with pytest.raises(UsageError, match=r"stands for 2023Q4, not 2024Q1\.\.2024Q4"):
        parameters("backfill", "2024-01-01T00:00Z", period="2024Q1..2024Q4")


def test_asset_events_name_their_periods_which_are_taken_once_and_in_order(parameters):
    events = [{"period": "2024Q3"}, {"period": "2024q1", "revision": 2}, {"period": "2024Q3"}]
    asked = parameters("asset_triggered", events=events)
    assert (asked.periods, asked.revision) == (("2024Q1", "2024Q3"), 1)
    assert parameters("asset_triggered", frequency="year", events=[{"period": 2024}]).periods == ("2024",)
    with pytest.raises(UsageError, match="names no period"):
        parameters("asset_triggered", events=[*events, {}])


@pytest.mark.parametrize("group", [None, {}])
@pytest.mark.parametrize(("said", "is_dry"), [(True, True), ("True", True), ("False", False), (None, False)])
def test_an_asset_event_can_ask_for_a_dry_run(parameters, group, said, is_dry):
    events = [{"period": "2024Q1"}, {"period": "2024Q1", "dry_run": said}]
    assert parameters("asset_triggered", events=events, group=group).dry_run == is_dry


def test_a_dags_further_params_are_not_slips_and_its_form_comes_before_its_arguments(parameters):
    assert parameters("manual", period="2024Q1", team="hr", host={"team": ""}).periods == ("2024Q1",)
    given = {"input": "/drop/a.csv", "revision": "2"}
    asked = parameters("manual", period="2024Q1", input=None, revision=1, given=given)
    assert (asked.input, asked.revision) == ("/drop/a.csv", 2)
    assert parameters("manual", period="2024Q1", input="/b.csv", given=given).input == "/b.csv"


def test_a_group_takes_rendered_templates_and_leaves_its_hosts_configuration_alone(parameters):
    group = {"period": 2023, "input": Path("/drop/a.csv"), "revision": "2", "dry_run": "False"}
    asked = parameters("scheduled", "2025-01-01T00:00Z", "year", group=group, input="theirs", revision="v7", table=1)
    assert (asked.periods, asked.input, asked.revision, asked.dry_run) == (("2023",), "/drop/a.csv", 2, False)
    assert not asked.may_wait
    assert parameters("scheduled", "2024-04-01T00:00Z", group={"period": "None"}).periods == ("2024Q1",)


@pytest.mark.parametrize(
    "said", [{"group": {"dry_run": "True"}}, {"group": {}, "host": {"dry_run": True}}, {"group": {}, "dry_run": "true"}]
)
def test_a_group_is_dry_wherever_that_is_said(parameters, said):
    assert parameters("manual", period="2024Q1", **said).dry_run


@pytest.mark.parametrize(
    "group", [{"input": None}, {"input": "None"}, {"input": ""}, {"revision": "two"}, {"dry_run": "maybe"}]
)
def test_an_argument_that_came_out_wrong_is_refused_rather_than_left_out(parameters, group):
    with pytest.raises(UsageError, match=next(iter(group))):
        parameters("manual", period="2024Q1", group=group)
