import itertools
import math
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pytest

from tests.support.queries import Silent, ask, query, snapshot, spec
from veilpress.engines.memory import MemoryEngine
from veilpress.errors import UsageError
from veilpress.measure.evaluators import joins
from veilpress.measure.evaluators.table import evaluate
from veilpress.measure.noise import Noise
from veilpress.measure.rows import Layout
from veilpress.measure.sampling import SamplingKey
from veilpress.mechanisms.calibration import BOUND, gaussian_scale
from veilpress.mechanisms.query.requests import MOST_KEYS, elastic_sensitivity

ROWS = spec(unit=False)
TRIANGLES = """SELECT COUNT(*) FROM t e1
    JOIN t e2 ON e1.boss = e2.town AND e1.town < e2.town
    JOIN t e3 ON e2.boss = e3.town AND e3.boss = e1.town AND e2.town < e3.town"""


def engine(made, rows):
    return MemoryEngine(rows, Layout.of(made.spec, "query"), 1, SamplingKey(bytes(32)))


class Replay(Silent):
    """Gives another run's answers, so that a planner asks a neighbour the same questions."""

    def __init__(self, calls):
        super().__init__()
        self._answers = iter(calls)

    def gaussian(self, totals, sensitivity, rho):
        super().gaussian(totals, sensitivity, rho)
        return next(self._answers)[0]

    laplace = gaussian


@pytest.mark.parametrize(("cost", "norm"), [("rho", 2), ("epsilon", 1)])
@pytest.mark.parametrize("tables", ["t a", "t a JOIN t b USING (employer)"])
def test_a_huge_unit_moves_no_round_by_more_than_is_declared(tables, cost, norm, monkeypatch):
    monkeypatch.setattr(joins, "_PIECE", 1009)
    sql = f"""SELECT a.job, COUNT(*), COUNT(DISTINCT a.employer), SUM(a.pay / 7), AVG(a.pay), MEDIAN(a.pay),
        MODE(a.job) FROM {tables} GROUP BY 1"""
    huge = snapshot(100, seed=1).set_column(0, "_unit", pa.array([-1] * 100))
    ask(sql, snapshot(), without := Silent(), **{cost: Decimal(2)})
    ask(sql, pa.concat_tables([huge, snapshot()]), with_it := Replay(without.calls), **{cost: Decimal(2)})
    moves = [
        np.linalg.norm((a[0] - b[0]).ravel(), norm) / a[1] for a, b in zip(without.calls, with_it.calls, strict=True)
    ]
    assert 0.99 < max(moves) <= 1
    assert sum(call[2] for call in without.calls) == 2


def test_intervals_hold_the_truth_about_nine_times_in_ten():
    """Of 300 intervals at 90%, fewer than 235 hold with a chance below 1e-8, and all of them with 1e-13."""
    rng, cells = np.random.default_rng(0), 300
    job, pay = np.repeat(np.arange(cells, dtype=np.int32), 200), rng.beta(2, 5, cells * 200) * 100
    listed = spec(unit=False, job={"role": "dimension", "codes": list(range(cells))})
    sql = "SELECT job, COUNT(*) n, SUM(pay) s, AVG(pay) a, QUANTILE(pay, 0.7) q FROM t GROUP BY job"
    answer = ask(sql, pa.table({"job": job, "pay": pay}), Noise(), listed, rho=Decimal(1))
    pay = pay.reshape(cells, -1)
    truth = {"n": 200, "s": pay.sum(axis=1), "a": pay.mean(axis=1), "q": np.quantile(pay, 0.7, axis=1)}
    held = {
        name: ((answer[f"{name}_low"].to_numpy() <= true) & (true <= answer[f"{name}_high"].to_numpy())).sum()
        for name, true in truth.items()
    }
    assert min(held.values()) >= 235
    assert max(held["s"], held["a"]) < cells
    assert np.nanmedian(np.abs(answer["q"].to_numpy() - truth["q"])) < 3


@pytest.mark.parametrize(
    ("method", "cost", "chance"), [("noisy_max", "1/8", 1 / (1 + math.e)), ("pure_max", 1, 0.5 / math.e)]
)
def test_the_top_category_is_picked_with_the_declared_odds(method, cost, chance):
    """At ε = 1, for scores one sensitivity apart. Six standard deviations: a false alarm has a chance of 1e-8."""
    picked = getattr(Noise(), method)(np.tile([BOUND, 0], (2000, 1)), BOUND, Fraction(cost))
    assert abs(picked.mean() - chance) < 6 * math.sqrt(chance * (1 - chance) / 2000)


def test_the_keys_of_one_unit_pass_the_threshold_with_at_most_delta():
    made = query("SELECT town, COUNT(*) FROM t GROUP BY town", rho=Decimal("0.5"))
    towns = [f"secret {n}" for n in range(50)] + ["common"] * 50
    rows = pa.table({"_unit": [0] * 50 + list(range(1, 51)), "town": towns})
    drawn = evaluate(made.selection, engine(made, rows), noise := Silent())
    assert "secret" not in repr(drawn)
    assert made.selection.read(drawn).labels() == [("common",)]
    (_, *own), sensitivity, rho = noise.calls[0]
    assert len(own) == MOST_KEYS
    assert np.linalg.norm(own) <= sensitivity
    scale = gaussian_scale(sensitivity, rho)
    assert MOST_KEYS * math.exp(-(((made.selection.threshold - BOUND) / scale) ** 2) / 2) <= made.cost().delta


def test_elastic_sensitivity_of_the_triangle_query_follows_the_papers_steps():
    """With a greatest frequency of 65, the first join has 131 + 2k, and its key a frequency of (65 + k)²."""
    for k in range(50):
        assert elastic_sensitivity([0], [(65, 65)], k) == 131 + 2 * k
        expected = (65 + k) ** 2 + (65 + k) * (131 + 2 * k) + (131 + 2 * k)
        assert elastic_sensitivity([0, 1], [(65, 65)] * 2, k) == expected
    counts = query(TRIANGLES, ROWS).join_counts
    assert counts.bound([(65, 65)] * 2) == elastic_sensitivity([0, 1], [(65, 65)] * 2, counts.distance)


@pytest.mark.parametrize(
    ("sql", "tables", "holds"),
    [
        ("SELECT COUNT(*) FROM t a JOIN t b ON a.boss = b.town", 2, lambda a, b: a[1] == b[0]),
        (TRIANGLES, 3, lambda a, b, c: a[1] == b[0] and b[1] == c[0] and c[1] == a[0] and a[0] < b[0] < c[0]),
        (
            "SELECT COUNT(*) FROM t a JOIN t b USING (town) JOIN t c USING (town)",
            3,
            lambda a, b, c: a[0] == b[0] == c[0],
        ),
    ],
    ids=["pairs", "triangles", "star"],
)
def test_elastic_sensitivity_bounds_every_neighbour_by_brute_force(sql, tables, holds):
    made, possible, rng = query(sql, ROWS), list(itertools.product("abc", repeat=2)), np.random.default_rng(0)

    def count(edges):
        return sum(holds(*each) for each in itertools.product(edges, repeat=tables))

    for size in [*range(1, 12), 14, 18]:
        edges = [possible[each] for each in rng.integers(0, 9, size)]
        rows = pa.table(dict(zip(("town", "boss"), zip(*edges, strict=True), strict=True)))
        evaluate(made.join_counts, engine(made, rows), noise := Silent())
        (frequencies, _, first), (counts, bound, second) = noise.calls
        neighbours = [[*edges, edge] for edge in possible] + [edges[:n] + edges[n + 1 :] for n in range(size)]
        earlier = [theirs.table for theirs, _ in made.measured.relation.keys]
        assert counts.tolist() == [count(edges)]
        assert max(abs(count(each) - count(edges)) for each in neighbours) <= elastic_sensitivity(earlier, frequencies)
        assert bound > elastic_sensitivity(earlier, frequencies)
        assert first + second == made.cost().rho


def test_the_elastic_bound_follows_from_noisy_frequencies_and_fails_with_at_most_delta():
    made = query("SELECT COUNT(*) FROM t a JOIN t b USING (town)", ROWS, rho=Decimal("0.1"))
    counts, rows = made.join_counts, snapshot().drop_columns("_unit")
    drawn = evaluate(counts, engine(made, rows), noise := Replay([(np.array([[7, 9]]),), (np.array([5]),)]))
    (_, spread, rho), (_, bound, rest) = noise.calls
    assert spread >= math.sqrt(2)
    assert bound == 7 + 9 + 2 * counts.distance + 1
    assert counts.read(drawn).sd == gaussian_scale(bound, rest)
    assert 2 * math.exp(-((counts.distance / gaussian_scale(spread, rho)) ** 2) / 2) <= made.cost().delta


def test_elastic_sensitivity_is_for_counts_and_needs_a_delta():
    with pytest.raises(UsageError, match="only COUNT"):
        query("SELECT SUM(a.pay) FROM t a JOIN t b USING (town)", ROWS)
    with pytest.raises(UsageError, match="--rho"):
        query(TRIANGLES, ROWS, epsilon=Decimal(1))


def test_a_query_that_needs_all_rows_in_one_place_never_opens_a_cluster():
    on_spark = ROWS.changed(engine="spark")
    asked = (TRIANGLES, "SELECT COUNT(*) FROM t GROUP BY town", "SELECT COUNT(*) FROM t")
    assert [query(sql, on_spark).spec.engine for sql in asked] == ["local", "local", "spark"]
