"""What one release of a table passes on to the next. All of it is noisy, so using it costs nothing."""

from dataclasses import dataclass, field

import numpy as np

from veilpress.arrays import Arrays, Floats, Integers
from veilpress.products.tables.coverage import coverage
from veilpress.products.tables.plan import TablePlan

_DRIFT = 0.007**2
"""The least variance that a period adds, as a share of the variance of all contributions. Tuned on payroll."""


@dataclass(frozen=True)
class Memory:
    """Parameters × cells, as last estimated. The mean is NaN for a cell that is new or has changed its meaning."""

    mean: Floats
    variance: Floats


@dataclass(frozen=True)
class History:
    plan: TablePlan
    earlier: Arrays
    periods: int
    """How long ago that was."""
    carried: dict[str, Floats | Integers] = field(default_factory=dict)
    used: set[str] = field(default_factory=set)
    prefix: str = ""
    """Of every topic, where a table has several measures."""
    first_node: int = 0
    """The node of cell 0, where a level of roll-ups is measured as a table of its own."""

    def recall(self, topic: str, cells: Integers, index: str | None = None) -> Memory | None:
        """Topics that are about the same cells may share an `index`, under which those are listed once."""
        topic, index, cells = self.prefix + topic, self.prefix + (index or topic), self.first_node + cells
        if not self.earlier.keys() >= {f"{topic}.state", f"{index}.names"}:
            return None
        state, then, names = self.earlier[f"{topic}.state"], self.earlier[f"{index}.names"], self.plan.cube.names(cells)
        mean, variance = aligned(state, then, names)
        mean[:, is_broken(self.earlier.get(f"{index}.coverage"), then, names, coverage(self.plan, cells))] = np.nan
        if np.isnan(mean).all():
            return None
        self.used.add(topic)
        return Memory(mean, variance + _DRIFT * self.periods)

    def constant(self, name: str, values: Floats) -> Floats:
        """The values that the first release of the series gave, so that every release has the same."""
        self.carried[self.prefix + name] = kept = np.asarray(self.earlier.get(self.prefix + name, values), np.float64)
        return kept

    def keep(self, topic: str, cells: Integers, mean: Floats, variance: Floats, index: str | None = None) -> None:
        topic, index, cells = self.prefix + topic, self.prefix + (index or topic), self.first_node + cells
        if f"{index}.names" not in self.carried:
            self.carried[f"{index}.names"] = self.plan.cube.names(cells)
            self.carried[f"{index}.coverage"] = coverage(self.plan, cells)
        self.carried[f"{topic}.state"] = np.stack([mean, variance])


def aligned(values: Floats, names: Integers, wanted: Integers) -> Floats:
    """The values, whose last axis follows `names`, rearranged to follow `wanted`. Unknown names get NaN."""
    found = np.full((*values.shape[:-1], len(wanted)), np.nan)
    _, source, target = np.intersect1d(names, wanted, return_indices=True)
    found[..., target] = values[..., source]
    return found


def is_broken(
    covered: Integers | None, names: Integers, wanted: Integers, covers: Integers
) -> np.typing.NDArray[np.bool_]:
    """Which of the `wanted` rows cover something else than they did. Format 1 did not record what they `covered`."""
    found = np.zeros(len(wanted), np.bool_)
    if covered is not None:
        _, source, target = np.intersect1d(names, wanted, return_indices=True)
        found[target] = covered[source] != covers[target]
    return found
