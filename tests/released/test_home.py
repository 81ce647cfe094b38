"""Today's code on a home that the released code wrote. `write_home.py` says what is in it."""

import io
import json
from datetime import datetime
from pathlib import Path

import pandas as pd
import pytest
from starlette.testclient import TestClient

from tests.support.released import PROJECT, RECORDED, SPEC, unpack
from veilpress import fetch, verify
from veilpress.consumer.repository import locate, trusted_key
from veilpress.consumer.state import recall
from veilpress.consumer.verifying import verify_store
from veilpress.home import Home
from veilpress.serve.access_log import AccessLog
from veilpress.serve.api import Api
from veilpress.serve.served import Served
from veilpress.serve.standing import Watch
from veilpress.spec.loading import load_spec

LISTED = [f"wages/{product}/2024Q1/r1" for product in ("pay", "totals", "made_up", "answers")] + [
    "wages/pay/2024Q2/r1",
    "wages/answers/2024Q2/r1",
]


@pytest.fixture
def released(tmp_path, monkeypatch):
    unpack(tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def release(released, veilpress):
    return lambda period, *more: veilpress("release", SPEC, "--period", period, *more)


@pytest.fixture
def charges(released, veilpress):
    """What each release has been charged."""
    return lambda: charges_in(json.loads(veilpress("budget", "--json").out))


def charges_in(budget):
    found = (each for account in budget["accounts"] for each in account["charges"])
    return {"{dataset}/{product}/{period}/r{revision}".format(**each): each["rho"] for each in found}


def files(*patterns):
    return {path: path.read_bytes() for pattern in patterns for path in Path("home").glob(pattern) if path.is_file()}


def assert_all_verifies(veilpress):
    assert veilpress("ledger", "verify").code == 0
    assert veilpress("renew").code == 0
    return verify("home/public", "first.pub", state="consumer.json")


@pytest.mark.parametrize("name", RECORDED["plans"])
def test_a_spec_with_no_new_key_keeps_its_plans(name):
    spec = load_spec(PROJECT / "include" / "specs" / f"{name}.yaml")
    assert {product: spec.plan(product) for product in spec.products} == RECORDED["plans"][name]


def test_the_untouched_store_verifies_from_the_retired_key_and_a_consumers_state(released):
    first, then = trusted_key("first.pub"), datetime.fromisoformat(RECORDED["written_at"])
    verified = verify_store(locate("home/public")[0], first, then, recall("consumer.json").seen)
    assert (list(verified.releases), list(verified.withdrawn)) == (LISTED, ["wages/answers/2024Q2/r1"])
    assert verified.key == trusted_key("home/keys/release.pub") != first
    assert verify("home/restricted/wages/rows/2024Q2/r1", "home/keys/release.pub").releases == ["wages/rows/2024Q2/r1"]


def test_the_ledger_verifies_and_the_index_can_be_renewed(charges, veilpress):
    assert list(assert_all_verifies(veilpress).releases) == LISTED
    assert charges() == charges_in(RECORDED["budget"])
    assert len(fetch("home/public", "first.pub", product="pay")) > 0


def test_a_lost_ledger_is_rebuilt_from_the_journal(charges, veilpress):
    for file in Path("home").glob("ledger.db*"):
        file.unlink()
    assert veilpress("ledger", "rebuild").code == 0
    assert charges() == charges_in(RECORDED["budget"])
    assert_all_verifies(veilpress)


def test_a_release_of_each_kind_replays_for_nothing_with_the_same_bytes(release, charges):
    patterns = ("public/wages/**/*", "restricted/wages/**/*", "private/measurements/**/*", "public/ledger/*")
    before = files(*patterns)
    outcome = release("2024Q1")
    assert (outcome.code, outcome.out.count("Published")) == (0, len(RECORDED["plans"]["wages"])), outcome.err
    after = files(*patterns)
    assert {path: after[path] for path in before} == before
    lasting_addresses = {*Path("home/public/wages").glob("index.html"), *Path("home/public/wages").glob("*/index.html")}
    assert after.keys() - before.keys() == lasting_addresses
    assert charges() == charges_in(RECORDED["budget"])


def test_a_stored_answer_is_given_again_for_nothing(charges, veilpress):
    outcome = veilpress("query", SPEC, RECORDED["query"]["sql"], "--period", "2024Q1", "--rho", "0.2")
    assert outcome.out == RECORDED["query"]["answer"], outcome.err
    assert charges() == charges_in(RECORDED["budget"])


@pytest.mark.parametrize("product", RECORDED["forecasts"])
def test_a_stored_model_forecasts_the_same(released, veilpress, product):
    outcome = veilpress("predict", SPEC, "--product", product, "--input", "extracts/jobs.csv")
    now, then = (pd.read_csv(io.StringIO(text)) for text in (outcome.out, RECORDED["forecasts"][product]))
    pd.testing.assert_frame_equal(now, then)


def test_a_models_token_still_opens_its_api(released):
    served = Served(Home.from_environment(), "wages", "forecast")
    client = TestClient(Api(Watch(served, refresh=0), AccessLog(served)))
    assert client.get("/v1/model").status_code == 401
    assert client.get("/v1/model", headers={"Authorization": f"Bearer {RECORDED['token']}"}).status_code == 200


@pytest.mark.parametrize(
    ("period", "product", "must_finish"),
    [
        pytest.param("2024Q3", "forecast", True, id="model with some rounds"),
        pytest.param("2024Q3", "answers", True, id="local with its round"),
        pytest.param("2024Q2", "totals", True, id="tables frozen"),
        pytest.param("2024Q3", "pay", False, id="tables with some rounds"),
        pytest.param("2024Q3", "totals", False, id="tables measured"),
    ],
)
def test_a_half_finished_release_finishes_for_nothing_or_draws_nothing_and_says_how(
    release, charges, veilpress, period, product, must_finish
):
    rounds = f"private/measurements/wages/{product}/{period}/r1/round-*"
    drawn = files(rounds)
    assert drawn
    outcome = release(period, "--product", product)
    assert charges() == charges_in(RECORDED["budget"])
    if outcome.code == 0:
        assert drawn.items() <= files(rounds).items()
    else:
        assert not must_finish, outcome.err
        assert files(rounds) == drawn
        assert "--revision 2" in outcome.err
        outcome = release(period, "--product", product, "--revision", "2")
        assert outcome.code == 0, outcome.err
    assert f"wages/{product}/{period}/" in outcome.out
    assert_all_verifies(veilpress)


def test_the_next_period_is_released_on_it_with_the_same_pseudonyms(release, charges, veilpress):
    products = ("pay", "totals", "forecast", "answers", "rows")
    for product in products:
        outcome = release("2024Q4", "--product", product)
        assert outcome.code == 0, outcome.err
    new = charges().keys() - charges_in(RECORDED["budget"]).keys()
    assert new == {f"wages/{product}/2024Q4/r1" for product in products}
    assert "wages/pay/2024Q4/r1" in assert_all_verifies(veilpress).releases

    def pseudonyms(period):
        (file,) = Path(f"home/restricted/wages/rows/{period}/r1").glob("*.parquet")
        return set(pd.read_parquet(file)["employer"])

    assert pseudonyms("2024Q4") == pseudonyms("2024Q2")
    assert pseudonyms("2024Q4").isdisjoint(pseudonyms("2024Q1"))  # The recipient's key was rotated after Q1.


def test_rows_that_the_released_code_charged_are_still_known_by_their_fingerprint(release, charges):
    outcome = release("2024Q4", "--product", "answers", "--input", "extracts/2024Q1.csv")
    assert outcome.code != 0
    assert "--allow-reuse" in outcome.err
    assert charges() == charges_in(RECORDED["budget"])
