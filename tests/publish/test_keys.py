import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

import veilpress as consumer
from tests.support.programs import program
from tests.support.releases import contents, key_file, published
from veilpress.errors import UsageError
from veilpress.formats.mirror import Mirror
from veilpress.home import Home
from veilpress.publish.keys import ensure_signing_key, rotate_key
from veilpress.publish.releasing import check_publishable
from veilpress.publish.unlisted import read_release
from veilpress.signing.keys import Signer


def test_racing_set_ups_agree_on_one_key_that_only_its_owner_reads():
    homes = [Home.from_environment() for _ in range(16)]
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(ensure_signing_key, homes))
    assert {home.signer.public.text for home in homes} == {key_file(homes[0]).read_text()}
    assert key_file(homes[0]).with_suffix(".key").stat().st_mode & 0o077 == 0


def test_no_new_key_is_made_over_a_signed_store(home, veilpress):
    published(home)
    shutil.rmtree(home.folder / "keys")
    outcome = veilpress("init")
    assert (outcome.code, "already signed" in outcome.err, key_file(home).exists()) == (2, True, False)


def test_a_stranger_s_key_publishes_nothing(home):
    published(home)
    with pytest.raises(UsageError, match="another key"):
        check_publishable(replace(home, signing_key=Signer.generate().secret_text), "public")


def test_every_key_of_the_chain_verifies_every_release(home, veilpress):
    keys, releases = [], []
    model = published(home, "pay/model/2024Q1/r1", audience="private")
    for quarter in (1, 2, 3):
        if keys:
            assert veilpress("keys", "rotate").code == 0
        keys.append(veilpress("keys", "show").out)
        releases.append(published(Home.from_environment(), f"pay/tables/2024Q{quarter}/r1").path)
    assert len(set(keys)) == 3
    for key in keys:
        assert consumer.verify(home.public.url(), key).releases == releases
        assert [consumer.verify(home.public.url(path), key).releases[0] for path in releases] == releases
    assert read_release(Home.from_environment(), "private", model).table("pay").num_rows == 4


def test_stock_minisign_follows_a_rotation_both_ways(home):
    old, new = home.signer.public, rotate_key(home)
    for held, wanted in ((old, new), (new, old)):
        name = home.public.url(f"keys/{wanted.id}.pub")
        words = ["-V", "-P", held.line, "-m", name, "-x", f"{name}.{held.id}.minisig"]
        subprocess.run([program("minisign"), *words], check=True)


def test_a_key_from_a_secrets_backend_is_rotated_through_a_file(monkeypatch, veilpress, tmp_path):
    old = Signer.generate()
    monkeypatch.setenv("VEILPRESS_SIGNING_KEY", old.secret_text)
    assert veilpress("init").code == 0
    home = Home.from_environment()
    published(home)
    assert veilpress("keys", "rotate").code == 2
    for _ in range(2):
        assert veilpress("keys", "rotate", "--new-key", tmp_path / "vault" / "new.key").code == 0
    assert [path.name for path in (tmp_path / "vault").iterdir()] == ["new.key"]
    with pytest.raises(UsageError, match="retired"):
        check_publishable(home, "public")
    monkeypatch.setenv("VEILPRESS_SIGNING_KEY", (tmp_path / "vault" / "new.key").read_text())
    published(Home.from_environment(), "pay/tables/2024Q2/r1")
    assert len(consumer.verify(home.public.url(), old.public.line).releases) == 2
    assert not key_file(home).with_suffix(".key").exists()


def test_a_rotation_leaves_no_mirror_signed_by_the_old_key(home):
    published(home)
    new = rotate_key(home)
    assert Mirror.parse(home.public.get("ledger/employers.jsonl"), "employers").is_signed_by(new)


def test_a_retired_key_cannot_come_back(home, tmp_path):
    (tmp_path / "old.key").write_text(home.signer.secret_text)
    rotate_key(home)
    before = contents(home.public)
    with pytest.raises(UsageError, match="cannot come back"):
        rotate_key(home, tmp_path / "old.key")
    assert contents(home.public) == before
