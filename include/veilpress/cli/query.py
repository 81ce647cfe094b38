"""`veilpress query`."""

import re
import sys
from argparse import ArgumentParser, Namespace


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("spec", metavar="SPEC", help="the spec's YAML file")
    question_arguments(parser)
    parser.add_argument("--explain", action="store_true", help="show the cost and the expected error; spends nothing")
    parser.add_argument(
        "--delta",
        metavar="D",
        help="for private key selection or elastic sensitivity, where the query needs one (default 1e-9)",
    )
    parser.add_argument(
        "--max-rows", type=int, metavar="N", help="count a unit's rows in full up to N (default: chosen privately)"
    )
    parser.add_argument("--analyst", metavar="NAME", help="count it against this analyst's cap too")
    parser.add_argument(
        "--with",
        dest="others",
        action="append",
        default=[],
        metavar="SPEC[@P]",
        help="another dataset of the account to join, and its period if that is not the one that holds --period",
    )
    parser.add_argument("--input", metavar="FILE", help="read this in place of the spec's source")
    parser.add_argument(
        "--revision",
        type=int,
        metavar="N",
        help="this query's Nth answer (default: the latest); a new one reads the extract again, and is charged in full",
    )


def question_arguments(parser: ArgumentParser) -> None:
    """The SQL, the period and the cost."""
    parser.add_argument("sql", metavar="SQL", help="one SELECT; the table is named after the dataset")
    parser.add_argument("--period", required=True, metavar="P", help="such as 2024Q1, 2024-01 or 2024")
    cost = parser.add_mutually_exclusive_group(required=True)
    cost.add_argument("--rho", metavar="R", help="the cost in zCDP, for Gaussian noise")
    cost.add_argument("--epsilon", metavar="E", help="pure ε, for Laplace noise; it costs ρ = ε² / 2")


def run(options: Namespace) -> None:
    if not options.explain:
        from veilpress.validate.verdict import warm_up

        warm_up()

    import pyarrow as pa

    from veilpress import api
    from veilpress.publish.table_files import as_csv

    names = ("period", "rho", "epsilon", "delta", "max_rows", "analyst", "revision")
    settings = {name: getattr(options, name) for name in names}
    settings["others"] = list(map(_with_period, options.others))
    if options.explain:
        print(api.explain(options.spec, options.sql, **settings))
    else:
        answer = api.query(options.spec, options.sql, input=options.input, **settings)
        sys.stdout.write(as_csv(pa.Table.from_pandas(answer, preserve_index=False)).decode())


def _with_period(given: str) -> str | tuple[str, str]:
    dated = re.fullmatch(r"(.+)@(\d{4}[-\w]{0,3})", given)
    return (dated[1], dated[2]) if dated else given
