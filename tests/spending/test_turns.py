from functools import partial

import pytest

from tests.support.spending import ACCOUNT, FIRST_ID, PATIENTS, Killed, interrupted, kill
from veilpress.errors import ExtractError, LedgerError
from veilpress.measure.taper import STEPS
from veilpress.pipeline import steps
from veilpress.pipeline.measurements import measurement_key

ALL = range(PATIENTS)


def contents(hospital):
    return sorted(key.split(".")[1] for key in hospital.files())


def test_two_datasets_draw_on_one_allowance_and_a_unit_pays_only_for_its_own_releases(hospital):
    hospital.release("stays", 2020, [0, 1, 1])
    hospital.release("visits", 2019, [1, 2])
    revised = hospital.release("stays", 2020, [0, 1, 3], revision=2)
    assert revised[1] < revised[0] <= revised[3] == STEPS
    hospital.assert_each_paid_once()
    assert contents(hospital) == ["record"]
    stored = hospital.home.private.get(*hospital.files())
    assert str(FIRST_ID).encode() not in stored
    assert FIRST_ID.to_bytes(8, "little") not in stored
    assert b'"turn"' not in hospital.home.public.get(f"ledger/{ACCOUNT}.jsonl")


def test_a_replay_spends_nothing_and_needs_neither_rows_nor_weights(hospital):
    hospital.release("stays", 2020, ALL)
    before, run = (hospital.files(), hospital.home.ledger.turns(ACCOUNT)), hospital.run("stays", 2020)
    hospital.home.private.delete(measurement_key(run.release("counts")))
    hospital.measure(run)
    assert (hospital.files(), hospital.home.ledger.turns(ACCOUNT)) == before


@pytest.mark.parametrize(("hospital", "writes"), [("sqlite", range(7)), ("postgres", (2, 3))], indirect=["hospital"])
def test_a_unit_pays_once_whichever_write_a_kill_comes_before(hospital, writes):
    """The weights, the record, the turn, its copy in the journal, the old record's deletion, and then a round."""
    hospital.release("visits", 1950, ALL)
    for write in writes:
        run = hospital.charge_unchecked(hospital.run("visits", 1951 + write, [0, 1 + write % 5]))
        with interrupted(write, kill), pytest.raises(Killed):
            hospital.measure(run)
        assert hospital.weights(hospital.measure(run))[0]
        assert contents(hospital) == ["record"]
    hospital.assert_each_paid_once()


@pytest.mark.parametrize(("hospital", "rival"), [("sqlite", "same"), ("postgres", "other")], indirect=["hospital"])
def test_a_worker_that_is_overtaken_at_any_point_of_its_turn_charges_no_unit_twice_or_never(hospital, rival):
    hospital.release("visits", 1950, ALL)
    for point in range(7):
        run = hospital.charge_unchecked(hospital.run("visits", 1951 + point, [0, 1 + point % 5]))
        other = run if rival == "same" else hospital.charge_unchecked(hospital.run("stays", 1951 + point, [0, 1]))
        with interrupted(point, partial(hospital.measure, other), reads=True) as overtaken:
            hospital.measure(run)
        assert overtaken
        assert contents(hospital) == ["record"]
    assert len(hospital.seen) == len(hospital.home.ledger.turns(ACCOUNT).turns) == len(hospital.patients)
    hospital.assert_each_paid_once()


def test_lost_weights_are_not_worked_out_again_and_go_with_a_withdrawal(hospital):
    run = hospital.charge(hospital.run("stays", 2020, ALL))
    with interrupted(4, kill), pytest.raises(Killed):
        hospital.measure(run)
    steps.clean(run, None)
    _, weights = hospital.files()
    hospital.home.private.put(weights, b"damaged")
    with pytest.raises(LedgerError, match=r"weights.parquet is gone or changed.*--revision 2"):
        hospital.measure(run)
    hospital.home.ledger.withdraw(run.release("counts"), "Its weights were lost.")
    steps.clean(run, None)
    assert contents(hospital) == ["record"]


def test_fresh_ids_are_refused_before_the_charge_until_an_amendment_says_that_they_are_new_units(hospital):
    hospital.release("stays", 2020, range(600))
    hospital.charge(hospital.run("visits", 2020, range(597, 1197)))
    fresh = hospital.run("stays", 2021, range(598, 1198))
    with pytest.raises(ExtractError, match=r"Nothing was charged.*--allow-new-units 2021") as refusal:
        hospital.charge(fresh)
    assert not any(map(str.isdigit, str(refusal.value).replace("2021", "")))
    assert not fresh.is_charged()
    amend = ("budget", "amend", hospital.folder / "stays.yaml", "--allow-new-units", 2021, "--reason", "A new region")
    assert hospital.command(*amend)[0] == 0
    assert "2021 may be new to the allowance" in hospital.command("budget")[1]
    hospital.measure(hospital.charge(fresh))
    with pytest.raises(ExtractError, match="Hardly any unit of 2022"):
        hospital.charge(hospital.run("stays", 2022, range(2000, 2600)))


def test_fresh_ids_in_releases_that_were_charged_together_are_refused_before_the_draw(hospital):
    runs = [hospital.charge(hospital.run("stays", year, range(year * 300, year * 300 + 300))) for year in (2020, 2021)]
    hospital.measure(runs[0])
    with pytest.raises(ExtractError, match="nothing was drawn"):
        hospital.measure(runs[1])
    assert len(hospital.seen) == len(hospital.home.ledger.turns(ACCOUNT).turns) == 1


def test_datasets_that_share_an_allowance_must_spell_ids_alike(hospital):
    hospital.charge(hospital.run("stays", 2020, ALL))
    hospital.specs["visits"] = hospital.write_spec("visits", ("role: unit", "role: unit, spelling: exact"))
    with pytest.raises(LedgerError, match=r"two allowances. Nothing was charged. Give its unit no spelling"):
        hospital.release("visits", 2020, ALL)
