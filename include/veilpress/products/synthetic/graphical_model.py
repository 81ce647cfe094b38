"""All that is asked of `mbi`: fitting noisy marginals, and drawing rows from the fit. It adds no privacy noise."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from veilpress.arrays import Arrays, Floats
from veilpress.mechanisms.marginals import Clique, Grid

MOST_ROWS = 10_000_000

_MOST_MEGABYTES = 2
_STEPS = 2000


@dataclass(frozen=True, eq=False)
class Marginal:
    """The noisy counts of a clique of columns. One that is not `fitted` is held out, to judge the model by."""

    clique: Clique
    counts: Floats
    sd: float
    fitted: bool = True


def fits_in_memory(grid: Grid, cliques: Sequence[Clique]) -> bool:
    """Whether the model's junction tree is small enough to be fitted in seconds."""
    mbi = _mbi()
    return bool(mbi.junction_tree.hypothetical_model_size(mbi.Domain.fromdict(grid.sizes), cliques) <= _MOST_MEGABYTES)


def draw_rows(grid: Grid, marginals: Sequence[Marginal], rows: int | None) -> Arrays:
    """Each column's codes or bins."""
    mbi = _mbi()
    measurements = [mbi.LinearMeasurement(each.counts.ravel(), each.clique, each.sd) for each in marginals]
    model = mbi.estimation.MirrorDescent().estimate(mbi.Domain.fromdict(grid.sizes), measurements, iters=_STEPS)
    drawn = model.synthetic_data(rows or int(np.clip(model.total, 1, MOST_ROWS))).to_dict()
    order = np.random.default_rng().permutation(len(next(iter(drawn.values()))))
    return {name: np.asarray(drawn[name], np.int64)[order] for name in grid.sizes}


def _mbi() -> Any:
    import jax

    jax.config.update("jax_enable_x64", True)
    with warnings.catch_warnings(action="ignore"):
        import mbi
    return mbi
