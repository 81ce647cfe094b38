"""Wherever a release on the allowance is shown, so is the account's guarantee, and never its small charge alone."""

import json
from fractions import Fraction

import pytest

from harness.ledgers import drawing
from tests.support.releases import key_file, published, spec_for
from veilpress import verify
from veilpress.airflow.review import cost_for_approvers
from veilpress.assess.annex.page import page
from veilpress.assess.outlook import Outlook
from veilpress.charge.cost import Cost
from veilpress.errors import VerificationError
from veilpress.publish import package
from veilpress.spec.budget import ALLOWANCE_LASTS
from veilpress.spec.periods import Period
from veilpress.spec.release_id import ReleaseId

ASKED = drawing("2024Q1")
TERMS = {name: getattr(ASKED, name) for name in ("budget", "cost", "relative_cost")}
BOTH_PARTS = "0.01, and up to 0.075 of each unit"


def test_to_readers_and_approvers(home, veilpress):
    release = published(home, **TERMS)
    facts = json.loads(home.public.get(f"{release}/datapackage.json"))["veilpress"]
    assert facts["allowance"] == {"rho": 0.6, "individual": 0.075, "ordinary": 0.01}
    assert (facts["cost"]["rho"], facts["loss_so_far"]["rho"]) == (pytest.approx(0.085), 0.61)
    epsilon = facts["loss_so_far"]["epsilon"]
    site = home.public.get(f"{release}/index.html").decode()
    assert all(said in site for said in ("up to ρ = 0.075 of the allowance", "ρ = 0.6", f"ε = {epsilon:.3g}"))
    for url in (home.public.url(), home.public.url(release.path)):
        said = veilpress("verify", url, "--key", key_file(home)).out
        assert all(each in said for each in ("allowance of rho 0.6", f"epsilon {epsilon:.4g}"))
    assert all(said in cost_for_approvers(home.ledger.find(release)) for said in (BOTH_PARTS, f"ε {epsilon:.3g}"))


def test_a_manifest_that_hides_it_does_not_verify(home, monkeypatch):
    monkeypatch.setattr(package, "_cost", lambda charge, _: {"cost": {"rho": charge.rho, "delta": 0}})
    published(home, **TERMS)
    with pytest.raises(VerificationError, match="does not state the allowance"):
        verify(home.public.url(), key_file(home))


def test_to_the_privacy_officer_before_and_after_it_is_reserved(home):
    def outlook(allowance):
        spec = spec_for(ReleaseId.from_path("pay/tables/2024Q1/r1"))
        product = spec.products["tables"].model_copy(update={"cost": ASKED.relative_cost})
        spec = spec.changed(budget=drawing("2024Q1", allowance=allowance).budget, products={"tables": product})
        return Outlook.of(home, spec, Period.parse("2024Q2"))

    before = outlook("0.6")
    published(home, **TERMS)
    after = outlook("0.2")
    assert [each.costs["tables"] for each in (before, after)] == [ASKED.cost] * 2
    assert [each.spent(each.lifetime_cap) for each in (before, after)] == [0, Fraction("0.61")]
    assert [each.years(each.lifetime_cap) for each in (before, after)] == [23 / 4, 22 / 4]
    greedy = after.with_cost("tables", Cost(Fraction("0.001"), individual=after.allowance))
    assert greedy.years(greedy.lifetime_cap) == int(ALLOWANCE_LASTS - Fraction(1, 8)) / 4
    annex = page(after, home.private).html().decode()
    assert all(said in annex for said in (BOTH_PARTS, "with the whole allowance", "spending record", "never changes"))
    assert "which alone is" not in annex
