"""Choosing one table of a store, and reading it verified."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from typing import TYPE_CHECKING

from veilpress.consumer import checks
from veilpress.consumer.repository import Repository, VerifiedRelease, locate, trusted_key
from veilpress.consumer.state import recall, remember
from veilpress.consumer.verifying import open_release, standing_release
from veilpress.errors import UsageError
from veilpress.formats.documents import now
from veilpress.formats.index import Index
from veilpress.formats.manifest import MANIFEST
from veilpress.spec.release_id import ReleaseId

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Choice:
    dataset: str | None = None
    product: str | None = None
    period: str | None = None
    revision: int | None = None
    table: str | None = None


def fetch(
    url: str | os.PathLike[str],
    key: str | os.PathLike[str],
    *,
    dataset: str | None = None,
    product: str | None = None,
    period: str | None = None,
    revision: int | None = None,
    table: str | None = None,
    state: str | os.PathLike[str] | None = None,
    options: Mapping[str, str] | None = None,
) -> "pd.DataFrame":
    """A verified table from a folder, `s3://` or HTTP(S): by default, of the latest release that is not withdrawn.

    The URL is a store's or one release's. `key`, `state` and `options` are as for `verify`. The frame's
    `attrs["veilpress"]` holds the manifest's facts: which release it is, its cost and its method.
    """
    release, name = choose(url, key, Choice(dataset, product, period, revision, table), state, options)
    frame: pd.DataFrame = release.table(name).to_pandas()
    frame.attrs["veilpress"] = release.manifest.facts | {"table": name}
    return frame


def choose(
    url: str | os.PathLike[str],
    key: str | os.PathLike[str],
    choice: Choice,
    state: str | os.PathLike[str] | None = None,
    options: Mapping[str, str] | None = None,
) -> tuple[VerifiedRelease, str]:
    """The release and the name of its table."""
    trusted, seen = trusted_key(key), recall(state)
    store, path = locate(url, options)
    repository: Repository | None
    if path or store.get(MANIFEST) is not None:
        release, repository = open_release(store, path, trusted, seen)
        named = release.manifest.facts
        for name, wanted in zip(("dataset", "product", "period", "revision"), astuple(choice), strict=False):
            if wanted is not None and str(wanted).upper() != str(named[name]).upper():
                raise UsageError(f"The URL names {release.manifest.path}. To choose a {name}, give the store's URL.")
    else:
        repository = Repository(store, trusted, seen=seen)
        checks.check_fresh(repository.history.index, now())
        release = standing_release(repository, _latest(repository.history.index, choice))
    if repository:
        remember(state, repository.history.seen)
    return release, _one("table", choice.table, release.manifest.tables, release.manifest.path)


def _latest(index: Index, choice: Choice) -> str:
    """Where there is no choice to make, none is asked for. A release that is withdrawn is chosen only if all are."""
    found = [each for each in index.releases if each.tables]
    found = [each for each in found if choice.table in each.tables] or found
    products = {(each.dataset, each.product) for each in found}
    found += [
        each for each in index.releases if each.lost and (not products or (each.dataset, each.product) in products)
    ]
    for name, wanted in (("dataset", choice.dataset), ("product", choice.product)):
        value = _one(name, wanted, [getattr(each, name) for each in found], "The store")
        found = [each for each in found if getattr(each, name) == value]
    for name, exact in (("period", choice.period), ("revision", choice.revision)):
        if exact is not None:
            value = _one(name, str(exact).upper(), [str(getattr(each, name)) for each in found], "The product")
            found = [each for each in found if str(getattr(each, name)) == value]
    return max(found, key=lambda each: (not each.withdrawn, ReleaseId.from_path(each.path))).path


def _one(what: str, wanted: str | None, present: Sequence[str], owner: str) -> str:
    names = list(dict.fromkeys(present))
    if not names:
        raise UsageError(f"{owner} has no tables.")
    if wanted is None and len(names) > 1:
        raise UsageError(f"{owner} has more than one {what}. Choose with --{what}: {', '.join(names)}.")
    if wanted is not None and wanted not in names:
        raise UsageError(f'{owner} has no {what} "{wanted}". It has: {", ".join(names)}.')
    return wanted or names[0]
