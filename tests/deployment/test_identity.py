"""A part that is not the deployment's own is refused, and nothing is charged or written."""

import shutil

import pytest

from harness.recovery import STORES, release, write_survey
from harness.specs import write_extracts, write_spec
from tests.support.folders import files_in
from tests.support.released import SPEC, unpack
from veilpress import verify
from veilpress.charge.identity import variable
from veilpress.errors import LedgerError
from veilpress.home import Home
from veilpress.pipeline import steps
from veilpress.pipeline.run import Run
from veilpress.pipeline.setup import initialise
from veilpress.signing.keys import Signer
from veilpress.spec.loading import load_spec


def charges(home):
    return [str(event.release) for event in home.ledger.events("charge")]


@pytest.mark.parametrize("role", STORES)
def test_a_mistyped_store_is_refused_by_every_command_and_left_empty(
    home, release_next, veilpress, tmp_path, monkeypatch, role
):
    before = charges(home)
    monkeypatch.setenv(variable(role), str(tmp_path / "typo"))
    others = [["ledger", "rebuild"]] + [
        ["init"],
        ["renew"],
        ["keys", "rotate"],
        ["pseudonyms", "rotate", "university"],
    ] * (role != "restricted")
    for refused in (release_next(), *(veilpress(*command) for command in others)):
        assert refused.code == 4
        assert variable(role) in refused.err
        assert f"which was at {home.ledger.identity().stores[role]}" in refused.err
    assert veilpress("budget").code == 0
    assert charges(home) == before
    assert not (tmp_path / "typo").exists()


@pytest.mark.parametrize("role", STORES)
def test_another_deployments_store_is_refused_even_as_a_replacement(
    home, survey, release_next, veilpress, tmp_path, monkeypatch, role
):
    other = Home.from_environment({"VEILPRESS_HOME": str(tmp_path / "other")})
    initialise(other)
    release(other, survey, 2022, "rows")
    before = files_in(other.folder)
    monkeypatch.setenv(variable(role), other.store(role).url())
    assert release_next().code == 4
    assert veilpress("ledger", "rebuild", "--lost", role).code in (4, 5)
    assert files_in(other.folder) == before


@pytest.mark.parametrize(
    ("name", "content"),
    [("fingerprint", None), ("snapshot", b""), ("microdata-footprints", bytes(32)), ("pseudonyms-source", None)],
)
def test_a_secret_that_is_gone_or_changed_is_never_made_again(home, release_next, name, content):
    key = f"secrets/{name}"
    home.private.delete(key) if content is None else home.private.put(key, content)
    refused = release_next()
    assert (refused.code, key in refused.err, home.private.get(key)) == (4, True, content)


def test_checking_an_extract_makes_no_secret_in_place_of_a_lost_one(home, survey, veilpress, tmp_path):
    shutil.rmtree(home.private.url("secrets"))
    assert veilpress("check", tmp_path / "survey.yaml", "--period", "2021").code == 4
    assert home.private.keys("secrets/") == []


@pytest.mark.parametrize("role", ["private", "public", "restricted"])
def test_a_store_cannot_be_given_up_while_it_is_where_the_ledger_knew_it(home, veilpress, tmp_path, monkeypatch, role):
    known, typo = tmp_path / "known", tmp_path / "typo"
    assert veilpress("move", role, known).code == 0
    monkeypatch.setenv(variable(role), str(typo))
    refused = veilpress("ledger", "rebuild", "--lost", role)
    assert (refused.code, f"it is still at {known}" in refused.err, typo.exists()) == (4, True, False)


def test_a_store_that_replaces_a_lost_one_is_known_by_its_new_place(home, veilpress, tmp_path, monkeypatch):
    shutil.rmtree(home.folder / "private")
    monkeypatch.setenv(variable("private"), str(tmp_path / "new"))
    assert veilpress("ledger", "rebuild", "--lost", "private").code == 0
    assert home.ledger.identity().stores["private"] == str(tmp_path / "new")


def test_swapped_stores_are_not_taken_for_empty_ones(home, veilpress, monkeypatch):
    """The journal and new secrets would go where anyone can read them."""
    before = files_in(home.folder / "public")
    monkeypatch.setenv(variable("private"), home.public.url())
    monkeypatch.setenv(variable("public"), home.private.url())
    refused = veilpress("ledger", "rebuild", "--lost", "private", "--lost", "public")
    assert (refused.code, "is a public store" in refused.err) == (4, True)
    assert files_in(home.folder / "public") == before


def test_a_damaged_key_has_the_way_out_of_a_lost_one(home, veilpress):
    (key := home.folder / "keys" / "release.key").write_text("")
    assert 'take it away and run "veilpress ledger rebuild --lost key"' in veilpress("doctor").out
    key.unlink()
    assert veilpress("ledger", "rebuild", "--lost", "key").code == 0


def test_a_rebuild_that_refuses_a_mistyped_store_makes_no_key(home, veilpress, tmp_path, monkeypatch):
    (key := home.folder / "keys" / "release.key").unlink()
    monkeypatch.setenv(variable("public"), str(tmp_path / "typo"))
    assert (veilpress("ledger", "rebuild", "--lost", "key").code, key.exists()) == (4, False)


def test_a_rotated_key_that_is_not_lost_is_not_said_to_be_new(home, veilpress):
    assert veilpress("keys", "rotate").code == 0
    rebuilt = veilpress("ledger", "rebuild", "--lost", "key")
    assert (rebuilt.code, "no earlier key" in rebuilt.out) == (0, False)


def test_a_store_that_is_emptied_in_its_place_is_not_said_to_be_elsewhere(home, veilpress, tmp_path, monkeypatch):
    known = tmp_path / "known"
    assert veilpress("move", "private", known).code == 0
    monkeypatch.setenv(variable("private"), str(known))
    shutil.rmtree(known)
    assert "though it once did" in veilpress("renew").err


def test_lost_secrets_are_given_up_only_by_name_and_the_cost_is_said(home, survey, veilpress):
    shutil.rmtree(home.private.url("secrets"))
    assert "--lost secrets" in veilpress("ledger", "rebuild").err
    said = veilpress("ledger", "rebuild", "--lost", "secrets").out
    assert "no longer recognised" in said
    assert "New pseudonyms do not match" in said
    release(home, survey, 2021, "rows")


def test_a_strangers_key_is_refused_even_where_no_index_names_the_right_one(new_home, veilpress, tmp_path, monkeypatch):
    home = new_home
    release(home, write_survey(tmp_path, 2020, 2021), 2020, "rows")
    monkeypatch.setenv("VEILPRESS_SIGNING_KEY", Signer.generate().secret_text)
    for command in (["release", tmp_path / "survey.yaml", "--period", "2021"], ["renew"], ["ledger", "rebuild"]):
        before = files_in(home.folder / "public")
        refused = veilpress(*command)
        assert (refused.code, "--lost key" in refused.err) == (2, True)
        assert files_in(home.folder / "public") == before


def test_before_the_first_charge_any_store_may_change_place(new_home, tmp_path, monkeypatch):
    monkeypatch.setenv("VEILPRESS_PRIVATE_URL", str(tmp_path / "elsewhere"))
    release(Home.from_environment(), write_survey(tmp_path, 2020), 2020, "answers")
    assert new_home.ledger.identity().stores["private"] == str(tmp_path / "elsewhere")


def test_a_home_that_has_moved_is_looked_for_before_a_new_one_is_offered(
    home, survey, release_next, veilpress, tmp_path, monkeypatch
):
    home.folder.rename(tmp_path / "moved")
    for refused in (release_next(), veilpress("budget"), veilpress("renew"), veilpress("ledger", "rebuild")):
        advice = refused.err
        assert advice.index("VEILPRESS_HOME") < advice.index("second budget") < advice.index("veilpress init")
    assert not home.folder.exists()
    assert "second budget" in veilpress("init").err
    monkeypatch.setenv("VEILPRESS_HOME", str(tmp_path / "moved"))
    release(Home.from_environment(), survey, 2021, "answers")


def test_a_new_home_beside_a_ledger_in_use_gets_no_key_and_no_stores(home, survey, veilpress, tmp_path, monkeypatch):
    monkeypatch.setenv("VEILPRESS_LEDGER_URL", home.ledger_url)
    monkeypatch.setenv("VEILPRESS_HOME", str(tmp_path / "new"))
    assert veilpress("init").code == 2
    assert files_in(tmp_path / "new") == {}


@pytest.mark.parametrize(("role", "where"), [*((role, "folder") for role in STORES), ("private", "s3")])
def test_a_moved_store_works_in_its_new_place_and_is_refused_in_the_old(
    request, home, survey, release_next, veilpress, tmp_path, monkeypatch, role, where
):
    place = request.getfixturevalue("s3_url") if where == "s3" else str(tmp_path / "new")
    assert veilpress("move", role, place).code == 0
    refused = release_next()
    assert (refused.code, "was moved from" in refused.err, place in refused.err) == (4, True, True)
    monkeypatch.setenv(variable(role), place)
    moved = Home.from_environment()
    for product in survey.products:
        release(moved, survey, 2021, product)
    assert len(verify(moved.public.url(), moved.signer.public.line).releases) == 2


def test_a_store_can_move_back_once_its_old_place_is_emptied(home, survey, veilpress, tmp_path, monkeypatch):
    assert veilpress("move", "public", tmp_path / "new").code == 0
    monkeypatch.setenv("VEILPRESS_PUBLIC_URL", str(tmp_path / "new"))
    assert veilpress("renew").code == 0
    assert "Name an empty place" in veilpress("move", "public", home.public.url()).err
    shutil.rmtree(home.public.url())
    assert veilpress("move", "public", home.public.url()).code == 0
    release(home, survey, 2021, "answers")


def test_no_secret_store_is_moved_into_the_public_one(home, survey, veilpress):
    before = files_in(home.folder)
    assert veilpress("move", "private", home.public.url("inner")).code == 2
    assert veilpress("move", "public", home.folder).code == 2
    assert files_in(home.folder) == before


class TestAHomeOfTheReleasedVersion:
    @pytest.fixture(autouse=True)
    def _released(self, tmp_path, monkeypatch):
        unpack(tmp_path)
        monkeypatch.chdir(tmp_path)

    @pytest.mark.parametrize("by", ["init", "charge"])
    def test_gets_its_identity_and_keeps_all_that_it_had(self, veilpress, tmp_path, by):
        home, before = Home.from_environment(), files_in(tmp_path / "home" / "private" / "secrets")
        assert home.ledger.identity() is None
        if by == "init":
            assert veilpress("init").code == 0
        else:
            release(home, load_spec(SPEC), "2024Q4", "rows")
        identity = home.ledger.identity()
        assert (set(identity.stores), len(identity.keys)) == (set(STORES), 2)
        assert set(identity.secrets) == {path.name for path in before}
        assert files_in(tmp_path / "home" / "private" / "secrets") == before
        assert [veilpress(command).code for command in ("init", "renew", "doctor")] == [0, 0, 0]
        assert len(home.ledger.events("identity")) == 1

    @pytest.mark.parametrize("mishap", [*STORES, "secrets"])
    def test_is_not_bound_to_a_wrong_part(self, veilpress, tmp_path, monkeypatch, mishap):
        if mishap == "secrets":
            shutil.rmtree("home/private/secrets")
        else:
            monkeypatch.setenv(variable(mishap), str(tmp_path / "typo"))
        assert veilpress("release", SPEC, "--period", "2024Q4", "--input", "extracts/2024Q2.csv").code == 4
        assert veilpress("init").code == (0 if mishap == "restricted" else 4)
        identity = Home.from_environment().ledger.identity()
        assert identity is None or mishap not in identity.stores
        assert not (tmp_path / "typo").exists()


class TestWhatAReleaseNeeds:
    def test_a_truncated_history_is_refused_before_the_charge(self, new_home, tmp_path):
        home = new_home
        write_extracts(tmp_path, "2024Q1", "2024Q2")
        spec = load_spec(write_spec(tmp_path))
        key = f"measurements/{release(home, spec, '2024Q1', 'pay')}/carried.npz"
        run = Run.of(home, spec, "2024Q2")
        steps.prepare(run)
        snapshot, content = steps.ingest(run), home.private.get(key)
        home.private.put(key, content[: len(content) // 2])
        for step in (lambda: steps.prepare(run), lambda: steps.charge(run, snapshot)):
            with pytest.raises(LedgerError, match=r"carried\.npz is cut short.*Nothing was charged.*delete it"):
                step()
        assert charges(home) == ["wages/pay/2024Q1/r1"]
        home.private.delete(key)
        steps.charge(run, snapshot)

    def test_a_truncated_record_of_what_a_recipient_has_is_refused_before_the_charge(self, home, survey):
        (key,) = home.private.keys("microdata/footprints/")
        home.private.put(key, home.private.get(key)[:100])
        with pytest.raises(LedgerError, match="cut short"):
            release(home, survey, 2021, "rows")
        assert len(charges(home)) == 2

    def test_files_in_the_releases_place_are_refused_before_the_charge(self, home, release_next):
        home.public.put("survey/answers/2021/r1/sick.csv", b"")
        assert "move them away" in release_next().err
        assert len(charges(home)) == 2
