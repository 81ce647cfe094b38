import json
import shutil
import subprocess
import sys
from contextlib import suppress
from itertools import count

import pytest

import veilpress
from tests.support.releases import frozen, key_file, published
from veilpress.consumer.verifying import verify_store
from veilpress.formats.documents import now
from veilpress.home import Home
from veilpress.pipeline.setup import initialise
from veilpress.publish.keys import rotate_key
from veilpress.publish.releasing import publish_release, withdraw
from veilpress.stores.folder import FolderStore

RACERS = """
import os, sys
import jinja2
import veilpress.charge.ledger
from veilpress.consumer.verifying import verify_store
from veilpress.home import Home
from veilpress.publish.releasing import publish_release
from veilpress.spec.release_id import ReleaseId
gate, latch = os.pipe()
for path in sys.argv[1:]:
    if os.fork() == 0:
        os.close(latch)
        os.read(gate, 1)
        publish_release(Home.from_environment(), ReleaseId.from_path(path))
        os._exit(0)
os.close(latch)
sys.exit(any([os.wait()[1] for _ in sys.argv[1:]]))
"""


class Killed(BaseException):
    """Stands for SIGKILL: from then on the process writes nothing."""


def deaths(home, monkeypatch, action):
    """Cut the action short before each of its writes in turn, from the same start, and give the home that is left."""
    start, write = home.folder.with_name("start"), FolderStore._writing
    shutil.copytree(home.folder, start)
    for allowed in count():
        writes = count()

        def mortal(*arguments, writes=writes, allowed=allowed):
            if next(writes) >= allowed:
                raise Killed
            return write(*arguments)

        folder = shutil.copytree(start, home.folder.with_name(f"death{allowed}"))
        monkeypatch.setenv("VEILPRESS_HOME", str(folder))
        with monkeypatch.context() as patch, suppress(Killed):
            patch.setattr(FolderStore, "_writing", mortal)
            action(Home.from_environment())
            assert allowed > 5
            return
        yield Home.from_environment()


def verified(home, key=None):
    return veilpress.verify(home.public.url(), key or key_file(home))


def shown(home):
    return [listing["path"] for listing in json.loads(home.public.get("index.json"))["releases"]]


def test_a_publisher_that_dies_anywhere_shows_no_half_release_and_blocks_no_other(home, monkeypatch):
    first = published(home)
    second, third = frozen(home, "pay/tables/2024Q2/r1"), frozen(home, "pay/tables/2024Q3/r1")
    for left in deaths(home, monkeypatch, lambda dying: publish_release(dying, second)):
        assert verified(left).releases in ([first.path], [first.path, second.path])
        early = left.public.get(f"{second}/datapackage.json")
        if early:
            veilpress.verify(left.public.url(second.path), key_file(left))
        publish_release(left, third)
        publish_release(left, second)
        assert sorted(shown(left)) == [first.path, second.path, third.path]
        assert verified(left).notes == []
        assert early in (None, left.public.get(f"{second}/datapackage.json"))
        assert left.ledger.published("pay", "tables") == [first, second, third]


def test_the_first_release_of_all_can_be_finished_after_a_death_anywhere(home, monkeypatch):
    release = frozen(home)
    for left in deaths(home, monkeypatch, lambda dying: publish_release(dying, release)):
        if left.public.keys("index/"):
            assert verified(left).releases == [release.path]
        publish_release(left, release)
        assert shown(left) == verified(left).releases == [release.path]


def test_a_withdrawal_can_be_finished_after_a_death_anywhere(home, monkeypatch):
    release = published(home)
    for left in deaths(home, monkeypatch, lambda dying: withdraw(dying, release, "wrong")):
        verified(left)
        withdraw(left, release, "wrong")
        assert (verified(left).withdrawn, left.ledger.withdrawal(release)) == ([release.path], "wrong")


def test_a_rotation_can_be_finished_after_a_death_anywhere(home, monkeypatch):
    published(home)
    for left in deaths(home, monkeypatch, rotate_key):
        verified(left, key_file(home))
        key = rotate_key(left)
        published(Home.from_environment(), "pay/tables/2024Q2/r1")
        assert verified(left, key_file(home)).key == verified(left).key == key
        assert len(json.loads(left.public.get("index.json"))["keys"]) == 2


def test_a_consumer_is_not_troubled_by_a_release_that_lands_between_any_two_reads(home, monkeypatch):
    published(home)
    release, get = frozen(home, "pay/tables/2024Q2/r1"), FolderStore.get
    for moment in count():
        folder = shutil.copytree(home.folder, home.folder.with_name(f"moment{moment}"))
        busy, store, reads = Home.from_environment({"VEILPRESS_HOME": str(folder)}), FolderStore(folder / "public"), []

        def interrupted(key, busy=busy, store=store, reads=reads, moment=moment):
            if len(reads) == moment:
                publish_release(busy, release)
            reads.append(key)
            return get(store, key)

        store.get = interrupted
        assert verify_store(store, home.signer.public, now()).releases[0] == "pay/tables/2024Q1/r1"
        if len(reads) <= moment:
            break
    assert moment > 10


@pytest.mark.parametrize(("where", "racers"), [("folder", 32), ("s3", 4)])
def test_racing_publishers_lose_no_release_and_make_one_chain(request, monkeypatch, where, racers):
    if where == "s3":
        monkeypatch.setenv("VEILPRESS_PUBLIC_URL", request.getfixturevalue("s3_url"))
    home = Home.from_environment()
    initialise(home)
    paths = [frozen(home, f"pay/product{number // 4}/{1990 + number}/r1").path for number in range(racers)]
    subprocess.run([sys.executable, "-c", RACERS, *paths], check=True)
    assert sorted(shown(home)) == sorted(verified(home).releases) == sorted(paths)


def test_s3_faults_at_every_write_lose_nothing(s3_proxy, s3_url, monkeypatch):
    monkeypatch.setattr("veilpress.stores.s3.ATTEMPTS", 1)
    monkeypatch.setenv("VEILPRESS_PUBLIC_URL", f"{s3_url}/public")
    home = Home.from_environment()
    initialise(home)
    release, tries, failures = frozen(home), {}, 0

    def first_tries_fail(method, path):
        if method != "PUT":
            return None
        tries[path] = tries.get(path, 0) + 1
        return {1: "error", 2: "lost_answer"}.get(tries[path])

    s3_proxy.choose = first_tries_fail
    for _ in range(100):
        try:
            publish_release(home, release)
            break
        except veilpress.UnavailableError:
            failures += 1
    assert failures >= 10
    assert shown(home) == verified(home).releases == [release.path]
    assert (verified(home).seen.number, home.ledger.published("pay", "tables")) == (1, [release])
