"""A file in which a consumer remembers a store: to notice if it goes back as a whole, and to read only what is new."""

import json
import os
import zlib
from base64 import b64decode, b64encode
from dataclasses import asdict, dataclass, field
from pathlib import Path

from veilpress.consumer.checks import Seen, Start
from veilpress.consumer.rereading import Known
from veilpress.errors import UsageError
from veilpress.formats.documents import FORMAT, encode, readable


@dataclass(frozen=True)
class State:
    seen: Seen | None = None
    files: dict[str, Known] = field(default_factory=dict)
    """By URL, since another server's tags mean something else."""


def recall(path: str | os.PathLike[str] | None) -> State:
    """Version 0.1.0 wrote only `number` and `sha256`, and ignores the rest."""
    if path is None or not Path(path).exists():
        return State()
    try:
        document = readable(json.loads(Path(path).read_bytes()), str(path))
        start = Start(**document["start"]) if document.get("start") else None
        files = {
            url: Known(tag, digest, packed and zlib.decompress(b64decode(packed)))
            for url, (tag, digest, packed) in document.get("files", {}).items()
        }
        return State(Seen(int(document["number"]), document["sha256"], start), files)
    except (ValueError, LookupError, TypeError, AttributeError, OSError, zlib.error):
        raise UsageError(f"{path} is not a state file of Veilpress. Name another file, or delete it.") from None


def remember(path: str | os.PathLike[str] | None, state: State) -> None:
    if path is None or state.seen is None:
        return
    before = recall(path)
    if before.seen and (before.seen.number > state.seen.number or before == state):
        return
    files = {
        url: (known.tag, known.sha256, b64encode(zlib.compress(known.content)).decode() if known.content else None)
        for url, known in state.files.items()
    }
    file = Path(path)
    draft = file.with_name(f".{file.name}.{os.getpid()}")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(encode({"format": FORMAT, **asdict(state.seen), "files": files}))
        draft.replace(file)
    except OSError as error:
        raise UsageError(f"The state file {file} cannot be written ({error.strerror}).") from None
