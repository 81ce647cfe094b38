"""`veilpress budget`."""

import getpass
import json
from argparse import ArgumentParser, Namespace
from contextlib import suppress


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print everything, for scripts")
    summary = "give the account the spec's caps, and record why"
    amend = parser.add_subparsers(dest="action", metavar="[amend]").add_parser(
        "amend", help=summary, description=summary
    )
    amend.add_argument("spec", metavar="SPEC", help="the spec's YAML file")
    amend.add_argument("--reason", required=True, metavar="TEXT", help="kept in the private journal")
    amend.add_argument(
        "--allow-reuse",
        action="append",
        default=[],
        metavar="P",
        help="let this period use rows that were charged under another period, account or name",
    )
    amend.add_argument(
        "--allow-unit",
        action="store_true",
        help="let the dataset change to the spec's unit, or mix rows with larger units on its account",
    )
    amend.add_argument(
        "--allow-new-units",
        action="append",
        default=[],
        metavar="P",
        help="let this period draw on the allowance although hardly any of its units has done so before",
    )
    amend.add_argument(
        "--drop-caps",
        action="store_true",
        help="drop the caps that the spec does not list, even though other datasets share the account",
    )
    amend.add_argument("--dry-run", action="store_true", help="say what would change; records nothing")


def run(options: Namespace) -> None:
    from veilpress import api

    if options.action == "amend":
        _amend(options)
        return
    statement = api.budget()
    print(json.dumps(statement.as_json(), indent=2) if options.json else statement)


def _amend(options: Namespace) -> None:
    from veilpress.charge.ledger import Amendment
    from veilpress.home import Home
    from veilpress.pipeline.run import protected_unit
    from veilpress.spec.loading import load_spec
    from veilpress.spec.periods import Period

    spec = load_spec(options.spec)
    reused = tuple(Period.parse(text, spec.period) for text in options.allow_reuse)
    new = tuple(Period.parse(text, spec.period) for text in options.allow_new_units)
    unit = protected_unit(spec) if options.allow_unit else None
    amendment = Amendment(
        spec.name, spec.budget, options.reason, _user(), reused, options.drop_caps, unit, spec.costs, new
    )
    changes = Home.from_environment().ledger.amend(amendment, dry_run=options.dry_run)
    print(f'Account "{spec.budget.account}"{", as a dry run that records nothing" if options.dry_run else ""}:')
    for change in changes:
        print(f"  {change}")


def _user() -> str:
    with suppress(KeyError, OSError):  # A container's user may have no name.
        return getpass.getuser()
    return ""
