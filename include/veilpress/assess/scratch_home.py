"""A throw-away deployment, with a ledger, stores and a key of its own."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from veilpress.home import Home
from veilpress.pipeline.setup import initialise
from veilpress.progress import log
from veilpress.scratch import scratch_folder


@contextmanager
def scratch_home() -> Iterator[Home]:
    level = log.level
    log.setLevel(logging.ERROR)  # Its steps would read like those of a real release.
    try:
        with scratch_folder() as folder:
            home = Home.from_environment({"VEILPRESS_HOME": str(folder)})
            initialise(home)
            yield home
    finally:
        log.setLevel(level)
