"""A dimension with `each_of`: how its cells are read, and what may use it."""

import pytest

from tests.support.extracts import PAY
from veilpress.errors import UsageError
from veilpress.products.query.deriving import with_query

ILLNESS = {"role": "dimension", "each_of": ["d1", "d2", "d3"], "codes": ["a", "b", "unsaid"]}
CELLS = [("a", "b", "A"), ("", "b", "?"), ("", "", ""), ("z", "a", ""), ("99", "b", "99")]


@pytest.mark.parametrize(
    ("keys", "codes", "bad"),
    [
        ({}, ["a b", "b", "", "a", "b"], 3),
        ({"unknown": "other", "missing": [99]}, ["a b", "b", "", "a other", "b"], 1),
        ({"recode": {"": "unsaid", "z": "a", "99": "b"}}, ["a b", "b", "unsaid", "a", "b"], 0),
    ],
)
def test_a_row_has_each_of_its_codes_once_and_empty_cells_are_passed_over(extract_folder, keys, codes, bad):
    cells = dict(zip(ILLNESS["each_of"], zip(*CELLS, strict=True), strict=True))
    read = extract_folder.read(cells, {"illness": ILLNESS | keys})
    listed, further = read.spec.code_lists["illness"].codes, read.spec.several["illness"][1:]
    rows = zip(read["illness"], *(read[name] for name in further), strict=True)
    found = [[first, *(listed[place] for place in rest if place is not None)] if first else [] for first, *rest in rows]
    assert [" ".join(sorted(row)) for row in found] == codes
    assert read.profile["bad"] == bad
    assert read.profile["sketch"]["codes"]["illness"]["b"] == 3


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"columns": {"illness": ILLNESS | {"source": "d1"}}}, "give no source"),
        ({"columns": {"illness": ILLNESS | {"each_of": ["d1", "d1"]}}}, "twice"),
        ({"columns": {"d1": ILLNESS}}, "name it unlike"),
        ({"columns": {"illness": ILLNESS, "ill": PAY | {"derive": {"flag": {"illness": "a"}}}}}, "list of conditions"),
        ({"source": {"where": {"illness": "a"}}}, "list of conditions"),
        (
            {"products": {"fake": {"kind": "synthetic", "cost": {"rho": 1}, "columns": ["illness", "pay"]}}},
            "only tables",
        ),
    ],
)
def test_only_a_table_can_use_several_codes(extract_folder, keys, cause):
    with pytest.raises(UsageError, match=cause):
        extract_folder.spec(**{"columns": {"illness": ILLNESS, "pay": PAY}} | keys)


def test_a_query_is_refused_several_codes_and_not_the_other_columns(extract_folder):
    spec = extract_folder.spec({"illness": ILLNESS, "pay": PAY})
    with pytest.raises(UsageError, match="only tables"):
        with_query(spec, "SELECT illness, COUNT(*) FROM wages GROUP BY illness", rho=1)
    assert with_query(spec, "SELECT AVG(pay) FROM wages", rho=1).products["query"].columns == ("pay",)
