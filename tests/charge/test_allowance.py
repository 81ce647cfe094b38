"""The ledger's side of individual accounting: one reservation, which every figure counts and nothing changes."""

import json
import shutil
from dataclasses import replace
from fractions import Fraction

import pytest

from harness.ledgers import budget, cap, drawing, request
from harness.specs import write_spec
from veilpress.airflow.outlook import warning_of_low_budget
from veilpress.charge import events
from veilpress.charge.accounting import epsilon_of, rho_for
from veilpress.charge.cost import Cost
from veilpress.charge.ledger import Amendment
from veilpress.charge.pricing import allowance_of, cost_of
from veilpress.errors import LedgerError, UsageError, VerificationError
from veilpress.formats import mirror
from veilpress.spec.budget import ALLOWANCE_LASTS
from veilpress.spec.loading import load_spec
from veilpress.spec.periods import Period

on_sqlite = pytest.mark.parametrize("site", ["sqlite"], indirect=True)
ALLOWANCE = Fraction("0.6")
WINDOW = "    - {epsilon: 4.5, delta: 1.0e-6, months: 12}\n"
OFFERS = (WINDOW, ""), ("  caps:", "  allowance: {share: 0.72}\n  caps:")
DRAWS = ("{rho: 0.095}", "{share: 0.28, periods: 40, allowance: 0.0625}")


def test_the_allowance_and_all_the_ordinary_charges_fill_the_cap(tmp_path):
    spec = load_spec(write_spec(tmp_path, *OFFERS, DRAWS))
    cost, allowance = cost_of(spec.costs["pay"], spec.budget), allowance_of(spec.budget)
    assert cost.individual == allowance / 16
    assert 1 - Fraction(1, 10**11) < (allowance + 40 * cost.rho) / rho_for(7, 1e-6) <= 1


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ([DRAWS], r"products.pay.cost: .*give the budget one"),
        ([OFFERS[1]], "no window bounds"),
        ([*OFFERS, DRAWS, ("  caps:\n", "  caps:\n    - {epsilon: 3, delta: 1.0e-6, product: pay}\n")], "no product's"),
        ([*OFFERS, DRAWS, ("0.28", "0.29")], "products.pay.cost: .*budget.allowance has 0.72.*a fifteenth"),
        ([*OFFERS, DRAWS, ("share: 0.72", "share: 0.7, rho: 0.6")], "either share or rho"),
        ([*OFFERS, DRAWS, ("0.0625", "1.5")], "less than or equal to 1"),
        ([*OFFERS, DRAWS, ("0.0625", "0.5")], "pay.cost: .*adds up to 20 over the products.*With 0.08 in each"),
        (
            [*OFFERS, DRAWS, ("columns:\n  employer: {role: unit}", "unit: row\ncolumns:"), ("per: unit", "per: row")],
            "by its id",
        ),
        (
            [
                *OFFERS,
                (
                    "products:\n",
                    "products:\n  s: {kind: synthetic, columns: [job, pay], cost: {rho: 1, allowance: 1}}\n",
                ),
            ],
            "only tables",
        ),
    ],
)
def test_a_spec_that_cannot_keep_the_guarantee_is_refused(tmp_path, changes, said):
    with pytest.raises(UsageError, match=said):
        load_spec(write_spec(tmp_path, *changes))


def test_the_first_charge_that_draws_reserves_it_and_nothing_changes_it(site, ledger, caplog):
    ledger.charge(request("2023Q4", "0.01", budget=drawing("2023Q4").budget))
    expected = str(ledger.preview([drawing("2024Q1", "0.02")]))
    assert all(said in expected for said in ("reserves, for good, an allowance of ρ 0.6", "runs out after 11 quarters"))
    assert ledger.allowance("employers") is None
    first = ledger.charge(drawing("2024Q1"))
    assert first.loss.epsilon == pytest.approx(epsilon_of(Cost(Fraction("0.62")), 1e-6))

    ledger.withdraw(first.release, "Wrong")
    greedy = drawing("2024Q2", allowance="1.1", caps=[cap(9)])
    assert "never changes" in " ".join(ledger.amend(Amendment("payroll", greedy.budget, "More")))
    second = ledger.charge(greedy)
    assert 'write "allowance: {rho: 0.6}"' in caplog.text
    assert (second.cost, second.loss.rho) == (Cost(Fraction("0.01"), individual=ALLOWANCE / 8), 0.63)
    assert ledger.charge(drawing("2024Q1", allowance="0.1")) == first
    assert [each.fields["rho"] for each in site.mirror() if each.type == "reservation"] == ["3/5"]


@on_sqlite
@pytest.mark.parametrize(
    ("asked", "said"),
    [
        ([drawing("2024Q1", allowance="0.8")], "The allowance needs ρ 0.8, and the lifetime cap .* has 0.7356 left"),
        ([drawing("2024Q1", caps=[cap(5)])], "spec’s own lifetime cap"),
        ([drawing("2024Q1", "0.2")], "has 0.136 left after the allowance"),
        ([drawing("2024Q1"), drawing("2024Q2", revision=2)], "skip a revision"),
        ([replace(drawing("2024Q1"), relative_cost=None, budget=budget(cap(7)))], "has none"),
        ([replace(drawing("2024Q1"), relative_cost=None, cost=Cost(individual=Fraction(1)))], "whole allowance"),
    ],
)
def test_a_refusal_reserves_nothing(site, ledger, asked, said):
    ledger.charge(request("2023Q4", "0.1", budget=budget(cap(7))))
    with pytest.raises(LedgerError, match=said):
        ledger.charge_all(asked)
    assert (ledger.allowance("employers"), len(site.mirror())) == (None, 2)


@on_sqlite
@pytest.mark.parametrize("false", [cap(4.5, months=12), cap(3, product="pay")])
def test_a_cap_that_would_not_hold_is_refused_whichever_comes_first(ledger, false):
    with_it = budget(cap(7), false)
    earlier = ledger.charge(request("2023Q4", "0.01", budget=with_it))
    with pytest.raises(LedgerError, match=r"cannot have both .* --drop-caps"):
        ledger.charge(drawing("2024Q1"))
    ledger.amend(Amendment("payroll", budget(cap(7)), "For the allowance"))
    ledger.charge(drawing("2024Q1"))
    with pytest.raises(LedgerError, match="cannot have both"):
        ledger.amend(Amendment("payroll", with_it, "Back again"))
    with pytest.raises(LedgerError, match=r"cannot have both .* from the spec"):
        ledger.charge(request("2024Q1", "0.01", dataset="hours", budget=with_it))
    assert ledger.charge(request("2023Q4", "0.01", budget=with_it)) == earlier


@on_sqlite
def test_the_statement_and_the_forecast_count_it_under_the_lifetime_cap_alone(ledger):
    asked = drawing("2020Q1", "0.02", caps=[cap(7), cap(3, product="model")])
    assert "after 11 quarters" in ledger.preview([asked]).short_schedules[0]
    ledger.charge(asked)
    statement = ledger.statement()
    (account,) = json.loads(json.dumps(statement.as_json()))["accounts"]
    assert (account["allowance"], account["lifetime"]["rho"], account["runs_out"]) == (0.6, 0.62, "2022Q4")
    assert [each["spent"] for each in account["caps"]] == [0.62, 0]
    assert account["caps"][0]["periods"] == [{"period": "2020Q1", "rho": 0.02, "used": 0.62}]
    assert "0.02, and up to 0.075 of each unit's allowance" in str(statement)
    assert "ρ 0.6 is reserved" in str(statement)


def test_it_lasts_for_a_fixed_sum_of_releases_of_any_dataset_or_revision(ledger):
    def half(period, **changes):
        return drawing(period, "0.001", takes="0.5", **changes)

    count, first = int(2 * ALLOWANCE_LASTS), Period.parse("2020Q1")
    (warning,) = ledger.preview([half(first)]).short_schedules
    assert f"after {count} quarters: the allowance would refuse {first.shifted(count)}" in warning
    charged = ledger.charge(half(first))
    statement = ledger.statement()
    assert f"runs out in {first.shifted(count)}, which the allowance would refuse" in str(statement)
    assert statement.accounts[0].allowance_life_left == ALLOWANCE_LASTS - Fraction(1, 2)
    assert "The allowance has room for" in warning_of_low_budget(statement.accounts[0], "payroll", count)

    ledger.charge_all([half(first, revision=2), *(half(first.shifted(n), dataset="hours") for n in range(count - 2))])
    with pytest.raises(LedgerError, match=r"is used up.*raise the rest of the cost"):
        ledger.charge(half("2020Q2"))
    assert ledger.charge(half(first)) == charged
    assert ledger.charge(request("2020Q2", budget=budget(cap(7)))).rho == 0.095


@pytest.mark.parametrize("without_journal", [False, True])
def test_a_rebuild_keeps_it(site, ledger, without_journal):
    charge = ledger.charge(drawing("2024Q1"))
    site.delete()
    if without_journal:
        shutil.rmtree(site.folder / "private")
    ledger.rebuild(without_journal=without_journal)
    assert (ledger.allowance("employers"), ledger.find(charge.release).cost) == (ALLOWANCE, charge.cost)
    assert ledger.verify().not_copied == 0
    with pytest.raises(LedgerError, match=r"has 0\.226 left"):
        ledger.charge(drawing("2024Q2", "0.3"))


@on_sqlite
def test_a_reader_that_does_not_know_it_is_told_to_upgrade(site, ledger, monkeypatch):
    ledger.charge(drawing("2024Q1"))
    monkeypatch.setattr(mirror, "FORMAT", 2)
    monkeypatch.setattr(events, "FORMAT", 1)
    for read in (site.mirror, ledger.statement):
        with pytest.raises(UsageError, match="Upgrade"):
            read()


@on_sqlite
def test_a_signed_mirror_that_understates_it_fails(site, ledger):
    ledger.charge(drawing("2024Q1"))
    caps, reservation, charge = (dict(entry.fields) for entry in site.mirror())
    for forged in (
        [caps, charge],
        [caps, reservation, charge, reservation | {"loss": charge["loss"]}],
        [caps, reservation, charge | {"loss": charge["loss"] | {"rho": 0.01}}],
        [caps, reservation, charge | {"cost": charge["cost"] | {"individual": "1"}}],
        [caps, reservation | {"rho": "1/0"}],
    ):
        entries = []
        for fields in forged:
            entries.append(mirror.Entry.after(entries[-1].head if entries else mirror.Head(), **fields))
        sealed = mirror.Mirror.empty("employers").sealed_with(mirror.body_of(entries), site.signer)
        site.public.put(mirror.mirror_key("employers"), sealed)
        with pytest.raises(VerificationError, match="does not keep to the account's allowance"):
            site.mirror()
