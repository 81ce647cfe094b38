"""The DAGs and the page."""

import json
from datetime import datetime

import httpx
import psutil
import pytest

from harness.airflow_client import eventually
from tests.airflow.deployment import CODE, LABEL, PAY, UNIT, write_extract
from tests.support.releases import contents
from veilpress import fetch, verify
from veilpress.publish.committing import current_index
from veilpress.spec.release_id import ReleaseId

pytestmark = pytest.mark.xdist_group("airflow")

WAGES, REVIEWED, UPKEEP = "release_wages", "release_reviewed", "veilpress_upkeep"
APPROVE = "product_pay.approve"


@pytest.fixture(scope="module")
def released(admin):
    return admin.trigger(WAGES, period="2024Q1").succeeds()


@pytest.fixture(scope="module")
def refused(admin):
    run = admin.trigger(WAGES, period="2023Q3", input="bad.parquet")
    assert run.ended() == "failed"
    return run


def consumer(deployment):
    home = deployment.home
    return {"url": home.public.url(), "key": home.signer.public.text, "options": home.places["public"].options}


def test_a_triggered_run_publishes_a_release_that_verifies(deployment, admin, released):
    states = released.states()
    assert states.pop("release_range") == "skipped"
    assert set(states.values()) == {"success"}
    assert "wages/pay/2024Q1/r1" in verify(**consumer(deployment)).releases
    table = fetch(**consumer(deployment), dataset="wages", period="2024Q1").dropna()
    assert list(table.p50) == pytest.approx([30_000, 60_000, 90_000], rel=0.25)
    assert not [key for key in deployment.home.private.keys("snapshots/wages/2024Q1") if key.endswith(".parquet")]


def test_a_release_emits_an_asset_event(admin, released):
    events = admin.call("GET", f"assets/events?source_dag_id={WAGES}")["asset_events"]
    event = next(event for event in events if event["source_run_id"] == released.id)
    assert event["uri"] == "veilpress://wages/pay"
    assert event["extra"] == {"period": "2024Q1", "revision": 1, "url": "s3://veilpress-public/wages/pay/2024Q1/r1"}


def test_a_budget_that_is_running_low_reaches_the_notifiers(deployment, released):
    for said in ("runs out after", "lifetime cap has room for"):
        assert any(said in notice for notice in deployment.notices(WAGES, "low_budget"))


def test_clearing_a_backfill_and_a_second_trigger_change_no_byte_and_no_charge(deployment, admin, released):
    def state():
        return contents(deployment.home.public), deployment.charges()

    admin.run_of_type(UPKEEP, "scheduled").ended()
    admin.call("PATCH", f"dags/{UPKEEP}", is_paused=True)  # At midnight it would renew the index.
    before = state()
    assert released.clear("product_pay.measure").succeeds().tasks()["product_pay.measure"]["try_number"] > 1
    admin.call("POST", "backfills", dag_id=WAGES, from_date="2024-04-01T00:00Z", to_date="2024-04-30T00:00Z")
    again = admin.trigger(WAGES, period="2024Q1")
    for run in (admin.run_of_type(WAGES, "backfill"), again):
        assert "wages/pay/2024Q1/r1" in run.succeeds().log("product_pay.publish")
    assert state() == before


def test_a_scheduled_run_waits_without_a_worker_and_releases_the_period_that_has_ended(deployment, admin):
    run = admin.run_of_type(WAGES, "scheduled")
    date = datetime.fromisoformat(run.details()["logical_date"])
    period = f"{date.year - 1}Q4" if date.month == 1 else f"{date.year}Q{date.month // 3}"
    run.reaches("wait_for_extract", "up_for_reschedule")
    write_extract(deployment.folder / "specs", period)
    run.clear("wait_for_extract").succeeds()  # Rather than wait half an hour for its next look.
    assert deployment.charges()[f"wages/pay/{period}/r1"].state == "published"


def test_a_refusal_fails_at_once_is_recorded_and_leaves_no_rows(deployment, refused):
    tasks = refused.tasks()
    assert (tasks["validate"]["state"], tasks["validate"]["try_number"]) == ("failed", 1)
    assert (tasks["charge"]["state"], tasks["clean"]["state"]) == ("upstream_failed", "success")
    (reason,) = [each.reason for each in deployment.home.ledger.statement().refusals if each.period == "2023Q3"]
    assert "max_bad_rows" in reason
    assert "max_bad_rows" in refused.log("validate")
    eventually(lambda: reason in deployment.notices(WAGES, "refusal"), "the notice")
    assert "wages/pay/2023Q3/r1" not in deployment.charges()
    assert not [key for key in deployment.home.private.keys("snapshots/wages/2023Q3") if key.endswith(".parquet")]


def test_a_passing_fault_is_retried_and_a_dry_run_shows_the_cost_and_spends_nothing(deployment, admin, released):
    before = deployment.charges()
    admin.call("DELETE", "connections/veilpress_restricted")
    try:
        run = admin.trigger(WAGES, period="2023Q4", dry_run=True)
        eventually(lambda: run.tasks()["prepare"]["try_number"] > 1, "a second try")
    finally:
        extra = json.dumps({"url": "s3://veilpress-restricted", **deployment.home.places["restricted"].options})
        admin.call("POST", "connections", connection_id="veilpress_restricted", conn_type="aws", extra=extra)
    states = run.succeeds().states()
    assert 'no Connection "veilpress_restricted"' in run.log("prepare", attempt=1)
    assert {states[task] for task in ("charge", "product_pay.measure", "product_pay.publish")} == {"skipped"}
    assert "wages/pay/2023Q4/r1 costs ρ 0.095" in run.log("preview")
    assert "That leaves ρ" in run.log("preview")
    assert deployment.charges() == before


def test_only_a_named_approver_decides_and_a_rejected_release_stays_private(deployment, admin, approver):
    release = ReleaseId.from_path("reviewed/pay/2024Q2/r1")
    run = admin.trigger(REVIEWED, period="2024Q2")
    run.reaches(APPROVE, "awaiting_input")
    assert deployment.notices(REVIEWED, "approval")

    run.answer(APPROVE, "Approve", until=lambda: "admin is not an approver" in run.log(APPROVE))
    run.reaches(APPROVE, "awaiting_input")
    assert deployment.home.ledger.decision(release) is None
    assert "no earlier answer has counted" in deployment.notices(REVIEWED, "approval")[-1]

    run.answer(APPROVE, "Reject", approver)
    assert run.ended() == "failed"
    decision = deployment.home.ledger.decision(release)
    assert (decision.approved, decision.by) == (False, "approver")

    admin.call("PATCH", f"{run.path}/taskInstances/{APPROVE}", new_state="success")
    eventually(lambda: run.states()["product_pay.publish"] == "failed", "publish to refuse")
    assert run.ended() == "failed"
    assert not deployment.home.public.keys(release.path)


def test_in_a_browser_a_release_is_triggered_approved_and_read(deployment, admin, approver, site, page):
    from playwright.sync_api import expect

    url, release = deployment.airflow.url, "reviewed/pay/2024Q1/r1"
    alerts = []
    page.on("dialog", lambda dialog: (alerts.append(dialog.message), dialog.dismiss()))
    deployment.visit(page, f"/dags/{REVIEWED}", "approver")

    page.get_by_test_id("trigger-dag-button").first.click()
    expect(page.get_by_text("The quarter to release, written like 2024Q1")).to_be_visible()
    page.locator("#element_period").fill("2024Q1")
    page.get_by_test_id("trigger-dag-submit").click()
    page.wait_for_url("**/runs/**")
    page.goto("about:blank")  # The UI polls, and the tasks need the processor.
    run = admin.run_of_type(REVIEWED, "manual")
    assert run.id.startswith("2024Q1__")
    run.reaches(APPROVE, "awaiting_input")

    page.goto(f"{url}/required_actions")
    expect(page.get_by_role("row").filter(has_text=f"Publish {release}?")).to_contain_text("2024Q1 (reviewed)")
    page.goto(f"{url}/plugin/privacy-budget")
    page.frame_locator("iframe").get_by_role("link", name="waits for approval").click()
    expect(page.get_by_text("ρ 0.095")).to_be_visible()
    expect(page.get_by_role("cell", name=f"01 {LABEL}", exact=True)).to_be_visible()
    assert not deployment.home.public.keys(release)
    request = page.url
    page.goto("about:blank")
    second = admin.trigger(REVIEWED, period="2024Q1")
    second.reaches(APPROVE, "awaiting_input")

    page.goto(request)
    with page.expect_response(lambda answer: answer.request.method == "PATCH"):
        page.get_by_role("button", name="Approve", exact=True).click()
    page.goto("about:blank")
    run.succeeds()

    page.goto(f"{url}/dags/{REVIEWED}/runs/{second.id}/tasks/{APPROVE}/required_actions")
    page.get_by_role("button", name="Reject", exact=True).click()
    expect(page.get_by_text("did not count: approver had already approved")).to_be_visible()
    page.goto("about:blank")
    assert second.ended() == "failed"
    assert "did not count" in second.log(APPROVE)

    page.goto(f"{url}/dags")
    page.get_by_role("link", name="Privacy budget").click()
    budget = page.frame_locator("iframe")
    row = budget.get_by_role("row").filter(has=budget.get_by_label(f"Details of {release}"))
    expect(row).to_contain_text("published approved by approver")
    public_page = row.get_by_role("link", name="Public page").get_attribute("href")
    row.get_by_role("link", name="Details").click()
    expect(budget.get_by_role("cell", name=f"01 {LABEL}", exact=True)).to_be_visible()

    for key, content in contents(deployment.home.public).items():
        (site[0] / key).parent.mkdir(parents=True, exist_ok=True)
        (site[0] / key).write_bytes(content)
    median = fetch(site[1], deployment.home.signer.public.text, dataset="reviewed").set_index("job").p50["02"]
    page.goto(public_page)
    expect(page.get_by_role("row").filter(has_text="Welders")).to_contain_text(f"{int(median + 0.5):,}")
    assert not alerts


def test_an_answer_given_while_the_spec_is_broken_is_refused_and_can_be_given_again(deployment, admin, approver):
    run, spec = admin.trigger(REVIEWED, period="2024Q3"), deployment.folder / "specs" / "reviewed.yaml"
    run.reaches(APPROVE, "awaiting_input")
    whole = spec.read_text()
    try:
        spec.write_text(whole + "nmae: slip\n")
        admin.parse_again(REVIEWED)
        eventually(lambda: admin.call("GET", f"dags/{REVIEWED}")["is_stale"], "the DAG to go")
        path = f"/api/v2/{run.path}/taskInstances/{APPROVE}/-1/hitlDetails"
        said = approver.http.patch(path, json={"chosen_options": ["Approve"]})
        assert "Your answer was not taken" in said.json()["detail"]
    finally:
        spec.write_text(whole)
        admin.parse_again(WAGES)
    eventually(lambda: not admin.call("GET", f"dags/{REVIEWED}")["is_stale"], "the DAG to come back")
    run.answer(APPROVE, "Approve", approver)
    run.succeeds()
    assert deployment.charges()["reviewed/pay/2024Q3/r1"].decision.by == "approver"


def test_a_refusal_ends_its_log_and_its_report_opens_for_those_who_may_read_reports(deployment, admin, refused, page):
    from playwright.sync_api import expect

    deployment.visit(page, "/veilpress/")
    assert page.url.endswith("/veilpress/")
    page.goto(f"{deployment.airflow.url}/dags/{WAGES}/runs/{refused.id}/tasks/validate")
    expect(page.get_by_text(f"Veilpress refused {WAGES} at validate:")).to_be_visible()

    page.evaluate("localStorage.setItem('theme', 'dark')")
    page.goto(f"{deployment.airflow.url}/plugin/privacy-budget")
    budget = page.frame_locator("iframe")
    expect(budget.locator("body")).to_have_css("background-color", "rgb(11, 17, 32)")
    expect(budget.locator("#account-untouched")).to_contain_text("Nothing has been charged")
    link = budget.get_by_role("row").filter(has_text="2023Q3").get_by_role("link", name="Open the report")
    path = link.get_attribute("href")
    link.click()
    expect(budget.get_by_text(CODE).first).to_be_visible()

    operator = deployment.add_user("operator", "Op")
    assert operator.http.get(path).status_code == 403
    assert "Open the report" not in operator.http.get("/veilpress/").text
    assert admin.http.get("/veilpress/reports/%2E%2E/secrets/fingerprint").status_code == 404


ROUTES = ["", "releases/wages/pay/2024Q1/r1", "releases/wages/pay/2024Q1/r1/by_job.csv"]


@pytest.mark.parametrize(
    "path", [*ROUTES, "docs", "redoc", "openapi.json", "releases/x/y/z/r1?page=0", "reports/wages"]
)
def test_every_route_refuses_a_visitor_who_is_not_logged_in(deployment, path):
    with httpx.Client(base_url=f"{deployment.airflow.url}/veilpress/", timeout=600, trust_env=False) as visitor:
        assert {visitor.request(method, path).status_code for method in ("GET", "HEAD", "POST")} == {401}
        assert visitor.get(path, headers={"Authorization": "Bearer not-a-token"}).status_code == 403


def test_the_page_shows_a_dataset_only_to_those_who_may_read_its_dag(deployment, admin, released, refused):
    deployment.home.ledger.record_refusal("reviewers", "reviewed", "2020Q1", "<script>alert(1)</script>")
    reads_one = [{"action": {"name": "can_read"}, "resource": {"name": f"DAG:{REVIEWED}"}}]
    admin.call("POST", "/auth/fab/v1/roles", name="ReadsReviewed", actions=reads_one)
    steward = deployment.add_user("steward", "ReadsReviewed")

    assert [admin.http.get(f"/veilpress/{path}").status_code for path in ROUTES] == [200, 200, 200]
    assert [steward.http.get(f"/veilpress/{path}").status_code for path in ROUTES] == [200, 403, 403]
    everything, part = (client.http.get("/veilpress/").text for client in (admin, steward))
    for word in ("wages", "employers", "max_bad_rows"):
        assert word in everything
        assert word not in part
    assert "&lt;script&gt;alert(1)" in part
    assert "<script>alert" not in part
    published = deployment.home.public.get("wages/pay/2024Q1/r1/by_job.csv")
    assert admin.http.get(f"/veilpress/{ROUTES[2]}").content == published
    for path in ("releases/wages/pay/2001Q1/r1", "releases/wages/pay/soon/r1", f"{ROUTES[1]}/other.csv", "docs"):
        assert admin.http.get(f"/veilpress/{path}").status_code == 404


def test_a_broken_spec_is_an_import_error_in_the_ui(admin):
    errors = eventually(lambda: admin.call("GET", "importErrors")["import_errors"], "the import error")
    assert [error["filename"] for error in errors] == ["broken_specs.py"]
    assert 'broken.yaml, line 2: unknown key "nmae"' in errors[0]["stack_trace"]


def test_the_daily_dag_renews_the_index_and_deletes_rows_that_were_left(deployment, admin, released):
    home, left = deployment.home, "snapshots/wages/2024Q1/r1/1-00-ab.parquet"
    admin.switch_on(UPKEEP)
    admin.run_of_type(UPKEEP, "scheduled").succeeds()
    home.private.put(left, b"rows of a run that was killed")
    before = current_index(home)
    admin.trigger(UPKEEP).succeeds()
    assert current_index(home).number > before.number
    assert current_index(home).expires > before.expires
    assert not home.private.exists(left)


def test_tasks_leave_nothing_on_a_local_disk_and_airflow_listens_on_loopback_alone(deployment, released):
    assert not (deployment.folder / "local-disk").exists()
    leaders = [psutil.Process(child.pid) for child in deployment.airflow.children.values()]
    family = {each.pid for leader in leaders for each in (leader, *leader.children(recursive=True))}
    listening = {
        tuple(each.laddr) for each in psutil.net_connections() if each.pid in family and each.status == "LISTEN"
    }
    assert listening == {("127.0.0.1", deployment.airflow.port)}


def test_no_marked_value_and_no_secret_reaches_airflow(deployment, admin, released, refused, postgres_server):
    import psycopg

    with psycopg.connect(postgres_server.url("airflow")) as database:
        tables = database.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'").fetchall()
        said = {name: str(database.execute(f'SELECT t::text FROM "{name}" t').fetchall()) for (name,) in tables}
        xcoms = database.execute("SELECT task_id, value FROM xcom").fetchall()
    assert {task.rpartition(".")[2] for task, _ in xcoms} <= {"ingest", "prepare", "export"}
    assert all(value.startswith("snapshots/") for task, value in xcoms if task.endswith("ingest"))

    files = [*deployment.airflow.folder.rglob("*.log"), deployment.folder / "notices.jsonl"]
    said |= {str(file): file.read_text(errors="replace") for file in files}
    said |= {key: content.decode(errors="replace") for key, content in contents(deployment.home.public).items()}
    assert any("Validating" in text for text in said.values())
    for marked in (UNIT, CODE, str(PAY), *deployment.secrets.values()):
        if marked != deployment.secrets["S3_ACCESS_KEY"]:  # A Connection's login is no secret to Airflow.
            assert not [where for where, text in said.items() if marked in text], marked
