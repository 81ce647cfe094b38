"""Whatever befalls a series, no unit's true loss passes the allowance, nor what the record says of it.

The true loss is the sum of ρ × weight² over the releases, with the weights that the evaluators saw.
"""

import shutil
import tempfile
from contextlib import ExitStack, suppress
from fractions import Fraction
from functools import partial
from pathlib import Path

import pyarrow as pa
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from tests.support.spending import (
    ACCOUNT,
    ALLOWANCE,
    FIRST_ID,
    PATIENTS,
    SHARES,
    BackUp,
    Hospital,
    Killed,
    interrupted,
    kill,
)
from veilpress.deployment.rebuilding import rebuild
from veilpress.errors import LedgerError, UnavailableError
from veilpress.measure.taper import SPENT_STEPS, STEPS
from veilpress.mechanisms.individual import LEAST_WEIGHT
from veilpress.spending.files import SpendingFiles
from veilpress.spending.losses import whole_record
from veilpress.spending.pseudonyms import pseudonyms_of

EXTRACTS = st.tuples(
    st.sampled_from(list(SHARES)), st.integers(2000, 2003), st.lists(st.integers(1, PATIENTS - 1), max_size=4)
)
"""The few years make backfills and revisions common."""
MISHAPS = st.tuples(st.sampled_from(["none", "kill", "twin", "rival"]), st.integers(0, 8))
RESTORED = [("ledger.db",), ("private",), ("private/spending",), ("ledger.db", "private")]


class Series(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.stack = ExitStack()
        folder = Path(self.stack.enter_context(tempfile.TemporaryDirectory()))
        self.hospital = self.stack.enter_context(Hospital(folder, {}).watched())
        self.waiting, self.published, self.is_exact = [], set(), True

    def teardown(self):
        self.stack.close()

    @initialize(extract=EXTRACTS)
    def begin(self, extract):
        self.release(extract, ("none", 0))
        self.back_up()

    @rule(extract=EXTRACTS, mishap=MISHAPS)
    def release(self, extract, mishap):
        if run := self._charged(*extract):
            self._measure(run, *mishap)

    @rule(extracts=st.tuples(EXTRACTS, EXTRACTS), point=st.integers(0, 8))
    def release_two_at_once(self, extracts, point):
        if all(runs := [self._charged(*extract) for extract in extracts]):
            self._measure(runs[0], "rival", point)

    @precondition(lambda self: self.waiting)
    @rule(mishap=MISHAPS)
    def retry(self, mishap):
        self._measure(self.waiting[0], *mishap)

    @rule()
    def back_up(self):
        self.copy, self.seen_then = BackUp(self.hospital), dict(self.hospital.seen)

    @rule(parts=st.sampled_from(RESTORED), extract=EXTRACTS)
    def restore(self, parts, extract):
        self.release(extract, ("none", 0))  # So the back-up is never up to date.
        self.copy.restore(*parts)
        if len(parts) == 2:  # A draw that was never published, and of which nothing is left, has told nobody anything.
            kept = self.published | self.seen_then.keys()
            self.hospital.seen = {release: seen for release, seen in self.hospital.seen.items() if release in kept}
        self._recover(extract, *["private"] * (len(parts) == 2))

    @rule(part=st.sampled_from(["spending", "secrets"]), extract=EXTRACTS)
    def lose(self, part, extract):
        shutil.rmtree(self.hospital.folder / "home/private" / part, ignore_errors=True)
        self._recover(extract, "secrets")

    @invariant()
    def no_unit_has_lost_more_than_the_record_says_or_the_allowance_allows(self):
        files = SpendingFiles(self.hospital.home, ACCOUNT)
        pseudonyms = pseudonyms_of(pa.array(range(FIRST_ID, FIRST_ID + PATIENTS)), files.pseudonym_key)
        with whole_record(files) as (_, record):
            listed = {tuple(unit): int(spent) for each in record.stretches() for unit, spent in zip(*each, strict=True)}
        for patient, loss in self.hospital.spent().items():
            recorded = listed.get(tuple(pseudonyms[patient]), record.unlisted)
            assert loss <= ALLOWANCE * Fraction(recorded, SPENT_STEPS) <= ALLOWANCE
        for release, (_, weights) in self.hospital.seen.items():
            assert weights[0] >= LEAST_WEIGHT * STEPS, release
        if self.is_exact:
            self.hospital.assert_each_paid_once()

    def _charge(self, name, year, patients):
        """Patient 0 is in every release."""
        charges = self.hospital.home.ledger.charges(name, "counts")
        revision = 1 + sum(str(charge.release.period) == str(year) for charge in charges)
        return self.hospital.charge(self.hospital.run(name, year, [0, *patients], revision))

    def _charged(self, *extract):
        try:
            run = self._charge(*extract)
        except LedgerError as refusal:
            assert "is used up" in str(refusal)  # noqa: PT017 - it need not be raised
            return None
        self.waiting.append(run)
        return run

    def _measure(self, run, mishap, point):
        by = {"none": lambda: None, "kill": kill, "twin": partial(self._finish, run)}
        with interrupted(point, by.get(mishap, partial(self._finish, self.waiting[-1])), reads=True), suppress(Killed):
            self._finish(run)

    def _finish(self, run):
        try:
            self.hospital.measure(run)
            self.hospital.home.ledger.record_published(run.release("counts"), "0" * 64, listed=False)
            self.published.add(run.release("counts"))
        except (LedgerError, UnavailableError) as refusal:
            assert not self.is_exact, refusal  # noqa: PT017 - only a loss may stop a release
            assert "revision" in str(refusal)  # noqa: PT017
        self.waiting = [each for each in self.waiting if each is not run]

    def _recover(self, extract, *lost):
        """Releases are tried before each thing that the operator does, and whatever they draw is counted."""
        self.is_exact = False
        for given_up in (lost, ["spending"]):
            for run in self.waiting[:1]:
                with suppress(LedgerError, UnavailableError):
                    self.hospital.measure(run)
            with suppress(LedgerError):
                self.hospital.measure(self._charge(*extract))
            rebuild(self.hospital.home, given_up)
        self.back_up()


TestSeries = Series.TestCase
TestSeries.settings = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=4,
    stateful_step_count=5,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
