"""Two datasets on one allowance, released by the real steps, and the weights that the evaluators saw meanwhile."""

import io
import random
import shutil
import tempfile
from collections import defaultdict
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from fractions import Fraction
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import csv

from veilpress.charge import ledger
from veilpress.cli import main
from veilpress.home import Home
from veilpress.measure.evaluators import individual
from veilpress.measure.taper import STEPS, taper
from veilpress.mechanisms.individual import Individual
from veilpress.mechanisms.protocol import Spend
from veilpress.mechanisms.tallies import Clipped, Grouping, Presence, TableGroups
from veilpress.pipeline import steps
from veilpress.pipeline.producers import MeasuredProducer
from veilpress.pipeline.run import Run
from veilpress.pipeline.setup import initialise
from veilpress.products.tables.kind import Tables
from veilpress.spec.loading import load_spec
from veilpress.stores.folder import FolderStore

ACCOUNT, ALLOWANCE, PATIENTS = "patients", Fraction(1, 2), 6
SHARES = {"stays": Fraction(1, 4), "visits": Fraction(1, 10)}
FIRST_ID = 73_190_000

SPEC = """\
version: 1
name: {name}
period: year
source: {{path: "{name}-{{period}}.{suffix}"}}
columns:
  patient: {{role: unit}}
  who: {{role: dimension, codes: {codes}}}
  days: {{role: measure, bounds: [0, 100]}}
budget:
  account: patients
  caps: [{{epsilon: 7, delta: 1.0e-6}}]
  allowance: {{rho: 0.5}}
products:
  counts:
    kind: tables
    cost: {{rho: 0.001, allowance: {share}}}
    min_units: 0
    tables:
      by_who: {{by: [who], statistics: [rows]}}
"""


class Killed(BaseException):
    """No handler of Veilpress catches it."""


def weights_by_who(rows):
    """The weight of each of the first few patients, whom the dimension `who` tells apart. It is 0 for an absent one."""
    weights = np.zeros(PATIENTS, np.int64)
    weights[rows.columns["who"]] = rows.weights[rows.unit]
    return weights


class Hospital:
    def __init__(self, folder, environment):
        """`stays` has its ids as integers in Parquet, and `visits` as padded text in CSV."""
        self.folder, self.environment = folder, environment | {"VEILPRESS_HOME": str(folder / "home")}
        self.seen = {}
        """For each release that was drawn, its ρ and its patients' weights."""
        self.patients = {}
        self.specs = {name: self.write_spec(name) for name in SHARES}
        self._measuring = []
        initialise(self.home)

    @property
    def home(self):
        return Home.from_environment(self.environment)

    def write_spec(self, name, *changes):
        suffix, codes = {"stays": "parquet", "visits": "csv"}[name], list(range(PATIENTS))
        text = SPEC.format(name=name, suffix=suffix, codes=codes, share=float(SHARES[name]))
        for old, new in changes:
            assert old in text
            text = text.replace(old, new)
        (self.folder / f"{name}.yaml").write_text(text)
        return load_spec(self.folder / f"{name}.yaml")

    def run(self, name, year, patients=None, revision=1):
        """A run, with a new extract if it is given the `patients` of its rows."""
        run = Run.of(self.home, self.specs[name], str(year), revision)
        if patients is not None:
            self.patients[run.release("counts")] = set(patients)
            rng = random.Random(f"{name} {year} {revision}")
            ids = [FIRST_ID + each for each in patients]
            columns = {"who": [each % PATIENTS for each in patients], "days": [rng.uniform(0, 99) for _ in ids]}
            if name == "stays":
                pq.write_table(pa.table({"patient": ids, **columns}), self.folder / f"stays-{year}.parquet")
            else:
                padded = [f"00{each}" for each in ids]
                csv.write_csv(pa.table({"patient": padded, **columns}), self.folder / f"visits-{year}.csv")
        return run

    def charge(self, run):
        snapshot = steps.ingest(run)
        steps.validate(run, snapshot)
        steps.charge(run, snapshot)
        return run

    def charge_unchecked(self, run):
        """It takes a third of the time, for tests of what comes after the charge."""
        run.home.ledger.charge_all(steps.charge_requests(run, steps.ingest(run)))
        return run

    def measure(self, run):
        steps.measure(run, "counts", None)
        return run

    def release(self, *arguments, **named):
        """Up to the measurement. It gives the weights that the evaluators saw."""
        return self.weights(self.measure(self.charge(self.run(*arguments, **named))))

    def weights(self, run):
        return self.seen[run.release("counts")][1]

    def command(self, *words):
        said = io.StringIO()
        with patch.dict("os.environ", self.environment), redirect_stdout(said), redirect_stderr(said):
            return main([str(word) for word in words]), said.getvalue()

    def files(self):
        return self.home.private.keys("spending/")

    def spent(self):
        """Each patient's true loss: the sum of ρ × weight² over all that was drawn."""
        spent = defaultdict(Fraction)
        for rho, weights in self.seen.values():
            for patient, weight in enumerate(weights):
                spent[patient] += rho * Fraction(weight, STEPS) ** 2
        return spent

    def assert_each_paid_once(self):
        """The weights are those of a series with no mishap, in the order of its turns."""
        spent, taken = np.zeros(PATIENTS, np.uint32), Fraction(0)
        for turn in self.home.ledger.turns(ACCOUNT, writing=False).turns:
            present, expected = sorted(self.patients[turn.release]), np.zeros(PATIENTS, np.int64)
            expected[present], spent[present] = taper(spent[present], share := SHARES[turn.release.dataset], taken)
            taken += share
            if turn.release in self.seen:
                assert self.seen[turn.release] == (share * ALLOWANCE, expected.tolist())

    @contextmanager
    def watched(self):
        """For speed the planner asks one round, and Great Expectations and the review are left out."""
        totals, measure = individual.totals, MeasuredProducer.measure

        def plan(_, measurer):
            groups = TableGroups(Grouping(("who",)), np.arange(PATIENTS, dtype=np.int32)[None], np.ones(PATIENTS))
            measurer.ask(
                Individual(request=Clipped(tally=Presence(groups), spend=Spend(measurer.individual_left), clip=1.0))
            )
            return {}

        def noting_release(producer, *arguments):
            self._measuring.append(producer.release)
            try:
                measure(producer, *arguments)
            finally:
                self._measuring.pop()

        def noting_weights(request, rows):
            seen = (request.cost.individual, weights_by_who(rows).tolist())
            assert self.seen.setdefault(self._measuring[-1], seen) == seen, "one release was drawn with two weights"
            return totals(request, rows)

        with (
            patch.object(Tables, "plan", plan),
            patch.object(MeasuredProducer, "measure", noting_release),
            patch.object(individual, "totals", noting_weights),
            patch.object(steps, "validate_extract"),
            patch.object(steps, "check_expectations"),
            patch.object(steps.reviewing, "review"),
        ):
            yield self


def kill():
    raise Killed


@contextmanager
def interrupted(step, by, reads=False):
    """Call `by` once, before that write to a store or the ledger, from 0. With `reads`, opening a file counts too.

    It gives a list that is empty if there were not so many.
    """
    happened, left = [], step

    def counted(act):
        def after_interruption(*arguments, **named):
            nonlocal left
            left -= 1
            if left == -1:
                happened.append(step)
                by()
            return act(*arguments, **named)

        return after_interruption

    def counted_if_new(store, key, content):
        return (create if store.exists(key) else counted(create))(store, key, content)

    create = FolderStore.create
    acts = [(FolderStore, name) for name in ("put", "swap", "delete", *["local"] * reads)]
    with ExitStack() as stack:
        stack.enter_context(patch.object(FolderStore, "create", counted_if_new))
        for owner, name in (*acts, (ledger, "locked")):
            stack.enter_context(patch.object(owner, name, counted(getattr(owner, name))))
        yield happened


class BackUp:
    """A copy of a hospital's home, on SQLite."""

    def __init__(self, hospital):
        self._home, self._copy = hospital.folder / "home", Path(tempfile.mkdtemp(dir=hospital.folder))
        shutil.copytree(self._home, self._copy, dirs_exist_ok=True)

    def restore(self, *parts, in_place_of_the_rest=True):
        """Each is a path in the home."""
        for part in parts:
            if (self._copy / part).is_file():
                shutil.copy(self._copy / part, self._home / part)
                continue
            if in_place_of_the_rest:
                shutil.rmtree(self._home / part, ignore_errors=True)
            if (self._copy / part).exists():
                shutil.copytree(self._copy / part, self._home / part, dirs_exist_ok=True)
