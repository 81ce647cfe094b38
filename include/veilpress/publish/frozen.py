"""A release's files, fixed in the private store before anyone sees them, so that every upload has the same bytes.

Each file is stored under its own hash, and one conditional write of the record that lists them makes them the
release. So freezing is all or nothing, and the first to finish wins.
"""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any

from veilpress.errors import LedgerError
from veilpress.formats.documents import FORMAT, encode, readable, sha256
from veilpress.publish.result import Audience, Result, Table
from veilpress.spec.readers import as_title
from veilpress.spec.release_id import SUPPLEMENT, ReleaseId
from veilpress.stores.base import Store

if TYPE_CHECKING:
    from veilpress.spec.dataset import Spec

_FILE_NAME = re.compile(r"(?!index\.html$|datapackage\.json|site/)\w[\w.-]*(/\w[\w.-]*)*", re.ASCII)


@dataclass(frozen=True)
class Frozen:
    audience: Audience
    kind: str
    title: str
    product_title: str
    unit: str
    summary: str
    method: Mapping[str, Any]
    tables: Sequence[Mapping[str, Any]]
    """Each table's `name`, `title`, `keys`, `descriptions`, `labels`, `added` and `schema`."""
    files: Mapping[str, Mapping[str, Any]]
    """By name in the release's folder, each file's `sha256` and `bytes`."""
    about: Mapping[str, Any] = field(default_factory=dict)
    """What `about` gave. Version 0.1.0 froze none."""


def about(spec: "Spec") -> dict[str, Any]:
    """What the spec tells readers of the dataset as a whole."""
    keys = {"description", "keywords", "publisher", "licence", "site_url"}
    given = spec.model_dump(mode="json", include=keys, exclude_none=True)
    called = {"unit": spec.unit_noun._asdict(), "row": spec.row_noun._asdict()}
    return {key: value for key, value in given.items() if value} | {"called": called}


def freeze(private: Store, spec: "Spec", release: ReleaseId, audience: Audience, result: Result) -> None:
    if not is_frozen(private, release):
        product = spec.products[release.product]
        title, product_title = spec.title or spec.name, product.title or as_title(release.product)
        tables, files = _render(spec, release, f"{title}: {product_title}", audience, result)
        frozen = Frozen(
            audience,
            product.kind,
            title,
            product_title,
            spec.unit_name,
            result.summary,
            dict(result.method),
            [_describe(table) for table in tables],
            {name: {"sha256": sha256(content), "bytes": len(content)} for name, content in files.items()},
            about(spec),
        )
        record = encode({"format": FORMAT, **asdict(frozen)})
        for name, content in files.items():
            private.create(_blobs(release) + frozen.files[name]["sha256"], content)
        private.create(_record(release), record)
    kept = {_blobs(release) + file["sha256"] for file in read_frozen(private, release).files.values()}
    for losers in set(private.keys(_blobs(release))) - kept:
        private.delete(losers)


def is_frozen(private: Store, release: ReleaseId) -> bool:
    return private.exists(_record(release))


def read_frozen(private: Store, release: ReleaseId) -> Frozen:
    content = private.get(_record(release))
    if content is None:
        raise LedgerError(f"The files of {release} are not in the private store. Run the release from its first step.")
    try:
        record = readable(json.loads(content), private.url(_record(release)))
        return Frozen(**{name: value for name, value in record.items() if name != "format"})
    except (ValueError, LookupError, TypeError):
        raise LedgerError(f"{private.url(_record(release))} is damaged. Restore it from a back-up.") from None


def frozen_file(private: Store, release: ReleaseId, digest: str) -> bytes:
    content = private.get(_blobs(release) + digest)
    if content is None or sha256(content) != digest:
        raise LedgerError(
            f"{private.url(_blobs(release) + digest)}, a file of {release}, is gone or damaged. Restore it from a "
            f'back-up, or give the release up with "veilpress withdraw {release}".'
        )
    return content


def frozen_tables(private: Store, release: ReleaseId) -> tuple[Table, ...]:
    """The noisy tables as they would be published, less the `added` columns, for an approver."""
    from veilpress.formats.parquet import from_parquet

    frozen = read_frozen(private, release)
    return tuple(
        Table(
            table["name"],
            from_parquet(
                frozen_file(private, release, frozen.files[f"{table['name']}.parquet"]["sha256"])
            ).drop_columns(table.get("added", [])),
            tuple(table["keys"]),
            table["title"],
            table["descriptions"],
            table["labels"],
        )
        for table in frozen.tables
    )


def _render(
    spec: "Spec", release: ReleaseId, title: str, audience: Audience, result: Result
) -> tuple[tuple[Table, ...], dict[str, bytes]]:
    """The tables as their files have them, and all the files."""
    from veilpress.formats.parquet import as_parquet
    from veilpress.publish.columns import self_contained
    from veilpress.publish.site.guide import site_files
    from veilpress.publish.table_files import annotated, as_csv
    from veilpress.publish.workbook.book import workbook

    names = [*result.files, *(f"{table.name}.{form}" for table in result.tables for form in ("csv", "parquet"))]
    if len(set(names)) < len(names) or not all(map(_FILE_NAME.fullmatch, names)):
        raise ValueError("each file of a release needs a plain name of its own")
    kind, tables = spec.products[release.product].kind, result.tables
    if kind in ("tables", SUPPLEMENT, "local"):
        tables = tuple(self_contained(table, release.period) for table in tables)
    files = {}
    for table in tables:
        files[f"{table.name}.csv"] = as_csv(table.data)
        files[f"{table.name}.parquet"] = as_parquet(annotated(table))
    if kind in ("tables", SUPPLEMENT):
        name = f"{release.path.replace('/', '-')}.xlsx"
        files[name] = workbook(spec, release, title, replace(result, tables=tables))
    if audience == "public":
        files |= site_files(spec, release, result)
    return tables, files | dict(result.files)


def _describe(table: Table) -> dict[str, Any]:
    from veilpress.publish.table_files import schema

    return {
        "name": table.name,
        "title": table.title or as_title(table.name),
        "keys": list(table.keys),
        "descriptions": dict(table.descriptions),
        "labels": {column: dict(labels) for column, labels in table.labels.items()},
        "added": list(table.added),
        "schema": schema(table),
    }


def _record(release: ReleaseId) -> str:
    return f"frozen/{release}/release.json"


def _blobs(release: ReleaseId) -> str:
    return f"frozen/{release}/files/"
