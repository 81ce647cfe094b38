"""`veilpress check`."""

from argparse import ArgumentParser, Namespace


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("spec", metavar="SPEC", help="the spec's YAML file")
    parser.add_argument("--period", metavar="P", help="validate this period's extract too")
    parser.add_argument("--input", metavar="FILE", help="validate this file in place of the spec's source")
    parser.add_argument("--accept-changes", action="store_true", help="let a large change from the period before pass")


def run(options: Namespace) -> None:
    from veilpress.validate.verdict import warm_up

    if options.period or options.input:
        warm_up()

    from veilpress import api

    print(api.check(options.spec, options.period, input=options.input, accept_changes=options.accept_changes))
