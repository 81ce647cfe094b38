"""Nothing that an evaluator warns of, logs or raises gets out, in any thread."""

import logging
import threading
import warnings
from fractions import Fraction

import numpy as np
import pyarrow.parquet as pq
import pytest

from tests.support.snapshots import COINS, LAYOUT, snapshot
from veilpress.charge.cost import Cost
from veilpress.engines.local import open_local
from veilpress.errors import VeilpressError
from veilpress.measure.evaluators import sums
from veilpress.measure.measurer import TrustedMeasurer
from veilpress.measure.noise import Noise
from veilpress.measure.rounds import UnkeptRounds
from veilpress.measure.silence import muted
from veilpress.mechanisms.calibration import Spend
from veilpress.mechanisms.query.expressions import Field
from veilpress.mechanisms.query.relation import ListedCells, Relation
from veilpress.mechanisms.tallies import Clipped, QueryGroups, Total

PAY = QueryGroups(Relation((0,), ()), ListedCells((), ()), Field(0, "pay"))
OVERFLOWING = Clipped(tally=Total(PAY, 1e-308), spend=Spend(Fraction(1)), clip=1)


@pytest.fixture
def ask(tmp_path):
    table = snapshot(5000)
    pq.write_table(table, tmp_path / "snapshot.parquet")
    with open_local(tmp_path / "snapshot.parquet", table.column_names, LAYOUT, 1, COINS, 1500) as engine:
        yield TrustedMeasurer(Cost(Fraction(1)), lambda: engine, UnkeptRounds(), Noise()).ask


@pytest.mark.parametrize("action", ["always", "error"])
def test_worker_threads_neither_warn_nor_log(ask, monkeypatch, caplog, action):
    honest, threads = sums.bounded_totals, set()

    def talkative(*arguments):
        threads.add(threading.current_thread())
        warnings.warn("a row", stacklevel=1)
        logging.getLogger("a.library").critical("a row")
        return honest(*arguments)

    monkeypatch.setattr(sums, "bounded_totals", talkative)
    with warnings.catch_warnings(record=True, action=action) as said, np.errstate(over="raise"):
        ask(OVERFLOWING)
    assert threads - {threading.current_thread()}
    assert (said, caplog.text) == ([], "")


def test_a_worker_threads_error_is_withheld(ask, monkeypatch):
    monkeypatch.setattr(sums, "bounded_totals", lambda proposed, *_: {}["secret"])
    with pytest.raises(VeilpressError, match="withheld") as caught:
        ask(OVERFLOWING)
    assert "secret" not in str(caught.value)
    assert caught.value.__context__ is None


def test_warnings_return_only_when_the_last_reader_is_done():
    first, second = muted(), muted()
    with warnings.catch_warnings(record=True, action="always") as said:
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        warnings.warn("while rows are read", stacklevel=1)
        second.__exit__(None, None, None)
        warnings.warn("afterwards", stacklevel=1)
    assert [str(each.message) for each in said] == ["afterwards"]
