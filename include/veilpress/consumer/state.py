"""A file in which a consumer remembers the index, so as to notice a store that goes back as a whole."""

import json
import os
from dataclasses import asdict
from pathlib import Path

from veilpress.consumer.checks import Seen
from veilpress.errors import UsageError
from veilpress.formats.documents import FORMAT, encode, readable


def recall(state: str | os.PathLike[str] | None) -> Seen | None:
    if state is None or not Path(state).exists():
        return None
    try:
        document = readable(json.loads(Path(state).read_bytes()), str(state))
        return Seen(int(document["number"]), document["sha256"])
    except (ValueError, LookupError, TypeError, OSError):
        raise UsageError(f"{state} is not a state file of Veilpress. Name another file, or delete it.") from None


def remember(state: str | os.PathLike[str] | None, seen: Seen) -> None:
    if state is None or ((before := recall(state)) and before.number >= seen.number):
        return
    path = Path(state)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(encode({"format": FORMAT, **asdict(seen)}))
        draft.replace(path)
    except OSError as error:
        raise UsageError(f"The state file {path} cannot be written ({error.strerror}).") from None
