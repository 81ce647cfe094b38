"""Running the real commands in a throwaway home, with an earlier run's noisy answers, and noting all that shows.

It changes the environment and the standard streams of the whole process, so it is for the command line alone.
"""

import os
import re
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any
from unittest.mock import patch

from veilpress.assess.transcript import Transcript, WatchedMeasurer
from veilpress.formats.mirror import FOLDER, Entry, Mirror
from veilpress.home import Home
from veilpress.measure.sampling import SamplingKey
from veilpress.pipeline import producers, reviewing
from veilpress.pipeline.setup import initialise
from veilpress.progress import log

Main = Callable[[Sequence[str]], int]
"""The `veilpress` command."""

_STDOUT, _STDERR = 1, 2
_FRESH_EACH_TIME = ("time", "follows", "manifest")
"""The mirror's fields that differ between any two runs."""


@dataclass
class Observed:
    """What some commands showed, one after another."""

    exit_codes: list[int] = field(default_factory=list)
    stdout: list[str] = field(default_factory=list)
    stderr: list[str] = field(default_factory=list)
    mirror: list[dict[str, Any]] = field(default_factory=list)
    transcripts: list[Transcript] = field(default_factory=list)

    def differences(self, other: "Observed") -> list[str]:
        parts = {
            "the exit code": (self.exit_codes, other.exit_codes),
            "standard output": (self.stdout, other.stdout),
            "standard error": (self.stderr, other.stderr),
            "the mirror's shape": (self.mirror, other.mirror),
        }
        return [name for name, (own, theirs) in parts.items() if own != theirs]


def observe(main: Main, commands: Iterator[Sequence[str]], answers: Transcript, key: SamplingKey) -> Observed:
    """Each command is asked for only when the one before has ended, so the extract can change in between."""
    seen = Observed()

    def watched(*arguments: Any, **keys: Any) -> WatchedMeasurer:
        measurer = WatchedMeasurer(answers, *arguments, **keys)
        seen.transcripts.append(measurer.transcript)
        return measurer

    with (
        _throwaway_home() as home,
        patch.multiple(producers, TrustedMeasurer=watched, SamplingKey=lambda _: key),
        # The review may warn the operator of a wrong extract, on exact data. A query never gets one.
        patch.object(reviewing, "review", return_value=None),
        patch.multiple(log, handlers=[], level=log.level, propagate=False),
    ):
        for words in commands:
            with _captured() as written:
                seen.exit_codes.append(main(words))
            stdout, stderr = (_without_names(text, home.folder) for text in written)
            seen.stdout.append(stdout)
            seen.stderr.append(stderr)
        for name in home.public.keys(FOLDER):
            lines = bytes(Mirror.parse(home.public.get(name) or b"", name).body).decode().splitlines()
            seen.mirror += ({**Entry(line).fields, **dict.fromkeys(_FRESH_EACH_TIME)} for line in lines)
    return seen


@contextmanager
def _throwaway_home() -> Iterator[Home]:
    """No setting of the real home is left in the environment, so nothing can reach its ledger or its stores."""
    others = {name: value for name, value in os.environ.items() if not name.startswith("VEILPRESS_")}
    with (
        TemporaryDirectory(prefix="veilpress-audit-") as folder,
        patch.dict(os.environ, others | {"VEILPRESS_HOME": folder}, clear=True),
    ):
        initialise(home := Home.from_environment())
        yield home


@contextmanager
def _captured() -> Iterator[list[str]]:
    """Standard output and error, down to the file descriptors. Each warning is added, however often it was given."""
    written: list[str] = []
    with ExitStack() as stack:
        files = [stack.enter_context(TemporaryFile("w+", 1, "utf-8", errors="replace")) for _ in range(2)]
        for stream, number, file in zip((sys.stdout, sys.stderr), (_STDOUT, _STDERR), files, strict=True):
            stream.flush()
            stack.callback(os.close, saved := os.dup(number))
            stack.callback(os.dup2, saved, number)
            os.dup2(file.fileno(), number)
        stack.enter_context(redirect_stdout(files[0]))
        stack.enter_context(redirect_stderr(files[1]))
        warned = stack.enter_context(warnings.catch_warnings(record=True, action="always"))
        for hidden in (DeprecationWarning, PendingDeprecationWarning, ImportWarning, ResourceWarning):
            warnings.simplefilter("ignore", hidden)  # As Python does by default.
        yield written
        files[1].writelines(f"{each.category.__name__}: {each.message}\n" for each in warned)
        for file in files:
            file.seek(0)
            written.append(file.read())


def _without_names(text: str, home: Path) -> str:
    """Without the home's folder, the names of private reports, and today's date, which may change between runs."""
    text = re.sub(r"/private/reports/\S+", "/private/reports/", text.replace(str(home), ""))
    return re.sub(r"(?<= on )\d{4}-\d\d-\d\d", "", text)
