import socket

import boto3
import pytest
from botocore.config import Config

from veilpress.errors import UnavailableError, UsageError
from veilpress.stores import open_readable, open_store


@pytest.fixture(autouse=True)
def _no_pauses(monkeypatch):
    monkeypatch.setattr("botocore.retries.standard.ExponentialBackoff.delay_amount", lambda *_: 0)


@pytest.fixture
def store(s3_proxy, s3_url):
    return open_store(s3_url)


@pytest.mark.parametrize("fault", ["error", "lost_answer"])
def test_a_passing_fault_in_a_write_loses_nothing(store, s3_proxy, fault):
    s3_proxy.fail(fault)
    assert store.settle("key", b"first") == b"first"
    s3_proxy.fail(fault)
    assert store.swap("key", b"first", b"second")
    s3_proxy.fail(fault)
    store.check()
    assert (store.get("key"), s3_proxy.injected) == (b"second", 3)


def test_a_write_that_succeeds_but_reports_failure_is_adopted_by_the_next_run(store, s3_proxy):
    s3_proxy.fail("lost_answer", times=4)
    with pytest.raises(UnavailableError, match="again"):
        store.settle("key", b"first draw")
    assert store.settle("key", b"second draw") == b"first draw"


def test_a_server_that_never_answers_is_given_up(store, s3_proxy, monkeypatch):
    monkeypatch.setattr("veilpress.stores.s3.READ_SECONDS", 0.05)
    s3_proxy.fail("timeout", method="GET", times=99)
    with pytest.raises(UnavailableError, match="Timeout"):
        store.get("key")


def test_a_download_that_breaks_off_is_never_taken_for_the_object(store, s3_proxy):
    store.put("key", b"x" * 1000)
    s3_proxy.fail("cut_body", method="GET", times=2)
    with store.local("key") as path:
        assert path.read_bytes() == b"x" * 1000
    s3_proxy.fail("cut_body", method="GET", times=99)
    with pytest.raises(UnavailableError):
        store.get("key")


@pytest.mark.parametrize(("method", "ask"), [("GET", "get"), ("HEAD", "exists"), ("GET", "keys")])
def test_a_failing_server_is_not_taken_for_an_empty_one(store, s3_proxy, method, ask):
    s3_proxy.fail("error", method=method, times=99)
    with pytest.raises(UnavailableError):
        getattr(store, ask)("key")


def test_a_server_that_ignores_conditional_writes_is_refused(store, s3_proxy):
    s3_proxy.ignores_conditions = True
    with pytest.raises(UsageError, match="conditional writes"):
        store.check()


def test_a_bucket_with_object_lock_gets_the_checksum_that_it_demands(store, s3_proxy, tmp_path, monkeypatch):
    """The server behind the proxy checks each checksum's value."""
    monkeypatch.setattr("veilpress.stores.s3.PART_BYTES", 5 << 20)
    s3_proxy.refuses = lambda method, headers: method == "PUT" and "Content-MD5" not in headers and "InvalidRequest"
    (tmp_path / "parts").write_bytes(b"x" * (6 << 20))
    store.check()
    store.put("empty", b"")
    assert store.create("parts", tmp_path / "parts")
    assert (store.get("empty"), len(store.get("parts"))) == (b"", 6 << 20)


@pytest.mark.parametrize("refused", ["quoted", "bare"])
def test_a_server_that_takes_only_one_spelling_of_an_etag_can_be_used(store, s3_proxy, refused):
    def refuses(_, headers):
        spelling = "quoted" if headers.get("If-Match", "").startswith('"') else "bare"
        return "If-Match" in headers and spelling == refused and "PreconditionFailed"

    s3_proxy.refuses = refuses
    store.put("key", b"old")
    assert store.swap("key", b"old", b"new")
    assert not store.swap("key", b"old", b"newer")
    store.check()
    assert store.get("key") == b"new"


def test_a_server_that_refuses_a_quoted_etag_and_ignores_a_bare_one_is_refused(store, s3_proxy):
    def refuses(_, headers):
        s3_proxy.ignores_conditions = "If-Match" in headers
        return headers.get("If-Match", "").startswith('"') and "PreconditionFailed"

    s3_proxy.refuses = refuses
    with pytest.raises(UsageError, match="conditional writes"):
        store.check()


def test_credentials_may_come_from_a_profile_or_a_session(s3_server, tmp_path, monkeypatch):
    keys = {name: value for name, value in s3_server.options.items() if name != "endpoint_url"}
    (tmp_path / "profiles").write_text("[steward]\n" + "".join(f"{name} = {value}\n" for name, value in keys.items()))
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "profiles"))
    url, where = s3_server.new_url(), {"endpoint_url": s3_server.endpoint, "config": Config(read_timeout=99)}
    open_store(url, where | {"profile_name": "steward"}).put("key", b"x")
    store = open_store(url, where | {"session": lambda: boto3.Session(**keys)})
    assert store.get("key") == b"x"
    config = store._client.meta.config
    assert (config.read_timeout, config.request_checksum_calculation) == (99, "when_required")
    with pytest.raises(UsageError, match="profile"):
        open_store(url, where | {"profile_name": "nobody"}).get("key")


def test_no_request_carries_the_default_checksums_that_other_servers_refuse(store):
    sent = []
    store._client.meta.events.register("before-send", lambda request, **_: sent.extend(request.headers))
    store.put("key", b"x")
    store.get("key")
    assert "Authorization" in sent
    assert not [name for name in sent if "checksum" in name.lower() or "trailer" in name.lower()]


def test_wrong_credentials_and_a_missing_bucket_are_the_user_s_to_mend(s3_server):
    with pytest.raises(UsageError, match="refused access") as refusal:
        open_store(s3_server.new_url(), s3_server.options | {"aws_secret_access_key": "hunter2"}).check()
    assert "hunter2" not in str(refusal.value)
    with pytest.raises(UsageError, match="does not exist"):
        open_store("s3://absent/x", s3_server.options).get("key")


def test_a_closed_port_is_unavailable_and_its_password_is_not_shown(s3_server):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(UnavailableError, match="cannot be reached"):
            open_store("s3://bucket", s3_server.options | {"endpoint_url": f"http://{host}"}).check()
        with pytest.raises(UnavailableError) as failure:
            open_readable(f"http://me:hunter2@{host}/public").get("index.json")
    assert "hunter2" not in str(failure.value)
