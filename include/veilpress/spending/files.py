"""An account's spending files in the private store: their names, their digests and their deletion.

Each attempt at a turn writes under names of its own, so nothing is ever replaced. A file counts only if a turn in the
ledger has its digest. The digest is keyed, so a record is also refused under another secret than its pseudonyms'.
"""

import hashlib
import hmac
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from io import BufferedReader
from pathlib import Path
from typing import Literal

from veilpress.charge.turns import Turn, TurnHistory
from veilpress.errors import UnavailableError
from veilpress.home import SECRETS, Home
from veilpress.spec.release_id import ReleaseId

FOLDER = "spending/"
SECRET = "spending"

Content = Literal["record", "weights"]

_NAME = re.compile(r"(\d+)-[0-9a-f]+\.(record|weights)\.parquet")


class SpendingFiles:
    def __init__(self, home: Home, account: str) -> None:
        self.home, self.account = home, account

    @property
    def pseudonym_key(self) -> bytes:
        """Each account has its own, so two accounts' records cannot be joined without the secret."""
        return self._derived_key("pseudonyms")

    def key(self, number: int, attempt: str, content: Content) -> str:
        return f"{FOLDER}{self.account}/{number:06d}-{attempt}.{content}.parquet"

    def url(self, turn: Turn, content: Content) -> str:
        return self.home.private.url(self.key(turn.number, turn.attempt, content))

    def numbers(self) -> dict[str, int]:
        """The key of each file, with the number of the turn that it was written for."""
        folder = f"{FOLDER}{self.account}/"
        named = ((key, _NAME.fullmatch(key.removeprefix(folder))) for key in self.home.private.keys(folder))
        return {key: int(name[1]) for key, name in named if name}

    def store(self, number: int, attempt: str, content: Content, file: Path) -> str:
        """Its digest, for the turn."""
        self.home.private.put(self.key(number, attempt, content), file)
        with file.open("rb") as opened:
            return self._digest(opened)

    @contextmanager
    def open(self, turn: Turn, content: Content) -> Iterator[BufferedReader | None]:
        """None if it is gone or changed. It stays readable if a faster worker deletes it meanwhile."""
        private, key = self.home.private, self.key(turn.number, turn.attempt, content)
        with ExitStack() as stack:
            try:
                file = stack.enter_context(stack.enter_context(private.local(key)).open("rb"))
            except (UnavailableError, FileNotFoundError):
                if private.exists(key):
                    raise
                file = None
            is_intact = file and self._had_secret() and self._digest(file) == getattr(turn, content)
            yield file if is_intact else None

    def is_intact(self, turn: Turn, content: Content) -> bool:
        with self.open(turn, content) as file:
            return file is not None

    def sweep(self, is_finished: Callable[[ReleaseId], bool]) -> None:
        """Delete superseded records, the weights of finished releases, and the files of attempts that lost.

        An attempt at a later number than the latest turn's may yet win, so its files stay.
        """
        if not (numbers := self.numbers()):
            return
        history = self.home.ledger.turns(self.account)
        if (latest := history.latest) is None:
            return
        spare = {key for key, number in numbers.items() if number <= latest.number}
        spare.discard(self.key(latest.number, latest.attempt, "record"))
        for turn in history.turns:
            weights = self.key(turn.number, turn.attempt, "weights")
            if weights in spare and turn.release and not is_finished(turn.release):
                spare.remove(weights)
        # An older record may have been put back because the latest is lost, and a write-off starts from it.
        if (older := spare & self._records(history)) and not self.is_intact(latest, "record"):
            spare -= older
        for key in sorted(spare):
            self.home.private.delete(key)

    def _records(self, history: TurnHistory) -> set[str]:
        return {self.key(turn.number, turn.attempt, "record") for turn in history.turns}

    def _had_secret(self) -> bool:
        """False after a rebuild has given it up. Reading must not make a new one."""
        return self.home.private.exists(SECRETS + SECRET) or SECRET in self.home.known_secrets()

    def _digest(self, file: BufferedReader) -> str:
        plain = hashlib.file_digest(file, "sha256").digest()
        return hmac.new(self._derived_key("digests"), plain, "sha256").hexdigest()

    def _derived_key(self, purpose: str) -> bytes:
        return hmac.digest(self._secret, f"{purpose} {self.account}".encode(), "sha256")

    @cached_property
    def _secret(self) -> bytes:
        return self.home.secret(SECRET)
