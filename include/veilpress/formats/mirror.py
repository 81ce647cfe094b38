"""The public mirror of one account: `ledger/<account>.jsonl`. Nothing here reads or writes.

Each line but the last is an entry, and holds the SHA-256 of the line before it. The last line is the seal: a minisign
signature of all the bytes above it. Entries and seal are one object, so a reader never sees an unsigned state.

An entry has the fields in `PUBLIC_FIELDS` and no others. None depends on any row, except through a public manifest: the
publication of a release that is not public has null for its `manifest`.
"""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any, Self

from veilpress.errors import UsageError, VerificationError
from veilpress.signing.keyring import Keyring
from veilpress.signing.keys import PublicKey, Signer
from veilpress.spec.release_id import ReleaseId

FORMAT = 3
_FORMAT_OF = {"unit": 2, "reservation": 3}
"""Any other type is written in format 1, so that older readers can verify a mirror that needs nothing newer. A charge
that draws on the allowance has the reservation's format."""
FOLDER = "ledger/"

_CHAIN_FIELDS = frozenset({"format", "account", "position", "follows", "type", "date"})
PUBLIC_FIELDS = {
    "caps": _CHAIN_FIELDS | {"caps"},
    "charge": _CHAIN_FIELDS | {"release", "kind", "also_reads", "outside_promise", "cost", "rho", "loss"},
    "reservation": _CHAIN_FIELDS | {"rho", "loss"},
    "publication": _CHAIN_FIELDS | {"release", "manifest"},
    "withdrawal": _CHAIN_FIELDS | {"release"},
    "unit": _CHAIN_FIELDS | {"dataset", "unit", "was", "mixed_with"},
}


@dataclass(frozen=True)
class Head:
    """Where a chain ends."""

    length: int = 0
    hash: str = ""


@dataclass(frozen=True)
class Entry:
    line: str

    @classmethod
    def after(cls, head: Head, **fields: Any) -> Self:
        needs = "reservation" if "individual" in fields.get("cost", ()) else fields["type"]
        fields.update(format=_FORMAT_OF.get(needs, 1), position=head.length + 1, follows=head.hash)
        if fields.keys() != PUBLIC_FIELDS[fields["type"]]:
            raise ValueError("an entry has exactly the public fields of its type")
        return cls(canonical(fields))

    @cached_property
    def fields(self) -> Mapping[str, Any]:
        return dict(json.loads(self.line))

    @property
    def account(self) -> str:
        return str(self.fields["account"])

    @property
    def type(self) -> str:
        return str(self.fields["type"])

    @property
    def position(self) -> int:
        """From 1."""
        return int(self.fields["position"])

    @property
    def release(self) -> ReleaseId | None:
        return ReleaseId.from_path(self.fields["release"]) if "release" in self.fields else None

    @property
    def listed_manifest(self) -> str | None:
        """The manifest's SHA-256, if this is the publication of a release that the public index lists."""
        return self.fields.get("manifest")

    @property
    def hash(self) -> str:
        return hashlib.sha256(self.line.encode()).hexdigest()

    @property
    def head(self) -> Head:
        return Head(self.position, self.hash)

    def follows(self, head: Head) -> bool:
        return (self.position - 1, self.fields["follows"]) == (head.length, head.hash)


@dataclass(frozen=True)
class Mirror:
    """A mirror taken apart, and not yet verified."""

    account: str
    body: memoryview
    """The entries. A view, since copying a long mirror takes as long as hashing it."""
    signature: bytes
    head: Head

    @classmethod
    def empty(cls, account: str) -> Self:
        return cls(account, memoryview(b""), b"", Head())

    @classmethod
    def parse(cls, content: bytes, account: str) -> Self:
        """It reads only the last two lines, however long the mirror is."""
        seal_at = content.rfind(b"\n", 0, -1) + 1
        try:
            signature = json.loads(content[seal_at:])["signature"].encode()
            last = Entry(content[content.rfind(b"\n", 0, seal_at - 1) + 1 : seal_at - 1].decode())
            if content[seal_at:] == _seal_line(signature):
                return cls(account, memoryview(content)[:seal_at], signature, last.head)
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
            pass
        raise VerificationError(f"{mirror_key(account)} is cut short or damaged.")

    def is_signed_by(self, key: PublicKey) -> bool:
        return key.signed_hash(self._hashed.digest(), self.signature, mirror_key(self.account))

    def sealed_with(self, more: bytes, signer: Signer) -> bytes:
        """The stored form of these entries and some more. Only the new ones are hashed again."""
        hashed = self._hashed.copy()
        hashed.update(more)
        return b"".join((self.body, more, _seal_line(signer.sign_hash(hashed.digest(), mirror_key(self.account)))))

    @cached_property
    def _hashed(self) -> hashlib.blake2b:
        return hashlib.blake2b(self.body)


def mirror_key(account: str) -> str:
    return f"{FOLDER}{account}.jsonl"


def canonical(value: object) -> str:
    """One line of ASCII, the same for equal values."""
    return json.dumps(value, sort_keys=True, separators=(",", ":"), allow_nan=False)


def body_of(entries: Iterable[Entry]) -> bytes:
    return "".join(f"{entry.line}\n" for entry in entries).encode()


def verify_mirror(content: bytes, account: str, keyring: Keyring) -> list[Entry]:
    """The entries of an account's mirror, if a trusted key signed every byte and the chain is unbroken."""
    mirror = Mirror.parse(content, account)
    keyring.verify(bytes(mirror.body), mirror.signature, mirror_key(account))
    return read_entries(mirror)


def read_entries(mirror: Mirror) -> list[Entry]:
    """A mirror's entries, if their chain is unbroken, whoever signed them."""
    account, key = mirror.account, mirror_key(mirror.account)
    entries, head = [Entry(line) for line in bytes(mirror.body).decode(errors="replace").split("\n")[:-1]], Head()
    for entry in entries:
        try:
            if entry.fields["format"] > FORMAT:
                raise UsageError(f"{key} was written by a newer Veilpress. Upgrade this one.")
            holds = (
                entry.follows(head) and entry.account == account and entry.fields.keys() == PUBLIC_FIELDS[entry.type]
            )
        except (ValueError, LookupError, TypeError):
            holds = False
        if not holds:
            raise VerificationError(f"The chain in {key} breaks at line {head.length + 1}.")
        head = entry.head
    check_allowance(entries)
    return entries


def check_allowance(entries: Sequence[Entry]) -> None:
    """Fail unless an allowance is reserved once, before any charge draws on it, and is in every loss from then on."""
    if all(entry.fields["format"] < _FORMAT_OF["reservation"] for entry in entries):
        return
    allowance = spent = Fraction(0)
    for entry in (each for each in entries if each.type in ("reservation", "charge")):
        try:
            if entry.type == "reservation":
                is_first, allowance = not allowance, Fraction(entry.fields["rho"])
                holds = is_first and allowance > 0
            else:
                spent += Fraction(entry.fields["cost"]["rho"])
                holds = Fraction(entry.fields["cost"].get("individual", 0)) <= allowance
            holds = holds and entry.fields["loss"]["rho"] >= float(allowance + spent)
        except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError):
            holds = False
        if not holds:
            raise VerificationError(
                f"Line {entry.position} of {mirror_key(entry.account)} does not keep to the account's allowance."
            )


def _seal_line(signature: bytes) -> bytes:
    return f"{canonical({'type': 'seal', 'signature': signature.decode()})}\n".encode()
