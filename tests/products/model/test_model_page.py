"""The manual's example, run from the page, with the real noise. No assertion depends on what is drawn."""

import csv
import io
import json
import re
import shlex
from pathlib import Path

import pytest
from starlette.testclient import TestClient

from tests.support.manual import examples
from veilpress.serve.access_log import AccessLog
from veilpress.serve.api import Api
from veilpress.serve.served import Served
from veilpress.serve.standing import Watch

BLOCKS = examples("model")


def test_the_example_trains_forecasts_and_serves_with_nothing_in_the_public_store(
    home, veilpress, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    exec(BLOCKS["python"][0], {})
    Path("value.yaml").write_text(BLOCKS["yaml"][0], encoding="utf-8")
    Path("jobs.csv").write_text(BLOCKS["csv"][0], encoding="utf-8")
    printed = {}
    for line in BLOCKS["sh"][0].splitlines():
        _, *words = shlex.split(line, comments=True)
        outcome = veilpress(*words)
        assert outcome.code == 0, outcome.err
        printed[" ".join(words[: words.index("value.yaml")] if "value.yaml" in words else words)] = outcome.out

    assert re.search(r"2024-02/r1 +live.*\n2024-01/r1 +superseded", printed["model versions"])
    first, second = csv.DictReader(io.StringIO(printed["predict"]))
    assert 10_000 <= float(second["p10"]) <= float(second["p50"]) <= float(second["p90"]) <= 400_000
    charges = json.loads(veilpress("budget", "--json").out)["accounts"][0]["charges"]
    assert [charge["rho"] for charge in charges] == pytest.approx([0.01026] * 2, abs=1e-5)
    assert [key for key in home.public.keys() if not key.startswith("ledger/")] == []  # noqa: SIM118

    served = Served(home, "value", "forecast")
    client = TestClient(Api(Watch(served, 0), AccessLog(served)))
    words = shlex.split(BLOCKS["sh"][1].replace("$TOKEN", printed["model issue"].strip()))
    header, body = words[words.index("-H") + 1], words[words.index("--json") + 1]
    answer = client.post("/v1/predict", headers=dict([header.split(": ")]), content=body).json()
    assert answer == {"version": "2024-02/r1"} | {name: float(first[name]) for name in ("p10", "p50", "p90")}
