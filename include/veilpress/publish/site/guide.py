"""The files that a release's page loads: its tables, its maps, and a guide to them.

The guide has the whole public code lists, so that the page can tell a group that is too small from one that does not
exist. All that is here comes from the spec and from the published tables.
"""

import re
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import pyarrow.compute as pc

from veilpress.formats.flags import FLAGS
from veilpress.publish.result import Result, Table
from veilpress.publish.site import wording
from veilpress.publish.site.outlines import outlines
from veilpress.publish.site.pages import GUIDE
from veilpress.publish.site.table_data import as_script, table_files
from veilpress.spec.code_lists import CodeList
from veilpress.spec.dataset import Spec
from veilpress.spec.levels import column_behind
from veilpress.spec.readers import as_title
from veilpress.spec.release_id import ReleaseId

_MOST_BANDS = 30
"""A list that is no longer, and whose labels are mostly numbers, is of bands such as ages, and keeps its order."""

Columns = tuple[str, ...]
"""A dimension's key columns in a table, finest first."""


def site_files(spec: Spec, release: ReleaseId, result: Result) -> dict[str, bytes]:
    files: dict[str, bytes] = {}

    def add(name: str, content: dict[str, Any]) -> str:
        files[name] = as_script(f"{release}/{name}", content)
        return name

    dimensions: dict[str, dict[str, Any]] = {}
    tables = []
    for table in result.tables:
        for name, content in table_files(table).items():
            add(name, content)
        entry: dict[str, Any] = _table(spec, release, result, table) | {"dimensions": [], "top_levels": []}
        for columns in _dimensions(table) if entry["figures"] else ():
            listed = _listed(spec, table, columns)
            key = "/".join(columns if listed else (table.name, "", *columns))
            if key not in dimensions:
                drawn = listed and _map(spec, columns)
                dimensions[key] = _dimension(table, columns, listed or _published(table, columns))
                dimensions[key]["map"] = add(f"site/map-{len(dimensions)}.js", drawn) if drawn else None
            entry["dimensions"].append(key)
            entry["top_levels"].append(sum(table.data[column].null_count > 0 for column in columns))
        tables.append(entry)
    if tables:
        flags = {name: asdict(flag) for name, flag in FLAGS.items()}
        title = f"{spec.title} {spec.products[release.product].title or ''}"
        add(GUIDE, {"title": title, "flags": flags, "dimensions": dimensions, "tables": tables})
    return files


def _table(spec: Spec, release: ReleaseId, result: Result, table: Table) -> dict[str, Any]:
    is_annual = bool(result.method.get("indicators", {}).get(table.name, {}).get("adds"))
    method = result.method.get("tables", {}).get(table.name, {})
    return {
        "name": table.name,
        "title": table.title or as_title(table.name),
        "period": str(release.period.first_day.year) if is_annual else wording.period_in_words(release.period),
        "is_annual": is_annual,
        "change_since": method.get("change_since"),
        "change_since_revision": method.get("change_since_revision"),
        "absent": wording.why_absent(spec, result.method, table.name),
        "figures": wording.figures_in_words(spec, table),
        "histograms": wording.histograms_in_words(spec, table),
    }


def _dimensions(table: Table) -> Iterator[Columns]:
    for key in table.keys:
        if key not in table.parents:
            yield (key, *(parent for parent in table.keys if table.parents.get(parent) == key))


def _listed(spec: Spec, table: Table, columns: Columns) -> CodeList | None:
    """None where a key does not hold the codes of one of the spec's dimensions, as a survey's answers do not."""
    if column_behind(columns[0], spec.columns) not in spec.code_lists:
        return None
    codes = spec.codes_of(columns[0])
    return codes if set(_published(table, columns).codes) <= set(codes.codes) else None


def _published(table: Table, columns: Columns) -> CodeList:
    return CodeList(tuple(pc.unique(table.data[columns[0]]).drop_null().to_pylist()))


def _dimension(table: Table, columns: Columns, codes: CodeList) -> dict[str, Any]:
    levels = []
    for column in columns:
        own = codes.parents.get(column, codes.codes)
        labels = {**codes.parent_labels.get(column, {}), **table.labels.get(column, {})}
        named = [labels.get(code) or code for code in own]
        title = table.titles.get(column) or as_title(column)
        levels.append({"column": column, "title": title, "codes": own, "labels": named if labels else None})
    names = levels[0]["labels"] or codes.codes
    numbered = sum(bool(re.search(r"\d", name)) for name in names)
    return {"levels": levels, "ordered": len(names) <= _MOST_BANDS and 2 * numbered > len(names)}


def _map(spec: Spec, columns: Columns) -> dict[str, Any] | None:
    """Each shape with the keys of its group. A parent is drawn as the shapes of its codes."""
    name = column_behind(columns[0], spec.columns)
    if not (shapes := spec.shapes(name)):
        return None
    codes, (width, height, paths) = spec.code_lists[name], outlines(shapes)
    keys = zip(*(codes.parents.get(column, codes.codes) for column in columns), strict=True)
    drawn = [(own, paths[code]) for code, own in zip(codes.codes, keys, strict=True) if paths.get(code)]
    return {"width": width, "height": height, "shapes": drawn}
