import pyarrow as pa
import pytest

from tests.support.extracts import CLEAN, COLUMNS, JOB, PAY, TABLE


def fingerprint(extract_folder, *arguments, **keys):
    return extract_folder.read(*arguments, **keys).extract.fingerprint


def test_the_fingerprint_is_pinned_for_all_versions(extract_folder):
    """The ledger compares fingerprints over years, so this value may never change."""
    extract_folder.home.private.put("secrets/fingerprint", bytes(32))
    columns = COLUMNS | {"day": {"role": "dimension", "derive": {"date": "month_of_year"}}}
    content = "employer,job,pay,day\n7,01,1234.5,2024-01-02\nacme,Bäcker,,\n"
    assert (
        fingerprint(extract_folder, content, columns)
        == "bb9c2fd6bc6416052e6362d9baa40085621861f980240b2381e490392db2de70"
    )


def test_the_fingerprint_is_keyed(extract_folder):
    first = fingerprint(extract_folder, CLEAN)
    extract_folder.home.private.put("secrets/fingerprint", bytes(32))
    assert fingerprint(extract_folder, CLEAN) != first


def test_the_fingerprint_ignores_row_order_and_the_period_column(extract_folder):
    later = TABLE.take([2, 0, 1]).append_column("period", pa.array(["2024Q2"] * 3))
    columns = COLUMNS | {"period": {"role": "dimension", "codes": ["2024Q2"]}}
    assert fingerprint(extract_folder, later, columns, {"period_column": "period"}, at="2024Q2") == fingerprint(
        extract_folder, CLEAN
    )


@pytest.mark.parametrize(
    "columns",
    [
        COLUMNS | {"pay": PAY | {"bounds": [5, 6]}},
        COLUMNS | {"job": JOB | {"codes": ["x", "02", "01"], "unknown": "other"}},
        dict(reversed(COLUMNS.items())),
        {"firm": {"role": "unit", "source": "Employer"}, "job": JOB, "wage": PAY | {"source": "pay"}},
        COLUMNS | {"employee": {"role": "identifier"}},
    ],
)
def test_editing_the_spec_leaves_the_fingerprint_alone(extract_folder, columns):
    assert fingerprint(extract_folder, CLEAN, columns) == fingerprint(extract_folder, CLEAN)


def test_other_rows_have_another_fingerprint(extract_folder):
    swapped = "employer,job,pay\n8,01,1234.5\n7,02,52000\n7,Bäcker,-3.25\n"
    changes = [
        ("8,", "9,"),
        ("02", "03"),
        ("52000", "52000.01"),
        ("Bäcker", "Bäckre"),
        ("8,02,52000\n", "8,02,52000\n" * 3),
    ]
    contents = [CLEAN, swapped, *(CLEAN.replace(*change) for change in changes)]
    assert len({fingerprint(extract_folder, content) for content in contents}) == len(contents)


def test_a_text_counts_whether_or_not_a_product_reads_it_and_is_kept_only_if_one_does(extract_folder):
    columns = {"id": {"role": "unit"}, "report": {"role": "text"}}
    one, other = (extract_folder.read({"id": [1], "report": [report]}, columns) for report in ("a", "b"))
    assert one.extract.fingerprint != other.extract.fingerprint
    assert one.rows == [(1,)]
