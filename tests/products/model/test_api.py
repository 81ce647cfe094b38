import json
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from starlette.testclient import TestClient

from tests.support.browser import PHONE, serious_faults
from tests.support.models import JOB, JOBS, publish_version, true_median, write_model_spec
from veilpress.serve.access_log import AccessLog
from veilpress.serve.api import Api
from veilpress.serve.limits import Limits
from veilpress.serve.served import Served
from veilpress.serve.standing import Watch
from veilpress.serve.tokens import Tokens
from veilpress.serve.versions import Versions


@pytest.fixture
def served(home):
    publish_version(home, "2024-01/r1")
    return Served(home, "jobs", "forecast")


@pytest.fixture
def token(served):
    return Tokens(served).issue("payroll-app", 1000, None)


@pytest.fixture
def client(served, token):
    return TestClient(Api(Watch(served, refresh=0), AccessLog(served)), headers=bearer(token))


@pytest.fixture
def address(served, tmp_path):
    """Of the real command, in a process of its own."""
    command = [sys.executable, "-m", "veilpress", "serve", write_model_spec(tmp_path), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().split()[-1]
        finally:
            server.terminate()


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def test_the_api_describes_the_model_and_forecasts_one_job_or_several(client):
    assert client.get("/v1/model").json()["features"][0]["codes"] == JOBS
    one = client.post("/v1/predict", json={"job": "007", "manager": False, "years": 10}).json()
    assert one.pop("version") == "2024-01/r1"
    assert one["p10"] < one["p50"] == pytest.approx(true_median(7, 0, 10), rel=0.1)
    assert client.post("/v1/predict", json=[JOB, JOB]).json()["forecasts"] == [one, one]


def test_without_a_valid_token_nothing_about_the_model_is_shown(client, token):
    for header in ("", "Bearer", "Bearer vp_wrong", f"Basic {token}", f"Bearer {token[:-1]}"):
        assert client.get("/v1/model", headers={"Authorization": header}).status_code == 401
        assert client.post("/v1/predict", json=JOB, headers={"Authorization": header}).status_code == 401
    assert {client.get(path).status_code for path in ("/docs", "/redoc", "/openapi.json")} == {404}
    assert "manager" not in "".join(client.get(path).text for path in ("/", "/form.js", "/health"))


def test_a_token_is_stored_hashed_and_ends_when_it_is_revoked(home, client, token, veilpress, tmp_path):
    spec = write_model_spec(tmp_path)
    assert client.post("/v1/predict", json=JOB).status_code == 200
    assert not any(token[3:].encode() in path.read_bytes() for path in home.folder.rglob("*") if path.is_file())
    assert veilpress("model", "revoke", spec, "payroll-app").code == 0
    assert client.post("/v1/predict", json=JOB).json() == {"error": "The token is revoked."}
    assert "revoked" in veilpress("model", "tokens", spec).out
    refused = [("issue", "payroll-app"), ("issue", "a b"), ("issue", "a", "--days", "0"), ("revoke", "nobody")]
    assert {veilpress("model", action, spec, *words).code for action, *words in refused} == {2}


def test_a_token_expires(served, client):
    brief = bearer(Tokens(served).issue("brief", 10, days=1))
    assert client.get("/v1/model", headers=brief).status_code == 200
    served.register("tokens").change(lambda records: [each | {"expires": "2020-01-01T00:00:00Z"} for each in records])
    assert client.get("/v1/model", headers=brief).json() == {"error": "The token is expired."}


def test_tokens_issued_at_once_are_all_kept(served):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda number: Tokens(served).issue(f"app{number}", 1, None), range(8)))
    assert len(Tokens(served).all()) == 8


def test_a_bucket_refills_steadily_and_holds_a_minutes_worth():
    moments = iter([0, 0, 10, 10, 9999, 9999])
    limits = Limits(lambda: next(moments))
    assert [limits.take("a", amount, 6) for amount in (6, 1, 1, 2, 6, 1)] == [0, 10, 0, 20, 0, 10]


def test_each_token_has_a_limit_of_its_own_that_counts_forecasts(served, client):
    slow = bearer(Tokens(served).issue("slow", 10, None))
    answers = [client.post("/v1/predict", json=[JOB] * 10, headers=slow) for _ in range(20)]
    limited = next(answer for answer in answers if answer.status_code == 429)
    assert answers[0].status_code == 200
    assert 1 <= int(limited.headers["Retry-After"]) <= 60
    assert client.post("/v1/predict", json=JOB).status_code == 200
    large = client.post("/v1/predict", json=[JOB] * 3, headers=bearer(Tokens(served).issue("slower", 2, None)))
    assert large.status_code == 413


def test_requests_without_a_valid_token_are_limited_and_shut_nobody_out(client):
    assert any(client.get("/v1/model", headers=bearer("wrong")).status_code == 429 for _ in range(1000))
    assert client.get("/v1/model").status_code == 200


def test_a_bad_request_gets_a_clear_error(client):
    unknown = client.post("/v1/predict", json=[JOB, JOB | {"job": "007x"}])
    assert (unknown.status_code, unknown.json()["feature"], unknown.json()["row"]) == (422, "job", 1)
    assert "unknown code" in unknown.json()["error"]
    assert "007" in unknown.json()["error"]
    for value in (None, [1], "ten", "1e999"):
        assert client.post("/v1/predict", json=JOB | {"years": value}).status_code == 422
    for body in (b"", b"{", b"[]", b"[1]", b"3", b"\xff", b"[" * 100_000, json.dumps([{}] * 1001).encode()):
        assert client.post("/v1/predict", content=body).status_code == 400
    assert client.post("/v1/predict", content=b" " * (2**20 + 1)).status_code == 413


def test_every_request_is_logged_without_its_token_or_its_values(served, client, token):
    client.post("/v1/predict", json=[JOB | {"years": "31.4159"}] * 2)
    client.post("/v1/predict", json=JOB | {"job": "SECRET"})
    client.get("/v1/model", headers=bearer("wrong"))
    client.get(f"/{token}")
    client.delete("/v1/model")
    client.get(f"/?token={token}")
    text = AccessLog(served).path.read_text()
    lines = [json.loads(line) for line in text.splitlines()]
    assert [line["status"] for line in lines] == [200, 422, 401, 404, 405, 200]
    assert lines[0].items() >= {"token": "payroll-app", "version": "2024-01/r1", "forecasts": 2}.items()
    assert not any(secret in text for secret in (token, "31.4159", "SECRET"))


def test_nothing_is_served_while_the_log_or_the_tokens_are_out_of_reach(home, served, client):
    AccessLog(served).path.mkdir(parents=True)
    assert client.post("/v1/predict", json=JOB).status_code == 503
    AccessLog(served).path.rmdir()
    assert client.post("/v1/predict", json=JOB).status_code == 200
    home.private.put("serving/jobs/forecast/tokens.json", b"damaged")
    assert (client.post("/v1/predict", json=JOB).status_code, client.get("/health").status_code) == (503, 503)


def test_a_new_or_rolled_back_version_is_served_without_a_restart(home, served, client):
    def version():
        return client.post("/v1/predict", json=JOB).json()["version"]

    assert version() == "2024-01/r1"
    publish_version(home, "2024-01/r2", level=2)
    assert version() == "2024-01/r2"
    Versions(served).roll_back(None, "")
    assert version() == "2024-01/r1"


def test_a_port_that_is_taken_or_a_bad_certificate_is_a_usage_error(served, veilpress, tmp_path):
    spec = write_model_spec(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        outcome = veilpress("serve", spec, "--port", taken.getsockname()[1])
    assert (outcome.code, "Choose another" in outcome.err) == (2, True)
    assert "PEM" in veilpress("serve", spec, "--port", 0, "--certificate", spec).err


def test_the_command_listens_on_loopback_and_its_form_gives_a_forecast(token, address, page):
    from playwright.sync_api import expect

    assert address.startswith("http://127.0.0.1:")
    asked = httpx.post(f"{address}/v1/predict", json=JOB, headers=bearer(token), timeout=300, trust_env=False).json()
    page.set_viewport_size(PHONE)
    page.goto(address)
    page.get_by_label("Token").fill("wröng €")
    page.get_by_role("button", name="Continue").click()
    expect(page.get_by_role("alert")).to_contain_text("That token is not valid")
    page.get_by_label("Token").fill(token)
    page.get_by_role("button", name="Continue").click()
    expect(page.locator("h1")).to_have_text("What a <b>job</b> pays")

    forecast = page.get_by_role("button", name="Forecast")
    page.get_by_label("Job").select_option("007")
    page.get_by_label("Years").fill("50")
    forecast.click()
    expect(page.get_by_role("alert")).to_have_text("Choose an answer for “Manager”.")
    page.get_by_label("Manager").select_option(label="No")
    forecast.click()
    expect(page.get_by_role("alert")).to_have_text("Enter a number from 0 to 40 for “Years”.")
    page.get_by_label("Years").fill("10")
    forecast.click()
    expect(page.locator("#answer")).to_contain_text(
        f"Pay: the forecast median {round(asked['p50'], -2):,.0f} euros a year"
    )
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        assert serious_faults(page) == {}

    page.get_by_label("Job").select_option("008")
    expect(page.locator("#answer")).to_be_hidden()
    held = []
    page.route("**/v1/predict", lambda route: held.append(route))
    with page.expect_request("**/v1/predict"):
        forecast.click()
    page.get_by_label("Job").select_option("009")
    with page.expect_request_finished():
        held[0].continue_()
    page.wait_for_timeout(200)
    expect(page.locator("#answer")).to_be_hidden()
