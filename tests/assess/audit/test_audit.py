"""Each statistical check has a false-alarm rate of 1e-9, and this file makes a few hundred of them: under 1e-6."""

import inspect

import pytest

from harness.specs import write_spec
from veilpress.assess import reports
from veilpress.assess.audit import auditing, subjects
from veilpress.assess.transcript import MECHANISMS
from veilpress.measure import noise
from veilpress.spec.loading import load_spec


def test_the_quick_audit_finds_nothing_in_any_kind_of_product(home, veilpress):
    outcome = veilpress("audit", "--quick")
    assert outcome.code == 0, outcome.out + outcome.err
    products = reports.latest(home.private, "built_in", "audit").results["products"]
    assert {each["kind"] for each in products} == {"tables", "model", "synthetic", "local", "query"}
    names = {check["name"] for each in products for check in each["checks"]}
    assert names >= {
        "Allowance",
        "Poisson sampling",
        "Key selection",
        "Laplace scale",
        "Choice by noisy_max",
        "Client of rappor",
    }
    assert all(each["epsilon_lower"] <= each["epsilon_claimed"] for each in products)
    assert not home.ledger.statement().as_json()["accounts"]


def test_the_audit_watches_every_way_to_draw_noise():
    methods = {name for name, _ in inspect.getmembers(noise.Noise, inspect.isfunction) if not name.startswith("_")}
    assert methods == set(MECHANISMS)


@pytest.mark.parametrize("changes", [[], [("  employer: {role: unit}\n", ""), ("source:", "unit: row\nsource:")]])
def test_the_lower_bound_comes_close_to_the_claim_in_releases_that_build_on_each_other(tmp_path, changes):
    spec = load_spec(write_spec(tmp_path, *changes))
    found = auditing.audit(spec, "pay", subjects.now(spec), auditing.Effort(2, 1500, 2, 0))
    assert found.passed, found.checks
    assert 0.3 * found.epsilon_claimed < found.epsilon_lower <= found.epsilon_claimed


def test_a_finding_exits_5_and_is_kept_with_the_plan_that_it_is_about(tmp_path, home, veilpress, monkeypatch):
    honest, path = noise.gaussian_scale, write_spec(tmp_path)
    monkeypatch.setattr(noise, "gaussian_scale", lambda *paid: honest(*paid) / 2)
    outcome = veilpress("audit", path, "--quick")
    stored = reports.latest(home.private, "wages", "audit")
    assert (outcome.code, stored.results["passed"]) == (5, False)
    assert "FAILED  Gaussian scale" in outcome.out
    assert stored.url in outcome.err
    assert stored.results["products"][0]["plan"] == load_spec(path).plan("pay")


def test_an_unknown_product_is_refused_by_name(tmp_path, veilpress):
    outcome = veilpress("audit", write_spec(tmp_path), "--product", "nope")
    assert (outcome.code, "It has: pay" in outcome.err) == (2, True)
