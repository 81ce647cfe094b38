"""A real public store, copied into memory and spoilt: by someone with no key, with a retired key, or with the key."""

import json
from dataclasses import dataclass, replace
from datetime import timedelta

import pytest

from tests.support.releases import contents, published
from veilpress.consumer.verifying import verify_release, verify_store
from veilpress.errors import UsageError, VerificationError
from veilpress.formats.documents import now
from veilpress.formats.index import Copy, copy_key
from veilpress.formats.mirror import Entry, Mirror, body_of
from veilpress.home import Home
from veilpress.pipeline.setup import initialise
from veilpress.publish.keys import rotate_key
from veilpress.publish.releasing import withdraw
from veilpress.signing.keyring import next_link
from veilpress.signing.keys import Signer
from veilpress.stores.base import Readable

FIRST, SECOND, THIRD = (f"pay/tables/2024Q{quarter}/r1" for quarter in (1, 2, 3))
MIRROR = "ledger/employers.jsonl"


@dataclass
class Simulated(Readable):
    files: dict
    past: list
    """The whole store after each step of the story."""
    old: Signer
    new: Signer

    def url(self, key=""):
        return key

    def get(self, key):
        return self.files.get(key)

    @property
    def latest(self):
        return Copy(self.files["index.json"], self.files["index.json.minisig"])

    def append(self, signer, **changes):
        index = replace(self.latest.index, number=self.latest.index.number + 1, previous=self.latest.sha256)
        self.show(Copy.of(replace(index, **changes), signer), index.number)

    def show(self, copy, number):
        self.files |= {copy_key(number): copy.stored, "index.json": copy.content, "index.json.minisig": copy.signature}

    def verify(self, signer=None, days=0, seen=None):
        return verify_store(self, (signer or self.new).public, now() + timedelta(days=days), seen)


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    home = Home.from_environment({"VEILPRESS_HOME": str(tmp_path_factory.mktemp("home"))})
    initialise(home)
    old, past = home.signer, []
    first = published(home, FIRST)
    for step in (
        lambda: published(home, SECOND),
        lambda: rotate_key(home),
        lambda: published(home, THIRD),
        lambda: withdraw(home, first, "wrong"),
    ):
        past.append(contents(home.public))
        step()
    return Simulated(contents(home.public), past, old, home.signer)


@pytest.fixture
def store(story):
    return replace(story, files=dict(story.files))


def test_the_honest_store_verifies(store):
    store.append(store.new)
    assert store.verify().releases == store.verify(store.old).releases == [FIRST, SECOND, THIRD]


def test_a_changed_byte_in_any_file_fails(store):
    assert len(store.files) > 30
    for name, content in dict(store.files).items():
        versions = [content.find(b'"format"') + 9, content.find(b'"format"') + 10, content.find(b'"number"') + 10]
        places = {0, len(content) // 3, len(content) // 2, len(content) - 1, *versions}
        changes = [content[:at] + bytes([content[at] ^ 2]) + content[at + 1 :] for at in places]
        for changed in (*changes, content + b"\n", b""):
            store.files[name] = changed
            with pytest.raises(VerificationError):
                store.verify()
        store.files[name] = content


def test_only_a_withdrawn_release_s_data_may_go_missing(store):
    for name in list(store.files):
        short = replace(store, files={key: value for key, value in store.files.items() if key != name})
        if name.startswith(FIRST) and "datapackage" not in name:
            short.verify()
        else:
            with pytest.raises(VerificationError):
                short.verify()


def test_a_release_swapped_for_another_that_is_well_signed_fails(store):
    store.files |= {key.replace(SECOND, THIRD): value for key, value in store.files.items() if key.startswith(SECOND)}
    with pytest.raises(VerificationError, match="changed"):
        store.verify()
    store.files = {key: value for key, value in store.files.items() if key.startswith(THIRD)}
    with pytest.raises(VerificationError, match="signature"):
        verify_release(store, THIRD, store.old.public)


@pytest.mark.parametrize("step", range(4))
def test_a_rollback_is_noticed_through_whatever_was_not_rolled_back(store, step):
    then, seen = store.past[step], store.verify().seen
    pair = {name: then[name] for name in ("index.json", "index.json.minisig")}
    for files in (store.files | pair, then | {MIRROR: store.files[MIRROR]}, store.files | {MIRROR: then[MIRROR]}):
        if step == 3 and files[MIRROR] == then[MIRROR]:
            continue  # The last index was signed before the mirror's last line.
        with pytest.raises(VerificationError):
            replace(store, files=files).verify(store.old)
    whole = replace(store, files=then)
    whole.verify(store.old)
    with pytest.raises(VerificationError, match="rolled back"):
        whole.verify(store.old, seen=seen)


def test_an_old_catalogue_cannot_hide_a_withdrawal(store):
    store.files["catalogue.js"] = store.past[-1]["catalogue.js"]
    with pytest.raises(VerificationError, match="catalogue"):
        store.verify()


def test_an_expired_index_fails_but_a_release_still_verifies_by_its_path(store):
    store.verify(days=13)
    with pytest.raises(VerificationError, match="expired"):
        store.verify(days=14)
    store.append(store.new, expires="2001-01-01T00:00:00Z")
    assert verify_release(store, SECOND, store.new.public).releases == [SECOND]


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda releases: releases[:2],
        lambda releases: (releases[0], releases[2], releases[1]),
        lambda releases: (replace(releases[0], withdrawn=None), *releases[1:]),
        lambda releases: (*releases[:2], replace(releases[2], sha256="0" * 64)),
    ],
    ids=["drop", "reorder", "reinstate", "swap"],
)
def test_not_even_the_key_s_holder_can_rewrite_what_was_listed(store, rewrite):
    store.append(store.new, releases=rewrite(store.latest.index.releases))
    with pytest.raises(VerificationError, match="drops"):
        store.verify()


@pytest.mark.parametrize("chain", ["kept", "cut", "forked"])
def test_a_retired_key_signs_no_index(store, chain):
    thief, keys = Signer.generate(), store.latest.index.keys
    forged = {"kept": keys, "cut": keys[:1], "forked": [keys[0], next_link(store.old, thief)]}[chain]
    store.append(thief if chain == "forked" else store.old, keys=forged)
    for held in (store.old, store.new):
        with pytest.raises(VerificationError, match="key"):
            store.verify(held)


def test_a_retired_key_signs_no_new_release(store):
    path = "pay/tables/2024Q4/r1"
    store.files |= {key.replace(THIRD, path): value for key, value in store.files.items() if key.startswith(THIRD)}
    name = f"{path}/datapackage.json"
    store.files[f"{name}.minisig"] = store.old.sign(store.files[name], name)
    for held in (store.old, store.new):
        with pytest.raises(VerificationError, match="signature"):
            verify_release(store, path, held.public)


def test_only_the_current_key_signs_a_mirror_past_the_index_s_head(store):
    mirror = Mirror.parse(store.files[MIRROR], "employers")
    caps = json.loads(store.files[MIRROR].partition(b"\n")[0])
    more = body_of([Entry.after(mirror.head, **caps)])
    store.files[MIRROR] = mirror.sealed_with(more, store.new)
    store.verify()
    store.files[MIRROR] = mirror.sealed_with(more, store.old)
    with pytest.raises(VerificationError, match="retired key"):
        store.verify()


def test_a_server_that_answers_every_address_is_not_followed_for_ever(store):
    store.get = lambda key: store.files.get(key, b"<h1>Welcome</h1>")
    with pytest.raises(VerificationError, match="damaged"):
        store.verify()


def test_an_index_in_a_newer_format_asks_for_an_upgrade(store):
    content = json.dumps(json.loads(store.latest.content) | {"format": 2}).encode()
    store.show(Copy(content, store.new.sign(content, "index.json")), store.latest.index.number)
    with pytest.raises(UsageError, match="Upgrade"):
        store.verify()
