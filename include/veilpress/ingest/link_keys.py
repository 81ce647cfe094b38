"""What a linked column needs to know of each row. Every function here works row by row."""

from functools import partial

import numpy as np
import pyarrow as pa

from veilpress.ingest import dates, hashing
from veilpress.ingest.values import Values
from veilpress.spec.dataset import Spec
from veilpress.spec.links import Link
from veilpress.text.spelling import Mask


def keys_of(link: Link, values: Values, spec: Spec) -> dict[str, pa.Array]:
    """Null where a cell is missing. Without the first, a row takes no part. Dates are days since 1970."""
    if stays := link.readmission:
        admitted, discharged = _days(values, stays.admitted), _days(values, stays.discharged)
        found = {"admitted": admitted, "discharged": np.where(admitted <= discharged, discharged, np.nan)}
        conditions = {"is_index": stays.index, "counts": stays.counts}
        every = pa.array(np.ones(len(admitted), bool))
        held = {key: values.holds(each) if each else every for key, each in conditions.items()}
        return {key: pa.array(each, from_pandas=True) for key, each in found.items()} | held
    if link.followed:
        measures = {"value": link.compared, "main": link.followed.main}
        found = {key: pa.array(values.measure(name), from_pandas=True) for key, name in measures.items() if name}
        return {"person": _person(values, link.followed.id)} | found
    by = link.first or link.latest
    assert by
    return {"rank": pa.array(values.measure(by) if by in spec.measures else _days(values, by), from_pandas=True)}


def lacks_keys(link: Link, values: Values, spec: Spec) -> Mask:
    return np.asarray(np.logical_or.reduce([is_null(each) for each in keys_of(link, values, spec).values()]))


def is_null(cells: pa.Array) -> Mask:
    return np.asarray(cells.is_null())


def _days(values: Values, name: str) -> np.typing.NDArray[np.float64]:
    days = dates.without_placeholders(partial(values.dates, name), 0)
    return np.where(np.isnat(days), np.nan, days.view(np.int64))


def _person(values: Values, names: tuple[str, ...]) -> pa.Array:
    """A hash of the ids, the same whether a file has them as integers or as text. Units are never compared by it."""
    columns = [values.ids(name) for name in names]
    hashes = np.zeros(len(columns[0]), np.uint64)
    for name, ids in zip(names, columns, strict=True):
        hashes += hashing.of_texts(ids.cast(pa.string()).fill_null(""), hashing.seed(b"person", name))
    return pa.array(hashes, mask=np.logical_or.reduce([is_null(ids) for ids in columns]))
