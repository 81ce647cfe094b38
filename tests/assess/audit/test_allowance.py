"""A loss is worked out from exact totals, so sound code raises no false alarm. No fault depends on the noise."""

import re

import numpy as np
import pytest

from harness.specs import ON_ALLOWANCE, write_spec
from veilpress.assess.audit.allowance import allowance_check
from veilpress.measure import bounding
from veilpress.mechanisms.calibration import BOUND
from veilpress.spec.loading import load_spec
from veilpress.spec.periods import Period
from veilpress.spending import turns


@pytest.fixture
def check(tmp_path):
    spec = load_spec(write_spec(tmp_path, *ON_ALLOWANCE, ("[units, p50]", "[rows]"), ("per: unit", "per: row")))
    return lambda releases: allowance_check(spec, "pay", Period.parse("2024Q1"), releases, 300)


def test_a_unit_that_is_in_every_release_comes_near_its_allowance_and_stays_within_it(check):
    found = check(5)
    assert found.passed, found.found
    lost, allowance = map(
        float, re.search(r"Over 5 .* all of them .* ρ (\S+) on an allowance of (\S+),", found.found).groups()
    )
    assert 0.5 * allowance < lost <= allowance


def test_a_weight_that_is_ignored_is_caught(check, monkeypatch):
    monkeypatch.setattr(bounding, "_bounds", lambda weights, units: BOUND)
    found = check(2)
    assert (found.passed, "further than its weight" in found.found) == (False, True)


def test_spending_that_is_not_kept_is_caught(check, monkeypatch):
    honest = turns.taper
    monkeypatch.setattr(turns, "taper", lambda spent, **pace: (honest(spent, **pace)[0], spent))
    found = check(2)
    assert (found.passed, "had weights that cost" in found.found) == (False, True)


def test_weights_that_depend_on_other_units_are_caught(check, monkeypatch):
    honest = turns.weights_of

    def by_the_extracts_size(*turn):
        weights = honest(*turn)
        return weights // np.uint16(1 + (len(weights) > 1200))

    monkeypatch.setattr(turns, "weights_of", by_the_extracts_size)
    found = check(2)
    assert (found.passed, "all of them lost" in found.found) == (False, True)
