"""Finding the files of a period, in a folder or a bucket."""

import glob
import json
import os
import re
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import NamedTuple

from veilpress.errors import ExtractError, UsageError
from veilpress.home import Home
from veilpress.spec.periods import Period
from veilpress.spec.source import Source
from veilpress.stores import open_store
from veilpress.stores.place import Place
from veilpress.tabular.opening import MOST_FILES, is_hidden


class File(NamedTuple):
    name: str
    open: Callable[[], AbstractContextManager[Path]]


def location(source: Source, period: Period | None, input: str | None) -> str:
    pattern = input or source.path
    assert pattern is not None
    if period is None and "{period}" in pattern:
        raise UsageError(f"{pattern} depends on the period. Give a --period.")
    return pattern.replace("{period}", str(period))


def find(where: str, source: Source, home: Home) -> list[File]:
    """In the order of their names, which is the order of their rows."""
    if where.startswith("s3://"):
        found = _in_bucket(where, source, home)
    elif re.match(r"\w+://", where):
        raise UsageError("An extract is a file, a folder, a glob or an s3:// URL. Other URLs are not fetched.")
    else:
        found = [File(str(path), partial(_in_place, path)) for path in _on_disk(where)]
    if len(found) > MOST_FILES:
        raise ExtractError(f"{where} names more than the limit of {MOST_FILES:,} files. Join them, or narrow the path.")
    return found


def shown(name: str, number: int, where: str) -> str:
    """What a message calls a file that was found. Its own name may be a unit's."""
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


def _in_place(path: Path) -> AbstractContextManager[Path]:
    return nullcontext(path)


def _on_disk(where: str) -> list[Path]:
    path = Path(where)
    if os.path.isfile(path):
        return [path]
    if os.path.isdir(path):
        inside = (each for each in path.rglob("*") if not any(map(is_hidden, each.relative_to(path).parts)))
        return sorted(each for each in inside if each.is_file())
    # The spec's own folder may have brackets in its name.
    root = next(parent for parent in path.absolute().parents if os.path.isdir(parent))
    matches = glob.glob(str(path.absolute().relative_to(root)), root_dir=root, recursive=True)
    return sorted(each for match in matches if (each := root / match).is_file() and not is_hidden(each.name))


def _in_bucket(where: str, source: Source, home: Home) -> list[File]:
    bucket, _, pattern = where.removeprefix("s3://").partition("/")
    options = connection(source.connection, home).options if source.connection and source.path else {}
    store = open_store(f"s3://{bucket}", options)
    start = re.split(r"[*?\[]", pattern)[0]
    if pattern and not pattern.endswith("/") and store.exists(pattern):
        keys = [pattern]
    elif start == pattern:
        folder = pattern.rstrip("/") + "/" if pattern else ""
        keys = [key for key in store.keys(folder) if not any(map(is_hidden, key.removeprefix(folder).split("/")))]
    else:
        keys = [key for key in store.keys(start) if _matches(key, pattern) and not is_hidden(key.rpartition("/")[2])]
    return [File(store.url(key), partial(store.local, key)) for key in keys if not key.endswith("/")]


def _matches(key: str, pattern: str) -> bool:
    """As on disk, only `**` reaches into folders."""
    if "**" in pattern:
        return fnmatchcase(key, pattern) or fnmatchcase(key, pattern.replace("**/", ""))
    return fnmatchcase(key, pattern) and key.count("/") == pattern.count("/")
