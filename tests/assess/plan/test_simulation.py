"""The simulation is seeded, so none of these can raise a false alarm."""

import numpy as np
import pytest

from harness.specs import write_spec
from veilpress.assess.plan.simulation import EASY, HARD, MIDDLING, Simulation, SimulationSize
from veilpress.spec.loading import load_spec


def simulation(folder, units, rows, *changes):
    spec = load_spec(write_spec(folder, *changes))
    products = [spec.products["pay"]]
    return Simulation(spec, products, SimulationSize.of(spec, products, units, rows))


@pytest.mark.parametrize("scenario", [EASY, MIDDLING, HARD], ids=lambda scenario: scenario.name)
def test_the_rows_have_the_size_asked_for_and_keep_to_the_public_domain(tmp_path, scenario):
    rows = simulation(tmp_path, 300, 2000).snapshot(scenario).to_pandas()
    assert (len(rows), rows["_unit"].nunique(), set(rows["job"])) == (2000, 300, {0, 1, 2})
    assert rows["pay"].between(10000, 200000).all()


def test_a_measure_from_0_to_1_is_a_flag_that_gets_rarer(tmp_path):
    made = simulation(tmp_path, 10_000, 50_000, ("[10000, 200000], scale: log", "[0, 1]"))
    flags = [made.snapshot(scenario)["pay"].to_numpy() for scenario in (EASY, MIDDLING, HARD)]
    assert set(np.concatenate(flags)) == {0, 1}
    assert [each.mean() for each in flags] == pytest.approx([0.3, 0.05, 0.01], rel=0.2)
    assert "how rare pay is" in made.unknowns()


def test_in_the_hard_scenario_a_tenth_of_the_units_have_most_rows(tmp_path):
    made = simulation(tmp_path, 2_000, 20_000)
    easy, hard = (np.sort(np.bincount(made.snapshot(each)["_unit"]))[-200:].sum() / 20_000 for each in (EASY, HARD))
    assert easy < 0.25 < 0.6 < hard
    assert made.assumptions(HARD)["Rows of the largest tenth of the units"] == f"{hard:.0%}"


def test_case_weights_are_positive_and_get_more_uneven(tmp_path):
    column = ("  pay: {role: m", "  share: {role: weight, bounds: [0, 1]}\n  pay: {role: m")
    made = simulation(tmp_path, 2_000, 4_000, column, ("per: unit", "per: row\n        weight: share"))
    easy, hard = (made.snapshot(scenario)["share"].to_numpy() for scenario in (EASY, HARD))
    assert 0 < hard.min() < hard.max() <= 1
    assert easy.std() / easy.mean() < 0.4 < 1 < hard.std() / hard.mean()
    assert "how uneven share is" in made.unknowns()


def test_a_size_that_is_guessed_is_one_of_the_unknowns(tmp_path):
    guessed, given = simulation(tmp_path, None, None), simulation(tmp_path, 500, None)
    assert len(guessed.snapshot(HARD)) * 10 == len(guessed.snapshot(MIDDLING))
    assert [("how large the extract is" in each.unknowns()) for each in (guessed, given)] == [True, False]
