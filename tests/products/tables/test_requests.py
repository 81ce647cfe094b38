"""What one unit can do to the totals of each request that tables ask."""

import pickle
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pytest

from tests.support.tables import firms, table_spec
from veilpress.measure.evaluators.grouping import bins_of, contributions_of, sorted_together
from veilpress.measure.evaluators.table import exact_totals
from veilpress.measure.rows import WEIGHT, Layout, Rows
from veilpress.measure.sampling import SamplingKey
from veilpress.measure.taper import STEPS
from veilpress.mechanisms.calibration import BOUND, CODE_BOUND, Spend
from veilpress.mechanisms.individual import Individual
from veilpress.mechanisms.tallies import (
    Clipped,
    EstimatedCounts,
    Gaps,
    Grouping,
    Lengths,
    Overall,
    Presence,
    TableGroups,
    UnitRows,
)
from veilpress.mechanisms.weighted import Binning, Lost, Scoring, Spread, Weighted, Weighting
from veilpress.products.tables.cube import Cube
from veilpress.products.tables.strategy import best_code, whole_code

SPEC = table_spec()
CUBE = Cube(SPEC.code_lists)
ONE = Spend(Fraction(1))
CROWD = firms(300)


COUNT = Binning(np.zeros((CUBE.nodes, 0)), whole_code(np.eye(1)))


def requests():
    """Each is about every cell and every roll-up at once."""
    rng, found, ones = np.random.default_rng(0), {}, np.ones(CUBE.nodes)
    for per_row in (False, True):
        grouping = Grouping(("job", "site"), "pay", per_row)
        of_cell = CUBE.groups(grouping, np.arange(CUBE.nodes)).of_cell
        groups = TableGroups(grouping, of_cell, rng.uniform(0.1, 1, CUBE.nodes), reused=True)
        edges = np.sort(rng.uniform(1e4, 1e5, (CUBE.nodes, 3)))
        counts = EstimatedCounts(groups, "rows", 0.9, 50) if per_row else EstimatedCounts(groups, "units", 0.6)
        weighting = Weighting(counts, rng.uniform(1, 5, CUBE.nodes), 2.0)
        codings = {
            "count": COUNT,
            "bins": Binning(edges, best_code(np.tri(3, 4))),
            "bins out of order": Binning(edges[:, ::-1], whole_code(np.eye(4))),
            "a code that is too long": Binning(edges, np.array([[2**40, 1], [1025, 0], [0, -1024], [725, 725]])),
            "values": Scoring("value", edges[:, 0], edges[:, 2], whole_code(np.array([[-1.0], [1.0]]))),
            "values in no range": Scoring("value", ones * 3e4, ones * 3e4, whole_code(np.eye(2))),
            "loss": Scoring("loss", 0 * ones, 2 * ones, whole_code(np.eye(2))),
            "rows": Scoring("log_rows", 0 * ones, 4 * ones, whole_code(np.eye(2))),
        }
        tallies = {
            "presence": Presence(groups),
            "counts": counts,
            "distinct": EstimatedCounts(groups, "distinct", 0.1),
            "unit's rows": UnitRows(),
            "lost count": Lost(weighting, COUNT),
            "lost bins": Lost(weighting, codings["a code that is too long"]),
            "lost values": Lost(weighting, codings["values"]),
            "spread": Spread(weighting, edges[:, 1], edges[:, 0], np.arange(-3.0, 4)),
        }
        asked = {name: Clipped(tally=tally, clip=2.0, spend=ONE) for name, tally in tallies.items()}
        asked |= {name: Weighted(weighting=weighting, coding=each, rho=ONE.amount) for name, each in codings.items()}
        asked["lengths"] = Lengths(edges=2.0 ** np.arange(-8, 20), tally=tallies["lost count"], spend=ONE)
        asked["overall"] = Overall(grouping=grouping, edges=edges[:, 0].cumsum(), spend=ONE)
        found |= {f"{name}, per {'row' if per_row else 'unit'}": request for name, request in asked.items()}
    return found


REQUESTS = requests()
each_request = pytest.mark.parametrize("asked", REQUESTS.values(), ids=REQUESTS)
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # The measurer silences these.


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
def test_one_unit_moves_each_request_by_no_more_than_the_bound(hostile):
    without, with_it = rows_of(CROWD), rows_of(HOSTILE[hostile](), CROWD)
    moves = {name: exact_totals(each, with_it) - exact_totals(each, without) for name, each in REQUESTS.items()}
    bounds = {name: BOUND * (CODE_BOUND if isinstance(each, Weighted) else 1) for name, each in REQUESTS.items()}
    assert [name for name, move in moves.items() if sum(int(step) ** 2 for step in move) > bounds[name] ** 2] == []
    assert moves["presence, per unit"].any()


def weighing(snapshot, weight):
    return snapshot.append_column(WEIGHT, pa.array(np.broadcast_to(weight, len(snapshot)).astype(np.uint16)))


@pytest.mark.parametrize("weight", [0, 1, 500])
@pytest.mark.parametrize("hostile", ["one row in every cell", "wild values"])
def test_on_the_allowance_one_unit_moves_each_request_by_no_more_than_its_weight(hostile, weight):
    crowd = weighing(CROWD, CROWD["_unit"].to_numpy() * 3)
    without, with_it = rows_of(crowd), rows_of(weighing(HOSTILE[hostile](), weight), crowd)
    for name, each in REQUESTS.items():
        bound = BOUND * (CODE_BOUND if isinstance(each, Weighted) else 1)
        for asked, most in ((Individual(request=each), bound * weight // STEPS), (each, bound)):
            move = exact_totals(asked, with_it) - exact_totals(asked, without)
            assert sum(int(step) ** 2 for step in move) <= most**2, name


def test_the_allowance_pays_for_no_round_on_units_that_have_no_weights():
    with pytest.raises(ValueError, match="its weight"):
        exact_totals(Individual(request=REQUESTS["count, per row"]), rows_of(CROWD))


@each_request
def test_totals_depend_on_neither_row_order_nor_labels_nor_shards(asked):
    rng = np.random.default_rng(1)
    mixed = CROWD.take(rng.permutation(len(CROWD)))
    unit = rng.permutation(300)[mixed["_unit"]]
    mixed = mixed.set_column(0, "_unit", pa.array(unit))
    sent = pickle.loads(pickle.dumps(asked))
    in_shards = sum(exact_totals(sent, rows_of(mixed.filter(unit % 3 == shard))) for shard in range(3))
    assert in_shards.any()
    assert in_shards.tolist() == exact_totals(asked, rows_of(CROWD)).tolist()


@each_request
def test_no_rows_give_zeros_of_the_public_shape(asked):
    for snapshot in (CROWD.slice(0, 0), one_unit(np.arange(3), np.nan)):
        totals = exact_totals(asked, rows_of(snapshot))
        assert totals.shape == exact_totals(asked, rows_of(CROWD)).shape
        assert not totals.any() or (len(snapshot) and isinstance(asked.tally, UnitRows))


@pytest.mark.parametrize("hostile", ["a million rows", "one row in every cell"])
def test_a_unit_is_present_at_most_once_and_at_its_weight_in_a_cell_or_a_roll_up(hostile):
    asked = Clipped(tally=REQUESTS["presence, per unit"].tally, clip=64.0, spend=ONE)
    totals, once = exact_totals(asked, rows_of(HOSTILE[hostile]())), np.floor(asked.tally.groups.weight * BOUND / 64)
    assert ((totals == 0) | (totals == once)).all()
    assert totals.any()


def test_a_contribution_is_the_median_of_a_units_complete_rows_in_a_cell():
    rows = rows_of(one_unit([0, 0, 0, 0, 1, 1, 1, 2], [9000, 2000, np.nan, 4000, 5000, 8000, np.inf, 5]))
    made = contributions_of(Grouping(("job", "site"), "pay"), rows)
    assert (made.cell.tolist(), made.value.tolist(), made.rows.tolist()) == (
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


def plain_weighting(clip, typical=1.0, **keys):
    groups = CUBE.groups(Grouping(("job", "site"), "pay"), np.arange(48))
    return Weighting(EstimatedCounts(groups, "rows", 1.0, **keys), np.broadcast_to(typical, 48).astype(float), clip)


def kept(weighting, rows):
    count = Binning(np.zeros((48, 0)), COUNT.code)
    totals = exact_totals(Weighted(weighting=weighting, coding=count, rho=ONE.amount), rows)
    return totals * weighting.clip / (BOUND * CODE_BOUND)


@pytest.mark.parametrize("snapshot", [CROWD, weighing(CROWD, CROWD["_unit"].to_numpy() * 3)], ids=["whole", "tapered"])
def test_what_is_kept_and_what_is_lost_add_up_to_the_whole(snapshot):
    weighting, rows = plain_weighting(2.0), rows_of(snapshot)
    lost = Clipped(tally=Lost(weighting, Binning(np.zeros((48, 0)), COUNT.code)), clip=256.0, spend=ONE)
    lost = exact_totals(lost, rows)[0] * 256.0 / BOUND
    assert lost > 0.2 * len(CROWD)
    assert kept(weighting, rows).sum() + lost == pytest.approx(len(CROWD), abs=0.05)


def test_a_large_unit_is_capped_in_its_large_cells_and_keeps_its_small_ones():
    rows = rows_of(one_unit(np.repeat([0, 1, 2, 3], [900, 300, 2, 1]), 3e4))
    cap = np.sqrt((25 - 4 - 1) / 2)
    assert kept(plain_weighting(5.0), rows)[:4] == pytest.approx([cap, cap, 2, 1], rel=1e-5)
    typical = np.concatenate([[2.0], np.ones(47)])
    assert kept(plain_weighting(5.0, typical), rows)[:4] == pytest.approx([4, 2, 2, 1], rel=1e-5)


def test_a_unit_past_max_rows_counts_as_that_many_spread_as_its_rows_are():
    rows = rows_of(one_unit(np.repeat([0, 1], [300, 100]), 3e4))
    assert kept(plain_weighting(64.0, max_rows=20), rows)[:2] == pytest.approx([15, 5], rel=1e-3)


def test_a_gap_is_counted_once_for_each_unit_and_column():
    rows = rows_of(one_unit([0, 1, 2], [np.nan, np.nan, 3e4]), CROWD)
    totals = exact_totals(Clipped(tally=Gaps(("job", "pay")), clip=1.0, spend=ONE), rows)
    assert totals.tolist() == [0, BOUND]


@pytest.mark.parametrize("edges", [0, 1, 2, 3, 7, 8, 100])
def test_the_search_for_a_bin_agrees_with_counting_the_edges_below(edges):
    rng = np.random.default_rng(edges)
    cuts = np.sort(rng.integers(0, 50, (5, edges))).astype(float)
    value, group = rng.integers(-1, 52, 400).astype(float), rng.integers(0, 5, 400)
    assert bins_of(value, group, cuts).tolist() == (value[:, None] > cuts[group]).sum(axis=1).tolist()
