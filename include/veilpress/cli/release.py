"""`veilpress release`."""

from argparse import ArgumentParser, Namespace


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("spec", metavar="SPEC", help="the spec's YAML file")
    parser.add_argument("--period", required=True, metavar="P", help="such as 2024Q1, 2024-01, 2024 or 2024Q1..2024Q4")
    parser.add_argument("--input", metavar="FILE", help="read this in place of the spec's source")
    parser.add_argument("--product", metavar="NAME", help="release only this product")
    parser.add_argument("--revision", type=int, default=1, metavar="N", help="a new revision is charged in full")
    parser.add_argument("--dry-run", action="store_true", help="validate and show the cost; spends nothing")
    parser.add_argument("--accept-changes", action="store_true", help="let a large change from the period before pass")


def run(options: Namespace) -> None:
    from veilpress.validate.verdict import warm_up

    warm_up()

    from veilpress import api

    settings = {name: getattr(options, name) for name in ("input", "product", "revision", "dry_run", "accept_changes")}
    print(api.release(options.spec, options.period, **settings))
