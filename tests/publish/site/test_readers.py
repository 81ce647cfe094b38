"""What readers come to do, in a real browser, on real releases that a real S3 server serves."""

import json
import re
from dataclasses import dataclass

import boto3
import pytest
from playwright.sync_api import expect

import veilpress
from harness.s3 import BUCKET
from tests.support.browser import DESKTOP, PHONE, serious_faults
from tests.support.bulletins import hospital_rows, hospital_spec, pay_rows, pay_spec
from tests.support.releases import key_file, published
from veilpress.home import Home
from veilpress.pipeline.setup import initialise
from veilpress.publish.releasing import renew, withdraw

pytestmark = pytest.mark.xdist_group("site")
on_both_screens = pytest.mark.parametrize("screen", [PHONE, DESKTOP], ids=["phone", "desktop"])


@dataclass
class Site:
    home: Home
    url: str

    def figure(self, dataset, column, table=None, period=None, **keys):
        """From the signed file. A key that is None is rolled up."""
        rows = veilpress.fetch(self.url, key_file(self.home), dataset=dataset, table=table, period=period)
        for name, code in keys.items():
            rows = rows[rows[name].isna() if code is None else rows[name] == code]
        return rows[column].item()

    def pay(self, job, state, column="p50", period=None):
        place = {"state": state} if state else {"region": None}
        return f"{self.figure('pay', column, period=period, job=job, **place):,.0f}"


@pytest.fixture(scope="module")
def site(tmp_path_factory, s3_server):
    folder, store = tmp_path_factory.mktemp("site"), s3_server.new_url()
    place = store.removeprefix("s3://")
    anyone = {"Effect": "Allow", "Principal": "*", "Action": "s3:GetObject", "Resource": f"arn:aws:s3:::{place}/*"}
    bucket = boto3.Session().client("s3", **s3_server.options)
    bucket.put_bucket_policy(Bucket=BUCKET, Policy=json.dumps({"Version": "2012-10-17", "Statement": [anyone]}))
    with pytest.MonkeyPatch.context() as patch:
        own = {"VEILPRESS_HOME": str(folder / "home"), "VEILPRESS_PUBLIC_URL": store}
        for name, value in (s3_server.environment | own).items():
            patch.setenv(name, value)
        home = Home.from_environment()
        initialise(home)
        veilpress.release(pay_spec(folder), "2024Q1", input=pay_rows(1))
        veilpress.release(pay_spec(folder), "2024Q2", input=pay_rows(2, level=1.25))
        veilpress.release(hospital_spec(folder), "2024Q2", input=hospital_rows())
        yield Site(home, f"{s3_server.endpoint}/{place}")
    bucket.delete_bucket_policy(Bucket=BUCKET)


def ask(page, query):
    page.get_by_label("Find a figure").fill(query)
    page.keyboard.press("Enter")
    expect(page.locator("#answer")).to_be_focused()
    return page.locator("#answer")


def compared(page):
    return page.locator("#rows tbody th")


@on_both_screens
def test_a_job_seeker_gets_the_figure_on_the_first_screen_and_the_site_calls_no_other(page, site, screen):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.set_viewport_size(screen)
    page.goto(f"{site.url}/index.html")
    page.get_by_label("Search Pay by").fill("What do software developers earn in California?")
    page.keyboard.press("Enter")

    answer = page.locator("#answer")
    expect(answer.get_by_role("heading")).to_have_text("Software Developers · California")
    expect(page.locator(".headline")).to_have_text(f"{site.pay('15-1252', 'CA')} US dollars a year")
    for part in (".headline", ".meaning"):
        expect(page.locator(part)).to_be_in_viewport(ratio=1)
    expect(answer).to_contain_text("median employer, quarter 2 of 2024")
    expect(answer).to_contain_text("For half of employers, the annual pay of their typical job is this or more.")
    p25, p75, low, high = (site.pay("15-1252", "CA", name) for name in ("p25", "p75", "p50_low", "p50_high"))
    spread, margin = answer.locator(".facts > div").all()
    expect(spread).to_contain_text(f"The middle half of employers{p25} to {p75}")
    expect(margin).to_contain_text(re.compile(f"Likely {low} to {high}.*not the range of annual pay"))
    expect(page.locator("#method")).to_contain_text("It protects each employer.")
    assert page.evaluate("document.documentElement.scrollWidth") <= screen["width"]
    assert [each for each in asked if not each.startswith(site.url) or "software" in each.partition("#")[0]] == []


def test_search_goes_by_whole_words_and_forgives_the_rest(page, site):
    page.goto(f"{site.url}/pay/index.html")
    for query, group in {
        "nurses": "Registered Nurses",
        "salary of an ACTUARY, texas!": "Actuaries · Texas",
        "senior web-developer jobs in Virginia": "Web Developers · Virginia",
        "west virginia": "West Virginia",
        "15-1252 in TX": "Software Developers · Texas",
        "softw califronia": "Software Developers · California",
        "actuaries in the South": "Actuaries · Region: South",
    }.items():
        expect(ask(page, query).get_by_role("heading")).to_have_text(group)
    ask(page, "actuaries in Texas and California")
    assert sorted(compared(page).all_inner_texts()) == ["Actuaries · California", "Actuaries · Texas"]
    expect(page.locator("#filters select").first.locator("option")).to_have_text(
        ["All", "Actuaries", "Nurse Midwives", "Registered Nurses", "Software Developers", "Web Developers"]
    )


def test_a_total_that_counts_an_employer_in_each_group_is_not_called_the_number_of_employers(page, site):
    page.goto(f"{site.url}/pay/index.html")
    again = "counted once for each occupation and state"
    expect(ask(page, "how many employers in Texas")).to_contain_text(re.compile(f"{again}.*far fewer different"))
    for part in ("#rows", "#histograms", "#all-figures"):
        expect(page.locator(part)).to_contain_text(again)
    expect(ask(page, "how many employers of actuaries in Texas")).to_contain_text("The number of employers.")
    expect(page.locator("#figures")).not_to_contain_text(again)


def test_a_search_for_a_period_leads_to_it_and_a_list_says_when_it_overrules_a_search(page, site):
    page.goto(f"{site.url}/pay/index.html")
    reading = page.locator("#reading")
    for query in ("nurses 2024", "nurses in Q2 2024", "2024Q2"):
        ask(page, query)
        expect(reading).to_be_hidden()
    ask(page, "nurses 2019")
    expect(reading).to_contain_text("Nothing matches “2019”")
    for query in ("2024Q1", "nurses in Texas, quarter 1 of 2024"):
        ask(page, query)
        expect(reading).to_have_text("These figures are for quarter 2 of 2024. Go to 2024Q1.")
    reading.get_by_role("link").click()
    expect(page.locator(".headline")).to_contain_text(site.pay("29-1141", "TX", period="2024Q1"))
    page.locator("#filters select").last.select_option(label="Virginia")
    expect(reading).to_have_text("Showing your later choice in place of “Texas”.")


def test_nothing_matches_and_too_small_are_told_apart(page, site):
    page.goto(f"{site.url}/pay/index.html")
    expect(ask(page, "astronauts")).to_contain_text("Nothing matches “astronauts”")
    expect(page.locator("#figures")).not_to_contain_text("small", use_inner_text=True)
    expect(ask(page, "astronauts in Texas").get_by_role("heading")).to_have_text("Texas")
    expect(page.locator("#reading")).to_contain_text("Nothing matches “astronauts”")
    expect(ask(page, "nurse midwives")).to_contain_text(
        re.compile("^Nurse MidwivesToo small to publish.* 30 employers")
    )
    ask(page, "software developers in Wyoming").get_by_role("button", name="Software Developers · Region: West").click()
    expect(page.locator(".headline")).to_contain_text("US dollars a year")
    page.go_back()
    expect(page.locator("#answer")).to_contain_text("Software Developers · WyomingToo small to publish")


@on_both_screens
def test_a_journalist_finds_a_rate_in_another_table(page, site, screen):
    page.set_viewport_size(screen)
    page.goto(f"{site.url}/hospital/index.html")
    expect(page.locator(".headline")).to_be_in_viewport(ratio=1)
    expect(ask(page, "readmission")).to_contain_text("Readmitted within 30 days: share of stays")
    rate = site.figure("hospital", "mean", "returns", age=None, sex=None)
    expect(page.locator(".headline")).to_have_text(f"{100 * rate:.6g}%")
    expect(page.locator(".headline")).to_be_in_viewport(ratio=1)
    expect(page.locator("#table option:checked")).to_have_text("Back in hospital")
    expect(compared(page)).to_have_text(["All", "Under 50", "50-79", "80+"])
    for age, band in ((49, "Under 50"), (50, "50-79"), (79, "50-79"), (93, "80+")):
        expect(ask(page, f"women aged {age}").get_by_role("heading")).to_have_text(f"Age: {band} · Female")
    expect(ask(page, "male patients").get_by_role("heading")).to_have_text("Male")
    expect(page.locator(".headline")).to_contain_text("patients")


def test_the_charts_put_each_figure_where_their_axis_says(page, site):
    page.goto(f"{site.url}/pay/index.html#q=software+developers+in+Texas")
    expect(compared(page)).to_have_text(["California", "Virginia", "Texas", "West Virginia"])
    expect(page.locator("#rows")).to_contain_text("Too small to publish: 1 of the 5 groups.")
    first, *_, last = [
        (1000 * float(tick.text_content().rstrip("K")), float(tick.get_attribute("x").rstrip("%")))
        for tick in page.locator(".axis text").all()
    ]
    for dot, state in zip(page.locator(".range .dot").all(), ("CA", "VA", "TX", "WV"), strict=True):
        drawn = first[0] + (last[0] - first[0]) * (float(dot.get_attribute("cx").rstrip("%")) - first[1]) / 100
        assert drawn == pytest.approx(site.figure("pay", "p50", job="15-1252", state=state), abs=100)

    heights = [float(bar.get_attribute("height")) for bar in page.locator(".histogram .bar").all()]
    counts = [site.figure("pay", f"histogram_{bin}", job="15-1252", state="TX") for bin in range(1, 6)]
    assert [height / max(heights) for height in heights] == pytest.approx([count / max(counts) for count in counts])

    areas = {name: page.locator(".map path", has_text=name) for name in ("California", "West Virginia", "Wyoming")}
    for name, shade in zip(areas, ("shade-5", "shade-0", "no-figure"), strict=True):
        expect(areas[name]).to_have_class(shade)
    areas["California"].click()
    expect(page.locator(".headline")).to_contain_text(site.pay("15-1252", "CA"))


@on_both_screens
def test_the_address_keeps_the_view_for_sharing_and_for_back(page, site, screen):
    page.set_viewport_size(screen)
    page.goto(f"{site.url}/pay/figures/index.html")
    ask(page, "nurses")
    state = page.locator("#filters select").last
    state.select_option(label="Texas")
    page.get_by_role("button", name="Over time").click()
    page.get_by_label("Add a group").select_option(label="Registered Nurses · California")
    periods = [
        re.compile(f"{period}{site.pay('29-1141', 'TX', period=period)}.*{site.pay('29-1141', 'CA', period=period)}")
        for period in ("2024Q1", "2024Q2")
    ]
    expect(page.locator("#trend tbody tr")).to_have_text(periods)
    expect(page.locator("#trend")).to_contain_text(f"Change since 2024Q1: +{site.pay('29-1141', 'TX', 'p50_change')}")
    page.get_by_role("link", name="Downloads").click()

    for address in (page.url, page.get_by_role("link", name="lasting address").evaluate("link => link.href")):
        other = page.context.new_page()
        other.goto(address)
        expect(other.locator("#trend tbody tr")).to_have_text(periods)
        expect(other.get_by_label("Find a figure")).to_have_value("nurses")
        other.close()
    page.get_by_role("link", name="All releases").click()
    page.go_back()
    expect(page.locator(".trend .course")).to_have_count(2)
    expect(state).to_have_value("TX")
    for _ in range(3):
        page.go_back()
    expect(page.locator(".headline")).to_contain_text(site.pay("29-1141", None))
    expect(state).to_have_value("")
    expect(page.locator("#trend")).to_be_hidden()
    page.go_back()
    expect(page.locator("#answer h2")).to_have_text("All groups together")
    expect(page.get_by_label("Find a figure")).to_have_value("")


def test_every_link_leads_somewhere_and_a_download_is_named_for_its_period(page, site):
    page.goto(f"{site.url}/index.html")
    expect(page.locator("a[href$='returns-all-periods.csv']")).to_have_text("Back in hospital")
    for path in ("index.html", "pay/index.html"):
        page.goto(f"{site.url}/{path}")
        expect(page.locator("a[href$='by_job-all-periods.csv']")).to_be_visible()
        for address in page.locator("a[href], link[rel=alternate]").evaluate_all("all => all.map(each => each.href)"):
            assert page.request.head(address).ok, address
    with page.expect_download() as started:
        page.get_by_role("link", name="CSV", exact=True).click()
    assert started.value.suggested_filename == "pay-figures-by_job-2024Q2.csv"
    assert json.loads(page.locator("script[type='application/ld+json']").text_content())["@type"] == "Dataset"


@pytest.mark.parametrize(("screen", "scheme"), [(PHONE, "dark"), (DESKTOP, "light")], ids=["phone", "desktop"])
def test_axe_finds_no_serious_fault(page, site, screen, scheme):
    page.set_viewport_size(screen)
    page.emulate_media(color_scheme=scheme)
    page.goto(f"{site.url}/pay/figures/2024Q1/r1/index.html#q=nurses+in+texas&trend=open&by=state")
    expect(page.locator(".trend, .map, .histogram, #standing a")).to_have_count(4)
    page.locator("details").evaluate_all("all => all.forEach(each => each.open = true)")
    assert serious_faults(page) == {}
    ask(page, "astronauts in Wyoming")
    assert serious_faults(page) == {}


def test_a_returning_browser_learns_of_a_revision_and_a_withdrawal_and_is_led_on(page, site):
    first = published(site.home, "staff/tables/2024Q1/r1")
    address, standing = f"{site.url}/{first}/index.html#q=welders+north", page.locator("#standing")
    page.set_viewport_size(PHONE)
    for each in (f"{site.url}/index.html", f"{site.url}/staff/index.html", address):
        page.goto(each)
    expect(page.locator(".headline")).to_have_text("52,000")
    expect(standing).to_be_hidden()

    published(site.home, "staff/tables/2024Q1/r2")
    page.goto(f"{site.url}/index.html")
    expect(page.locator(".releases").last).to_contain_text("Replaced by 2024Q1, revision 2")
    page.go_back()
    expect(standing).to_contain_text("These figures were replaced.")

    withdraw(site.home, first, "A private reason", "It held test rows.")
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")  # A tab that was left open.
    expect(standing).to_contain_text(re.compile("withdrawn.*It held test rows."))
    expect(page.locator("#figures")).to_be_hidden()

    for key in site.home.public.keys(f"{first}/"):
        if "datapackage.json" not in key:
            site.home.public.delete(key)
    renew(site.home)
    veilpress.verify(site.url, key_file(site.home))
    for path in ("index.html", f"{first}/index.html#q=welders+north"):
        page.goto(f"{site.url}/{path}")
        expect(page.locator("main")).to_contain_text("It held test rows.")
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            assert serious_faults(page) == {}
    standing.get_by_role("link", name="revision 2").click()
    expect(page.locator("#answer h2")).to_have_text("Welders · North")
    expect(standing).to_be_hidden()
