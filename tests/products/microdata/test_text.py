import pytest

from tests.support.microdata import stays
from tests.support.programs import missing
from veilpress.errors import UnavailableError, UsageError, VeilpressError
from veilpress.products.microdata.text import model
from veilpress.products.microdata.text.patterns import shaped

SCRUBBED = {"quasi_identifiers": [], "k": 1, "other": ["cost", "note"], "scrub": ["note"]}


def test_names_places_and_numbers_are_replaced_and_the_rest_stays(clinic):
    try:
        model.ModelFiles.find("dslim/bert-base-NER")
    except VeilpressError:
        missing("The text extra or its model")
    filler = "The wound is healing well. " * 25
    notes = {
        "Jane Doe of Denver, aged 67, takes 20 mg.": "[NAME] of [PLACE], aged 67, takes 20 mg.",
        "spoke to john smith about the pain": "spoke to [NAME] about the pain",
        "Ring (415) 555-0132 or write to a.b@example.org.": "Ring [PHONE] or write to [EMAIL].",
        f"{filler}She lives in Paris.": f"{filler}She lives in [PLACE].",
        "No fever.": "No fever.",
        None: None,
    }
    released = clinic.release(stays(rows=6) | {"note": list(notes), "cost": list(range(6))}, **SCRUBBED)
    assert [row["note"] for row in released] == list(notes.values())


@pytest.mark.parametrize(
    "secret",
    ["078-05-1120", "943 476 5919", "A-1234567", "+44 20 7946 0958", "01 23 45 67 89", "12 Baker Street", "SW1A 1AA"],
)
def test_what_has_a_shape_is_found_without_the_model(secret):
    text = f"see {secret}, twice in 2024"
    covered = {place for span in shaped(text) for place in range(span.start, span.end)}
    assert covered == set(range(4, 4 + len(secret)))


def test_there_is_no_weaker_scrubbing_when_the_extra_is_missing(clinic, monkeypatch):
    monkeypatch.setattr(model, "find_spec", lambda name: None)
    with pytest.raises(UsageError, match='extra "text"'):
        clinic.kind(stays(), **SCRUBBED)


def test_there_is_no_weaker_scrubbing_when_the_model_is_missing(clinic):
    with pytest.raises(UsageError, match=r"has no config\.json"):
        clinic.kind(stays(), scrub_model="./nothing", **SCRUBBED)
    with pytest.raises(UnavailableError, match="could not be fetched"):
        clinic.kind(stays(), scrub_model="not a name", **SCRUBBED)
