"""Finding the files of a period, in a folder or a bucket."""

import json
import os
import posixpath
import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import NamedTuple

from veilpress.errors import ExtractError, UsageError
from veilpress.home import Home
from veilpress.ingest import table_folders
from veilpress.ingest.partitions import Partition
from veilpress.ingest.volumes import Bucket, Disk, Volume
from veilpress.spec.periods import Period
from veilpress.spec.source import Source
from veilpress.stores import open_store
from veilpress.stores.place import Place
from veilpress.tabular.opening import MOST_FILES, is_hidden


class File(NamedTuple):
    name: str
    """It may be a unit's, so it is for the private report."""
    shown: str
    """What a message calls it."""
    partition: Partition
    open: Callable[[], AbstractContextManager[Path]]


def location(source: Source, period: Period | None, input: str | None) -> str:
    pattern = input or source.path
    assert pattern is not None
    if period is None and "{period}" in pattern:
        raise UsageError(f"{pattern} depends on the period. Give a --period.")
    return pattern.replace("{period}", str(period))


def find(where: str, source: Source, home: Home) -> list[File]:
    """In the order of their names, which is the order of their rows."""
    volume: Volume
    if where.startswith("s3://"):
        bucket, _, pattern = where.removeprefix("s3://").partition("/")
        options = connection(source.connection, home).options if source.connection and source.path else {}
        volume = Bucket(open_store(f"s3://{bucket}", options))
    elif re.match(r"\w+://", where):
        raise UsageError("An extract is a file, a folder, a glob or an s3:// URL. Other URLs are not fetched.")
    else:
        volume, pattern = Disk(), Path(where).as_posix()
    if volume.exists(pattern):
        found = {pattern: Partition.of_hive(pattern)}
    else:
        base, keys = volume.search(pattern)
        found = table_folders.current(volume, base, [key for key in keys if _is_data(key, base, pattern)], where)
    if len(found) > MOST_FILES:
        raise ExtractError(f"{where} names more than the limit of {MOST_FILES:,} files. Join them, or narrow the path.")
    return [
        File(url := volume.url(key), _shown(url, number, where), partition, partial(volume.local, key))
        for number, (key, partition) in enumerate(found.items(), 1)
    ]


def _shown(name: str, number: int, where: str) -> str:
    return name if Path(name) == Path(where) else f"File {number} of {where}"


def connection(name: str, home: Home) -> Place:
    """The variable holds a database's URL, or boto3's options as a JSON object."""
    if place := home.connection(name):
        return place
    variable = "VEILPRESS_CONNECTION_" + re.sub(r"\W", "_", name).upper()
    text = os.environ.get(variable, "").strip()
    if not text:
        raise UsageError(f'There is no connection "{name}". Add it to Airflow, or set {variable}.')
    if not text.startswith("{"):
        return Place(text)
    try:
        return Place("", json.loads(text))
    except ValueError:
        pass  # The error holds the text, and with it any secret.
    raise UsageError(f"{variable} is neither a URL nor a JSON object.")


def _is_data(key: str, base: str, pattern: str) -> bool:
    """Hidden files and folders, such as Spark's `_temporary`, count only if the pattern asks for such names."""
    *folders, name = posixpath.relpath(key, base or ".").split("/")
    asked = [part for part in pattern.split("/") if is_hidden(part)]
    hidden = (each for each in folders if is_hidden(each) and not re.match(r"_.*=", each))  # _year=2024 is Hive's.
    return not is_hidden(name) and all(any(fnmatchcase(each, part) for part in asked) for each in hidden)
