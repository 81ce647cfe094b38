"""Each fault is planted in the real code, and is many standard errors from going unseen: a miss is under 1e-9."""

from dataclasses import replace
from fractions import Fraction
from functools import partial

import numpy as np
import pytest

from veilpress import client
from veilpress.assess.audit import auditing, subjects
from veilpress.measure import noise
from veilpress.measure.bounding import Contributions
from veilpress.measure.evaluators import cells, descent, grouping, reports, sums, table
from veilpress.measure.evaluators.sums import Summing
from veilpress.measure.sampling import SamplingKey
from veilpress.mechanisms.calibration import BOUND
from veilpress.mechanisms.query.requests import KeySelection
from veilpress.mechanisms.reports import NamedAnswers


def failures(name):
    (subject,) = subjects.choose(None, name)
    found = auditing.audit(subject.spec, subject.product, subjects.now(subject.spec), auditing.QUICK)
    return {check.name for check in found.checks if not check.passed}


def test_no_clipping(monkeypatch):
    def unclipped(proposed, size, clip, norm):
        return np.bincount(proposed.index, np.trunc(proposed.value * BOUND / clip), size).astype(np.int64)

    monkeypatch.setattr(sums, "bounded_totals", unclipped)
    assert failures("tables") >= {"Sensitivity", "Lower bound on ε"}


def test_case_weights_that_are_scaled_by_the_heaviest_row(monkeypatch):
    honest = grouping.case_weights

    def scaled(column, rows):
        return honest(column, rows) * 100 / np.fmax.reduce(honest(column, rows), initial=1)

    monkeypatch.setattr(grouping, "case_weights", scaled)
    assert "Sensitivity" in failures("bulletin")


def test_a_second_measure_that_is_taken_from_its_highest_value(monkeypatch):
    honest = grouping._contributions

    def shifted(asked, rows):
        made = honest(asked, rows)
        return replace(made, value=made.value - made.value.max(initial=0)) if asked.measure == "bonus" else made

    monkeypatch.setattr(grouping, "_contributions", shifted)
    assert "Sensitivity" in failures("bulletin")


def test_parents_that_are_numbered_back_from_the_last_one_in_the_rows(monkeypatch):
    honest = cells._positions

    def numbered(codes, merged):
        found = honest(codes, merged)
        return np.where(found < 0, -1, found.max(initial=0) - found) if merged else found

    monkeypatch.setattr(cells, "_positions", numbered)
    assert "Sensitivity" in failures("bulletin")


@pytest.mark.parametrize("apart", ["a row's further codes", "rows in distinct units"])
def test_contributions_that_are_bounded_apart_from_their_unit(monkeypatch, apart):
    honest = grouping.placed

    def placed(asked, rows):
        pair, row = honest(asked, rows)
        if "skill" not in asked.by:
            return pair, row
        if apart == "a row's further codes":
            chosen = np.diff(row, prepend=-1) == 0
        else:
            chosen = np.full(len(row), max(asked.merged[0]) == 0)
        size = np.prod(cells.shape_of(asked, rows.layout))
        return np.where(chosen, (rows.units + row) * size + pair % size, pair), row

    monkeypatch.setattr(grouping, "placed", placed)
    assert "Sensitivity" in failures("bulletin")


def test_gradients_that_are_clipped_too_loosely(monkeypatch):
    bounded = descent.bounded_lines
    monkeypatch.setattr(descent, "bounded_lines", lambda vectors, clip: 2 * bounded(vectors, clip / 100))
    assert failures("network") == {"Sensitivity"}


def test_half_the_noise(monkeypatch):
    honest = noise.gaussian_scale
    monkeypatch.setattr(noise, "gaussian_scale", lambda *paid: honest(*paid) / 2)
    assert failures("local") == {"Gaussian scale", "Lower bound on ε"}


def test_too_little_noise_under_a_pure_epsilon(monkeypatch):
    honest = noise.laplace_scale
    monkeypatch.setattr(noise, "laplace_scale", lambda *paid: honest(*paid) / 4)
    assert failures("query_pure") >= {"Laplace scale"}
    assert failures("query_top_pure") >= {"Choice by pure_max"}


def test_empty_cells_that_share_a_draw(monkeypatch):
    add = noise._add

    def shared(mechanism, totals):
        return np.where(totals == 0, add(mechanism, np.zeros(1, np.int64)), add(mechanism, totals))

    monkeypatch.setattr(noise, "_add", shared)
    assert "Gaussian independence" in failures("local")


def test_a_question_that_adds_one_draw_to_every_total(monkeypatch):
    def draw(self, request, engine, source):
        return {
            "totals": engine.total(partial(self.totals, request))
            + source.gaussian(np.zeros(1, np.int64), BOUND, request.spend.amount)
        }

    monkeypatch.setattr(Summing, "__call__", draw)
    assert "Same output" in failures("local")


def test_a_domain_that_is_read_from_the_data(monkeypatch):
    def draw(self, request, engine, source):
        totals = engine.total(partial(self.totals, request))
        totals[totals != 0] = source.gaussian(totals[totals != 0], BOUND, request.spend.amount)
        return {"totals": totals}

    monkeypatch.setattr(Summing, "__call__", draw)
    assert "Same requests" in failures("local")


def test_a_value_that_makes_the_code_fail(monkeypatch):
    honest = Summing.totals

    def totals(self, request, rows):
        np.asarray_chkfinite(rows.columns["pay"])
        return honest(self, request, rows)

    monkeypatch.setattr(Summing, "totals", totals)
    assert failures("additive") == {"Same requests"}


def test_a_draw_that_is_not_paid_for(monkeypatch):
    honest = Summing.__call__
    monkeypatch.setattr(
        Summing,
        "__call__",
        lambda self, asked, *means: honest(self, replace(asked, spend=asked.spend * Fraction(101, 100)), *means),
    )
    assert failures("local") == {"Cost"}


def test_totals_that_depend_on_the_order_of_rows(monkeypatch):
    honest = reports.named_answers

    def first_rows(self, rows):
        proposed = honest(self, rows)
        unit, first = np.unique(proposed.unit, return_index=True)
        return Contributions(unit, proposed.index[first], np.ones(len(unit)))

    monkeypatch.setitem(table.EVALUATORS, NamedAnswers, ("local.answers", Summing(first_rows)))
    assert failures("local") == {"Row order"}


def test_a_discount_for_sampling_that_does_not_happen(monkeypatch):
    honest = SamplingKey.below
    monkeypatch.setattr(
        SamplingKey, "below", lambda self, chance, *rest: honest(self, chance + 0.74 * (chance == 0.25), *rest)
    )
    assert failures("network") == {"Poisson sampling"}


def test_a_threshold_that_lets_one_unit_s_key_through(monkeypatch):
    honest = KeySelection.threshold.fget
    monkeypatch.setattr(KeySelection, "threshold", property(lambda self: honest(self) // 2))
    assert failures("query_keys") == {"Key selection"}


@pytest.mark.parametrize("question", ["two_coins", "unary"])
def test_a_client_that_tells_the_truth_too_often(monkeypatch, question):
    monkeypatch.setattr(client._Listed, "_odds", Fraction(10_000))
    assert f"Client of {question}" in failures("local")
