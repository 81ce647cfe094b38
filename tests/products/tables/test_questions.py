"""What one unit can do to the totals of each question that tables ask."""

import pickle
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pytest

from tests.support.tables import firms, table_spec
from veilpress.measure.evaluators.grouping import contributions_of, sorted_together
from veilpress.measure.evaluators.table import exact_totals
from veilpress.measure.rows import Layout, Rows
from veilpress.measure.sampling import SamplingKey
from veilpress.mechanisms.calibration import BOUND, Spend
from veilpress.mechanisms.tallies import (
    Bins,
    Clipped,
    Deviations,
    EstimatedCounts,
    Grouping,
    Lengths,
    Overall,
    Presence,
    Remainder,
    TableGroups,
)
from veilpress.products.tables.cube import Cube

SPEC = table_spec()
CUBE = Cube(SPEC.code_lists)
ONE = Spend(Fraction(1))
CROWD = firms(300)


def questions():
    """Each is about every cell and every roll-up at once."""
    rng, found = np.random.default_rng(0), {}
    for per_row in (False, True):
        ballot = Grouping(("job", "site"), "pay", per_row)
        of_cell = CUBE.slots(ballot, np.arange(CUBE.nodes)).of_cell
        slots = TableGroups(ballot, of_cell, rng.uniform(0.1, 1, CUBE.nodes), reused=True)
        edges = np.sort(rng.uniform(1e4, 1e5, (CUBE.nodes, 3)))
        tallies = {
            "presence": Presence(slots),
            "rows": EstimatedCounts(slots, "rows", 0.9),
            "units": EstimatedCounts(slots, "units", 0.6),
            "distinct": EstimatedCounts(slots, "distinct", 0.1),
            "bins": Bins(slots, edges, np.eye(4)),
            "bins whose code is too long": Bins(slots, edges, np.full((4, 2), 50.0)),
            "deviations": Deviations(slots, edges[:, 1], edges[:, 0], 0.5),
        }
        tallies["remainder"] = Remainder(tallies["deviations"], 0.5, np.arange(CUBE.nodes) % 3)
        asked = {name: Clipped(tally=tally, clip=2.0, spend=ONE) for name, tally in tallies.items()}
        asked["lengths"] = Lengths(edges=2.0 ** np.arange(-8, 20), tally=tallies["remainder"], spend=ONE)
        asked["overall"] = Overall(grouping=ballot, edges=edges[:, 0].cumsum(), spend=ONE)
        found |= {f"{name}, per {'row' if per_row else 'unit'}": question for name, question in asked.items()}
    return found


QUESTIONS = questions()
each_question = pytest.mark.parametrize("question", QUESTIONS.values(), ids=QUESTIONS)


def rows_of(*snapshots):
    return Rows.from_arrow(pa.concat_tables(snapshots), Layout.of(SPEC, "pay"), SamplingKey(bytes(32)))


def one_unit(cell, pay):
    cell, pay = np.broadcast_arrays(cell, np.asarray(pay, float))
    job, site = np.divmod(cell.astype(np.int32), 4)
    return pa.table({"_unit": np.full(len(cell), -1), "job": job, "site": site, "pay": pay})


HOSTILE = {
    "a million rows": lambda: one_unit(np.full(1_000_000, 5), 1e6),
    "one row in every cell": lambda: one_unit(np.arange(48), 30_000),
    "wild values": lambda: one_unit(np.arange(48), np.resize([np.nan, np.inf, -np.inf, 1e308, -1e308, 0, 5e4], 48)),
    "wild codes": lambda: one_unit(np.array([-9, -1, 3, 48, 2**30]), 30_000),
}


@pytest.mark.parametrize("hostile", HOSTILE)
def test_one_unit_moves_each_question_by_no_more_than_the_bound(hostile):
    without, with_it = rows_of(CROWD), rows_of(HOSTILE[hostile](), CROWD)
    moves = {name: exact_totals(each, with_it) - exact_totals(each, without) for name, each in QUESTIONS.items()}
    assert [name for name, move in moves.items() if sum(int(step) ** 2 for step in move) > BOUND**2] == []
    assert moves["presence, per unit"].any()


@each_question
def test_totals_depend_on_neither_row_order_nor_labels_nor_shards(question):
    rng = np.random.default_rng(1)
    mixed = CROWD.take(rng.permutation(len(CROWD)))
    unit = rng.permutation(300)[mixed["_unit"]]
    mixed = mixed.set_column(0, "_unit", pa.array(unit))
    sent = pickle.loads(pickle.dumps(question))
    in_shards = sum(exact_totals(sent, rows_of(mixed.filter(unit % 3 == shard))) for shard in range(3))
    assert in_shards.any()
    assert in_shards.tolist() == exact_totals(question, rows_of(CROWD)).tolist()


@each_question
def test_no_rows_give_zeros_of_the_public_shape(question):
    for snapshot in (CROWD.slice(0, 0), one_unit(np.arange(3), np.nan)):
        assert exact_totals(question, rows_of(snapshot)).tolist() == [0] * np.prod(question.shape)


@pytest.mark.parametrize("hostile", ["a million rows", "one row in every cell"])
def test_a_unit_is_present_at_most_once_in_a_cell_or_a_roll_up(hostile):
    question = Clipped(tally=QUESTIONS["presence, per unit"].tally, clip=64.0, spend=ONE)
    assert set(exact_totals(question, rows_of(HOSTILE[hostile]())).tolist()) <= {0, BOUND // 64}


def test_a_vote_is_the_median_of_a_units_complete_rows_in_a_cell():
    rows = rows_of(one_unit([0, 0, 0, 0, 1, 1, 1, 2], [9000, 2000, np.nan, 4000, 5000, 8000, np.inf, 5]))
    votes = contributions_of(Grouping(("job", "site"), "pay"), rows)
    assert (votes.cell.tolist(), votes.value.tolist(), votes.rows.tolist()) == (
        [0, 1, 2],
        [4000, 6500, 1000],
        [3, 2, 1],
    )


@pytest.mark.parametrize("step", [1, 2**40])
def test_the_packed_sort_agrees_with_sorting_by_two_keys(step):
    rng = np.random.default_rng(2)
    group, value = rng.integers(0, 20, 500) * step, rng.normal(0, 100, 500).round().astype(np.float32)
    order = np.lexsort((value, group))
    found = sorted_together(group, value.astype(float))
    assert (found[0].tolist(), found[1].tolist()) == (group[order].tolist(), value[order].tolist())


def test_what_is_kept_and_what_is_cut_off_add_up_to_the_whole():
    tally, rows = QUESTIONS["rows, per unit"].tally, rows_of(CROWD)
    kept = exact_totals(Clipped(tally=tally, clip=2.0, spend=ONE), rows) * 2.0 / BOUND
    cut, whole = (
        exact_totals(Clipped(tally=each, clip=256.0, spend=ONE), rows) * 256.0 / BOUND
        for each in (Remainder(tally, 2.0, np.arange(CUBE.nodes)), tally)
    )
    assert cut.sum() > 0.2 * whole.sum()
    assert kept + cut == pytest.approx(whole, abs=0.05)
