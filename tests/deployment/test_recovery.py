"""What the operator and the consumer are told after each kind of loss."""

import json
import shutil
from dataclasses import replace

import pytest

from harness.recovery import release
from tests.support.folders import files_in, replace_folder
from tests.support.releases import key_file, published
from veilpress import VerificationError, fetch, verify
from veilpress.formats.index import copy_key
from veilpress.home import Home
from veilpress.publish.committing import current_index, following, show
from veilpress.publish.unlisted import read_release

FIRST, SECOND, THIRD = (f"survey/answers/{year}/r1" for year in (2020, 2021, 2022))


@pytest.fixture
def back_up(home, survey, tmp_path):
    """Restores some parts to when 2020 was the only release. 2021 has been released since."""
    shutil.copytree(home.folder, tmp_path / "back-up")
    release(home, survey, 2021, "answers")

    def restore(*parts):
        for part in parts:
            replace_folder(home.folder / part, tmp_path / "back-up" / part)

    return restore


def verified(home, **more):
    return verify(home.public.url(), key_file(home), **more)


def test_a_release_that_both_stores_lost_is_withdrawn_and_shown_as_lost(home, survey, back_up, veilpress, tmp_path):
    back_up("private", "public")
    revised = ("release", tmp_path / "survey.yaml", "--period", "2021", "--product", "answers", "--revision", "2")
    assert "ledger rebuild" in veilpress(*revised).err
    rebuilt = veilpress("ledger", "rebuild")
    assert (rebuilt.code, f"veilpress withdraw {SECOND}" in rebuilt.out) == (0, True)
    assert [veilpress(*command).code for command in (revised, ["renew"], ["doctor"])] == [4, 4, 5]
    assert len(home.ledger.events("charge")) == 3

    assert veilpress("withdraw", SECOND, "--reason", "A disk failed", "--notice", "Use revision 2.").code == 0
    found = verified(home)
    assert (found.releases, found.withdrawn) == ([FIRST, SECOND], [SECOND])
    assert found.notes == [f"The publisher has lost {SECOND}, so its files were not checked."]
    assert b"Use revision 2. The publisher has lost this release" in home.public.get("index.html")
    assert fetch(home.public.url(), key_file(home)).attrs["veilpress"]["period"] == "2020"
    with pytest.raises(VerificationError, match="has lost this release"):
        fetch(home.public.url(), key_file(home), period="2021")
    release(home, survey, 2021, "answers", revision=2)
    assert verified(home).releases == [FIRST, SECOND, "survey/answers/2021/r2"]


def test_a_later_back_up_still_brings_back_what_a_rebuild_found_lost(home, back_up, veilpress, tmp_path):
    shutil.copytree(home.folder / "public", tmp_path / "later")
    back_up("private", "public")
    assert SECOND in veilpress("ledger", "rebuild").out
    replace_folder(home.folder / "public", tmp_path / "later")
    assert "withdraw" not in veilpress("ledger", "rebuild").out
    assert (verified(home).releases, verified(home).withdrawn) == ([FIRST, SECOND], [])


@pytest.mark.parametrize("order", [(SECOND, THIRD), (THIRD, SECOND)])
def test_lost_releases_can_be_withdrawn_in_any_order(home, survey, back_up, veilpress, order):
    release(home, survey, 2022, "answers")
    back_up("public")
    for key in (*home.private.keys("frozen/survey/answers/202"), *home.private.keys("index/")):
        home.private.delete(key)
    assert veilpress("ledger", "rebuild").code == 0
    for path in order:
        assert veilpress("withdraw", path, "--reason", "Lost").code == 0
    assert release(home, survey, 2023, "answers") == verified(home).releases[-1]


@pytest.mark.parametrize("command", [["renew"], ["ledger", "rebuild"]])
def test_a_public_store_that_alone_went_back_gets_the_same_bytes_again(home, back_up, veilpress, tmp_path, command):
    verified(home, state=tmp_path / "state")
    before = files_in(home.folder / "public" / "survey") | files_in(home.folder / "public" / "index")
    back_up("public")
    assert veilpress(*command).code == 0
    assert before.items() <= files_in(home.folder / "public").items()
    assert verified(home, state=tmp_path / "state").notes == []


@pytest.mark.parametrize("content", [None, b"changed"], ids=["deleted", "changed"])
def test_any_one_file_of_the_public_store_is_put_back_as_it_was(home, back_up, veilpress, content):
    before = files_in(home.folder / "public")
    for key in home.public.keys(""):
        if key.startswith(FIRST) or (content and key.startswith("ledger/")):
            continue  # One release stands for both, and the message for a damaged mirror says to delete it.
        home.public.delete(key) if content is None else home.public.put(key, content)
        rebuilt = veilpress("ledger", "rebuild")
        assert (rebuilt.code, files_in(home.folder / "public") == before) == (0, True), (key, rebuilt.err)


def test_a_version_that_both_stores_lost_stops_releases_until_the_history_is_restarted(
    home, survey, veilpress, release_next, tmp_path
):
    early, late = tmp_path / "early", tmp_path / "late"
    verified(home, state=early)
    assert veilpress("renew").code == 0
    verified(home, state=late)
    for store in (home.public, home.private):
        store.delete("index/00000001.signed")
    for refused in (release_next(), veilpress("renew")):
        assert (refused.code != 0, "ledger rebuild" in refused.err) == (True, True)
    assert "starts afresh" in veilpress("ledger", "rebuild").out
    assert "starts afresh" not in veilpress("ledger", "rebuild").out
    release(home, survey, 2021, "answers")
    (note,) = verified(home, state=late).notes
    assert "restarted the index's history" in note
    with pytest.raises(VerificationError, match="rolled back"):
        verified(home, state=early)


def test_a_restart_cannot_hide_a_release_from_a_consumer_who_has_seen_it(home, survey, tmp_path):
    verified(home, state=tmp_path / "state")
    restarted = following(home.public, None, replace(current_index(home), releases=()), home.signer)
    home.public.put(copy_key(restarted.index.number), restarted.stored)
    show(home.public, home.signer)
    with pytest.raises(VerificationError, match="drops a release"):
        verified(home, state=tmp_path / "state")


@pytest.mark.parametrize("store", ["the same", "an empty one"])
def test_after_a_lost_key_all_is_signed_afresh_with_the_same_manifests(
    home, survey, veilpress, release_next, monkeypatch, tmp_path, store
):
    model = published(home, "pay/model/2024Q1/r1", audience="private")
    old, manifest, lost = home.signer.public, home.public.get(f"{FIRST}/datapackage.json"), ["--lost", "key"]
    shutil.rmtree(home.folder / "keys")
    if store == "an empty one":
        monkeypatch.setenv("VEILPRESS_PUBLIC_URL", str(tmp_path / "empty"))
        lost += ["--lost", "public"]
    assert "--lost key" in veilpress("init").err
    assert release_next().code != 0
    assert not (home.folder / "keys" / "release.key").exists()

    assert "Hand it to consumers" in veilpress("ledger", "rebuild", *lost).out
    home = Home.from_environment()
    release(home, survey, 2021, "answers")
    assert verified(home).releases == [FIRST, SECOND]
    assert home.public.get(f"{FIRST}/datapackage.json") == manifest
    assert read_release(home, "private", model).table("pay").num_rows
    assert verify(home.restricted.url("survey/rows/2020/r1"), key_file(home)).releases
    with pytest.raises(VerificationError, match="not signed by the key"):
        verify(home.public.url(), old.line)


def test_a_rotation_that_both_stores_forgot_is_not_undone(home, back_up, veilpress, tmp_path):
    assert veilpress("keys", "rotate").code == 0
    shutil.copytree(home.folder / "keys", tmp_path / "new")
    back_up("private", "public", "keys")
    assert "was retired" in veilpress("ledger", "rebuild").err
    replace_folder(home.folder / "keys", tmp_path / "new")
    assert veilpress("ledger", "rebuild").code == 0
    assert len(json.loads(home.public.get("index.json"))["keys"]) == 2


def test_the_homes_own_folder_remembers_a_charge_that_the_ledger_and_both_stores_forgot(
    home, back_up, release_next, veilpress, tmp_path
):
    back_up("private", "public")
    shutil.copy(tmp_path / "back-up" / "ledger.db", home.folder)
    assert "ledger rebuild" in release_next().err
    assert "--without-journal" in veilpress("ledger", "rebuild").err
    assert veilpress("ledger", "rebuild", "--without-journal").code == 0
    assert SECOND in [str(event.release) for event in home.ledger.events("charge")]
    assert "--revision 2" in release_next().err
    assert verified(home).releases == [FIRST]


def test_a_rebuild_of_a_whole_deployment_changes_nothing(home, back_up, veilpress):
    before = files_in(home.folder)
    assert veilpress("ledger", "rebuild").code == 0
    assert files_in(home.folder) == before
