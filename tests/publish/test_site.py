"""The consumer site in a real browser."""

import re

import numpy as np
import pyarrow as pa
import pytest
from playwright.sync_api import expect

from tests.support.releases import flagged_table, pay_table, published, result_of
from tests.support.web import served
from veilpress.home import Home
from veilpress.pipeline.setup import initialise
from veilpress.publish.releasing import withdraw
from veilpress.publish.result import Table
from veilpress.publish.site.table_data import table_script

MARKUP = """</script><img src=x onerror="window.ran=1"> {{ 7*7 }}"""


def large(rows):
    median = 1000.0 + np.arange(rows)
    codes = pa.array(np.arange(rows), mask=np.arange(rows) == rows - 1).cast(pa.string())
    return Table(
        "large", pa.table({"job": codes, "p50": median, "p50_low": median - 1, "p50_high": median + 1}), ("job",)
    )


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    home = Home.from_environment({"VEILPRESS_HOME": str(tmp_path_factory.mktemp("home"))})
    initialise(home)
    for path, median in {"2024Q1/r1": 1, "2024Q1/r2": 41_000, "2024Q2/r1": 2, "2024Q3/r1": 43_000}.items():
        release = published(home, f"pay/tables/{path}", result_of(pay_table(float(median))))
        if median == 2:
            withdraw(home, release, "wrong", MARKUP)
    hostile = pay_table(name="hostile")
    tables = (
        Table("hostile", hostile.data, hostile.keys, MARKUP, {"p50": MARKUP}, {"job": {"011": MARKUP}}),
        Table("people", pa.table({"town": ["Orléans", "Lyon"], "born": [1984, 1990]})),
        Table("empty", hostile.data.slice(0, 0), hostile.keys),
        large(5_000),
    )
    published(home, "odd/tables/2024Q1/r1", result_of(*tables), title=MARKUP)
    for period, total, flag in (("2024Q1", 1_000, None), ("2024Q2", 1_100, None), ("2024Q3", 2_000, "break")):
        published(home, f"staff/tables/{period}/r1", result_of(flagged_table(total, flag)))
    return home.public.root


@pytest.fixture(autouse=True)
def _no_script_fails(request):
    errors = []
    if "page" in request.fixturenames:
        request.getfixturevalue("page").on("pageerror", lambda error: errors.append(error))
    yield
    assert errors == []


def rows(page):
    return page.locator("#rows > table > tbody > tr:not(.detail), #rows > .scroll tbody > tr")


@pytest.mark.parametrize("scheme", ["file", "http"])
def test_a_reader_finds_a_figure_and_its_trend_and_the_site_calls_no_other(page, site, scheme):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    with served(site) as url:
        root = site.as_uri() if scheme == "file" else url
        page.goto(f"{root}/index.html")
        page.get_by_role("link", name="Open the latest, 2024Q3").first.click()
        expect(rows(page)).to_have_count(4)
        page.get_by_label("Search").fill("SOUTH baker")
        expect(rows(page)).to_have_count(1)
        expect(rows(page)).to_contain_text("44,00043,700 to 44,300")
        page.get_by_role("button", name="Trend of Bakers, south").click()
        expect(page.locator(".panel tr")).to_have_text([re.compile(s) for s in ("Period", "Q142,000", "Q344,000")])
        expect(page.locator(".trend circle")).to_have_count(2)
    assert [each for each in asked if not each.startswith(root)] == []


def test_the_site_works_by_keyboard_on_a_phone(page, site):
    page.set_viewport_size({"width": 340, "height": 700})
    page.goto((site / "pay/tables/2024Q3/r1/index.html").as_uri())
    expect(rows(page)).to_have_count(4)

    def tab_to(selector):
        for _ in range(20):
            page.keyboard.press("Tab")
            if page.evaluate("selector => document.activeElement.matches(selector)", selector):
                return
        pytest.fail(f"the keyboard does not reach {selector}")

    tab_to("#search")
    page.keyboard.type("weld")
    tab_to("#rows button")
    page.keyboard.press("Enter")
    expect(page.locator(".panel")).to_contain_text("43,000")
    assert page.evaluate("document.documentElement.scrollWidth") <= 340


def test_charts_put_each_figure_where_their_axis_says(page, site):
    page.goto((site / "pay/tables/2024Q3/r1/index.html").as_uri())
    expect(rows(page)).to_have_count(4)
    ticks = {tick.text_content(): tick.get_attribute("x") for tick in page.locator(".axis text").all()}
    dots = [dot.get_attribute("cx") for dot in page.locator(".range circle").all()]
    assert dots[:3] == [ticks["43K"], ticks["44K"], ticks["45K"]]
    page.locator("#filters select").nth(1).select_option(label="All together")
    expect(rows(page)).to_have_text([re.compile("Bakers011All43,500")])


def test_each_flag_stands_in_plain_words_beside_its_figure(page, site):
    page.goto((site / "staff/tables/2024Q1/r1/index.html").as_uri())
    figures = ["1,000900 to 1,100", "5,0004,600 or moremay be much higher", "–not publishedrough estimate"]
    expect(page.locator("td.figure")).to_have_text([*figures, "405 to 90rough estimate, mostly modelled"])
    expect(page.locator("#flags dt")).to_have_text(["may be much higher", "rough estimate", "mostly modelled"])
    drawn = [page.locator(f".range {part}").count() for part in ("circle", "circle.flagged", ".endless")]
    assert drawn == [3, 2, 1]
    assert "NaN" not in page.locator("#rows").inner_html()
    page.get_by_label("View").select_option(label="All columns")
    expect(rows(page).nth(1).locator("td")).to_have_text(["Welders022", "5000may be much higher", "4600", ""])
    page.get_by_label("Search").fill("bakers")
    expect(page.locator("#flags")).to_be_empty()


def test_a_trend_is_not_drawn_across_a_break_and_copes_with_open_and_empty_figures(page, site):
    page.goto((site / "staff/tables/2024Q2/r1/index.html").as_uri())
    for job in ("Bakers", "Welders", "033"):
        page.get_by_role("button", name=f"Trend of {job}").click()
    expect(page.locator(".trend")).to_have_count(3)
    broken, endless, empty = page.locator(".panel").all()
    assert [len(line.get_attribute("points").split()) for line in broken.locator(".course").all()] == [2, 1]
    expect(broken.locator("tr").last).to_contain_text("2,000definition changed")
    assert (endless.locator(".endless").count(), empty.locator("circle").count()) == (3, 0)
    assert "NaN" not in page.locator("#rows").inner_html()


def test_an_old_page_says_what_has_happened_since(page, site):
    for path, said in {
        "2024Q1/r1": "replaced by revision 2",
        "2024Q1/r2": "later release: 2024Q3",
        "2024Q2/r1": "withdrawn",
    }.items():
        page.goto((site / "pay/tables" / path / "index.html").as_uri())
        expect(page.locator("#standing")).to_contain_text(said)


def test_labels_titles_and_notices_stay_text(page, site):
    for path, holder in {
        "": ".withdrawn",
        "pay/tables/2024Q2/r1": "#standing",
        "odd/tables/2024Q1/r1": "#rows",
    }.items():
        page.goto((site / path / "index.html").as_uri())
        expect(page.locator(holder)).to_contain_text(MARKUP)
        assert (page.locator("img").count(), page.evaluate("window.ran")) == (0, None)
    expect(page.locator("h1")).to_have_text(MARKUP)


def test_tables_of_other_shapes_and_sizes_can_be_read(page, site):
    page.goto((site / "odd/tables/2024Q1/r1/index.html").as_uri())
    page.locator("#table").select_option("empty")
    expect(page.locator("#count")).to_contain_text("no rows")
    page.locator("#table").select_option("large")
    expect(page.locator("#count")).to_contain_text("5,000 of 5,000")
    page.get_by_label("Order").select_option(label="Highest first")
    expect(rows(page).first).to_contain_text("5,999")
    page.get_by_role("button", name="Show more").click()
    expect(rows(page)).to_have_count(125)
    page.locator("#table").select_option("people")
    page.get_by_label("Search").fill("orleans")
    expect(rows(page)).to_have_text(["Orléans1984"])


def test_a_million_rows_are_cut_to_a_page_s_worth_that_keeps_the_roll_up():
    script = table_script("pay/tables/2024Q1/r1", large(1_000_000))
    assert len(script) < 6_000_000
    assert b'"rows":1000000' in script
    assert b",1000999.0]" in script
