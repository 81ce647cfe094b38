"""Delta, Iceberg and Hudi tables. Their folders keep the files of earlier versions, with rows that were since deleted.

`deltalake` reads a Delta table's log. Its files are then read like any others, here or in Spark's executors.
"""

import json
import posixpath
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit

import numpy as np
import pyarrow as pa

from veilpress.errors import ExtractError, UsageError, VeilpressError
from veilpress.ingest.partitions import Partition
from veilpress.ingest.volumes import Disk, Volume
from veilpress.scratch import scratch_folder

_LOG = "_delta_log"
_KNOWN_FEATURES = {
    "columnMapping",
    "deletionVectors",
    "timestampNtz",
    "typeWidening",
    "v2Checkpoint",
    "vacuumProtocolCheck",
    "variantType",
}
"""The reader features of the Delta protocol that are followed here, or do not bear on a file's rows."""


def current(volume: Volume, base: str, keys: Sequence[str], where: str) -> dict[str, Partition]:
    """Those of the files found under `base` that hold rows today, each with what its folders say of it."""
    found = {key: Partition.of_hive(key) for key in keys}
    for folder in dict.fromkeys(each for inner in {*map(posixpath.dirname, keys)} for each in _roots(inner, base)):
        if volume.keys(posixpath.join(folder, _LOG)):
            live = _delta_files(volume, folder, where)
            if any(key.startswith(base) and not volume.exists(key) for key in live):
                raise ExtractError(f"The Delta table at {where} lacks files that its log names. Copy all of it again.")
            inside = posixpath.join(folder, "")
            found = {
                key: live.get(key, each) for key, each in found.items() if key in live or not key.startswith(inside)
            }
        elif kind := _other_table(volume, folder):
            raise ExtractError(
                f"{where} is in {kind} table, whose folder also holds rows that were changed or deleted. Export the "
                "table as Parquet, or read it with source.query."
            )
    return found


def _roots(folder: str, base: str) -> Iterator[str]:
    """Where a table that a folder belongs to may start: within `base`, or above it past partitions and `data`."""
    while True:
        yield folder
        parent, name = posixpath.split(folder)
        if parent == folder or (len(folder) <= len(base) and "=" not in name and name != "data"):
            return
        folder = parent


def _other_table(volume: Volume, folder: str) -> str | None:
    is_partition = volume.exists(posixpath.join(folder, ".hoodie_partition_metadata"))
    if is_partition or volume.keys(posixpath.join(folder, ".hoodie")):
        return "a Hudi"
    is_iceberg = any(".metadata.json" in key for key in volume.keys(posixpath.join(folder, "metadata")))
    return "an Iceberg" if is_iceberg else None


def _delta_files(volume: Volume, folder: str, where: str) -> dict[str, Partition]:
    try:
        with scratch_folder() as copy:
            if isinstance(volume, Disk):
                live = _read_log(Path(folder).resolve(), where)
            else:
                _copy_log(volume, folder, copy)
                live = _read_log(copy.resolve(), where)
    except ImportError:
        raise UsageError(f'{where} is in a Delta table. To read it, install the extra "delta".') from None
    except VeilpressError:
        raise
    except Exception as error:  # Its message may quote the log, which holds the least and greatest values of columns.
        fault = type(error).__name__
    else:
        return {posixpath.join(folder, name): partition for name, partition in live.items()}
    raise ExtractError(f"The log of the Delta table at {where} cannot be read ({fault}). Export the table as Parquet.")


def _copy_log(volume: Volume, folder: str, copy: Path) -> None:
    """From the last checkpoint on, with any deletion vectors. So `deltalake` needs no credentials of its own."""
    keys, first = volume.keys(folder), 0
    if volume.exists(pointer := posixpath.join(folder, _LOG, "_last_checkpoint")):
        with volume.local(pointer) as path:
            first = json.loads(path.read_bytes())["version"]
    for key in keys:
        name = posixpath.relpath(key, folder or ".")
        version = re.match(rf"{_LOG}/(\d+)", name)
        is_needed = int(version[1]) >= first if version else re.match(rf"{_LOG}/|(.*/)?deletion_vector_", name)
        if is_needed and ".." not in name.split("/"):
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            with volume.local(key) as path:
                shutil.copyfile(path, copy / name)


def _read_log(root: Path, where: str) -> dict[str, Partition]:
    """The files of the latest version, by their paths within the table."""
    from deltalake import DeltaTable

    table = DeltaTable(root)
    if unknown := set(table.protocol().reader_features or ()) - _KNOWN_FEATURES:
        raise ExtractError(f"The Delta table at {where} uses {min(unknown)}, which is not read. Export it as Parquet.")
    is_mapped = table.metadata().configuration.get("delta.columnMapping.mode", "none") != "none"
    schema = {
        field.name: str(field.metadata["delta.columnMapping.physicalName"]) if is_mapped else field.name
        for field in table.schema().fields
    }
    deleted = {
        Path(unquote(urlsplit(path.as_py()).path)): np.flatnonzero(~np.asarray(kept.values)) + 1
        for batch in pa.RecordBatchReader.from_stream(table.deletion_vectors())
        for path, kept in zip(batch["filepath"], batch["selection_vector"], strict=True)
    }
    files = pa.table(table.get_add_actions())
    found = {}
    for file in files.select([name for name in ("path", "partition") if name in files.schema.names]).to_pylist():
        name = unquote(file["path"])
        if re.match(r"/|\w+:/", name):
            raise ExtractError(f"The Delta table at {where} has files outside its folder. Export it as Parquet.")
        found[name] = Partition(file.get("partition") or {}, schema, deleted.pop(root / name, None))
    if deleted:
        raise LookupError  # A vector that fits no file would leave deleted rows in.
    return found
