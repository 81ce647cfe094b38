"""What readers are told of each column, and that telling them costs nothing."""

import pytest
from pydantic import ValidationError

from tests.support.tables import firms, release, table_spec
from veilpress.publish.table_files import schema

PAY = {"role": "measure", "bounds": [1000, 1_000_000], "scale": "log", "title": "Annual pay"}
SHOWN = {"measured_in": "US dollars a year", "decimals": 0}


def fields_of(spec):
    return {field["name"]: field for field in schema(release(spec, firms(200)).tables[0])["fields"]}


def test_what_only_readers_see_is_no_part_of_the_plan():
    plain = table_spec(columns={"pay": PAY})
    told = table_spec(columns={"pay": PAY | SHOWN | {"percent": False}}).changed(
        description="Pay.", keywords=["pay"], publisher="The office", licence="cc-by-4.0", called={"row": "job"}
    )
    assert told.plan("pay") == plain.plan("pay")
    assert (told.measures["pay"].decimals, told.licence.id, told.publisher.name) == (0, "CC-BY-4.0", "The office")


def test_the_median_employer_is_told_from_the_median_job():
    table = {"by": [], "statistics": ["units", "p50", "histogram"], "edges": [30_000], "also_in": {"monthly": 12}}
    specs = (table_spec(table | {"per": per}, {"pay": PAY | SHOWN}, unit="employer_id") for per in ("unit", "row"))
    of_units, of_rows = (fields_of(spec.changed(called={"row": "job"})) for spec in specs)
    assert (of_units["p50"]["title"], of_rows["p50"]["title"]) == (
        "Annual pay: median employer",
        "Annual pay: median job",
    )
    assert of_units["p50"]["description"].startswith("For half of employers, the annual pay of their typical job is")
    assert of_rows["p50"]["description"].endswith("In US dollars a year.")
    assert of_units["p50"]["veilpress"].items() >= (SHOWN | {"role": "figure", "level": 0.5, "per": "unit"}).items()
    assert of_units["p50_monthly"]["veilpress"]["measured_in"] == "US dollars a month"
    assert of_units["p50_low"]["veilpress"] == {"role": "low", "of": "p50"}
    assert (of_units["units"]["title"], of_rows["histogram_2"]["title"]) == (
        "Employers",
        "Jobs with annual pay 30,000 or more",
    )


@pytest.mark.parametrize(
    ("column", "title", "many"),
    [
        ("patient_nbr", None, "patients"),
        ("c17", "Company ID", "companies"),
        ("PersonKey", None, "people"),
        ("c17", "NHS trust", "NHS trusts"),
        ("id", None, "units"),
    ],
)
def test_a_unit_is_called_after_its_column(column, title, many):
    assert table_spec(columns={column: {"role": "unit", "title": title}}, unit=column).unit_noun.many == many


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"licence": "free"}, "write one of CC0-1.0"),
        ({"publisher": {"name": "Us", "url": "javascript:alert(1)"}}, "publisher.url"),
        ({"columns": {"pay": PAY | {"percent": True}}}, "0.125 as 12.5%"),
    ],
)
def test_what_would_mislead_readers_is_refused(keys, message):
    with pytest.raises(ValidationError, match=message):
        table_spec().changed(**keys)
