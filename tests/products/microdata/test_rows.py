import json

import pytest

from tests.support.microdata import by, stays
from veilpress.errors import ExtractError, UsageError
from veilpress.products.microdata import kind as kind_module
from veilpress.products.microdata import lattice
from veilpress.products.microdata.coding import merge_areas

METHODS = pytest.mark.parametrize("method", ["optimal", "mondrian"])


def quasi(row):
    return row["town"], row["age"]


def files(store):
    return {key: store.get(key) for key in store.keys()}  # noqa: SIM118 - a store is no dict


def test_a_release_is_restricted_outside_the_promise_and_free_of_exact_figures(clinic, home, veilpress):
    spec = clinic.write(stays(rows=1237), identifiers=["patient"], sensitive=["illness"], l=2, max_suppressed=0.1)
    first = veilpress("release", spec, "--period", "2024Q1")
    assert first.code == 0, first.err
    restricted = files(home.restricted)
    assert {"clinic/study/2024Q1/r1/rows.csv", "clinic/study/2024Q1/r1/rows.parquet"} <= restricted.keys()
    assert not [key for key in files(home.public) if "study" in key]
    (charge,) = home.ledger.charges("clinic", "study")
    assert (charge.outside_promise, charge.rho) == (True, 0)

    (report,) = [json.loads(content) for key, content in files(home.private).items() if "r1/microdata-" in key]
    assert report["rows"]["read"] == 1237
    assert report["before"]["linkage_attack"]["units_singled_out"] > 0
    assert report["after"]["linkage_attack"]["highest_chance"] <= 1 / 3
    shown = b"".join([*restricted.values(), *files(home.public).values(), first.err.encode()])
    assert not [word for word in (b"id00", b"singled_out", b" 1237", b"1,237") if word in shown]

    assert veilpress("release", spec, "--period", "2024Q1").code == 0
    assert files(home.restricted) == restricted


def test_the_reports_name_which_is_logged_cannot_be_worked_out_from_the_rows(clinic, home):
    kind, snapshot = clinic.kind(stays())
    for _ in range(2):
        kind.vet(snapshot)
        for key in home.private.keys("secrets/"):
            home.private.delete(key)
    assert len([key for key in home.private.keys("reports/") if "microdata-" in key]) == 2


def test_a_refusal_comes_before_the_ledger_records_anything(clinic, home, veilpress):
    outcome = veilpress("release", clinic.write(stays(), k=500, max_suppressed=1), "--period", "2024Q1")
    assert outcome.code == 3
    assert "everything would be suppressed" in outcome.err
    assert not home.ledger.charges("clinic", "study")
    assert not home.restricted.keys()


@METHODS
def test_too_little_variety_is_refused(clinic, method):
    with pytest.raises(ExtractError, match="everything would be suppressed"):
        clinic.release(stays(), method=method, sensitive=["illness"], l=5)


@METHODS
def test_k_counts_units_and_not_rows(clinic, method):
    rows = stays(patients=40)
    patients = dict(zip(rows["note"], rows["patient"], strict=True))
    released = clinic.release(rows, method=method, other=["note"])
    assert min(len({patients[row["note"]] for row in group}) for group in by(released, quasi)) >= 3


@METHODS
def test_rows_tied_by_a_pseudonym_do_not_single_their_unit_out(clinic, method):
    released = clinic.release(stays(patients=120), method=method, identifiers=["patient"], max_suppressed=0.2)
    trails = [frozenset(map(quasi, own)) for own in by(released, lambda row: row["patient"])]
    assert 1 < len(set(trails)) < len(trails)
    assert min(map(trails.count, trails)) >= 3


@METHODS
def test_the_order_of_the_extract_leaves_no_trace(clinic, method):
    rows, keys = stays(), {"method": method, "sensitive": ["illness"], "l": 2, "other": ["cost"]}
    backwards = {name: values[::-1] for name, values in rows.items()}
    assert clinic.release(rows, **keys) == clinic.release(backwards, recipient="another", **keys)


def test_only_listed_columns_are_released(clinic):
    assert list(clinic.release(stays(), sensitive=["illness"])[0]) == ["town", "age", "illness"]


@METHODS
def test_a_value_missing_from_a_hierarchy_is_refused_unless_the_spec_keeps_it(clinic, method):
    rows = stays()
    rows["town"][:20] = ["Atlantis"] * 20
    rows["age"][20:30] = [None] * 10
    with pytest.raises(ExtractError, match=r'"town" is empty or missing from its hierarchy') as refusal:
        clinic.release(rows, method=method)
    assert "Atlantis" not in str(refusal.value)
    released = clinic.release(rows, method=method, missing="keep", max_suppressed=0.2)
    assert None in {row["town"] for row in released}
    assert min(map(len, by(released, quasi))) >= 3


def test_a_hierarchy_must_be_a_tree(clinic):
    towns = clinic.folder / "towns.csv"
    towns.write_text(towns.read_text().replace("t1,d0,r0", "t1,d0,r1"))
    with pytest.raises(UsageError, match='"d0" is under both "r0" and "r1"'):
        clinic.kind(stays())


def test_one_process_searches_once_and_another_worker_gets_the_same_rows(clinic, monkeypatch):
    searches, search = [], lattice.search
    monkeypatch.setattr(lattice, "search", lambda *problem: searches.append(1) or search(*problem))
    kind, snapshot = clinic.kind(stays(), identifiers=["patient"])
    kind.vet(snapshot)
    result = kind.anonymise(snapshot)
    assert (len(searches), kind_module._vetted.get(kind._slot)) == (1, None)
    assert kind.anonymise(snapshot) == result


def test_values_are_top_coded_and_masked(clinic):
    rows = stays() | {"note": ["AB12 3CD", "XY", None] * 80}
    clinic.columns["cost"] = {"role": "dimension", "codes": list(range(20))}
    released = clinic.release(
        rows,
        quasi_identifiers=["cost"],
        other=["age", "note"],
        top_code={"age": 50, "cost": 10},
        bottom_code={"age": 25},
        mask={"note": {"keep_first": 2, "keep_last": 1}},
    )
    assert sorted(row["age"] for row in released) == sorted(min(max(age, 25), 50) for age in rows["age"])
    assert {row["cost"] for row in released} == {*"123456789", "10 or more"}
    assert {row["note"] for row in released} == {"AB***D", "***", None}


def test_a_text_generalises_by_its_prefix(clinic):
    rows = stays(rows=6) | {"note": ["75011", "75012", "75019", "69001", "69002", "69003"]}
    assert {row["note"] for row in clinic.release(rows, quasi_identifiers=["note"])} == {"7501*", "6900*"}


def test_small_areas_are_merged_by_public_population(clinic):
    people = [5000, 999, 600, 600, 1000, 300, 2000, 3000]
    lines = [f"t{n},d{n // 2},{population}" for n, population in enumerate(people)]
    (clinic.folder / "areas.csv").write_text("\n".join(["town,district,population", *lines]))
    clinic.columns["town"] = {"role": "dimension", "codes": "areas.csv", "parents": ["district"]}
    released = clinic.release(stays(), quasi_identifiers=["town"], areas={"town": {}})
    assert {row["town"] for row in released} == {"t0", "t4", "t6", "t7", "small areas of d1", "other small areas"}


def test_a_last_small_area_joins_the_smallest_other():
    merged = merge_areas("town", [("a", "x"), ("b", "y"), ("c", "y")], [9000, 1200, 10], 1000)
    assert merged == [("a", "x"), *[("b and other small areas", "y")] * 2]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"other": ["age"]}, "listed twice"),
        ({"other": ["patient"]}, "not a column with the role dimension or measure or text"),
        ({"l": 2}, "need a column under sensitive"),
        ({"quasi_identifiers": [], "other": ["age"]}, "need quasi_identifiers"),
        ({"sensitive": ["illness"], "l": 2, "diversity": "recursive"}, "and c go together"),
        ({"bands": {"age": [10, 15]}}, "multiple of the one before"),
        ({"scrub": ["note"]}, 'scrub cannot apply to "note"'),
        ({"areas": {"town": {}}}, "has their populations"),
        ({"top_code": {"age": -1}}, "leaves one value"),
        ({"top_code": {"town": 3}}, 'No code of "town" is a number'),
        ({"cost": {"rho": 1}}, "unknown key"),
    ],
)
def test_a_product_that_makes_no_sense_is_refused(clinic, keys, message):
    with pytest.raises(UsageError, match=message):
        clinic.kind(stays(), **keys)
