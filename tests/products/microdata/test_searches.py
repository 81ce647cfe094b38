from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from tests.support.microdata import distance, survivors
from veilpress.products.microdata import hierarchy, lattice, mondrian
from veilpress.products.microdata.grouping import group, numbered
from veilpress.products.microdata.requirements import Records, Requirements, Sensitive, distances

REQUIREMENTS = [
    Requirements(k=4),
    Requirements(k=2, l=3),
    Requirements(k=2, l=2, diversity="entropy"),
    Requirements(k=2, l=2, diversity="recursive", c=1.5),
    Requirements(k=3, t=0.2),
]
UNITS = ["rows", "units", "linked"]


def problem(seed, units, rows=70):
    rng = np.random.default_rng(seed)
    unit = np.arange(rows) if units == "rows" else rng.integers(0, 45, rows)
    towns = [(f"t{n}", f"d{n // 2}", f"r{n // 4}") for n in range(8)]
    columns = [
        hierarchy.of_codes(towns, rng.integers(0, 8, rows)[unit]),
        hierarchy.of_codes([("f",), ("m",)], (rng.random(rows) < 0.2).astype(int)),
        hierarchy.of_numbers(rng.integers(20, 60, rows).astype(float), 100, [10, 20]),
    ]
    sensitive = Sensitive(rng.choice([1, 2, 3, 4], rows, p=[0.4, 0.3, 0.2, 0.1]), ordered=seed % 2 == 0)
    return columns, Records(np.ones(rows, np.int64), None if units == "rows" else unit, (sensitive,)), unit.tolist()


def plainly_kept(labelled, records, units, needs):
    classes = zip(*(column.labels.to_pylist() for column in labelled), strict=True)
    (sensitive,) = records.sensitive
    rows = list(zip(classes, units, sensitive.values.tolist(), range(len(units)), strict=True))
    return [row[3] for row in survivors(rows, needs, sensitive.ordered)]


@pytest.mark.parametrize("units", UNITS)
@pytest.mark.parametrize("needs", REQUIREMENTS)
@pytest.mark.parametrize("seed", range(3))
def test_the_search_matches_brute_force(seed, needs, units):
    columns, records, unit = problem(seed, units)
    needs = replace(needs, linked=units == "linked")
    outcomes = {}
    for levels in product(*(range(column.hierarchy.height) for column in columns)):
        labelled = [column.hierarchy.at(level, column.leaves) for column, level in zip(columns, levels, strict=True)]
        kept = plainly_kept(labelled, records, unit, needs)
        classes = group((numbered(column.labels) for column in labelled), len(records))
        assert np.flatnonzero(needs.kept(classes, records)).tolist() == kept
        dropped = len(records) - len(kept)
        outcomes[levels] = dropped, sum(column.losses[kept].sum() + dropped for column in labelled)

    for limit in (0, 5, 20):
        losses = {levels: loss for levels, (dropped, loss) in outcomes.items() if dropped <= limit}
        assert losses[lattice.search(columns, records, needs, limit)] == pytest.approx(min(losses.values()))


@pytest.mark.parametrize("units", UNITS)
@pytest.mark.parametrize("needs", REQUIREMENTS)
def test_mondrian_cuts_into_classes_that_need_no_suppression(needs, units):
    columns, records, unit = problem(1, units, rows=300)
    needs = replace(needs, linked=units == "linked")
    labelled = mondrian.partition(columns, records, needs)
    assert len(plainly_kept(labelled, records, unit, needs)) == 300
    assert group((numbered(column.labels) for column in labelled), 300).max() >= 5


def test_mondrian_labels_cover_the_values_and_lose_less_than_one_level_for_all():
    columns, records, _ = problem(2, "rows", rows=400)
    towns, _, ages = labelled = mondrian.partition(columns, records, Requirements(k=5))
    lineages = zip(*(columns[0].hierarchy.at(n, columns[0].leaves).labels.to_pylist() for n in range(4)), strict=True)
    assert all(label in lineage for label, lineage in zip(towns.labels.to_pylist(), lineages, strict=True))
    for label, age in zip(ages.labels.to_pylist(), columns[2].hierarchy.numbers[columns[2].leaves], strict=True):
        ends = [float(end) for end in label.strip("[]").split(",")]
        assert ends[0] <= age <= ends[-1]
    levels = lattice.search(columns, records, Requirements(k=5), 0)
    uniform = [column.hierarchy.at(level, column.leaves) for column, level in zip(columns, levels, strict=True)]
    assert sum(each.losses.sum() for each in labelled) < sum(each.losses.sum() for each in uniform)


def test_one_rare_code_does_not_block_mondrian():
    column = hierarchy.of_codes([(code,) for code in "abcd"], np.repeat([0, 1, 2, 3], [9, 9, 4, 1]))
    (labelled,) = mondrian.partition([column], Records(np.ones(23, np.int64)), Requirements(k=3))
    assert labelled.labels.to_pylist() == ["a"] * 9 + ["b"] * 9 + ["*"] * 5


@pytest.mark.parametrize("ordered", [False, True])
def test_distances_match_their_definition(ordered):
    rng = np.random.default_rng(0)
    classes, values = rng.integers(0, 9, 120), rng.integers(1, 30, 120) * 2
    found = distances(classes, Sensitive(values, ordered), np.ones(120, np.int64), np.bincount(values) / 120)
    expected = [distance(values[classes == n].tolist(), values.tolist(), ordered) for n in range(9)]
    assert found == pytest.approx([float(each) for each in expected])


def test_missing_values_add_no_diversity():
    records = Records(np.ones(4, np.int64), None, (Sensitive(np.array([0, 1, 1, 2])),))
    assert Requirements(l=2).kept(np.array([0, 0, 1, 1]), records).tolist() == [False, False, True, True]


def test_grouping_does_not_overflow():
    rows = np.random.default_rng(0).integers(0, 2, (6, 200)) * (2**16 - 1)
    assert group(rows, 200).max() + 1 == len({*map(tuple, rows.T)})


def test_bands_hold_their_values_despite_rounding():
    column = hierarchy.of_numbers(np.array([0.3, -0.1, 0.7, np.nan]), 2, [0.1, 0.5])
    labels = [column.hierarchy.at(level, column.leaves).labels.to_pylist() for level in (1, 2)]
    assert labels == [["[0.3, 0.4)", "[-0.1, 0)", "[0.7, 0.8)", None], ["[0, 0.5)", "[-0.5, 0)", "[0.5, 1)", None]]
