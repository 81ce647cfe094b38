"""`veilpress demo`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--dir", type=Path, default="veilpress-demo", help="where the demo keeps all its files (veilpress-demo)"
    )
    parser.add_argument("--no-airflow", action="store_true", help="run the steps in this process, which is quicker")
    parser.add_argument("--start-year", type=int, metavar="YEAR", help="the year that is simulated and released (2024)")


def run(options: Namespace) -> None:
    from veilpress.demo.tour import tour

    tour(options.dir.expanduser().absolute(), use_airflow=not options.no_airflow, start_year=options.start_year)
