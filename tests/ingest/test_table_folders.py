import json
import struct
import sys
import zlib
from pathlib import Path

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from tests.support.extracts import CLEAN, ROWS, TABLE
from tests.support.files import zipped
from veilpress.errors import UsageError
from veilpress.stores import open_store

GONE = pa.table({"employer": [9], "job": ["01"], "pay": [1.0]})
FOLDER = {"path": "pay"}


def delta(folder, **options):
    """A table whose first version had another employer, and other pay."""
    first = pa.concat_tables([TABLE.set_column(2, "pay", pa.array([1234.5, 0, -3.25])), GONE])
    write_deltalake(folder, first, **options)
    DeltaTable(folder).delete("employer = 9")
    DeltaTable(folder).update({"pay": "52000.0"}, predicate="employer = 8")
    return folder


@pytest.mark.parametrize("path", ["pay", "pay/**/*.parquet"])
@pytest.mark.parametrize(
    "options",
    [{}, {"partition_by": ["job"]}, {"partition_by": ["job"], "configuration": {"delta.columnMapping.mode": "name"}}],
)
def test_a_delta_table_gives_the_rows_of_its_latest_version(extract_folder, path, options):
    delta(extract_folder.folder / "pay", **options)
    read = extract_folder.read(source={"path": path})
    assert sorted(read.rows) == sorted(ROWS)
    assert read.extract.fingerprint == extract_folder.read(CLEAN).extract.fingerprint


def test_one_partition_of_a_delta_table_is_read_without_its_superseded_files(extract_folder):
    delta(extract_folder.folder / "pay", partition_by=["job"])
    assert extract_folder.read(source={"path": "pay/job=01"}).rows == ROWS[:1]


def test_a_column_that_was_added_to_a_delta_table_is_missing_in_its_older_rows(extract_folder):
    write_deltalake(extract_folder.folder / "pay", TABLE.drop_columns("pay")[:1])
    write_deltalake(extract_folder.folder / "pay", GONE, mode="append", schema_mode="merge")
    assert set(extract_folder.read(source=FOLDER).rows) == {(7, "01", None), (9, "01", 1)}


def test_a_row_that_a_deletion_vector_deleted_is_not_read(extract_folder):
    folder = extract_folder.folder / "pay"
    rows = pa.concat_tables([TABLE[:1], GONE, TABLE[1:]]).combine_chunks()
    write_deltalake(folder, rows, configuration={"delta.enableDeletionVectors": "true"})
    [log] = (folder / "_delta_log").glob("*.json")
    [add] = [each["add"] for each in map(json.loads, log.read_text().splitlines()) if "add" in each]
    # As the protocol lays it out: its magic number, and a 64-bit roaring bitmap that holds the place 1.
    bitmap = struct.pack("<IQI", 1681511377, 1, 0) + struct.pack("<IIHHIH", 12346, 1, 0, 0, 16, 1)
    vector = b"\1" + struct.pack(">I", len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap))
    (folder / "deletion_vector_00000000-0000-0000-0000-000000000000.bin").write_bytes(vector)
    where = {"storageType": "u", "pathOrInlineDv": "0" * 20, "offset": 1, "sizeInBytes": len(bitmap), "cardinality": 1}
    actions = [{"remove": {"path": add["path"], "dataChange": True}}, {"add": add | {"deletionVector": where}}]
    log.with_name(f"{1:020}.json").write_text("\n".join(map(json.dumps, actions)))
    assert extract_folder.read(source=FOLDER).rows == ROWS


def test_a_delta_table_is_read_from_a_bucket_from_its_checkpoint_on(extract_folder, s3_url):
    folder, bucket = delta(extract_folder.folder / "pay", partition_by=["job"]), open_store(s3_url)
    DeltaTable(folder).create_checkpoint()
    for file in filter(Path.is_file, folder.rglob("*")):
        bucket.put(f"pay/{file.relative_to(folder)}", file)
    assert sorted(extract_folder.read(source={"path": f"{s3_url}/pay"}).rows) == sorted(ROWS)
    assert extract_folder.read(source={"path": f"{s3_url}/pay/job=01/*.parquet"}).rows == ROWS[:1]


def test_a_delta_table_that_is_copied_in_part_or_has_a_damaged_log_is_refused(extract_folder):
    folder = delta(extract_folder.folder / "pay", partition_by=["job"])
    Path(DeltaTable(folder).file_uris()[0]).unlink()
    assert "lacks files" in extract_folder.refusal(source=FOLDER)
    max((folder / "_delta_log").glob("*.json")).write_text('{"add": {"path": "Nightjar')
    message = extract_folder.refusal(source=FOLDER)
    assert "log of the Delta table" in message
    assert "Nightjar" not in message


def test_a_delta_table_without_its_reader_names_the_extra(extract_folder, monkeypatch):
    delta(extract_folder.folder / "pay")
    monkeypatch.setitem(sys.modules, "deltalake", None)
    with pytest.raises(UsageError, match='extra "delta"'):
        extract_folder.read(source=FOLDER)


@pytest.mark.parametrize("path", ["pay", "pay/data", "pay/**/*.parquet", "pay/data/job=01"])
@pytest.mark.parametrize(("mark", "kind"), [("metadata/v1.metadata.json", "Iceberg"), (".hoodie/x.commit", "Hudi")])
def test_other_table_formats_are_refused_by_name(extract_folder, path, mark, kind):
    extract_folder.write(TABLE, "pay/data/job=01/0.parquet")
    extract_folder.write("{}", f"pay/{mark}")
    assert kind in extract_folder.refusal(source={"path": path})


def test_a_partition_of_a_hudi_table_is_refused_by_name(extract_folder):
    extract_folder.write(TABLE, "pay/2024/01/0.parquet")
    extract_folder.write("", "pay/2024/01/.hoodie_partition_metadata")
    assert "Hudi" in extract_folder.refusal(source={"path": "pay/2024/01"})


def test_a_hidden_folder_is_read_if_the_path_asks_for_it(extract_folder):
    extract_folder.write(TABLE, "pay/_2024/a.parquet")
    assert extract_folder.read(source={"path": "pay/_20*/*"}).rows == ROWS


def test_a_table_in_an_archive_is_refused(extract_folder):
    assert "Unpack it" in extract_folder.refusal(zipped(**{"pay/a.csv": CLEAN, "pay/_delta_log/0.json": "{}"}))


@pytest.mark.parametrize("path", ["pay", "pay/**/*.parquet", "pay/**", "**/*.parquet"])
def test_what_a_job_left_unfinished_is_not_read(extract_folder, path):
    extract_folder.write(TABLE, "pay/part-0.parquet")
    extract_folder.write(GONE, "pay/_temporary/0/task_1/part-1.parquet")
    assert extract_folder.read(source={"path": path}).rows == ROWS


@pytest.mark.parametrize("path", ["pay", "pay/*/*"])
def test_hive_folders_give_the_columns_that_their_files_lack(extract_folder, path):
    extract_folder.write(TABLE[:1].drop_columns("job"), "pay/job=01/a")
    extract_folder.write("employer,pay\n8,52000\n", "pay/job=02/a")
    extract_folder.write(TABLE[2:].drop_columns("job"), "pay/job=B%C3%A4cker/a")
    extract_folder.write(GONE.drop_columns("job"), "pay/job=__HIVE_DEFAULT_PARTITION__/a")
    extract_folder.write(GONE, "pay/job=other/a")
    assert extract_folder.read(source={"path": path}).rows == [*ROWS, (9, None, 1), (9, "01", 1)]
