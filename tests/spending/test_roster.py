import io

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness.ledgers import release
from veilpress.errors import UsageError
from veilpress.measure.rows import UNIT
from veilpress.spending import formats, roster
from veilpress.spending.formats import SpendingRecord, read_weights
from veilpress.spending.pseudonyms import pseudonyms_of
from veilpress.stores.place import Place

KEY = bytes(32)


def tapering(spent):
    """A weight that tells exactly what its unit had spent."""
    return (spent + 1).astype(np.uint16), spent + 7


@pytest.fixture
def charge(tmp_path):
    def charged(record, ids):
        pq.write_table(pa.table({UNIT: ids}), tmp_path / "snapshot")
        with roster.open_roster(tmp_path / "snapshot", Place(""), KEY, record.units) as units:
            overlap = units.charge(record, release("2024Q1"), tapering, tmp_path / "record", tmp_path / "weights")
            assert overlap == units.overlap(record)
        after, weights = (io.BytesIO((tmp_path / name).read_bytes()) for name in ("record", "weights"))
        return SpendingRecord.read(after), read_weights(weights), overlap

    return charged


def with_like_upper_halves(ids, key):
    found = pseudonyms_of(ids, key)
    found[:, 0] &= np.uint64(7 << 61)
    return found


@pytest.mark.parametrize("pseudonyms", [pseudonyms_of, with_like_upper_halves])
@pytest.mark.parametrize("at_once", [37, 10**6])
def test_each_rows_weight_follows_from_its_own_units_history_alone(charge, monkeypatch, at_once, pseudonyms):
    for module, name in ((roster, "BATCH_ROWS"), (roster, "RANGE_UNITS"), (formats, "_READ_AT_ONCE")):
        monkeypatch.setattr(module, name, at_once)
    monkeypatch.setattr(roster, "_MEMORY", 2000)
    monkeypatch.setattr(roster, "pseudonyms_of", pseudonyms)
    rng, record, spent = np.random.default_rng(0), SpendingRecord(), np.zeros(300, np.uint32)
    for rows, type_ in ((400, pa.int64()), (3, pa.string()), (0, pa.int64()), (500, pa.string()), (200, pa.int64())):
        ids, known = rng.integers(0, len(spent), rows), set(np.flatnonzero(spent))
        record, weights, overlap = charge(record, pa.array(ids).cast(type_))
        expected, spent[ids] = tapering(spent[ids])
        assert weights.tolist() == expected.tolist()
        assert overlap == roster.Overlap(len(set(ids)), len(known), len(known & set(ids)))
        assert sorted(np.concatenate([each.spent for each in record.stretches()])) == sorted(spent[spent > 0])
    assert len(set(weights)) > 2


def test_a_unit_that_the_record_does_not_list_has_spent_what_was_written_off(charge):
    written_off = np.array([500], np.uint32)
    record, weights, _ = charge(SpendingRecord(unlisted=int(written_off[0])), pa.array([1]))
    assert (weights, next(record.stretches()).spent) == tapering(written_off)
    assert record.unlisted == written_off


@pytest.mark.parametrize(("name", "read"), [("record", SpendingRecord.read), ("weights", read_weights)])
def test_a_file_of_a_newer_format_is_refused(charge, monkeypatch, tmp_path, name, read):
    with monkeypatch.context() as newer:
        newer.setattr(formats, "FORMAT", formats.FORMAT + 1)
        charge(SpendingRecord(), pa.array([1]))
    with pytest.raises(UsageError, match="Upgrade"):
        read(io.BytesIO((tmp_path / name).read_bytes()))
