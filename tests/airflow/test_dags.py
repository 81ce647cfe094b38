import json
from datetime import UTC, datetime, timedelta

import pytest

from harness import dag_parsing
from harness.specs import write_extracts, write_spec
from tests.airflow import probes
from veilpress.errors import LedgerError, UnavailableError
from veilpress.pipeline import steps
from veilpress.pipeline.run import Run
from veilpress.spec.loading import load_spec

pytestmark = pytest.mark.xdist_group("airflow")


def test_every_dag_keeps_the_conventions(inside):
    dags, errors = inside(probes.parsed)
    assert not errors
    assert {"release_example_payroll", "release_example_health", "veilpress_upkeep"} <= set(dags)
    for name, dag in dags.items():
        assert dag.catchup is False
        assert "veilpress" in dag.tags
        assert "When it fails" in dag.doc
        for task_id, task in dag.tasks.items():
            assert f"`{task_id.rpartition('.')[2]}`" in dag.doc, f"{name} does not say what a failed {task_id} means"
            assert task.retries > 0
            assert task.owner == "veilpress"
            assert task.callbacks == ["notify_of_failure"]
        if name.startswith("release_"):
            assert list(dag.params) == ["period", "input", "revision", "dry_run", "accept_changes"]
            assert all(dag.params.values())
            assert dag.tasks["wait_for_extract"].mode == "reschedule"


def test_each_product_has_its_own_tasks_and_only_one_with_approvers_waits(inside, tmp_path):
    second = "  clean: {kind: tables, cost: {rho: 0.01}, approvers: [a], tables: {t: {by: [job], statistics: [units]}}}"
    write_spec(tmp_path, ("products:", f"products:\n{second}"))
    tasks = inside(probes.parsed, VEILPRESS_SPECS=tmp_path)[0]["release_wages"].tasks
    assert tasks["product_pay.measure"].after == tasks["product_clean.measure"].after == {"charge"}
    assert tasks["product_pay.publish"].after == {"product_pay.estimate"}
    assert tasks["product_clean.publish"].after == {"product_clean.approve"}
    assert tasks["product_pay.publish"].outlets == ["veilpress://wages/pay"]
    assert tasks["clean"].after == {"product_pay.publish", "product_clean.publish"}
    assert tasks["clean"].is_teardown


@pytest.mark.parametrize(
    ("written", "cron"),
    [
        ("period: month", "0 0 1 * *"),
        ("period: quarter", "0 0 1 */3 *"),
        ("period: year", "0 0 1 1 *"),
        ("period: month\nschedule: 0 6 10 * *", "0 6 10 * *"),
        ("period: quarter\nschedule: '@quarterly'", "0 0 1 */3 *"),
    ],
)
def test_a_dag_runs_at_the_periods_end_unless_the_spec_says_when(inside, tmp_path, written, cron):
    write_spec(tmp_path, ("period: quarter", written))
    assert inside(probes.parsed, VEILPRESS_SPECS=tmp_path)[0]["release_wages"].cron == cron


def test_switching_a_new_dag_on_pays_for_no_period_that_ended_a_while_ago(inside, tmp_path):
    months_ago = datetime.now(UTC) - timedelta(days=100)
    write_spec(tmp_path, ("period: quarter", f"period: year\nschedule: 0 0 1 {months_ago.month} *"))
    assert inside(probes.days_until_first_run, VEILPRESS_SPECS=tmp_path) > 0
    assert inside(probes.days_until_first_run, VEILPRESS_SPECS=tmp_path, AIRFLOW__VEILPRESS__FIRST_RUN_DAYS=200) < 0


def test_broken_specs_show_as_errors_and_leave_the_other_dags_up(inside, tmp_path):
    for file, *changes in [
        ("typo", ("name: wages", "name: typo"), ("min_units", "min_unit")),
        ("never", ("name: wages", "name: never\nschedule: 0 0 31 2 *")),
        ("prose", ("name: wages", "name: prose\nschedule: every monday")),
        ("twin_a", ("name: wages", "name: twin")),
        ("twin_b", ("name: wages", "name: twin")),
    ]:
        write_spec(tmp_path, *changes).rename(tmp_path / f"{file}.yaml")
    (tmp_path / "binary.yml").write_bytes(b"\xff\x00")
    write_spec(tmp_path)
    dags, errors = inside(probes.parsed, VEILPRESS_SPECS=tmp_path)
    assert set(dags) == {"release_wages", "veilpress_upkeep"}
    assert 'typo.yaml, line 20: unknown key "products.pay.min_unit"' in errors
    assert 'never.yaml: the schedule "0 0 31 2 *"' in errors
    assert 'prose.yaml: the schedule "every monday"' in errors
    assert 'twin_b.yaml have the same name, "twin"' in errors
    assert "binary.yml is not text" in errors


def test_a_missing_folder_of_specs_and_a_notifier_that_cannot_be_made_show_as_errors(inside, tmp_path):
    notifiers = json.dumps([{"class": "no.such.Notifier"}])
    _, errors = inside(probes.parsed, VEILPRESS_SPECS=tmp_path / "none", AIRFLOW__VEILPRESS__NOTIFIERS=notifiers)
    assert "The folder of specs" in errors
    assert "Notifier 1 in Airflow's setting [veilpress] notifiers" in errors


def test_a_wrong_setting_is_named(inside):
    assert "[veilpress] wait_days is wrong" in inside(probes.parsed, AIRFLOW__VEILPRESS__WAIT_DAYS="soon")[1]


def test_parsing_fifty_specs_touches_no_data_and_no_ledger(tmp_path):
    dag_parsing.write_specs(tmp_path / "specs")
    found = dag_parsing.parse_afresh(tmp_path)
    assert (found["dags"], found["errors"], found["touched"]) == (50, {}, [])
    assert not (tmp_path / "home").exists()


@pytest.mark.parametrize(
    ("error", "becomes", "says"),
    [
        (LedgerError("The cap is reached."), "AirflowFailException", "The cap is reached."),
        (UnavailableError("The store is down."), "AirflowException", "The store is down."),
        (OSError(28, "No space left on device"), "AirflowException", "No space left on device"),
        (OSError("bad page near 86753.09"), "AirflowException", "OSError"),
        (KeyError("86753.09"), "AirflowException", "a fault in Veilpress (KeyError)"),
    ],
)
def test_a_refusal_is_final_a_fault_is_retried_and_neither_lets_a_value_out(inside, error, becomes, says):
    failure = inside(probes.redacted_failure, error, "86753.09")
    assert failure.type == becomes
    assert says in failure.text
    assert failure.linked is None
    assert "86753" not in failure.text + failure.log


def test_a_scheduled_run_gives_up_on_its_extract_with_a_clear_message(inside, home, tmp_path):
    write_spec(tmp_path)
    variables = {"VEILPRESS_SPECS": tmp_path, "VEILPRESS_HOME": home.folder, "AIRFLOW__VEILPRESS__WAIT_DAYS": 10}
    assert inside(probes.waited_for, 9, **variables).type == "AirflowRescheduleException"
    assert not home.ledger.statement().refusals

    failure = inside(probes.waited_for, 11, **variables)
    assert failure.type == "AirflowFailException"
    assert "The extract of 2024Q1 did not come within 10 days. Nothing was charged." in failure.text
    assert "did not come" in home.ledger.statement().refusals[0].reason


@pytest.mark.parametrize("asset", ["payroll_extract", "s3://drop/payroll"])
def test_a_spec_may_be_scheduled_on_an_asset_by_name_or_uri(inside, tmp_path, asset):
    write_spec(tmp_path, ("period: quarter", f"period: quarter\nschedule: {{asset: '{asset}'}}"))
    assert asset in inside(probes.parsed, VEILPRESS_SPECS=tmp_path)[0]["release_wages"].assets


def test_a_group_keeps_its_hosts_defaults_and_what_follows_it_waits_for_the_release(inside, tmp_path):
    write_spec(tmp_path)
    (tmp_path / "host.py").write_text(
        "from airflow.sdk import DAG, BaseOperator\n"
        "from veilpress.airflow import ReleaseTaskGroup\n"
        "dag = DAG('host', default_args={'retries': 9, 'queue': 'small', 'on_failure_callback': print})\n"
        "ReleaseTaskGroup('wages.yaml', dag=dag, queue='large') >> BaseOperator(task_id='tell', dag=dag)\n"
    )
    dags, errors = inside(probes.parsed, tmp_path)
    assert not errors
    tasks = dags["host"].tasks
    ingest, charge = tasks["release_wages.ingest"], tasks["release_wages.charge"]
    assert (ingest.queue, charge.queue, charge.retries) == ("large", "small", 9)
    assert charge.callbacks == ["print", "notify_of_failure"]
    assert tasks["tell"].after == {"release_wages.product_pay.publish"}


@pytest.mark.parametrize("task", ["validate", "preview", "charge"])
@pytest.mark.parametrize("key", [None, "snapshots/wages/2023Q4/r1/1-00-ab.parquet"])
def test_a_missing_snapshot_or_another_periods_is_an_error(inside, home, tmp_path, task, key):
    write_spec(tmp_path)
    failure = inside(probes.executed, task, key, VEILPRESS_SPECS=tmp_path, VEILPRESS_HOME=home.folder)
    assert failure.type == "AirflowFailException"
    assert "has stored no copy of the extract of 2024Q1" in failure.text


def test_without_the_plugin_a_backfill_that_kept_an_old_dry_run_does_not_show_success(inside, home, tmp_path):
    write_extracts(tmp_path, "2024Q1")
    key = steps.ingest(Run.of(home, load_spec(write_spec(tmp_path)), "2024Q1")).key
    variables = {"VEILPRESS_SPECS": tmp_path, "VEILPRESS_HOME": home.folder}
    dry = {"run_type": "backfill", "conf": {"dry_run": True}}
    assert inside(probes.executed, "preview", key, dry, **variables) is None
    again = inside(probes.executed, "preview", key, dry | {"clear_number": 1}, **variables)
    assert "2024Q1 was not released: its run was a dry run before" in again.text
