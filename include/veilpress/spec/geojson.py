"""The shapes of a code list's areas, from a GeoJSON file (RFC 7946). They are public, and only the site draws them."""

import json
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from veilpress.errors import UsageError
from veilpress.spec.code_lists import CodeList

Ring = list[tuple[float, float]]
"""The corners of an outline or of a hole, as (east, north)."""

MOST_BYTES = 50_000_000


def read_shapes(column: str, path: str, codes: CodeList) -> dict[str, list[Ring]]:
    """By code. A feature is known by its `id` or by one of its properties: whichever names most codes, or labels."""
    try:
        if Path(path).stat().st_size > MOST_BYTES:
            raise UsageError(f"The map {path} is over {MOST_BYTES // 10**6} MB. Simplify its shapes.")
        features = json.loads(Path(path).read_bytes())["features"]
        areas = [(_names(feature), list(_rings(feature.get("geometry")))) for feature in features]
    except OSError as error:
        raise UsageError(
            f'The map of "{column}" cannot be read at {path} ({error.strerror}). Paths are relative to the spec.'
        ) from None
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
        raise UsageError(
            f"The map {path} is not a GeoJSON FeatureCollection. Export it as GeoJSON, not TopoJSON or a shapefile."
        ) from None
    areas = [(names, rings) for names, rings in areas if rings]
    code_of = _spellings(codes)
    named: dict[str, dict[str, list[Ring]]] = {column: {}}  # Among equals, the property with the column's name wins.
    for names, rings in areas:
        for key, name in names.items():
            if code := code_of.get(name) or code_of.get(_loosely(name)):
                named.setdefault(key, {}).setdefault(code, []).extend(rings)
    shapes = max(named.values(), key=len)
    if not shapes:
        raise UsageError(
            f'No polygon in {path} is named by a code of "{column}", such as "{codes.codes[0]}". '
            f'Give each feature its code as the property "{column}".'
        )
    return shapes


def _spellings(codes: CodeList) -> dict[str, str]:
    """A code as it is written comes before a loose spelling of one, and that before a label."""
    labels = zip(codes.labels or codes.codes, codes.codes, strict=True)
    loose = {_loosely(text): code for text, code in (*labels, *zip(codes.codes, codes.codes, strict=True))}
    return loose | {code: code for code in codes.codes}


def _loosely(name: str) -> str:
    """A program that takes the code 06 for a number writes 6."""
    return (name.lstrip("0") or "0") if name.isdecimal() else name.strip().casefold()


def _names(feature: Mapping[str, Any]) -> dict[str, str]:
    given = {"": feature.get("id"), **(feature.get("properties") or {})}
    return {key: str(value) for key, value in given.items() if isinstance(value, str | int)}


def _rings(geometry: Mapping[str, Any] | None) -> Iterator[Ring]:
    """Points and lines have none."""
    if geometry is None:
        return
    for part in geometry.get("geometries", ()):
        yield from _rings(part)
    if geometry["type"] in ("Polygon", "MultiPolygon"):
        for polygon in [geometry["coordinates"]] if geometry["type"] == "Polygon" else geometry["coordinates"]:
            for corners in filter(None, polygon):
                ring = [(float(east), float(north)) for east, north, *_ in corners]
                if not all(math.isfinite(east + north) for east, north in ring):
                    raise ValueError("a corner is not finite")
                yield ring
