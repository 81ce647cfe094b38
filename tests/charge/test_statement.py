import json
from pathlib import Path

import pytest

from harness.ledgers import budget, cap, request
from harness.specs import write_spec
from veilpress.errors import LedgerError
from veilpress.spec.periods import Period


@pytest.fixture
def ledger(home):
    return home.ledger


def test_the_json_has_the_fixed_shape(ledger, veilpress):
    assert json.loads(veilpress("budget", "--json").out)["accounts"] == []
    ledger.charge_all([request("2024Q1"), request("2024Q2")])
    printed = veilpress("budget", "--json").out
    [account] = json.loads(printed)["accounts"]
    assert account["name"] == "employers"
    assert account["lifetime"] == {"rho": 0.19, "epsilon": pytest.approx(3.04376, abs=1e-5), "delta": 1e-6}
    assert [(each["epsilon"], each["months"], each["spent"]) for each in account["caps"]] == [
        (4.5, 12, 0.19),
        (7, None, 0.19),
    ]
    fixed = {"dataset": "payroll", "product": "pay", "period": "2024Q2", "revision": 1, "rho": 0.095}
    assert fixed.items() <= account["charges"][1].items()
    assert not any(private in printed for private in ("rows of", "plan of", "first snapshot"))


def test_the_text_shows_what_is_left_and_when_it_runs_out(ledger, veilpress):
    assert "Nothing has been charged" in veilpress("budget").out
    ledger.charge(request("2024Q1"))
    ledger.record_refusal("employers", "payroll", "2024Q2", "Bad \x1b[2J\x00 \ud800 rows")
    ledger.record_note("employers", "payroll", "planning on the real extract")
    printed = veilpress("budget").out
    for words in ("0.289", "0.7406", "runs out in 2026Q1", "payroll/pay/2024Q1/r1", "planning on", "Bad  [2J"):
        assert words in printed


def test_each_cap_shows_its_use_period_by_period(ledger):
    ledger.charge_all([request(period) for period in ("2025Q1", "2024Q1", "2024Q2", "2026Q2")])
    window, lifetime = ledger.statement().accounts[0].caps
    assert [each.period for each in window.periods] == ["2024Q1", "2024Q2", "2025Q1", "2026Q2"]
    assert [each.used for each in window.periods] == [0.095, 0.19, 0.19, 0.095]
    assert [each.used for each in lifetime.periods] == [0.095, 0.19, 0.285, 0.38]


@pytest.mark.parametrize(
    ("caps", "costs"),
    [
        ([cap(4.5, months=12), cap(7)], {"2015Q1": "0.095"}),
        ([cap(4.5, months=12), cap(20)], {"2015Q1": "0.1"}),
        ([cap(7)], {"2015Q1": "0.1", "2015-02": "0.03", "2014": "0.2"}),
        ([cap(4.5, months=12), cap(20)], {"2015Q1": "0.05", "2015-03": "0.013"}),
        ([cap(20), cap(3, product="p1")], {"2015Q1": "0.1", "2015-03": "0.04"}),
    ],
)
def test_the_forecast_names_the_period_that_is_then_refused(ledger, caps, costs):
    def asked(number, period, rho):
        return request(period, rho, dataset=f"d{number}", product=f"p{number}", budget=budget(*caps))

    streams = [(number, Period.parse(period), rho) for number, (period, rho) in enumerate(costs.items())]
    ledger.charge_all([asked(*stream) for stream in streams])
    forecast = Period.parse(ledger.statement().accounts[0].runs_out)
    coming = [asked(number, period.shifted(step), rho) for number, period, rho in streams for step in range(1, 30)]
    ledger.preview([each for each in coming if each.release.period.last_month < forecast.last_month])
    with pytest.raises(LedgerError, match="needs"):
        ledger.preview([each for each in coming if each.release.period.last_month <= forecast.last_month])


def test_queries_and_abandoned_products_are_no_part_of_the_schedule(ledger):
    ledger.charge(request("2024Q1", "0.3", product="query", kind="query"))
    assert ledger.statement().accounts[0].runs_out is None
    ledger.charge_all([request("2020Q1", "0.3", product="old"), request("2024Q1", "0.000001")])
    assert ledger.statement().accounts[0].runs_out is None


def test_a_product_that_is_behind_is_named_with_the_forecast_if_it_catches_up(ledger):
    ledger.charge_all([request("2020Q1", "0.09", product="old"), request("2024Q1", "0.000001")])
    (account,) = ledger.statement().accounts
    assert (account.lagging, account.runs_out_with_lagging) == (("payroll/old/2020Q1/r1",), "2022Q2")
    assert "leaves out what stopped at payroll/old/2020Q1/r1. With that, it runs out in 2022Q2" in str(
        ledger.statement()
    )


def test_the_fullest_window_is_shown_beside_the_latest(ledger):
    ledger.charge_all([request("2022Q1", "0.36"), request("2024Q1", "0.085")])
    window = next(cap for cap in ledger.statement().accounts[0].caps if cap.months)
    assert (window.left, window.fullest_left) == pytest.approx((0.299, 0.024), abs=1e-3)
    assert "fullest in 2022-01 to 2022-12, with 0.02398 left" in str(ledger.statement())


def test_a_release_shows_how_far_it_got(ledger):
    releases = [ledger.charge(request(f"2024-0{month}", "0.01")).release for month in range(1, 7)]
    for release in releases[1:]:
        ledger.mark_round(release, 0, "digest")
    for release in releases[2:]:
        ledger.decide(release, release != releases[2], "approver")
    for release in releases[4:]:
        ledger.record_published(release, "manifest")
    ledger.withdraw(releases[5], "Wrong")
    states = [line.state for line in ledger.statement().accounts[0].charges]
    assert states == ["charged", "drawn", "rejected", "approved", "published", "withdrawn"]


def test_the_command_amends_caps_and_allows_reuse(ledger, veilpress, tmp_path):
    ledger.charge(request("2024Q1", dataset="wages", fingerprint="rows"))
    spec = write_spec(tmp_path, ("epsilon: 7.0", "epsilon: 9.0"))
    assert veilpress("budget", "amend", spec).code == 2
    assert veilpress("budget", "amend", spec, "--reason", "Agreed", "--allow-reuse", "2024-01").code == 2
    outcome = veilpress("budget", "amend", spec, "--reason", "Agreed", "--allow-reuse", "2024Q2")
    assert outcome.code == 0
    assert "from ε 7, δ 1e-06 to ε 9" in outcome.out
    assert "(Agreed)" in veilpress("budget").out
    ledger.charge(request("2024Q2", dataset="wages", fingerprint="rows"))


def test_the_commands_notice_a_deleted_ledger_and_rebuild_it(home, ledger, veilpress):
    home.secret("fingerprint")  # As the reading of an extract would have.
    ledger.charge(request("2024Q1"))
    before = veilpress("budget", "--json").out
    assert veilpress("ledger", "verify").code == 0
    Path(home.folder, "ledger.db").unlink()
    assert (veilpress("budget").code, veilpress("ledger", "verify").code) == (4, 5)
    veilpress("init")
    assert veilpress("budget").code == 4
    assert "Events restored: 2" in veilpress("ledger", "rebuild").out
    assert veilpress("budget", "--json").out == before
