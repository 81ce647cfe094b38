"""`veilpress model`."""

import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from veilpress.serve.served import Served


def arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")

    def action(name: str, summary: str) -> ArgumentParser:
        added = actions.add_parser(name, help=summary, description=summary)
        model_arguments(added)
        return added

    versions = action("versions", "list the versions, with their noisy test errors")
    rollback = action("rollback", "make an earlier version live; it costs nothing")
    rollback.add_argument("--to", metavar="VERSION", help="such as 2024-03/r1; by default, the one before the live one")
    rollback.add_argument("--reason", default="", metavar="TEXT", help="kept in the private store")
    tokens = action("tokens", "list the API's tokens")
    issue = action("issue", "make a token and print it, this once")
    issue.add_argument("name", metavar="NAME", help="who it is for; the access log shows this")
    issue.add_argument("--per-minute", type=int, default=600, metavar="N", help="its limit in forecasts (default 600)")
    issue.add_argument("--days", type=int, metavar="N", help="let it expire after so many days")
    action("revoke", "end a token").add_argument("name", metavar="NAME", help="the name that it was issued under")
    for listing in (versions, tokens):
        listing.add_argument("--json", action="store_true", help="for scripts")


def model_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("spec", metavar="SPEC", help="the spec's YAML file")
    parser.add_argument("--product", metavar="NAME", help="which model, if the spec has several")


def model_named(options: Namespace) -> "Served":
    from veilpress.home import Home
    from veilpress.serve.served import Served
    from veilpress.spec.loading import load_spec

    return Served.of(Home.from_environment(), load_spec(options.spec), options.product)


def run(options: Namespace) -> None:
    served = model_named(options)
    if options.action not in ("versions", "tokens"):
        served.home.ledger.check_stores()  # A token that is revoked in a stale copy of the store stays valid.
    (_versions if options.action in ("versions", "rollback") else _tokens)(served, options)


def _versions(served: "Served", options: Namespace) -> None:
    from veilpress.serve.versions import Versions

    if options.action == "rollback":
        print(f"Version {Versions(served).roll_back(options.to, options.reason).name} of {served} is live.")
        return
    lines = Versions(served).listing()
    if options.json:
        print(json.dumps(lines, indent=2))
        return
    shown = [{name: line[name] for name in ("version", "state", "learner")} | _tested(line["test"]) for line in lines]
    print(_table(shown) if lines else f'{served} has no version yet. Train one with "veilpress release".')


def _tested(test: Mapping[str, float] | None) -> dict[str, str | None]:
    error = "{error:,g} ({error_low:,g} to {error_high:,g})".format(**test) if test else None
    return {"noisy test error": error, "in range": f"{test['coverage']:.0%}" if test else None}


def _tokens(served: "Served", options: Namespace) -> None:
    from veilpress.serve.tokens import Tokens

    tokens = Tokens(served)
    if options.action == "issue":
        print(tokens.issue(options.name, options.per_minute, options.days))
        print("Only its hash is stored, so it cannot be shown again.", file=sys.stderr)
    elif options.action == "revoke":
        tokens.revoke(options.name)
        print(f'The token "{options.name}" is revoked.')
    else:
        fields = ("name", "state", "per_minute", "issued", "expires")
        lines = [{name: getattr(token, name) for name in fields} for token in tokens.all()]
        none = f'{served} has no token yet. Make one with "veilpress model issue".'
        print(json.dumps(lines, indent=2) if options.json else _table(lines) if lines else none)


def _table(lines: Sequence[Mapping[str, Any]]) -> str:
    cells = [list(lines[0]), *(["-" if value is None else str(value) for value in line.values()] for line in lines)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in cells)
