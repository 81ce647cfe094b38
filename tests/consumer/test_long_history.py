"""A store with more versions of its index than a consumer should read one by one."""

import json
import shutil
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.renewals import pass_days
from harness.web import recorded_site
from tests.support.releases import key_file, published
from veilpress import VerificationError, fetch, verify
from veilpress.deployment.doctor import examine
from veilpress.deployment.rebuilding import rebuild
from veilpress.formats.history import HISTORY, History, Version, edits
from veilpress.formats.index import Copy, Index, copy_key
from veilpress.home import Home
from veilpress.pipeline.setup import initialise
from veilpress.publish.committing import commit, current_index, following, latest, show
from veilpress.publish.keys import rotate_key
from veilpress.publish.releasing import renew, withdraw
from veilpress.publish.versions import keep_history

FIRST, SECOND, THIRD = (f"pay/tables/2024Q{quarter}/r1" for quarter in (1, 2, 3))
VERSIONS = 80


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    home = Home.from_environment({"VEILPRESS_HOME": str(tmp_path_factory.mktemp("home"))})
    initialise(home)
    first, old = published(home, FIRST), home.signer
    pass_days(home, 40)
    rotate_key(home)
    published(home, SECOND)
    pass_days(home, 35)
    withdraw(home, first, "wrong", "Använd 2024Q2.")
    pass_days(home, VERSIONS - 1 - current_index(home).number)
    renew(home)
    return home.folder, old


@pytest.fixture
def home(story, tmp_path):
    shutil.copytree(story[0], tmp_path / "home")
    return Home.from_environment()


@pytest.fixture
def site(home):
    with recorded_site(home.public.root) as site:
        yield site


@pytest.fixture
def check(site, story):
    """Verifies over HTTP, as a consumer who holds only the first key."""

    def check(**more):
        site.reset()
        return verify(site.url, story[1].public.line, **more)

    return check


def versions_read(site):
    return [key for _, key in site.requests if key.startswith("index/")]


def test_the_history_file_stands_in_for_every_earlier_version_on_one_connection(home, site, check):
    verified = check()
    assert (verified.releases, verified.withdrawn, verified.notes) == ([FIRST, SECOND], [FIRST], [])
    assert (versions_read(site), site.connections) == ([copy_key(VERSIONS), copy_key(VERSIONS + 1), HISTORY], 1)
    assert verify(home.public.url(), key_file(home)).notes == []


def test_without_the_file_each_version_is_read_and_a_renewal_makes_it_again(home, site, check):
    history = home.public.get(HISTORY)
    home.public.delete(HISTORY)
    assert (check().releases, len(versions_read(site))) == ([FIRST, SECOND], VERSIONS + 2)
    renew(home)
    assert History.parse(home.public.get(HISTORY)).lines[1:] == History.parse(history).lines
    pass_days(home, 3)
    assert (check().seen.number, len(versions_read(site))) == (VERSIONS + 4, 6)


def test_a_changed_history_file_fails_until_a_rebuild(home, check):
    history = home.public.get(HISTORY)
    places = [*range(0, 100, 7), *range(100, len(history), len(history) // 12)]
    for changed in (b"", history[:-1], *(history[:at] + bytes([history[at] ^ 2]) + history[at + 1 :] for at in places)):
        (home.public.root / HISTORY).write_bytes(changed)
        with pytest.raises(VerificationError, match="history"):
            verify(home.public.url(), key_file(home))
    assert [each.part for each in examine(home) if each.state == "fault"] == ["index"]
    rebuild(home)
    assert home.public.get(HISTORY) == history


def test_an_old_version_s_own_file_is_missed_by_a_listing_and_read_by_a_full_check(home, check):
    home.public.put(copy_key(7), b"changed")
    check()
    with pytest.raises(VerificationError, match=r"00000007\.signed has been changed"):
        check(full=True)
    home.public.delete(copy_key(7))
    with pytest.raises(VerificationError, match=r"00000007\.signed is missing"):
        verify(home.public.url(), key_file(home))


@pytest.mark.parametrize("misdeed", ["drop", "swap", "reinstate", "retired key"])
def test_renewals_do_not_bury_what_a_key_s_holder_did(home, story, site, check, misdeed):
    base = latest(home.public, home.signer.public)
    first, second = base.index.releases
    changes = {
        "drop": {"releases": [first]},
        "swap": {"releases": [first, replace(second, sha256="0" * 64)]},
        "reinstate": {"releases": [replace(first, withdrawn=None), second]},
        "retired key": {"keys": base.index.keys[:1]},
    }[misdeed]
    holder = replace(home, signing_key=story[1].secret_text) if misdeed == "retired key" else home
    home.public.put(
        copy_key(VERSIONS + 1), following(home.public, base, replace(base.index, **changes), holder.signer).stored
    )
    show(home.public, holder.signer)
    pass_days(holder, 70)
    keep_history(home.public, VERSIONS + 71)
    with pytest.raises(VerificationError, match=f"Version {VERSIONS + 1} of the index (drops|goes back)"):
        check()
    assert len(versions_read(site)) == 3


def test_with_a_state_file_only_what_is_new_is_downloaded_and_a_change_is_still_noticed(home, site, check, tmp_path):
    state = tmp_path / "state"
    check(state=state)
    pass_days(home, 2)
    published(home, THIRD)
    fetch(site.url, key_file(home), state=state, period="2024Q2")
    assert check(state=state).releases == [FIRST, SECOND, THIRD]
    assert versions_read(site) == [copy_key(VERSIONS + 3), copy_key(VERSIONS + 4)]
    downloaded = [key for method, key in site.requests if method == "GET" and key.startswith((FIRST, SECOND, THIRD))]
    assert sorted(downloaded) == home.public.keys(THIRD)
    for name in ("pay.csv", "datapackage.json"):
        site.cached = {f"{SECOND}/{name}": home.public.get(f"{THIRD}/{name}") + b"\n"}
        with pytest.raises(VerificationError, match="has been changed"):
            check(state=state)


def test_a_state_file_that_only_fetch_wrote_does_not_vouch_for_the_history(home, site, check, tmp_path):
    fetch(site.url, key_file(home), state=tmp_path / "state")
    assert json.loads((tmp_path / "state").read_bytes())["format"] == 1
    for is_read in (True, False):
        check(state=tmp_path / "state")
        assert (HISTORY in versions_read(site)) == is_read


def test_a_state_file_notices_a_history_that_the_key_s_holder_wrote_again(home, check, tmp_path):
    check(state=tmp_path / "state")
    base = Copy.parse(home.public.get(copy_key(VERSIONS - 1)))
    home.public.put(
        copy_key(VERSIONS), Copy.of(replace(base.index, number=VERSIONS, previous=base.sha256), home.signer).stored
    )
    show(home.public, home.signer)
    pass_days(home, 70)
    commit(home, lambda index: index)
    check()
    with pytest.raises(VerificationError, match="rolled back or replaced"):
        check(state=tmp_path / "state")


def test_a_restart_ends_the_history_and_is_noted_on_every_run(home, check, tmp_path):
    check(state=tmp_path / "state")
    for store in (home.public, home.private):
        store.delete(copy_key(7))
    rebuild(home)
    assert History.parse(home.public.get(HISTORY)).lines == []
    for state in (None, tmp_path / "state", tmp_path / "state"):
        (note,) = check(state=state).notes
        assert f"with version {VERSIONS + 1}" in note


PIECES = st.lists(st.sampled_from([b'\n "', b"\n", b"a", b"b\n", b"\r", b"\xff", b"\nuntrusted comment: "])).map(
    b"".join
)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(PIECES, PIECES)
def test_edits_turn_any_bytes_into_any_others(later, earlier):
    history = History.parse(History(2, "", [edits(later, earlier)]).stored)
    assert history.before(Version(Copy.parse(later), Index(2), "")) == earlier
