"""The DAGs of the manual's page on task groups, as they are written there."""

import pytest

from tests.airflow.deployment import write_extract

pytestmark = pytest.mark.xdist_group("airflow")


def test_a_dag_with_its_own_params_releases_an_upstream_tasks_output_from_a_nested_group(deployment, admin, tmp_path):
    write_extract(tmp_path, "warehouse")
    admin.switch_on("payroll_export")
    run = admin.trigger("payroll_export", quarter="2023Q1", folder=str(tmp_path), revision="the host's own").succeeds()
    assert set(run.states().values()) == {"success"}
    assert run.tasks()["open_data.release.charge"]["rendered_map_index"] == "2023Q1 (payroll)"
    assert deployment.charges()["payroll/pay/2023Q1/r1"].state == "published"


def test_two_groups_in_one_dag_each_release_their_own_extract(deployment, admin):
    for name in ("payroll-2023Q2", "corrected"):
        write_extract(deployment.folder / "specs", name)
    admin.call("POST", "pools", name="large", slots=1)
    admin.switch_on("corrections")
    tasks = admin.trigger("corrections", quarter="2023Q2").succeeds().tasks()
    heavy = {"first.ingest", "first.validate", "first.product_pay.measure", "first.product_pay.estimate"}
    assert {name for name, task in tasks.items() if task["pool"] == "large"} == heavy
    assert [deployment.charges()[f"payroll/pay/2023Q2/r{number}"].state for number in (1, 2)] == ["published"] * 2


def test_an_asset_event_releases_the_period_that_it_names(deployment, admin):
    write_extract(deployment.folder / "specs", "payroll-2021Q3")
    for dag in ("release_payroll", "payroll_delivery"):
        admin.switch_on(dag)
    admin.trigger("payroll_delivery", quarter="2021Q3").succeeds()
    assert admin.run_of_type("release_payroll", "asset_triggered").succeeds().details()["note"] == "Veilpress: 2021Q3"
    assert deployment.charges()["payroll/pay/2021Q3/r1"].state == "published"
