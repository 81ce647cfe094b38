from dataclasses import replace
from datetime import UTC, datetime
from fractions import Fraction

import pytest

from harness.ledgers import budget, cap, release, request
from veilpress.charge.accounting import rho_for
from veilpress.charge.cost import ORDERS, Cost
from veilpress.charge.ledger import Amendment, RevisionTakenError
from veilpress.errors import LedgerError, UsageError
from veilpress.spec.periods import Period

YEAR = ("2024Q1", "2024Q2", "2024Q3", "2024Q4")


def test_a_retry_gets_the_first_charge_with_all_that_it_pinned(site, ledger):
    first = ledger.charge(request("2024Q2", previous=release("2024Q1")))
    before = site.back_up(), site.public.get("ledger/employers.jsonl")
    again = site.open().charge(request("2024Q2", snapshot="other bytes, same rows", previous=None))
    assert again == first == ledger.find(release("2024Q2"))
    assert (again.snapshot, again.previous) == ("first snapshot", release("2024Q1"))
    assert (again.cost, again.loss.rho) == (Cost(Fraction(19, 200)), 0.095)
    assert (site.back_up(), site.public.get("ledger/employers.jsonl")) == before


def test_another_plan_or_extract_is_a_new_revision_and_is_charged_in_full(ledger):
    ledger.charge(request("2024Q1"))
    for change in ({"plan": "another"}, {"fingerprint": "corrected"}):
        with pytest.raises(RevisionTakenError, match="--revision 2"):
            ledger.charge(request("2024Q1", **change))
    with pytest.raises(LedgerError, match=r"skip a revision.*--revision 2") as skipped:
        ledger.charge(request("2024Q1", revision=3))
    assert not isinstance(skipped.value, RevisionTakenError)
    assert ledger.charge(request("2024Q1", revision=2, fingerprint="corrected")).loss.rho == 0.19
    with pytest.raises(RevisionTakenError, match="--revision 3"):
        ledger.charge(request("2024Q1", plan="another"))


def test_a_steady_schedule_passes_the_window_and_ends_at_the_lifetime_cap(ledger):
    for period in YEAR:
        ledger.charge(request(period))
    with pytest.raises(LedgerError) as refusal:
        ledger.charge(request("2024Q4", revision=2))
    assert str(refusal.value).startswith(
        '2024Q4 needs ρ 0.095, and the 12-month cap on "employers" has 0.00398 left in 2024-01 to 2024-12. '
        "Nothing was charged."
    )
    for period in YEAR:
        ledger.charge(request(period.replace("2024", "2025")))
    with pytest.raises(LedgerError, match="lifetime cap"):
        ledger.charge(request("2026Q1"))


def test_a_backfill_is_held_to_the_windows_of_later_periods(ledger):
    ledger.charge(request("2024Q4", "0.3"))
    with pytest.raises(LedgerError, match="2024-01 to 2024-12"):
        ledger.charge(request("2024Q1"))
    assert ledger.charge(request("2023Q4")).loss.rho == 0.395


def test_a_release_counts_once_in_each_window_that_any_of_its_periods_touches(ledger):
    ledger.charge(request("2024Q1", "0.3", also_reads=(Period.parse("2023Q4"), Period.parse("2020Q1"))))
    for period in ("2020Q4", "2023Q1", "2024Q4"):
        with pytest.raises(LedgerError, match="12-month cap"):
            ledger.charge(request(period))
    ledger.charge(request("2022Q1"))
    ledger.charge(request("2024Q2", "0.08"))


def test_a_monthly_dataset_shares_its_windows_with_a_quarterly_one(ledger):
    ledger.charge(request("2024Q1", "0.3"))
    with pytest.raises(LedgerError, match="2024-03 to 2025-02"):
        ledger.charge(request("2025-02", dataset="hours"))
    assert ledger.charge(request("2025-03", dataset="hours")).loss.rho == 0.395


def test_a_cap_is_exact(ledger):
    whole = rho_for(1, 1e-6)
    for period in YEAR[:3]:
        ledger.charge(request(period, whole / 3, budget=budget(cap(1))))
    with pytest.raises(LedgerError, match="has 0 left"):
        ledger.charge(request("2024Q4", Fraction(1, 10**40), budget=budget(cap(1))))


def test_caps_for_a_product_and_an_analyst_count_only_their_own(ledger):
    caps = budget(cap(9), cap(4.5, product="pay"), cap(4.5, product="model"), cap(1, analyst="first"))
    for product in ("pay", "model"):
        ledger.charge(request("2024Q1", rho_for(4.5, 1e-6), product=product, budget=caps))
        with pytest.raises(LedgerError, match=f'for the product "{product}"'):
            ledger.charge(request("2024Q2", "0.001", product=product, budget=caps))
    ledger.charge(request("2024Q1", "0.02", 1, product="query", analyst="first", budget=caps))
    with pytest.raises(LedgerError, match='for the analyst "first"'):
        ledger.charge(request("2024Q1", "0.02", 2, product="query", analyst="first", budget=caps))
    ledger.charge(request("2024Q1", "0.02", 2, product="query", analyst="second", budget=caps))


def test_a_mechanisms_own_delta_needs_a_reserve(ledger):
    cost = Cost(Fraction(1, 100), Fraction(1, 10**7))
    with pytest.raises(LedgerError, match=r"needs δ 1e-07, and the delta_reserve of the 12-month cap"):
        ledger.charge(request("2024Q1", cost=cost))
    reserved = budget(cap(4.5, delta_reserve=2e-7))
    for period in YEAR[:2]:
        ledger.charge(request(period, cost=cost, budget=reserved))
    with pytest.raises(LedgerError, match="needs δ"):
        ledger.charge(request("2024Q3", cost=cost, budget=reserved))
    assert ledger.statement().accounts[0].lifetime_cap.rho == float(rho_for(4.5, 8e-7))


def test_a_curve_is_stored_exactly_and_shares_a_cap_with_rho(ledger):
    curve = Cost(curve=tuple(Fraction(order * 0.3) for order in ORDERS))
    ledger.charge(request("2024Q1", product="model", cost=curve))
    assert ledger.find(release("2024Q1", product="model")).cost == curve
    with pytest.raises(LedgerError, match="12-month cap"):
        ledger.charge(request("2024Q1"))
    assert ledger.charge(request("2024Q1", "0.08")).loss.rho == pytest.approx(0.38, rel=0.01)


def test_a_period_that_has_not_begun_is_refused(ledger):
    now = Period.containing(datetime.now(UTC).date(), "month")
    for early in (request(now.shifted(2)), request(now, also_reads=(now.shifted(2),))):
        with pytest.raises(LedgerError, match="has not begun"):
            ledger.charge(early)
    ledger.charge(request(now))


def test_products_are_charged_all_or_none(site, ledger):
    both = [request("2024Q1", "0.2"), request("2024Q1", "0.2", product="hours")]
    for attempt in (ledger.preview, ledger.charge_all):
        with pytest.raises(LedgerError, match="after the other charges of this run"):
            attempt(both)
    assert not any(site.back_up().values())


def test_a_preview_says_what_would_be_left_and_writes_nothing(site, ledger):
    ledger.charge(request("2024Q1"))
    before = site.back_up(), site.private.keys(), site.public.get("ledger/employers.jsonl")
    preview = ledger.preview([request("2024Q1", fingerprint=""), request("2024Q2", fingerprint="")])
    assert [(item.rho, item.already_charged) for item in preview.items] == [(0, True), (0.095, False)]
    assert [round(left.rho, 3) for left in preview.left] == [0.194, 0.646]
    assert "payroll/pay/2024Q2/r1 costs ρ 0.095" in str(preview)
    assert 'ρ 0.6456 of 0.8356 under the lifetime cap on "employers"' in str(preview)
    assert (site.back_up(), site.private.keys(), site.public.get("ledger/employers.jsonl")) == before


def test_a_dataset_is_bound_to_its_account_for_good(ledger):
    ledger.charge(request("2024Q1"))
    with pytest.raises(LedgerError, match='bound to the account "employers"'):
        ledger.charge(request("2024Q2", budget=budget(account="fresh")))
    with pytest.raises(LedgerError, match='bound to the account "employers"'):
        ledger.amend(Amendment("payroll", budget(account="fresh"), "A fresh start"))


@pytest.mark.parametrize(
    ("again", "words"),
    [
        (request("2024Q2"), "the period or the extract"),
        (request("2024Q1", dataset="renamed"), "renamed"),
        (request("2024Q1", dataset="other", plan="other", budget=budget(account="fresh")), 'account "employers"'),
    ],
)
def test_rows_are_used_again_only_after_an_amendment_for_that_period(ledger, again, words):
    ledger.charge(request("2024Q1", fingerprint="rows"))
    again = replace(again, fingerprint="rows")
    ledger.amend(Amendment(again.release.dataset, again.budget, "Elsewhere", allow_reuse=(Period.parse("2023Q1"),)))
    with pytest.raises(LedgerError, match=f"{words}.*--allow-reuse {again.release.period}"):
        ledger.charge(again)
    ledger.amend(Amendment(again.release.dataset, again.budget, "Meant", allow_reuse=(again.release.period,)))
    assert ledger.charge(again).rho == 0.095
    ledger.charge(request("2024Q1", revision=2, fingerprint="rows"))


def test_two_datasets_may_read_the_same_rows_by_different_plans(ledger):
    ledger.charge(request("2024Q1", fingerprint="rows"))
    assert ledger.charge(request("2024Q1", dataset="forecast", plan="a model", fingerprint="rows")).loss.rho == 0.19


def test_microdata_costs_nothing_and_is_recorded_as_outside_the_promise(site, ledger):
    ledger.charge(request("2024Q1", rho_for(4.5, 1e-6)))
    ledger.charge(request("2024Q1", "0", product="research", kind="microdata", outside_promise=True))
    assert site.mirror()[-1].fields["outside_promise"] is True
    assert "outside the promise" in str(ledger.statement())


def test_nothing_is_refunded(ledger):
    first, second = (ledger.charge(request(period, "0.19")).release for period in YEAR[:2])
    ledger.record_published(first, "a" * 64)
    assert ledger.published("payroll", "pay") == [first]
    with pytest.raises(UsageError, match="reason"):
        ledger.withdraw(first, " ")
    for reason in ("A wrong extract", "Said twice"):
        ledger.withdraw(first, reason)
    ledger.decide(second, False, "approver")
    assert (ledger.published("payroll", "pay"), ledger.withdrawal(first)) == ([], "A wrong extract")
    with pytest.raises(LedgerError, match="12-month cap"):
        ledger.charge(request("2024Q3"))


def test_the_first_mark_decision_and_manifest_stand(ledger):
    charged = ledger.charge(request("2024Q1")).release
    assert (ledger.rounds(charged), ledger.decision(charged)) == ({}, None)
    for _ in range(2):
        ledger.mark_round(charged, 0, "zero")
        ledger.mark_round(charged, 1, "one")
        ledger.record_published(charged, "manifest")
    with pytest.raises(LedgerError, match="other content"):
        ledger.mark_round(charged, 1, "redrawn")
    with pytest.raises(LedgerError, match="another manifest"):
        ledger.record_published(charged, "replaced")
    assert ledger.decide(charged, False, "approver") == ledger.decide(charged, True, "steward")
    assert (ledger.decision(charged).approved, ledger.decision(charged).by) == (False, "approver")
    assert ledger.rounds(charged) == {0: "zero", 1: "one"}


def test_nothing_is_confirmed_or_marked_without_a_charge(ledger):
    with pytest.raises(LedgerError, match="has not been charged"):
        ledger.confirm(release("2024Q1"))
    with pytest.raises(LedgerError, match="has not been charged"):
        ledger.mark_round(release("2024Q1"), 0, "zero")
