"""`veilpress init`."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--from", dest="extract", type=Path, metavar="FILE", help="print a draft spec for this extract; sets nothing up"
    )
    parser.add_argument("--encoding", metavar="NAME", help="of that file, if it is a CSV file and not in UTF-8")


def run(options: Namespace) -> None:
    if options.extract:
        _draft(options.extract, options.encoding)
        return

    from veilpress.home import Home
    from veilpress.pipeline.setup import initialise

    home = Home.from_environment()
    is_new = initialise(home)
    print(f"Veilpress is set up in {home.folder}.")
    if is_new:
        print(
            "Its ledger is empty. If these people's data was ever released before, use that deployment instead: "
            "this one would give them a second budget.",
            file=sys.stderr,
        )
    print(f"Releases go to {home.public.url()}. Give consumers the key {home.folder / 'keys' / 'release.pub'}.")


def _draft(extract: Path, encoding: str | None) -> None:
    from veilpress.ingest.drafting import draft

    made = draft(extract, encoding)
    print(made.text, end="")
    for warning in made.warnings:
        print(f"warning: {warning}", file=sys.stderr)
