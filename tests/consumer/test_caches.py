"""A CDN that serves what the store held before a release and a withdrawal."""

import os
import time

import pytest

from harness.web import recorded_site
from tests.support.releases import contents, key_file, published
from tests.support.web import served
from veilpress import VerificationError, fetch, verify
from veilpress.home import Home
from veilpress.pipeline.setup import initialise
from veilpress.publish.releasing import withdraw
from veilpress.stores import open_readable

FIRST, SECOND = (f"pay/tables/2024Q{quarter}/r1" for quarter in (1, 2))
MIRROR = "ledger/employers.jsonl"


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    home = Home.from_environment({"VEILPRESS_HOME": str(tmp_path_factory.mktemp("home"))})
    initialise(home)
    first, then = published(home, FIRST), contents(home.public)
    published(home, SECOND)
    withdraw(home, first, "wrong")
    with recorded_site(home.public.root) as site:
        yield home, then, site


@pytest.fixture
def cdn(story, monkeypatch):
    monkeypatch.setattr("veilpress.consumer.caches.LAST_WAIT_SECONDS", 0)
    home, then, site = story
    site.reset()
    site.cached, site.cache_ignores_queries = {}, False
    return site, then, key_file(home)


@pytest.mark.parametrize(
    "name", ["index.json", "index.json.minisig", "catalogue.js", MIRROR, "index/00000003.signed", f"{SECOND}/pay.csv"]
)
def test_a_stale_copy_is_asked_for_afresh_and_else_called_stale_or_rolled_back(cdn, name):
    site, then, key = cdn
    site.cached = {name: then.get(name)}
    verified = verify(site.url, key)
    assert (verified.withdrawn, "A cache served an old copy" in verified.notes[0]) == ([FIRST], True)
    assert fetch(site.url, key).attrs["veilpress"]["period"] == "2024Q2"
    site.cache_ignores_queries = True
    with pytest.raises(VerificationError, match=r"stale copy, or the store itself was rolled back.*Age: 600"):
        verify(site.url, key)


@pytest.mark.parametrize("name", ["catalogue.js", MIRROR, f"{SECOND}/pay.csv"])
def test_a_copy_that_was_never_signed_is_not_excused_as_stale(story, cdn, name):
    site, _, key = cdn
    site.cached = {name: story[0].public.get(name).replace(b"2", b"3")}
    with pytest.raises(VerificationError) as failure:
        verify(site.url, key)
    assert "cache" not in str(failure.value)


def test_a_rollback_with_no_cache_in_the_way_is_put_down_to_the_store(cdn, tmp_path):
    site, then, key = cdn
    verify(site.url, key, state=tmp_path / "state")
    for name, content in then.items():
        (tmp_path / "then" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "then" / name).write_bytes(content)
    with served(tmp_path / "then") as url, pytest.raises(VerificationError, match=r"rolled back.*suspect the store"):
        verify(url, key, state=tmp_path / "state")


def test_a_file_s_time_is_its_tag_only_once_that_second_is_over(tmp_path):
    (tmp_path / "file").write_text("one")
    with served(tmp_path) as url:
        tags = []
        for age in (-5, 5, 9):
            os.utime(tmp_path / "file", (time.time() - age,) * 2)
            tags.append(open_readable(url).tag("file"))
    assert (tags[0], len(set(tags))) == (None, 3)


def test_the_environment_s_proxy_is_used(cdn, monkeypatch):
    site, _, key = cdn
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", site.url)
    with recorded_site(key.parent) as empty:
        assert (verify(empty.url, key).releases, empty.requests) == ([FIRST, SECOND], [])
