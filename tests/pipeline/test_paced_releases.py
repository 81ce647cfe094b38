"""A cost that is a share of the lifetime cap, through the steps, while that cap is amended."""

import pyarrow.parquet as pq
import pytest
import yaml

from harness.specs import ON_ALLOWANCE, write_extracts, write_spec
from tests.support import models
from veilpress.errors import UnavailableError, UsageError
from veilpress.pipeline import steps
from veilpress.pipeline.run import Run
from veilpress.spec.loading import load_spec

PACED = {"share": 0.8, "periods": 40}


def wages(folder, epsilon):
    write_extracts(folder, "2024Q1")
    return write_spec(folder, ("{rho: 0.095}", str(PACED)), ("epsilon: 7.0", f"epsilon: {epsilon}"))


def network(folder, epsilon):
    document = models.document(cost=PACED, learner="network", network={"steps": 5, "hidden": 4})
    document["period"] = "quarter"
    for name, codes in {"job": len(models.JOBS), "manager": 2}.items():
        document["columns"][name] = {"role": "dimension", "codes": list(range(codes))}
    document["budget"]["caps"][0]["epsilon"] = epsilon
    pq.write_table(models.jobs(500).rename_columns({models.UNIT: "employer"}), folder / "2024Q1.parquet")
    (folder / "jobs.yaml").write_text(yaml.safe_dump(document))
    return folder / "jobs.yaml"


@pytest.mark.parametrize(("write", "epsilon"), [(wages, 5), (network, 12)])
def test_a_measurement_that_was_cut_short_ends_as_it_was_charged(
    home, veilpress, tmp_path, monkeypatch, write, epsilon
):
    run = Run.of(home, load_spec(write(tmp_path, 7)), "2024Q1")
    (product,), snapshot = run.products, steps.ingest(run)
    steps.charge(run, snapshot)
    charge, mark = run.charge(product), type(home.ledger).mark_round

    def mark_and_fail(*arguments):
        mark(*arguments)
        raise UnavailableError("The worker is gone.")

    with monkeypatch.context() as patch:
        patch.setattr(type(home.ledger), "mark_round", mark_and_fail)
        with pytest.raises(UnavailableError):
            steps.measure(run, product, snapshot)

    path = write(tmp_path, epsilon)
    assert "now costs" in veilpress("budget", "amend", path, "--reason", "Agreed").out
    outcome = veilpress("release", path, "--period", "2024Q1")
    assert (outcome.code, home.ledger.charges(run.spec.name, product)) == (0, [charge]), outcome.err


def test_a_short_schedule_is_told_by_check_the_dry_run_and_the_first_release_alone(home, veilpress, tmp_path):
    write_extracts(tmp_path, "2024Q1")
    path, said = write_spec(tmp_path), 'Warning: The schedule of "employers" runs out after 8 quarters'
    release = ("release", path, "--period", "2024Q1")
    outcomes = [veilpress(*words) for words in (("check", path), (*release, "--dry-run"), release, ("check", path))]
    assert [(each.code, (each.out + each.err).count(said)) for each in outcomes] == [(0, 1), (0, 1), (0, 1), (0, 0)]


def test_shares_that_pass_the_whole_cap_are_refused(tmp_path):
    more = "  more: {kind: tables, cost: {share: 0.3, periods: 4}, tables: {t: {by: [job], statistics: [units]}}}\n"
    with pytest.raises(UsageError, match=r"add up to more than 1 \(products.more has 0.3, products.pay has 0.8\)"):
        load_spec(write_spec(tmp_path, ("{rho: 0.095}", str(PACED)), ("products:\n", f"products:\n{more}")))


def test_one_release_says_what_it_reserves_before_it_charges_and_a_replay_that_it_is_free(home, veilpress, tmp_path):
    write_extracts(tmp_path, "2024Q1")
    release = ("release", write_spec(tmp_path, *ON_ALLOWANCE), "--period", "2024Q1")
    first, again = veilpress(*release).err, veilpress(*release).err
    assert first.index("This reserves, for good") < first.index("Charging")
    assert "is charged already, and costs nothing more" in again
    assert "No product draws" not in first


def test_an_allowance_that_no_table_draws_on_is_warned_of(home, veilpress, tmp_path):
    write_extracts(tmp_path, "2024Q1")
    path = write_spec(tmp_path, *ON_ALLOWANCE[:2])
    for words in (("check", path), ("release", path, "--period", "2024Q1", "--dry-run")):
        assert veilpress(*words).err.count("No product draws on budget.allowance") == 1
