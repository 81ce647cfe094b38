"""The plain estimator: Gaussian noise on clipped counts, sums or fixed bins, in every cell, at the same cost.

Its clip and its number of bins are tuned on the true values, which no real release can do.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from veilpress.assess.truth import Truth

_CLIPS = (1, 2, 4, 8, 16, 64, 256)
_WEIGHTED_CLIPS = (1, 1.5, 2, 3, 4, 8, 16, 64, 256)
"""In mean weights."""
_BINS = (8, 16, 32, 64)
_ZEROED_BELOW = (0, 2)
_DRAWS = 6


@dataclass(frozen=True)
class Plain:
    truth: Truth
    nodes: np.ndarray

    def estimates(self, kind: str, rho: float) -> Iterator[dict[str, np.ndarray]]:
        """For each setting: each statistic of the kind, as draws × nodes."""
        plan, random = self.truth.plan, np.random.default_rng(0)
        if kind == "distinct":
            yield from self._distinct_units(rho, random)
            return
        cells = np.sqrt(plan.cube.roll(np.ones(plan.cube.cells))[self.nodes])
        value, sample = self._contributions["value"].to_numpy(), plan.product.sample
        clips, of_row = _CLIPS[: 1 if plan.spec.unit == "row" and not plan.overlapping else None], 1.0
        if plan.weight and kind not in ("units", "rows"):
            of_row = (self._contributions["weight"] / self._contributions["n"]).to_numpy()
            clips = of_row.mean() * np.array(_WEIGHTED_CLIPS)
        for clip in clips:
            weight = self._weights(kind, clip)

            def noisy(
                of_each: np.ndarray | float, sd: float, weight: np.ndarray = weight, clip: float = clip
            ) -> np.ndarray:
                exact, squares = (self._total(weight * each) for each in (of_each, of_row * np.square(of_each)))
                spread = np.sqrt((cells * clip * sd / sample) ** 2 / (2 * rho) + squares * (1 / sample - 1))
                return exact + spread * random.normal(size=(_DRAWS, len(cells)))

            if kind in ("units", "rows", "weighted"):
                yield {kind: noisy(1.0, 1).clip(0)}
                continue
            low, high = plan.measure.bounds
            if kind == "sum":
                yield {kind: noisy(value, max(-low, high)).clip(0 if low >= 0 else None)}
            elif kind == "mean":  # As two counts, which is better than a count and a sum.
                place = (value - low) / (high - low)
                above, below = noisy(place, 1), noisy(1 - place, 1)
                yield {kind: low + (high - low) * (above / np.maximum(above + below, 1)).clip(0, 1)}
            elif kind == "histogram":
                bins = np.searchsorted(plan.edges[1:-1], value, "right")
                yield {name: noisy(bins == place, 1).clip(0) for place, name in enumerate(plan.bins)}
            else:
                yield from self._quantiles(value, noisy, cells * clip / sample / np.sqrt(2 * rho))

    def _distinct_units(self, rho: float, random: np.random.Generator) -> Iterator[dict[str, np.ndarray]]:
        """A unit adds 1 to each published row that it is in, within one clip. It is spared the sampling."""
        made, cube = self._contributions, self.truth.plan.cube
        unit = np.unique(made["unit"], return_inverse=True)[1]
        pairs = np.concatenate([np.unique(unit * cube.nodes + level[made["cell"]]) for level in cube.ancestors])
        unit, node = np.divmod(pairs[np.isin(pairs % cube.nodes, self.nodes)], cube.nodes)
        for clip in _CLIPS:
            exact = np.bincount(node, np.minimum(1, clip / np.sqrt(np.bincount(unit)[unit])), cube.nodes)[self.nodes]
            yield {"distinct_units": (exact + random.normal(0, clip / np.sqrt(2 * rho), (_DRAWS, len(exact)))).clip(0)}

    def _quantiles(self, value: np.ndarray, noisy: Callable, sd: np.ndarray) -> Iterator[dict[str, np.ndarray]]:
        plan = self.truth.plan
        bounds, space = plan.measure.bounds, np.geomspace if plan.measure.scale == "log" else np.linspace
        for edges in (space(*bounds, bins + 1) for bins in _BINS):
            bins = np.searchsorted(edges[1:-1], value, "right")
            counts = np.stack([noisy(bins == place, 1) for place in range(len(edges) - 1)], axis=-1)
            for floor in _ZEROED_BELOW:
                reached = np.cumsum(np.where(counts > floor * sd[:, None], counts, 1e-9), axis=-1)
                reached = np.concatenate([0 * reached[..., :1], reached / reached[..., -1:]], axis=-1)
                found = {}
                for name, share in plan.table.quantiles.items():
                    after = (reached < share).sum(axis=-1, keepdims=True)
                    below, above = (np.take_along_axis(reached, each, -1) for each in (after - 1, after))
                    found[name] = np.interp(
                        (after - 1 + (share - below) / (above - below))[..., 0], range(len(edges)), edges
                    )
                yield found

    @cached_property
    def _contributions(self):
        return self.truth.contributions.select(["unit", "cell", "value", "n", "weight"]).to_pandas()

    def _weights(self, kind: str, clip: float) -> np.ndarray:
        """Each unit's counts by cell are scaled down to an L2 length of `clip`."""
        made = self._contributions
        pair = made.groupby(["unit", "cell"]).ngroup().to_numpy()
        weight = {"rows": made["n"].to_numpy(), "units": 1 / np.bincount(pair)[pair]}.get(
            kind, made["weight"].to_numpy()
        )
        unit = np.unique(made["unit"], return_inverse=True)[1]
        length = np.sqrt(np.bincount(unit, weight * np.bincount(pair, weight)[pair]))
        return weight * np.minimum(1, clip / length)[unit]

    def _total(self, of_each: np.ndarray) -> np.ndarray:
        cube, cell = self.truth.plan.cube, self._contributions["cell"].to_numpy()
        return cube.roll(np.bincount(cell, of_each, cube.cells))[self.nodes]
