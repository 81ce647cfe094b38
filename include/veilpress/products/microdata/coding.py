"""Coarsening a dimension by public rules alone: top and bottom codes, and the merging of small areas."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

from veilpress.errors import UsageError
from veilpress.products.microdata.hierarchy import Lineage
from veilpress.spec.code_lists import from_csv
from veilpress.spec.columns import Dimension
from veilpress.spec.dataset import Spec
from veilpress.spec.products.microdata import MicrodataSpec


def lineages(spec: Spec, product: MicrodataSpec, name: str) -> list[Lineage]:
    """For each code of a dimension, what it is released as and then its generalisations."""
    codes = spec.code_lists[name]
    found: list[Lineage] = list(zip(codes.codes, *codes.parents.values(), strict=True))
    if name in product.quasi_identifiers or name in product.areas:
        _check_tree(name, found)
    if name in product.areas:
        found = merge_areas(name, found, _populations(spec, product, name), product.areas[name].min_population)
    for limits, sign, words in ((product.top_code, 1, "or more"), (product.bottom_code, -1, "or less")):
        if name in limits:
            beyond = [place for place, code in enumerate(codes.codes) if sign * (_number(code) - limits[name]) >= 0]
            if not beyond:
                raise UsageError(f'No code of "{name}" is a number of {limits[name]:g} {words}. Mend its coding.')
            found = _merged(found, [(f"{limits[name]:.15g} {words}", beyond)])
    return found


def merge_areas(name: str, areas: Sequence[Lineage], populations: Sequence[float], least: int) -> list[Lineage]:
    """Pool the small areas of each parent. A pool that is still too small moves up a level."""

    def people(places: Iterable[int]) -> float:
        return sum(populations[place] for place in places)

    small = [place for place, population in enumerate(populations) if population < least]
    pools: list[tuple[str, list[int]]] = []
    for level in range(1, len(areas[0])):
        by_parent = defaultdict(list)
        for place in small:
            by_parent[areas[place][level]].append(place)
        pools += [(f"small areas of {key}", places) for key, places in by_parent.items() if people(places) >= least]
        small = [place for places in by_parent.values() if people(places) < least for place in places]
    if small and people(small) < least:
        if people(range(len(areas))) < least:
            raise UsageError(f'All areas of "{name}" together are under min_population. Check the populations.')
        large = [(str(area[0]), [place]) for place, area in enumerate(areas) if populations[place] >= least]
        label, places = min(pools + large, key=lambda pool: people(pool[1]))
        pools = [pool for pool in pools if pool[1] != places] + [(f"{label} and other small areas", places + small)]
    elif small:
        pools.append(("other small areas", small))
    return _merged(areas, pools)


def _merged(found: Sequence[Lineage], pools: Iterable[tuple[str, list[int]]]) -> list[Lineage]:
    """Each pool becomes one code, which is its own parent up to the level that its members share."""
    merged, taken = list(found), {label for lineage in found for label in lineage}
    for label, places in pools:
        while label in taken:
            label += " (merged)"
        taken.add(label)
        _, *levels = zip(*(found[place] for place in places), strict=True)
        lineage = (label, *(parents[0] if len(set(parents)) == 1 else label for parents in levels))
        for place in places:
            merged[place] = lineage
    return merged


def _check_tree(name: str, found: Sequence[Lineage]) -> None:
    for level in range(1, len(found[0]) - 1):
        parents: dict[str | None, str | None] = {}
        for child, parent in (lineage[level : level + 2] for lineage in found):
            if parents.setdefault(child, parent) != parent:
                raise UsageError(
                    f'In the hierarchy of "{name}", "{child}" is under both "{parents[child]}" and "{parent}". '
                    "Give each group one parent."
                )


def _populations(spec: Spec, product: MicrodataSpec, name: str) -> list[float]:
    column, heading = spec.columns[name], product.areas[name].population
    assert isinstance(column, Dimension)
    listed = from_csv(name, str(column.codes), [heading], column.encoding)
    populations = dict(zip(listed.codes, map(_number, listed.parents[heading]), strict=True))
    if wrong := [code for code, population in populations.items() if not 0 <= population < math.inf]:
        raise UsageError(f'The "{heading}" of "{wrong[0]}" in {column.codes} is no count. Write it in plain digits.')
    return [populations.get(code, 0) for code in spec.code_lists[name].codes]


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
