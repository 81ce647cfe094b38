"""Asking a real deployment for the same counts again and again, until its ledger refuses.

The deployment is a throw-away home, with a ledger, stores and a key of its own.
"""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from veilpress.arrays import Floats
from veilpress.assess.attack.game import AttackGame, Jobs
from veilpress.assess.attack.publishers import read
from veilpress.assess.attack.scoring import Guesses
from veilpress.assess.scratch_home import scratch_home
from veilpress.charge.ledger import Charge
from veilpress.errors import LedgerError
from veilpress.pipeline import steps
from veilpress.pipeline.run import Run
from veilpress.publish.frozen import frozen_tables

_REVISIONS = 2
_PATIENCE = 12
"""Periods in a row that are refused before the attacker gives up."""


@dataclass(eq=False)
class AveragingAttempt:
    secret: np.typing.NDArray[np.bool_]
    estimates: list[Floats] = field(default_factory=list)
    """From each release that the attacker got."""
    charges: list[Charge] = field(default_factory=list)
    retries: int = 0
    refusals: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)

    def guesses(self, releases: int | None = None) -> Guesses:
        return Guesses(self.secret, np.ma.masked_invalid(self.estimates[:releases]).mean(0).filled(np.nan))


def attempt_averaging(game: AttackGame, most_releases: int) -> AveragingAttempt:
    """Each period is released, retried, and revised. The targets are in all of its extracts or in none."""
    attempt, spec = AveragingAttempt(game.secret_bits()), game.spec("units")
    jobs, known = game.known_units + game.targets(1).only(attempt.secret), np.bincount(game.known_units.cell)
    with scratch_home() as home:
        extract, period, refused = home.folder / "extract.parquet", game.first_period, 0
        while len(attempt.estimates) < most_releases and refused < _PATIENCE // period.months + 1:
            # Values move between periods, or the ledger would know the extract again and refuse it for that.
            _write(replace(jobs, value=game.random.permutation(jobs.value) * game.random.uniform(0.9, 1)), extract)
            refused += 1
            for revision in range(1, _REVISIONS + 1):
                run = Run.of(home, spec, str(period), revision, str(extract))
                try:
                    units = _release(run)
                except LedgerError as refusal:
                    if not attempt.charges:
                        raise
                    attempt.refusals.append(str(refusal))
                    break
                attempt.estimates.append(units - known)
                attempt.charges.append(run.charge(game.product))
                refused = 0
                if revision == 1:
                    _retry(run, units, attempt)
            period = period.shifted(1)
    lifetime = next(cap for cap in spec.budget.caps if not (cap.months or cap.product or cap.analyst))
    if attempt.charges[-1].loss.epsilon > lifetime.epsilon:
        attempt.faults.append("The ledger let the loss pass the lifetime cap.")
    if attempt.charges[-1].loss.rho < game.loss_after(len(attempt.estimates)) * (1 - 1e-9):
        attempt.faults.append("The ledger charged for fewer releases than the attacker got.")
    return attempt


def _retry(run: Run, first: Floats, attempt: AveragingAttempt) -> None:
    attempt.retries += 1
    if not np.array_equal(_release(run), first, equal_nan=True):
        attempt.faults.append(f"A retry of {run.period} gave other figures.")


def _release(run: Run) -> Floats:
    """A release's own steps, but for validation, which has no say in what is charged or drawn."""
    (product,) = run.products
    steps.prepare(run)
    snapshot = steps.ingest(run)
    steps.charge(run, snapshot)
    steps.measure(run, product, snapshot)
    steps.estimate(run, product)
    return read(frozen_tables(run.home.private, run.release(product)), "units")["by_cell"][:, 2]


def _write(jobs: Jobs, path: Path) -> None:
    pq.write_table(pa.table(vars(jobs)), path)
