"""`distinct_units` in roll-ups. They do not follow from the cells, so each level is measured as a table of its own.

A level's table has the level's nodes for its cells, and its `units` are the distinct units. The rounds that decide
which rows are published count distinct units too, but nothing measures what their clips take, so they run low.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from veilpress.products.tables.budget import SubBudget
from veilpress.products.tables.cube import Cube
from veilpress.products.tables.groups import Groups
from veilpress.products.tables.plan import BY_CELLS
from veilpress.products.tables.setting import Setting


def by_level(budget: SubBudget, setting: Setting) -> Iterator[tuple[Setting, SubBudget]]:
    """Each level of roll-ups that has rows, in the order of the rows, with its part of the budget."""
    cube, rows = setting.groups.cube, setting.groups.rows
    levels, counts = np.unique(cube.level_of[rows[rows >= cube.cells]], return_counts=True)
    parts = budget.divide({int(level): float(count**BY_CELLS) for level, count in zip(levels, counts, strict=True)})
    size = np.minimum(cube.roll(setting.groups.cell_size), setting.population.units)
    for level, part in parts.items():
        steps = dict(zip(cube.dimensions, cube.levels[level].tolist(), strict=True))
        kept = {name: codes for name, codes in cube.dimensions.items() if steps[name] <= len(codes.parents)}
        coarser = Cube({name: codes.coarser(steps[name]) for name, codes in kept.items()})
        cells = rows[cube.level_of[rows] == level] - cube.ancestors[level, 0]
        groups = Groups(coarser, cells, np.ones(len(cells), np.bool_), cells, size[cube.level_of == level])
        # A dimension that is totalled stays in the grouping, so that a row which lacks its code stays out.
        merged = tuple(
            tuple(cube.parents[name][step][list(own) or slice(None)].tolist())
            for (name, step), (_, own) in zip(steps.items(), setting.grouping.dimensions, strict=True)
        )
        grouping = replace(setting.grouping, merged=merged)
        prefix = f"distinct {' '.join(str(steps[name]) for name in sorted(steps))} "
        history = replace(setting.history, prefix=prefix, first_node=int(cube.ancestors[level, 0]))
        needs_clip = len(cells) > 1 or part.ordinary is not None  # On the allowance a unit's weight takes a part too.
        yield replace(setting, groups=groups, grouping=grouping, history=history, needs_clip=needs_clip), part
