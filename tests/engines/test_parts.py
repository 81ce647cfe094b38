import time

import pyarrow.parquet as pq
import pytest

from tests.support.snapshots import snapshot
from veilpress.errors import UsageError
from veilpress.ingest import parts
from veilpress.pipeline import snapshots
from veilpress.stores import open_store


@pytest.fixture
def private(tmp_path):
    return open_store(str(tmp_path / "private"))


@pytest.fixture
def cut(tmp_path, private):
    def cut_(folder, seed=0):
        pq.write_table(snapshot(100, seed=seed), tmp_path / "rows.parquet")
        return parts.cut(tmp_path / "rows.parquet", private, folder, part_rows=40)

    return cut_


def test_a_listings_digest_covers_its_rows_and_their_order_but_not_their_place(cut):
    listing = cut("here/")
    assert listing.sha256 == cut("there/").sha256
    assert listing.sha256 != cut("here/", seed=1).sha256
    assert listing.sha256 != parts.PartListing(listing.parts[::-1], listing.schema).sha256


def test_a_listing_is_told_from_rows_and_a_newer_one_is_refused(cut, tmp_path, monkeypatch):
    listing = cut("here/")
    listing.write(tmp_path / "listing.parquet")
    assert parts.PartListing.read(tmp_path / "listing.parquet") == listing
    assert parts.PartListing.read(tmp_path / "rows.parquet") is None
    monkeypatch.setattr(parts, "_FORMAT", 0)
    with pytest.raises(UsageError, match="newer"):
        parts.PartListing.read(tmp_path / "listing.parquet")


def test_old_parts_that_nothing_lists_are_deleted(cut, private):
    within, now = "snapshots/wages/2024Q1/r1/", int(time.time())
    for folder in ("1000-stray/", "1000-listed/", f"{now}-running/"):
        cut(within + folder)
    private.put(f"{within}1000-listed-abc.parquet", b"")
    snapshots.delete_stray_parts(private, "snapshots/wages/", older_than_days=7)
    left = {key.split("/")[4] for key in private.keys(within) if key.endswith(parts.SUFFIX)}
    assert left == {"1000-listed", f"{now}-running"}
