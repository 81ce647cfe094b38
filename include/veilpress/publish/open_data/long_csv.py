"""One table over all its standing periods, as one CSV file. Its values are those of the releases, unchanged."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from veilpress.formats.index import Listing
from veilpress.formats.manifest import Manifest
from veilpress.formats.parquet import from_parquet
from veilpress.progress import log
from veilpress.publish.columns import unused
from veilpress.publish.open_data.standing import Product
from veilpress.publish.table_files import as_csv

MOST_BYTES = 250_000_000
"""Of the releases' CSV files together. The long file is made in memory, and each renewal reads it."""

_MEANING = ("statistic", "measure", "per", "weighted", "level", "edges", "divisor", "definition")
_PART = r"(_change)?(_low|_high)?|_flag"

Meaning = Mapping[str, object]


@dataclass(frozen=True)
class _Period:
    listing: Listing
    manifest: Manifest
    """The release's own, or its supplement's."""
    resource: Mapping[str, Any]

    @property
    def method(self) -> Mapping[str, Any]:
        return dict(self.manifest.facts["method"].get("tables", {}).get(self.resource["name"], {}))

    @property
    def facts(self) -> list[Mapping[str, Any]]:
        """Of each column, in order. Version 0.1.0 gave none."""
        return [field.get("veilpress", {}) for field in self.resource["schema"]["fields"]]


def long_csv(product: Product, table: str) -> bytes | None:
    """None where no period stands, the file would be too large, or a period cannot be read: it is whole or absent."""
    periods = _periods(product, table)
    if not periods:
        return None
    tables, meanings = [], dict[str, list[tuple[str, Meaning]]]()
    for period in periods:
        content = product.file(period.manifest, f"{table}.parquet")
        if content is None:
            _warn(period.manifest.path, table)
            return None
        tables.append(_parted(from_parquet(content), period, meanings))
    names = list(dict.fromkeys(name for _, each in tables for name in each.column_names))
    has_changes = any(period.method.get("change_since") for period in periods)
    parts: list[bytes] = []
    for period in reversed(periods):
        covered, data = tables.pop()
        own = {"period": covered, "revision": period.listing.revision}
        since = {"change_since": _compared_with(product, period)} if has_changes else {}
        columns = {unused(name, names): pa.repeat(value, len(data)) for name, value in own.items()}
        columns |= {name: data[name] if name in data.column_names else pa.nulls(len(data)) for name in names}
        columns |= {unused(name, names): pa.repeat(value, len(data)) for name, value in since.items()}
        parts.append(as_csv(pa.table(columns), with_header=not parts))
    return b"".join(parts)


def _periods(product: Product, table: str) -> list[_Period]:
    """Latest first."""
    found, size = [], 0
    for listing in reversed(product.standing):
        if (holder := product.holder(listing, table)) is None:
            continue
        if (manifest := product.manifest(holder)) is None:
            _warn(holder.path, table)
            return []
        [resource] = (each for each in manifest.package["resources"] if each["path"] == f"{table}.csv")
        found.append(_Period(listing, manifest, resource))
        size += resource["bytes"]
        if size > MOST_BYTES:
            return []
    return found


def _warn(release: str, table: str) -> None:
    log.warning(
        'A file of %s is missing or changed, so "%s" has no file of all periods. Run that release again, and then '
        '"veilpress renew".',
        release,
        table,
    )


def _parted(data: pa.Table, period: _Period, known: dict[str, list[tuple[str, Meaning]]]) -> tuple[str, pa.Table]:
    """The period that the figures are for, which for a year's is not the release's, and the other columns."""
    own = [name for name, facts in zip(data.column_names, period.facts, strict=True) if facts.get("role") == "period"]
    covered = data[own[0]][0].as_py() if own and len(data) else period.listing.period
    return covered, _renamed(data, period, known).drop_columns(own)


def _renamed(data: pa.Table, period: _Period, known: dict[str, list[tuple[str, Meaning]]]) -> pa.Table:
    """A figure that meant something else in a later period gets columns of its own, such as `p50_until_2024Q1`.

    `known` has, for each figure of the later periods, what its name has stood for and the column of each.
    """
    facts = dict(zip(data.column_names, period.facts, strict=True))
    names = {name: name for name in facts}
    for figure in (name for name in facts if f"{name}_low" in facts and not name.endswith("_change")):
        meaning, earlier = _meaning(figure, facts[figure], period.method), known.setdefault(figure, [])
        column = next((column for column, other in earlier if _agree(meaning, other)), None)
        if column is None:
            column = f"{figure}_until_{period.listing.period}" if earlier else figure
        earlier.append((column, meaning))
        for name in (name for name in names if name.startswith(figure) and re.fullmatch(_PART, name[len(figure) :])):
            names[name] = column + name[len(figure) :]
    return data.rename_columns(list(names.values()))


def _meaning(figure: str, facts: Mapping[str, Any], method: Mapping[str, Any]) -> Meaning:
    """As far as it is known. Version 0.1.0 gave only the table's method."""
    if facts:
        is_amount = facts.get("measure") and facts.get("statistic") != "bin" and "measured_in" in facts
        return {key: facts.get(key) for key in _MEANING} | ({"measured_in": facts["measured_in"]} if is_amount else {})
    if figure in ("units", "rows"):
        return {}
    found = {key: method[key] for key in ("measure", "per") if key in method} | {"weighted": False}
    if number := re.fullmatch(r"histogram_([0-9]+)", figure):
        found["edges"] = method["edges"][int(number[1]) - 1 : int(number[1]) + 1]
    return found


def _agree(one: Meaning, other: Meaning) -> bool:
    return all(one[key] == other[key] for key in one.keys() & other.keys())


def _compared_with(product: Product, period: _Period) -> str | None:
    """The release that the changes are against, which may no longer be the one in this file."""
    since, revision = period.method.get("change_since"), period.method.get("change_since_revision")
    if not since:
        return None
    same: Sequence[Listing] = [each for each in product.listings if each.period == since]
    # Version 0.1.0 did not say which revision, but it was the last one published by then.
    revision = revision or max((each.revision for each in same if each.created <= period.listing.created), default=1)
    then = next((each for each in same if each.revision == revision), None)
    state = "" if then in product.standing else " (replaced)" if then and not then.withdrawn else " (withdrawn)"
    return f"{since} r{revision}{state}"
