import gzip

import pyarrow as pa
import pytest

from tests.support.extracts import extract_folder  # noqa: F401
from tests.support.files import parquet, workbook
from veilpress.errors import UsageError
from veilpress.spec.code_lists import CodeList

CLEAN = "region,area,label\n01,Main,Nördlich\n02,Main,Südlich\n03,Off,Inseln\n"
LINES = [line.split(",") for line in CLEAN.splitlines()]
REGIONS = CodeList(("01", "02", "03"), {"area": ("Main", "Main", "Off")}, ("Nördlich", "Südlich", "Inseln"))


@pytest.fixture
def spec_with(extract_folder):  # noqa: F811
    def spec(content, **keys):
        extract_folder.write(content, "list")
        return extract_folder.spec({"region": {"role": "dimension"} | keys})

    return spec


SAME = {
    "clean": CLEAN,
    "headings in another case": CLEAN.replace("region,area,label", " Region,AREA,Label"),
    "a title": "Regions 2024,,\n\n" + CLEAN,
    "a spreadsheet's unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "blank lines and a source line": CLEAN + ",,\n \nSource: the statistical office,,\nNote: of 2024\n",
    "trailing delimiters": CLEAN.replace("h\n", "h,\n"),
    "the header again": CLEAN.replace("03,", "region,area,label\n03,"),
    "padding": CLEAN.replace(",", " , ") + "\0" * 40,
    "gzip": gzip.compress(CLEAN.encode()),
    "workbook": workbook(regions=[["Regions"], *LINES]),
    "parquet": parquet(pa.table({name: cells for name, *cells in zip(*LINES, strict=True)})),
}


@pytest.mark.parametrize("form", SAME)
def test_a_code_list_as_people_save_it_gives_the_clean_one(spec_with, form):
    assert spec_with(SAME[form], codes="list", parents=["area"]).code_lists["region"] == REGIONS


def test_a_code_list_in_a_legacy_encoding_needs_its_name_which_is_no_part_of_the_plan(spec_with):
    keys = {"codes": "list", "parents": ["area"]}
    with pytest.raises(UsageError, match=r"columns\.region\.encoding"):
        _ = spec_with(CLEAN.encode("cp1252"), **keys).code_lists
    plan = spec_with(CLEAN, **keys).plan("pay")
    spec = spec_with(CLEAN.encode("cp1252"), encoding="windows-1252", **keys)
    assert (spec.code_lists["region"], spec.plan("pay")) == (REGIONS, plan)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.replace("02,Main", "02,main"), 'both "Main" and "main"'),
        (CLEAN.replace("02,Main", "02,Main."), "Spell it one way"),
        (CLEAN.replace("02,Main,", "02,"), "on line 3"),
        (CLEAN.replace("Nördlich", '"Nördlich'), "quotation mark"),
        (CLEAN.replace("area", "zone"), 'no column "area".*zone'),
        ("region,area\n", "a line for each code"),
    ],
)
def test_a_faulty_code_list_is_refused_with_its_cause(spec_with, content, cause):
    with pytest.raises(UsageError, match=cause):
        _ = spec_with(content, codes="list", parents=["area"]).code_lists


def test_codes_that_look_like_headings_totals_or_rules_stay(spec_with):
    codes = ("region", "Total", "--", "---", "NA", "* other")
    assert spec_with("\n".join(["region", *codes]), codes="list").code_lists["region"].codes == codes


@pytest.mark.parametrize(
    "content", ["North;Main;*\nSouth;Main;*\nIsles;Off;*\n", "Isles,Off,*\nNorth,Main,*\nSouth,Main,*\n"]
)
def test_a_hierarchy_without_a_header_keeps_its_first_code(spec_with, content):
    found = spec_with(content, hierarchy="list").code_lists["region"]
    assert dict(zip(found.codes, found.parents["region_level_1"], strict=True)) == {
        "North": "Main",
        "South": "Main",
        "Isles": "Off",
    }


@pytest.mark.parametrize("header", ["level_0,level_1", "Place,Part", "0,1"])
def test_a_hierarchys_header_names_its_levels(spec_with, header):
    found = spec_with(f"Regions\n{header}\n1,1\n2,1\n", hierarchy="list").code_lists["region"]
    assert found == CodeList(("1", "2"), {f"region_{header.partition(',')[2]}": ("1", "1")})


def test_a_hierarchy_whose_first_line_may_be_a_code_is_refused(spec_with):
    with pytest.raises(UsageError, match="Add a header"):
        _ = spec_with("E01,North\nE02,South\n", hierarchy="list").code_lists


@pytest.mark.parametrize(
    ("ranges", "digits"), [("30,41,a", 3), ("30,41,a\n140,239,b", None), ("1,139,a", None), ("1000,1999,a", 5)]
)
def test_ranges_that_lost_their_zeros_are_refused(spec_with, ranges, digits):
    with pytest.raises(UsageError, match="leading zeros"):
        _ = spec_with(f"start,end,name\n{ranges}\n", derive={"ranges": "list", "digits": digits}).code_lists


@pytest.mark.parametrize(
    ("ranges", "digits", "code"), [("1,139,a\n140,239,b", 3, "38.9"), ("030,041,a", 3, "38.9"), ("10,19,a", 5, "10115")]
)
def test_ranges_whose_zeros_are_certain_are_read(extract_folder, ranges, digits, code):  # noqa: F811
    extract_folder.write(f"Start;End;Chapter\n{ranges.replace(',', ';')}\n", "list")
    assert extract_folder.column([code], {"role": "dimension", "derive": {"ranges": "list", "digits": digits}}) == ["a"]


def test_a_list_with_no_header_is_told_to_have_one(spec_with):
    with pytest.raises(UsageError, match=r"^The code list .* Give it a header"):
        _ = spec_with("01\n02\n", codes="list").code_lists


def test_a_parent_in_two_unicode_forms_is_one(spec_with):
    spec = spec_with("region,area\n01,S\u00fcden\n02,Su\u0308den\n", codes="list", parents=["area"])
    assert spec.code_lists["region"].parents == {"area": ("Süden", "Süden")}
