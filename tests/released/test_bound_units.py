"""The released code recorded no unit with its charges."""

from pathlib import Path

from tests.support.released import SPEC, unpack
from veilpress import verify


def test_a_dataset_that_was_charged_without_a_unit_is_bound_to_that_of_its_manifests(tmp_path, monkeypatch, veilpress):
    unpack(tmp_path)
    monkeypatch.chdir(tmp_path)
    before, unit, after = Path(SPEC).read_text("utf-8").partition("role: unit")
    assert unit
    Path(SPEC).write_text(f"unit: row\n{before}role: identifier{after}", "utf-8")
    query = ("query", SPEC, "SELECT COUNT(*) FROM wages", "--period", "2024Q1", "--rho", "0.01")
    for command in (("release", SPEC, "--period", "2024Q1", "--product", "pay", "--revision", "2"), query):
        refused = veilpress(*command)
        assert (refused.code, 'is bound to the unit "employer"' in refused.err) == (4, True), refused.err
    assert veilpress("budget", "amend", SPEC, "--allow-unit", "--reason", "Agreed").code == 0
    assert veilpress(*query).code == veilpress("ledger", "verify").code == veilpress("renew").code == 0
    assert verify("home/public", "first.pub", state="consumer.json").releases
