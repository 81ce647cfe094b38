import math
import shutil
from fractions import Fraction

import numpy as np
import pytest

from tests.support.spending import ACCOUNT, SHARES, BackUp
from veilpress.errors import LedgerError
from veilpress.measure.taper import SPENT_STEPS, STEPS
from veilpress.mechanisms.individual import LEAST_WEIGHT
from veilpress.pipeline import steps
from veilpress.spec.budget import ALLOWANCE_LASTS
from veilpress.spending.files import SpendingFiles
from veilpress.spending.losses import whole_record

WRITE_OFF = ("ledger", "rebuild", "--lost", "spending")


def recorded(hospital):
    """What an unlisted unit has spent, and what the listed ones have, as shares of the allowance."""
    with whole_record(SpendingFiles(hospital.home, ACCOUNT)) as (_, record):
        listed = np.concatenate([[], *(each.spent for each in record.stretches())])
        return Fraction(record.unlisted, SPENT_STEPS), sorted(Fraction(int(each), SPENT_STEPS) for each in listed)


def assert_stopped(hospital, words):
    run = hospital.run("visits", 1990, [0])
    with pytest.raises(LedgerError, match=f"{words}.*--lost spending"):
        steps.prepare(run)
    assert not run.is_charged()


def test_a_lost_or_changed_record_stops_releases_until_it_is_restored(hospital):
    hospital.release("stays", 2020, [0, 1])
    waiting, back_up = hospital.charge(hospital.run("stays", 2021, [0])), BackUp(hospital)
    [key], private = hospital.files(), hospital.home.private
    private.put(key, private.get(key)[:-1] + b"2")
    assert_stopped(hospital, "record.parquet is gone or changed")
    private.delete(key)
    with pytest.raises(LedgerError, match="is gone or changed"):
        hospital.measure(waiting)
    for command, code in ((("ledger", "verify"), 5), (("doctor",), 5), (("ledger", "rebuild"), 0)):
        ended, said = hospital.command(*command)
        assert (ended, "charges every unit 25% of the allowance" in said) == (code, True)
    back_up.restore("private/spending")
    assert "was charged" not in hospital.command(*WRITE_OFF)[1]
    hospital.measure(waiting)
    hospital.assert_each_paid_once()


def test_a_write_off_charges_every_unit_in_full_for_what_came_after_the_record_that_is_left(hospital):
    hospital.release("stays", 2020, [0, 1])
    back_up = BackUp(hospital)
    hospital.release("stays", 2021, [1, 2])
    hospital.home.private.put(*hospital.files(), b"damaged")
    back_up.restore("private/spending", in_place_of_the_rest=False)
    steps.clean(hospital.run("stays", 2021), None)  # It must leave the older record, which a write-off needs.
    assert_stopped(hospital, "Record 1 is there")
    assert "Writing off" not in hospital.command("budget")[1]
    assert "was charged 25% of the allowance, for stays/counts/2021/r1," in hospital.command(*WRITE_OFF)[1]
    assert "Writing off a lost spending record took 1.2" in hospital.command("budget")[1]
    assert recorded(hospital) == (SHARES["stays"], [2 * SHARES["stays"]] * 2)
    assert len(hospital.files()) == 1
    weights = hospital.release("stays", 2022, [2, 5])
    paid = [SHARES["stays"] * (1 + Fraction(weights[patient], STEPS) ** 2) for patient in (2, 5)]
    assert recorded(hospital)[1] == sorted([2 * SHARES["stays"]] * 2 + paid)


def test_turns_that_went_with_the_journal_are_written_off_and_never_taken_again(hospital):
    hospital.release("stays", 2020, [0])
    back_up = BackUp(hospital)
    hospital.release("stays", 2021, [1])
    back_up.restore("ledger.db", "private")
    assert "has lost turns" in hospital.command("ledger", "rebuild", "--without-journal")[1]
    assert_stopped(hospital, "has lost turns")
    assert hospital.command(*WRITE_OFF)[0] == 0
    assert recorded(hospital) == (SHARES["stays"], [2 * SHARES["stays"]])


def test_a_back_up_with_a_releases_rounds_and_without_its_turn_stops_releases(hospital):
    run, back_up = hospital.charge(hospital.run("stays", 2020, [0])), BackUp(hospital)
    hospital.measure(run)
    back_up.restore("ledger.db", "private/journal", "private/snapshots")
    hospital.home.private.delete("measurements/stays/counts/2020/r1/measurement.npz")
    assert_stopped(hospital, "has lost turns")
    hospital.command(*WRITE_OFF)
    with pytest.raises(LedgerError, match=r"written off.*--revision 2"):
        hospital.measure(run)


def test_a_release_that_went_out_after_the_back_up_is_paid_for_before_its_revision(hospital):
    """It was killed before its publication was in the mirror, so only its files tell that it was drawn."""
    run, back_up = hospital.charge(hospital.run("stays", 2020, [0])), BackUp(hospital)
    hospital.measure(run)
    hospital.home.public.put("stays/counts/2020/r1/by_who.csv", b"noisy")
    back_up.restore("ledger.db", "private")
    assert_stopped(hospital, "has lost turns")
    hospital.command(*WRITE_OFF)
    weight = Fraction(hospital.release("stays", 2020, [0], revision=2)[0], STEPS)
    assert recorded(hospital) == (SHARES["stays"], [SHARES["stays"] * (1 + weight**2)])


def test_a_lost_secret_gives_no_unit_a_fresh_allowance(hospital):
    hospital.release("stays", 2020, [0])
    hospital.home.private.delete("secrets/spending")
    assert "--lost secrets" in hospital.command(*WRITE_OFF)[1]
    assert "--lost spending" in hospital.command("ledger", "rebuild", "--lost", "secrets")[1]
    assert hospital.command("doctor")[0] == 5
    assert not hospital.home.private.exists("secrets/spending")
    assert_stopped(hospital, "is gone or changed")
    hospital.command(*WRITE_OFF)
    assert recorded(hospital) == (SHARES["stays"], [])
    assert "spending" in hospital.home.known_secrets()


def test_a_write_off_ends_the_series_sooner_and_leaves_no_unit_below_the_least_weight(hospital):
    for year in (2020, 2021):
        hospital.release("stays", year, [0])
    fitting = ALLOWANCE_LASTS // SHARES["stays"] - math.ceil(2 / LEAST_WEIGHT**2)
    *waiting, last = (hospital.charge_unchecked(hospital.run("stays", 2000 + each, [0])) for each in range(fitting + 1))
    assert waiting
    shutil.rmtree(hospital.folder / "home/private/spending")
    assert "which leaves 0 of the 3.5" in hospital.command(*WRITE_OFF)[1]
    assert hospital.home.ledger.statement().accounts[0].allowance_life_left == 0
    with pytest.raises(LedgerError, match=r"is used up.*Nothing was charged"):
        hospital.release("visits", 2020, [1])
    for run in waiting:
        assert hospital.weights(hospital.measure(run))[0] >= LEAST_WEIGHT * STEPS
    with pytest.raises(LedgerError, match="A write-off has used up the allowance"):
        hospital.measure(last)


def test_the_record_moves_with_its_store_and_outlives_the_ledger(hospital):
    hospital.release("stays", 2020, [0, 1])
    moved = hospital.folder / "moved"
    assert hospital.command("move", "private", moved)[0] == 0
    hospital.environment |= {"VEILPRESS_PRIVATE_URL": str(moved), "VEILPRESS_LEDGER_URL": f"sqlite:///{moved}.db"}
    assert hospital.command("ledger", "rebuild")[0] == 0
    hospital.release("visits", 2020, [1, 2])
    hospital.assert_each_paid_once()
