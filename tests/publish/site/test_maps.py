"""From a code list's GeoJSON to the outlines that a page draws."""

import json

import pytest

import veilpress
from tests.support.bulletins import pay_spec, squares
from veilpress.errors import UsageError
from veilpress.publish.site.outlines import outlines
from veilpress.spec.code_lists import CodeList
from veilpress.spec.geojson import read_shapes

STATES = CodeList(("06", "48"), labels=("California", "Texas"))


def box(west, south, east, north):
    return [(west, south), (east, south), (east, north), (west, north), (west, south)]


@pytest.mark.parametrize("names", [["06", "48", "72"], [6, 48, 72], ["CALIFORNIA", "Texas", "Guam"]])
def test_a_feature_is_known_by_its_code_or_label_under_any_property(tmp_path, names):
    collection = squares(names)
    collection["features"][2]["properties"]["area"] = 6
    collection["features"].append({"type": "Feature", "properties": None, "geometry": None})
    (tmp_path / "map.json").write_text(json.dumps(collection), "utf-8-sig")
    shapes = read_shapes("state", str(tmp_path / "map.json"), STATES)
    assert shapes == {"06": [box(0, 0, 1, 1)], "48": [box(1, 0, 2, 1)]}


def test_north_is_up_degrees_of_longitude_narrow_and_the_date_line_splits_nothing():
    drawn = outlines({"west": [box(178, 59, 180, 60)], "east": [box(-180, 60, -178, 61)]})
    assert (drawn.width, drawn.height) == (1000, 1000)
    assert drawn.paths == {"west": "M0 1000l500 0 0 -500 -500 0 0 500z", "east": "M500 500l500 0 0 -500 -500 0 0 500z"}


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (None, "cannot be read"),
        ('{"type": "Topology", "objects": {}}', "not TopoJSON"),
        (json.dumps(squares(["CA"])).replace("[1, 1]", "[NaN, 1]"), "not a GeoJSON"),
        (json.dumps(squares(["Ontario"])), 'as the property "state"'),
    ],
)
def test_a_map_that_cannot_be_drawn_is_refused_before_any_charge(tmp_path, content, said):
    spec, path = pay_spec(tmp_path), tmp_path / "states.geojson"
    path.unlink() if content is None else path.write_text(content)
    with pytest.raises(UsageError, match=said):
        veilpress.check(spec)


def test_a_map_is_no_part_of_the_plan(tmp_path):
    spec = pay_spec(tmp_path)
    plan = veilpress.load_spec(spec).plan("figures")
    spec.write_text(spec.read_text().replace("    geojson: states.geojson\n", ""))
    assert (veilpress.load_spec(spec).shapes("state"), veilpress.load_spec(spec).plan("figures")) == ({}, plan)
