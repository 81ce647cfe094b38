"""Reaching a Spark cluster, and running tasks there so that a failure gives no row away.

Spark copies a failed task's traceback into the driver's log, and a library's message may quote a value. So each task
is `guarded`: of an unforeseen error, only its type and its line of code leave the executor.
"""

import atexit
import os
import re
import secrets
import socket
import threading
import traceback
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from veilpress import __version__, errors
from veilpress.errors import UnavailableError, UsageError, VeilpressError
from veilpress.stores import open_store
from veilpress.stores.base import Store
from veilpress.stores.names import SCRATCH
from veilpress.stores.place import Place

Item = TypeVar("Item")
T = TypeVar("T")

_CONNECT_SECONDS = 5
_DEFAULTS = {"spark.app.name": "veilpress", "spark.ui.enabled": "false", "spark.ui.showConsoleProgress": "false"}
_SEALED = re.compile(r"veilpress-error:(\w+):([0-9a-f]+):")


class _TaskError(Exception):
    """Carries an error that may be shown through Spark, which keeps only its text."""


def private_store(place: Place) -> Store:
    return open_store(place.url, place.options, secret=True)


def spark_context() -> Any:
    """The process's running context, or else a new one at `VEILPRESS_SPARK_MASTER` or Spark's own `spark.master`."""
    try:
        from pyspark import SparkConf, SparkContext
    except ImportError:
        raise UsageError(
            'The spec says "engine: spark", and PySpark is not installed. Install the extra "spark", '
            'or write "engine: local".'
        ) from None
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")  # No task uses its pandas API.
    if SparkContext._active_spark_context is not None:
        return SparkContext._active_spark_context
    master = os.environ.get("VEILPRESS_SPARK_MASTER", "")
    _check_answers(master)
    try:
        SparkContext._ensure_initialized()  # Only a running JVM has read spark-defaults.conf.
    except Exception:
        raise UsageError("Spark's driver did not start. Install Java 17 or later, or set JAVA_HOME.") from None
    settings = SparkConf().setMaster(master) if master else SparkConf()
    for key, value in _DEFAULTS.items():
        settings.setIfMissing(key, value)
    if settings.get("spark.master", "local").startswith("local"):
        settings.setIfMissing("spark.driver.host", "127.0.0.1")
    try:
        context = SparkContext(conf=settings)
    except Exception:
        raise UnavailableError(
            "The Spark cluster did not take the application; Spark's own lines above say why. "
            "Check VEILPRESS_SPARK_MASTER and spark-defaults.conf, and run the same command again."
        ) from None
    context.setLogLevel("ERROR")
    atexit.register(context.stop)  # Then executors delete their shuffle files before the command returns.
    return context


def check_cluster(private: Place) -> None:
    """Fail unless an executor answers in time, has this version of Veilpress, and shares the private store."""
    context, store, probe = spark_context(), private_store(private), f"{SCRATCH}-spark/{secrets.token_hex(16)}"

    def look(_: int) -> tuple[str | None, bool]:
        """It may name nothing of Veilpress from outside itself, or an executor without it could not load it."""
        try:
            import veilpress.errors
            import veilpress.stores
        except ImportError:
            return None, False
        with suppress(veilpress.errors.VeilpressError):
            return veilpress.__version__, veilpress.stores.open_store(url, options).exists(probe)
        return veilpress.__version__, False

    url, options = private.url, dict(private.options)
    store.put(probe, b"")
    try:
        with _within(context, _patience()), explained():
            [(version, shares)] = context.parallelize([0], 1).map(look).collect()
    finally:
        store.delete(probe)
    if version != __version__:
        raise UsageError(
            f"Spark's executors have {f'Veilpress {version}' if version else 'no Veilpress'}. Install Veilpress "
            f"{__version__} for them, and point PYSPARK_PYTHON at its Python."
        )
    if not shares:
        raise UsageError(
            f"Spark's executors cannot read the private store {store.url()}. Put it on S3, or on a folder that they "
            "all mount at the same path as the same user."
        )


def guarded(task: Callable[[int, Iterable[Item]], Iterable[T]]) -> Callable[[int, Iterable[Item]], Iterator[T]]:
    """A task for `mapPartitionsWithIndex`."""

    def run(partition: int, items: Iterable[Item]) -> Iterator[T]:
        try:
            yield from task(partition, items)
            return
        except _TaskError:
            raise
        except VeilpressError as error:
            shown = error
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            ours = [frame for frame in frames if Path(frame.filename).is_relative_to(Path(__file__).parent)][-1]
            shown = VeilpressError(
                f"A Spark task failed with {type(error).__name__} at {Path(ours.filename).name}:{ours.lineno}. Its "
                "message is withheld, because it may quote a row. Running the same command again costs nothing more."
            )
        kind = next(each for each in type(shown).__mro__ if each.__module__ == errors.__name__)
        # Raised outside the handlers, so that the first error is not chained to it.
        raise _TaskError(f"veilpress-error:{kind.__name__}:{str(shown).encode().hex()}:")

    return run


@contextmanager
def explained() -> Iterator[None]:
    """Turn a failed Spark job into the error that its task raised, or else into a fault of the cluster."""
    from py4j.protocol import Py4JError  # type: ignore[import-untyped]
    from pyspark.errors import PySparkException

    try:
        yield
    except (Py4JError, PySparkException, ConnectionError) as failure:
        if sealed := _SEALED.search(str(failure)):
            raise getattr(errors, sealed[1])(bytes.fromhex(sealed[2]).decode()) from None
        raise UnavailableError(
            "A Spark job failed; Spark's own log says why. Check that the executors have enough memory and the "
            "driver's version of Python (PYSPARK_PYTHON). Running the same command again costs nothing more."
        ) from None


def _patience() -> float:
    try:
        return float(os.environ.get("VEILPRESS_SPARK_WAIT") or 300)
    except ValueError:
        raise UsageError("VEILPRESS_SPARK_WAIT is a number of seconds, such as 300.") from None


@contextmanager
def _within(context: Any, seconds: float) -> Iterator[None]:
    """Spark would wait for a free executor for ever."""
    tag, late = f"veilpress-{secrets.token_hex(4)}", threading.Event()

    def give_up() -> None:
        while not ended.wait(0.2 if late.is_set() else seconds):  # The job may not have been submitted yet.
            late.set()
            context.cancelJobsWithTag(tag)

    ended = threading.Event()
    context.addJobTag(tag)
    threading.Thread(target=give_up, daemon=True).start()
    try:
        yield
    except UnavailableError:
        if late.is_set():
            raise UnavailableError(
                f"No Spark executor answered within {seconds:g} s. Free some, or raise VEILPRESS_SPARK_WAIT."
            ) from None
        raise
    finally:
        ended.set()
        with suppress(Exception):  # The JVM may be what failed.
            context.removeJobTag(tag)


def _check_answers(master: str) -> None:
    """Spark itself takes a minute to give up on a standalone master."""
    if not master.startswith("spark://"):
        return
    for address in master.removeprefix("spark://").split(","):
        host, _, port = address.rpartition(":")
        if not (host and port.isdecimal() and int(port) < 2**16):
            raise UsageError("Write VEILPRESS_SPARK_MASTER like spark://HOST:7077.")
        with suppress(OSError), socket.create_connection((host.strip("[]"), int(port)), _CONNECT_SECONDS):
            return
    raise UnavailableError(
        f"The Spark master {master} cannot be reached. Start it or correct VEILPRESS_SPARK_MASTER, and run the same "
        "command again."
    )
