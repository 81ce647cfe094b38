import socket
import sys

import pytest

from harness.specs import write_extracts, write_spec
from veilpress.cluster import spark_context
from veilpress.errors import UnavailableError, UsageError


def test_without_pyspark_nothing_is_charged(home, veilpress, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyspark", None)
    write_extracts(tmp_path, "2024Q1")
    outcome = veilpress("release", write_spec(tmp_path, ("source:", "engine: spark\nsource:")), "--period", "2024Q1")
    assert outcome.code == 2
    assert 'the extra "spark"' in outcome.err
    assert not home.ledger.charges("wages", "pay")


def test_a_master_that_does_not_answer_is_reported_before_spark_starts(monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("VEILPRESS_SPARK_MASTER", f"spark://127.0.0.1:{deaf.getsockname()[1]}")
        with pytest.raises(UnavailableError, match="cannot be reached"):
            spark_context()


def test_a_master_without_a_port_is_refused(monkeypatch):
    monkeypatch.setenv("VEILPRESS_SPARK_MASTER", "spark://127.0.0.1")
    with pytest.raises(UsageError, match="HOST:7077"):
        spark_context()
