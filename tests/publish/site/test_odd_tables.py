"""The site's pages on made-up tables: flags, markup, great size, plain web servers, and releases of version 0.1.0."""

import re
import shutil
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from playwright.sync_api import expect

import veilpress
from tests.support.browser import PHONE, serious_faults
from tests.support.released import SPEC, unpack
from tests.support.releases import flagged_table, pay_table, published, result_of
from tests.support.web import served
from veilpress.home import Home
from veilpress.pipeline.setup import initialise
from veilpress.publish.releasing import withdraw
from veilpress.publish.result import Figure, Result, Table
from veilpress.publish.site import table_data
from veilpress.spec.release_id import ReleaseId

pytestmark = pytest.mark.xdist_group("site")
MARKUP = """</script><img src=x onerror="window.ran=1"> {{ 7*7 }}"""


def large(trades, towns):
    """A cell's median is 1000 times its trade plus its town, where a total counts as the last. One cell has no row."""
    trade, town = np.divmod(np.delete(np.arange((trades + 1) * (towns + 1)), towns + 2), towns + 1)
    codes = {
        name: pa.array([f"{name}{each}" for each in values], mask=values == last)
        for name, values, last in (("trade", trade, trades), ("town", town, towns))
    }
    median = 1000.0 * trade + town
    figures = {"p50": median, "p50_low": median - 1, "p50_high": median + 1}
    return Table("large", pa.table(codes | figures), ("trade", "town"))


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    home = Home.from_environment({"VEILPRESS_HOME": str(tmp_path_factory.mktemp("home"))})
    initialise(home)
    pay, figures = pay_table(), {"p50": Figure(MARKUP, "quantile", measured_in=MARKUP)}
    tables = (
        Table(
            "hostile", pay.data, pay.keys, MARKUP, {"p50": MARKUP}, {"job": {"011": MARKUP}}, figures, {"job": MARKUP}
        ),
        Table("people", pa.table({"town": ["Orléans", "Lyon"], "born": [1984, 1990]})),
        Table("empty", pay.data.slice(0, 0), pay.keys),
        large(1000, 100),
    )
    published(home, "odd/tables/2024Q1/r1", result_of(*tables), title=MARKUP)
    withdraw(home, published(home, "odd/tables/2024Q2/r1", title=MARKUP), "wrong", MARKUP)
    for period, total, flag in (("2024Q1", 1_000, None), ("2024Q2", 1_100, None), ("2024Q3", 2_000, "break")):
        published(home, f"staff/tables/{period}/r1", result_of(flagged_table(total, flag)))
    return home.public.root


def visit(page, store, path, view=""):
    page.goto(f"{(store / path / 'index.html').as_uri()}#{view}")


def test_each_flag_stands_in_plain_words_beside_its_figure(page, store):
    visit(page, store, "staff/tables/2024Q1/r1", "q=welders&order=highest")
    expect(page.locator("#answer")).to_contain_text(re.compile("5,000 may be much higherLarge.*Likely 4,600 or more"))
    expect(page.locator("td.figure")).to_have_text(
        [
            "5,000likely 4,600 or moremay be much higher",
            "1,000likely 900 to 1,100",
            "40likely 5 to 90rough estimate, mostly modelled",
            "–not publishedrough estimate",
        ]
    )
    expect(page.locator("#rows .flags dt")).to_have_text(["may be much higher", "rough estimate", "mostly modelled"])
    assert [page.locator(f".range {part}").count() for part in (".dot", ".dot.flagged", ".endless")] == [3, 2, 1]
    page.get_by_role("button", name="033").click()
    expect(page.locator(".headline")).to_have_text("Too uncertain to publish")
    assert "NaN" not in page.locator("#figures").inner_html()


def test_one_rough_interval_does_not_squeeze_the_other_groups(page, home):
    gaps = {"value": [20.0, 25.0, 22.0], "value_low": [18.0, 23.0, -3000.0], "value_high": [22.0, 27.0, 24.0]}
    rows = pa.table({"job": ["a", "b", "c"], **gaps, "value_flag": [None, None, "rough"]})
    published(home, "gaps/tables/2024Q1/r1", result_of(Table("gaps", rows, ("job",))))
    visit(page, home.public.root, "gaps/tables/2024Q1/r1")
    expect(page.locator(".range .dot")).to_have_count(3)
    places = [float(dot.get_attribute("cx").rstrip("%")) for dot in page.locator(".range .dot").all()]
    assert max(places) - min(places) > 15
    assert [line.get_attribute("x2") for line in page.locator(".range .endless").all()] == ["-4.00%"]
    expect(page.locator("#rows")).to_contain_text("likely −3,000 to 24")


def test_a_trend_is_not_drawn_across_a_break_and_copes_with_open_and_empty_figures(page, store):
    visit(page, store, "staff/tables/2024Q2/r1", 'q=bakers&trend=open&beside=["022"]&beside=["033"]&beside=[no')
    expect(page.locator("#trend tr").last).to_contain_text("2,000likely 1,900 to 2,100definition changed")
    drawn = [
        [page.locator(f"g.line-{line} .{part}").count() for part in ("dot", "course", "endless")] for line in "012"
    ]
    assert drawn == [[3, 1, 0], [3, 2, 3], [0, 0, 0]]
    assert "NaN" not in page.locator("#figures").inner_html()


def by_grade(figures, **columns):
    values = {name + end: [10.0, 20.0] for name in figures for end in ("", "_low", "_high")}
    return Table("grades", pa.table({"grade": ["II", "I"], **values, **columns}), ("grade",), figures=figures)


def test_a_search_takes_a_letter_for_a_code_and_the_most_telling_of_the_figures_that_fit(page, home):
    figures = {f"p{rank}": Figure(f"Monthly {rank}", "quantile", level=rank / 100) for rank in (25, 50)}
    figures |= {"mean": Figure("Pay", "mean", weighted=True)}
    figures = {name: replace(each, divisor=12 if each.level else None) for name, each in figures.items()}
    figures |= {name: Figure(f"Employers {name}", name) for name in ("units", "distinct_units")}
    release = published(home, result=result_of(by_grade(figures)))
    for query, shown in {
        "what do I earn in grade I": "^Grade: IPay.*does not cover the sampling error",
        "monthly grade i": "^Grade: IMonthly 50",
        "how many employers": "Employers distinct_units",
    }.items():
        visit(page, home.public.root, release.path, f"q={query}")
        expect(page.locator("#answer")).to_contain_text(re.compile(shown))


@pytest.mark.parametrize(
    ("then", "now"),
    [
        ({"measure": "pay", "measured_in": "kuna"}, {"measure": "pay", "measured_in": "euros"}),
        ({"definition": {"per": 1_000}}, {"definition": {"per": 100_000}}),
    ],
)
def test_a_trend_does_not_join_figures_on_different_scales(page, home, then, now):
    for period, facts in (("2024Q1", then), ("2024Q2", now), ("2024Q3", now)):
        table = by_grade({"value": Figure("Value", "mean", **facts)})
        release = published(home, f"pay/tables/{period}/r1", result_of(table))
    visit(page, home.public.root, release.path, "q=II&trend=open")
    expect(page.locator("#trend td")).to_have_text(["–not comparable", *["10likely exactly 10"] * 2])


def test_a_change_is_shown_only_while_the_release_that_it_is_against_stands(page, home):
    first = published(home, "pay/tables/2024Q1/r1", result_of(by_grade({"p50": Figure("Pay", "quantile")})))
    table = by_grade({name: Figure("Pay", "quantile") for name in ("p50", "p50_change")})
    method = {"tables": {"grades": {"change_since": "2024Q1", "change_since_revision": 1}}}
    release = published(home, "pay/tables/2024Q2/r1", Result("Noise was added.", method, (table,)))
    visit(page, home.public.root, release.path, "q=II&trend=open")
    trend = page.locator("#trend")
    expect(trend).to_contain_text("Change since 2024Q1: +10")
    published(home, "pay/tables/2024Q1/r2", result_of(table))
    page.reload()
    expect(trend).to_contain_text(re.compile("No change is shown.*2024Q1 that have since been replaced"))
    withdraw(home, first, "wrong")
    page.reload()
    expect(trend).to_contain_text("have since been withdrawn")


def test_the_site_works_by_keyboard_on_a_phone(page, store):
    page.set_viewport_size(PHONE)
    visit(page, store, "staff")
    expect(page.locator(".headline")).to_be_visible()

    def tab_to(selector):
        for _ in range(20):
            page.keyboard.press("Tab")
            if page.evaluate("selector => document.activeElement.matches(selector)", selector):
                return
        pytest.fail(f"the keyboard does not reach {selector}")

    tab_to("#search")
    page.keyboard.type("bakers")
    expect(page.locator("#answer h2")).to_have_text("Bakers")
    tab_to("#rows button")
    page.keyboard.press("Enter")
    expect(page.locator("#answer h2")).to_have_text("Welders")
    expect(page.locator("#answer")).to_be_focused()


def test_labels_titles_notices_and_addresses_stay_text(page, store):
    for path, view, holder in (
        ("", "", ".withdrawn"),
        ("odd/tables/2024Q2/r1", "", "#standing"),
        ("odd/tables/2024Q1/r1", "q=011&figure=__proto__&order=constructor&in.region=<b>", "#answer"),
    ):
        visit(page, store, path, view)
        expect(page.locator(holder)).to_contain_text(MARKUP)
        assert (page.locator("img").count(), page.evaluate("window.ran")) == (0, None)
    expect(page.locator("h1")).to_have_text(MARKUP)


def test_tables_without_keys_or_without_rows_can_be_read(page, store):
    visit(page, store, "odd", "table=empty")
    expect(page.locator(".headline")).to_have_text("Too small to publish")
    page.locator("#table").select_option("people")
    page.get_by_label("Find a figure").fill("orleans")
    expect(page.locator("#answer tbody tr")).to_have_text(["Orléans1984"])


def test_any_of_100_000_rows_is_found_without_loading_them_all(page, store):
    parts = []
    page.on("request", lambda request: parts.extend(re.findall(r"large\.\d+\.js", request.url)))
    visit(page, store, "odd", "table=large")
    expect(page.locator(".headline")).to_have_text("1,000,100")
    assert parts == []
    page.get_by_label("Find a figure").fill("trade999 in town42")
    expect(page.locator(".headline")).to_have_text("999,042")
    assert len(parts) == 1 < len(list(store.glob("odd/tables/2024Q1/r1/site/large.*.js")))
    page.locator("#by").select_option("trade")
    page.get_by_role("button", name="Show more of the 1,000").click()
    expect(page.locator("#rows tbody tr")).to_have_count(112)
    page.get_by_label("Find a figure").fill("trade1 town1")
    expect(page.locator(".headline")).to_have_text("Too small to publish")


def test_a_table_past_the_limit_keeps_its_roll_ups_and_claims_nothing_of_the_rest(page, home, monkeypatch):
    monkeypatch.setattr(table_data, "VALUES_A_FILE", 50)
    monkeypatch.setattr(table_data, "MOST_VALUES", 250)
    published(home, result=result_of(large(10, 10)))
    visit(page, home.public.root, "pay", "q=town9")
    expect(page.locator(".headline")).to_have_text("10,009")
    page.get_by_label("Find a figure").fill("trade9 town9")
    expect(page.locator(".headline")).to_have_text("Not on this page")


def test_a_server_that_lets_everything_be_cached_hides_no_withdrawal_and_its_error_page_leads_on(page, home):
    published(home, "pay/tables/2024Q1/r1")
    wrong = published(home, "pay/tables/2024Q2/r1")
    with served(home.public.root, cache_control="max-age=3600", error_page="404.html") as url:
        for path in ("", "pay/"):
            page.goto(f"{url}/{path}")
        expect(page).to_have_title(re.compile("2024Q2"))
        withdraw(home, wrong, "wrong")
        for path, said in {"": "Withdrawn", f"{wrong}/index.html": "withdrawn", "pay/": "quarter 1 of 2024"}.items():
            page.goto(f"{url}/{path}")
            expect(page.locator("main")).to_contain_text(said)
        shutil.rmtree(home.public.root / wrong.path)
        page.goto(f"{url}/{wrong}/#q=welders+north")
        expect(page.get_by_role("heading")).to_have_text("Withdrawn release")
        assert serious_faults(page) == {}
        page.get_by_role("link", name="the latest release, 2024Q1").click()
        expect(page.locator(".headline")).to_have_text("52,000")


def test_pages_that_version_0_1_signed_work_beside_today_s(page, tmp_path, monkeypatch):
    unpack(tmp_path)
    monkeypatch.chdir(tmp_path)
    veilpress.release(SPEC, "2024Q4", product="pay")  # Its 2024Q3 was left half measured.
    home = Home.from_environment()
    withdraw(home, ReleaseId.from_path("wages/pay/2024Q1/r1"), "wrong")
    old, new = (
        veilpress.fetch(home.public.root, "first.pub", product="pay", period=period).query(
            "job == '01' and region == 'north'"
        )
        for period in ("2024Q2", "2024Q4")
    )
    figures = [re.compile(f"2024Q{quarter}.*{int(rows.p50.item() + 0.5):,}") for quarter, rows in ((2, old), (4, new))]

    visit(page, home.public.root, "wages", "q=01+north&trend=open")
    expect(page.locator("#trend tbody tr")).to_have_text(figures)
    visit(page, home.public.root, "wages/pay/2024Q2/r1")
    expect(page.locator("#standing")).to_contain_text("later release: 2024Q4")
    page.get_by_role("button", name="Trend of 01, north").click()
    expect(page.locator(".panel tr")).to_have_text([re.compile("Period"), *figures])
    visit(page, home.public.root, "wages/pay/2024Q1/r1")
    expect(page.locator("#standing")).to_contain_text("withdrawn")
