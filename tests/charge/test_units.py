import json

import pytest

from harness.ledgers import budget, request
from veilpress.charge.ledger import Amendment
from veilpress.charge.units import ProtectedUnit
from veilpress.errors import LedgerError

EMPLOYER, ROW = ProtectedUnit("employer", "employerid"), ProtectedUnit("row")


def allow(ledger, dataset, unit):
    return ledger.amend(Amendment(dataset, budget(), "A private reason", allow_unit=unit))


def mirrored(site):
    return [json.loads(line) for line in site.public.get("ledger/employers.jsonl").splitlines()[:-1]]


def test_a_unit_changes_only_by_an_amendment_that_the_mirror_shows(ledger, site):
    ledger.charge(first := request("2024Q1", unit=EMPLOYER))
    ledger.charge(request("2024Q2", unit=ProtectedUnit("firm", "employerid")))
    for other in (ROW, ProtectedUnit("firm", "employeeid")):
        with pytest.raises(LedgerError, match='bound to the unit "firm"'):
            ledger.charge(request("2024Q1", revision=2, unit=other))
    assert "needs no amendment" in allow(ledger, "payroll", EMPLOYER)[0]
    assert {entry["format"] for entry in mirrored(site)} == {1}

    allow(ledger, "payroll", ROW)
    shown = {"type": "unit", "format": 2, "dataset": "payroll", "unit": "row", "was": "firm", "mixed_with": []}
    assert shown.items() <= mirrored(site)[-1].items()
    assert 'no longer holds for its earlier unit "firm"' in str(ledger.statement())
    ledger.charge(request("2024Q1", revision=2, unit=ROW))
    ledger.charge(first)
    with pytest.raises(LedgerError, match='bound to the unit "row"'):
        ledger.charge(request("2024Q3", unit=EMPLOYER))
    assert ledger.verify().not_copied == 0
    assert not any(word in json.dumps(mirrored(site)) for word in ("employerid", "private reason"))


@pytest.mark.parametrize(("first", "second"), [(EMPLOYER, ROW), (ROW, EMPLOYER)])
def test_rows_and_larger_units_share_an_account_only_by_an_amendment(ledger, site, first, second):
    ledger.charge(request("2024Q1", "0.01", unit=first))
    ledger.charge(request("2024Q1", "0", dataset="study", outside_promise=True))
    with pytest.raises(LedgerError, match="would hold for rows alone"):
        ledger.charge(request("2024Q1", "0.01", dataset="hours", unit=second))
    ledger.charge(request("2024Q1", "0.01", dataset="other", unit=second, budget=budget(account="elsewhere")))
    allow(ledger, "hours", second)
    assert mirrored(site)[-1]["mixed_with"] == ["payroll"]
    ledger.charge_all([request("2024Q1", "0.01", dataset="hours", unit=second), request("2024Q2", "0.01", unit=first)])
    with pytest.raises(LedgerError, match="would hold for rows alone"):
        ledger.charge(request("2024Q1", "0.01", dataset="third", unit=second))


def test_an_amendment_outlives_the_journal(ledger, site):
    ledger.charge(request("2024Q1", unit=EMPLOYER))
    allow(ledger, "payroll", ROW)
    for key in site.private.keys("journal/"):
        site.private.delete(key)
    site.url = f"sqlite:///{site.folder}/new.db"
    rebuilt = site.open()
    rebuilt.rebuild(without_journal=True)
    with pytest.raises(LedgerError, match='bound to the unit "row"'):
        rebuilt.charge(request("2024Q2", unit=EMPLOYER))
