import errno
import os
import tempfile
import tracemalloc

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness.specs import write_spec
from tests.support.snapshots import COINS, LAYOUT, bounded_pay, sizes, snapshot, weighted_jobs, weights_for
from veilpress.engines import local as local_engine
from veilpress.engines.choosing import open_engine
from veilpress.engines.local import LocalEngine, open_local
from veilpress.engines.memory import MemoryEngine
from veilpress.engines.sharding import SHARD_ROWS, with_weights
from veilpress.errors import UnavailableError
from veilpress.measure.rows import UNIT, Layout
from veilpress.spec.loading import load_spec


@pytest.fixture
def opened(tmp_path):
    def open_(table, sample=1.0, layout=LAYOUT, columns=None, shard_rows=1500, **limits):
        pq.write_table(table, tmp_path / "snapshot.parquet", row_group_size=1111)
        columns = table.column_names[::-1] if columns is None else columns
        return open_local(tmp_path / "snapshot.parquet", columns, layout, sample, COINS, shard_rows, **limits)

    return open_


@pytest.mark.parametrize("ids", ["integer", "text", "row"])
@pytest.mark.parametrize("sample", [1.0, 0.6])
@pytest.mark.parametrize("memory", [0, 100_000, 2**30])
def test_totals_equal_those_of_one_shard_in_memory(opened, ids, sample, memory):
    table = snapshot(ids=ids)
    whole = MemoryEngine(table, LAYOUT, sample, COINS)
    with opened(table, sample, memory=memory) as engine:
        assert sum(len(rows) > 0 for rows in engine.shards()) > 10
        for question in (sizes, bounded_pay, bounded_pay):
            assert engine.total(question).tolist() == whole.total(question).tolist()


def test_each_unit_has_its_own_weight_in_whichever_shard_it_is(opened):
    table = snapshot()
    whole = MemoryEngine(with_weights(table, weights_for(table)), LAYOUT, 0.6, COINS)
    with opened(table, 0.6, weights=weights_for(table)) as engine:
        assert engine.total(weighted_jobs).tolist() == whole.total(weighted_jobs).tolist()


def test_a_unit_larger_than_many_shards_stays_whole(opened):
    huge = snapshot(400_000).drop_columns(UNIT).append_column(UNIT, pa.repeat(2**62, 400_000))
    table = pa.concat_tables([snapshot(seed=1), huge, snapshot(seed=2)])
    whole = MemoryEngine(table, LAYOUT, 1, COINS)
    with opened(table, shard_rows=20_000, memory=0) as engine:
        for question in (sizes, bounded_pay, bounded_pay):
            assert engine.total(question).tolist() == whole.total(question).tolist()


def test_rows_are_counted_when_no_column_is_read(opened):
    nothing = Layout({}, {})
    table = snapshot(ids="row")
    with opened(table, 0.5, nothing, columns=[]) as engine:
        assert engine.total(sizes).tolist() == MemoryEngine(table, nothing, 0.5, COINS).total(sizes).tolist()


@pytest.mark.parametrize(("rows", "sample"), [(0, 1), (5000, 1e-12)])
def test_no_rows_give_zero_totals(opened, rows, sample):
    with opened(snapshot().slice(0, rows), sample, memory=0) as engine:
        assert engine.total(bounded_pay).tolist() == [0] * 20


def test_shards_have_coins_of_their_own_that_a_retry_finds_again(opened):
    found = []
    for _ in range(2):
        with opened(snapshot()) as engine:
            found.append([rows.sampling_key.words(4).tobytes() for rows in engine.shards()])
    assert found[0] == found[1]
    assert len(set(found[0])) == len(found[0])


def test_texts_come_back_from_disk_with_none_for_missing(opened):
    table = pa.table({"note": ["a", None, "ß"] * 2000})
    with opened(table, layout=Layout({}, {}, ("note",)), memory=0) as engine:
        notes = [note for rows in engine.shards() for note in rows.columns["note"]]
    assert [notes.count(note) for note in ("a", None, "ß")] == [2000] * 3


@pytest.mark.parametrize(("room", "times"), [(2**28, 1), (0, 3)])
def test_derived_values_are_made_once_or_else_each_round(opened, monkeypatch, room, times):
    monkeypatch.setattr(local_engine, "_MOST_DERIVED", room)
    made = []
    with opened(snapshot(), memory=0) as engine:
        totals = [engine.total(lambda rows: rows.derived(0, lambda: made.append(1) or sizes(rows))) for _ in range(3)]
        assert len(made) == times * len(list(engine.shards()))
    assert totals[0].tolist() == totals[2].tolist()


def test_memory_stays_within_its_limit_over_many_rounds(opened):
    with opened(snapshot(), memory=1_000_000) as engine:
        tracemalloc.start()
        for number in range(30):
            engine.total(lambda rows, key=number: rows.derived(key, lambda: np.ones(10_000, np.int64))[:1].copy())
        held, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert held < 3_000_000  # The rounds derived 33 MB.


def test_spilled_rows_are_in_no_file_that_has_a_name(opened, tmp_path, monkeypatch):
    (tmp_path / "temp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temp"))
    with opened(snapshot(), memory=0) as engine:
        engine.total(bounded_pay)
        assert not list((tmp_path / "temp").iterdir())


def test_a_full_disk_is_a_fault_that_may_pass(opened, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "pwrite", full)
    with pytest.raises(UnavailableError, match=r"No space left.*TMPDIR"), opened(snapshot(), memory=0):
        pass


@pytest.mark.parametrize(("rows", "chosen"), [(1000, MemoryEngine), (SHARD_ROWS + 1, LocalEngine)])
def test_the_size_of_the_snapshot_chooses_the_engine(tmp_path, rows, chosen):
    table = snapshot(rows)
    pq.write_table(table, tmp_path / "snapshot.parquet")
    spec, weights = load_spec(write_spec(tmp_path)), weights_for(table)
    whole = MemoryEngine(with_weights(table, weights), LAYOUT, 0.9, COINS)
    with open_engine(spec, tmp_path / "snapshot.parquet", LAYOUT, 0.9, COINS, weights=weights) as engine:
        assert isinstance(engine, chosen)
        for question in (bounded_pay, weighted_jobs):
            assert engine.total(question).tolist() == whole.total(question).tolist()


def test_a_layout_has_the_identifiers_and_texts_that_the_product_reads(tmp_path, monkeypatch):
    more = "columns:\n  person: {role: identifier}\n  note: {role: text}\n  unread: {role: text}\n"
    spec = load_spec(write_spec(tmp_path, ("columns:\n", more)))
    monkeypatch.setattr(type(spec.products["pay"]), "reads", lambda _: dict.fromkeys(["employer", "note", "person"]))
    assert Layout.of(spec, "pay").names == ["person", "note"]
