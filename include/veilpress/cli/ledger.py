"""`veilpress ledger`."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from veilpress.charge.recovery import LedgerCheck


def arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    summary = "check the ledger's chain and totals, its journal, its signed mirrors and its spending records"
    actions.add_parser("verify", help=summary, description=summary)
    summary = "restore the ledger from its journal and mirrors, and the stores from each other and the ledger"
    rebuild = actions.add_parser("rebuild", help=summary, description=summary)
    rebuild.add_argument(
        "--lost",
        action="append",
        default=[],
        choices=("private", "restricted", "public", "secrets", "key", "spending"),
        metavar="PART",
        help="go on without a part that has no back-up: private, restricted, public, secrets, key, or spending, which "
        "charges every unit for the releases that the spending record has lost; give one for each",
    )
    rebuild.add_argument(
        "--without-journal",
        dest="lost",
        action="append_const",
        const="private",
        help="where the journal is lost, take charges from the mirror alone; the same as --lost private",
    )


def run(options: Namespace) -> None:
    from veilpress.deployment.rebuilding import rebuild
    from veilpress.home import Home
    from veilpress.progress import step
    from veilpress.publish.restoring import lost_releases
    from veilpress.spending.losses import check_records

    home = Home.from_environment()
    if options.action == "verify":
        findings = home.ledger.verify()
        check_records(home)
        _report(findings)
        return
    with step("Rebuilding the ledger"):
        rebuilt = rebuild(home, options.lost)
    print(f"Events restored: {rebuilt.events_restored}.")
    _report(rebuilt.ledger)
    for consequence in rebuilt.consequences:
        print(consequence)
    if rebuilt.lost:
        print(lost_releases(rebuilt.lost))


def _report(findings: "LedgerCheck") -> None:
    print(f"The ledger is whole, and agrees with its journal and its mirrors. Events: {findings.events}.")
    for account, head in findings.heads.items():
        print(f'  "{account}" ends at entry {head.length}, {head.hash}')
    if findings.not_copied:
        print(
            f"Events not yet in the journal or the mirror: {findings.not_copied}. "
            'The next release copies them, and so does "veilpress ledger rebuild".'
        )
