import pytest
import yaml

from veilpress.spec.loading import load_spec

HEADER = "Period;Patient ID;Full name;contact;Diagnosis code;Cost: net;Notes\n"
LINES = [
    f"2024Q1;{90000 + n};Wren Ash{n};wren{n}@example.org;0{410 + n % 3};{7310 + n},25;seen by Dr Finch, room {n}\n"
    for n in range(80)
]


@pytest.fixture
def drafted(extract_folder, veilpress):
    return veilpress("init", "--from", extract_folder.write("Stays;;;;;;\n" + HEADER + "".join(LINES), "stays.csv"))


def test_a_draft_guesses_roles_and_warns_of_each_direct_identifier(drafted):
    spec = yaml.safe_load(drafted.out)
    assert {name: column["role"] for name, column in spec["columns"].items()} == {
        "Patient ID": "unit",
        "Full name": "identifier",
        "contact": "identifier",
        "Diagnosis code": "dimension",
        "Cost: net": "measure",
        "Notes": "text",
    }
    assert spec["source"]["period_column"] == "Period"
    assert spec["validation"] == {"changes": "refuse"}
    for warning in ('"Full name" looks like a name', '"contact" looks like a mail address', '"Notes" looks like free'):
        assert warning in drafted.err


def test_a_draft_holds_no_value_of_the_extract_and_says_why(drafted, extract_folder):
    shown = (drafted.out + drafted.err).replace(str(extract_folder.folder), "")
    assert not [value for value in ("900", "Wren", "041", "731", "738", "Finch") if value in shown]
    assert "public knowledge" in drafted.out
    assert not extract_folder.home.folder.exists()


def test_a_draft_is_refused_until_its_blanks_are_filled_and_then_passes(drafted, extract_folder, veilpress):
    assert veilpress("check", extract_folder.write(drafted.out, "draft.yaml")).code == 2
    filled = drafted.out.replace("codes: }", "codes: [0410, 0411, 0412]}").replace("bounds: }", "bounds: [0, 9000]}")
    path = extract_folder.write(filled, "draft.yaml")
    assert load_spec(path).unit_name == "Patient ID"
    assert veilpress("check", path, "--period", "2024Q1").code == 0


def test_rows_are_not_drafted_as_a_header(extract_folder, veilpress):
    outcome = veilpress("init", "--from", extract_folder.write("".join(LINES)))
    assert (outcome.code, outcome.out) == (3, "")
    assert "no header" in outcome.err


def test_a_draft_keeps_the_encoding_that_it_was_given(extract_folder, veilpress):
    path = extract_folder.write("town,pay\nKöln,5\n".encode("cp1252"))
    assert "--encoding" in veilpress("init", "--from", path).err
    outcome = veilpress("init", "--from", path, "--encoding", "windows-1252")
    assert yaml.safe_load(outcome.out)["source"]["encoding"] == "cp1252"
    assert "No column seems to name the unit" in outcome.err


@pytest.mark.parametrize(
    ("name", "read", "period"),
    [
        ("2024-03.csv", "{period}.csv", "month"),
        ("2024.csv", "{period}.csv", "year"),
        ("2024q1.csv", "2024q1.csv", "quarter"),
    ],
)
def test_a_file_that_is_named_for_its_period_gives_a_path_for_every_period(
    extract_folder, veilpress, name, read, period
):
    path = extract_folder.write("town,pay\nBonn,5\n", name)
    spec = yaml.safe_load(veilpress("init", "--from", path).out)
    assert (spec["source"]["path"], spec["period"]) == (str(path.with_name(read)), period)
