"""Backfills and ranges, sent from Airflow's own forms in a browser and from scripts, with the charges counted."""

from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from harness.airflow_client import eventually
from tests.airflow.deployment import write_extract

pytestmark = pytest.mark.xdist_group("airflow")

YEARLY = "release_yearly"


class TriggerForm:
    def __init__(self, deployment, page, dag=YEARLY):
        self.page, self.url = page, f"{deployment.airflow.url}/dags/{dag}"
        deployment.visit(page, f"/dags/{dag}")

    def backfill(self, first_day, last_day, *, period=None, dry=False, override=True, all_runs=False):
        """The API's answer. The page then shows any refusal."""
        page = self._opened()
        page.get_by_text("Run this Dag for a range of dates").click()
        for day in (first_day, last_day):
            page.get_by_text("Select date and time").first.click()
            field = page.get_by_placeholder("YYYY/MM/DD").filter(visible=True)
            field.fill(day.replace("-", "/"))
            page.get_by_text("Date Range", exact=True).click()
            expect(field).to_have_count(0)
        for wanted, label in ((all_runs, "All Runs"), (override, "Override parameters on existing runs")):
            if wanted:
                page.get_by_text(label, exact=True).click()
        self._fill(period, dry)
        return self._sent("/backfills", page.get_by_role("button", name="Run Backfill"))

    def single(self, period, *, dry=False):
        page = self._opened()
        self._fill(period, dry)
        self._sent("/dagRuns", page.get_by_test_id("trigger-dag-submit"))

    def _opened(self):
        self.page.goto(self.url)
        self.page.get_by_test_id("trigger-dag-button").first.click()
        return self.page

    def _fill(self, period, dry):
        self.page.locator("#element_period").fill(period or "")
        if dry:
            self.page.locator("label:has(input[name=element_dry_run])").click()

    def _sent(self, ending, button):
        with self.page.expect_response(lambda got: got.request.method == "POST" and got.url.endswith(ending)) as answer:
            button.click()
        if answer.value.ok:
            self.page.goto("about:blank")  # The UI polls, and the tasks need the processor.
        return answer.value


@pytest.fixture
def form(deployment, admin, page):
    eventually(lambda: admin.http.get(f"/api/v2/dags/{YEARLY}/tasks").is_success, "the DAG to be parsed")
    for year in range(2018, datetime.now(UTC).year):
        write_extract(deployment.folder / "specs", f"yearly-{year}")
    return TriggerForm(deployment, page)


def finished(admin, count):
    """The DAG's backfill runs, once the backfill is over."""
    path = f"backfills?dag_id={YEARLY}"
    eventually(lambda: all(each["completed_at"] for each in admin.call("GET", path)["backfills"]), "the backfill")
    runs = admin.runs(YEARLY, "backfill")
    assert len(runs) == count
    return runs


def test_each_kind_of_backfill_spends_what_was_asked_and_no_more(deployment, admin, form):
    before = set(deployment.charges("yearly"))

    def charged():
        return sorted(set(deployment.charges("yearly")) - before)

    # Airflow's form would drop this Dry run.
    assert form.backfill("2019-01-01", "2020-12-31", dry=True, override=False).status == 400
    expect(form.page.get_by_text("Airflow ignores Dry run and the other fields unless")).to_be_visible()
    # The obvious dates for 2019 and 2020.
    assert form.backfill("2019-01-01", "2020-12-31", period="2019..2020").status == 400
    expect(form.page.get_by_text("These dates stand for 2018..2019")).to_be_visible()
    assert not admin.runs(YEARLY, "backfill")

    assert form.backfill("2019-01-01", "2020-12-31", dry=True).ok
    dry = finished(admin, 2)
    assert [run.succeeds().details()["note"] for run in dry] == [f"Veilpress: {year}, dry run" for year in (2018, 2019)]
    assert dry[0].tasks()["preview"]["rendered_map_index"] == "2018, dry run (yearly)"

    # Airflow now makes up for the schedule's latest date, whose extract is there.
    admin.parse_again(YEARLY)
    unasked = admin.run_of_type(YEARLY, "scheduled").succeeds()
    assert "only because a backfill came first" in unasked.log("prepare")
    assert "was not released" in unasked.details()["note"]
    assert charged() == []

    # A script says nothing of the dry run, and starts at a year that has no extract.
    dates = {"from_date": "2018-01-01T00:00Z", "to_date": "2019-12-31T00:00Z"}
    admin.call("POST", "backfills", dag_id=YEARLY, reprocess_behavior="completed", max_active_runs=1, **dates)
    assert [run.ended() for run in finished(admin, 3)] == ["success", "success", "failed"]
    assert charged() == ["yearly/pay/2018/r1"]

    assert form.backfill("2020-01-01", "2021-12-31", period="2019..2020").status == 400
    expect(form.page.get_by_text("pass over those that have had a dry run")).to_be_visible()
    assert form.backfill("2020-01-01", "2020-12-31", period="2019", all_runs=True).ok
    assert finished(admin, 3)[1].succeeds().details()["note"] == "Veilpress: 2019"
    assert charged() == ["yearly/pay/2018/r1", "yearly/pay/2019/r1"]
    assert {line.state for line in deployment.charges("yearly").values()} == {"published"}


def test_a_dry_run_that_switches_its_dag_on_does_not_release_the_date_that_has_just_passed(deployment, admin, page):
    dag = "release_untouched"
    eventually(lambda: admin.http.get(f"/api/v2/dags/{dag}/tasks").is_success, "the DAG to be parsed")
    TriggerForm(deployment, page, dag).single("1990Q1..2020Q1", dry=True)
    unasked = admin.run_of_type(dag, "scheduled").succeeds()
    assert "only because the DAG was switched on for a dry run" in unasked.log("prepare")
    admin.call("PATCH", f"dags/{dag}", is_paused=True)


def test_a_range_is_refused_whole_or_released_in_order(deployment, admin, form):
    before = set(deployment.charges("yearly"))
    form.single(f"2010..{(datetime.now(UTC) - timedelta(days=366)).year}", dry=True)
    too_long = admin.run_of_type(YEARLY, "manual")
    assert too_long.ended() == "failed"
    assert "is refused as a whole" in too_long.log("prepare")
    assert "Dry run: The range 2010.." in admin.http.get("/veilpress/").text
    assert set(deployment.charges("yearly")) == before

    form.single("2021..2022")
    whole = admin.run_of_type(YEARLY, "manual").succeeds()
    assert whole.id.startswith("2021_to_2022__")
    assert "yearly/pay/2022/r1 costs ρ 0.095" in whole.log("prepare")
    first, second = (run.details() for run in admin.runs(YEARLY, "operator_triggered"))
    assert [run["dag_run_id"] for run in (first, second)] == [f"{year}__{whole.id}" for year in (2021, 2022)]
    assert first["end_date"] < second["start_date"]
    assert [name for name in deployment.charges("yearly") if name not in before] == [
        "yearly/pay/2021/r1",
        "yearly/pay/2022/r1",
    ]
