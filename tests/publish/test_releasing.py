import json
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest

import veilpress as consumer
from tests.support.programs import program
from tests.support.releases import (
    PLAN,
    contents,
    fingerprint_of,
    frozen,
    key_file,
    pay_table,
    published,
    result_of,
    spec_for,
)
from veilpress.charge.cost import Cost
from veilpress.errors import LedgerError, UsageError, VerificationError
from veilpress.home import Home
from veilpress.publish.frozen import freeze, frozen_tables, is_frozen
from veilpress.publish.releasing import check_publishable, publish_release, renew, withdraw
from veilpress.publish.unlisted import list_releases, read_release
from veilpress.spec.release_id import ReleaseId
from veilpress.stores.place import Place


def manifest(home, release):
    return json.loads(home.public.get(f"{release}/datapackage.json"))


def verified(home):
    return consumer.verify(home.public.url(), key_file(home))


def test_stock_minisign_accepts_the_index_and_the_manifest(home):
    release = published(home)
    for name in ("index.json", f"{release}/datapackage.json"):
        subprocess.run([program("minisign"), "-V", "-p", key_file(home), "-m", home.public.url(name)], check=True)


def test_the_manifest_says_what_was_protected_spent_and_done_and_nothing_private(home):
    release = published(home)
    package = manifest(home, release)
    facts = package["veilpress"]
    assert (facts["unit"], facts["cost"]["rho"], facts["method"]) == ("employer", 0.001, {"min_units": 10})
    assert facts["loss_so_far"]["epsilon"] > 0
    assert package["description"] == "Noise was added to every figure."
    everything = b"".join(contents(home.public).values()).decode(errors="replace")
    for private in (PLAN, fingerprint_of(release), "5b" * 32, str(home.folder)):
        assert private not in everything


def test_a_retry_changes_nothing(home):
    release = published(home)
    files = [path for path in home.folder.glob("public/**/*") if path.is_file()]
    before = contents(home.public), [path.stat().st_ino for path in files]
    assert publish_release(Home.from_environment(), release) == home.public.url(release.path)
    assert (contents(home.public), [path.stat().st_ino for path in files]) == before


def test_a_retry_puts_back_the_same_bytes(home):
    published(home)
    release = published(home, "pay/tables/2024Q2/r1")
    before = contents(home.public)
    shutil.rmtree(home.public.url(release.path))
    home.public.delete("index.json")
    publish_release(home, release)
    assert contents(home.public) == before


def test_the_first_to_freeze_wins(home):
    release = frozen(home, result=result_of(pay_table(1.0)))
    before = contents(home.private)
    freeze(home.private, spec_for(release), release, "public", result_of(pay_table(2.0)))
    assert contents(home.private) == before
    assert frozen_tables(home.private, release)[0].data == pay_table(1.0).data


def test_a_freeze_that_was_cut_short_leaves_nothing_in_the_next(home, monkeypatch):
    release, create = ReleaseId.from_path("pay/tables/2024Q1/r1"), home.private.create
    with monkeypatch.context() as patch:
        patch.setattr(home.private, "create", lambda key, content: 1 / 0 if ".json" in key else create(key, content))
        with pytest.raises(ZeroDivisionError):
            freeze(home.private, spec_for(release), release, "public", result_of(pay_table(777_777.0)))
    assert not is_frozen(home.private, release)
    freeze(home.private, spec_for(release), release, "public", result_of())
    assert not any(b"777777" in content for content in contents(home.private).values())


def test_a_damaged_frozen_file_is_never_published(home):
    release = frozen(home)
    home.private.put(home.private.keys(f"frozen/{release}/files/")[0], b"changed")
    with pytest.raises(LedgerError, match="gone or damaged"):
        publish_release(home, release)
    assert not home.public.exists(f"{release}/datapackage.json")
    withdraw(home, release, "its files are lost")
    published(home, "pay/tables/2024Q1/r2")
    assert verified(home).withdrawn == [release.path]


def test_manifests_chain_in_the_order_of_publication_through_backfills_and_revisions(home):
    paths = ["pay/tables/2024Q3/r1", "pay/tables/2024Q1/r1", "pay/tables/2024Q3/r2"]
    follows = [manifest(home, published(home, path))["veilpress"]["previous"] for path in paths]
    assert [each and each["path"] for each in follows] == [None, *paths[:2]]
    assert verified(home).releases == paths


def test_a_manifest_that_is_already_there_is_not_replaced(home):
    release = frozen(home)
    home.public.put(f"{release}/datapackage.json", b"{}")
    with pytest.raises(VerificationError, match="never replaced"):
        publish_release(home, release)
    assert home.public.keys("pay/") == [f"{release}/datapackage.json"]


def test_an_index_that_somebody_else_wrote_is_never_built_on(home):
    published(home)
    forged = home.public.get("index/00000001.signed").replace(b'"number": 1', b'"number": 2')
    home.public.put("index/00000002.signed", forged)
    for action in (lambda: renew(home), lambda: check_publishable(home, "public")):
        with pytest.raises(VerificationError, match="not signed"):
            action()


def test_withdrawal_shows_in_the_index_keeps_its_reason_private_and_is_final(home, veilpress):
    release = published(home)
    for _ in range(2):
        outcome = veilpress("withdraw", release, "--reason", "ACME sent test rows", "--notice", "An error was found.")
        assert outcome.code == 0
    index = json.loads(home.public.get("index.json"))
    assert (index["number"], index["releases"][0]["withdrawn"]["notice"]) == (2, "An error was found.")
    assert not any(b"ACME" in content for content in contents(home.public).values())
    assert home.ledger.find(release).rho == 0.001
    with pytest.raises(LedgerError, match="withdrawn"):
        publish_release(home, release)
    assert verified(home).withdrawn == [release.path]


def test_withdrawing_a_revision_says_that_the_one_which_it_replaced_stands_again(home, veilpress):
    first, second, third = (published(home, f"pay/tables/2024Q1/r{revision}") for revision in (1, 2, 3))
    assert "stands in its place" not in veilpress("withdraw", second, "--reason", "why").out
    assert f"{first} now stands in its place" in veilpress("withdraw", third, "--reason", "why").out


@pytest.mark.parametrize(
    ("path", "code"), [("pay/tables/2030Q1/r1", 4), ("pay", 2), ("a/b/c/d", 2), ("a/b/2024/rx", 2)]
)
def test_withdrawing_what_is_not_a_release_is_refused(home, veilpress, path, code):
    assert veilpress("withdraw", path, "--reason", "why").code == code
    assert home.public.keys() == []


def test_renewal_repairs_a_store_that_was_restored_from_an_old_back_up(home, tmp_path):
    first = published(home)
    shutil.copytree(home.public.url(), tmp_path / "back-up")
    second = published(home, "pay/tables/2024Q2/r1")
    withdraw(home, first, "wrong")
    before = manifest(home, second)
    shutil.rmtree(home.public.url())
    shutil.copytree(tmp_path / "back-up", home.public.url())
    renew(Home.from_environment())
    assert (verified(home).releases, verified(home).withdrawn) == ([first.path, second.path], [first.path])
    assert manifest(home, second) == before


@pytest.mark.parametrize("damage", [b"", b"{}", b'{"keys": []}'])
def test_renewal_rewrites_a_damaged_index(home, veilpress, damage):
    published(home)
    home.public.put("index.json", damage)
    assert veilpress("renew").code == 0
    assert len(verified(home).releases) == 1


def test_a_later_version_s_catalogue_gets_an_index_of_its_own(home, monkeypatch):
    release = published(home)
    monkeypatch.setattr("veilpress.publish.committing.catalogue", lambda *_: {"index.html": b"a new design"})
    publish_release(home, release)
    assert (home.public.get("index.html"), verified(home).seen.number) == (b"a new design", 2)


@pytest.mark.parametrize("audience", ["restricted", "private"])
def test_an_unlisted_release_is_signed_and_reaches_nothing_public(home, audience):
    releases = [published(home, f"pay/model/2024Q{n}/r1", result_of(weights=b"%d" % n), audience) for n in (2, 1, 3)]
    withdraw(home, releases[2], "worse than the last")
    assert home.public.keys() == ["ledger/employers.jsonl"]
    (home.folder / "keys" / "release.key").unlink()
    reader, store = Home.from_environment(), getattr(home, audience)
    assert list_releases(reader, audience, "pay", "model") == [releases[1], releases[0]]
    assert read_release(reader, audience, releases[0]).read("weights") == b"2"
    assert consumer.verify(store.url(releases[0].path), key_file(home)).releases == [releases[0].path]
    store.put(f"{releases[0]}/weights", b"3")
    with pytest.raises(VerificationError, match="changed"):
        read_release(reader, audience, releases[0]).read("weights")


@pytest.mark.parametrize("name", ["private", "restricted"])
def test_a_secret_store_inside_the_public_one_is_refused_before_anything_is_written(home, name):
    inside = replace(home, places={**home.places, name: Place(home.public.url("inner"))})
    with pytest.raises(UsageError, match="inside the public one"):
        check_publishable(inside, "restricted")
    assert not (home.folder / "public" / "inner").exists()


def test_a_signing_key_inside_the_public_store_is_refused(home, tmp_path):
    places = {**home.places, "private": Place(str(tmp_path / "private")), "public": Place(str(home.folder))}
    with pytest.raises(UsageError, match="signing key lies inside"):
        check_publishable(replace(home, places=places), "public")


def test_rows_outside_the_promise_never_reach_the_public_store(home):
    with pytest.raises(LedgerError, match="not differentially private"):
        published(home, outside_promise=True, cost=Cost())
    assert home.public.keys("pay/") == []


def test_asking_whether_a_release_is_frozen_imports_nothing_heavy():
    code = "import sys, veilpress.publish.frozen; assert not {'pyarrow', 'numpy', 'jinja2'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
