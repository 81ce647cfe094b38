"""A small model's spec, jobs whose true medians are known, and ways to train and publish it quickly."""

from fractions import Fraction
from functools import cache

import numpy as np
import pyarrow as pa
import yaml

from tests.support.releases import PLAN, fingerprint_of
from veilpress.charge.cost import Cost
from veilpress.charge.request import ChargeRequest
from veilpress.engines.memory import MemoryEngine
from veilpress.measure.measurer import TrustedMeasurer
from veilpress.measure.noise import Noise
from veilpress.measure.rounds import UnkeptRounds
from veilpress.measure.rows import UNIT, Layout
from veilpress.measure.sampling import SamplingKey
from veilpress.mechanisms.calibration import gaussian_scale
from veilpress.pipeline.kinds import measured_kind
from veilpress.products.model.forecaster import Forecaster
from veilpress.publish.frozen import freeze
from veilpress.publish.releasing import publish_release
from veilpress.spec.dataset import Spec
from veilpress.spec.periods import Period
from veilpress.spec.release_id import ReleaseId

JOBS = [f"{number:03d}" for number in range(20)]
JOB = {"job": "007", "manager": "false", "years": "10"}
SCATTER = 0.15
NETWORK = {"learner": "network", "cost": {"epsilon": 4, "delta": 1e-6}, "network": {"steps": 60, "hidden": 8}}


def document(**product):
    forecast = {"kind": "model", "cost": {"rho": 1}, "target": "pay", "features": ["job", "manager", "years"]}
    return {
        "version": 1,
        "name": "jobs",
        "title": "What a <b>job</b> pays",
        "period": "month",
        "source": {"path": "{period}.parquet"},
        "columns": {
            "employer": {"role": "unit"},
            "job": {"role": "dimension", "codes": JOBS, "recode": {"old": "007"}},
            "manager": {"role": "dimension", "codes": ["false", "true"]},
            "years": {"role": "measure", "bounds": [0, 40], "missing": ["-1"]},
            "pay": {"role": "measure", "bounds": [10_000, 400_000], "scale": "log", "measured_in": "euros a year"},
        },
        "budget": {"account": "employers", "caps": [{"epsilon": 10, "delta": 1e-6}]},
        "products": {"forecast": forecast | product},
    }


def model_spec(**product):
    return Spec.model_validate(document(**product))


def write_model_spec(folder, **product):
    (folder / "jobs.yaml").write_text(yaml.safe_dump(document(**product)))
    return folder / "jobs.yaml"


def true_median(job, manager, years, bonus=0.0):
    """`bonus` is for the managers of odd jobs: an interaction."""
    return 40_000 * np.exp(0.3 * np.sin(job) + 0.25 * manager + 0.08 * np.sqrt(years) + bonus * manager * (job % 2))


def jobs(units=4000, seed=0, bonus=0.0, level=1.0):
    rng = np.random.default_rng(seed)
    unit = np.repeat(np.arange(units), rng.integers(1, 5, units))
    job, manager, years = (rng.integers(0, size, len(unit), np.int32) for size in (len(JOBS), 2, 41))
    pay = level * true_median(job, manager, years, bonus) * rng.lognormal(0, SCATTER, len(unit))
    return pa.table({UNIT: unit, "job": job, "manager": manager, "years": years.astype(float), "pay": pay})


class SeededNoise(Noise):
    """As wide as the real noise and repeatable, so that a test of accuracy has no false alarms. It notes each call."""

    def __init__(self, seed=0):
        self._rng, self.calls = np.random.default_rng(seed), []

    def gaussian(self, totals, sensitivity, rho):
        noisy = totals + np.rint(self._rng.normal(0, gaussian_scale(sensitivity, rho), totals.shape)).astype(np.int64)
        self.calls.append((totals, sensitivity, rho, noisy))
        return noisy


def engine_for(spec, snapshot, coins=0):
    return MemoryEngine(snapshot, Layout.of(spec, "forecast"), 1, SamplingKey(bytes([coins]) * 32))


def train(spec, snapshot, noise=None, previous=None, coins=0):
    kind = measured_kind(spec, "forecast", Period.parse("2024-02"), previous)
    kind.check()
    engine = engine_for(spec, snapshot, coins)
    return kind.estimate(
        TrustedMeasurer(kind.cost(), lambda: engine, UnkeptRounds(), noise or SeededNoise()).run(kind.plan)
    )


def forecasts(result, snapshot):
    """p10, p50 and p90 for a snapshot's rows."""
    model = Forecaster.from_files(result.files)
    return model.forecast.at(
        np.stack([each.feature.levels(snapshot[each.feature.name].to_numpy()) for each in model.inputs])
    )


@cache
def _trained(level, max_error):
    return train(model_spec(max_error=max_error), jobs(1500, level=level))


def publish_version(home, name, level=1.0, max_error=None):
    """A version such as 2024-01/r1, signed for real, whose pay is `level` times the true median."""
    release, spec = ReleaseId.from_path(f"jobs/forecast/{name}"), model_spec()
    cost = Cost(Fraction(1, 1000))
    home.ledger.charge(ChargeRequest(release, "model", spec.budget, cost, PLAN, fingerprint_of(release), "5b" * 32))
    freeze(home.private, spec, release, "private", _trained(level, max_error))
    publish_release(home, release)
    return release
