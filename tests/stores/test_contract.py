"""What every store promises, held against a folder and against a real S3 server."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from veilpress.errors import UnavailableError, UsageError
from veilpress.stores import open_readable, open_store


@pytest.fixture(params=["folder", "s3"])
def url(request, tmp_path):
    return str(tmp_path / "store") if request.param == "folder" else request.getfixturevalue("s3_url")


@pytest.fixture
def store(url):
    return open_store(url)


def at_once(action, times=32):
    with ThreadPoolExecutor(times) as pool:
        return list(pool.map(action, range(times)))


def test_an_object_can_be_written_listed_read_and_deleted(store):
    assert (store.get("a/b"), store.exists("a/b"), store.keys()) == (None, False, [])
    for key in ("a/b", "a/c d+é", "ab"):
        store.put(key, key.encode())
    assert store.keys("a/") == ["a/b", "a/c d+é"]
    assert store.keys("a") == ["a/b", "a/c d+é", "ab"]
    assert store.get("a/c d+é") == "a/c d+é".encode()
    store.delete("a/b")
    store.delete("a/b")
    assert store.keys() == ["a/c d+é", "ab"]


def test_s3_objects_tell_caches_what_may_change_and_their_tags_follow_them(s3_url):
    store, release = open_store(s3_url), "pay/tables/2024Q1/r1"
    lasting = ["index/00000001.signed", f"{release}/pay.csv", f"{release}/site/pay.js", f"{release}/datapackage.json"]
    changing = ["index.json", "catalogue.js", "ledger/a.jsonl", "index/history.jsonl", f"{release}/index.html"]
    for key in (*lasting, *changing):
        store.create(key, b"first")
        headers = store._client.head_object(**store._at(key))
        assert headers["CacheControl"] == ("no-transform" if key in lasting else "no-cache, no-transform")
    content, tag = store.get_tagged("index.json")
    assert (content, store.tag("index.json"), store.tag("absent")) == (b"first", tag, None)
    store.swap("index.json", b"first", b"other")
    assert store.tag("index.json") not in (tag, None)


def test_of_many_who_create_an_object_one_wins(store):
    won = at_once(lambda number: store.create("key", b"%d" % number))
    assert won.count(True) == 1
    assert store.get("key") == b"%d" % won.index(True)


def test_of_many_who_swap_an_object_one_wins(store):
    store.put("key", b"old")
    won = at_once(lambda number: store.swap("key", b"old", b"%d" % number))
    assert won.count(True) == 1
    assert store.get("key") == b"%d" % won.index(True)


def test_a_swap_that_expects_something_else_writes_nothing(store):
    assert not store.swap("key", b"old", b"new")
    assert store.swap("key", None, b"first")
    assert not store.swap("key", None, b"second")
    assert store.get("key") == b"first"


def test_many_can_check_a_store_at_once_and_leave_nothing(store):
    at_once(lambda _: store.check())
    assert store.keys() == []


def test_a_large_file_goes_in_and_comes_out_whole_and_only_once(store, tmp_path, monkeypatch):
    monkeypatch.setattr("veilpress.stores.s3.PART_BYTES", 5 << 20)
    content = bytes(range(251)) * 25_000
    (tmp_path / "large").write_bytes(content)
    (tmp_path / "other").write_bytes(content[::-1])
    assert store.create("rows", tmp_path / "large")
    assert not store.create("rows", tmp_path / "other")
    with store.local("rows") as path:
        assert path.read_bytes() == content
    with pytest.raises(UnavailableError, match="not there"), store.local("absent"):
        pass


@pytest.mark.parametrize("key", ["../outside", "/etc/passwd", "a//b", "a/./b", ""])
def test_no_key_leads_out_of_the_store(store, key):
    with pytest.raises(UsageError):
        store.get(key)


def test_a_store_lies_in_its_parent_and_not_in_a_neighbour_with_a_like_name(url):
    public = open_store(f"{url}/public")
    assert open_store(f"{url}/public/private").lies_in(public)
    assert open_store(f"{url}/public/").lies_in(public)
    assert not open_store(f"{url}/public2").lies_in(public)
    assert not open_store(url).lies_in(public)


@pytest.mark.parametrize("address", ["ftp://x/y", "s3://", "s3://me:secret@bucket/x", "file://relative", "http://"])
def test_a_bad_url_is_refused_without_repeating_a_password(address):
    with pytest.raises(UsageError) as refusal:
        open_readable(address)
    assert "secret" not in str(refusal.value)
