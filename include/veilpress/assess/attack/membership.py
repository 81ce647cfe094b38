"""Whether a unit is in the extract, judged by an attacker who knows every other row."""

import numpy as np
import pyarrow as pa

from veilpress.assess.attack.game import CELLS, AttackGame, Jobs
from veilpress.assess.attack.publishers import Publisher
from veilpress.assess.attack.scoring import Guesses
from veilpress.assess.series import as_first_release
from veilpress.assess.transcript import transcribe
from veilpress.engines.memory import MemoryEngine
from veilpress.measure.evaluators.table import exact_totals
from veilpress.measure.rows import Layout, Rows
from veilpress.measure.sampling import SamplingKey
from veilpress.mechanisms.individual import Individual
from veilpress.mechanisms.protocol import BoundedSum
from veilpress.mechanisms.weighted import Weighted
from veilpress.pipeline.kinds import measured_kind


def from_counts(game: AttackGame, publisher: Publisher) -> Guesses:
    """Where a count has Gaussian noise or none, the likelihood ratio rises with the count."""
    secret = game.secret_bits()
    units = publisher.publish(game.known_units + game.targets(1).only(secret), "units")["by_cell"][:, 2]
    return Guesses(secret, units - np.bincount(game.known_units.cell))


def from_rounds(game: AttackGame) -> Guesses:
    """The exact likelihood ratio over every noisy round, which is more than is ever published.

    By Neyman and Pearson's lemma no test does better. The estimate is the chance that the target is in.
    """
    secret, targets, spec = game.secret_bits(), game.targets(1), game.spec("units")
    layout, sampling_key = Layout.of(spec, game.product), SamplingKey(b"")

    def snapshot(jobs: Jobs) -> pa.Table:
        return as_first_release(game.settings, jobs.snapshot())

    engine = MemoryEngine(snapshot(game.known_units + targets.only(secret)), layout, 1, sampling_key)
    alone = [Rows.from_arrow(snapshot(targets.only([cell])), layout, sampling_key) for cell in range(CELLS)]
    log_ratio = np.zeros(CELLS)
    for each in transcribe(measured_kind(spec, game.product, game.first_period), engine).rounds:
        assert isinstance(each.request, BoundedSum | Weighted | Individual)
        (draw,) = each.draws
        shifts = np.array([exact_totals(each.request, rows) for rows in alone]) / draw.scale
        # What is left of the answer when all the other units are taken away.
        left = (draw.answer - draw.totals) / draw.scale + secret[:, None] * shifts
        log_ratio += np.vecdot(left - shifts / 2, shifts)
    return Guesses(secret, (1 + np.tanh(log_ratio / 2)) / 2)
