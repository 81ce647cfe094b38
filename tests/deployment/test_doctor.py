import json
import shutil
from datetime import timedelta

import pytest

from harness.recovery import release, write_survey
from tests.support.folders import files_in
from veilpress.deployment import doctor
from veilpress.formats.documents import now
from veilpress.home import Home
from veilpress.pipeline.setup import initialise
from veilpress.signing.keys import Signer

FAULTS = {
    "private": (lambda home: shutil.rmtree(home / "private"), "stores", "VEILPRESS_PRIVATE_URL"),
    "restricted": (lambda home: shutil.rmtree(home / "restricted"), "stores", "VEILPRESS_RESTRICTED_URL"),
    "ledger": (lambda home: (home / "ledger.db").unlink(), "ledger", "ledger rebuild"),
    "journal": (lambda home: (home / "private/journal/0000000002.json").unlink(), "ledger", "ledger rebuild"),
    "key": (lambda home: (home / "keys/release.key").unlink(), "keys", "--lost key"),
    "public key": (lambda home: (home / "keys/release.pub").write_text(Signer.generate().public.text), "keys", "init"),
    "secret": (lambda home: (home / "private/secrets/snapshot").unlink(), "secrets", "--lost secrets"),
    "table": (lambda home: (home / "public/survey/answers/2020/r1/sick.csv").write_text(""), "index", "ledger rebuild"),
    "stray": (lambda home: (home / "public/survey/answers/2020/r1/notes.txt").touch(), "index", "taken away"),
    "summary": (lambda home: next(home.glob("private/summaries/*/*/*")).write_text("{"), "history", "same file"),
    "footprint": (lambda home: next(home.glob("private/microdata/*/*/*/*.npz")).write_text(""), "history", "back-up"),
}


def faults(outcome):
    return {each["part"]: each["text"] for each in json.loads(outcome.out) if each["state"] == "fault"}


def test_a_new_home_and_one_in_use_are_well(new_home, veilpress, tmp_path):
    assert veilpress("doctor").code == 0
    release(new_home, write_survey(tmp_path, 2020), 2020, "answers")
    outcome = veilpress("doctor")
    assert (outcome.code, {line.split()[0] for line in outcome.out.splitlines()}) == (0, {"ok"})


def test_where_there_is_no_home_it_makes_none(veilpress, tmp_path):
    outcome = veilpress("doctor", "--json")
    assert (outcome.code, "VEILPRESS_HOME" in faults(outcome)["ledger"]) == (5, True)
    assert not (tmp_path / "home").exists()


@pytest.mark.parametrize("name", FAULTS)
def test_it_names_a_fault_once_with_the_way_out_and_changes_nothing(home, veilpress, name):
    damage, part, way_out = FAULTS[name]
    damage(home.folder)
    before = files_in(home.folder), sorted(home.folder.rglob("*"))
    outcome = veilpress("doctor", "--json")
    assert (outcome.code, list(faults(outcome))) == (5, [part])
    assert way_out in faults(outcome)[part]
    assert (files_in(home.folder), sorted(home.folder.rglob("*"))) == before


def test_it_names_every_fault_and_not_only_the_first(home, veilpress):
    for name in ("secret", "table", "public key"):
        FAULTS[name][0](home.folder)
    assert faults(veilpress("doctor", "--json")).keys() == {"secrets", "index", "keys"}


@pytest.mark.parametrize(
    ("days", "part", "state"), [(-1, "clock", "fault"), (8, "index", "note"), (15, "index", "fault")]
)
def test_it_notices_a_slow_clock_and_an_index_near_or_past_its_expiry(home, monkeypatch, days, part, state):
    monkeypatch.setattr(doctor, "now", lambda: now() + timedelta(days=days))
    assert [(each.part, each.state) for each in doctor.examine(home) if each.state != "ok"] == [(part, state)]


def test_it_notices_a_fast_clock_by_the_ledgers_server(postgres_url, monkeypatch):
    monkeypatch.setenv("VEILPRESS_LEDGER_URL", postgres_url)
    initialise(home := Home.from_environment())
    assert {each.state for each in doctor.examine(home)} == {"ok"}
    monkeypatch.setattr(doctor, "now", lambda: now() + timedelta(hours=1))
    assert [each.part for each in doctor.examine(home) if each.state == "fault"] == ["clock"]
