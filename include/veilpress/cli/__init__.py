"""The `veilpress` command. Each subcommand is a module with `arguments` and `run`, imported only when it is used."""

import gc

from veilpress import __version__
from veilpress.cli.running import CommandLine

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
_COMMAND_LINE = CommandLine("veilpress", __version__, "Repeated private releases under one lasting budget.", COMMANDS)
main, parser = _COMMAND_LINE.main, _COMMAND_LINE.parser


def program() -> int:
    """`main`, in a process of its own. Imports make many objects and little garbage, and the exit frees them all."""
    gc.set_threshold(200_000)
    try:
        return main()
    finally:
        gc.freeze()
