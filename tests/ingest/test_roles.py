import pyarrow as pa
import pytest
import yaml

from veilpress.ingest.roles import guess

FEW = ["alpha", "beta"] * 10


@pytest.mark.parametrize(
    ("heading", "cells", "direct"),
    [
        ("EMPLOYER_ADDRESS1", FEW, "an address"),
        ("homeAddr2", FEW, "an address"),
        ("Hauptstraße", FEW, "an address"),
        ("site", ["12 Mill Road", "4a High St"], "an address"),
        ("AGENT_ATTORNEY_NAME", FEW, "a name"),
        ("LAWFIRM_NAME_BUSINESS_NAME", FEW, "a name"),
        ("EMPNAME", FEW, "a name"),
        ("Prénom", FEW, "a name"),
        ("氏名", FEW, "a name"),
        ("Attending physician", ["Ash, Wren", "Dr Finch"], "a name"),
        ("WORKPHONE2", FEW, "a phone number"),
        ("NHSNumber", FEW, "an official number"),
        ("Personalnummer", FEW, "an id"),
        ("Matricule", FEW, "an id"),
        ("EMPLOYER_FEIN", FEW, "an official number"),
    ],
)
def test_a_direct_identifier_is_known_however_few_values_it_has(heading, cells, direct):
    found = guess(heading, pa.array(cells))
    assert (found.role, found.direct) == ("identifier", direct)


@pytest.mark.parametrize(
    ("heading", "cells"),
    [("SOC_NAME", FEW), ("StateName", FEW), ("address_state", FEW), ("has_phone", ["Y", "N"]), ("manager", ["0", "1"])],
)
def test_a_category_stays_a_dimension_whatever_words_its_heading_shares(heading, cells):
    assert guess(heading, pa.array(cells)).role == "dimension"


def test_a_draft_takes_no_address_for_the_unit_and_warns_of_fine_dimensions(extract_folder, veilpress):
    header = "EMPLOYER_ADDRESS1,EMPLOYER_POC_NAME,EMPLOYER_NAME,WORKSITE_POSTAL_CODE,STATE\n"
    outcome = veilpress("init", "--from", extract_folder.write(header + "a,b,c,10115,NY\n" * 3))
    spec = yaml.safe_load(outcome.out)
    assert [name for name, column in spec["columns"].items() if column["role"] == "unit"] == ["EMPLOYER_NAME"]
    assert spec["products"]["tables"]["tables"]["overview"]["by"] == ["STATE"]
    assert '"EMPLOYER_ADDRESS1" looks like an address' in outcome.err
    assert '"WORKSITE_POSTAL_CODE" is drafted as a dimension, and may single' in outcome.err
