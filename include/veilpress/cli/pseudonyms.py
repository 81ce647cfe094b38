"""`veilpress pseudonyms`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import get_args

from veilpress.text import Spelling


def arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    rotate = actions.add_parser("rotate", help="give a recipient new pseudonyms from the next release on")
    rotate.add_argument("recipient", metavar="RECIPIENT", help="as the microdata product names them")
    key = actions.add_parser("new-key", help="at the source: make the key that only the source holds")
    key.add_argument("key", type=Path, metavar="FILE", help="where to write the key")
    make = actions.add_parser("make", help="at the source: copy an extract, with pseudonyms for its identifiers")
    make.add_argument("extract", type=Path, metavar="EXTRACT", help="a CSV or Parquet file")
    make.add_argument("copy", type=Path, metavar="COPY", help="a new file, in the same format")
    make.add_argument("--key", type=Path, required=True, metavar="FILE", help="the file that new-key made")
    make.add_argument("--column", action="append", required=True, metavar="NAME", help="give one for each identifier")
    make.add_argument("--missing", action="append", default=[], metavar="TEXT", help="a marker that stands for no id")
    make.add_argument("--spelling", choices=get_args(Spelling), help="which ids are one, as for a spec's unit")
    make.add_argument("--encoding", default="utf-8-sig", help="of a CSV extract; the copy is in UTF-8")


def run(options: Namespace) -> None:
    if options.action == "rotate":
        from veilpress.home import Home
        from veilpress.products.microdata.pseudonyms import Recipient

        home = Home.from_environment()
        home.ledger.check_stores()
        generation = Recipient(home, options.recipient).rotate()
        print(f'"{options.recipient}" gets generation {generation} of its pseudonyms from the next release on.')
        return

    from veilpress.products.microdata import source

    if options.action == "new-key":
        source.write_key(options.key)
        print(f"Made {options.key}. Keep it at the source and back it up: another key gives other pseudonyms.")
    else:
        key = source.read_key(options.key)
        source.pseudonymise(
            options.extract, options.copy, key, options.column, options.missing, options.encoding, options.spelling
        )
        print(f"Wrote {options.copy}.")
