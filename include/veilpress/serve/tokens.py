"""Bearer tokens. Only a token's hash is kept; it has 256 random bits, so a fast hash is enough."""

import re
import secrets
from dataclasses import asdict, dataclass
from datetime import timedelta

from veilpress.errors import UsageError
from veilpress.formats.documents import now, sha256, stamp
from veilpress.serve.register import Records
from veilpress.serve.served import Served

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.@-]{0,62}")
_MOST_DAYS = 36_500


@dataclass(frozen=True)
class Token:
    name: str
    digest: str
    per_minute: int
    issued: str
    expires: str | None = None
    revoked: str | None = None

    @property
    def state(self) -> str:
        if self.revoked:
            return "revoked"
        return "expired" if self.expires and self.expires <= stamp(now()) else "valid"


def digest_of(secret: str) -> str:
    return sha256(secret.encode())


class Tokens:
    def __init__(self, served: Served) -> None:
        self._served, self._register = served, served.register("tokens")

    def all(self) -> list[Token]:
        return [Token(**record) for record in self._register.read()]

    def issue(self, name: str, per_minute: int, days: int | None) -> str:
        """The secret, which cannot be had again."""
        if not _NAME.fullmatch(name):
            raise UsageError("A token's name has up to 63 letters, digits and any of _ . @ -. Choose another.")
        if not 1 <= per_minute <= 10**9 or not (days is None or 1 <= days <= _MOST_DAYS):
            raise UsageError(f"--per-minute is from 1 to 1,000,000,000, and --days from 1 to {_MOST_DAYS:,}.")
        secret = f"vp_{secrets.token_urlsafe(32)}"
        expires = stamp(now() + timedelta(days)) if days else None
        token = Token(name, digest_of(secret), per_minute, stamp(now()), expires)

        def added(records: Records) -> Records:
            # The access log knows a token by its name, so a name is never used twice.
            if any(record["name"] == name for record in records):
                raise UsageError(f'{self._served} has or had a token "{name}". Choose another name.')
            return [*records, asdict(token)]

        self._register.change(added)
        return secret

    def revoke(self, name: str) -> None:
        def revoked(records: Records) -> Records:
            if all(record["name"] != name for record in records):
                raise UsageError(f'{self._served} has no token of that name. See "veilpress model tokens".')
            return [
                record | {"revoked": record["revoked"] or stamp(now())} if record["name"] == name else record
                for record in records
            ]

        self._register.change(revoked)
