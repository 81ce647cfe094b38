import numpy as np
import pytest

from tests.support.microdata import by, stays
from veilpress.errors import ExtractError, UnavailableError
from veilpress.products.microdata.footprints import Footprints, Terms
from veilpress.products.microdata.intersection import View, exposed

BY_TOWN = {"quasi_identifiers": ["town"], "sensitive": ["illness"]}
BY_AGE = {"quasi_identifiers": ["age"], "sensitive": ["illness"]}
BREAKS = "intersecting that with these rows would break k or l"


def test_a_second_release_that_cuts_across_the_first_is_refused(clinic):
    clinic.release(stays(), **BY_TOWN)
    kind, snapshot = clinic.kind(stays(), revision=2, **BY_AGE)
    with pytest.raises(ExtractError, match=f"already has clinic/study/2024Q1/r1, and {BREAKS}"):
        kind.vet(snapshot)
    assert clinic.release(stays(), revision=2, recipient="ministry", **BY_AGE)


def test_the_same_classes_may_come_again_and_so_may_the_same_rows_more_coarsely(clinic):
    clinic.release(stays(), **BY_TOWN)
    assert len(clinic.release(stays(), revision=2, k=40, **BY_TOWN)) == 240


def test_a_later_period_cannot_claim_a_larger_k_than_the_recipient_already_has(clinic):
    clinic.release(stays(), **BY_TOWN)
    assert len(clinic.release(stays(), "2024Q2", **BY_TOWN)) == 240
    coarser = {"quasi_identifiers": ["town"], "k": 40}
    with pytest.raises(ExtractError, match=BREAKS):  # The towns that the recipient has are under the new k.
        clinic.release(stays(), "2024Q3", **coarser)


def test_an_intersection_that_keeps_k_and_breaks_l_is_refused(clinic):
    rows = stays(rows=12) | {"town": ["t0"] * 6 + ["t7"] * 6, "age": ([20] * 3 + [70] * 3) * 2}
    rows["illness"] = ["flu"] * 3 + ["gout"] * 6 + ["flu"] * 3
    for recipient, l_ in (("lenient", 1), ("strict", 2)):
        clinic.release(rows, recipient=recipient, l=l_, **BY_TOWN)
    assert clinic.release(rows, revision=2, recipient="lenient", **BY_AGE)
    with pytest.raises(ExtractError, match=BREAKS):
        clinic.release(rows, revision=2, recipient="strict", **BY_AGE)


def test_exposed_units_can_be_withheld_instead(clinic):
    keys = {"identifiers": ["patient"], "bands": {"age": [10]}, "missing": "keep"}
    first = {row["patient"]: (row["town"], row["age"]) for row in clinic.release(stays(), **keys)}
    returning = stays() | {"age": [age + 3 for age in stays()["age"]]}
    with pytest.raises(ExtractError, match="raise max_withheld"):
        clinic.release(returning, "2024Q2", **keys)
    second = clinic.release(returning, "2024Q2", max_withheld=0.5, **keys)
    assert 120 <= len(second) < 240
    assert min(map(len, by(second, lambda row: (first[row["patient"]], row["town"], row["age"])))) >= 3


def test_rows_without_ids_are_matched_by_their_values(clinic):
    del clinic.columns["patient"]
    clinic.release(stays(), **BY_TOWN)
    shuffled = {name: values[::-1] for name, values in stays().items()}
    for period, revision in (("2024Q1", 2), ("2024Q2", 1)):
        with pytest.raises(ExtractError, match=BREAKS):
            clinic.release(shuffled, period, revision, **BY_AGE)
    assert clinic.release(stays(seed=1), "2024Q2", **BY_AGE)
    del clinic.columns["cost"]
    with pytest.raises(ExtractError, match="cannot be matched"):
        clinic.release(shuffled, revision=2, **BY_AGE)


def test_a_generalised_column_cannot_come_again_exactly(clinic):
    clinic.release(stays())
    with pytest.raises(ExtractError, match="undoes its generalisation"):
        clinic.release(stays(), revision=2, quasi_identifiers=["town"], other=["age"])


def test_of_two_releases_that_were_vetted_together_only_one_goes_out(clinic):
    one, other = clinic.kind(stays(), **BY_TOWN), clinic.kind(stays(), revision=2, **BY_AGE)
    one[0].vet(one[1])
    other[0].vet(other[1])
    one[0].anonymise(one[1])
    with pytest.raises(ExtractError, match=BREAKS):
        other[0].anonymise(other[1])


def test_a_release_that_is_overtaken_after_its_last_check_checks_again(clinic, monkeypatch):
    slow, fast = clinic.kind(stays(), **BY_TOWN), clinic.kind(stays(), revision=2, **BY_AGE)
    claim = Footprints.claim

    def overtaken(*arguments):
        monkeypatch.setattr(Footprints, "claim", claim)
        fast[0].anonymise(fast[1])
        return claim(*arguments)

    monkeypatch.setattr(Footprints, "claim", overtaken)
    with pytest.raises(ExtractError, match=BREAKS):
        slow[0].anonymise(slow[1])


def test_a_lost_footprint_stops_the_recipients_releases(clinic):
    clinic.release(stays(), **BY_TOWN)
    clinic.release(stays(), "2024Q2", **BY_TOWN)
    clinic.home.private.delete(clinic.home.private.keys("microdata/footprints/")[0])
    with pytest.raises(UnavailableError, match="Restore it"):
        clinic.release(stays(), "2024Q3", **BY_TOWN)


@pytest.mark.parametrize("seed", range(10))
def test_exposure_matches_its_definition(seed):
    rng, views = np.random.default_rng(seed), []
    for k, l_ in ((3, 2), (2, 1), (4, 1), (2, 3)):
        units = np.flatnonzero(rng.random(150) < 0.7)
        terms = Terms(f"clinic/study/202{len(views)}/r1", "", 1, k, l_, [], [], [])
        views.append(View(terms, units, rng.integers(0, 2, len(units)), rng.integers(0, 5, (1, len(units)))))
    classes = [dict(zip(view.units, view.classes, strict=True)) for view in views]

    def is_exposed(unit):
        own = [(view, places) for view, places in zip(views, classes, strict=True) if unit in places]
        alike = [other for other in range(150) if all(places.get(other) == places[unit] for _, places in own)]
        return len(own) > 1 and any(
            len(alike) < view.terms.k
            or (view.terms.l > 1 and len({*view.sensitive[0, np.isin(view.units, alike)]} - {0}) < view.terms.l)
            for view, _ in own
        )

    expected = [unit for unit in classes[0] if is_exposed(unit)]
    assert 0 < len(expected) < len(classes[0])
    assert np.flatnonzero(exposed(views[0], views[1:], 150)).tolist() == expected
