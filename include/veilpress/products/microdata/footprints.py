"""What each recipient has been given: who was in which class. It is kept in the private store, and never deleted.

A footprint holds keyed hashes, class numbers and the ranks of sensitive values. A recipient's footprints are numbered,
and each is written once. So whoever writes number n has seen all before it, and of two releases that run at once the
second is checked against the first.
"""

import hashlib
import json
from dataclasses import asdict, dataclass
from functools import cached_property

import numpy as np

from veilpress.arrays import Integers, pack
from veilpress.errors import UnavailableError
from veilpress.products.microdata.columns import Columns
from veilpress.products.microdata.grouping import numbered, ranks, scrambled
from veilpress.spec.release_id import ReleaseId
from veilpress.stores.arrays import read_arrays
from veilpress.stores.base import Store

UNIT = "unit"
IDENTIFIER = "identifier"
VALUES = "values"

_ARRAYS = ("tokens", "classes", "sensitive")


@dataclass(frozen=True)
class Terms:
    release: str
    basis: str
    """A digest of the rows and the plan, by which a retry knows its own footprint."""
    generation: int
    """Of the recipient's pseudonym key."""
    k: int
    l: int  # noqa: E741
    generalised: list[str]
    exact: list[str]
    marks: list[list[str]]
    """The ways to know a unit again, best first: `UNIT`, `IDENTIFIER` or `VALUES`, and then the columns."""

    def is_of_same_extract(self, other: "Terms") -> bool:
        own, theirs = ReleaseId.from_path(self.release), ReleaseId.from_path(other.release)
        return (own.dataset, own.period) == (theirs.dataset, theirs.period)


@dataclass(frozen=True)
class Footprint:
    """The arrays' last axis is the released rows."""

    terms: Terms
    tokens: Integers
    """By mark."""
    classes: Integers
    sensitive: Integers
    """By column."""


@dataclass(frozen=True)
class Marks:
    """Tokens by which the units of a snapshot are known in other snapshots."""

    columns: Columns
    key: bytes

    @cached_property
    def available(self) -> list[list[str]]:
        spec, columns = self.columns.spec, self.columns
        if spec.unit != "row":
            return [[UNIT]]
        names = [name for name in columns.product.identifiers if len(columns.raw(name).unique()) == len(columns)]
        return [*([IDENTIFIER, name] for name in names), [VALUES, *sorted([*spec.code_lists, *spec.measures])]]

    def tokens(self, mark: list[str]) -> Integers | None:
        """A token for each row, if this snapshot has what the mark needs."""
        if (found := self._made.get(tuple(mark))) is not None:
            return found
        kind, *names = mark
        if kind == UNIT and self.columns.spec.unit != "row":
            names = [self.columns.spec.unit_name]
        elif kind == UNIT or not set(names) <= set(self.columns.snapshot.column_names):
            return None
        tokens = np.zeros(len(self.columns), np.int64)
        for name in names:
            tokens = scrambled(tokens + self._hashes(name))
        if kind == VALUES:  # Equal rows are different units, and it does not matter which is which.
            tokens = scrambled(tokens + ranks(numbered(tokens)))
        return self._made.setdefault(tuple(mark), tokens)

    @cached_property
    def _made(self) -> dict[tuple[str, ...], Integers]:
        return {}

    def _hashes(self, name: str) -> Integers:
        values = self.columns.raw(name).dictionary_encode(null_encoding="encode")
        digests = (
            hashlib.blake2b(repr(value).encode(), key=self.key, digest_size=8).digest()
            for value in values.dictionary.to_pylist()
        )
        return np.frombuffer(b"".join(digests), "<i8").take(np.asarray(values.indices))


@dataclass(frozen=True)
class Footprints:
    """Those of one recipient in one account, whatever the dataset or the product."""

    private: Store
    account: str
    recipient: str

    def read(self) -> list[Footprint]:
        found = []
        for number in range(len(self.private.keys(self._folder))):
            arrays = read_arrays(self.private, self._key(number))
            if arrays is None:
                raise UnavailableError(
                    f'{self.private.url(self._key(number))} is gone, so what "{self.recipient}" already has is '
                    "unknown. Restore it from a back-up."
                )
            terms = Terms(**json.loads(str(arrays["terms"])))
            found.append(Footprint(terms, *(arrays[name].astype(np.int64) for name in _ARRAYS)))
        return found

    def claim(self, number: int, footprint: Footprint) -> bool:
        """Add a footprint that was checked against the `number` before it, unless another has come since."""
        arrays = {"terms": np.array(json.dumps(asdict(footprint.terms))), "tokens": footprint.tokens}
        arrays |= {"classes": footprint.classes.astype(np.int32), "sensitive": footprint.sensitive.astype(np.int32)}
        return self.private.create(self._key(number), pack(arrays))

    @property
    def _folder(self) -> str:
        return f"microdata/footprints/{self.account}/{self.recipient}/"

    def _key(self, number: int) -> str:
        return f"{self._folder}{number + 1:06}.npz"
