"""A deployment that is put through crashes and races, and what must hold of it afterwards."""

import hashlib
import json
from itertools import count

from harness.forks import Job
from harness.specs import write_extracts, write_spec
from veilpress import verify
from veilpress.home import Home
from veilpress.pipeline.setup import initialise
from veilpress.spec.release_id import ReleaseId
from veilpress.stores.place import Place

SHAPES = ("sqlite+folder", "sqlite+s3", "postgres+folder", "postgres+s3")


class FaultInjection:
    def __init__(self, folder, run, postgres=None, s3=None, epsilon=900):
        """Monthly releases at ρ 0.095 each, under one cap."""
        (folder / "tmp").mkdir(parents=True)
        self.run, self._folder, self._months = run, folder, count()
        self.environment = {"VEILPRESS_HOME": str(folder / "home"), "TMPDIR": str(folder / "tmp")}
        if postgres:
            self.environment["VEILPRESS_LEDGER_URL"] = postgres.new_url()
        if s3:
            self.environment |= s3.environment | {f"VEILPRESS_{s}_URL": s3.new_url() for s in ("PRIVATE", "PUBLIC")}
        self._options = s3.options if s3 else {}
        plain = Home.from_environment(self.environment)
        places = {name: Place(place.url, self._options) for name, place in plain.places.items()}
        self.home = Home(plain.folder, plain.ledger_url, places)
        initialise(self.home)
        self.spec = write_spec(
            folder,
            ("period: quarter", "period: month"),
            ("    - {epsilon: 4.5, delta: 1.0e-6, months: 12}\n", ""),
            ("epsilon: 7.0", f"epsilon: {epsilon}"),
        )

    def new_period(self):
        year, month = divmod(next(self._months), 12)
        write_extracts(self._folder, period := f"{2000 + year}-{month + 1:02d}")
        return period

    def job(self, period, environment=None, **fate):
        return Job(["release", str(self.spec), "--period", period], self.environment | (environment or {}), **fate)

    def listed(self):
        """The releases that a consumer finds, after verifying the whole store."""
        if not self.home.public.keys("index"):
            return []
        return list(self._verify("").releases)

    def charged(self):
        return [str(charge.release.period) for charge in self.home.ledger.charges("wages", "pay")]

    def recover(self, period):
        """After a run that was cut short: no half release shows, and a rerun finishes with what was stored."""
        release, public = f"wages/pay/{period}/r1", self.home.public
        if release in self.listed() or public.exists(f"{release}/datapackage.json"):
            self._verify(release)
        before = self._written_once(release)
        [rerun] = self.run(self.job(period))
        assert rerun.code == 0, rerun.output
        assert before.items() <= self._written_once(release).items()
        self.assert_released_once(period)

    def assert_released_once(self, period):
        release, private = f"wages/pay/{period}/r1", self.home.private
        assert self.charged().count(period) == 1
        assert self.listed().count(release) == 1
        rounds = [hashlib.sha256(private.get(key)).hexdigest() for key in private.keys(f"measurements/{release}/round")]
        assert rounds
        assert not private.exists(f"measurements/{release}/coins")
        assert self.home.ledger.rounds(ReleaseId.from_path(release)) == dict(enumerate(rounds))
        mirror = map(json.loads, self.home.public.get("ledger/employers.jsonl").splitlines())
        assert sum(line["type"] == "charge" and line["release"] == release for line in mirror) == 1
        assert not [key for key in private.keys(f"snapshots/wages/{period}/") if key.endswith(".parquet")]

    def assert_ledger_verifies(self):
        [ended] = self.run(Job(["ledger", "verify"], self.environment))
        assert ended.code == 0, ended.output

    def _written_once(self, release):
        places = [(self.home.private, f"measurements/{release}/"), (self.home.public, f"{release}/")]
        kept = [(store, key) for store, prefix in places for key in store.keys(prefix) if not key.endswith("/coins")]
        return {key: store.get(key) for store, key in kept}

    def _verify(self, path):
        url = f"{self.home.places['public'].url}/{path}".rstrip("/")
        return verify(url, self.home.folder / "keys/release.pub", options=self._options)
