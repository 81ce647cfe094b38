"""Costs that are a share of the lifetime cap, and the warning of a schedule that ends soon."""

from fractions import Fraction

import pytest
from pydantic import ValidationError

from harness.ledgers import budget, cap, request
from veilpress.charge.accounting import rho_for
from veilpress.charge.ledger import Amendment
from veilpress.charge.pricing import cost_of
from veilpress.errors import LedgerError
from veilpress.spec.budget import CostSpec
from veilpress.spec.periods import Period

on_sqlite = pytest.mark.parametrize("site", ["sqlite"], indirect=True)
FIRST = Period.parse("2010Q1")


def paced(period, *caps, share="0.8", periods=40, **changes):
    cost, terms = CostSpec(share=share, periods=periods), budget(*caps or [cap(7)])
    return request(period, budget=terms, cost=cost_of(cost, terms), relative_cost=cost, **changes)


@pytest.mark.parametrize("periods", [3, 7, 40, 120, 1199])
@pytest.mark.parametrize("reserve", [0, 4e-7])
def test_a_whole_share_fits_its_periods_exactly(periods, reserve):
    rho = cost_of(CostSpec(share=1, periods=periods), budget(cap(7, delta_reserve=reserve))).rho
    whole = rho_for(7, Fraction(1, 10**6) - Fraction(str(reserve)))
    assert whole * (1 - Fraction(1, 10**11)) < periods * rho <= whole


@on_sqlite
def test_forty_linked_releases_fit_and_the_next_does_not(ledger):
    def linked(number):
        return paced(FIRST.shifted(number), share=1, also_reads=(FIRST.shifted(number - 1),))

    assert ledger.preview([linked(0)]).short_schedules == ()
    ledger.charge_all([linked(number) for number in range(40)])
    with pytest.raises(LedgerError, match="lifetime cap"):
        ledger.charge(linked(40))


def test_a_share_is_of_the_tighter_cap_and_a_charge_outlasts_amendments(ledger):
    def charged(period, epsilon):
        return ledger.charge(paced(period, cap(epsilon))).cost

    def share_of(epsilon):
        return paced("2024Q1", cap(epsilon)).cost

    assert [charged("2024Q1", 7), charged("2024Q2", 70), charged("2024Q3", 5)] == [share_of(each) for each in (7, 7, 5)]
    said = ledger.amend(Amendment("payroll", budget(cap(9)), "Agreed", costs={"pay": CostSpec(share=0.8, periods=40)}))
    assert f"now costs ρ {float(share_of(9).rho):.4g}" in said[-1]
    assert [charged("2024Q1", 9), charged("2024Q4", 9)] == [share_of(7), share_of(9)]
    ledger.amend(Amendment("payroll", budget(cap(1e-6)), "No more"))
    assert charged("2024Q1", 1e-6) == share_of(7)


@pytest.mark.parametrize(
    "keys", [{"share": 0.5}, {"periods": 4}, {"rho": 1, "share": 0.5, "periods": 4}, {"share": 80, "periods": 4}]
)
def test_a_share_needs_its_periods_and_nothing_else(keys):
    with pytest.raises(ValidationError):
        CostSpec(**keys)


@on_sqlite
@pytest.mark.parametrize(
    ("asked", "said"),
    [
        (request("2010Q1"), "after 8 quarters: the lifetime cap would refuse 2012Q1"),
        (request("2010Q1", "0.1"), "after 3 quarters: the 12-month cap would refuse 2010Q4"),
        (paced("2010Q1", share=1, periods=19), "after 19 quarters"),
        (paced("2010Q1", share=1, periods=20), None),
        (paced("2010-01", share=1, periods=59), "periods: 120"),
        (paced("2010Q1", cap(7), cap(5, product="pay")), "The cost plans for 40"),
        (request("2010Q1", "0.3", kind="query"), None),
    ],
)
def test_only_the_first_release_warns_of_a_short_schedule(site, ledger, asked, said):
    warnings = ledger.preview([asked]).short_schedules
    assert [said in each for each in warnings] == [True] * bool(said)
    assert site.open(url=f"sqlite:///{site.folder}/none.db").short_schedules([asked]) == warnings
    ledger.charge(asked)
    assert ledger.preview([asked]).short_schedules == ()


@on_sqlite
def test_the_warning_counts_the_other_datasets_even_of_a_series_that_starts_with_a_backfill(ledger):
    ledger.charge(paced("2010Q1"))
    (warning,) = ledger.preview([paced("2008Q1", dataset="hours")]).short_schedules
    assert "after 29 quarters" in warning


@on_sqlite
def test_shares_that_fill_the_cap_leave_nothing_and_the_refusal_offers_only_what_can_help(ledger):
    *fitting, refused = (paced(str(FIRST.shifted(each)), share="1", periods=7) for each in range(8))
    with pytest.raises(LedgerError, match=r"has 0 left after the other charges.*Release fewer periods"):
        ledger.preview([*fitting, refused])
    for each in fitting:
        ledger.charge(each)
    assert ledger.statement().accounts[0].lifetime_cap.left == 0
    with pytest.raises(LedgerError, match=r"has 0 left\. Nothing was charged. No lower cost would fit, so end"):
        ledger.charge(refused)


@on_sqlite
def test_the_period_or_range_that_first_passes_the_plan_is_warned_of(ledger):
    asked = [paced(str(FIRST.shifted(each)), share="0.01", periods=2) for each in range(4)]
    assert "plans for 2 periods, and this brings it to 4" in str(ledger.preview(asked))
    warned = []
    for each in asked:
        warned.append(bool(ledger.preview([each]).short_schedules))
        ledger.charge(each)
    assert warned == [False, False, True, False]
