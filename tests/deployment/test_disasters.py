"""The seeded state machine of `harness/recovery.py`. `python -m benchmarks.recovery` runs it over far more."""

from itertools import product

import pytest

from harness.recovery import FATES, WITNESSES, Machine, copied, random_fates

pytestmark = pytest.mark.xdist_group("disasters")


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    return Machine.started(tmp_path_factory.mktemp("disasters") / "start")


@pytest.mark.parametrize("fates", list(product(("kept", "restored", "lost"), repeat=3)), ids="-".join)
def test_each_fate_of_the_ledger_and_its_two_copies_ends_as_the_manual_says(start, tmp_path, fates):
    """The seed decides what befalls the other parts, and whether those that are kept are moved."""
    machine = copied(start, tmp_path / "copy", "-".join(fates))
    moved = [machine.rng.choice(["kept", "moved"]) if fate == "kept" else fate for fate in fates]
    outcome = machine.survive(random_fates(machine.rng, **dict(zip(WITNESSES, moved, strict=True))))
    assert outcome == "verified" or "kept" not in fates[:2]


@pytest.mark.parametrize("seed", range(2))
def test_a_deployment_survives_one_disaster_after_another(start, tmp_path, seed):
    machine = copied(start, tmp_path / "copy", seed)
    for _ in range(3):
        for _ in range(3):
            machine.work()
        witness = machine.rng.choice(["ledger", "private"])
        assert machine.survive(random_fates(machine.rng, **{witness: "kept"})) == "verified"


def test_the_mirror_alone_remembers_every_charge(start, tmp_path):
    fates = dict.fromkeys(FATES, "kept") | {"ledger": "lost", "private": "lost"}
    assert copied(start, tmp_path / "copy", 0).survive(fates) == "verified"
