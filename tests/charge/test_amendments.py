import pytest

from harness.ledgers import budget, cap, request
from veilpress.charge.ledger import Amendment
from veilpress.errors import LedgerError, UsageError


def cap_names(ledger):
    return [each.name for each in ledger.statement().accounts[0].caps]


def test_editing_a_spec_loosens_nothing_until_an_amendment(site, ledger):
    ledger.charge(request("2024Q1", "0.38"))
    for looser in (budget(cap(9, months=12), cap(9)), budget(cap(7))):
        with pytest.raises(LedgerError, match="12-month cap"):
            ledger.charge(request("2024Q2", budget=looser))
    raised = budget(cap(9, months=12), cap(7))
    assert "The ledger's cap applies" in str(ledger.preview([request("2025Q2", budget=raised)]))
    with pytest.raises(UsageError, match="reason"):
        ledger.amend(Amendment("payroll", raised, ""))
    said = ledger.amend(Amendment("payroll", raised, "Agreed in March"))
    assert said == ["Changed the 12-month cap from ε 4.5, δ 1e-06 to ε 9, δ 1e-06."]
    ledger.charge(request("2024Q2", budget=raised))
    assert [entry.type for entry in site.mirror()] == ["caps", "charge", "caps", "charge"]
    assert ledger.statement().accounts[0].amendments[-1].reason == "Agreed in March"


@pytest.mark.parametrize("tighter", [budget(cap(3)), budget(cap(7), cap(3, months=6))])
def test_a_tighter_cap_in_a_spec_binds_that_spec_and_says_so(ledger, tighter, caplog):
    ledger.charge(request("2024Q1"))
    with pytest.raises(LedgerError, match="spec’s own"):
        ledger.charge(request("2024Q2", budget=tighter))
    ledger.charge(request("2024Q2", "0.001", budget=tighter))
    assert "held to it too" in caplog.text
    ledger.charge(request("2024Q2", dataset="hours"))


def test_an_amendment_drops_a_shared_accounts_caps_only_on_request(ledger):
    ledger.charge(request("2024Q1"))
    assert "Kept the 12-month cap" in ledger.amend(Amendment("hours", budget(cap(8)), "More"))[0]
    assert sorted(cap_names(ledger)) == ["12-month cap", "lifetime cap"]
    assert ledger.amend(Amendment("hours", budget(cap(8)), "Fewer", drop_caps=True)) == ["Dropped the 12-month cap."]
    assert cap_names(ledger) == ["lifetime cap"]


def test_a_cap_that_is_added_or_lowered_counts_all_that_was_spent(ledger):
    ledger.charge(request("2024Q1"))
    said = ledger.amend(Amendment("payroll", budget(cap(7), cap(1, product="pay")), "Stop the tables"))
    assert "is spent already" in said[-1]
    with pytest.raises(LedgerError, match='for the product "pay" on "employers" has 0 left'):
        ledger.charge(request("2025Q2", "0.001"))
    assert ledger.charge(request("2024Q1")).position == 2


def test_a_dry_run_and_an_amendment_that_changes_nothing_record_nothing(site, ledger):
    ledger.charge(request("2024Q1"))
    before = site.back_up()
    assert "Dropped the 12-month cap." in ledger.amend(Amendment("payroll", budget(cap(9)), "Try"), dry_run=True)
    assert "nothing was recorded" in ledger.amend(Amendment("payroll", budget(cap("7.0"), cap(4.5, months=12)), "?"))[0]
    assert site.back_up() == before
