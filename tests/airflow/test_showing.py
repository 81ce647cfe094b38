"""What approvers and operators are shown. None of this needs Airflow to be running."""

import pytest
from markdown_it import MarkdownIt

from harness.specs import write_spec
from tests.support.releases import frozen
from veilpress.airflow import markdown
from veilpress.airflow.outlook import warning_of_low_budget
from veilpress.airflow.page.chart import chart
from veilpress.airflow.review import review
from veilpress.airflow.wording import in_the_forms_words
from veilpress.pipeline.run import Run
from veilpress.spec.loading import load_spec


@pytest.fixture
def account_after(home, tmp_path):
    """Four quarters fill the 12-month cap, and eight the lifetime cap."""
    spec = load_spec(write_spec(tmp_path))

    def charge(*periods):
        for period in periods:
            home.ledger.charge(Run.of(home, spec, period).request("pay", period.encode().hex(), "5b" * 32))
        return home.ledger.statement().accounts[0]

    return charge


def test_a_budget_is_low_when_the_schedule_is_about_to_be_refused_not_when_a_window_is_full(account_after):
    def warning(*periods):
        return warning_of_low_budget(account_after(*periods), "wages", low=2)

    assert warning("2023Q1", "2023Q2", "2023Q3", "2023Q4", "2024Q1") is None
    assert "lifetime cap has room for 2 more quarters of wages, and would refuse 2025Q1" in warning("2024Q2")
    assert "room for no more quarters" in warning("2024Q3", "2024Q4")
    assert warning_of_low_budget(account_after(), "another_dataset", low=2) is None


def test_a_windows_bars_level_off_and_the_lifetime_caps_keep_rising(account_after):
    account = account_after("2023Q1", "2023Q2", "2023Q3", "2023Q4", "2024Q1")
    window = next(cap for cap in account.caps if cap.months)
    for cap, counted in ((window, [1, 2, 3, 4, 4]), (account.lifetime_cap, [1, 2, 3, 4, 5])):
        heights = [bar.own + bar.earlier for bar in chart(cap).bars]
        assert heights == pytest.approx([100 * 0.095 * number / cap.rho for number in counted])


def test_an_approver_sees_each_figure_with_its_label_and_interval(home):
    (table,) = review(home.private, frozen(home), slice(3, 9)).tables
    assert (table.header, table.length) == (["job", "region", "p50"], 4)
    assert table.rows == [["011 Bakers", "all", "50,500 (50,200 to 50,800)"]]


@pytest.mark.parametrize("audience", ["restricted", "private"])
def test_an_approver_sees_nothing_that_is_not_bound_for_the_public(home, audience):
    assert review(home.private, frozen(home, audience=audience), slice(9)).tables == []


def test_a_label_stays_text_in_markdown():
    label = r"![x](//example.org/x) <b>a</b> | **b** `c` \ &amp; # d"
    tokens = MarkdownIt("commonmark").enable("table").parse(markdown.table(["job"], [[label + "\n\n- e"]]))
    cells = [[(part.type, part.content) for part in token.children] for token in tokens if token.type == "inline"]
    assert cells == [[("text", "job")], [("text", f"{label} - e")]]


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("Give another with --input, or pay for --revision 2.", "Give another with Input, or pay for Revision 2."),
        ("Run it again with --accept-changes.", "Run it again with Accept changes switched on."),
        ('Run "veilpress check SPEC --period 2024Q1" on /a/b--input.csv', None),
    ],
)
def test_a_refusal_names_the_forms_fields_and_leaves_commands_and_paths_alone(message, shown):
    assert in_the_forms_words(message) == (shown or message)
