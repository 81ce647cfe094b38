"""The manual's bucket policies, enforced in front of a real S3 server."""

import json
from fnmatch import fnmatchcase
from unittest.mock import MagicMock
from urllib.parse import parse_qs, unquote, urlsplit

import pytest

from harness.specs import write_extracts, write_spec
from tests.support.manual import examples
from tests.support.microdata import Clinic, stays
from tests.support.releases import key_file, published
from veilpress import cluster
from veilpress.airflow.review import review
from veilpress.charge.copies import journal_key
from veilpress.home import Home
from veilpress.pipeline import expiry
from veilpress.spec.loading import load_spec
from veilpress.spec.release_id import ReleaseId

ACTIONS = {"GET": "GetObject", "HEAD": "GetObject", "PUT": "PutObject", "POST": "PutObject", "DELETE": "DeleteObject"}
WORKERS, REBUILD, API_SERVER, RECIPIENT = map(json.loads, examples("deployment")["json"][:4])


def allows(statement, method, path):
    """The prefix `policy-<store>` of the tests' bucket stands for the bucket `veilpress-<store>`."""
    address = urlsplit(path)
    action, resource, prefix = ACTIONS[method], unquote(address.path).partition("/policy-")[2], ""
    if not resource:
        action, listed = "ListBucket", parse_qs(address.query)["prefix"][0].partition("/policy-")[2]
        resource, _, prefix = listed.partition("/")
    prefixes = statement.get("Condition", {}).get("StringLike", {}).get("s3:prefix", ["*"])
    return (
        f"s3:{action}" in statement["Action"]
        and any(fnmatchcase(f"arn:aws:s3:::veilpress-{resource}", pattern) for pattern in statement["Resource"])
        and any(fnmatchcase(prefix, pattern) for pattern in prefixes)
    )


@pytest.fixture
def under(s3_proxy):
    """From now on, deny what none of these policies allows. The list gets each request that was denied."""

    def enforce(*policies):
        def choose(*request):
            if not any(allows(statement, *request) for policy in policies for statement in policy["Statement"]):
                denied.append(request)
                return "denied"
            return None

        denied, s3_proxy.choose = [], choose
        return denied

    return enforce


@pytest.fixture
def home(s3_url, under, veilpress, monkeypatch):
    for store in ("private", "restricted", "public"):
        monkeypatch.setenv(f"VEILPRESS_{store.upper()}_URL", f"{s3_url}/policy-{store}")
    denied = under(WORKERS)
    assert (veilpress("init").code, denied) == (0, [])
    return Home.from_environment()


def test_workers_can_release_and_tidy_and_the_api_server_can_only_show(home, under, veilpress, tmp_path, monkeypatch):
    write_extracts(tmp_path, "2024Q1")
    release = ["release", write_spec(tmp_path), "--period", "2024Q1"]
    under(API_SERVER)
    assert "refused access" in veilpress(*release).err

    denied = under(WORKERS)
    for command in (release, ["renew"], ["doctor"], ["ledger", "verify"], ["ledger", "rebuild"]):
        assert (veilpress(*command).code, denied) == (0, []), command

    assert home.private.keys("reports/")
    with monkeypatch.context() as later:
        later.setattr(expiry, "time", MagicMock(time=lambda: 2.0**40))
        expiry.delete_expired(home, load_spec(release[1]))
    assert (denied, home.private.keys("reports/"), home.private.keys("summaries/")) == ([], [], [])

    denied = under(API_SERVER)
    shown = Home.from_environment()
    shown.ledger.statement()
    assert review(shown.private, ReleaseId.from_path("wages/pay/2024Q1/r1"), slice(5)).tables
    assert denied == []


def test_workers_can_remove_the_probe_that_looks_for_sparks_executors(home, under, monkeypatch):
    context = MagicMock()
    context.parallelize.return_value.map = lambda look: MagicMock(collect=lambda: [look(0)])
    monkeypatch.setattr(cluster, "spark_context", lambda: context)
    denied = under(WORKERS)
    cluster.check_cluster(home.places["private"])
    assert (denied, home.private.keys(".veilpress-spark/")) == ([], [])


def test_a_rebuild_past_a_hole_in_the_journal_needs_its_own_policy(home, under, veilpress):
    published(home)
    published(home, "pay/tables/2024Q2/r1")
    under(WORKERS, REBUILD)
    home.private.delete(journal_key(3))
    for file in home.folder.glob("ledger.db*"):
        file.unlink()
    under(WORKERS)
    assert "refused access" in veilpress("ledger", "rebuild", "--without-journal").err
    denied = under(WORKERS, REBUILD)
    outcome = veilpress("ledger", "rebuild", "--without-journal")
    assert (outcome.code, denied) == (0, []), outcome.err


def test_a_recipient_verifies_and_fetches_with_its_own_prefix_alone(home, under, veilpress, tmp_path):
    assert veilpress("release", Clinic(tmp_path, home).write(stays()), "--period", "2024Q1").code == 0
    under(RECIPIENT)
    for command in ("verify", "fetch"):
        outcome = veilpress(command, home.restricted.url("clinic/study/2024Q1/r1"), "--key", key_file(home))
        assert outcome.code == 0, outcome.err


def test_a_public_release_whose_index_is_denied_is_not_taken_to_stand(home, s3_proxy, veilpress):
    release = published(home)
    s3_proxy.fail("denied", method="GET", path="index.json", times=99)
    assert "refused access" in veilpress("verify", home.public.url(release.path), "--key", key_file(home)).err
