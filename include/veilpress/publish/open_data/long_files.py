"""Keeping the long CSV files in step with the index, which signs them. One is made only when its product changes."""

from veilpress.formats.documents import sha256
from veilpress.formats.index import Index, copy_key
from veilpress.publish.open_data.standing import Product, products
from veilpress.stores.base import Store

_KINDS = ("tables", "local")
"""Those whose tables hold figures for a period. Synthetic rows make no series."""


def long_csv_path(dataset: str, product: str, table: str) -> str:
    """No name in a spec has a hyphen, so this is no dataset's folder and no other table's file."""
    return f"open-data/{dataset}-{product}-{table}-all-periods.csv"


def long_digests(public: Store, index: Index, before: Index | None) -> dict[str, str]:
    """The SHA-256 of each of an index's long files. Those of the version `before` hold if no release has changed."""
    earlier = {each.folder: each for each in products(public, before)} if before else {}
    found = {}
    for name, (product, table) in _candidates(public, index).items():
        if before and name in before.files and earlier.get(product.folder) == product:
            found[name] = before.files[name]
        elif content := _made(product, table):
            found[name] = sha256(content)
    return found


def long_names(public: Store, index: Index) -> set[str]:
    return _candidates(public, index).keys() & index.files.keys()


def show_long_files(public: Store, index: Index) -> bool:
    """Write what differs from the index, and delete what it no longer has. False if a file cannot be made again.

    Each file is read before it is seen that the index is still the latest, so it never replaces a later one.
    """
    for name, (product, table) in _candidates(public, index).items():
        present = public.get(name)
        while (None if present is None else sha256(present)) != index.files.get(name):
            content = _made(product, table) if name in index.files else None
            if public.exists(copy_key(index.number + 1)):
                return True
            if name not in index.files:
                public.delete(name)
                break
            if content is None or sha256(content) != index.files[name]:
                return False
            if public.swap(name, present, content):
                break
            present = public.get(name)
    return True


def _candidates(public: Store, index: Index) -> dict[str, tuple[Product, str]]:
    return {
        long_csv_path(product.listings[0].dataset, product.listings[0].product, table): (product, table)
        for product in products(public, index)
        if any(listing.kind in _KINDS for listing in product.listings)
        for table in product.tables
    }


def _made(product: Product, table: str) -> bytes | None:
    from veilpress.publish.open_data.long_csv import long_csv  # It loads Arrow, which a renewal can do without.

    return long_csv(product, table)
