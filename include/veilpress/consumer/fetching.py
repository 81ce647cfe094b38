"""Choosing one table of a store, and reading it verified."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from importlib.util import find_spec
from typing import TYPE_CHECKING, Literal

from veilpress.consumer import checks
from veilpress.consumer.caches import past_caches
from veilpress.consumer.checks import Seen
from veilpress.consumer.repository import Repository, VerifiedRelease, locate, trusted_key
from veilpress.consumer.state import State, recall, remember
from veilpress.consumer.verifying import open_release, standing_release
from veilpress.errors import UsageError
from veilpress.formats.documents import now
from veilpress.formats.index import Index, Listing
from veilpress.formats.manifest import MANIFEST, Manifest
from veilpress.progress import log
from veilpress.signing.keys import PublicKey
from veilpress.spec.release_id import SUPPLEMENT, ReleaseId, supplement_of
from veilpress.stores.base import Readable

if TYPE_CHECKING:
    import pandas as pd

Form = Literal["csv", "parquet", "xlsx"]


@dataclass(frozen=True)
class Choice:
    dataset: str | None = None
    product: str | None = None
    period: str | None = None
    revision: int | None = None
    table: str | None = None


@dataclass(frozen=True)
class Fetched:
    manifest: Manifest
    name: str
    content: bytes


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
    if not (find_spec("pandas") and find_spec("pyarrow")):
        raise UsageError("A DataFrame needs pandas and pyarrow. Install them, or fetch a file with the command.")
    from veilpress.formats.parquet import from_parquet

    fetched = fetch_file(url, key, Choice(dataset, product, period, revision, table), "parquet", state, options)
    frame: pd.DataFrame = from_parquet(fetched.content).to_pandas()
    frame.attrs["veilpress"] = fetched.manifest.facts | {"table": fetched.name.removesuffix(".parquet")}
    return frame


def fetch_file(
    url: str | os.PathLike[str],
    key: str | os.PathLike[str],
    choice: Choice,
    form: Form,
    state: str | os.PathLike[str] | None = None,
    options: Mapping[str, str] | None = None,
) -> Fetched:
    """A table's file, or the workbook of all the release's tables, as it was signed."""
    trusted, before = trusted_key(key), recall(state)
    store, path = locate(url, options)

    def read() -> tuple[Fetched, Seen | None]:
        release, repository = _release(store, path, trusted, choice, before.seen)
        name = _file(release.manifest, choice.table, form)
        fetched = Fetched(release.manifest, name, release.read(name))
        if repository and form == "xlsx":
            _note_supplement(repository.history.index, ReleaseId.from_path(release.manifest.path))
        return fetched, repository.seen if repository else None

    (fetched, seen), notes = past_caches(store, read)
    for note in notes:
        log.warning("note: %s", note)
    remember(state, State(seen, before.files))
    return fetched


def _release(
    store: Readable, path: str | None, trusted: PublicKey, choice: Choice, seen: Seen | None
) -> tuple[VerifiedRelease, Repository | None]:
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
    return release, repository


def _note_supplement(index: Index, release: ReleaseId) -> None:
    """A signed workbook never changes, so it may lack an indicator, or hold one that was corrected since."""
    own = (release.dataset, release.product, str(release.period))
    standing = [
        each
        for each in index.releases
        if (each.dataset, each.product.removesuffix(supplement_of("")), each.period) == own and not each.withdrawn
    ]
    if standing and (last := standing[-1]).kind == SUPPLEMENT:
        log.warning(
            "note: This workbook lacks what was added or corrected since: %s. For that, fetch --product %s.",
            *(", ".join(last.tables), last.product),
        )


def _file(manifest: Manifest, table: str | None, form: Form) -> str:
    if form != "xlsx":
        return f"{_one('table', table, manifest.tables, manifest.path)}.{form}"
    if table is not None:
        _one("table", table, manifest.tables, manifest.path)
    for name in manifest.files:
        if name.endswith(".xlsx"):
            return name
    raise UsageError(
        f"{manifest.path} was published without a workbook. Give --output a name that ends in .csv or .parquet."
    )


def _latest(index: Index, choice: Choice) -> str:
    """Where there is no choice to make, none is asked for. A release that is withdrawn is chosen only if all are."""
    found = [each for each in index.releases if each.tables]
    found = _with_supplements([each for each in found if choice.table in each.tables] or found, choice)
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
    found = [each for place, each in enumerate(found) if not _is_overtaken(each, found[place + 1 :])]
    return max(found, key=_precedence).path


def _with_supplements(found: list[Listing], choice: Choice) -> list[Listing]:
    """A supplement counts as a part of its product for whoever names one of its tables, and no revision."""
    if any(each.product == choice.product for each in found if each.kind == SUPPLEMENT):
        return found
    if choice.table is None or choice.revision is not None:
        return [each for each in found if each.kind != SUPPLEMENT] or found
    ending = supplement_of("")
    return [
        replace(each, product=each.product.removesuffix(ending)) if each.kind == SUPPLEMENT else each for each in found
    ]


def _is_overtaken(listing: Listing, later: Sequence[Listing]) -> bool:
    """Whether it is a supplement, and its period has had another release since."""
    return listing.kind == SUPPLEMENT and any(each.period == listing.period and not each.withdrawn for each in later)


def _precedence(listing: Listing) -> tuple[object, ...]:
    release = ReleaseId.from_path(listing.path)
    return not listing.withdrawn, release.period, listing.kind == SUPPLEMENT, release.revision


def _one(what: str, wanted: str | None, present: Sequence[str], owner: str) -> str:
    names = list(dict.fromkeys(present))
    if not names:
        raise UsageError(f"{owner} has no tables.")
    if wanted is None and len(names) > 1:
        raise UsageError(f"{owner} has more than one {what}. Choose with --{what}: {', '.join(names)}.")
    if wanted is not None and wanted not in names:
        raise UsageError(f'{owner} has no {what} "{wanted}". It has: {", ".join(names)}.')
    return wanted or names[0]
