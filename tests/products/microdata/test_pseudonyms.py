import csv
import stat

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.microdata import stays
from veilpress.errors import ExtractError

PLAIN = {"identifiers": ["patient"], "quasi_identifiers": [], "k": 1, "other": ["note"]}


def pseudonyms(clinic, period="2024Q1", rows=None, **keys):
    return {row["note"]: row["patient"] for row in clinic.release(rows or stays(), period, **PLAIN | keys)}


@pytest.fixture
def key(tmp_path, veilpress):
    assert veilpress("pseudonyms", "new-key", tmp_path / "source.key").code == 0
    return tmp_path / "source.key"


def test_pseudonyms_last_across_periods_and_differ_between_recipients(clinic):
    first = pseudonyms(clinic)
    assert len(set(first.values())) == 240
    assert pseudonyms(clinic, "2024Q2") == first
    assert not set(pseudonyms(clinic, recipient="ministry").values()) & set(first.values())


@pytest.mark.parametrize("secret", ["pseudonyms-source", "pseudonyms-recipient-university-1"])
def test_pseudonyms_depend_on_both_keys(clinic, secret):
    first = pseudonyms(clinic)
    clinic.home.private.put(f"secrets/{secret}", bytes(32))
    assert not set(pseudonyms(clinic, "2024Q2").values()) & set(first.values())


def test_equal_ids_in_different_columns_get_different_pseudonyms(clinic):
    clinic.columns["doctor"] = {"role": "identifier"}
    released = clinic.release(
        stays() | {"doctor": stays()["patient"]}, **PLAIN | {"identifiers": ["patient", "doctor"]}
    )
    assert not {row["patient"] for row in released} & {row["doctor"] for row in released}


def test_rotation_changes_later_releases_and_not_a_retry(clinic, veilpress):
    assert veilpress("init").code == 0
    first, theirs = pseudonyms(clinic), pseudonyms(clinic, recipient="ministry")
    assert "generation 2" in veilpress("pseudonyms", "rotate", "university").out
    assert pseudonyms(clinic) == first
    assert not set(pseudonyms(clinic, "2024Q2").values()) & set(first.values())
    assert pseudonyms(clinic, "2024Q2", recipient="ministry") == theirs
    assert veilpress("pseudonyms", "rotate", "universty").code == 2


def test_the_source_gives_one_pseudonym_to_an_id_however_it_is_spelt(tmp_path, veilpress, key):
    (tmp_path / "in.csv").write_text('id;code\n007;01\n 7.0;"a;b"\n8;NA\n?;\n;02\n')
    words = ("pseudonyms", "make", "--key", key, "--column", "id", "--missing", "?")
    assert veilpress(*words, tmp_path / "in.csv", tmp_path / "out.csv").code == 0
    ids, codes = zip(*csv.reader((tmp_path / "out.csv").read_text().splitlines()[1:], delimiter=";"), strict=True)
    assert codes == ("01", "a;b", "NA", "", "02")
    assert ids[0] == ids[1] != ids[2]
    assert ids[3:] == ("", "")

    pq.write_table(pa.table({"id": [7, 8, None]}), tmp_path / "in.parquet")
    assert veilpress(*words, tmp_path / "in.parquet", tmp_path / "out.parquet").code == 0
    assert pq.read_table(tmp_path / "out.parquet")["id"].to_pylist() == [ids[0], ids[2], None]


def test_a_recipient_never_sees_the_sources_pseudonyms_and_raw_ids_are_refused(clinic, tmp_path, veilpress, key):
    with pytest.raises(ExtractError, match="not a pseudonym from the source"):
        pseudonyms(clinic, pseudonymised_at_source=True)
    veilpress("pseudonyms", "make", tmp_path / "2024Q1.parquet", tmp_path / "out", "--key", key, "--column", "patient")
    handed_over = pq.read_table(tmp_path / "out").to_pydict()
    released = pseudonyms(clinic, rows=handed_over, pseudonymised_at_source=True)
    assert len({each[1:] for each in [*released.values(), *handed_over["patient"]]}) == 480


def test_a_source_key_is_private_and_never_overwritten(key, veilpress):
    before = key.read_text()
    assert stat.S_IMODE(key.stat().st_mode) == 0o600
    assert veilpress("pseudonyms", "new-key", key).code == 2
    assert key.read_text() == before


@pytest.mark.parametrize(
    ("content", "code"), [(b"", 3), (b"id,a\nsecret\n", 3), (b"id\n\xff\n", 3), (b"id\n1.2E+15\n", 3), (b"a\n1\n", 2)]
)
def test_a_bad_extract_leaves_no_copy_and_shows_no_value(tmp_path, veilpress, key, content, code):
    (tmp_path / "in").write_bytes(content)
    outcome = veilpress("pseudonyms", "make", tmp_path / "in", tmp_path / "out", "--key", key, "--column", "id")
    assert outcome.code == code
    assert "secret" not in outcome.err
    assert not (tmp_path / "out").exists()
