"""The `veilpress` command. Each subcommand is a module with `arguments` and `run`, imported only when it is used."""

import argparse
import gc
import importlib
import logging
import os
import sys
from collections.abc import Sequence

from veilpress import __version__
from veilpress.cli.bars import bars_on_a_terminal
from veilpress.errors import VeilpressError
from veilpress.faults import without_row_values
from veilpress.progress import log

COMMANDS = {
    "init": "make the home, the ledger and a signing key, or draft a spec",
    "check": "validate a spec and an extract; spends nothing",
    "release": "charge, measure, sign and publish a period, or a range of them",
    "budget": "show what is spent and what is left, or amend the caps",
    "ledger": "verify the ledger, or rebuild it and the stores after a loss",
    "doctor": "check the ledger, stores, keys, secrets, index and clock; changes nothing",
    "move": "copy a store to a new place, and record that it has moved",
    "withdraw": "mark a release as withdrawn; nothing is refunded",
    "keys": "show or rotate the signing key",
    "renew": "sign the index afresh, before it expires",
    "verify": "check a public store's signatures and hashes",
    "fetch": "print a verified table",
    "query": "answer one SQL question, and charge for it",
    "ask": "query, restricted for analysts who may not see rows",
    "predict": "forecast from a private model",
    "model": "list a model's versions, roll one back, or manage its tokens",
    "serve": "serve a private model over HTTP",
    "pseudonyms": "rotate a recipient's pseudonym key, or make pseudonyms at the source",
    "plan": "simulate releases, to choose ε with evidence",
    "report": "write the technical annex of an impact assessment",
    "attack": "play the attacker, and write a private report",
    "audit": "test the measuring code against what it declares",
    "up": "start Airflow with its UI on this machine",
    "schema": "print the JSON Schema of a spec",
    "demo": "release simulated extracts from start to finish",
}


def program() -> int:
    """`main`, in a process of its own. Imports make many objects and little garbage, and the exit frees them all."""
    gc.set_threshold(200_000)
    try:
        return main()
    finally:
        gc.freeze()


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    progress = logging.StreamHandler()
    log.addHandler(progress)
    log.setLevel(logging.DEBUG if os.environ.get("VEILPRESS_DEBUG") else logging.INFO)
    log.propagate = False
    try:
        options = parser(words[:1]).parse_args(words)
        with bars_on_a_terminal(progress):
            without_row_values(_run)(options)
    except VeilpressError as error:
        print(*getattr(error, "__notes__", ()), sep="", end="", file=sys.stderr)
        print(f"error: {error}", file=sys.stderr)
        return error.exit_code
    except KeyboardInterrupt:
        print("Stopped. Nothing is lost: run the same command to go on.", file=sys.stderr)
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    finally:
        log.removeHandler(progress)
        log.propagate = True
    return 0


def _run(options: argparse.Namespace) -> None:
    importlib.import_module(f"veilpress.cli.{options.command}").run(options)


def parser(wanted: Sequence[str] = tuple(COMMANDS)) -> argparse.ArgumentParser:
    """The command line, with the arguments of the `wanted` subcommands."""
    top = argparse.ArgumentParser(prog="veilpress", description="Repeated private releases under one lasting budget.")
    top.add_argument("--version", action="version", version=f"veilpress {__version__}")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if name in wanted:
            importlib.import_module(f"veilpress.cli.{name}").arguments(command)
    return top
