"""What each row of a table covers, as a number that changes when the spec changes the meaning of the row's codes."""

import hashlib
import json

import numpy as np

from veilpress.arrays import Floats, Integers
from veilpress.products.tables.cube import Mask
from veilpress.products.tables.figures import Figures
from veilpress.products.tables.plan import TablePlan
from veilpress.spec.columns import OTHER, Dimension


def coverage(plan: TablePlan, nodes: Integers) -> Integers:
    """A code's number is the sum of one for each text that it stands for, and a parent's is the sum of its codes'.

    So merging two codes changes the one that stays, and not their parent. A total over a dimension covers all of it.
    """
    cube, spec = plan.cube, plan.spec
    made = [
        spec.measures[name].model_dump(mode="json", include={"derive", "recode"}, exclude_defaults=True)
        for name in sorted(plan.columns & spec.measures.keys())
    ]
    measure = made if len(made) > 1 else next(iter(made), None)
    where = spec.source.model_dump(mode="json", include={"where"})
    found = np.full(len(nodes), _number([where, measure, plan.max_rows, *(plan.weight.bounds if plan.weight else ())]))
    for name, (step, code) in cube.places(nodes).items():
        of_code = _of_codes(plan, name)
        for height, group in enumerate(cube.parents[name][:-1]):
            of_group = np.zeros(group.max() + 1, np.uint64)
            np.add.at(of_group, group, of_code)
            found[step == height] += of_group[group[code[step == height]]]
    return found.view(np.int64)


def moved_by_bounds(plan: TablePlan, column: str, bounds_then: Floats, then: Figures, now: Figures) -> Mask:
    """The rows that other bounds may have moved: all sums and means, and the quantiles that reach a changed bound."""
    one, name = plan.resolve(column)
    (low, high), (low_then, high_then) = one.measure.bounds, bounds_then
    below = (low != low_then) & (np.fmin(now.low, then.low) <= max(low, low_then))
    above = (high != high_then) & (np.fmax(now.high, then.high) >= min(high, high_then))
    return np.asarray((below | above | (name not in one.table.quantiles)) & ~np.isnan(then.value))


def _of_codes(plan: TablePlan, name: str) -> np.typing.NDArray[np.uint64]:
    """For the codes of a name in `by`, which may be parents."""
    column, steps = plan.spec.level(name)
    found = np.zeros(len(plan.cube.dimensions[name]), np.uint64)
    np.add.at(found, plan.spec.code_lists[column].positions(steps), _of_column(plan, column))
    return found


def _of_column(plan: TablePlan, name: str) -> np.typing.NDArray[np.uint64]:
    column, codes = plan.spec.columns[name], plan.spec.code_lists[name].codes
    assert isinstance(column, Dimension)
    texts: dict[str, list[object]] = {code: [code] * (code not in column.recode) for code in codes}
    for text, code in column.recode.items():
        texts.setdefault(code, []).append(text)
    derive, rule = column.derive, None
    if derive is not None:
        rule = derive.model_dump(mode="json", exclude={"bands", "ranges"}, exclude_defaults=True)
        for code, start, end in zip(codes, derive.bands or (), (*(derive.bands or ())[1:], None), strict=False):
            texts[code].append([start, end])
        for each in derive.code_ranges(name, column.encoding) if derive.ranges else ():
            texts.setdefault(each.code, []).append([each.start, each.end])
    if column.each_of:
        rule = {"derive": rule, "each_of": sorted(column.each_of)}
    found = np.array(
        [sum(int(_number([name, rule, text])) for text in texts[code]) % 2**64 for code in codes], np.uint64
    )
    if column.unknown == "other":  # It covers whatever the other codes do not.
        found[codes.index(OTHER)] = ~np.delete(found, codes.index(OTHER)).sum(dtype=np.uint64)
    return found


def _number(value: object) -> np.uint64:
    return np.uint64(int.from_bytes(hashlib.sha256(json.dumps(value, sort_keys=True).encode()).digest()[:8]))
