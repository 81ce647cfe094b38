"""A deployment that meets disasters, an operator who does what the messages say, and a model of what must survive."""

import io
import os
import random
import re
import shutil
from contextlib import redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass, field
from pathlib import Path
from unittest.mock import patch

import veilpress
from veilpress.cli import main
from veilpress.errors import RefusedError
from veilpress.home import Home
from veilpress.pipeline import steps
from veilpress.pipeline.run import Run
from veilpress.spec.loading import load_spec

SPEC = """\
version: 1
name: survey
period: year
source: {path: "{period}.csv"}
columns:
  person: {role: unit}
  sick: {role: text}
budget:
  account: people
  caps: [{epsilon: 100, delta: 1.0e-6}]
products:
  answers:
    kind: local
    cost: {rho: 0.01}
    questions:
      sick: {column: sick, mechanism: two_coins}
  rows:
    kind: microdata
    recipient: university
    identifiers: [person]
    other: [sick]
"""

STORES = ("private", "restricted", "public")
FATES = {
    "ledger": ("kept", "restored", "lost", "moved"),
    "private": ("kept", "restored", "lost", "moved"),
    "public": ("kept", "restored", "lost", "moved"),
    "keys": ("kept", "restored", "lost"),
    "restricted": ("kept", "restored", "lost", "moved"),
    "secrets": ("kept", "lost"),
    "version": ("kept", "lost"),
}
"""What can befall each part. `version` is one numbered version of the index, which goes from both stores."""
WITNESSES = ("ledger", "private", "public")
"""While one of these is up to date, every publication and withdrawal is remembered. Else only the charges are."""
_INTACT = ("kept", "moved")


def release(home, spec, period, product, revision=1, publish=True):
    """The real steps but for Great Expectations, which would take most of the time."""
    run = Run.of(home, spec, str(period), revision, product=product)
    steps.prepare(run)
    snapshot = steps.ingest(run)
    if not run.is_charged():
        with run.rows(snapshot.sha256, snapshot) as rows:
            run.producer(product).vet(rows)
    steps.charge(run, snapshot)
    steps.measure(run, product, snapshot)
    steps.estimate(run, product)
    if publish:
        steps.publish(run, product)
    return run.release(product).path


def write_survey(folder, *years):
    for year in years:
        rng = random.Random(year)
        rows = "".join(f"{person},{rng.choice(['no', 'yes'])}\n" for person in range(60))
        (folder / f"{year}.csv").write_text(f"person,sick\n{rows}")
    (folder / "survey.yaml").write_text(SPEC)
    return load_spec(folder / "survey.yaml")


@dataclass
class Machine:
    folder: Path
    rng: random.Random = field(default_factory=random.Random)
    paths: dict = field(default_factory=dict)
    """Where each part is, within the folder."""
    back_ups: list = field(default_factory=list)
    year: int = 1950
    charged: set = field(default_factory=set)
    manifests: dict = field(default_factory=dict)
    """Each public release's manifest, as it first went out."""
    rounds: dict = field(default_factory=dict)
    """Each round's bytes, as they were first drawn."""
    withdrawn: set = field(default_factory=set)
    consumers_key: str = ""
    names: int = 0

    @classmethod
    def started(cls, folder):
        """To be `copied`: a back-up, then a rotation, a withdrawal and releases of each audience, one unfinished."""
        folder.mkdir(parents=True)
        machine = cls(folder, paths={part: f"home/{part}" for part in (*STORES, "keys")} | {"ledger": "ledger"})
        machine.succeed("init")
        machine.consumers_key = machine.succeed("keys", "show")
        for action in (machine.publish, machine.hand_over, machine.back_up, machine.rotate, machine.publish):
            action()
        for action in (machine.withdraw, machine.publish, machine.hand_over, machine.interrupt):
            action()
        # A copy that loses a store must not find this one where its ledger last knew it.
        machine.folder = folder.rename(folder.with_name(f"{folder.name}-to-copy"))
        return machine

    def path(self, part):
        return self.folder / self.paths[part]

    @property
    def environment(self):
        return {f"VEILPRESS_{store.upper()}_URL": str(self.path(store)) for store in STORES} | {
            "VEILPRESS_HOME": str(self.folder / "home"),
            "VEILPRESS_LEDGER_URL": f"sqlite:///{self.path('ledger')}/ledger.db",
        }

    @property
    def home(self):
        return Home.from_environment(self.environment)

    def command(self, *words):
        said = io.StringIO()
        with patch.dict(os.environ, self.environment), redirect_stdout(said), redirect_stderr(said):
            code = main([str(word) for word in words])
        assert "a fault in Veilpress" not in said.getvalue(), said.getvalue()
        return code, said.getvalue()

    def succeed(self, *words):
        code, said = self.command(*words)
        assert code == 0, said
        return said

    # What happens on an ordinary day.

    def work(self):
        actions = (self.publish, self.hand_over, self.interrupt, self.withdraw, self.rotate, self.renew, self.back_up)
        self.rng.choice(actions)()

    def publish(self):
        self._release_next("answers", publish=True)

    def hand_over(self):
        self._release_next("rows", publish=True)

    def interrupt(self):
        self._release_next("answers", publish=False)

    def withdraw(self):
        for path in sorted(self.manifests.keys() - self.withdrawn)[-1:]:
            self.succeed("withdraw", path, "--reason", "A wrong form")
            self.withdrawn.add(path)

    def rotate(self):
        self.succeed("keys", "rotate")

    def renew(self):
        self.succeed("renew")

    def back_up(self):
        self.back_ups.append(name := self._new_name("back-up"))
        for part in self.paths:
            if self.path(part).exists():
                shutil.copytree(self.path(part), self.folder / name / part)

    # What happens on a bad one.

    def survive(self, fates):
        """Meet these fates and recover. The outcome is `verified` or `refused`.

        It is `forgotten` if the ledger and the private store are gone and the public one is not up to date: nothing
        then says which deployment this was.
        """
        self._strike(fates)
        can_be_shown = {path for path in self.manifests if self._is_kept(path)}
        has_witness = any(fates[part] in _INTACT for part in WITNESSES)
        refusal = self._follow_the_messages(fates)
        if refusal and has_witness:
            # Only the mirror remembers, and no key that is left vouches for it.
            assert fates["keys"] != "kept", refusal
            assert not any(fates[part] in _INTACT for part in ("ledger", "private")), refusal
        if refusal:
            assert "cannot be recovered" in refusal or "second budget" in refusal, refusal
            return "refused"
        self.succeed("renew")
        verified = veilpress.verify(self.path("public"), self.consumers_key)
        self.succeed("doctor")
        if fates["ledger"] == fates["private"] == "lost" and not has_witness:
            return "forgotten"
        assert {str(event.release) for event in self.home.ledger.events("charge")} == self.charged
        if not has_witness:
            self._run_the_latest_again()
            return "verified"
        assert set(verified.releases) == self.manifests.keys()
        assert set(verified.withdrawn) == self.withdrawn | (self.manifests.keys() - can_be_shown)
        self.withdrawn = set(verified.withdrawn)
        self._run_the_latest_again()
        self.publish()
        assert len(veilpress.fetch(self.path("public"), self.consumers_key)) == 2
        self.back_ups.clear()  # The manual says to: a journal that went on past a loss does not fit the older ones.
        self.back_up()
        return "verified"

    def _strike(self, fates):
        for part in STORES:
            if fates[part] == "moved":
                self.succeed("move", part, self.folder / (place := self._new_name(part)))
                self.paths[part] = place
        if fates["ledger"] == "moved":  # A ledger moves by being rebuilt in its new place.
            self.paths["ledger"] = self._new_name("ledger")
            self.succeed("ledger", "rebuild")
        for part in self.paths:
            if fates[part] not in _INTACT:
                shutil.rmtree(self.path(part), ignore_errors=True)
            if fates[part] == "restored" and (kept := self.folder / self.rng.choice(self.back_ups) / part).exists():
                shutil.copytree(kept, self.path(part))
        if fates["secrets"] == "lost":
            shutil.rmtree(self.path("private") / "secrets", ignore_errors=True)
        if fates["version"] == "lost" and (versions := sorted(self.path("public").glob("index/*"))):
            name = self.rng.choice(versions).name
            for store in ("public", "private"):
                (self.path(store) / "index" / name).unlink(missing_ok=True)

    def _follow_the_messages(self, fates):
        """The refusal that leaves no step to take, if it comes to one."""
        damaged = {part for part, fate in fates.items() if fate not in _INTACT}
        damaged |= {"key"} if "keys" in damaged or damaged >= set(WITNESSES) else set()  # All forgot a rotation.
        damaged |= {"secrets"} if "private" in damaged else set()
        lost = []
        while True:
            code, said = self.command("ledger", "rebuild", *(word for part in lost for word in ("--lost", part)))
            if code == 0:
                break
            offered = re.findall(r"--lost (\w+)", said.replace("--without-journal", "--lost private"))
            if "take this one away" in said:
                shutil.rmtree(self.path("keys"))
            elif not set(offered) - set(lost):
                return said
            assert set(offered) <= damaged, said
            lost += offered
        if "key" in lost or not any(fates[part] in _INTACT for part in WITNESSES):
            self.consumers_key = self.succeed("keys", "show")
        while named := re.search(r"veilpress withdraw (\S+)", said):
            said = self.succeed("withdraw", named[1], "--reason", "Lost in a restore")
        return None

    def _is_kept(self, path):
        in_public = (self.path("public") / path / "datapackage.json").exists()
        return in_public or any(f'\\"id\\": \\"{path}\\"' in seal.read_text() for seal in self._seals())

    def _seals(self):
        return self.path("private").glob("sealed/survey/answers/*.json")

    def _run_the_latest_again(self):
        """Each is replayed, finished or refused, and none is drawn for a second time."""
        for path in sorted(path for path in self.charged if "/answers/" in path)[-2:]:
            with suppress(RefusedError):
                release(self.home, write_survey(self.folder), path.split("/")[2], "answers")
            self._check_first_bytes()

    def _release_next(self, product, publish):
        self.year += 1
        self.charged.add(release(self.home, write_survey(self.folder, self.year), self.year, product, publish=publish))
        self._check_first_bytes()

    def _check_first_bytes(self):
        for store, pattern, first in (
            ("private", "measurements/*/*/*/*/round-*", self.rounds),
            ("public", "*/*/*/*/datapackage.json", self.manifests),
        ):
            for file in self.path(store).glob(pattern):
                name = file.relative_to(self.path(store)).as_posix().removesuffix("/datapackage.json")
                assert first.setdefault(name, file.read_bytes()) == file.read_bytes(), name

    def _new_name(self, what):
        self.names += 1
        return f"{what}-{self.names}"


def copied(machine, folder, seed):
    """The same state in another folder, so that many disasters can start from it."""
    shutil.copytree(machine.folder, folder)
    state = {name: value.copy() if hasattr(value, "copy") else value for name, value in vars(machine).items()}
    return Machine(**state | {"folder": folder, "rng": random.Random(seed)})


def random_fates(rng, **fixed):
    return {part: rng.choice(("kept", *fates)) for part, fates in FATES.items()} | fixed
