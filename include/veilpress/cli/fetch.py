"""`veilpress fetch`."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from veilpress.cli import verify
from veilpress.errors import UsageError
from veilpress.progress import log

_OTHER_WORKBOOKS = (".ods", ".xls", ".xlsb", ".xlsm")


def arguments(parser: ArgumentParser) -> None:
    verify.store_arguments(parser)
    parser.add_argument("--dataset", metavar="NAME", help="needed if the store has several")
    parser.add_argument("--product", metavar="NAME", help="needed if the dataset has several")
    parser.add_argument("--period", metavar="P", help="by default the latest")
    parser.add_argument("--revision", type=int, metavar="N", help="by default the latest that is not withdrawn")
    parser.add_argument("--table", metavar="NAME", help="needed if the release has several")
    parser.add_argument(
        "--output",
        type=Path,
        metavar="FILE",
        help="write here: .parquet, .xlsx for the workbook of all tables, or else CSV",
    )


def run(options: Namespace) -> None:
    from veilpress.consumer.fetching import Choice, Form, fetch_file

    choice = Choice(options.dataset, options.product, options.period, options.revision, options.table)
    suffix = options.output.suffix.lower() if options.output else ""
    if suffix in _OTHER_WORKBOOKS:
        raise UsageError(f"No release has a {suffix} file. Give --output a name that ends in .xlsx, .csv or .parquet.")
    form: Form = "parquet" if suffix == ".parquet" else "xlsx" if suffix == ".xlsx" else "csv"
    fetched = fetch_file(options.url, options.key, choice, form, options.state)
    log.info("Verified %s/%s", fetched.manifest.path, fetched.name)
    if options.output:
        options.output.write_bytes(fetched.content)
    else:
        sys.stdout.buffer.write(fetched.content)
        sys.stdout.buffer.flush()
