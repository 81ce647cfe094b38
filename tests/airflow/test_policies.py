"""The manual's bucket policies, against the requests that a real S3 server gets."""

import json
from fnmatch import fnmatchcase
from urllib.parse import parse_qs, unquote, urlsplit

from harness.specs import write_extracts, write_spec
from tests.support.manual import examples
from veilpress.airflow.review import review
from veilpress.home import Home
from veilpress.spec.release_id import ReleaseId

ACTIONS = {"GET": "GetObject", "HEAD": "GetObject", "PUT": "PutObject", "POST": "PutObject", "DELETE": "DeleteObject"}


def denied(policy, requests):
    """The prefix `policy-<store>` of the tests' bucket stands for the bucket `veilpress-<store>`."""

    def allows(method, path):
        resource = unquote(urlsplit(path).path).strip("/").partition("/policy-")[2]
        action = ACTIONS[method] if resource else "ListBucket"
        resource = resource or parse_qs(urlsplit(path).query)["prefix"][0].partition("/policy-")[2].partition("/")[0]
        return any(
            f"s3:{action}" in statement["Action"] and fnmatchcase(f"arn:aws:s3:::veilpress-{resource}", pattern)
            for statement in policy["Statement"]
            for pattern in statement["Resource"]
        )

    return [request for request in requests if not allows(*request)]


def test_the_policies_allow_a_release_and_the_page_and_the_pages_is_too_narrow_for_a_release(
    s3_url, s3_proxy, veilpress, tmp_path, monkeypatch
):
    for store in ("private", "restricted", "public"):
        monkeypatch.setenv(f"VEILPRESS_{store.upper()}_URL", f"{s3_url}/policy-{store}")
    workers, page = map(json.loads, examples("deployment")["json"])
    requests = []
    s3_proxy.choose = lambda *request: requests.append(request)

    write_extracts(tmp_path, "2024Q1")
    for command in (["init"], ["release", write_spec(tmp_path), "--period", "2024Q1"], ["renew"]):
        assert veilpress(*command).code == 0
    assert not denied(workers, requests)
    assert denied(page, requests)

    requests.clear()
    home = Home.from_environment()
    home.ledger.statement()
    assert review(home.private, ReleaseId.from_path("wages/pay/2024Q1/r1"), slice(5)).tables
    assert requests
    assert not denied(page, requests)
