"""Great Expectations in a process of its own, which answers one line of JSON with another and ends with its parent.

There its slow import overlaps the reading of the extract, where a thread would hold the interpreter's lock; its logs
and warnings, which quote values, go nowhere; and it can be spared the libraries that it would import for nothing.
"""

import atexit
import gc
import json
import os
import subprocess
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from veilpress.errors import UnavailableError
from veilpress.validate import importing

_lock = threading.RLock()
_workers: dict[int, "subprocess.Popen[bytes]"] = {}
"""By the id of the process that started it, so that a fork does not use its parent's."""


def start() -> "subprocess.Popen[bytes]":
    with _lock:
        if os.getpid() in _workers and _workers[os.getpid()].poll() is not None:
            _stop()
        if os.getpid() not in _workers:
            path = os.pathsep.join(filter(None, sys.path))  # Airflow adds to it as it runs.
            _workers[os.getpid()] = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=os.environ | {"PYTHONPATH": path, "OPENBLAS_NUM_THREADS": "1", "GX_ANALYTICS_ENABLED": "false"},
            )
        return _workers[os.getpid()]


def ask(request: Mapping[str, Any]) -> dict[str, Any]:
    with _lock:
        worker, reply = start(), None
        assert worker.stdin is not None
        assert worker.stdout is not None
        try:
            with suppress(OSError, ValueError):
                worker.stdin.write(json.dumps(request).encode() + b"\n")
                worker.stdin.flush()
                reply = json.loads(worker.stdout.readline())
        finally:
            if reply is None:  # A late answer must never be taken for that of the next request.
                _stop()
    if reply is None or "crash" in reply:
        raise UnavailableError(
            f"Great Expectations stopped ({reply['crash'] if reply else 'out of memory, or not installed'}). "
            "Nothing was charged. Mend that, and run the command again."
        )
    return dict(reply)


@atexit.register
def _stop() -> None:
    if worker := _workers.pop(os.getpid(), None):
        with suppress(OSError), worker:
            worker.kill()


def _serve() -> None:
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    gc.disable()  # Importing makes many objects and little garbage.
    importing.prepare()
    from veilpress.validate import runner

    runner.open_context()
    gc.freeze()
    gc.enable()
    for line in sys.stdin:
        try:
            reply = runner.answer(json.loads(line))
        except Exception as error:
            reply = {"crash": type(error).__name__}
        print(json.dumps(reply), file=replies, flush=True)
    os._exit(0)


if __name__ == "__main__":
    _serve()
